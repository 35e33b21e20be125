//! What a block depends on, as Terraform sees it: from the text alone, whatever the values are.

use std::collections::BTreeSet;

use driftscope_model::{Address, address};

use super::hcl::config::key_of;
use super::hcl::{Accessor, Attribute, Config, Expr, Form, Module};
use super::{Resource, Stack};

/// The calls that lead to a module.
type ModulePath = Vec<String>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Vertex {
    /// A resource, data source or output, by its key in the module.
    Block(String),
    Local(String),
    Variable(String),
    /// The call's `count`, `for_each` and `depends_on`, which all in the module wait for.
    Call,
    /// All that the module holds.
    Whole,
}

/// The leading names of a reference. Terraform reads past a key only if it is a constant.
fn names(expression: &Expr) -> Vec<String> {
    let Form::Traversal(root, accesses) = &expression.form else {
        return Vec::new();
    };
    let Form::Name(root) = &root.form else {
        return Vec::new();
    };
    let fields = accesses.iter().map_while(|access| match access {
        Accessor::Field(name) => Some(Some(name)),
        Accessor::Index(key) if key.literal().is_some() => Some(None),
        _ => None,
    });
    std::iter::once(root)
        .chain(fields.flatten())
        .cloned()
        .collect()
}

fn references(attribute: &Attribute) -> Vec<Vec<String>> {
    let mut all: Vec<_> = attribute
        .value
        .descendants()
        .into_iter()
        .map(names)
        .collect();
    // In JSON, the members of `depends_on` are plain strings.
    if attribute.name == "depends_on" {
        for item in attribute.value.items() {
            if let Some(steps) = item.literal().and_then(|text| address::steps(text.text())) {
                all.push(steps.into_iter().map(|(name, _)| name).collect());
            }
        }
    }
    all
}

fn resolve(module: &Module, path: &ModulePath, names: &[String]) -> Option<(ModulePath, Vertex)> {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let node = match names[..] {
        ["var", name, ..] => Vertex::Variable(name.to_owned()),
        ["local", name, ..] => Vertex::Local(name.to_owned()),
        ["module", call, ref rest @ ..] => {
            let output = rest.first().map(|name| format!("output.{name}"));
            let output = output.filter(|key| {
                module
                    .children
                    .get(call)
                    .is_some_and(|child| child.block(key).is_some())
            });
            return Some((
                [&path[..], &[call.to_owned()]].concat(),
                output.map_or(Vertex::Whole, Vertex::Block),
            ));
        }
        ["data", kind, name, ..] => Vertex::Block(format!("data.{kind}.{name}")),
        [kind, name, ..] => Vertex::Block(format!("resource.{kind}.{name}")),
        _ => return None,
    };
    Some((path.clone(), node))
}

/// `None` for a name that stands for nothing, such as the variable of a `for`.
fn edges(config: &Config, path: &ModulePath, node: &Vertex) -> Option<Vec<(ModulePath, Vertex)>> {
    let module_at = |path: &[String]| {
        path.iter()
            .try_fold(&config.root, |module, call| module.children.get(call))
    };
    let read = |path: &ModulePath, attributes: Vec<&Attribute>| {
        let module = module_at(path)?;
        let targets = attributes
            .into_iter()
            .flat_map(references)
            .filter_map(|names| resolve(module, path, &names));
        Some(
            targets
                .chain([(path.clone(), Vertex::Call)])
                .collect::<Vec<_>>(),
        )
    };
    let of_call = |wanted: &[&str]| {
        let (call, parent) = path.split_last()?;
        let body = &module_at(parent)?.block(&format!("module.{call}"))?.body;
        read(
            &parent.to_vec(),
            wanted
                .iter()
                .filter_map(|name| body.attribute(name))
                .collect(),
        )
    };
    let module = module_at(path)?;
    match node {
        Vertex::Block(key) => read(path, module.block(key)?.body.all_attributes()),
        Vertex::Local(name) => read(path, vec![module.locals.get(name)?]),
        Vertex::Variable(name) => of_call(&[name]),
        Vertex::Call => of_call(&["count", "for_each", "depends_on"]),
        Vertex::Whole => {
            let own = module
                .blocks
                .iter()
                .filter_map(|block| match block.kind.as_str() {
                    "resource" | "data" | "output" => Some(Vertex::Block(key_of(block))),
                    "variable" => Some(Vertex::Variable(block.label(0).to_owned())),
                    _ => None,
                });
            let children = module.children.keys().map(|call| {
                (
                    [&path[..], std::slice::from_ref(call)].concat(),
                    Vertex::Whole,
                )
            });
            Some(
                own.map(|node| (path.clone(), node))
                    .chain(children)
                    .collect(),
            )
        }
    }
}

