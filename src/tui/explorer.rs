//! The keys of the tree and the three panes.

use super::actions::KeyAction;
use super::app::{App, Effect, Pane};
use super::console;
use super::menus;
use super::tasks::Task;
use super::tree::{NodeKey, Shown};
use super::update::moved;

pub const PANES: [Pane; 3] = [Pane::Tree, Pane::Rows, Pane::Why];

impl App {
    pub fn in_explorer(&mut self, action: KeyAction) {
        let pane = self.focus as usize;
        let key = self.node().map(|node| node.key.clone());
        if let Some(at) = moved(
            self.cursors[pane].at,
            action,
            usize::from(self.areas[pane].height.saturating_sub(2) / 2),
        ) {
            return if self.focus == Pane::Tree {
                self.select(at)
            } else {
                self.cursors[pane].at = at
            };
        }
        match action {
            KeyAction::NextPane => self.focus_on(PANES[(pane + 1) % 3]),
            KeyAction::PreviousPane => self.focus_on(PANES[(pane + 2) % 3]),
            KeyAction::Tree => self.focus_on(Pane::Tree),
            KeyAction::Panes => self.focus_on(Pane::Rows),
            KeyAction::Why => self.focus_on(Pane::Why),
            KeyAction::Open | KeyAction::Fold if self.entry().is_none() => {
                if let Some(key) = key.filter(|key| !self.folded.remove(key)) {
                    self.folded.insert(key);
                }
                self.select(self.cursors[0].at);
                self.refilter();
            }
            KeyAction::Open if self.focus == Pane::Tree => self.focus_on(Pane::Rows),
            KeyAction::Open | KeyAction::Fold => self.all_rows = !self.all_rows,
            KeyAction::FoldAll | KeyAction::UnfoldAll if self.focus != Pane::Tree => {
                self.all_rows = action == KeyAction::UnfoldAll
            }
            KeyAction::FoldAll => self.fold_all(),
            KeyAction::UnfoldAll => {
                self.folded.clear();
                self.pinned = key;
                self.refilter();
            }
            KeyAction::Back => self.step_back(key),
            KeyAction::Zoom => self.zoomed = !self.zoomed,
            KeyAction::DriftOnly => {
                self.listed = match self.listed {
                    Shown::Everything => Shown::DriftOnly,
                    Shown::DriftOnly => Shown::Everything,
                };
                self.refilter();
            }
            KeyAction::NextFinding => self.jump(1..=self.visible.len()),
            KeyAction::PreviousFinding => self.jump((0..self.visible.len()).rev()),
            _ if self.entry().is_some() => self.on_resource(action),
            _ => {}
        }
    }

    /// The selection goes to the outermost module around it.
    fn fold_all(&mut self) {
        let Some(scene) = self.scene.as_deref() else {
            return;
        };
        let nodes = &scene.tree.nodes;
        let above = self.visible.iter().take(self.cursors[0].at + 1).rev();
        let outermost = above.map(|index| &nodes[*index]).find(|it| it.depth == 0);
        self.pinned = outermost.map(|node| node.key.clone());
        let modules = nodes.iter().filter(|node| node.entry.is_none());
        self.folded = modules.map(|node| node.key.clone()).collect();
        self.refilter();
    }

    fn step_back(&mut self, key: Option<NodeKey>) {
        if self.zoomed || self.focus != Pane::Tree {
            let was_zoomed = std::mem::take(&mut self.zoomed);
            self.focus = Pane::Tree;
            if self.views.came_for_panes && !was_zoomed {
                self.go_back();
            }
        } else if self.filter.is_empty() && self.fresh.is_empty() {
            self.go_back();
        } else {
            self.filter = String::new();
            self.pinned = key;
            self.fresh.clear();
            self.refilter();
        }
    }

