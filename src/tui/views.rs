//! The screens, the way between them, and the keys of those that are lists.

use std::collections::BTreeSet;

use driftscope_core::rules::Finding;
use driftscope_core::situation::Situation;
use driftscope_core::timeline::Folding;
use driftscope_engine::workflow::Request;

use super::actions::KeyAction;
use super::app::{App, Pane};
use super::board::{self, Board, Order};
use super::tree::NodeKey;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Situation,
    /// The tree and the panes. Every other is a [`Board`].
    Resources,
    Findings,
    Timeline,
    Plan,
    Compare,
}

#[derive(Default)]
pub struct Views {
    pub current: View,
    /// Those that led here, each once.
    trail: Vec<View>,
    boards: [Board; 6],
    /// The user has pressed a key, so the screen no longer changes by itself.
    pub is_steered: bool,
    /// A line of a list led to the panes, so the way back skips the tree.
    pub came_for_panes: bool,
    pub order: Order,
    /// By stack and id.
    pub marked: BTreeSet<(usize, String)>,
    pub compared: Option<NodeKey>,
}

impl View {
    /// The one before it and the one after.
    pub fn neighbours(self) -> [Self; 2] {
        match self {
            Self::Situation => [Self::Plan, Self::Resources],
            Self::Resources | Self::Compare => [Self::Situation, Self::Findings],
            Self::Findings => [Self::Resources, Self::Timeline],
            Self::Timeline => [Self::Findings, Self::Plan],
            Self::Plan => [Self::Timeline, Self::Situation],
        }
    }
}

impl Views {
    pub fn board(&self) -> &Board {
        &self.boards[self.current as usize]
    }

    pub fn board_mut(&mut self) -> &mut Board {
        &mut self.boards[self.current as usize]
    }

    pub fn enter(&mut self, view: View) {
        if view != self.current {
            self.trail.retain(|earlier| *earlier != view);
            self.trail.push(std::mem::replace(&mut self.current, view));
            self.came_for_panes = false;
        }
    }
}

/// The recommended fix of each, as one run.
pub fn as_one_run(findings: &[&Finding]) -> Result<Request, &'static str> {
    let stack = findings.first().ok_or("Nothing is marked.")?.stack;
    if findings.iter().any(|finding| finding.stack != stack) {
        return Err("A run is in one stack, and these findings are in several.");
    }
    let pick = |finding: &&Finding| Some((finding.id.clone(), finding.fixes.first()?.id.clone()));
    let picks = findings.iter().map(pick).collect::<Option<_>>();
    Ok(Request::Offers {
        stack,
        picks: picks.ok_or("One of the marked findings has no fix any more.")?,
    })
}

impl App {
    pub fn open(&mut self, view: View) {
        self.reach = None;
        self.views.enter(view);
        (self.focus, self.zoomed) = (Pane::Tree, false);
        if view == View::Timeline {
            self.ask_who();
            self.trace_again_if_failed();
        }
        self.rebuild_board();
    }

    pub fn go_back(&mut self) {
        if let Some(view) = self.views.trail.pop() {
            (self.views.current, self.views.came_for_panes) = (view, false);
            (self.focus, self.zoomed) = (Pane::Tree, false);
            self.rebuild_board();
        }
    }

    /// Until the user takes over: the situation while something is wrong, and else the resources.
    pub fn choose_view(&mut self) {
        let Some(scene) = self.scene.as_deref().filter(|_| !self.views.is_steered) else {
            return;
        };
        let situation = Situation::of(&scene.session.estate, &scene.analysis);
        self.views.current = if situation.is_calm() && scene.analysis.incomplete.is_empty() {
            View::Resources
        } else {
            View::Situation
        };
    }

    pub fn rebuild_board(&mut self) {
        let Some(scene) = self.scene.as_deref() else {
            return self.views.board_mut().fill(board::Content::default());
        };
        let content = match self.views.current {
            View::Resources => return,
            View::Situation => board::situation(self, scene),
            View::Findings => board::findings(self, scene),
            View::Timeline => board::timeline(self, scene),
            View::Plan => board::plan(scene),
            View::Compare => board::comparison(self, scene),
        };
        self.views.board_mut().fill(content);
    }

