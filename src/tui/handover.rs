//! Hands the incident over, as Markdown.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use driftscope_core::report::handover;
use driftscope_engine::storage;

use super::actions::KeyAction;
use super::app::App;

impl App {
    /// Halfway through a read it would say that nothing is down.
    fn handover(&self) -> Result<String> {
        let scene = self.scene.as_deref().filter(|it| !it.is_being_read());
        let text = scene.zip(self.report()).and_then(|(scene, report)| {
            let since = scene.session.now().checked_sub(self.history.span).ok()?;
            let runs = scene.session.runs_since(since);
            Some(handover::render(
                &report,
                self.history.timeline.as_ref(),
                &runs,
            ))
        });
        text.context("AWS is still being read; try again when that is done")
    }

    pub fn copy_handover(&mut self) {
        match self.handover() {
            Ok(text) => {
                self.copy(text);
                let key = self.settings.keys.first(KeyAction::Command);
                self.say(format!(
                    "Sent the incident to the clipboard, as Markdown. {key}save FILE.md saves it."
                ));
            }
            Err(error) => self.say(format!("{error:#}")),
        }
    }

    /// It never takes the place of a file, and no Terraform reads one of that name.
    pub fn save_handover(&self, file: &str) -> Result<()> {
        ensure!(file.ends_with(".md"), "give a file whose name ends in .md");
        let text = self.handover()?;
        let in_home = file.strip_prefix("~/").zip(std::env::home_dir());
        let path = in_home.map_or_else(|| file.into(), |(rest, home)| home.join(rest));
        let opened = storage::private_file()
            .write(true)
            .create_new(true)
            .open(path);
        let written = opened.and_then(|mut opened| opened.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {file}"))
    }
}
