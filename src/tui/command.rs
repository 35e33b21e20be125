//! The command line: every action, environment and resource by a few of its letters.

use std::cmp::Reverse;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crossterm::event::KeyCode;
use driftscope_core::network::Protocol;
use driftscope_core::network::answer::Asking;
use driftscope_core::timeline;
use driftscope_model::permit::Mode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

use super::actions::{ACTIONS, KeyAction};
use super::app::{App, Effect, Pane};
use super::prompt::Purpose;
use super::tasks::Task;
use super::tree::NodeKey;
use super::views::View;
use crate::demo;

const MOST_SHOWN: usize = 12;

#[derive(Clone)]
enum Command {
    Act(KeyAction),
    GoTo(NodeKey),
    Environment(String),
    Demo(&'static str),
    /// These take what follows their name.
    Reach,
    Timeline,
    Save,
}

#[derive(Clone)]
pub struct Completion {
    pub name: String,
    pub about: String,
    command: Command,
}

/// The best first.
#[derive(Default)]
pub struct Completions {
    pub all: Vec<Completion>,
    pub at: usize,
}

impl Completions {
    pub fn selected(&self) -> Option<&Completion> {
        self.all.get(self.at)
    }

    pub fn step(&mut self, key: KeyCode) {
        let count = self.all.len().max(1);
        self.at = (self.at + if key == KeyCode::Down { 1 } else { count - 1 }) % count;
    }
}

impl Command {
    fn takes_words(&self) -> bool {
        matches!(self, Self::Reach | Self::Timeline | Self::Save)
    }

    fn named(self, name: impl Into<String>, about: impl Into<String>) -> Completion {
        Completion {
            name: name.into(),
            about: about.into(),
            command: self,
        }
    }
}

fn asking(words: &[&str]) -> Result<Asking> {
    let ([from, to, port] | [from, to, port, "tcp" | "udp"]) = words else {
        bail!("write reach FROM TO PORT, and udp after it if that is meant");
    };
    Ok(Asking {
        from: (*from).to_owned(),
        to: (*to).to_owned(),
        protocol: if words.get(3) == Some(&"udp") {
            Protocol::Udp
        } else {
            Protocol::Tcp
        },
        port: port.parse().with_context(|| format!("{port} is no port"))?,
        family: None,
    })
}

impl App {
    pub fn ask_for_command(&mut self) {
        self.ask(":", "", Purpose::Command(self.complete("")));
    }

    /// All but the resources.
    fn commands(&self) -> Vec<Completion> {
        let mut all = vec![
            Command::Reach.named("reach", "this resource's paths, or: reach FROM TO PORT"),
            Command::Timeline.named("timeline", "every change, or: timeline 7d"),
            Command::Save.named("save", "the incident as Markdown: save FILE.md"),
        ];
        all.extend(self.environments.iter().map(|(name, is_production)| {
            let about = if *is_production { "production" } else { "" };
            Command::Environment(name.clone()).named(format!("env {name}"), about)
        }));
        let actions = ACTIONS.iter().filter(|it| it.0 != KeyAction::Timeline);
        let mut actions: Vec<_> = actions.collect();
        actions.sort_by_key(|it| it.0.is_movement());
        all.extend(actions.into_iter().map(|(action, name, _, help)| {
            let key = self.settings.keys.first(*action);
            Command::Act(*action).named(*name, format!("{help} ({key})"))
        }));
        let demos = demo::all().into_iter().filter(|_| self.mode == Mode::Demo);
        all.extend(
            demos.map(|(name, about)| Command::Demo(name).named(format!("demo {name}"), about)),
        );
        all
    }

