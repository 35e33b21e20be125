//! Where journals are kept.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use driftscope_core::fix::journal::{Journal, Outcome};
use driftscope_model::text;
use driftscope_terraform::input;

use crate::disk;
use crate::storage::{self, StateDirectory};

/// One stack's runs. Each has a directory for its journal, state backups and saved plans.
pub struct Runs(PathBuf);

/// What a stack's runs are filed under.
#[derive(Clone, PartialEq)]
pub struct Home {
    pub directory: PathBuf,
    pub workspace: String,
    /// Where backend settings choose among several states of one workspace.
    pub state: Option<String>,
}

#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub journals: Vec<Journal>,
    /// The runs whose journal cannot be read, each with the reason.
    damaged: BTreeMap<String, String>,
}

/// An id starts with the second in which its run began.
fn second_of(id: &str) -> &str {
    id.rsplit_once('-').map_or(id, |(second, _)| second)
}

impl History {
    pub fn warnings(&self) -> Vec<String> {
        let damaged = self.damaged.iter();
        damaged
            .map(|(run, why)| {
                format!("Warning: run {run} is left out, and may be unfinished: {why}.")
            })
            .collect()
    }

    /// What the user should know before working on a run: the others that are unfinished, or may be.
    pub fn notes_beside(&self, run: Option<&str>) -> Vec<String> {
        let mut notes = self.warnings();
        for other in &self.journals {
            if other.outcome.is_open() && Some(other.id.as_str()) != run {
                notes.push(format!(
                    "Another run has not ended ({}), and its changes stay. {}",
                    other.title,
                    other.advice()
                ));
            }
        }
        notes
    }

    /// The latest walkthrough, if it has more to do.
    pub fn open_migration(&self) -> Option<&Journal> {
        let latest = self.journals.iter().rfind(|journal| journal.is_migration);
        latest.filter(|journal| matches!(journal.outcome, Outcome::Unfinished | Outcome::Waiting))
    }

    /// The run with this id, or the latest. An earlier run never stands in for a damaged one.
    pub fn find(&self, run: Option<&str>) -> Result<&Journal> {
        if let Some(run) = run {
            if let Some(why) = self.damaged.get(run) {
                bail!("{why}");
            }
            let found = self.journals.iter().find(|journal| journal.id == run);
            return found.with_context(|| {
                format!("this stack has no run {run}; `driftscope journal` lists them")
            });
        }
        let latest = self.journals.last();
        if let Some((damaged, why)) = self.damaged.last_key_value() {
            ensure!(
                latest.is_some_and(|latest| second_of(&latest.id) > second_of(damaged)),
                "{why}. That may be the latest run, so name the one that you mean; `driftscope journal` lists them"
            );
        }
        latest.context("this stack has no runs")
    }
}

impl Runs {
    pub fn of(kept_in: &StateDirectory, home: &Home) -> Result<Self> {
        let Home {
            directory,
            workspace,
            state,
        } = home;
        let directory = directory
            .canonicalize()
            .with_context(|| format!("cannot find {}", directory.display()))?;
        let state: String = state.iter().map(|state| format!("\0{state}")).collect();
        let key = text::digest(format!("{}\0{workspace}{state}", directory.display()));
        Ok(Self(kept_in.path()?.join("stacks").join(&key[..16])))
    }

    pub fn directory(&self, run: &str) -> PathBuf {
        self.0.join(run)
    }

    pub fn history(&self) -> History {
        let mut history = History::default();
        for entry in std::fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let file = entry.path().join("journal.json");
            if !file.exists() {
                continue;
            }
            let read = disk::read_file(&file, input::LARGEST_FILE)
                .and_then(|bytes| Journal::parse(&bytes));
            match read {
                Ok(journal) => history.journals.push(journal),
                Err(error) => {
                    let why = format!("cannot read the journal {}: {error:#}", file.display());
                    let run = entry.file_name().to_string_lossy().into_owned();
                    history.damaged.insert(run, text::printable(&why));
                }
            }
        }
        history.journals.sort_by_key(|journal| journal.started);
        history
    }

    pub fn save(&self, journal: &Journal) -> Result<()> {
        storage::create_private_directory(&self.directory(&journal.id))?;
        storage::write_atomically(
            &self.directory(&journal.id).join("journal.json"),
            &serde_json::to_vec_pretty(journal)?,
            0o600,
        )
    }
}
