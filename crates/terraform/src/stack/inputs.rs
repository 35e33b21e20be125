//! What a stack is built from, and what its configuration evaluates to against that.

use std::collections::BTreeMap;

use driftscope_model::{Address, Value, text};

use crate::eval::{Evaluation, Evaluator, Inputs, Reading, Starring, World, marks};
use crate::forecast::Forecast;
use crate::hcl::{Config, Files};
use crate::moves::Moves;
use crate::plan::{Fit, Plan, PlannedChange};
use crate::provider::AmbientTags;
use crate::state::{State, Stored};
use crate::variables::Variables;
use crate::{login, masking};

/// What a stack is built from, apart from its source text. A snapshot stores this.
#[derive(Clone, Debug, Default)]
pub struct StackInputs {
    pub name: String,
    pub workspace: String,
    /// Where the state came from.
    pub source: String,
    pub state: State,
    pub plan: Option<Plan>,
    /// `None` where the provider plays no part, as in a snapshot that was taken without it.
    pub forecast: Option<Forecast>,
    pub variables: Variables,
    pub ambient_tags: AmbientTags,
    pub ambient_access: crate::AmbientAccess,
    /// `--region`, for resources that name none.
    pub region: Option<String>,
    /// Who holds the state lock.
    pub lock: Option<String>,
    pub notices: Vec<String>,
    /// In a snapshot, the config and reality of the outputs that cannot be evaluated again from masked values.
    pub evaluated_outputs: BTreeMap<String, (Option<Value>, Option<Value>)>,
    pub starring: Starring,
}

pub(super) fn place_in(world: &mut World, address: &Address, value: Value) {
    world
        .entry(address.without_key())
        .or_default()
        .insert(address.key.clone(), value);
}

impl StackInputs {
    /// The changes of the given plan, or with none, those that the provider foresees. Deferred reads are among them.
    pub fn changes(&self) -> impl Iterator<Item = &PlannedChange> {
        let planned = self.plan.iter().flat_map(|plan| &plan.changes);
        let forecast = self.forecast.iter().filter(|_| self.plan.is_none());
        planned.chain(forecast.flat_map(Forecast::changes))
    }

    /// The data sources as they were last read.
    pub fn lookups(&self) -> Vec<&Stored> {
        let stored = self
            .plan
            .as_ref()
            .map_or(&self.state.objects, |plan| &plan.refreshed);
        let again = self.forecast.iter().flat_map(|forecast| &forecast.lookups);
        let all = stored
            .iter()
            .chain(again)
            .filter(|object| object.address.is_data);
        let latest: BTreeMap<_, _> = all.map(|data| (&data.address, data)).collect();
        latest.into_values().collect()
    }

    /// The objects that references resolve to: as the plan or else the provider has them, and otherwise as stored.
    pub(super) fn world(&self, moves: &Moves) -> World {
        let mut world = World::new();
        let forecast = self.forecast.as_ref().filter(|_| self.plan.is_none());
        let refreshed = self.plan.iter().flat_map(|plan| &plan.refreshed);
        let refreshed = refreshed.chain(forecast.iter().flat_map(|it| &it.lookups));
        for object in self.state.objects.iter().chain(refreshed) {
            if object.deposed.is_none() {
                let address = moves.destination(&object.address);
                let attributes = marks::mark_paths(&object.attributes, &object.sensitive);
                place_in(&mut world, &address, attributes);
            }
        }
        for change in self.changes() {
            if change.deposed.is_some() || !change.after.is_map() {
                continue;
            }
            let mut after = change.after.clone();
            for (name, value) in change.after.entries() {
                if value.is_unknown() {
                    after.set(name, Value::unknown(&format!("{}.{name}", change.address)));
                }
            }
            let after = marks::mark_paths(&after, &change.sensitive);
            place_in(&mut world, &change.address, after);
        }
        world
    }

