//! The checklist on which a fix is previewed and run, and a migration is walked through.

use std::sync::Arc;

use anyhow::Result;
use driftscope_core::fix::Step;
use driftscope_core::fix::consent::{Consent, Risk};
use driftscope_core::fix::journal::{Outcome, Standing};
use driftscope_core::playback;
use driftscope_core::report::preview;
use driftscope_engine::Session;
use driftscope_engine::runner::{Event, Runner};
use driftscope_engine::workflow::{self, Fate, Proposal, Request};
use driftscope_model::permit::{Cancel, Mode};

use super::actions::KeyAction;
use super::app::{App, Cursor, Effect};
use super::menus;
use super::prompt::{Purpose, matcher};
use super::tasks::Task;
use super::update::moved;

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    All,
    Step(usize),
    Skip(usize),
    Verify(usize),
    Undo,
}

pub struct Walk {
    pub proposal: Proposal,
    pub standings: Vec<Standing>,
    pub cursor: Cursor,
    pub scroll: usize,
    pub log: Vec<String>,
    /// The line at the top, with its theme role.
    pub verdict: Option<(&'static str, String)>,
    /// While a job runs, the means to stop it.
    pub running: Option<Cancel>,
    pub active: Option<usize>,
    runner: Option<Box<Runner>>,
    /// The finding's fate is to be told once AWS has been read again.
    awaits_reading: bool,
}

impl Walk {
    pub fn is_migration(&self) -> bool {
        self.proposal.is_migration()
    }

    /// A run that was undone has no next step.
    pub fn next(&self) -> Option<usize> {
        let runner = self.runner.as_ref();
        let is_undoing = runner.is_some_and(|runner| runner.journal.outcome == Outcome::Undoing);
        if is_undoing || self.standings.contains(&Standing::Undone) {
            return None;
        }
        self.standings
            .iter()
            .position(|standing| standing.is_open())
    }

    /// The risks at which the gate has stopped this job, if it has.
    fn refused(&self, job: Job) -> &[Risk] {
        match &self.runner {
            Some(runner) if (job == Job::Undo) == (runner.journal.outcome == Outcome::Undoing) => {
                runner.refused()
            }
            _ => &[],
        }
    }

    pub fn find(&mut self, text: &str) {
        let matches = matcher(text);
        let is_found = |step: &Step| matches(&format!("{} {}", step.title, preview::exact(step)));
        let found = self.proposal.fix.steps.iter().position(is_found);
        if let Some(at) = found.filter(|_| !text.is_empty()) {
            (self.cursor.at, self.scroll) = (at, 0);
        }
    }

    pub fn has_begun(&self) -> bool {
        self.standings
            .iter()
            .any(|standing| *standing != Standing::Pending)
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Began(index) => {
                (self.active, self.cursor.at, self.scroll) = (Some(*index), *index, 0)
            }
            Event::Said(line) => self.log.push(line.clone()),
            Event::Ended(index, standing) => {
                (self.standings[*index], self.active) = (*standing, None)
            }
        }
    }
}

impl App {
    pub fn propose(&mut self, request: Request) {
        let Some(scene) = &self.scene else { return };
        self.proposing += 1;
        self.cancel_proposal = Cancel::default();
        let doing = if matches!(request, Request::Migrate { .. }) {
            "Making a plan and a runbook…"
        } else {
            "Reading AWS and rehearsing…"
        };
        self.menu = Some(menus::page("Preview", [doing.to_owned()]));
        self.effects.push(Effect::Task(Task::Propose {
            generation: self.proposing,
            workflow: self.workflow.clone(),
            session: Box::new(scene.session.clone()),
            read_options: self.read_options.clone(),
            request,
            cancel: self.cancel_proposal.clone(),
        }));
    }

    pub fn proposed(&mut self, proposal: Result<Proposal>) {
        self.menu = None;
        match proposal {
            Err(error) => self.menu = Some(menus::refusal(&error)),
            Ok(proposal) if proposal.fix.steps.is_empty() => {
                self.menu = Some(menus::page(
                    &proposal.fix.title,
                    proposal
                        .fix
                        .notes
                        .iter()
                        .cloned()
                        .chain(["There is nothing to do.".to_owned()]),
                ));
            }
            Ok(proposal) => {
                let resumed = proposal
                    .resumed
                    .as_ref()
                    .map(|journal| journal.entries.iter().map(|entry| entry.standing).collect());
                let standings =
                    resumed.unwrap_or_else(|| vec![Standing::Pending; proposal.fix.steps.len()]);
                let verdict = proposal
                    .resumed
                    .as_ref()
                    .map(|journal| ("note", format!("Going on with run {}.", journal.id)));

                let walk = self.walk.insert(Walk {
                    proposal,
                    standings,
                    cursor: Cursor::default(),
                    scroll: 0,
                    log: Vec::new(),
                    verdict,
                    running: None,
                    active: None,
                    runner: None,
                    awaits_reading: false,
                });
                walk.cursor.at = walk.next().unwrap_or(0);
            }
        }
    }

