//! `moved`, `removed` and `import` blocks, which change what an address in state means before any plan is made.

use std::collections::BTreeSet;

use driftscope_model::address::{is_within, module_prefix};
use driftscope_model::{Address, Key};

use super::eval::Evaluation;
use super::hcl::{Block, Config, Expr};

#[derive(Default)]
pub struct Moves {
    moved: Vec<(String, String)>,
    /// Blocks and modules, without keys, that Terraform will forget and not destroy.
    forgotten: Vec<String>,
    imported: Vec<String>,
    declared: BTreeSet<Address>,
}

impl Moves {
    pub fn new(config: &Config, evaluation: &Evaluation) -> Self {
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
                moves.add(path, block);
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
            match self
                .moved
                .iter()
                .find(applies)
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