    pub(super) fn evaluate(
        &self,
        config: &Config,
        files: &dyn Files,
        reading: Reading,
    ) -> (Evaluation, Moves) {
        let run = |moves: &Moves| {
            let inputs = Inputs {
                config,
                files,
                variables: &self.variables.values,
                workspace: &self.workspace,
                reading,
            };
            Evaluator::new(inputs, &self.world(moves)).run()
        };
        let evaluation = run(&Moves::default());
        let moves = Moves::in_workspace(config, &evaluation, Some(&self.workspace));
        // Which instances exist decides the moves, and the moves decide what references find.
        let moved = self
            .state
            .objects
            .iter()
            .any(|object| moves.destination(&object.address) != object.address);
        if moved && self.plan.is_none() {
            return (run(&moves), moves);
        }
        (evaluation, moves)
    }

    /// A literal that has been masked since is a secret, stars and all.
    pub fn forget_hidden_literals(&mut self, masked: &Config) {
        let left = masking::starred_literals(masked);
        self.starring.verbatim.retain(|text| left.contains(text));
    }

    /// Labels each provider's login while its settings are in clear. The plan stands in for a block that is not at hand.
    pub(super) fn qualify_logins(&mut self, evaluation: &mut Evaluation) {
        for settings in evaluation.providers.values_mut() {
            login::qualify(settings, &self.name);
        }
        for (key, settings) in self.plan.iter_mut().flat_map(|plan| &mut plan.providers) {
            login::qualify(settings, &self.name);
            let evaluated = evaluation.providers.entry(key.clone());
            evaluated.or_insert_with(|| settings.clone());
        }
    }

    pub(super) fn check_plan(&mut self) {
        let Some(plan) = &self.plan else { return };
        if plan.errored {
            self.notices.push(
                "Terraform stopped with an error while making the plan, so the plan is partial."
                    .to_owned(),
            );
        }
        match plan.fit(&self.state) {
            Fit::Current => {}
            Fit::Older => self.notices.push(
                "The plan is older than the state: something was applied since. Make a new plan."
                    .to_owned(),
            ),
            Fit::Foreign => {
                self.notices
                    .push("The plan does not belong to this state, and was left out. Check --plan and the workspace.".to_owned());
                self.plan = None;
            }
        }
    }
}

/// What the user should know about the configuration's gaps.
pub(super) fn gaps_in(
    config: &Config,
    inputs: &StackInputs,
    evaluation: &Evaluation,
) -> Vec<String> {
    let mut notices = Vec::new();
    let variables = &inputs.variables;
    if !config.exists() && config.problems.is_empty() {
        notices.push(
            "No Terraform configuration is here, so only state and AWS are compared. Use --chdir to name its directory."
                .to_owned(),
        );
    }
    if !variables.unloaded.is_empty() {
        let files = text::listed(&variables.unloaded);
        notices.push(format!("Not loaded: {files}. Choose with --var-file (/dev/null for none); until then nothing is applied."));
    }
    let declared = config
        .root
        .blocks_of("variable")
        .filter(|variable| variable.body.attribute("default").is_none());
    let missing: Vec<_> = declared
        .map(|variable| variable.label(0))
        .filter(|name| !variables.values.contains_key(*name))
        .collect();
    if !missing.is_empty() {
        notices.push(format!(
            "No value for {}, so what depends on it is unknown. Use --var or --var-file.",
            text::listed(missing.iter().map(|name| format!("var.{name}")))
        ));
    }
    for limit in &evaluation.passed {
        notices.push(format!(
            "The configuration is past the limit of {limit}; what lies beyond it is unknown."
        ));
    }
    for (key, settings) in &evaluation.providers {
        let names = login::unevaluated(settings);
        if !names.is_empty() {
            notices.push(format!(
                "The {} of provider {key} could not be evaluated, so its resources are not checked.",
                text::listed(names)
            ));
        }
    }
    notices
}
