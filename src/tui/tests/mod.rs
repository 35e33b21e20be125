//! The explorer with no terminal, on recordings.

mod keys;
mod random;
mod screens;

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use driftscope_aws::{Aws, AwsSettings};
use ratatui::backend::TestBackend;
use tokio::sync::mpsc::UnboundedReceiver;

use super::actions::Keys;
use super::tasks::Task;
use super::theme::Theme;
use super::*;

const SIZES: [(u16, u16); 2] = [(80, 24), (160, 45)];

struct Driver {
    app: App,
    tasks: Tasks,
    inbox: UnboundedReceiver<Message>,
    runtime: tokio::runtime::Runtime,
    clipboard: String,
}

impl Driver {
    fn new(start: Start, fixture: &str) -> Self {
        let aws = Aws::new(AwsSettings {
            profile: None,
            region: None,
            timeout: Duration::ZERO,
            share: 1.0,
        });
        let options = Options {
            snapshot: Some(format!("tests/fixtures/{fixture}.snapshot").into()),
            mode: Mode::ReadOnly("--snapshot"),
            ..Options::new(Arc::new(aws))
        };
        let settings = Settings {
            theme: Theme::load("default", None).unwrap(),
            keys: Keys::new(&Default::default()).unwrap(),
            mouse: settings::Mouse::Captured,
        };
        let ((tasks, inbox), read_options) = (
            Tasks::new(),
            ReadOptions {
                who: true,
                ..ReadOptions::default()
            },
        );
        let app = App::new(
            Launch {
                start,
                mode: options.mode,
                environments: BTreeMap::new(),
                options,
                read_options,
                watch: None,
            },
            settings,
        )
        .unwrap();
        let mut driver = Self {
            app,
            tasks,
            inbox,
            clipboard: String::new(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .build()
                .unwrap(),
        };
        driver.input(Event::FocusGained);
        driver
    }

    fn demo(name: &str) -> Self {
        Self::new(Start::Demo(name.to_owned()), "")
    }

    /// These are never recorded again, so their screens do not change by themselves.
    fn fixture(name: &str) -> Self {
        Self::new(Start::Explore, name)
    }

    /// On a recording, each task answers with one message.
    fn input(&mut self, event: Event) {
        self.app.update(Message::Input(event));
        while let Some(effect) = self.app.effects.pop() {
            match effect {
                Effect::Task(Task::Run(..)) | Effect::Edit(..) => {
                    panic!("a recording led to a write")
                }
                Effect::Task(task) => {
                    let answer = self.runtime.block_on(async {
                        self.tasks.start(task);
                        self.inbox.recv().await
                    });
                    self.app.update(answer.unwrap());
                }
                Effect::Copy(text) => self.clipboard = text,
                Effect::Quit(_) | Effect::Suspend => {}
            }
        }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.input(Event::Key(match key {
                '\r' => KeyCode::Enter.into(),
                '\t' => KeyCode::Tab.into(),
                '\x1b' => KeyCode::Esc.into(),
                '\x01'..='\x1a' => KeyEvent::new(
                    KeyCode::Char((key as u8 + 96).into()),
                    KeyModifiers::CONTROL,
                ),
                other => KeyCode::Char(other).into(),
            }));
        }
        self
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        let cells = terminal
            .draw(|frame| draw::screen(frame, &mut self.app))
            .unwrap()
            .buffer
            .content
            .clone();
        let line = |cells: &[ratatui::buffer::Cell]| {
            cells
                .iter()
                .map(|cell| cell.symbol())
                .collect::<String>()
                .trim_end()
                .to_owned()
        };
        cells
            .chunks(width.into())
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The screen's words, however they are wrapped.
    fn words(&mut self, (width, height): (u16, u16)) -> String {
        let screen = self.screen(width, height).replace(['┃', '│'], " ");
        Vec::from_iter(screen.split_whitespace()).join(" ")
    }

    fn address(&self) -> &str {
        &self.app.entry().unwrap().address
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(160, 45);
        assert!(screen.contains(text), "no {text}:\n{screen}");
        self
    }
}
