//! Evaluates the code, asks about what it says, and evaluates it again with the answers, until nothing moves.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use driftscope_model::Address;
use driftscope_model::text::listed;

use super::memo::Memo;
use super::settings::Configuration;
use super::{Forecast, Inquiry, Outcome, Plugin, Sighting, Ticket, lifecycle};
use crate::Resource;
use crate::eval::Declared;
use crate::hcl::{Config, Files};
use crate::stack::{Clear, Unmasked};

/// How far one batch of answers is followed through resources that need no new answer.
const MOST_PASSES: usize = 64;

/// It holds the stack's secrets in clear, because the provider needs them. What it hands out is masked like a plan.
pub struct Forecaster {
    stack: Unmasked,
    files: Arc<dyn Files + Send + Sync>,
    plugin: Arc<dyn Plugin>,
    has_reader: fn(&str) -> bool,
    doubted: HashSet<String>,
    memo: Memo,
    /// `None` when the forecast has moved since the code was evaluated.
    scene: Option<Scene>,
}

/// The code as it evaluates against the forecast so far.
pub(super) struct Scene {
    pub resources: Vec<Resource>,
    lookups: Vec<Declared>,
    pub stored_lookups: HashSet<Address>,
    pub configurations: HashMap<String, Configuration>,
    pub creating_first: BTreeSet<String>,
}

/// One walk over the stack, which makes the next forecast from the last.
pub(super) struct Pass<'a> {
    pub scene: &'a Scene,
    pub config: &'a Config,
    pub plugin: &'a dyn Plugin,
    pub has_reader: fn(&str) -> bool,
    pub has_plan: bool,
    pub doubted: &'a HashSet<String>,
    pub memo: &'a mut Memo,
    pub last: &'a Forecast,
    /// The addresses of the data sources that `last` defers.
    pub deferred: &'a BTreeSet<String>,
    pub next: Forecast,
    /// The data sources that could not be read, by the reason.
    pub stale_lookups: BTreeMap<String, Vec<String>>,
}

fn is_aws(address: &Address) -> bool {
    address.type_name.starts_with("aws_")
}

/// Whether references resolve alike against both.
fn is_same_world(a: &Forecast, b: &Forecast) -> bool {
    let objects = |forecast: &'_ Forecast| {
        let live = forecast
            .opinions
            .values()
            .map(|it| (it.sighting == Sighting::Gone, it.live.clone()));
        let planned = forecast
            .changes()
            .map(|it| (it.action.writes(), it.after.clone()));
        let read = forecast
            .lookups
            .iter()
            .map(|it| (true, it.attributes.clone()));
        Vec::from_iter(live.chain(planned).chain(read))
    };
    a.opinions.keys().eq(b.opinions.keys()) && objects(a) == objects(b)
}

impl Forecaster {
    pub fn new(
        mut stack: Unmasked,
        files: Arc<dyn Files + Send + Sync>,
        plugin: Arc<dyn Plugin>,
        has_reader: fn(&str) -> bool,
    ) -> Self {
        stack.inputs.forecast = Some(Forecast::default());
        Self {
            stack,
            files,
            plugin,
            has_reader,
            doubted: HashSet::new(),
            memo: Memo::default(),
            scene: None,
        }
    }

    /// Has the provider look at a resource of a type that has a reader.
    pub fn doubt(&mut self, label: String) {
        self.doubted.insert(label);
    }

    pub fn record(&mut self, ticket: &Ticket, outcome: Result<Outcome, String>) {
        self.memo.record(ticket, outcome);
    }

    /// Takes the answers so far into the forecast. Gives the stack with it if it has moved, and the questions to put now.
    pub fn advance(&mut self) -> (Option<Unmasked>, Vec<(Ticket, Arc<Inquiry>)>) {
        let mut has_moved = false;
        for _ in 0..MOST_PASSES {
            let scene = self.scene.take().unwrap_or_else(|| self.evaluate());
            let last = self.stack.inputs.forecast.take().unwrap_or_default();
            let next = self.pass(&scene, &last);
            let is_still = is_same_world(&last, &next);
            has_moved |= !is_still || last.notices != next.notices;
            self.stack.inputs.forecast = Some(next);
            // A given plan is what references resolve against, so the code need not be evaluated again.
            if is_still || self.stack.inputs.plan.is_some() {
                self.scene = Some(scene);
                break;
            }
        }
        (
            has_moved.then(|| self.stack.clone()),
            self.memo.take_unsent(),
        )
    }

    fn evaluate(&self) -> Scene {
        let Clear {
            resources,
            mut lookups,
            providers: blocks,
        } = self.stack.evaluate(&*self.files);
        lookups.retain(|data| is_aws(&data.address));
        let managed = resources.iter().filter(|it| is_aws(&it.address));
        let keys = managed.map(Resource::provider_key);
        let keys = keys.chain(lookups.iter().map(|data| data.provider.as_str()));
        let stack = (&self.stack.inputs, &self.stack.config);
        let stored = self.stack.inputs.state.objects.iter().map(|it| &it.address);
        Scene {
            configurations: Configuration::of_all(&*self.plugin, stack, &blocks, &resources, keys),
            creating_first: lifecycle::creating_first(&self.stack.config, &resources),
            stored_lookups: stored.filter(|it| it.is_data).cloned().collect(),
            resources,
            lookups,
        }
    }

    fn pass(&mut self, scene: &Scene, last: &Forecast) -> Forecast {
        self.memo.start_pass();
        let deferred = last.deferred.iter().map(|it| it.address.to_string());
        let mut pass = Pass {
            scene,
            config: &self.stack.config,
            plugin: &*self.plugin,
            has_reader: self.has_reader,
            has_plan: self.stack.inputs.plan.is_some(),
            doubted: &self.doubted,
            memo: &mut self.memo,
            last,
            deferred: &deferred.collect(),
            next: Forecast::default(),
            stale_lookups: BTreeMap::new(),
        };
        for data in &scene.lookups {
            pass.visit_lookup(data);
        }
        for resource in scene.resources.iter().filter(|it| is_aws(&it.address)) {
            pass.visit_resource(resource);
        }
        for (why, labels) in &pass.stale_lookups {
            let labels = listed(labels);
            let notice =
                format!("State's values stand in for {labels}, which could not be read: {why}.");
            pass.next.notices.push(notice);
        }
        pass.next
    }
}
