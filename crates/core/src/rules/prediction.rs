//! What a plan would do to one resource, as far as the code and AWS tell. On call there is seldom a plan.

use driftscope_model::Value;
use driftscope_terraform::{Action, PlannedChange, Resource, Stack};

use crate::compare::{Comparison, Row, Status, Verdict};
use crate::resources;

pub fn change(
    stack: &Stack,
    resource: &Resource,
    comparison: &Comparison,
) -> Option<PlannedChange> {
    let known = resources::type_named(resource.type_name());
    let lifecycle = stack
        .block_of(resource)
        .and_then(|block| block.body.block("lifecycle"));
    let creates_first = lifecycle
        .is_some_and(|lifecycle| lifecycle.body.literal("create_before_destroy").is_true())
        || resource
            .stored
            .as_ref()
            .is_some_and(|stored| stored.create_before_destroy);
    let unwanted = |row: &&Row| {
        !matches!(row.verdict, Verdict::Stray { .. })
            && row
                .wanted()
                .is_some_and(|wanted| !wanted.same(row.reality.as_ref().unwrap_or(&row.state)))
    };
    let changed: Vec<_> = comparison.differences().filter(unwanted).collect();
    let forces = |row: &&&Row| {
        known.is_some_and(|known| {
            [row.attribute(), &row.label()]
                .iter()
                .any(|name| known.replaces.contains(name))
        }) || row.attribute().starts_with("user_data")
            && resource.arguments()["user_data_replace_on_change"].is_true()
    };
    let mut forced: Vec<_> = changed
        .iter()
        .filter(forces)
        .map(|row| vec![row.attribute().to_owned()])
        .collect();
    forced.dedup();
    let action = match comparison.status {
        _ if resource.handed_over => return None,
        Status::Planned | Status::Missing => resource.declared.as_ref().map(|_| Action::Create)?,
        _ if resource.dropped || resource.is_deposed() => Action::Delete,
        _ if resource.declared.is_none() => return None,
        _ if !forced.is_empty() || resource.stored.as_ref()?.tainted => {
            [Action::DeleteThenCreate, Action::CreateThenDelete][usize::from(creates_first)]
        }
        _ if !changed.is_empty() => Action::Update,
        _ => return None,
    };
    let mut before = resource.state().clone();
    for row in comparison
        .rows
        .iter()
        .filter(|row| row.path.len() == 1 && row.reality.is_some())
    {
        before.set(row.attribute(), row.actual());
    }
    let mut after = if action == Action::Update {
        before.clone()
    } else {
        Value::Null
    };
    for (name, value) in resource.arguments().entries().iter().filter(|(name, _)| {
        action != Action::Update || changed.iter().any(|row| row.attribute() == *name)
    }) {
        after.set(name, value);
    }
    let before = if action == Action::Create {
        Value::Null
    } else {
        before
    };
    Some(PlannedChange {
        address: resource.address.clone(),
        action,
        before,
        after,
        replace_paths: forced,
        ..PlannedChange::default()
    })
}
