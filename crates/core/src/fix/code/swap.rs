//! Points the code of a rotation's holders at the new group.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use driftscope_model::text::hcl_string;
use driftscope_terraform::hcl::Expr;
use driftscope_terraform::{Resource, Stack};

use super::argument;
use super::audience::EditReach;
use crate::fix::Draft;

/// The two ways in which code can name a group.
#[derive(Clone, Copy)]
pub struct GroupNames<'a> {
    pub id: &'a str,
    pub name: &'a str,
}

/// One rotation, as the code sees it. Make it once, and use it for every holder.
pub struct GroupSwap<'a> {
    old: GroupNames<'a>,
    new: GroupNames<'a>,
    /// The blocks with an instance that does not move. After an edit, the next apply would move it unwatched.
    left_behind: HashSet<String>,
}

impl<'a> GroupSwap<'a> {
    /// `moved` has the labels of the resources whose holders move.
    pub fn new(
        stack: &Stack,
        old: GroupNames<'a>,
        new: GroupNames<'a>,
        moved: &BTreeSet<String>,
    ) -> Self {
        let left_behind = stack
            .resources
            .iter()
            .filter(|resource| !moved.contains(&resource.label))
            .map(|resource| resource.address.block())
            .collect();
        Self {
            old,
            new,
            left_behind,
        }
    }
}

/// How the holder's module refers to the group's resource, if it has it.
fn resource_name(stack: &Stack, holder: &Resource, group: GroupNames) -> Option<String> {
    let address = &stack.owner_of(group.id)?.address;
    (address.modules == holder.address.modules)
        .then(|| format!("{}{}", address.local_name(), address.key))
}

/// Points a holder's argument at the new group, where it names the old one directly.
pub fn swap_group(
    draft: &mut Draft,
    holder: &Resource,
    name: &str,
    swap: &GroupSwap,
) -> Result<()> {
    let stack = draft.context.stack;
    let (attribute, source) = argument(stack, holder, name)?;
    let old_resource = resource_name(stack, holder, swap.old);
    let new_resource = resource_name(stack, holder, swap.new);
    let fields = [
        ("id", swap.old.id, swap.new.id),
        ("name", swap.old.name, swap.new.name),
    ];
    let replacement = |part: &Expr| {
        let (field, _, new) = fields.iter().find(|(field, old, _)| {
            let reference = old_resource.as_ref().map(|own| format!("{own}.{field}"));
            part.literal()
                .is_some_and(|text| text.some_text() == Some(old))
                || reference.is_some() && part.reference() == reference
        })?;
        Some(match &new_resource {
            Some(resource) => format!("{resource}.{field}"),
            None => hcl_string(new),
        })
    };
    let splices: Vec<_> = attribute
        .value
        .descendants()
        .into_iter()
        .filter_map(|part| Some(source.replace(part.span.clone(), replacement(part)?)))
        .collect();
    ensure!(
        !splices.is_empty(),
        "the group reaches it through a variable or a function"
    );
    let code = draft.code();
    let calls = code.audience().calls_of(source.file);
    let in_call = |call| format!("{call}.{}", holder.address.local_name());
    let mut blocks = calls.iter().map(in_call).chain([holder.address.block()]);
    ensure!(
        !blocks.any(|block| swap.left_behind.contains(&block)),
        "its block is shared with instances that do not move"
    );
    draft.edit_with(
        EditReach::Checked,
        source.file,
        splices,
        &format!("Point {} at the new group", holder.address.local_name()),
        "Otherwise the next apply undoes the rotation.",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fix::Operation;
    use crate::kit::Scenario;

    const PAGES: &str = r#"aws_elasticache_cluster.this["pages"]"#;
    const PAGES_EU: &str = r#"aws_elasticache_cluster.this["pages-eu"]"#;

    /// The text that the edits write when these caches of one block move.
    fn written(moved: &[&str]) -> Result<Vec<String>> {
        let scenario = Scenario::new(
            r#"
            resource "aws_security_group" "old" { name = "old" }
            resource "aws_security_group" "new" { name = "new" }
            resource "aws_elasticache_cluster" "this" {
              for_each           = toset(["pages", "pages-eu"])
              cluster_id         = each.key
              security_group_ids = [aws_security_group.old.id]
            }
            "#,
        )
        .applied("aws_security_group.old", json!({"id": "sg-1"}))
        .applied("aws_security_group.new", json!({"id": "sg-2"}))
        .applied(PAGES, json!({"id": "pages"}))
        .applied(PAGES_EU, json!({"id": "pages-eu"}));
        let moved: BTreeSet<_> = moved.iter().map(|label| (*label).to_owned()).collect();
        scenario.with_findings(|context, _| {
            let group = |id, name| GroupNames { id, name };
            let stack = context.stack;
            let swap = GroupSwap::new(stack, group("sg-1", "old"), group("sg-2", "new"), &moved);
            let mut draft = Draft::new(context);
            for label in &moved {
                let cache = stack.resource(label).unwrap();
                swap_group(&mut draft, cache, "security_group_ids", &swap)?;
            }
            let mut written = Vec::new();
            for step in draft.steps {
                if let Operation::Edit(edit) = step.action {
                    written.extend(edit.splices.into_iter().map(|splice| splice.new));
                }
            }
            Ok(written)
        })
    }

    #[test]
    fn a_block_is_left_alone_while_one_of_its_caches_stays() {
        assert_eq!(
            written(&[PAGES_EU]).unwrap_err().to_string(),
            "its block is shared with instances that do not move"
        );
    }

    #[test]
    fn a_block_is_edited_once_when_all_of_its_caches_move() {
        assert_eq!(
            written(&[PAGES, PAGES_EU]).unwrap(),
            ["aws_security_group.new.id"]
        );
    }
}
