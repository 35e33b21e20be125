//! What the `lifecycle` and `depends_on` of a block make Terraform do, whatever the provider says.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::address::{self, module_prefix};
use driftscope_model::{Address, Value};

use super::Opinion;
use crate::hcl::{Accessor, Block, Config, Expr, Form};
use crate::{Action, PlannedChange, Resource, graph};

/// The blocks that are created before they are destroyed: those that say so, and all that they depend on.
pub(super) fn creating_first(config: &Config, resources: &[Resource]) -> BTreeSet<String> {
    let says_so = |address: &&Address| {
        let lifecycle = config
            .block_of(address)
            .and_then(|it| it.body.block("lifecycle"));
        lifecycle.is_some_and(|it| it.body.literal("create_before_destroy").is_true())
    };
    let own: Vec<_> = resources
        .iter()
        .map(|it| &it.address)
        .filter(says_so)
        .collect();
    let mut blocks = graph::dependencies(config, own.iter().copied());
    blocks.extend(own.iter().map(|address| address.block()));
    blocks
}

/// The changes that write, at this address or within it.
fn changes_within<'a>(
    opinions: &'a BTreeMap<String, Opinion>,
    prefix: &'a str,
) -> impl Iterator<Item = &'a PlannedChange> {
    let following = opinions.range(prefix.to_owned()..);
    following
        .take_while(move |(label, _)| label.starts_with(prefix))
        .filter(move |(label, _)| address::is_within(label, prefix))
        .filter_map(|(_, opinion)| opinion.change.as_ref())
        .filter(|change| change.action.writes())
}

/// The instance and the attribute that one entry of `replace_triggered_by` names.
fn trigger(own: &Address, entry: &Expr) -> Option<(String, Option<String>)> {
    let Form::Traversal(_, steps) = &entry.form else {
        return None;
    };
    let [type_name, name, ..] = entry.names()[..] else {
        return None;
    };
    let (key, rest) = match &steps[1..] {
        // The only keys allowed here that are not literals are `count.index` and `each.key`.
        [Accessor::Index(key), rest @ ..] => {
            (key.literal().map_or(own.key.clone(), Into::into), rest)
        }
        rest => (Default::default(), rest),
    };
    let attribute = match rest.first() {
        Some(Accessor::Field(attribute)) => Some(attribute.clone()),
        _ => None,
    };
    let prefix = module_prefix(&own.modules);
    Some((format!("{prefix}{type_name}.{name}{key}"), attribute))
}

/// `terraform_data` is built into Terraform, and exists to be such a trigger.
fn is_edited_data(resource: &Resource) -> bool {
    let differs = |name: &str| {
        let (written, held): (&Value, &Value) =
            (&resource.arguments()[name], &resource.state()[name]);
        !written.has_unknown() && !written.same(held)
    };
    resource.type_name() == "terraform_data"
        && resource.declared.is_some()
        && resource.stored.is_some()
        && (differs("input") || differs("triggers_replace"))
}

pub(super) fn is_triggered(
    config: &Config,
    resource: &Resource,
    all: &[Resource],
    opinions: &BTreeMap<String, Opinion>,
) -> bool {
    let lifecycle = config
        .block_of(&resource.address)
        .and_then(|it| it.body.block("lifecycle"));
    let entries = lifecycle.and_then(|it| it.body.expr("replace_triggered_by"));
    let entries = entries.map_or(&[][..], Expr::items).iter();
    let mut triggers = entries.filter_map(|entry| trigger(&resource.address, entry));
    triggers.any(|(source, attribute)| {
        let fires = |change: &PlannedChange| match &attribute {
            Some(name) => change.action != Action::Delete && change.changes(name),
            None => change.action == Action::Update || change.action.replaces(),
        };
        let mut within = all
            .iter()
            .filter(|it| address::is_within(&it.label, &source));
        changes_within(opinions, &source).any(fires) || within.any(is_edited_data)
    })
}

/// The addresses in a block's `depends_on`, as seen from the root.
fn explicit_dependencies(prefix: &str, block: &Block) -> Vec<String> {
    let entries = block.body.expr("depends_on").map_or(&[][..], Expr::items);
    let mut found = Vec::new();
    for entry in entries {
        if let [kind, name, ..] = entry.names()[..] {
            found.push(format!("{prefix}{kind}.{name}"));
        }
    }
    found
}

/// Whether a data source waits for the apply: something changes that it or its module depends on, or that it names.
pub(super) fn is_held_back(
    config: &Config,
    data: &Address,
    opinions: &BTreeMap<String, Opinion>,
) -> bool {
    let mut awaited = Vec::new();
    for (depth, (call, _)) in data.modules.iter().enumerate() {
        let above = &data.modules[..depth];
        let module = config.module_of(above);
        if let Some(call) = module.and_then(|it| it.block(&format!("module.{call}"))) {
            awaited.extend(explicit_dependencies(&module_prefix(above), call));
        }
    }
    if let Some(block) = config.block_of(data) {
        let prefix = module_prefix(&data.modules);
        awaited.extend(explicit_dependencies(&prefix, block));
        for attribute in block.body.all_attributes() {
            for part in attribute.value.descendants() {
                if let [kind, name, ..] = part.names()[..]
                    && kind != "module"
                {
                    awaited.push(format!("{prefix}{kind}.{name}"));
                }
            }
        }
    }
    let has_change = |prefix: &String| changes_within(opinions, prefix).next().is_some();
    awaited.iter().any(has_change)
}