    pub fn on_resource(&mut self, action: KeyAction) {
        let (Some(scene), Some((stack, address))) = (
            self.scene.as_deref(),
            self.node().map(|node| node.key.clone()),
        ) else {
            return;
        };
        match action {
            KeyAction::Fix => self.menu = Some(super::fixes::fixes(self)),
            KeyAction::Paths => self.open_paths(),
            KeyAction::Chain => self.menu = Some(menus::chain(self)),
            KeyAction::Source => self.menu = Some(menus::source(self)),
            KeyAction::Who => self.trace((stack, address)),
            KeyAction::Whole => self.menu = Some(menus::whole(self)),
            KeyAction::Graph => {
                self.effects.push(Effect::Task(Task::Graph {
                    session: Box::new(scene.session.clone()),
                    stack,
                    address: address.clone(),
                }));
                self.menu = Some(menus::graph(&address, None));
            }
            KeyAction::Ignore => match self.mode.permit() {
                Ok(_) => self.menu = Some(menus::ignorable(self)),
                Err(off) => self.say(format!("Ignoring is off: {off}.")),
            },
            KeyAction::Edit => match self.place_to_edit().and_then(|place| {
                let path = scene.session.estate.stacks[stack].path_of(&place.file)?;
                Some(Effect::Edit(path, place.line))
            }) {
                Some(effect) => self.effects.push(effect),
                None => self.say("There is no file to open."),
            },
            KeyAction::Link => match self.resource().and_then(console::link) {
                Some(link) => {
                    self.menu = Some(menus::page("AWS console", [link.clone()]));
                    self.copy(link);
                }
                None => self.say("No console link is known for this."),
            },
            KeyAction::Copy => {
                let row = self.shown_rows().get(self.cursors[1].at).copied();
                let text = match self.focus {
                    Pane::Rows => row.map(|row| {
                        driftscope_core::report::cell(row.reality.as_ref().or(Some(&row.state)), "")
                    }),
                    Pane::Why => Some(
                        self.findings()
                            .iter()
                            .map(|finding| format!("{address}: {}", finding.summary))
                            .collect::<Vec<_>>()
                            .join("\n"),
                    ),
                    Pane::Tree => None,
                };
                self.copy(text.filter(|text| !text.is_empty()).unwrap_or(address));
            }
            _ => {}
        }
    }

    /// Opening a resource reads the attributes that cost a call each.
    pub fn focus_on(&mut self, pane: Pane) {
        self.views.came_for_panes &= pane != Pane::Tree;
        self.focus = pane;
        self.select(self.cursors[0].at);
        let is_live = self
            .scene
            .as_ref()
            .is_some_and(|scene| scene.session.estate.snapshot.is_none());
        if pane == Pane::Rows
            && is_live
            && let Some(entry) = self.entry()
            && !entry.comparison.live.unread.is_empty()
        {
            let key = (entry.stack, entry.address.clone());
            if self.read_options.opened.insert(key) {
                self.read_more();
            }
        }
    }

    fn trace(&mut self, key: NodeKey) {
        let is_new = self.read_options.traced.insert(key.clone());
        self.ask_who();
        if is_new {
            self.read_more();
        }
        self.menu = Some(menus::who(self, &key));
    }

    /// Turns CloudTrail on, and asks again what it failed to answer.
    pub fn ask_who(&mut self) {
        let session = self
            .scene
            .as_mut()
            .map(|scene| &mut scene.session)
            .filter(|session| session.estate.snapshot.is_none());
        let is_retry =
            session.is_some_and(|session| session.estate.inventory.forget_trail_failures());
        if is_retry | !std::mem::replace(&mut self.read_options.who, true) {
            self.read_more();
        }
    }

    /// Selects the first row with a finding among those so many rows further on, going round at the end.
    fn jump(&mut self, offsets: impl Iterator<Item = usize>) {
        let Some(scene) = self.scene.as_deref() else {
            return;
        };
        let rows = offsets.map(|offset| (self.cursors[0].at + offset) % self.visible.len());
        let has_finding = |row: &usize| {
            scene.tree.nodes[self.visible[*row]]
                .entry
                .map(|entry| &scene.analysis.entries[entry])
                .is_some_and(|entry| entry.severity.is_some() || entry.ailment().is_some())
        };
        if let Some(row) = rows.into_iter().find(has_finding) {
            self.select(row);
        }
    }
}
