//! The steps that read and write AWS.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_core::fix::change::{Change, Inspection, Progress};
use driftscope_core::fix::journal::{Outcome, Standing};
use driftscope_core::fix::step::Vacancy;
use driftscope_core::topology::holders;
use driftscope_core::views::{Caller, InAws, LiveTarget};
use driftscope_model::call::GroupRef;
use driftscope_model::inventory::{all_of, arn_field};
use driftscope_model::text::{listed, printable};
use driftscope_model::{By, Holder, Read, Reader, Scope, Target, Value};

use tokio::time::Instant;

use super::gate::Attempt;
use super::{Ending, Runner};

/// How long a write may stay invisible; AWS advises up to five minutes.
const VISIBLE_WITHIN: Duration = Duration::from_secs(300);
const SETTLED_WITHIN: Duration = Duration::from_secs(3600);
const MOST_ATTEMPTS: u32 = 4;

impl Runner {
    async fn pause(&self, round: u32) -> Result<()> {
        for _ in 0..(2u32 << round.min(5)).min(50) {
            ensure!(!self.cancel.is_set(), "interrupted");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    fn bound(&self, change: &Change) -> Result<Change> {
        change
            .bound(&self.journal.bindings)
            .context("this step needs a group that an earlier step creates; run that first")
    }

    /// A run stays in the account that it began in.
    async fn check_identity(&mut self, scope: &Scope) -> Result<()> {
        let now = self
            .site
            .look(scope, |reader| {
                driftscope_core::compare::caller(reader)
                    .map(|caller| Caller(caller).arn().to_owned())
            })
            .await?;
        let began = self
            .journal
            .identities
            .entry(scope.access.to_string())
            .or_insert_with(|| now.clone());
        ensure!(
            arn_field(began, 4) == arn_field(&now, 4),
            "this run began as {began}, and the credentials are now {now}"
        );
        Ok(())
    }

    async fn inspect(&mut self, scope: &Scope, change: &Change) -> Result<Inspection> {
        let inspection = self
            .site
            .look(scope, |reader| change.inspect(reader))
            .await?;
        if let (Change::CreateGroup(group), Progress::Done) = (change, &inspection.progress)
            && GroupRef::of(&group.id).is_planned()
        {
            self.journal
                .bindings
                .insert(group.id.clone(), inspection.seen.to_string());
        }
        Ok(inspection)
    }

    /// An interface can lag behind its service, so the service has the last word.
    async fn users(
        &self,
        Vacancy {
            scope,
            group,
            except,
        }: &Vacancy,
    ) -> Result<Vec<String>> {
        let group = self.journal.bindings.get(group).unwrap_or(group);
        let users = |reader: &Reader| {
            let others = holders::holdings(reader, By::Group, group)?
                .into_iter()
                .filter(|holding| !except.contains(&holding.holder));
            all_of(others.map(|holding| {
                Ok(holders::held_groups(reader, &holding.holder)?
                    .filter(|now| now.groups.contains(group))
                    .map(|_| holding.describe()))
            }))
        };
        let users = self.site.look(scope, users).await?;
        Ok(users.into_iter().flatten().collect())
    }

    /// Names the holders that joined a rotation's old group after it was planned.
    pub(super) async fn check_vacated(&self) -> Result<()> {
        let Some(vacancy) = &self.journal.vacates else {
            return Ok(());
        };
        let (id, group) = (&self.journal.id, &vacancy.group);
        let users = self.users(vacancy).await.with_context(|| {
            format!(
                "run {id} is done, but whether anything has joined {group} meanwhile is not known"
            )
        })?;
        ensure!(
            users.is_empty(),
            "run {id} is done, but {group} is still held by {}, which joined it meanwhile. Rotate again to move that too",
            listed(users)
        );
        Ok(())
    }

    pub(super) async fn check_vacant(&self, vacancy: &Vacancy) -> Result<()> {
        let users = self.users(vacancy).await?;
        let group = self
            .journal
            .bindings
            .get(&vacancy.group)
            .unwrap_or(&vacancy.group);
        ensure!(
            users.is_empty(),
            "{group} should be unused by now, but {} has it. Move that off the group, and resume",
            listed(users)
        );
        Ok(())
    }

    pub(super) async fn write(
        &mut self,
        index: usize,
        scope: &Scope,
        change: &Change,
    ) -> Result<Ending> {
        let change = self.bound(change)?;
        self.check_identity(scope).await?;
        let began = Instant::now();
        let mut attempts = 0;
        let mut accepted: Option<Instant> = None;
        let mut pending_before: Option<Value> = None;
        let mut round = 0;
        loop {
            let Inspection {
                progress,
                seen,
                pending,
            } = self.inspect(scope, &change).await?;
            match (progress, accepted) {
                (Progress::Done, _) => {
                    let standing = self.note_done(index, seen);
                    if let Some(before) = pending_before.filter(|before| !before.same(&pending)) {
                        self.mark(index, standing)?;
                        bail!(
                            "the cache's queued changes went from {before} to {pending}; check them before you go on"
                        );
                    }
                    return Ok(Ending::Reached(standing));
                }
                (Progress::Diverged(why), _) => {
                    bail!("AWS no longer matches the preview: {}", printable(&why))
                }
                (Progress::Busy, _) => {
                    ensure!(
                        began.elapsed() < SETTLED_WITHIN,
                        "AWS is still changing it after an hour"
                    );
                    if round <= 1 {
                        self.say("waiting until the change is active on every member");
                    }
                }
                // Making the call again from a read that lags would be harmless, but would hide a call that does nothing.
                (Progress::Due(_), Some(at)) => {
                    ensure!(
                        at.elapsed() < VISIBLE_WITHIN,
                        "AWS accepted the call, but it has had no effect"
                    );
                }
                (Progress::Due(_), None) => {
                    pending_before.get_or_insert(pending);
                    attempts += 1;
                    match self.attempt(index, scope, &change).await? {
                        Attempt::NotDue => ensure!(
                            began.elapsed() < SETTLED_WITHIN,
                            "AWS is still changing it after an hour"
                        ),
                        Attempt::Accepted => {
                            accepted = Some(Instant::now());
                            round += 1;
                            continue;
                        }
                        // The reply may be lost and the call carried out, so the next round looks before it tries again.
                        Attempt::Failed(failure)
                            if failure.is_passing() && attempts < MOST_ATTEMPTS =>
                        {
                            self.say(format!("{failure}; looking again"));
                        }
                        Attempt::Failed(failure) => {
                            // A delete that AWS has plainly turned down must not stand in the way of `undo`.
                            if matches!(change, Change::DeleteGroup(_))
                                && !self.is_undoing()
                                && failure.is_refusal()
                            {
                                self.journal.entries[index].standing = Standing::Pending;
                            }
                            bail!(printable(&failure.message));
                        }
                    }
                }
            }
            self.pause(round).await?;
            round += 1;
        }
    }

    fn is_undoing(&self) -> bool {
        self.journal.outcome == Outcome::Undoing
    }

    fn note_done(&mut self, index: usize, seen: Value) -> Standing {
        if !self.is_undoing() {
            self.journal.entries[index].after = seen;
        }
        if self.journal.entries[index].standing == Standing::Pending {
            Standing::AlreadySo
        } else {
            Standing::Done
        }
    }

    pub(super) async fn verify_write(&mut self, scope: &Scope, change: &Change) -> Result<()> {
        match self.inspect(scope, &self.bound(change)?).await?.progress {
            Progress::Done => Ok(()),
            Progress::Busy => bail!("AWS is still making the change; verify again in a moment"),
            Progress::Due(_) => bail!("it has not been done yet"),
            Progress::Diverged(why) => bail!(printable(&why)),
        }
    }

    pub(super) async fn watch(
        &mut self,
        scope: &Scope,
        targets: &[Target],
        seconds: u64,
    ) -> Result<Ending> {
        // `--soak` sets how long a watch lasts, but does not turn a single look into one.
        let soak = match self.site.soak {
            Some(soak) if seconds > 0 => soak,
            _ => Duration::from_secs(seconds),
        };
        self.say(format!("watching for {} s", soak.as_secs()));
        let began = Instant::now();
        for round in 2.. {
            let look =
                |reader: &Reader| all_of(targets.iter().map(|target| failure_of(reader, target)));
            let failures = self
                .site
                .look(scope, look)
                .await
                .context("cannot read target health")?;
            if let Some(why) = failures.into_iter().flatten().next() {
                return Ok(Ending::Unhealthy(why));
            }
            if began.elapsed() >= soak {
                break;
            }
            self.pause(round.min(3)).await?;
        }
        Ok(Ending::Reached(Standing::Done))
    }

    pub(super) async fn await_cache(&mut self, scope: &Scope, cache: &Holder) -> Result<Ending> {
        let began = Instant::now();
        for round in 0.. {
            let now = self
                .site
                .look(scope, |reader| holders::held_groups(reader, cache))
                .await?;
            let now = now.with_context(|| format!("the cache {} is gone", cache.id))?;
            if now.settled && now.pending.is_blank() {
                break;
            }
            if now.settled {
                return Ok(Ending::Waiting(format!(
                    "waiting: {} gets {} in its maintenance window, {} UTC. Resume after that",
                    cache.id, now.pending, now.maintenance_window
                )));
            }
            ensure!(
                began.elapsed() < SETTLED_WITHIN,
                "the cache {} is still changing after an hour",
                cache.id
            );
            self.pause(round).await?;
        }
        Ok(Ending::Reached(Standing::Done))
    }
}

/// One that was taken out on purpose is no sign of harm.
fn failure_of(reader: &Reader, target: &Target) -> Read<Option<String>> {
    let live = LiveTarget::under(reader, &target.group)?
        .into_iter()
        .find(|live| live.is(target));
    let failing = live.filter(|live| !live.is_healthy() && !live.is_draining());
    Ok(failing.map(|live| format!("the target {} is now {}", target.id, live.state())))
}
