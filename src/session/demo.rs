//! The built-in recordings. They are snapshots, with no findings in them; a fix is played on a copy.

use std::sync::Arc;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::snapshot::Snapshot;
use super::{Analysis, Session};
use crate::compare::Status;
use crate::fix::{Action, Fix};
use crate::permit::Mode;

static RECORDINGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");

/// Each recording's name and what it shows, from `index.txt`.
pub fn all() -> Vec<(&'static str, &'static str)> {
    let index = RECORDINGS.get_file("index.txt").and_then(|file| file.contents_utf8()).unwrap_or("");
    index.lines().filter_map(|line| line.split_once(": ")).collect()
}

pub fn open(name: &str) -> Result<Session> {
    let names = || all().into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
    let file = RECORDINGS
        .get_file(format!("{name}.snapshot"))
        .with_context(|| format!("there is no demo {name}; choose from {}", names()))?;
    let mut snapshot = Snapshot::parse(file.contents())?;
    snapshot.stacks.iter_mut().for_each(|saved| saved.material.name = name.to_owned());
    Ok(Arc::new(snapshot).open(Mode::Demo))
}

/// The recording as the fix would leave it. Its plan is dropped, being out of date.
pub fn play(session: &Session, analysis: &Analysis, fix: &Fix) -> Result<Session> {
    let mut snapshot = session.snapshot.as_deref().context("only a recording can be played on")?.clone();
    snapshot.inventory = fix.rehearsed.clone();
    let saved = &mut snapshot.stacks[fix.stack];
    saved.material.plan = None;
    for step in &fix.steps {
        match &step.action {
            Action::Edit(edit) => {
                let edited = saved
                    .sources
                    .get(&edit.file)
                    .and_then(|text| edit.apply(text))
                    .context("the edit does not fit the recording")?;
                saved.sources.insert(edit.file.clone(), edited.into());
            }
            Action::Terraform(stage) => {
                let targets: Vec<_> =
                    stage.attempts.iter().flatten().filter_map(|option| option.strip_prefix("-target=")).collect();
                let state = &mut saved.material.state;
                for entry in analysis.entries.iter().filter(|entry| entry.stack == fix.stack) {
                    let (stack, comparison) = (&session.stacks[fix.stack], &entry.comparison);
                    if let Some(resource) =
                        entry.resource.map(|index| &stack.resources[index]).filter(|_| targets.contains(&entry.address.as_str()))
                    {
                        state.objects.retain(|object| object.address != resource.address || comparison.status != Status::Missing);
                        let object = state.objects.iter_mut().find(|object| object.address == resource.address);
                        object
                            .into_iter()
                            .for_each(|object| object.attributes = crate::compare::outputs::refreshed(resource, comparison));
                    }
                    let output = entry.address.strip_prefix("output.").and_then(|name| state.outputs.get_mut(name));
                    output
                        .filter(|_| comparison.status == Status::Drifted)
                        .into_iter()
                        .for_each(|output| output.value = comparison.rows[0].actual().clone());
                }
            }
            _ => {}
        }
    }
    Ok(Arc::new(snapshot).open(Mode::Demo))
}
