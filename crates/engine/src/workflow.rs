//! The way from a request to a finished run, which the command line and the explorer share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use driftscope_core::fix::change::Change;
use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::gate::{self, Foreseen, Way};
use driftscope_core::fix::journal::Journal;
use driftscope_core::fix::rotate::Rotation;
use driftscope_core::fix::step::Vacancy;
use driftscope_core::fix::{self, Fix, Operation, Step};
use driftscope_core::rules::{Context, Finding, Remedy};
use driftscope_core::{Analysis, ReadOptions};
use driftscope_model::Inventory;
use driftscope_model::inventory::Gap;
use driftscope_model::permit::Cancel;
use driftscope_terraform::stack::Flags;

use crate::runner::waiting::{BRIEFLY, Wait};
use crate::runner::{Listener, Runner, looking};
use crate::runs::{History, Runs};
use crate::{Consulting, Options, Session};

#[derive(Clone)]
pub enum Request {
    Offer {
        stack: usize,
        finding: String,
        offer: String,
    },
    /// Several as one run, each a finding's id and an offer's.
    Offers {
        stack: usize,
        picks: Vec<(String, String)>,
    },
    Rotate {
        stack: usize,
        rotation: Rotation,
    },
    Migrate {
        stack: usize,
        /// Plan afresh, although an earlier walkthrough is unfinished.
        restart: bool,
    },
}

/// A fix that is ready to be previewed and run.
pub struct Proposal {
    /// As it was read for this fix.
    pub session: Session,
    pub fix: Fix,
    pub request: Request,
    /// The unfinished walkthrough that it goes on with.
    pub resumed: Option<Journal>,
    pub(crate) vacates: Option<Vacancy>,
    plan_expiry: PlanExpiry,
}

/// What has become of a finding after its fix.
pub enum Fate<'a> {
    Gone,
    Left(&'a Finding),
    /// It was not found, but some reads failed.
    Unknown,
}

/// Set by a run as soon as it takes a step. An edit or a write to AWS does not move the state, so nothing in the
/// given plan would show that it is out of date.
#[derive(Clone, Default)]
pub(crate) struct PlanExpiry(Arc<AtomicBool>);

/// Its clones share what they know of the given plan.
#[derive(Clone)]
pub struct Workflow {
    options: Arc<Options>,
    plan_expiry: PlanExpiry,
}

impl Request {
    /// The ids of the findings that it is to end.
    pub fn findings(&self) -> Vec<&str> {
        match self {
            Self::Offer { finding, .. } => vec![finding],
            Self::Offers { picks, .. } => picks.iter().map(|(id, _)| id.as_str()).collect(),
            Self::Rotate { .. } | Self::Migrate { .. } => Vec::new(),
        }
    }

    fn stack(&self) -> usize {
        let (Self::Offer { stack, .. }
        | Self::Offers { stack, .. }
        | Self::Rotate { stack, .. }
        | Self::Migrate { stack, .. }) = self;
        *stack
    }
}

