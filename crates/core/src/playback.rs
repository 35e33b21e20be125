//! Plays a fix on a copy of a recording, for the demo.

use std::sync::Arc;

use anyhow::{Context, Result};
use driftscope_terraform::{Stack, State};

use super::{Analysis, Estate};
use crate::analysis::Entry;
use crate::compare::{Source, Status, outputs};
use crate::fix::{Fix, Operation};
use crate::resources::has_reader;

/// The recording as the fix would leave it. Its plan is dropped, being out of date.
pub fn play(estate: &Estate, analysis: &Analysis, fix: &Fix) -> Result<Estate> {
    let mut snapshot = estate
        .snapshot
        .as_deref()
        .context("only a recording can be played on")?
        .clone();
    snapshot.inventory = fix.rehearsed.clone();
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
                    refresh(
                        &mut saved.inputs.state,
                        &estate.stacks[fix.stack],
                        entry,
                        &targets,
                    );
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
