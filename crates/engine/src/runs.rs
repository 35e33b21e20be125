//! Where journals are kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use driftscope_core::fix::journal::{Journal, Outcome};
use driftscope_model::text;

use crate::storage::{self, StateDirectory};

/// One stack's runs. Each has a directory for its journal, state backups and saved plans.
pub struct Runs(PathBuf);

impl Runs {
    pub fn of(kept_in: &StateDirectory, directory: &Path, workspace: &str) -> Result<Self> {
        let directory = directory
            .canonicalize()
            .with_context(|| format!("cannot find {}", directory.display()))?;
        let key = text::digest(format!("{}\0{workspace}", directory.display()));
        Ok(Self(kept_in.path()?.join("stacks").join(&key[..16])))
    }

    pub fn directory(&self, run: &str) -> PathBuf {
        self.0.join(run)
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Journal>> {
        let files = std::fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path().join("journal.json"))
            .filter(|file| file.exists());
        let read = |file: PathBuf| {
            std::fs::read(&file)
                .map_err(Into::into)
                .and_then(|bytes| Journal::parse(&bytes))
                .with_context(|| format!("cannot read the journal {}", file.display()))
        };
        let mut journals = files.map(read).collect::<Result<Vec<_>>>()?;
        journals.sort_by_key(|journal| journal.started);
        Ok(journals)
    }

    /// The latest walkthrough, if it has more to do.
    pub fn open_migration(&self) -> Result<Option<Journal>> {
        Ok(self
            .all()?
            .into_iter()
            .rfind(|journal| journal.is_migration)
            .filter(|journal| matches!(journal.outcome, Outcome::Unfinished | Outcome::Waiting)))
    }

    /// The run with this id, or the latest.
    pub fn find(&self, run: Option<&str>) -> Result<Journal> {
        match (
            self.all()?
                .into_iter()
                .rfind(|journal| run.is_none_or(|run| journal.id == run)),
            run,
        ) {
            (Some(journal), _) => Ok(journal),
            (None, Some(run)) => {
                bail!("this stack has no run {run}; `driftscope journal` lists them")
            }
            (None, None) => bail!("this stack has no runs"),
        }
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
