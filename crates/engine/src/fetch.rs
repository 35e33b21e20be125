//! Fetches what a computation asks for, in batches and side by side, and runs it again as answers come in.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use driftscope_model::inventory::{Answer, Misses};
use driftscope_model::{By, Inventory, Kind, Query, Scope};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Site;

const CALLS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadProgress {
    pub done: usize,
    pub running: usize,
    /// Of those running, the ones that only ask who changed something.
    pub asking_who: usize,
}

struct Reads<'a> {
    site: &'a Site,
    tasks: JoinSet<Answer>,
    asked: BTreeSet<Query>,
    busy: BTreeMap<(Scope, Kind), usize>,
    limits: BTreeMap<(Scope, &'static str), Arc<Semaphore>>,
    who_budget: Duration,
    who_deadline: Option<Instant>,
    progress: ReadProgress,
}

impl Reads<'_> {
    fn start(&mut self, unread: BTreeSet<Query>) {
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
                let cloud = self.site.cloud.clone();
                let secrets = self.site.secrets.clone();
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

/// `on_round` gets each result but the last. With no site there is only one round.
pub async fn settle<T>(
    site: Option<&Site>,
    inventory: &mut Inventory,
    who_budget: Duration,
    compute: impl Fn(&Inventory, &RefCell<Misses>) -> T,
    mut on_round: impl FnMut(T, &Inventory, ReadProgress),
) -> T {
    let Some(site) = site else {
        return compute(inventory, &RefCell::default());
    };

    let mut reads = Reads {
        site,
        tasks: JoinSet::new(),
        asked: BTreeSet::new(),
        busy: BTreeMap::new(),
        limits: BTreeMap::new(),
        who_budget,
        who_deadline: None,
        progress: ReadProgress::default(),
    };
    loop {
        let began = Instant::now();
        {
            let misses = RefCell::default();
            let result = compute(inventory, &misses);
            reads.start(misses.into_inner().unread);
            if reads.tasks.is_empty() {
                return result;
            }
            on_round(result, inventory, reads.progress);
        }
        // Computing takes at most a third of the time, however many answers trickle in.
        let next_round = Instant::now() + (began.elapsed() * 2).max(Duration::from_millis(25));
        let mut joined = reads.tasks.join_next().await;
        while let Some(answer) = joined {
            reads.record(
                answer.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
                inventory,
            );
            joined = tokio::time::timeout_at(next_round, reads.tasks.join_next())
                .await
                .unwrap_or(None);
        }
    }
}