    fn selected_finding(&self) -> Option<&Finding> {
        let index = self.views.board().selected()?.finding?;
        self.scene.as_ref()?.analysis.findings.get(index)
    }

    pub fn marked_findings(&self) -> Vec<&Finding> {
        let is_marked = |it: &&Finding| self.views.marked.contains(&(it.stack, it.id.clone()));
        let scene = self.scene.iter().filter(|_| !self.views.marked.is_empty());
        let all = scene.flat_map(|scene| &scene.analysis.findings);
        all.filter(is_marked).collect()
    }

    fn mark(&mut self) {
        let Some(finding) = self.selected_finding() else {
            return self.say("Only a finding can be marked.");
        };
        let key = (finding.stack, finding.id.clone());
        let Some(title) = finding.fixes.first().map(|offer| offer.title.clone()) else {
            return self.say("No safe fix is known for it, so it cannot be marked.");
        };
        if !self.views.marked.remove(&key) {
            self.views.marked.insert(key);
            let fix = self.settings.keys.first(KeyAction::Fix);
            self.say(format!(
                "Marked for: {title}. {fix} previews all that are marked."
            ));
        }
        self.views.board_mut().go(KeyAction::Down);
    }

    fn fix_from_board(&mut self) {
        let marked = self.marked_findings();
        if marked.is_empty() {
            self.menu = Some(super::fixes::fixes(self));
            return;
        }
        match as_one_run(&marked) {
            Ok(request) => self.propose(request),
            Err(why) => self.say(why),
        }
    }

    fn leave_for_resources(&mut self) {
        match self.node().map(|node| node.key.clone()) {
            Some(key) => self.go_to(key),
            None => self.open(View::Resources),
        }
    }

    fn follow_line(&mut self) {
        if let Some(action) = self.views.board().selected().and_then(|row| row.leads_to) {
            self.dispatch(action);
        } else if self.entry().is_some() {
            self.leave_for_resources();
            self.focus_on(Pane::Rows);
            self.views.came_for_panes = true;
        }
    }

    pub fn on_board(&mut self, action: KeyAction) {
        use KeyAction::*;
        if self.views.board_mut().go(action) {
            (self.cursors[1], self.cursors[2]) = Default::default();
            return;
        }
        let flow = self.selected_finding().and_then(|it| it.flows.first());
        match (action, self.views.current) {
            (Open, _) => self.follow_line(),
            (Back, _) if !self.views.board().filter.is_empty() => self.set_filter(""),
            (Back, _) if !self.marked_findings().is_empty() => self.views.marked.clear(),
            (Back, View::Situation) if !self.fresh.is_empty() => self.fresh.clear(),
            (Back, _) => self.go_back(),
            (Fold, View::Timeline) => self.fold_runs(self.history.other_folding()),
            (FoldAll, View::Timeline) => self.fold_runs(Folding::Runs),
            (UnfoldAll, View::Timeline) => self.fold_runs(Folding::Nothing),
            (Mark, _) | (Fold, View::Findings) => self.mark(),
            (Sort, View::Findings) => {
                self.views.order = self.views.order.other();
                self.rebuild_board();
                self.views.board_mut().go(Top);
            }
            (Fix, _) => self.fix_from_board(),
            (Paths, _) if flow.is_some() => {
                if let Some(question) = flow.map(|flow| flow.question.clone()) {
                    self.open_reach(question);
                }
            }
            (Copy, _) => {
                if let Some(text) = self.views.board().selected().map(board::Row::text) {
                    self.copy(text);
                }
            }
            (NextPane | PreviousPane | Tree | Panes | Why | Zoom, _)
            | (NextFinding | PreviousFinding | DriftOnly | Fold | FoldAll | UnfoldAll, _) => {
                self.leave_for_resources();
                self.in_explorer(action);
            }
            _ if self.entry().is_some() => self.on_resource(action),
            _ => {}
        }
    }
}