    pub fn complete(&self, typed: &str) -> Completions {
        let typed = typed.trim_start();
        let mut commands = self.commands();
        if let Some((first, _)) = typed.split_once(' ')
            && let Some(at) = commands
                .iter()
                .position(|it| it.command.takes_words() && it.name == first)
        {
            let all = vec![commands.swap_remove(at)];
            return Completions { all, at: 0 };
        }
        let pattern = Pattern::new(
            typed,
            CaseMatching::Ignore,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let (mut matcher, mut buffer) = (Matcher::default(), Vec::new());
        let mut rank = |name: &str| {
            let score = pattern.score(Utf32Str::new(name, &mut buffer), &mut matcher)?;
            Some(Reverse((
                name == typed.trim_end(),
                name.starts_with(typed),
                score,
            )))
        };
        // `env x` must never end up at a resource that has those letters.
        let is_for_resources = !typed.is_empty() && !typed.starts_with("env ");
        let scene = self.scene.as_deref().filter(|_| is_for_resources);
        let entries = scene.map_or(&[][..], |scene| &scene.analysis.entries);
        let names = commands.iter().map(|it| it.name.as_str());
        let names = names.chain(entries.iter().map(|entry| entry.address.as_str()));
        let mut ranked: Vec<_> = (names.enumerate())
            .filter_map(|(index, name)| Some((rank(name)?, index)))
            .collect();
        ranked.sort_unstable();
        let completion = |(_, index): (_, usize)| match index.checked_sub(commands.len()) {
            None => commands[index].clone(),
            Some(index) => {
                let entry = &entries[index];
                let stacks = scene
                    .map(|it| &it.session.estate.stacks)
                    .filter(|it| it.len() > 1);
                let stack = stacks.map_or("", |stacks| &stacks[entry.stack].inputs.name);
                Command::GoTo((entry.stack, entry.address.clone())).named(&entry.address, stack)
            }
        };
        Completions {
            all: ranked
                .into_iter()
                .take(MOST_SHOWN)
                .map(completion)
                .collect(),
            at: 0,
        }
    }

    pub fn obey(&mut self, typed: &str, completions: Completions) {
        if typed.is_empty() && completions.at == 0 {
            return;
        }
        let outcome = match (completions.selected(), typed.strip_prefix("env ")) {
            (Some(chosen), _) => {
                let rest = typed.strip_prefix(&chosen.name).unwrap_or("");
                self.carry_out(chosen.command.clone(), rest.trim())
            }
            (None, Some(name)) => self.carry_out(Command::Environment(name.trim().to_owned()), ""),
            (None, None) => Err(anyhow!("nothing is called {typed}")),
        };
        if let Err(error) = outcome {
            self.say(format!("{error:#}"));
        }
    }

    fn carry_out(&mut self, command: Command, rest: &str) -> Result<()> {
        let stays_put = matches!(command, Command::Act(_) | Command::Save);
        ensure!(
            stays_put || self.walk.is_none(),
            "close the checklist first"
        );
        if self.menu.is_some() {
            self.close_menu();
        }
        match command {
            Command::Act(KeyAction::Quit) => self.quit(),
            Command::Act(action) => self.dispatch(action),
            Command::GoTo(key) => {
                self.reach = None;
                self.go_to(key);
                self.focus_on(Pane::Rows);
            }
            Command::Environment(name) => self.switch(&name)?,
            Command::Demo(name) => self.switch_demo(name)?,
            Command::Reach if rest.is_empty() => self.dispatch(KeyAction::Paths),
            Command::Reach => {
                let scene = self.scene.as_deref().context("nothing has loaded yet")?;
                self.effects.push(Effect::Task(Task::Ask {
                    session: Box::new(scene.session.clone()),
                    blueprint: scene.analysis.blueprint.clone(),
                    asking: asking(&Vec::from_iter(rest.split_whitespace()))?,
                }));
            }
            Command::Timeline => {
                if !rest.is_empty() {
                    self.look_back(timeline::span(rest).map_err(anyhow::Error::msg)?);
                }
                self.open(View::Timeline);
            }
            Command::Save => {
                self.save_handover(rest)?;
                self.say(format!("Saved the incident in {rest}."));
            }
        }
        Ok(())
    }
}
