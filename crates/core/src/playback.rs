//! Plays a fix on a copy of a recording, for the demo.

use std::sync::Arc;

use anyhow::{Context, Result};
use driftscope_model::{Inventory, Kind, Value};
use driftscope_terraform::{Resource, Stack, State};

use super::{Analysis, Estate};
use crate::analysis::Entry;
use crate::compare::{Source, Status, outputs};
use crate::fix::{Fix, Operation};
use crate::resources::has_reader;
use crate::resources::security_group::{RULE_TYPES, standalone_rules};
use crate::views::LiveRule;

/// The recording as the fix would leave it. Its plan is dropped, being out of date.
pub fn play(estate: &Estate, analysis: &Analysis, fix: &Fix) -> Result<Estate> {
    let mut snapshot = estate
        .snapshot
        .as_deref()
        .context("only a recording can be played on")?
        .clone();
    snapshot.inventory = fix.rehearsed.clone();
    forget_outdated_health(&estate.inventory, &mut snapshot.inventory);
    let saved = &mut snapshot.stacks[fix.stack];
    saved.inputs.plan = None;
    if let Some(forecast) = &mut saved.inputs.forecast {
        // The inventory has moved on, and there is no provider to ask again.
        forecast
            .opinions
            .retain(|_, it| !has_reader(&it.address.type_name));
    }
    for step in &fix.steps {
        match &step.action {
            Operation::Edit(edit) => {
                let edited = saved
                    .sources
                    .get(&edit.file)
                    .and_then(|text| edit.apply(text))
                    .context("the edit does not fit the recording")?;
                saved.sources.insert(edit.file.clone(), edited.into());
            }
            Operation::Terraform(stage) => {
                let entries = analysis
                    .entries
                    .iter()
                    .filter(|entry| entry.stack == fix.stack);
                let options = stage.attempts.iter().flatten();
                let targets: Vec<_> = options
                    .filter_map(|option| option.strip_prefix("-target="))
                    .collect();
                let opinions = saved
                    .inputs
                    .forecast
                    .iter_mut()
                    .flat_map(|it| &mut it.opinions);
                for (label, opinion) in opinions {
                    if stage.expected.contains_key(label) {
                        opinion.rehearse_apply();
                    } else if targets.contains(&label.as_str()) {
                        opinion.rehearse_refresh();
                    }
                }
                for entry in entries.filter(|it| {
                    !stage.expected.contains_key(&it.address)
                        || it.comparison.source != Source::Provider
                }) {
                    let stack = &estate.stacks[fix.stack];
                    let is_created = stage
                        .expected
                        .get(&entry.address)
                        .is_some_and(|it| it.creates);
                    let rule = stack
                        .resource(&entry.address)
                        .filter(|it| RULE_TYPES.contains(&it.type_name()));
                    match rule.filter(|_| is_created) {
                        Some(rule) => take_old_id(&mut snapshot.inventory, stack, rule),
                        None => refresh(&mut saved.inputs.state, stack, entry, &targets),
                    }
                }
            }
            // What these do to AWS is in the rehearsed inventory already.
            _ => {}
        }
    }
    let edited = Arc::new(snapshot.clone()).open();
    if let Some(forecast) = &mut snapshot.stacks[fix.stack].inputs.forecast {
        forecast.rehearse_edits(&estate.stacks[fix.stack], &edited.stacks[fix.stack]);
    }
    Ok(Arc::new(snapshot).open())
}

/// Nothing tells how targets would fare under another health check.
fn forget_outdated_health(before: &Inventory, after: &mut Inventory) {
    for (scope, _, groups) in before.tables().filter(|it| it.1 == Kind::TargetGroup) {
        for (arn, group) in &groups.items {
            let now = after
                .table(scope, Kind::TargetGroup)
                .and_then(|it| it.items.get(arn));
            if now.is_some_and(|now| now["health_check"] != group["health_check"])
                && let Some(targets) = after.table_mut(scope, Kind::Targets).items.get_mut(arn)
            {
                *targets =
                    targets.map_leaves(&|name, _| (name == "state").then(|| "unavailable".into()));
            }
        }
    }
}

/// A restored rule has a new id in state and in AWS. Keeping the old one in both comes to the same.
fn take_old_id(inventory: &mut Inventory, stack: &Stack, resource: &Resource) {
    for (rule, _) in standalone_rules(stack, resource, resource.state()).known {
        let lists = &mut inventory.table_mut(&resource.scope, Kind::Rules).items;
        let renamed = |live: &Value| {
            let mut live = live.clone();
            if LiveRule::of(&live).is_some_and(|it| it.rule == rule) {
                live.set("id", resource.id());
            }
            live
        };
        if let Some(rules) = lists.get_mut(&rule.group) {
            *rules = rules.items().iter().map(renamed).collect();
        }
    }
}

/// Brings a targeted resource, or any output, up to date with AWS.
fn refresh(state: &mut State, stack: &Stack, entry: &Entry, targets: &[&str]) {
    let comparison = &entry.comparison;
    let Some(index) = entry.resource else {
        if comparison.status == Status::Drifted
            && let Some(name) = entry.address.strip_prefix("output.")
            && let Some(output) = state.outputs.get_mut(name)
        {
            output.value = comparison.rows[0].actual().clone();
        }
        return;
    };
    if !targets.contains(&entry.address.as_str()) {
        return;
    }
    let resource = &stack.resources[index];
    if comparison.status == Status::Missing {
        state
            .objects
            .retain(|object| object.address != resource.address);
    } else if let Some(object) = state
        .objects
        .iter_mut()
        .find(|object| object.address == resource.address)
    {
        object.attributes = outputs::refreshed(resource, comparison);
    }
}