impl PlanExpiry {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl Workflow {
    pub fn new(options: Options) -> Self {
        Self {
            options: Arc::new(options),
            plan_expiry: PlanExpiry::default(),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Loads the stacks, with the given plan only while no run has made it out of date.
    pub async fn load(&self) -> Result<Session> {
        if self.plan_expiry.is_set() {
            self.load_without_plan().await
        } else {
            self.options.load().await
        }
    }

    pub async fn load_without_plan(&self) -> Result<Session> {
        let options = Options {
            plan: None,
            ..self.options().clone()
        };
        options.load().await
    }

    /// An audit after a fix. Reads may lag behind its writes, so a finding that seems left is looked at again for a while.
    pub async fn read_again(
        &self,
        fix: &Fix,
        finding: &str,
        read_options: &ReadOptions,
    ) -> Result<Analysis> {
        let session = self.load_without_plan().await?;
        let has_written = fix.steps.iter().any(|step| {
            matches!(
                step.action,
                Operation::Write { .. } | Operation::Terraform(_)
            )
        });
        let mut wait = Wait::new(&Cancel::default());
        loop {
            let analysis = session.clone().analyse(read_options).await;
            let is_gone = matches!(Fate::of(finding, &analysis), Fate::Gone);
            if is_gone || !has_written || wait.has_lasted(BRIEFLY) {
                return Ok(analysis);
            }
            wait.pause().await?;
        }
    }

    /// Plans the request and changes nothing. `before_terraform` is called if Terraform must make a plan first, and
    /// gives the means to stop it.
    pub async fn propose(
        &self,
        session: Session,
        request: Request,
        read_options: &ReadOptions,
        before_terraform: impl FnOnce() -> Result<Cancel>,
    ) -> Result<Proposal> {
        let flags = session.estate.stacks[request.stack()].setting.flags.clone();
        let planned = self.plan(session, request, read_options, before_terraform);
        planned.await.map_err(|error| flags.complete_error(&error))
    }

    async fn plan(
        &self,
        mut session: Session,
        request: Request,
        read_options: &ReadOptions,
        before_terraform: impl FnOnce() -> Result<Cancel>,
    ) -> Result<Proposal> {
        let mut resumed = None;
        let stack = request.stack();
        let history = history_of(&session, stack);
        let (mut fix, vacates) = match &request {
            Request::Offer {
                stack,
                finding,
                offer,
            } => {
                session
                    .plan_fix(
                        *stack,
                        Consulting::Stack(*stack),
                        read_options,
                        |context, findings| plan_offer(context, findings, finding, offer),
                    )
                    .await?
            }
            Request::Offers { stack, picks } => {
                let consulting = Consulting::Stack(*stack);
                let fix =
                    session.plan_fix(*stack, consulting, read_options, |context, findings| {
                        plan_offers(context, findings, picks)
                    });
                (fix.await?, None)
            }
            Request::Rotate { stack, rotation } => {
                let fix = session
                    .plan_fix(*stack, Consulting::Nobody, read_options, |context, _| {
                        fix::rotate::plan(context, rotation)
                    })
                    .await?;
                let vacates = vacated_by(&fix).filter(|_| rotation.only.is_empty());
                (fix, vacates)
            }
            &Request::Migrate { stack, restart } => {
                if !restart {
                    resumed = history.open_migration().cloned();
                }
                let fix = if let Some(journal) = &resumed {
                    Fix {
                        title: journal.title.clone(),
                        stack,
                        steps: steps_of(journal),
                        notes: journal.notes.clone(),
                        kept: Default::default(),
                        rehearsed: Inventory::default(),
                    }
                } else {
                    let estate = &session.estate;
                    if estate.stacks[stack].inputs.plan.is_none() && estate.snapshot.is_none() {
                        let cancel = before_terraform()?;
                        session = session.with_new_plan(&self.options, stack, &cancel).await?;
                    }
                    session
                        .plan_fix(stack, Consulting::Nobody, read_options, fix::migrate::plan)
                        .await?
                };
                (fix, None)
            }
        };
        let own = resumed.as_ref().map(|journal| journal.id.as_str());
        fix.notes.extend(history.notes_beside(own));
        if resumed.is_none() {
            fit_to_site(&mut fix, &session)?;
        }
        Ok(Proposal {
            session,
            fix,
            request,
            resumed,
            vacates,
            plan_expiry: self.plan_expiry.clone(),
        })
    }

    /// Takes up a run of the first stack, to finish or to undo it.
    pub fn reopen(&self, session: &Session, run: &str, listener: Listener) -> Result<Runner> {
        Runner::resume(session, 0, run, self.plan_expiry.clone(), listener)
    }

    /// The first stack's runs. It needs neither state nor AWS.
    pub fn history(&self) -> Result<History> {
        Ok(self.runs()?.history())
    }

    /// The first stack's run with this id, or its latest.
    pub fn journal(&self, run: Option<&str>) -> Result<Journal> {
        let flags = self.flags()?;
        let found = self.history()?.find(run).cloned();
        found.map_err(|error| flags.complete_error(&error))
    }

    /// The flags that lead to the first stack. It is not loaded, so each variable is taken for a secret.
    pub fn flags(&self) -> Result<Flags> {
        let targets = self.options.targets()?;
        Ok(self.options.flags(&targets.all[0], None))
    }

    fn runs(&self) -> Result<Runs> {
        Runs::of(&self.options.state_directory, &self.options.home()?)
    }
}

impl Proposal {
    pub fn is_migration(&self) -> bool {
        matches!(self.request, Request::Migrate { .. })
    }

    /// What must be typed to confirm a grave run.
    pub fn stack_name(&self) -> &str {
        &self.session.estate.stacks[self.fix.stack].inputs.name
    }

    pub fn flags(&self) -> &Flags {
        &self.session.estate.stacks[self.fix.stack].setting.flags
    }

    /// Its notes, with the commands in them complete.
    pub fn notes(&self) -> Vec<String> {
        let notes = self.fix.notes.iter();
        notes.map(|note| self.flags().complete(note)).collect()
    }

    /// Starts its run, or takes up the unfinished one. No step is taken yet.
    pub fn open(&self, listener: Listener) -> Result<Runner> {
        let expiry = self.plan_expiry.clone();
        match &self.resumed {
            Some(journal) => {
                Runner::resume(&self.session, self.fix.stack, &journal.id, expiry, listener)
            }
            None => Runner::start(self, expiry, listener),
        }
    }
}

impl<'a> Fate<'a> {
    pub fn of(finding: &str, read_again: &'a Analysis) -> Self {
        match read_again.findings.iter().find(|left| left.id == finding) {
            Some(left) => Self::Left(left),
            None if read_again.incomplete.is_empty() => Self::Gone,
            None => Self::Unknown,
        }
    }
}

/// Refuses an edit to a copy, and makes the Terraform commands ones that can be run as they are shown.
fn fit_to_site(fix: &mut Fix, session: &Session) -> Result<()> {
    let stack = &session.estate.stacks[fix.stack];
    let Some(site) = session.sites.get(fix.stack) else {
        return Ok(());
    };
    let mut init = site.terraform.shown_init();
    for step in &mut fix.steps {
        if let Operation::Edit(edit) = &step.action {
            stack.setting.ensure_editable(&edit.file)?;
        } else if matches!(step.action, Operation::Terraform(_)) {
            for command in &mut step.commands {
                *command = site.terraform.with_values(command, stack);
            }
            step.commands.splice(0..0, init.take());
        }
    }
    Ok(())
}

fn offered<'f>(
    findings: &'f [Finding],
    finding: &str,
    offer: &str,
) -> Result<(&'f Finding, &'f Remedy)> {
    findings
        .iter()
        .filter(|found| found.id == finding)
        .find_map(|found| {
            Some((
                found,
                &found.fixes.iter().find(|fix| fix.id == offer)?.remedy,
            ))
        })
        .context("the finding has changed since it was read; refresh, and look again")
}

fn reviewed(context: &Context, mut fix: Fix) -> Result<Fix> {
    match gate::review(context.inventory, context.misses, &mut fix.steps) {
        // Only a snapshot leaves a question unread in the end, and nothing runs from one.
        Ok(()) | Err(Gap::Unread) => Ok(fix),
        Err(gap @ Gap::Failed(_)) => Err(gap.into()),
    }
}

fn plan_offer(
    context: &Context,
    findings: &[Finding],
    finding: &str,
    offer: &str,
) -> Result<(Fix, Option<Vacancy>)> {
    let (found, remedy) = offered(findings, finding, offer)?;
    let fix = fix::plan(context, found, remedy)?;
    if matches!(remedy, Remedy::Rotate { .. }) {
        let vacates = vacated_by(&fix);
        return Ok((fix, vacates));
    }
    Ok((reviewed(context, fix)?, None))
}

fn plan_offers(context: &Context, findings: &[Finding], picks: &[(String, String)]) -> Result<Fix> {
    let picks = picks.iter();
    let picks = picks.map(|(finding, offer)| offered(findings, finding, offer));
    let picks = picks.collect::<Result<Vec<_>>>()?;
    reviewed(context, fix::batch::plan(context, &picks)?)
}

/// The group that a rotation takes its holders from.
fn vacated_by(rotation: &Fix) -> Option<Vacancy> {
    rotation.steps.iter().find_map(|step| match &step.action {
        Operation::Write {
            scope,
            change: Change::Detach(membership),
        } => Some(Vacancy {
            scope: scope.clone(),
            group: membership.group.clone(),
            except: rotation.kept.clone(),
        }),
        _ => None,
    })
}

/// A snapshot has none, and nor has a user with no home.
fn history_of(session: &Session, stack: usize) -> History {
    let site = session.sites.get(stack);
    let runs = site.and_then(|site| site.runs().ok());
    runs.map(|runs| runs.history()).unwrap_or_default()
}

/// The risks that have come up since a run of the first stack was planned, from a fresh read.
pub async fn foresee(session: &Session, journal: &Journal, way: Way) -> Result<Foreseen> {
    let Some(site) = session.sites.first() else {
        return Ok(Foreseen::default());
    };
    let recent = looking::recent(&history_of(session, 0).journals);
    let question =
        |inventory: &Inventory, misses: &_| gate::foresee(inventory, misses, journal, way);
    // The gate waits longer for a read that lags, and has the last word.
    let mut wait = Wait::new(&Cancel::default());
    loop {
        let sight = looking::once(site, &recent, question).await;
        if sight.missing.is_empty() || wait.has_lasted(BRIEFLY) {
            return sight.answer.context("cannot judge what is left of the run");
        }
        wait.pause().await?;
    }
}

/// Whether the steps take a typed name: one can cut traffic, or has a risk that was not allowed beforehand.
pub fn is_grave(steps: &[Step], allowed: &Consent) -> bool {
    steps.iter().any(|step| step.cuts) || !allowed.missing(steps).is_empty()
}

pub fn steps_of(journal: &Journal) -> Vec<Step> {
    journal
        .entries
        .iter()
        .map(|entry| entry.step.clone())
        .collect()
}

/// What resuming would do. Risks that were accepted at the start are not asked about again.
pub fn steps_left(journal: &Journal, foreseen: &Foreseen) -> Vec<Step> {
    let mut steps = Vec::new();
    for index in journal.open_steps() {
        let mut step = journal.entries[index].step.clone();
        if journal.consented {
            step.risks.clear();
        }
        foreseen.show_in(index, &mut step);
        steps.push(step);
    }
    steps
}

/// What undoing would do, in that order.
pub fn steps_back(journal: &Journal, foreseen: &Foreseen) -> Vec<Step> {
    let mut steps = Vec::new();
    for index in journal.undoable() {
        if let Some(mut step) = journal.entries[index].step.reversed() {
            foreseen.show_in(index, &mut step);
            steps.push(step);
        }
    }
    steps
}
