//! One root module with its state and plan, joined resource by resource.

mod owners;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use driftscope_model::access::Access;
use driftscope_model::inventory::arn_field;
use driftscope_model::value::NULL;
use driftscope_model::{Address, Scope, Secrets, Value, address, text};
use serde::{Deserialize, Serialize};

use self::owners::Owners;
use super::eval::{Declared, Evaluation, Evaluator, Inputs, Origin, World};
use super::hcl::{Block, Config, Files, Place};
use super::masking;
pub use super::masking::Redactions;
use super::moves::Moves;
use super::plan::{Action, Fit, Plan, PlannedChange};
use super::provider::{self, AmbientTags, Provider};
use super::state::{State, Stored};
use super::variables::{Given, Variables};
use crate::Environment;

/// What a stack is built from, apart from its source text. A snapshot stores this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StackInputs {
    pub name: String,
    pub workspace: String,
    /// Where the state came from.
    pub source: String,
    pub state: State,
    pub plan: Option<Plan>,
    pub variables: Variables,
    pub ambient_tags: AmbientTags,
    /// `--region`, for resources that name none.
    pub region: Option<String>,
    /// Who holds the state lock.
    pub lock: Option<String>,
    pub notices: Vec<String>,
    /// In a snapshot, the config and reality of the outputs that cannot be evaluated again from masked values.
    pub evaluated_outputs: BTreeMap<String, (Option<Value>, Option<Value>)>,
}

#[derive(Clone)]
pub struct Resource {
    /// Where the next plan has it.
    pub address: Address,
    /// The address as text, with the key of a deposed object.
    pub label: String,
    pub stored: Option<Stored>,
    pub declared: Option<Declared>,
    /// The configuration was read in full and no longer has it.
    pub dropped: bool,
    /// An `import` or `removed` block covers it, so it is neither created nor destroyed.
    pub handed_over: bool,
    pub change: Option<PlannedChange>,
    pub provider: Arc<Provider>,
    pub scope: Scope,
    /// The account that it lives in, by its ARN or that of its provider's other resources.
    pub account: Option<String>,
}

pub struct Stack {
    pub inputs: StackInputs,
    /// Absent in a snapshot.
    pub directory: Option<PathBuf>,
    /// Its secrets are starred out.
    pub config: Config,
    pub resources: Vec<Resource>,
    pub secrets: Secrets,
    pub provider_version: Vec<u64>,
    /// The digest of each source file as it was on disk.
    pub digests: BTreeMap<String, String>,
    /// `terraform` or `tofu`, and the variable options that it needs, for the commands that are shown.
    pub program: String,
    pub plan_options: Vec<String>,
    by_label: BTreeMap<String, usize>,
    owners: Owners,
    by_type: HashMap<String, Vec<usize>>,
}

impl Resource {
    /// The type, with the `aws_alb*` aliases resolved.
    pub fn type_name(&self) -> &str {
        canonical_type(&self.address.type_name)
    }

    pub fn state(&self) -> &Value {
        self.stored
            .as_ref()
            .map_or(&NULL, |stored| &stored.attributes)
    }

    pub fn id(&self) -> &str {
        self.state()["id"].text()
    }

    pub fn arguments(&self) -> &Value {
        self.declared
            .as_ref()
            .map_or(&NULL, |declared| &declared.arguments)
    }

    pub fn origin(&self, argument: &str) -> Option<&Origin> {
        self.declared
            .as_ref()?
            .origins
            .get(argument)
            .map(Arc::as_ref)
    }

    pub fn sets(&self, argument: &str) -> bool {
        !self.arguments()[argument].is_null()
    }

    pub fn ignores<S: AsRef<str>>(&self, path: &[S]) -> bool {
        let covers = |ignored: &Vec<String>| {
            let steps = ignored
                .iter()
                .filter(|step| *step != "0")
                .map(|step| if step == "tags_all" { "tags" } else { step });
            steps
                .enumerate()
                .all(|(index, step)| path.get(index).is_some_and(|own| own.as_ref() == step))
        };
        self.declared
            .iter()
            .flat_map(|declared| &declared.ignored)
            .any(covers)
    }

