//! The line at the bottom into which the user types.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use driftscope_core::fix::rotate::Rotation;
use driftscope_core::rules::Finding;
use driftscope_engine::workflow::Request;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::app::{App, Cursor, Pane};
use super::command::Completions;
use super::views::View;
use super::walk::Job;

const LONGEST_PASTE: usize = 2048;

pub struct Prompt {
    pub label: String,
    pub input: Input,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// Of whatever is in front.
    Filter,
    Command(Completions),
    Ignore(Box<Finding>),
    RotateFrom(usize, String),
    /// The job runs only if this is what was typed.
    Confirm(String, Job),
}

/// Whether a text holds each word of the filter, in any case.
pub fn matcher(filter: &str) -> impl Fn(&str) -> bool + use<> {
    let words: Vec<_> = filter.split_whitespace().map(str::to_lowercase).collect();
    move |text| {
        words.is_empty() || {
            let text = text.to_lowercase();
            words.iter().all(|word| text.contains(word))
        }
    }
}

impl App {
    pub fn ask(&mut self, label: impl Into<String>, text: &str, purpose: Purpose) {
        self.prompt = Some(Prompt {
            label: label.into(),
            input: Input::new(text.to_owned()),
            purpose,
        });
    }

    /// The situation is too short to filter, so from there it searches the resources.
    pub fn ask_for_filter(&mut self) {
        let present = match (&self.menu, self.views.current) {
            (Some(menu), _) => menu.filter.clone(),
            _ if self.walk.is_some() || self.reach.is_some() => String::new(),
            (_, View::Situation | View::Resources) => {
                self.views.enter(View::Resources);
                (self.focus, self.views.came_for_panes) = (Pane::Tree, false);
                self.filter.clone()
            }
            (_, View::Findings | View::Timeline | View::Plan | View::Compare) => {
                self.views.board().filter.clone()
            }
        };
        self.ask("/", &present, Purpose::Filter);
    }

    /// Steps and blockers keep their order and their neighbours, so there it goes to the first match.
    pub fn set_filter(&mut self, text: &str) {
        if let Some(menu) = &mut self.menu {
            menu.set_filter(text);
        } else if let Some(walk) = &mut self.walk {
            walk.find(text);
        } else if self.reach.is_some() {
            self.find_blocker(text);
        } else if self.views.current != View::Resources {
            self.views.board_mut().set_filter(text);
        } else if text != self.filter {
            text.clone_into(&mut self.filter);
            self.pinned = self
                .node()
                .filter(|_| text.is_empty())
                .map(|it| it.key.clone());
            self.cursors = [Cursor::default(); 3];
            self.refilter();
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.views.is_steered = true;
        if self.prompt.is_none() && self.walk.is_none() && self.reach.is_none() {
            self.ask_for_filter();
            self.ask("/", "", Purpose::Filter);
        }
        if let Some(mut prompt) = self.prompt.take() {
            let characters = text.trim().chars().filter(|c| !c.is_control());
            for character in characters.take(LONGEST_PASTE) {
                prompt.input.handle(InputRequest::InsertChar(character));
            }
            self.typed(prompt);
        }
    }

    fn typed(&mut self, mut prompt: Prompt) {
        match &mut prompt.purpose {
            Purpose::Filter => self.set_filter(prompt.input.value()),
            Purpose::Command(completions) => *completions = self.complete(prompt.input.value()),
            Purpose::Ignore(_) | Purpose::RotateFrom(..) | Purpose::Confirm(..) => {}
        }
        self.prompt = Some(prompt);
    }

    pub fn type_into(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let text = prompt.input.value().trim().to_owned();
        let is_cancel = key.code == KeyCode::Esc
            || key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
        match prompt.purpose {
            Purpose::Filter if is_cancel => self.set_filter(""),
            _ if is_cancel => {}
            Purpose::Command(ref mut completions)
                if matches!(key.code, KeyCode::Up | KeyCode::Down | KeyCode::BackTab) =>
            {
                completions.step(key.code);
                self.prompt = Some(prompt);
            }
            Purpose::Command(ref completions) if key.code == KeyCode::Tab => {
                if let Some(chosen) = completions.selected() {
                    prompt.input = Input::new(chosen.name.clone());
                }
                self.typed(prompt);
            }
            _ if key.code != KeyCode::Enter => {
                prompt.input.handle_event(&Event::Key(key));
                self.typed(prompt);
            }
            Purpose::Filter if self.views.current == View::Resources => {
                self.select(self.cursors[0].at)
            }
            Purpose::Filter => {}
            Purpose::Command(completions) => self.obey(&text, completions),
            Purpose::Confirm(expected, job) if text == expected => self.run(job),
            _ if text.is_empty() => self.say("Nothing was changed."),
            Purpose::Confirm(expected, _) => {
                self.say(format!("That was not {expected}, so nothing was changed."))
            }
            Purpose::RotateFrom(stack, from) => self.propose(Request::Rotate {
                stack,
                rotation: Rotation {
                    from,
                    to: text,
                    ..Default::default()
                },
            }),
            Purpose::Ignore(finding) => {
                let Some(scene) = &mut self.scene else { return };
                match scene.session.ignore(&finding, &text) {
                    Ok(()) => self.say("Added to the ignore file."),
                    Err(error) => self.say(format!("{error:#}")),
                }
                self.read_more();
            }
        }
    }
}
