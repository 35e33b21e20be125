//! The one update function: a message comes in, the state changes, and effects go out.

use std::collections::HashSet;
use std::sync::Arc;

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use driftscope_core::analysis::Entry;
use driftscope_engine::workflow::Request;
use ratatui::layout::Position;

use super::actions::KeyAction;
use super::app::{App, Effect, Pane};
use super::explorer::PANES;
use super::menus::{self, Choice, LiveMenu, Menu};
use super::prompt::Purpose;
use super::tasks::{Message, Scene, Task};
use super::views::View;

/// Where a movement leads in a list; `None` for any other action. Drawing holds it to the list's length.
pub fn moved(at: usize, action: KeyAction, half_page: usize) -> Option<usize> {
    let half_page = half_page.max(1);
    Some(match action {
        KeyAction::Down => at.saturating_add(1),
        KeyAction::Up => at.saturating_sub(1),
        KeyAction::PageDown => at.saturating_add(half_page),
        KeyAction::PageUp => at.saturating_sub(half_page),
        KeyAction::ScreenDown => at.saturating_add(2 * half_page),
        KeyAction::ScreenUp => at.saturating_sub(2 * half_page),
        KeyAction::Top => 0,
        KeyAction::Bottom => usize::MAX / 2,
        _ => return None,
    })
}

impl App {
    /// Returns whether the screen may have changed.
    pub fn update(&mut self, message: Message) -> bool {
        match message {
            Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => self.key(key),
            Message::Input(Event::Mouse(mouse)) => return self.mouse(mouse),
            Message::Input(Event::Paste(text)) => self.paste(&text),
            Message::Input(Event::Resize(..)) | Message::Redraw => {}
            Message::Input(_) => return false,
            Message::Terminated => self.quit(),
            Message::Tick => self.refresh(),
            Message::Status(status) => self.say(status),
            Message::Scene(generation, scene) if generation == self.reading => self.show(scene),
            Message::Proposed(generation, proposal) if generation == self.proposing => {
                self.proposed(*proposal)
            }
            Message::Switched(generation, loaded) if generation == self.proposing => {
                self.switched(*loaded)
            }
            Message::Scene(..) | Message::Proposed(..) | Message::Switched(..) => return false,
            Message::LoadFailed(error) if self.scene.is_none() => {
                self.effects.push(Effect::Quit(Err(error)))
            }
            Message::LoadFailed(error) => {
                self.progress = None;
                self.reloading = false;
                self.say(format!("Still showing the last read: {error:#}"));
                self.watch_on();
            }
            Message::Graph(address, lines) => self
                .renew_menu(&LiveMenu::Graph(address.clone()), |_| {
                    menus::graph(&address, Some(lines))
                }),
            Message::Paths(key, paths) => self.renew_menu(&LiveMenu::Paths(key.clone()), |_| {
                super::reach::paths(&key, Some(paths))
            }),
            Message::Asked(Ok(question)) => self.open_reach(question),
            Message::Asked(Err(error)) => self.menu = Some(menus::refusal(&error)),
            Message::Timeline(generation, timeline) => return self.traced(generation, timeline),
            Message::Everywhere(scene) => self.read_everywhere(scene),
            Message::Answered(blueprint, question, answer) => {
                let is_current = self
                    .scene
                    .as_ref()
                    .is_some_and(|scene| Arc::ptr_eq(&scene.analysis.blueprint, &blueprint));
                if let Some(reach) = self
                    .reach
                    .as_mut()
                    .filter(|reach| is_current && reach.question == question)
                {
                    reach.answer = Some(answer);
                }
            }
            Message::Run(event) => {
                if let Some(walk) = &mut self.walk {
                    walk.note(&event);
                }
            }
            Message::Ran(runner, outcome) => self.ran(runner, outcome),
        }
        true
    }