    pub fn in_walk(&mut self, action: KeyAction) {
        let Some(walk) = &mut self.walk else { return };
        if matches!(
            action,
            KeyAction::PageDown | KeyAction::PageUp | KeyAction::ScreenDown | KeyAction::ScreenUp
        ) {
            return walk.scroll = moved(walk.scroll, action, 4).unwrap_or(0);
        }
        if let Some(at) = moved(walk.cursor.at, action, 0) {
            return (walk.cursor.at, walk.scroll) = (at.min(walk.standings.len() - 1), 0);
        }
        if let Some(cancel) = &walk.running {
            if matches!(action, KeyAction::Quit | KeyAction::Back) {
                cancel.set();
                walk.verdict = Some(("warning", "Stopping at a safe point…".to_owned()));
            }
            return;
        }
        match (action, walk.next(), walk.proposal.request.clone()) {
            (KeyAction::Back | KeyAction::Quit, ..) | (KeyAction::Open, None, _) => {
                self.walk = None
            }
            (KeyAction::Copy, ..) => {
                let exact = preview::exact(&walk.proposal.fix.steps[walk.cursor.at]);
                self.copy(exact);
            }
            (
                KeyAction::Cover | KeyAction::EditToo,
                _,
                Request::Rotate {
                    stack,
                    mut rotation,
                },
            ) if !walk.has_begun() => {
                if action == KeyAction::Cover {
                    rotation.cover = !rotation.cover;
                } else {
                    rotation.edit = !rotation.edit;
                }
                self.propose(Request::Rotate { stack, rotation });
            }
            (KeyAction::Open, Some(next), Request::Migrate { .. }) => self.confirm(Job::Step(next)),
            (KeyAction::Open | KeyAction::RunAll, Some(_), _) => self.confirm(Job::All),
            (KeyAction::Skip, Some(next), Request::Migrate { .. }) => self.confirm(Job::Skip(next)),
            (KeyAction::ByHand, Some(next), Request::Migrate { .. }) => self.run(Job::Verify(next)),
            (KeyAction::Undo, ..) if walk.has_begun() => self.confirm(Job::Undo),
            _ => {}
        }
    }

    /// Nothing happens on one key, and what can cut traffic takes a typed name.
    fn confirm(&mut self, job: Job) {
        let Some(walk) = &mut self.walk else { return };
        if walk.is_migration() && self.mode != Mode::ReadWrite {
            return self.run(job);
        }
        if let (Mode::ReadOnly(_), Err(off)) = (self.mode, self.mode.permit()) {
            return self.say(format!("Running is off: {off}."));
        }
        let steps = &walk.proposal.fix.steps;
        let next = walk.next().unwrap_or(0);
        let reversed: Vec<_> = steps.iter().filter_map(Step::reversed).collect();
        let (question, concerned) = match job {
            Job::Step(index) => (format!("Run step {}?", index + 1), &steps[index..=index]),
            Job::Skip(index) => (
                format!("Skip step {}? Later steps may rely on it.", index + 1),
                &steps[..0],
            ),
            Job::Undo => ("Undo the run?".to_owned(), &reversed[..]),
            Job::All | Job::Verify(_) => (
                format!(
                    "Run {}?",
                    driftscope_model::text::count(steps.len() - next, "step")
                ),
                &steps[next..],
            ),
        };
        // The step with the risk is brought into view, so that it is read before it is accepted.
        let risky = concerned.iter().position(|step| !step.risks.is_empty());
        walk.cursor.at = next + risky.unwrap_or(0);
        walk.scroll = 0;
        let refused = walk.refused(job);
        let is_new_risk = !refused.is_empty() && !matches!(job, Job::Skip(_));
        let is_grave = is_new_risk || workflow::is_grave(concerned, &Consent::default());
        let expected = if is_grave {
            walk.proposal.stack_name()
        } else {
            "y"
        }
        .to_owned();
        let label = if is_new_risk {
            format!("{question} That accepts the risks above. Type {expected}:")
        } else if is_grave {
            format!("{question} It can cut traffic. Type {expected}:")
        } else {
            format!("{question} Type y:")
        };
        self.ask(label, "", Purpose::Confirm(expected, job));
    }