    pub fn action(&self) -> Action {
        self.change
            .as_ref()
            .map_or(Action::NoOp, |change| change.action)
    }

    pub fn is_deposed(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| stored.deposed.is_some())
    }

    /// The attributes after the next apply: from the plan, else the arguments. Unknown ids say whose they are.
    pub fn wanted(&self) -> Value {
        let Some(change) = self.change.as_ref().filter(|change| change.after.is_map()) else {
            return self.arguments().clone();
        };
        let mut wanted = change.after.clone();
        for (name, argument) in self
            .arguments()
            .entries()
            .iter()
            .filter(|(name, _)| change.after[name.as_str()].has_unknown())
        {
            wanted.set(name, argument);
        }
        wanted
    }
}

pub fn canonical_type(name: &str) -> &str {
    match name {
        "aws_alb" => "aws_lb",
        "aws_alb_listener" => "aws_lb_listener",
        "aws_alb_listener_rule" => "aws_lb_listener_rule",
        "aws_alb_target_group" => "aws_lb_target_group",
        "aws_alb_target_group_attachment" => "aws_lb_target_group_attachment",
        other => other,
    }
}

fn place_in(world: &mut World, address: &Address, value: Value) {
    world
        .entry(address.without_key())
        .or_default()
        .insert(address.key.clone(), value);
}

impl StackInputs {
    /// The objects that references resolve to: as planned where there is a plan, else as stored.
    fn world(&self, moves: &Moves) -> World {
        let mut world = World::new();
        let refreshed = self.plan.iter().flat_map(|plan| &plan.refreshed);
        for object in self
            .state
            .objects
            .iter()
            .chain(refreshed)
            .filter(|object| object.deposed.is_none())
        {
            place_in(
                &mut world,
                &moves.destination(&object.address),
                object.attributes.clone(),
            );
        }
        for change in self
            .plan
            .iter()
            .flat_map(|plan| &plan.changes)
            .filter(|change| change.deposed.is_none() && change.after.is_map())
        {
            let mut after = change.after.clone();
            for (name, _) in change
                .after
                .entries()
                .iter()
                .filter(|(_, value)| value.is_unknown())
            {
                after.set(name, Value::unknown(&format!("{}.{name}", change.address)));
            }
            place_in(&mut world, &change.address, after);
        }
        world
    }

    fn evaluate(&self, config: &Config, files: &dyn Files) -> (Evaluation, Moves) {
        let run = |moves: &Moves| {
            let inputs = Inputs {
                config,
                files,
                variables: &self.variables.values,
                workspace: &self.workspace,
            };
            Evaluator::new(inputs, &self.world(moves)).run()
        };
        let evaluation = run(&Moves::default());
        let moves = Moves::new(config, &evaluation);
        // Which instances exist decides the moves, and the moves decide what references find.
        let moved = self
            .state
            .objects
            .iter()
            .any(|object| moves.destination(&object.address) != object.address);
        (
            if moved && self.plan.is_none() {
                run(&moves)
            } else {
                evaluation
            },
            moves,
        )
    }