    fn show(&mut self, scene: Box<Scene>) {
        let is_complete = scene.progress.running == 0;
        self.progress = (!is_complete).then_some(scene.progress);
        if self.reloading
            && let Some(old) = &self.scene
        {
            if scene.is_being_read() {
                return;
            }
            let known: HashSet<_> = old
                .analysis
                .findings
                .iter()
                .map(|finding| (&finding.id, &finding.summary))
                .collect();
            let new = scene
                .analysis
                .open_findings()
                .filter(|finding| !known.contains(&(&finding.id, &finding.summary)));
            self.fresh
                .extend(new.map(|finding| (finding.stack, finding.address.clone())));
            let key = |entry: &Entry| (entry.stack, entry.address.clone());
            let ailing = |entry: &Entry| Some((key(entry), entry.ailment()?.status));
            let known: HashSet<_> = old.analysis.entries.iter().filter_map(ailing).collect();
            let now = scene.analysis.entries.iter().filter_map(ailing);
            self.fresh
                .extend(now.filter(|it| !known.contains(it)).map(|(key, _)| key));
        }
        if std::mem::take(&mut self.reloading) && self.views.current != View::Compare {
            self.everywhere = None;
        }
        // Freeing ten thousand resources would cost a frame.
        if let Some(old) = self.scene.replace(scene) {
            std::thread::spawn(move || drop(old));
        }
        self.refilter();
        self.ask_again();
        if let Some(request) = self.queued.take() {
            self.propose(request);
        }
        if let Some(live @ LiveMenu::Who(key)) = &self.menu.as_ref().and_then(|it| it.live.clone())
        {
            self.renew_menu(live, |app| menus::who(app, key));
        }
        if is_complete {
            self.trace_changes();
            self.choose_view();
        }
        self.rebuild_board();
        if is_complete {
            self.report_on_fix();
            self.watch_on();
        }
    }

    fn watch_on(&mut self) {
        if let Some(interval) = self.watch {
            self.effects.push(Effect::Task(Task::Wake(interval)));
        }
    }

    pub fn refresh(&mut self) {
        match &self.scene {
            Some(scene) if scene.session.estate.snapshot.is_some() => {
                self.say("A recording does not change.")
            }
            Some(_) => self.read(None),
            None => {}
        }
    }

