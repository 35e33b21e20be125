//! The explorer's state.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use driftscope_core::analysis::Entry;
use driftscope_core::compare::{Row, Status, Verdict};
use driftscope_core::report::Report;
use driftscope_core::resources::security_group::RULE_TYPES;
use driftscope_core::rules::Finding;
use driftscope_core::{ReadOptions, provenance};
use driftscope_engine::workflow::Request;
use driftscope_engine::{ReadProgress, Session, Workflow};
use driftscope_model::permit::{Cancel, Mode};
use driftscope_terraform::Resource;
use driftscope_terraform::hcl::Place;
use ratatui::layout::Rect;

use super::history::History;
use super::menus::Menu;
use super::prompt::Prompt;
use super::reach::Reach;
use super::tasks::{Scene, Task};
use super::tree::{Node, NodeKey, Shown};
use super::views::{View, Views};
use super::walk::Walk;
use super::{Launch, Settings, Start};
use crate::demo;

/// What the update function asks of the world outside.
pub enum Effect {
    Quit(Result<()>),
    Suspend,
    Edit(PathBuf, usize),
    Copy(String),
    Task(Task),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Tree,
    Rows,
    Why,
}

/// A place in a list, and how far the list is scrolled. Drawing keeps both in range.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    pub offset: usize,
}

pub struct App {
    pub settings: Settings,
    pub mode: Mode,
    pub workflow: Workflow,
    /// Those of `driftscope.toml`, each with whether it is production.
    pub environments: BTreeMap<String, bool>,
    /// Every environment, once it has been read for a comparison.
    pub everywhere: Option<Box<Scene>>,
    pub history: History,
    pub scene: Option<Box<Scene>>,
    pub progress: Option<ReadProgress>,
    pub read_options: ReadOptions,
    pub watch: Option<Duration>,
    pub effects: Vec<Effect>,
    /// Tags reads and proposals, so that the answers to older ones are dropped.
    pub reading: u64,
    pub proposing: u64,
    pub cancel_proposal: Cancel,
    /// A read from scratch is under way, and the old scene stays until it is complete.
    pub reloading: bool,

    /// To be opened once the stack has loaded.
    pub queued: Option<Request>,
    pub quitting: bool,

    pub views: Views,
    pub focus: Pane,
    pub zoomed: bool,
    pub filter: String,
    pub listed: Shown,
    pub show_ignored: bool,
    pub all_rows: bool,
    pub folded: HashSet<NodeKey>,
    pub visible: Vec<usize>,
    /// Once the user has moved, the selection follows its resource; until then it stays on the worst.
    pub pinned: Option<NodeKey>,
    pub cursors: [Cursor; 3],
    pub areas: [Rect; 3],
    /// The resources with findings that the read before did not have.
    pub fresh: HashSet<NodeKey>,

    pub menu: Option<Menu>,
    pub reach: Option<Reach>,
    pub walk: Option<Walk>,
    pub prompt: Option<Prompt>,
    pub status: Option<String>,
}

impl App {
    pub fn new(launch: Launch, settings: Settings) -> Result<Self> {
        let mut app = Self {
            settings,
            mode: if matches!(launch.start, Start::Demo(_)) {
                Mode::Demo
            } else {
                launch.mode
            },
            workflow: Workflow::new(launch.options),
            environments: launch.environments,
            everywhere: None,
            history: History::default(),
            views: Views::default(),
            scene: None,
            progress: None,
            read_options: launch.read_options,
            watch: launch.watch,
            effects: Vec::new(),
            reading: 0,
            proposing: 0,
            cancel_proposal: Cancel::default(),
            reloading: false,

            queued: None,
            quitting: false,
            focus: Pane::Tree,
            zoomed: false,
            filter: String::new(),
            listed: Shown::Everything,
            show_ignored: false,
            all_rows: false,
            folded: HashSet::new(),
            visible: Vec::new(),
            pinned: None,
            cursors: Default::default(),
            areas: Default::default(),
            fresh: HashSet::new(),
            menu: None,
            reach: None,
            walk: None,
            prompt: None,
            status: None,
        };
        match launch.start {
            Start::Demo(name) => app.read(Some(demo::open(&name)?)),
            Start::Explore => app.read(None),
            Start::Propose(request) => {
                app.queued = Some(request);
                app.read(None);
            }
        }
        Ok(app)
    }

    /// Goes on from the session, or with none loads everything anew.
    pub fn read(&mut self, session: Option<Session>) {
        self.reading += 1;
        self.progress = Some(ReadProgress::default());
        self.reloading = session.is_none();
        self.effects.push(Effect::Task(Task::Read {
            generation: self.reading,
            workflow: self.workflow.clone(),
            session: session.map(Box::new),
            read_options: self.read_options.clone(),
        }));
    }

    /// Reads what the read options have come to include.
    pub fn read_more(&mut self) {
        match &self.scene {
            Some(scene) if !self.reloading => self.read(Some(scene.session.clone())),
            _ => self.read(None),
        }
    }