    fn check_plan(&mut self) {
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

impl Stack {
    /// Evaluates the configuration, and masks every secret. `is_read` tells which types have a reader.
    pub fn load(
        mut inputs: StackInputs,
        files: &dyn Files,
        environment: &Environment,
        mut config: Config,
        given: &[Given],
        is_read: fn(&str) -> bool,
    ) -> anyhow::Result<Self> {
        inputs.ambient_tags = AmbientTags::of(environment);
        inputs.check_plan();
        inputs.variables = Variables::load(
            &mut config,
            files,
            environment,
            given,
            inputs.plan.as_ref().map(|plan| &plan.variables),
        )?;
        let (mut evaluation, moves) = inputs.evaluate(&config, files);
        inputs.notices.extend(config.problems.iter().cloned());
        inputs
            .notices
            .extend(gaps_in(&config, &inputs, &evaluation));
        let (secrets, sources) = masking::mask_all(&mut inputs, &config, &mut evaluation, is_read);
        inputs
            .notices
            .iter_mut()
            .for_each(|notice| *notice = secrets.scrub_text(notice));
        let digests = config
            .sources
            .iter()
            .map(|(file, source)| (file.clone(), text::digest(source.as_bytes())))
            .collect();
        if sources != config.sources {
            config = Self::parse_sources(sources, &config.broken);
        }
        Ok(Self {
            secrets,
            digests,
            ..Self::join(inputs, config, evaluation, &moves)
        })
    }

    /// Builds a stack from what was masked before. `arguments` holds those that masked text no longer gives.
    pub fn restore(
        inputs: StackInputs,
        config: Config,
        arguments: &BTreeMap<String, Value>,
    ) -> Self {
        let (mut evaluation, moves) = inputs.evaluate(&config, &crate::hcl::Sources::new());
        for declared in &mut evaluation.resources {
            for (name, value) in arguments
                .get(&declared.address.to_string())
                .into_iter()
                .flat_map(Value::entries)
            {
                declared.arguments.set(name, value);
            }
        }
        Self::join(inputs, config, evaluation, &moves)
    }

    /// The text of a broken file is not kept, but its module must still count as incomplete.
    pub fn parse_sources(mut sources: super::hcl::config::Sources, broken: &[String]) -> Config {
        sources.extend(
            broken
                .iter()
                .map(|file| (file.clone(), "(could not be parsed)".into())),
        );
        let mut config = Config::load(&sources);
        config.sources = sources;
        config
    }

    fn join(inputs: StackInputs, config: Config, evaluation: Evaluation, moves: &Moves) -> Self {
        type Parts = (Option<Stored>, Option<Declared>, Option<PlannedChange>);
        let mut parts: BTreeMap<(Address, Option<String>), Parts> = BTreeMap::new();
        let changes = || {
            inputs
                .plan
                .iter()
                .flat_map(|plan| &plan.changes)
                .filter(|change| !change.address.is_data)
        };
        let planned_moves: HashMap<_, _> = changes()
            .filter_map(|change| Some((change.previous_address.as_ref()?, &change.address)))
            .collect();
        let mut objects: Vec<_> = inputs
            .state
            .objects
            .iter()
            .filter(|object| !object.address.is_data)
            .collect();
        let destination = |object: &Stored| {
            planned_moves
                .get(&object.address)
                .map_or_else(|| moves.destination(&object.address), |&to| to.clone())
        };
        // An object cannot move to an address that is taken, so those that stay are placed first.
        objects.sort_by_cached_key(|object| destination(object) != object.address);
        for object in objects {
            let key = (destination(object), object.deposed.clone());
            let key = if parts.contains_key(&key) {
                (object.address.clone(), key.1)
            } else {
                key
            };
            parts.entry(key).or_default().0 = Some(object.clone());
        }
        for declared in evaluation.resources {
            let key = (declared.address.clone(), None);
            parts.entry(key).or_default().1 = Some(declared);
        }
        for change in changes() {
            parts
                .entry((change.address.clone(), change.deposed.clone()))
                .or_default()
                .2 = Some(change.clone());
        }

        let settings = inputs
            .plan
            .iter()
            .flat_map(|plan| &plan.providers)
            .chain(&evaluation.providers);
        let providers: HashMap<_, _> = settings
            .map(|(key, settings)| {
                (
                    key.as_str(),
                    Arc::new(Provider::from_settings(settings, &inputs.ambient_tags)),
                )
            })
            .collect();
        // With no block, the provider has no default tags; with no HCL, nobody knows.
        let implied = Arc::new(Provider::from_settings(
            &if config.root.complete {
                driftscope_model::object! {}
            } else {
                Value::Null
            },
            &inputs.ambient_tags,
        ));
        let provider_key = |(stored, declared, _): &Parts| {
            let stored = stored
                .as_ref()
                .map(|stored| &stored.provider)
                .filter(|key| !key.is_empty());
            declared
                .as_ref()
                .map(|declared| &declared.provider)
                .or(stored)
                .cloned()
                .unwrap_or_else(|| "aws".to_owned())
        };
        let (mut regions, mut accounts) = (HashMap::new(), HashMap::new());
        for part in parts.values() {
            let state = part.0.as_ref().map_or(&NULL, |stored| &stored.attributes);
            region_of(state).map(|region| {
                regions
                    .entry(provider_key(part))
                    .or_insert(region.to_owned())
            });
            account_of(state).map(|account| {
                accounts
                    .entry(provider_key(part))
                    .or_insert(account.to_owned())
            });
        }

        let resource = |((address, deposed), part): ((Address, Option<String>), Parts)| {
            let key = provider_key(&part);
            let (stored, declared, change) = part;
            let provider = providers.get(key.as_str()).unwrap_or(&implied).clone();
            let state = stored.as_ref().map_or(&NULL, |stored| &stored.attributes);
            let asked = declared
                .as_ref()
                .and_then(|declared| declared.arguments["region"].some_text());
            let region = region_of(state)
                .or(asked)
                .or(provider.region.as_deref())
                .or(regions.get(&key).map(String::as_str));
            let label = deposed.as_ref().map_or_else(
                || address.to_string(),
                |key| format!("{address} (deposed {key})"),
            );
            let certain = config.exists()
                && !evaluation
                    .uncertain
                    .iter()
                    .any(|prefix| address::is_within(&label, prefix));
            Resource {
                dropped: declared.is_none() && deposed.is_none() && certain,
                handed_over: if stored.is_some() {
                    declared.is_none() && moves.forgets(&address)
                } else {
                    moves.imports(&address)
                },
                scope: Scope {
                    access: provider.access.label().into(),
                    region: region.or(inputs.region.as_deref()).unwrap_or("").into(),
                },
                account: account_of(state)
                    .map(str::to_owned)
                    .or_else(|| accounts.get(&key).cloned()),
                address,
                label,
                stored,
                declared,
                change,
                provider,
            }
        };
        let resources: Vec<_> = parts.into_iter().map(resource).collect();
        let mut by_label = BTreeMap::new();
        let mut by_type = HashMap::<_, Vec<_>>::new();
        for (index, resource) in resources.iter().enumerate() {
            by_label.insert(resource.label.clone(), index);
            by_type
                .entry(resource.type_name().to_owned())
                .or_default()
                .push(index);
        }
        let owners = Owners::new(&resources);
        let provider_version = text::version(&config.provider_version().unwrap_or_default());
        let ((secrets, digests, plan_options), program) =
            (Default::default(), "terraform".to_owned());
        Self {
            inputs,
            directory: None,
            config,
            resources,
            secrets,
            provider_version,
            digests,
            program,
            plan_options,
            by_label,
            owners,
            by_type,
        }
    }

    pub fn resource(&self, label: &str) -> Option<&Resource> {
        self.by_label
            .get(label)
            .map(|index| &self.resources[*index])
    }

    /// The indexes of the resource at `prefix`, or of its instances.
    pub fn indexes_within<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = usize> {
        let following = self
            .by_label
            .range(prefix.to_owned()..)
            .take_while(move |(label, _)| label.starts_with(prefix));
        following
            .filter(move |(label, _)| address::is_within(label, prefix))
            .map(|(_, index)| *index)
    }

    pub fn index_of(&self, resource: &Resource) -> usize {
        self.by_label[&resource.label]
    }

    /// Masks the secrets of other stacks too, since the inventory is masked with them all.
    pub fn scrub(&mut self, secrets: &Secrets) {
        for resource in &mut self.resources {
            let stored = resource
                .stored
                .iter_mut()
                .map(|stored| &mut stored.attributes);
            let declared = resource
                .declared
                .iter_mut()
                .map(|declared| &mut declared.arguments);
            let planned = resource
                .change
                .iter_mut()
                .flat_map(|change| [&mut change.before, &mut change.after]);
            stored
                .chain(declared)
                .chain(planned)
                .for_each(|value| *value = secrets.scrub(value));
        }
    }

    /// The resource that is the object with this id or ARN. One that only borrows the id does not count.
    pub fn owner_of(&self, id: &str) -> Option<&Resource> {
        self.owners.owner(&self.resources, id)
    }

    /// The resource of this type with this id or ARN. Objects of different types can share a name.
    pub fn owner_of_type(&self, type_name: &str, id: &str) -> Option<&Resource> {
        self.owners
            .claimants(&self.resources, id)
            .find(|resource| resource.type_name() == type_name)
    }

    pub fn of_type(&self, kind: &str) -> impl Iterator<Item = &Resource> + use<'_> {
        self.by_type
            .get(kind)
            .into_iter()
            .flatten()
            .map(|index| &self.resources[*index])
    }

    pub fn block_of(&self, resource: &Resource) -> Option<&Block> {
        self.config.block_of(&resource.address)
    }

    /// Where the argument is set, else where the resource is declared.
    pub fn place_of(&self, resource: &Resource, argument: &str) -> Option<Place> {
        self.block_of(resource)
            .map(|block| block.place_of(argument).unwrap_or(&block.place).clone())
    }

    pub fn place_of_origin(&self, origin: &Origin) -> Option<Place> {
        let line = self
            .config
            .sources
            .get(&*origin.file)?
            .get(..origin.span.start)?
            .matches('\n')
            .count()
            + 1;
        Some(Place {
            file: origin.file.clone(),
            line,
            span: origin.span.clone(),
        })
    }

    /// The resource whose id an unknown value is, if it is one.
    pub fn awaited(&self, value: &Value) -> Option<&Resource> {
        let Value::Unknown(text) = value else {
            return None;
        };
        self.resource(
            text.strip_suffix(".id")
                .or_else(|| text.strip_suffix(".arn"))?,
        )
    }

    pub fn terraform_version(&self) -> Vec<u64> {
        let StackInputs { plan, state, .. } = &self.inputs;
        text::version(
            plan.as_ref()
                .map_or(&state.terraform_version, |plan| &plan.terraform_version),
        )
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.resources
            .iter()
            .map(|resource| &resource.provider.access)
    }

    /// Evaluates the root outputs with each resource's attributes as `attributes` gives them.
    pub fn outputs(
        &self,
        attributes: impl Fn(usize, &Resource) -> Value,
    ) -> BTreeMap<String, (Value, Arc<Origin>)> {
        let names: Vec<_> = self
            .config
            .root
            .blocks_of("output")
            .map(|output| output.label(0))
            .collect();
        let mut world = World::new();
        if !names.is_empty() {
            let data = self
                .inputs
                .state
                .objects
                .iter()
                .filter(|object| object.address.is_data);
            data.for_each(|object| {
                place_in(&mut world, &object.address, object.attributes.clone())
            });
            let stored = self
                .resources
                .iter()
                .enumerate()
                .filter(|(_, resource)| resource.stored.is_some() && !resource.is_deposed());
            stored.for_each(|(index, resource)| {
                place_in(&mut world, &resource.address, attributes(index, resource))
            });
        }
        let StackInputs {
            variables,
            workspace,
            ..
        } = &self.inputs;
        let files = crate::hcl::Sources::new();
        let mut evaluator = Evaluator::new(
            Inputs {
                config: &self.config,
                files: &files,
                variables: &variables.values,
                workspace,
            },
            &world,
        );
        names
            .into_iter()
            .map(|name| (name.to_owned(), evaluator.root_output(name)))
            .collect()
    }
}

fn region_of(state: &Value) -> Option<&str> {
    let zone = state["availability_zone"]
        .some_text()
        .and_then(|zone| zone.strip_suffix(|c: char| c.is_ascii_lowercase()));
    let zone = zone.filter(|region| region.matches('-').count() == 2);
    state["region"]
        .some_text()
        .or_else(|| arn_field(state["arn"].text(), 3))
        .or_else(|| arn_field(state["id"].text(), 3))
        .or(zone)
}

fn account_of(state: &Value) -> Option<&str> {
    let account = arn_field(state["arn"].text(), 4).or_else(|| state["owner_id"].some_text());
    account
        .filter(|account| account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit()))
}

/// What the user should know about the configuration's gaps.
fn gaps_in(config: &Config, inputs: &StackInputs, evaluation: &Evaluation) -> Vec<String> {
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
    if evaluation.exhausted {
        notices.push(
            "The configuration is past the limit of what is evaluated; the rest of it is unknown."
                .to_owned(),
        );
    }
    if evaluation
        .providers
        .values()
        .any(|settings| provider::access(settings).unknown)
    {
        notices
            .push("A provider's profile or role could not be evaluated, so the default credentials stand in for it.".to_owned());
    }
    notices
}
