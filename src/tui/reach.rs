//! The paths of a resource, and the screen that answers for one of them.

use driftscope_core::network::answer::{Answer, Question};
use driftscope_core::network::listing::{Listed, Role};
use driftscope_core::network::{Owner, Verdict};
use driftscope_core::report::reach::Account;

use super::actions::KeyAction;
use super::app::{App, Cursor, Effect, Pane};
use super::menus::{Choice, Item, LiveMenu, Menu, line, menu};
use super::prompt::matcher;
use super::tasks::Task;
use super::tree::NodeKey;
use super::update::moved;

pub struct Reach {
    pub question: Question,
    /// `None` until it is first answered.
    pub answer: Option<Box<Answer>>,
    /// Among the blockers.
    pub cursor: Cursor,
    /// As usual, the hops that pass in every world are folded only where there is no room for them.
    pub is_as_usual: bool,
}

fn heading(path: &Listed) -> &'static str {
    match path.role {
        _ if path.is_broken => "Broken, now or by the next apply",
        Role::Calls => "It calls",
        Role::IsCalled => "It is called by",
        Role::IsOnTheWay => "It carries",
    }
}

/// `None` while they are worked out.
pub fn paths(key: &NodeKey, paths: Option<Vec<Listed>>) -> Menu {
    let otherwise = if paths.is_some() {
        "No rule, listener or route gives it a path."
    } else {
        "Following its paths…"
    };
    let mut items = Vec::new();
    let mut last = "";
    for path in paths.into_iter().flatten() {
        let own = heading(&path);
        if std::mem::replace(&mut last, own) != own {
            items.push(line("title", own));
        }
        let role = match path.verdicts {
            _ if path.is_broken => "error",
            [_, Verdict::Open, _] => "text",
            _ => "dim",
        };
        let marks = path.verdicts.map(Verdict::symbol).join(" ");
        let text = format!("  {marks}  {}", path.flow);
        items.push(Item {
            choice: Some(Choice::Reach(path.flow.question)),
            ..line(role, text)
        });
    }
    let title = format!("Paths of {}: state, reality, next", key.1);
    Menu {
        live: Some(LiveMenu::Paths(key.clone())),
        ..menu(title, items, otherwise)
    }
}

impl App {
    pub fn open_paths(&mut self) {
        let (Some(scene), Some(entry)) = (self.scene.as_deref(), self.entry()) else {
            return;
        };
        let Some(resource) = entry.resource else {
            return self.say("An output has no paths.");
        };
        let key = (entry.stack, entry.address.clone());
        let task = Task::Paths {
            session: Box::new(scene.session.clone()),
            blueprint: scene.analysis.blueprint.clone(),
            owner: Owner {
                stack: entry.stack,
                resource,
            },
            key: key.clone(),
        };
        self.effects.push(Effect::Task(task));
        self.menu = Some(paths(&key, None));
    }

    pub fn open_reach(&mut self, question: Question) {
        self.reach = Some(Reach {
            question,
            answer: None,
            cursor: Cursor::default(),
            is_as_usual: true,
        });
        self.ask_again();
    }

    /// An answer names resources by their place in one scene, so each scene needs its own.
    pub fn ask_again(&mut self) {
        if let Some((scene, reach)) = self.scene.as_deref().zip(self.reach.as_mut()) {
            reach.answer = None;
            self.effects.push(Effect::Task(Task::Reach {
                session: Box::new(scene.session.clone()),
                blueprint: scene.analysis.blueprint.clone(),
                question: reach.question.clone(),
            }));
        }
    }

    pub fn accounts(&self) -> Vec<Account<'_>> {
        let answer = self
            .reach
            .as_ref()
            .and_then(|reach| reach.answer.as_deref());
        self.report()
            .zip(answer)
            .map_or_else(Vec::new, |(report, answer)| report.accounts(answer))
    }

    pub fn find_blocker(&mut self, text: &str) {
        let matches = matcher(text);
        let found = self.accounts().iter().position(|it| matches(&it.heading()));
        if let Some((reach, at)) = self.reach.as_mut().zip(found.filter(|_| !text.is_empty())) {
            reach.cursor.at = at;
        }
    }

    /// Selects the blocker under the cursor in the tree. Says whether there is one.
    fn select_blocker(&mut self) -> bool {
        let at = self.reach.as_ref().map_or(0, |reach| reach.cursor.at);
        let key = self
            .accounts()
            .get(at)
            .and_then(|account| Some((account.blocker.owner?.stack, account.blocker.name.clone())));
        match key.clone() {
            Some(key) => self.go_to(key),
            None => self.say("No resource of the loaded stacks blocks it."),
        }
        key.is_some()
    }

    pub fn in_reach(&mut self, action: KeyAction) {
        let last = self.accounts().len().saturating_sub(1);
        let Some(reach) = &mut self.reach else { return };
        match action {
            KeyAction::Down | KeyAction::Up => {
                reach.cursor.at = moved(reach.cursor.at, action, 1).unwrap_or(0).min(last)
            }
            KeyAction::Fold => reach.is_as_usual = !reach.is_as_usual,
            KeyAction::Back => self.reach = None,
            KeyAction::Open if self.select_blocker() => {
                self.reach = None;
                self.focus_on(Pane::Rows);
            }
            KeyAction::Fix if self.select_blocker() => self.menu = Some(super::fixes::fixes(self)),
            KeyAction::Who | KeyAction::Edit | KeyAction::Source | KeyAction::Link
                if self.select_blocker() =>
            {
                self.on_resource(action)
            }
            _ => {
                if let Some(reach) = &mut self.reach {
                    reach.cursor.offset =
                        moved(reach.cursor.offset, action, 6).unwrap_or(reach.cursor.offset);
                }
            }
        }
    }
}