    /// A run that is under way first gets to a safe point.
    pub fn quit(&mut self) {
        self.cancel_proposal.set();
        match self.walk.as_ref().and_then(|walk| walk.running.as_ref()) {
            Some(cancel) => {
                cancel.set();
                self.quitting = true;
            }
            None => self.effects.push(Effect::Quit(Ok(()))),
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.status = None;
        self.views.is_steered = true;
        if let Some(prompt) = self.prompt.take() {
            return self.type_into(prompt, key);
        }
        if let Some(action) = self.settings.keys.action(key) {
            self.dispatch(action);
        }
    }

    pub fn dispatch(&mut self, action: KeyAction) {
        match action {
            KeyAction::Suspend => self.effects.push(Effect::Suspend),
            KeyAction::Command => self.ask_for_command(),
            KeyAction::HandOver => self.copy_handover(),
            _ if self.menu.is_some() => self.in_menu(action),
            KeyAction::Help => self.menu = Some(menus::help(&self.settings.keys)),
            KeyAction::Filter => self.ask_for_filter(),
            _ if self.walk.is_some() => self.in_walk(action),
            KeyAction::Quit => self.quit(),
            KeyAction::Refresh if self.views.current == View::Compare => self.compare_anew(),
            KeyAction::Refresh => self.refresh(),
            KeyAction::Notices => self.menu = self.scene.as_deref().map(menus::notices),
            KeyAction::Situation => self.open(View::Situation),
            KeyAction::Findings => self.open(View::Findings),
            KeyAction::Timeline => self.open(View::Timeline),
            KeyAction::Plan => self.open(View::Plan),
            KeyAction::Compare => self.compare(),
            KeyAction::NextView => self.open(self.views.current.neighbours()[1]),
            KeyAction::PreviousView => self.open(self.views.current.neighbours()[0]),
            _ if self.reach.is_some() => self.in_reach(action),
            KeyAction::ShowIgnored => {
                self.show_ignored = !self.show_ignored;
                self.rebuild_board();
            }
            KeyAction::Migrate => self.propose(Request::Migrate {
                stack: self.node().map_or(0, |node| node.key.0),
                restart: false,
            }),
            _ if self.views.current == View::Resources => self.in_explorer(action),
            _ => self.on_board(action),
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) -> bool {
        let at = Position::new(mouse.column, mouse.row);
        let is_covered = self.menu.is_some() || self.walk.is_some() || self.reach.is_some();
        let action = match mouse.kind {
            _ if self.prompt.is_some() => return false,
            MouseEventKind::ScrollDown => Some(KeyAction::Down),
            MouseEventKind::ScrollUp => Some(KeyAction::Up),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return false,
        };
        self.views.is_steered = true;
        let is_in_tree = !is_covered && self.views.current == View::Resources;
        let over = self
            .areas
            .iter()
            .position(|area| is_in_tree && area.contains(at));
        self.focus = over.map_or(self.focus, |pane| PANES[pane]);
        match (action, over.map(|pane| PANES[pane])) {
            (Some(action), _) => self.dispatch(action),
            (None, Some(Pane::Tree)) => {
                let row = self.cursors[0].offset
                    + usize::from(mouse.row.saturating_sub(self.areas[0].y + 1));
                self.select(row);
                if self.entry().is_none() {
                    self.in_explorer(KeyAction::Fold);
                }
            }
            (None, None) if !is_covered && !is_in_tree => self.views.board_mut().click(mouse.row),
            (None, _) => {}
        }
        true
    }

    /// Puts new content in a menu that is open, where the user has it.
    fn renew_menu(&mut self, live: &LiveMenu, new: impl FnOnce(&Self) -> Menu) {
        if self
            .menu
            .as_ref()
            .is_some_and(|menu| menu.live.as_ref() == Some(live))
        {
            let new = new(self);
            self.menu = self.menu.take().map(|old| new.in_place_of(old));
        }
    }

    fn in_menu(&mut self, action: KeyAction) {
        let Some(menu) = &mut self.menu else { return };
        let shown = menu.shown();
        if let Some(at) = moved(menu.cursor.at, action, 8) {
            menu.cursor.at = at.min(shown.len().saturating_sub(1));
            return;
        }
        let item = shown.get(menu.cursor.at);
        match (action, item.and_then(|item| item.choice.clone())) {
            (KeyAction::Copy, _) => {
                if let Some(text) = item.map(|item| item.text.trim().to_owned()) {
                    self.copy(text);
                }
            }
            (KeyAction::Filter, _) => self.ask_for_filter(),
            (KeyAction::Open, Some(choice)) => self.choose(choice),
            (KeyAction::Back, _) if !menu.filter.is_empty() => self.set_filter(""),
            (KeyAction::Back | KeyAction::Quit | KeyAction::Help, _) => self.close_menu(),
            _ => {}
        }
    }

    /// What the menu was waiting for is no longer wanted.
    pub fn close_menu(&mut self) {
        self.cancel_proposal.set();
        self.menu = None;
        self.proposing += 1;
    }

    fn choose(&mut self, choice: Choice) {
        let live = self.menu.take().and_then(|menu| menu.live);
        match choice {
            Choice::Reach(question) => self.open_reach(question),
            Choice::GoTo(key) => {
                self.reach = None;
                self.go_to(key);
                if matches!(live, Some(LiveMenu::Graph(_))) {
                    self.in_explorer(KeyAction::Graph);
                }
            }
            Choice::Propose(request) => self.propose(request),
            Choice::RotateFrom(stack, from) => self.ask(
                "Rotate to the group (id, name or address):",
                "",
                Purpose::RotateFrom(stack, from),
            ),
            Choice::Ignore(finding) => {
                self.ask("Reason for ignoring it:", "", Purpose::Ignore(finding))
            }
        }
    }
}
