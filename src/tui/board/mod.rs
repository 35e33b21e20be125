//! A screen that is a list, each line of which leads to a resource's panes.

mod comparison;
mod findings;
mod plan;
mod situation;
mod timeline;

use std::ops::Range;

use driftscope_core::rules::Finding;
use driftscope_model::text::clock;

pub use self::comparison::comparison;
pub use self::findings::{Order, findings};
pub use self::plan::plan;
pub use self::situation::situation;
pub use self::timeline::timeline;
use super::actions::KeyAction;
use super::app::Cursor;
use super::prompt::matcher;
use super::tasks::Scene;
use super::tree::NodeKey;
use super::update::moved;

/// A text with its theme role.
pub type Piece = (&'static str, String);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shape {
    /// Every line in full.
    #[default]
    Prose,
    /// The first pieces are columns where there is room, and only the selected line is always in full.
    List { columns: usize },
    /// A label, then cells of one width.
    Table,
}

#[derive(Default)]
pub struct Row {
    /// Finds it again after a read. A heading has none, and cannot be selected.
    pub id: Option<String>,
    pub mark: Option<(&'static str, &'static str)>,
    pub pieces: Vec<Piece>,
    /// Further lines.
    pub under: Vec<Vec<Piece>>,
    pub target: Option<NodeKey>,
    /// Its index in the analysis.
    pub finding: Option<usize>,
    /// What Enter does, where that is not to open its panes.
    pub leads_to: Option<KeyAction>,
    /// It tells of the past, so it is never marked as new.
    pub is_event: bool,
    /// More that a filter finds it by.
    pub keywords: String,
}

#[derive(Default)]
pub struct Content {
    pub title: String,
    pub shape: Shape,
    /// Stays in sight above the rows.
    pub head: Vec<Row>,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub struct Board {
    pub content: Content,
    pub filter: String,
    /// Indexes of the rows that the filter leaves.
    pub shown: Vec<usize>,
    /// Among those shown.
    pub cursor: Cursor,
    /// Once the user has moved, the selection follows its row; until then it stays on the first.
    pinned: Option<String>,
    /// As last drawn: the screen's lines that each shown row is on.
    pub drawn: Vec<(Range<u16>, usize)>,
}

impl Row {
    fn note(role: &'static str, text: impl Into<String>) -> Self {
        Self {
            pieces: vec![(role, text.into())],
            ..Self::default()
        }
    }

    fn of_finding(scene: &Scene, finding: &Finding, pieces: Vec<Piece>) -> Self {
        Self {
            id: Some(format!("{} {}", finding.stack, finding.id)),
            mark: Some((finding.severity.name(), finding.severity.symbol())),
            pieces,
            target: Some((finding.stack, finding.address.clone())),
            finding: scene.analysis.findings.element_offset(finding),
            ..Self::default()
        }
    }

    pub fn text(&self) -> String {
        let pieces = self.pieces.iter().chain(self.under.iter().flatten());
        let texts = pieces.map(|(_, text)| text.as_str());
        Vec::from_iter(texts.filter(|text| !text.is_empty())).join(" ")
    }
}

/// The time and the person, as two pieces.
fn when_and_who(scene: &Scene, finding: &Finding) -> Option<[Piece; 2]> {
    let by = finding.changed_by.as_ref()?;
    let doubt = if by.guess { "perhaps " } else { "" };
    let time = clock(by.time, scene.session.estate.read_at);
    Some([("dim", time), ("key", format!("{doubt}{}", by.user))])
}

impl Board {
    pub fn row(&self, at: usize) -> Option<&Row> {
        self.content.rows.get(*self.shown.get(at)?)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.row(self.cursor.at).filter(|row| row.id.is_some())
    }

    fn selectable(&self) -> Vec<usize> {
        let is_selectable = |at: &usize| self.row(*at).is_some_and(|row| row.id.is_some());
        (0..self.shown.len()).filter(is_selectable).collect()
    }

    pub fn fill(&mut self, content: Content) {
        self.content = content;
        self.refilter();
    }

    pub fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        if !filter.is_empty() {
            self.pinned = None;
        }
        self.refilter();
    }

    fn refilter(&mut self) {
        let (rows, matches) = (&self.content.rows, matcher(&self.filter));
        let is_wanted = |row: &Row| {
            self.filter.is_empty()
                || row.id.is_some() && matches(&(row.text() + " " + &row.keywords))
        };
        self.shown = (0..rows.len()).filter(|at| is_wanted(&rows[*at])).collect();
        let selectable = self.selectable();
        let is_pinned = |at: &&usize| rows[self.shown[**at]].id == self.pinned;
        let found = selectable.iter().find(is_pinned).or(selectable.first());
        self.cursor.at = found.copied().unwrap_or(0);
    }

    fn select(&mut self, at: usize) {
        if let Some(id) = self.row(at).and_then(|row| row.id.clone()) {
            (self.cursor.at, self.pinned) = (at, Some(id));
        }
    }

    /// Says whether the action is a movement.
    pub fn go(&mut self, action: KeyAction) -> bool {
        let selectable = self.selectable();
        let place = selectable.partition_point(|at| *at < self.cursor.at);
        let Some(place) = moved(place, action, self.drawn.len() / 2) else {
            return false;
        };
        if let Some(at) = selectable.get(place).or(selectable.last()) {
            self.select(*at);
        }
        true
    }

    pub fn click(&mut self, line: u16) {
        if let Some((_, at)) = self.drawn.iter().find(|(lines, _)| lines.contains(&line)) {
            self.select(*at);
        }
    }
}