    pub fn report(&self) -> Option<Report<'_>> {
        Some(Report {
            show_ignored: self.show_ignored,
            ..self.scene.as_deref()?.report()
        })
    }

    /// What the panes show: the tree's selection, or that of the list in front.
    pub fn node(&self) -> Option<&Node> {
        let tree = &self.scene.as_ref()?.tree;
        match self.views.current {
            View::Resources => tree.nodes.get(*self.visible.get(self.cursors[0].at)?),
            View::Compare => tree.find(self.views.compared.as_ref()?),
            View::Situation | View::Findings | View::Timeline | View::Plan => {
                tree.find(self.views.board().selected()?.target.as_ref()?)
            }
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.scene
            .as_ref()?
            .analysis
            .entries
            .get(self.node()?.entry?)
    }

    pub fn resource(&self) -> Option<&Resource> {
        self.entry()?
            .resource_in(&self.scene.as_ref()?.session.estate)
    }

    /// Which rows are not folded: the differences; with a finding but no difference, what the code sets; else all.
    pub fn row_filter(&self) -> fn(&Row) -> bool {
        let differs = |row: &Row| row.verdict < Verdict::InSync;
        let is_set = |row: &Row| row.config.is_some() && !row.defaulted;
        let Some(entry) = self.entry().filter(|_| !self.all_rows) else {
            return |_| true;
        };
        let rows = &entry.comparison.rows;
        // The line that reads it as a rule says all there is to say of one that is gone.
        let is_lost_rule = entry.comparison.status == Status::Missing
            && self
                .resource()
                .is_some_and(|it| RULE_TYPES.contains(&it.type_name()));
        if is_lost_rule || rows.iter().any(differs) {
            differs
        } else if entry.severity.is_some() && rows.iter().any(is_set) {
            is_set
        } else {
            |_| true
        }
    }

    pub fn shown_rows(&self) -> Vec<&Row> {
        let rows = self.entry().into_iter().flat_map(|it| &it.comparison.rows);
        let is_shown = self.row_filter();
        rows.filter(|row| is_shown(row)).collect()
    }

    pub fn findings(&self) -> Vec<&Finding> {
        let all = self
            .scene
            .iter()
            .zip(self.entry())
            .flat_map(|(scene, entry)| {
                entry
                    .findings
                    .iter()
                    .map(|index| &scene.analysis.findings[*index])
            });
        all.filter(|finding| self.show_ignored || finding.ignored.is_none())
            .collect()
    }

    /// Where the selected resource or output is declared, at the line of its first finding.
    pub fn place(&self) -> Option<Place> {
        let (entry, scene) = self.entry().zip(self.scene.as_ref())?;
        let stack = &scene.session.estate.stacks[entry.stack];
        let block = || {
            self.resource().map_or_else(
                || stack.config.root.block(&entry.address),
                |resource| stack.block_of(resource),
            )
        };
        self.findings()
            .first()
            .and_then(|finding| finding.place.clone())
            .or_else(|| block().map(|block| block.place.clone()))
    }

    /// The line that gives the selected row its value, else that of the first finding, else that of the instance.
    pub fn place_to_edit(&self) -> Option<Place> {
        let (entry, scene) = self.entry().zip(self.scene.as_ref())?;
        let stack = &scene.session.estate.stacks[entry.stack];
        let row = self.shown_rows().get(self.cursors[1].at).copied();
        let row = row.filter(|_| self.focus == Pane::Rows);
        let traced = self
            .resource()
            .filter(|_| row.is_some() || self.findings().is_empty());
        traced
            .and_then(|resource| provenance::place_of(stack, resource, row))
            .or_else(|| self.place())
    }

    pub fn select(&mut self, row: usize) {
        let row = row.min(self.visible.len().saturating_sub(1));
        if row != self.cursors[0].at {
            self.cursors[0].at = row;
            self.cursors[1] = Cursor::default();
            self.cursors[2] = Cursor::default();
        }
        self.pinned = self.node().map(|node| node.key.clone());
    }

    /// Works out the visible nodes again, and finds the selection among them.
    pub fn refilter(&mut self) {
        let Some(Scene { tree, .. }) = self.scene.as_deref() else {
            return;
        };
        self.visible = tree.visible(
            &self.filter,
            self.listed,
            &self.folded,
            &self.history.people,
        );
        let pinned = self.pinned.as_ref().and_then(|key| {
            self.visible
                .iter()
                .position(|index| tree.nodes[*index].key == *key)
        });
        self.cursors[0].at = pinned
            .or_else(|| tree.best_match(&self.visible, &self.filter))
            .unwrap_or(0);
    }

    pub fn go_to(&mut self, key: NodeKey) {
        self.views.enter(View::Resources);
        self.filter.clear();
        self.listed = Shown::Everything;
        self.folded.clear();
        self.pinned = Some(key);
        (self.cursors[1], self.cursors[2]) = Default::default();
        self.refilter();
    }

    pub fn say(&mut self, status: impl Into<String>) {
        self.status = Some(status.into().replace('\n', " "));
    }

    pub fn copy(&mut self, text: String) {
        self.say(format!(
            "Sent to the clipboard: {}",
            text.lines().next().unwrap_or("")
        ));
        self.effects
            .push(Effect::Copy(driftscope_model::text::printable_lines(&text)));
    }
}