/// The resource blocks that these depend on, at any remove, spelled as [`Address::block`] does.
pub fn dependencies<'a>(
    config: &Config,
    addresses: impl IntoIterator<Item = &'a Address>,
) -> BTreeSet<String> {
    let start = |address: &Address| {
        let path = address
            .modules
            .iter()
            .map(|(call, _)| call.clone())
            .collect();
        Some((path, Vertex::Block(key_of(config.block_of(address)?))))
    };
    let starts: BTreeSet<_> = addresses.into_iter().filter_map(start).collect();
    let mut pending: Vec<_> = starts
        .iter()
        .filter_map(|(path, node)| edges(config, path, node))
        .flatten()
        .collect();
    let mut seen = BTreeSet::new();
    let mut found = BTreeSet::new();
    while let Some((path, node)) = pending.pop() {
        if seen.insert((path.clone(), node.clone()))
            && let Some(next) = edges(config, &path, &node)
        {
            pending.extend(next);
            if let Vertex::Block(key) = &node {
                let prefix: String = path.iter().map(|call| format!("module.{call}.")).collect();
                found.extend(key.strip_prefix("resource.").map(|name| prefix + name));
            }
        }
    }
    found
}

/// The resources that Terraform takes in when these are targeted: they and all that they depend on.
pub fn closure<'a>(
    stack: &'a Stack,
    targets: impl IntoIterator<Item = &'a Resource>,
) -> Vec<&'a Resource> {
    let mut all: Vec<_> = targets.into_iter().collect();
    let mut blocks = dependencies(&stack.config, all.iter().map(|target| &target.address));
    // Where the code could not be read, state remembers.
    let unread = all
        .iter()
        .filter(|target| stack.block_of(target).is_none() && !target.dropped);
    blocks.extend(
        unread
            .flat_map(|target| &target.stored)
            .flat_map(|stored| stored.dependencies.clone()),
    );
    // Of a block that is itself targeted, only the targeted instances are taken in.
    for target in &all {
        blocks.remove(&target.address.block());
    }
    all.extend(
        stack
            .resources
            .iter()
            .filter(|other| blocks.contains(&other.address.block())),
    );
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_no_value_flows_from_counts_too() {
        let root = r#"
            resource "a" "counted" {}
            resource "a" "untaken" {}
            resource "a" "before_module" {}
            module "m" {
              source     = "./m"
              for_each   = var.keys
              depends_on = [a.before_module]
            }
            resource "a" "constant_key" { x = module.m["k"].id }
            resource "a" "computed_key" { x = module.m[var.key].id }
            resource "a" "meta" {
              count = length(a.counted)
              x     = true ? [for item in var.items : item.id] : a.untaken.id
            }"#;
        let module = "resource \"a\" \"shown\" {}\nresource \"a\" \"inner\" {}\noutput \"id\" { value = a.shown.id }";
        let json = r#"{"resource": {"a": {"quoted": {"depends_on": ["a.meta"]}}}}"#;
        let files = [
            ("main.tf", root),
            ("m/main.tf", module),
            ("more.tf.json", json),
        ];
        let config = Config::load(&crate::hcl::Sources::from(
            files.map(|(name, text)| (name.into(), text.into())),
        ));
        let of =
            |address| Vec::from_iter(dependencies(&config, [&Address::parse(address).unwrap()]));
        assert_eq!(
            of("a.constant_key"),
            ["a.before_module", "module.m.a.shown"]
        );
        assert_eq!(
            of("a.computed_key"),
            ["a.before_module", "module.m.a.inner", "module.m.a.shown"]
        );
        assert_eq!(of("a.quoted"), ["a.counted", "a.meta", "a.untaken"]);
    }
}
