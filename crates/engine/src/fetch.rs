//! Fetches what a computation asks for, in batches and side by side, and runs it again as answers come in.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use driftscope_model::inventory::{Answer, Misses};
use driftscope_model::{By, Inventory, Kind, Query, Scope, Secrets};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Site;
use crate::runner::gate::GatedCloud;

const CALLS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadProgress {
    pub done: usize,
    pub running: usize,
    /// Of those running, the ones that only ask who changed something.
    pub asking_who: usize,
}

pub(crate) struct Reads {
    cloud: GatedCloud,
    secrets: Arc<Secrets>,
    tasks: JoinSet<Answer>,
    asked: BTreeSet<Query>,
    busy: BTreeMap<(Scope, Kind), usize>,
    limits: BTreeMap<(Scope, &'static str), Arc<Semaphore>>,
    who_budget: Duration,
    who_deadline: Option<Instant>,
    pub progress: ReadProgress,
}

impl Reads {
    pub fn new(site: &Site, who_budget: Duration) -> Self {
        Self {
            cloud: site.cloud.clone(),
            secrets: site.secrets.clone(),
            tasks: JoinSet::new(),
            asked: BTreeSet::new(),
            busy: BTreeMap::new(),
            limits: BTreeMap::new(),
            who_budget,
            who_deadline: None,
            progress: ReadProgress::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    /// For the answers still to be asked for.
    pub fn use_secrets(&mut self, secrets: Arc<Secrets>) {
        self.secrets = secrets;
    }

    /// The provider's findings can come long after the readers'. That wait is not CloudTrail's.
    pub fn renew_who_budget(&mut self) {
        if self.progress.asking_who == 0 {
            self.who_deadline = None;
        }
    }

    /// Waits for one answer, and takes in all that come before the next round is due. Nothing is lost if it is dropped.
    pub async fn gather(&mut self, inventory: &mut Inventory, next_round: Instant) {
        let mut joined = self.tasks.join_next().await;
        while let Some(answer) = joined {
            self.record(
                answer.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
                inventory,
            );
            joined = tokio::time::timeout_at(next_round, self.tasks.join_next())
                .await
                .unwrap_or(None);
        }
    }

    pub fn start(&mut self, unread: BTreeSet<Query>) {
        let mut lanes: BTreeMap<(Scope, Kind, By), Vec<Query>> = BTreeMap::new();
        for query in unread
            .into_iter()
            .filter(|query| !self.asked.contains(query))
        {
            lanes
                .entry((query.scope.clone(), query.kind, query.by))
                .or_default()
                .push(query);
        }
        for ((scope, kind, by), queries) in lanes {
            // Questions that can share a call wait for the one under way, which may well answer them.
            if kind.batch_size() > 1
                && self
                    .busy
                    .get(&(scope.clone(), kind))
                    .is_some_and(|running| *running > 0)
            {
                continue;
            }
            let deadline = kind.is_trail().then(|| {
                *self
                    .who_deadline
                    .get_or_insert(Instant::now() + self.who_budget)
            });
            let at_once = if kind.is_trail() { 2 } else { CALLS_AT_ONCE };
            let limit = self
                .limits
                .entry((scope.clone(), kind.service()))
                .or_insert_with(|| Arc::new(Semaphore::new(at_once)));
            for batch in queries.chunks(kind.batch_size()) {
                let keys: Vec<_> = batch.iter().map(|query| query.key.clone()).collect();
                let scope = scope.clone();
                let limit = limit.clone();
                *self.busy.entry((scope.clone(), kind)).or_default() += 1;
                let cloud = self.cloud.clone();
                let secrets = self.secrets.clone();
                self.tasks.spawn(async move {
                    let read = async {
                        let _turn = limit.acquire().await;
                        cloud.read(scope.clone(), kind, by, keys.clone()).await
                    };
                    let answer = match deadline {
                        Some(deadline) => tokio::time::timeout_at(deadline, read).await.ok(),
                        None => Some(read.await),
                    };
                    let mut answer = answer.unwrap_or(Answer {
                        scope,
                        kind,
                        by,
                        keys,
                        found: Err(
                            "CloudTrail's time budget ran out; --who-timeout sets it".to_owned()
                        ),
                    });
                    for (_, object) in answer.found.iter_mut().flatten() {
                        *object = secrets.scrub(object);
                    }
                    answer
                });
                self.progress.running += 1;
                self.progress.asking_who += usize::from(kind.is_trail());
            }
            self.asked.extend(queries);
        }
    }

    fn record(&mut self, answer: Answer, inventory: &mut Inventory) {
        self.busy
            .entry((answer.scope.clone(), answer.kind))
            .and_modify(|running| *running -= 1);
        self.progress.done += 1;
        self.progress.running -= 1;
        self.progress.asking_who -= usize::from(answer.kind.is_trail());
        inventory.record(answer);
    }
}

/// Answers from an inventory of its own, in which nothing is old.
pub async fn settle<T>(site: &Site, compute: impl Fn(&Inventory, &RefCell<Misses>) -> T) -> T {
    let mut inventory = Inventory::default();
    let mut reads = Reads::new(site, Duration::ZERO);
    loop {
        let began = Instant::now();
        {
            let misses = RefCell::default();
            let result = compute(&inventory, &misses);
            reads.start(misses.into_inner().unread);
            if reads.is_idle() {
                return result;
            }
        }
        reads.gather(&mut inventory, round_after(began)).await;
    }
}

/// Computing takes at most a third of the time, however many answers trickle in.
pub(crate) fn round_after(began: Instant) -> Instant {
    Instant::now() + (began.elapsed() * 2).max(Duration::from_millis(25))
}
