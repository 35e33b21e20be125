//! Plays a fix on a copy of a recording, for the demo.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Analysis, Estate};
use crate::compare::Status;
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
                let targets: Vec<_> = stage
                    .attempts
                    .iter()
                    .flatten()
                    .filter_map(|option| option.strip_prefix("-target="))
                    .collect();
                let state = &mut saved.inputs.state;
                for entry in analysis
                    .entries
                    .iter()
                    .filter(|entry| entry.stack == fix.stack)
                {
                    let (stack, comparison) = (&estate.stacks[fix.stack], &entry.comparison);
                    if let Some(resource) = entry
                        .resource
                        .map(|index| &stack.resources[index])
                        .filter(|_| targets.contains(&entry.address.as_str()))
                    {
                        state.objects.retain(|object| {
                            object.address != resource.address
                                || comparison.status != Status::Missing
                        });
                        let object = state
                            .objects
                            .iter_mut()
                            .find(|object| object.address == resource.address);
                        object.into_iter().for_each(|object| {
                            object.attributes =
                                crate::compare::outputs::refreshed(resource, comparison)
                        });
                    }
                    let output = entry
                        .address
                        .strip_prefix("output.")
                        .and_then(|name| state.outputs.get_mut(name));
                    output
                        .filter(|_| comparison.status == Status::Drifted)
                        .into_iter()
                        .for_each(|output| output.value = comparison.rows[0].actual().clone());
                }
            }
            _ => {}
        }
    }
    Ok(Arc::new(snapshot).open())
}
