//! The explorer: one state, one update function and one action table. Work happens in tasks, so drawing never waits.

mod actions;
mod app;
mod board;
mod command;
mod console;
mod draw;
mod environments;
mod explorer;
mod fixes;
mod handover;
mod haystack;
mod history;
mod menus;
mod prompt;
mod reach;
mod settings;
mod tasks;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod tree;
mod update;
mod views;
mod walk;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use driftscope_core::ReadOptions;
use driftscope_engine::Options;
use driftscope_engine::workflow::Request;
use driftscope_model::permit::Mode;
pub use settings::Settings;
use tokio::signal::unix::{SignalKind, signal};

use self::app::{App, Effect};
use self::tasks::{Message, Tasks};
use self::terminal::Screen;

pub enum Start {
    Explore,
    Demo(String),
    /// Opens on the preview of this request.
    Propose(Request),
}

pub struct Launch {
    pub start: Start,
    pub options: Options,
    /// That of the options, once `driftscope.toml` has had its say.
    pub mode: Mode,
    /// Those of `driftscope.toml`, each with whether it is production.
    pub environments: BTreeMap<String, bool>,
    pub read_options: ReadOptions,
    pub watch: Option<Duration>,
}

pub async fn run(launch: Launch, settings: Settings) -> Result<()> {
    launch.options.read_standard_input()?;
    let (mut tasks, mut inbox) = Tasks::new();
    for kind in [
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::interrupt(),
    ] {
        let mut signals = signal(kind)?;
        let outbox = tasks.outbox.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                outbox.send(Message::Terminated);
            }
        });
    }
    let mut app = App::new(launch, settings)?;
    let mut screen = Screen::open(app.settings.mouse, tasks.outbox.clone())?;
    let mut is_stale = true;
    loop {
        if is_stale && inbox.is_empty() {
            // With the terminal gone, a fix that is under way must still reach a safe point.
            if screen
                .terminal
                .draw(|frame| draw::screen(frame, &mut app))
                .is_err()
            {
                app.update(Message::Terminated);
            }
            is_stale = false;
        }
        for effect in std::mem::take(&mut app.effects) {
            let outcome = match effect {
                Effect::Quit(outcome) => return outcome,
                Effect::Suspend => screen.suspend(),
                Effect::Edit(file, line) => screen
                    .edit(&file, line)
                    .map(|()| tasks.outbox.send(Message::Tick)),
                Effect::Copy(text) => screen.copy(&text),
                Effect::Task(task) => {
                    tasks.start(task);
                    continue;
                }
            };
            tasks.outbox.send(outcome.map_or_else(
                |error| Message::Status(format!("{error:#}")),
                |()| Message::Redraw,
            ));
        }
        let Some(message) = inbox.recv().await else {
            return Ok(());
        };
        is_stale |= app.update(message);
    }
}
