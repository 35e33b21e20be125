//! The steps that edit configuration, and the check that nobody else has.

use anyhow::{Context as _, Result, ensure};
use driftscope_core::fix::Edit;
use driftscope_core::fix::journal::{Outcome, Standing};
use driftscope_model::text::{digest, listed};
use driftscope_terraform::hcl::{Files, config};

use super::{Ending, Runner};
use crate::disk::Disk;
use crate::storage;

impl Runner {
    fn read(&self, file: &str) -> Result<String> {
        std::fs::read_to_string(self.site.directory.join(file))
            .with_context(|| format!("cannot read {file} as UTF-8"))
    }

    pub(super) fn check_files(&self) -> Result<()> {
        let files = Disk::new(&self.site.directory, &self.site.environment);
        let digests = &self.journal.digests;
        let edited = digests.iter().filter(|(file, expected)| {
            files
                .read(file)
                .ok()
                .map(|text| digest(text.as_bytes()))
                .as_ref()
                != Some(expected)
        });
        let added = files.list("").into_iter().filter(|name| {
            config::is_config_file(name)
                && !digests.contains_key(name)
                && !digests.contains_key(&name.replace(".tf", ".tofu"))
        });
        let changed: Vec<_> = edited.map(|(file, _)| file.clone()).chain(added).collect();
        ensure!(
            changed.is_empty(),
            "{} was edited after this run was planned. Put it back and resume, or plan again",
            listed(changed)
        );
        Ok(())
    }

    /// The journal gets the new digest before the file gets the new text, so a crash between the two is seen for what it is.
    pub(super) fn edit(&mut self, index: usize, edit: &Edit) -> Result<Ending> {
        let is_undo = self.journal.outcome == Outcome::Undoing;
        let text = self.read(&edit.file)?;
        let now = digest(&text);
        let entry = &self.journal.entries[index];
        let (from, to) = if is_undo {
            (&entry.after, &entry.before)
        } else {
            (&entry.before, &entry.after)
        };
        if to.text() != now {
            if from.text() != now && !is_undo {
                self.check_files()?;
            }
            let edited = edit.apply(&text).with_context(|| {
                format!(
                    "{} was edited after this run was planned, so it is left as it is",
                    edit.file
                )
            })?;
            if !is_undo {
                let entry = &mut self.journal.entries[index];
                entry.before = now.into();
                entry.after = digest(&edited).into();
                self.mark(index, Standing::Started)?;
            }
            storage::write_atomically(
                &self.site.directory.join(&edit.file),
                edited.as_bytes(),
                0o644,
            )?;
        }
        self.journal
            .digests
            .insert(edit.file.clone(), digest(self.read(&edit.file)?));
        Ok(Ending::Reached(Standing::Done))
    }

    /// An edit by hand may be laid out differently, so white space does not count.
    pub(super) fn verify_edit(&mut self, edit: &Edit) -> Result<()> {
        let text = self.read(&edit.file)?;
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let is_changed = self.journal.digests.get(&edit.file) != Some(&digest(&text));
        let has = |new: &str| {
            if new.is_empty() {
                text.len() < edit.length
            } else {
                squeezed(&text).contains(&squeezed(new))
            }
        };
        ensure!(
            is_changed && edit.splices.iter().all(|splice| has(&splice.new)),
            "{} does not have the edit yet",
            edit.file
        );
        self.journal
            .digests
            .insert(edit.file.clone(), digest(&text));
        Ok(())
    }
}
