//! The timeline as the explorer keeps it. A later read asks CloudTrail only for what is new.

use std::collections::HashMap;

use driftscope_core::timeline::{self, Folding, Timeline};
use jiff::{SignedDuration, Timestamp};

use super::app::{App, Effect};
use super::tasks::Task;
use super::tree::NodeKey;

pub struct History {
    pub timeline: Option<Timeline>,
    pub span: SignedDuration,
    pub folding: Folding,
    /// Who has changed each resource, in lower case, for the search.
    pub people: HashMap<NodeKey, String>,
    /// What the read that is under way goes on from.
    earlier: Option<Timeline>,
    /// The moment of the scene that it was last read for.
    asked_for: Option<Timestamp>,
    /// A short `--watch` must not start it anew before it has ended.
    is_reading: bool,
    generation: u64,
}

impl Default for History {
    fn default() -> Self {
        Self {
            timeline: None,
            span: timeline::USUAL,
            folding: Folding::Runs,
            people: HashMap::new(),
            earlier: None,
            asked_for: None,
            is_reading: false,
            generation: 0,
        }
    }
}

impl History {
    /// For another stack, or another span.
    pub fn forget(&mut self) {
        *self = Self {
            span: self.span,
            folding: self.folding,
            generation: self.generation + 1,
            ..Self::default()
        };
    }

    pub fn other_folding(&self) -> Folding {
        match self.folding {
            Folding::Runs => Folding::Nothing,
            Folding::Nothing => Folding::Runs,
        }
    }
}

impl App {
    pub fn trace_changes(&mut self) {
        let Some(scene) = self.scene.as_deref().filter(|_| self.read_options.who) else {
            return;
        };
        let (history, now) = (&mut self.history, scene.session.estate.read_at);
        if self.progress.is_some()
            || history.is_reading
            || history.asked_for.replace(now) == Some(now)
        {
            return;
        }
        history.generation += 1;
        history.is_reading = true;
        history.earlier = history.timeline.clone().filter(|it| it.reach < it.until);
        let whole_span = now.saturating_sub(history.span).unwrap_or(now);
        let resumed = history.earlier.as_ref().map(Timeline::resumes_at);
        self.effects.push(Effect::Task(Task::Timeline {
            generation: history.generation,
            session: Box::new(scene.session.clone()),
            analysis: scene.analysis.clone(),
            since: resumed.unwrap_or(whole_span),
        }));
    }

    pub fn trace_again_if_failed(&mut self) {
        if self
            .history
            .timeline
            .as_ref()
            .is_some_and(Timeline::has_failed)
        {
            self.history.forget();
        }
        self.trace_changes();
    }

    pub fn look_back(&mut self, span: SignedDuration) {
        self.history.span = span;
        self.history.forget();
    }

    /// Says whether it was still wanted.
    pub fn traced(&mut self, generation: u64, timeline: Timeline) -> bool {
        let history = &mut self.history;
        // What is on screen stays until its sequel is whole.
        if generation != history.generation || timeline.is_growing && history.earlier.is_some() {
            return false;
        }
        history.is_reading = timeline.is_growing;
        let timeline = match &history.earlier {
            Some(earlier) => timeline.after(earlier),
            None => timeline,
        };
        history.people.clear();
        for change in timeline.changes.iter().filter(|it| !it.by.is_terraform()) {
            for subject in &change.subjects {
                let people = history.people.entry(subject.clone()).or_default();
                *people += &format!("{}\n", change.by.user.to_lowercase());
            }
        }
        history.timeline = Some(timeline);
        self.refilter();
        self.rebuild_board();
        true
    }

    pub fn fold_runs(&mut self, folding: Folding) {
        self.history.folding = folding;
        self.rebuild_board();
    }
}
