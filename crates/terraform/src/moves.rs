//! `moved`, `removed` and `import` blocks, which change what an address in state means before any plan is made.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use driftscope_model::address::{is_within, module_prefix};
use driftscope_model::{Address, Key};

use super::eval::Evaluation;
use super::hcl::ast::BinaryOperator;
use super::hcl::{Block, Config, Expr, Form};

#[derive(Default)]
pub struct Moves {
    moved: Vec<(String, String)>,
    /// Blocks and modules, without keys, that Terraform will forget and not destroy.
    forgotten: Vec<String>,
    imported: Vec<String>,
    declared: BTreeSet<Address>,
}

/// The workspace that a block is kept to by `for_each = toset(terraform.workspace == "prod" ? … : [])`.
fn only_workspace(block: &Block) -> Option<&str> {
    let mut keys = block.body.expr("for_each")?;
    if let Form::Call {
        name, arguments, ..
    } = &keys.form
        && name == "toset"
    {
        keys = arguments.first()?;
    }
    let Form::Conditional(parts) = &keys.form else {
        return None;
    };
    let [condition, _, otherwise] = &**parts;
    let Form::Binary(BinaryOperator::Eq, sides) = &condition.form else {
        return None;
    };
    let is_guard = sides[0].names() == ["terraform", "workspace"]
        && matches!(&otherwise.form, Form::List(none) if none.is_empty());
    sides[1].literal().filter(|_| is_guard)?.some_text()
}

impl Moves {
    /// Leaves out the imports that are kept to other workspaces.
    pub fn in_workspace(config: &Config, evaluation: &Evaluation, workspace: Option<&str>) -> Self {
        let mut moves = Self {
            declared: evaluation
                .resources
                .iter()
                .map(|declared| declared.address.clone())
                .collect(),
            ..Self::default()
        };
        for path in &evaluation.modules {
            let Some(module) = config.module_of(path) else {
                continue;
            };
            for block in &module.blocks {
                let guarded = only_workspace(block).zip(workspace);
                if guarded.is_none_or(|(only, workspace)| only == workspace) {
                    moves.add(path, block);
                }
            }
        }
        moves
    }

    fn add(&mut self, path: &[(String, Key)], block: &Block) {
        let reference = |name| block.body.expr(name).and_then(Expr::reference);
        match block.kind.as_str() {
            "moved" => {
                if let (Some(from), Some(to)) = (reference("from"), reference("to")) {
                    let prefix = module_prefix(path);
                    self.moved
                        .push((format!("{prefix}{from}"), format!("{prefix}{to}")));
                }
            }
            "removed" => {
                let lifecycle = block.body.block("lifecycle");
                let keeps = lifecycle
                    .is_some_and(|rules| rules.body.literal("destroy").boolean() == Some(false));
                if keeps && let Some(from) = reference("from") {
                    let keyless: String = path
                        .iter()
                        .map(|(name, _)| format!("module.{name}."))
                        .collect();
                    self.forgotten.push(keyless + &from);
                }
            }
            "import" => {
                if let Some(to) = block.body.expr("to") {
                    // With `for_each` the key is no constant, and the block stands for all of its instances.
                    self.imported
                        .push(to.reference().unwrap_or_else(|| to.names().join(".")));
                }
            }
            _ => {}
        }
    }

    /// Where the next plan will have the object.
    pub fn destination(&self, stored: &Address) -> Address {
        let mut address = stored.clone();
        for _ in 0..self.moved.len() {
            let text = address.to_string();
            // With a key on either side, a block names one instance; with none, all of them.
            let applies = |(from, to): &&(String, String)| {
                is_within(&text, from)
                    && !(text[from.len()..].starts_with('[')
                        && (to.ends_with(']') || from.ends_with(']')))
            };
            // What leaves a module does so before the module moves.
            match self
                .moved
                .iter()
                .filter(applies)
                .min_by_key(|(from, _)| Reverse(from.len()))
                .and_then(|(from, to)| Address::parse(&format!("{to}{}", &text[from.len()..])))
            {
                Some(next) => address = next,
                None => break,
            }
        }
        // Terraform moves between no key and index 0 by itself, when `count` is added or removed.
        let twin = match address.key {
            Key::None => Address {
                key: Key::Index(0),
                ..address.clone()
            },
            Key::Index(0) => Address {
                key: Key::None,
                ..address.clone()
            },
            _ => return address,
        };
        if !self.declared.contains(&address) && self.declared.contains(&twin) {
            twin
        } else {
            address
        }
    }

    pub fn forgets(&self, address: &Address) -> bool {
        self.forgotten
            .iter()
            .any(|from| is_within(&address.block(), from))
    }

    pub fn imports(&self, address: &Address) -> bool {
        self.imported
            .iter()
            .any(|to| is_within(&address.to_string(), to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hcl::Sources;

    fn moves(code: &str, workspace: &str) -> Moves {
        let config = Config::load(&Sources::from([("main.tf".to_owned(), code.into())]));
        let evaluation = Evaluation {
            modules: vec![Vec::new()],
            ..Evaluation::default()
        };
        Moves::in_workspace(&config, &evaluation, Some(workspace))
    }

    fn address(text: &str) -> Address {
        Address::parse(text).unwrap()
    }

    #[test]
    fn a_guarded_import_holds_in_its_workspace_alone() {
        let code = r#"import {
          for_each = toset(terraform.workspace == "prod" ? ["prod"] : [])
          to       = aws_lb.a
        }"#;
        assert!(moves(code, "prod").imports(&address("aws_lb.a")));
        assert!(!moves(code, "staging").imports(&address("aws_lb.a")));
    }

    #[test]
    fn what_leaves_a_module_does_so_before_the_module_moves() {
        let code = "moved {\nfrom = module.a\nto = module.b\n}\nmoved {\nfrom = module.a.aws_lb.x\nto = aws_lb.x\n}";
        let moves = moves(code, "default");
        let destination = |from| moves.destination(&address(from)).to_string();
        assert_eq!(destination("module.a.aws_lb.x"), "aws_lb.x");
        assert_eq!(destination("module.a.aws_lb.y"), "module.b.aws_lb.y");
    }
}
