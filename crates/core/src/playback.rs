//! Plays a fix on a copy of a recording, for the demo.

use std::sync::Arc;

use anyhow::{Context, Result};
use driftscope_terraform::{Stack, State};

use super::{Analysis, Estate};
use crate::analysis::Entry;
use crate::compare::{Status, outputs};
use crate::fix::{Fix, Operation};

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
                for entry in entries {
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