    pub fn run(&mut self, job: Job) {
        let Some(walk) = &mut self.walk else { return };
        if self.mode != Mode::ReadWrite {
            return self.rehearse(job);
        }
        // These jobs come only from a typed confirmation, with the risks on screen.
        let accepted = match job {
            Job::All | Job::Step(_) | Job::Undo => walk.refused(job).to_vec(),
            Job::Skip(_) | Job::Verify(_) => Vec::new(),
        };
        let runner = match walk.runner.take() {
            Some(runner) => Ok(runner),
            None => walk.proposal.open(Arc::new(|_| {})).map(Box::new),
        };
        match runner {
            Ok(mut runner) => {
                runner.cancel = Cancel::default();
                runner.allow(&accepted);
                runner.journal.consented |= job == Job::All;
                walk.running = Some(runner.cancel.clone());
                walk.verdict = None;
                self.effects.push(Effect::Task(Task::Run(runner, job)));
            }
            Err(error) => walk.verdict = Some(("error", format!("{error:#}"))),
        }
    }

    /// Ticks the steps off. In the demo, a fix is also played on the recording.
    fn rehearse(&mut self, job: Job) {
        let (Some(walk), Some(scene)) = (&mut self.walk, &self.scene) else {
            return;
        };
        match job {
            Job::All => walk.standings.fill(Standing::Done),
            Job::Undo => walk.standings.fill(Standing::Pending),
            Job::Skip(index) => walk.standings[index] = Standing::Skipped,
            Job::Step(index) | Job::Verify(index) => walk.standings[index] = Standing::Done,
        }
        walk.cursor.at = walk.next().unwrap_or(walk.standings.len() - 1);
        walk.verdict = walk.next().is_none().then(|| {
            (
                "ok",
                "Rehearsed to the end. Nothing real was changed.".to_owned(),
            )
        });
        if !walk.is_migration() {
            let played = if job == Job::Undo {
                Ok(walk.proposal.session.clone())
            } else {
                playback::play(
                    &walk.proposal.session.estate,
                    &scene.analysis,
                    &walk.proposal.fix,
                )
                .map(|estate| Session::recorded(estate, Mode::Demo))
            };
            walk.awaits_reading = job != Job::Undo;
            match played {
                Ok(session) => self.read(Some(session)),
                Err(error) => walk.verdict = Some(("error", format!("{error:#}"))),
            }
        }
    }

    pub fn ran(&mut self, runner: Box<Runner>, outcome: Result<()>) {
        let Some(walk) = &mut self.walk else { return };
        let journal = &runner.journal;
        let flags = walk.proposal.flags();
        let outcome = outcome.map_err(|error| flags.complete_error(&error));
        walk.running = None;
        walk.active = None;
        walk.standings = journal.entries.iter().map(|entry| entry.standing).collect();
        walk.verdict = match (&outcome, journal.outcome) {
            (Err(error), _) if !runner.refused().is_empty() => Some((
                "error",
                format!(
                    "Stopped: {error:#}\nTo accept that, do the same again and type the stack's name."
                ),
            )),
            (Err(error), _) => Some(("error", format!("Stopped: {error:#}"))),
            (_, Outcome::Waiting) => Some(("warning", journal.error.clone().unwrap_or_default())),
            (_, Outcome::Done | Outcome::Undone) => Some((
                "ok",
                format!("Run {} is {}.", journal.id, journal.outcome.name()),
            )),
            _ => None,
        };
        if outcome.is_ok() {
            walk.cursor.at = walk.next().unwrap_or(walk.cursor.at);
        }
        walk.awaits_reading = outcome.is_ok() && journal.outcome == Outcome::Done;
        let has_changed = runner.has_begun();
        walk.runner = Some(runner);
        if self.quitting {
            self.effects.push(Effect::Quit(outcome));
        } else if has_changed {
            self.read(None);
        }
    }

    /// After a fix, says whether its findings are gone.
    pub fn report_on_fix(&mut self) {
        let (Some(walk), Some(scene)) = (&mut self.walk, &self.scene) else {
            return;
        };
        let findings = walk.proposal.request.findings();
        if std::mem::take(&mut walk.awaits_reading)
            && !findings.is_empty()
            && let Some((_, said)) = &walk.verdict
        {
            let mut fates = findings.iter().map(|it| Fate::of(it, &scene.analysis));
            let (role, fate) = match fates.find(|fate| !matches!(fate, Fate::Gone)) {
                Some(Fate::Left(left)) => ("warning", format!("this is left: {}", left.summary)),
                Some(Fate::Unknown) => (
                    "warning",
                    "some reads failed, so the finding's fate is not known".to_owned(),
                ),
                None | Some(Fate::Gone) if findings.len() > 1 => {
                    ("ok", "the findings are gone".to_owned())
                }
                None | Some(Fate::Gone) => ("ok", "the finding is gone".to_owned()),
            };
            walk.verdict = Some((role, format!("{said} Read again: {fate}.")));
            self.views
                .marked
                .retain(|(_, id)| !findings.contains(&id.as_str()));
        }
    }
}
