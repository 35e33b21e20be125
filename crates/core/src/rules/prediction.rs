//! What a plan would do to one resource, as far as the code and AWS tell. On call there is seldom a plan.

use driftscope_model::Value;
use driftscope_terraform::{Action, PlannedChange, Resource, Stack};

use super::{Context, Finding};
use crate::compare::{Comparison, Row, Source, Status, Verdict};
use crate::resources;

pub fn change(
    stack: &Stack,
    resource: &Resource,
    comparison: &Comparison,
) -> Option<PlannedChange> {
    if resource.handed_over {
        return None;
    }
    let changed: Vec<_> = comparison
        .differences()
        .filter(|row| is_changed_by_apply(row))
        .collect();
    let mut replace_paths: Vec<_> = changed
        .iter()
        .filter(|row| forces_replacement(resource, comparison, row))
        .map(|row| vec![row.attribute().to_owned()])
        .collect();
    replace_paths.dedup();
    let action = if matches!(comparison.status, Status::Planned | Status::Missing) {
        resource.declared.is_some().then_some(Action::Create)?
    } else if resource.dropped || resource.is_deposed() {
        Action::Delete
    } else if resource.declared.is_none() {
        return None;
    } else if !replace_paths.is_empty() || resource.stored.as_ref()?.tainted {
        replacement(stack, resource)
    } else if !changed.is_empty() {
        Action::Update
    } else {
        return None;
    };
    let before = if action == Action::Create {
        Value::Null
    } else {
        refreshed(resource, comparison)
    };
    let mut after = if action == Action::Update {
        before.clone()
    } else {
        Value::Null
    };
    for (name, value) in resource.arguments().entries() {
        if action != Action::Update || changed.iter().any(|row| row.attribute() == name) {
            after.set(name, value);
        }
    }
    Some(PlannedChange {
        address: resource.address.clone(),
        action,
        before,
        after,
        replace_paths,
        ..PlannedChange::default()
    })
}

/// Whether the finding rests on these tables. That the code's value is applied needs none, but how it is does.
pub fn bears_on(context: &Context, resource: &Resource, finding: &Finding) -> bool {
    let is_argument = |row: &Row| {
        row.member.is_none() && row.attribute() != "tags" && row.verdict < Verdict::StaleState
    };
    !context.is_planned(resource)
        && resource.declared.is_some()
        && context.comparison(resource).source == Source::Reader
        && (context.action(resource).replaces() || finding.attributes.iter().any(is_argument))
}

fn is_changed_by_apply(row: &Row) -> bool {
    let present = row.reality.as_ref().unwrap_or(&row.state);
    !matches!(row.verdict, Verdict::Stray { .. })
        && row.wanted().is_some_and(|wanted| !wanted.same(present))
}

fn forces_replacement(resource: &Resource, comparison: &Comparison, row: &Row) -> bool {
    let (Some(known), Some(wanted)) = (resources::type_named(resource.type_name()), row.wanted())
    else {
        return false;
    };
    let live = Some(&comparison.live.attributes).filter(|live| live.is_map());
    known.replaces.contains(&row.attribute())
        || known.replaces.contains(&row.label().as_str())
        || (known.replaces_if)(&resources::Edit {
            resource,
            path: row.path.iter().map(String::as_str).collect(),
            present: row.reality.as_ref().unwrap_or(&row.state),
            wanted,
            object: live.unwrap_or(resource.state()),
        })
}

/// The order in which the resource is replaced.
fn replacement(stack: &Stack, resource: &Resource) -> Action {
    let lifecycle = stack
        .block_of(resource)
        .and_then(|block| block.body.block("lifecycle"));
    let in_code = lifecycle
        .is_some_and(|lifecycle| lifecycle.body.literal("create_before_destroy").is_true());
    // State also has it for a resource that inherits it from one that depends on it.
    let in_state = resource
        .stored
        .as_ref()
        .is_some_and(|stored| stored.create_before_destroy);
    if in_code || in_state {
        Action::CreateThenDelete
    } else {
        Action::DeleteThenCreate
    }
}

/// State, with the top-level attributes that were read taken from AWS.
fn refreshed(resource: &Resource, comparison: &Comparison) -> Value {
    let mut attributes = resource.state().clone();
    for row in &comparison.rows {
        if let ([name], Some(reality)) = (&row.path[..], &row.reality) {
            attributes.set(name, reality);
        }
    }
    attributes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kit::Scenario;

    const CODE: &str = r#"resource "aws_ebs_volume" "data" {
      size      = 10
      encrypted = false
    }"#;

    fn volume() -> Scenario {
        Scenario::new(CODE).applied("aws_ebs_volume.data", json!({ "id": "vol-1" }))
    }

    fn predicted(scenario: &Scenario) -> Action {
        scenario.with_findings(|context, _| context.action(&context.stack.resources[0]))
    }

    #[test]
    fn the_action_follows_from_what_differs() {
        assert_eq!(predicted(&volume()), Action::NoOp);
        assert_eq!(predicted(&Scenario::new(CODE)), Action::Create);
        assert_eq!(predicted(&volume().edit("10", "20")), Action::Update);
        assert_eq!(predicted(&volume().edit(CODE, "locals {}")), Action::Delete);
    }

    #[test]
    fn the_lifecycle_orders_a_replacement() {
        let replaced = volume().edit("false", "true");
        assert_eq!(predicted(&replaced), Action::DeleteThenCreate);
        let creating_first =
            replaced.edit("size", "lifecycle { create_before_destroy = true }\nsize");
        assert_eq!(predicted(&creating_first), Action::CreateThenDelete);
    }
}
