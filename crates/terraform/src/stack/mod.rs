//! One root module with its state and plan, joined resource by resource.

pub mod effects;
mod inputs;
mod join;
mod original;
mod owners;
mod resource;
mod setting;
mod unmasked;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use driftscope_model::access::Access;
use driftscope_model::{Key, Secrets, Value, address, text};

pub use self::inputs::StackInputs;
use self::inputs::{gaps_in, place_in};
pub(crate) use self::join::region_of;
pub(crate) use self::original::plain_path;
use self::original::{Original, Recorder};
use self::owners::Owners;
pub use self::resource::{Resource, canonical_type};
pub use self::setting::{Flags, OtherEnvironment, Setting};
pub(crate) use self::unmasked::Clear;
pub use self::unmasked::Unmasked;
use crate::eval::{Evaluation, Evaluator, Inputs, Origin, Reading, World};
use crate::hcl::{Block, Config, Files, Place, Sources};
use crate::masking::Discovery;
pub use crate::masking::{AllowList, Quotable};
use crate::moves::Moves;
use crate::variables::Given;
use crate::{Environment, masking, provider};

#[derive(Clone)]
pub struct Stack {
    pub inputs: StackInputs,
    /// Absent in a snapshot.
    pub directory: Option<PathBuf>,
    /// Its secrets are starred out.
    pub config: Config,
    pub resources: Vec<Resource>,
    /// Addresses under which instances may exist that could not be worked out.
    pub uncertain: Vec<String>,
    pub secrets: Secrets,
    pub provider_version: Vec<u64>,
    /// The digest of each source file as it was on disk.
    pub digests: BTreeMap<String, String>,
    /// `terraform` or `tofu`, and the variable options that it needs, for the commands that are shown.
    pub program: String,
    pub plan_options: Vec<String>,
    pub setting: Setting,
    /// Each provider's settings but its credentials, under the name that `restore` takes them by.
    pub providers: BTreeMap<String, Value>,
    /// The keys of the instances of each resource and module call, where they are known.
    pub instances: BTreeMap<String, Vec<Key>>,
    /// Where each `count` and `for_each` came from.
    pub placing: Vec<Arc<Origin>>,
    /// Absent in a snapshot.
    original: Option<Arc<Original>>,
    memo: Arc<effects::Memo>,
    by_label: BTreeMap<String, usize>,
    owners: Owners,
    accesses: OnceLock<Vec<Access>>,
    by_type: HashMap<String, Vec<usize>>,
}

/// A name for a provider's block that no resource has.
fn provider_label(key: &str) -> String {
    format!("provider {key}")
}

impl Stack {
    /// Evaluates the configuration, and masks every secret. `is_read` tells which types have a reader.
    pub fn load(
        inputs: StackInputs,
        files: &dyn Files,
        environment: &Environment,
        config: Config,
        given: &[Given],
        is_read: fn(&str) -> bool,
    ) -> anyhow::Result<Self> {
        let unmasked = Unmasked::new(inputs, files, environment, config, given)?;
        Ok(Self::mask(unmasked, files, is_read))
    }

    pub fn mask(unmasked: Unmasked, files: &dyn Files, is_read: fn(&str) -> bool) -> Self {
        let Unmasked {
            mut inputs,
            mut config,
        } = unmasked;
        let files = Recorder::new(files);
        let clear = |secrets: &Secrets| inputs.evaluate(&config, &files, Reading::Clear(secrets));
        let (mut evaluation, mut moves) = clear(&Secrets::default());
        let mut found = Discovery::new(&inputs, &config, &evaluation);
        if let Some(secrets) = found.unmarked(&evaluation) {
            (evaluation, moves) = clear(secrets);
            found = Discovery::new(&inputs, &config, &evaluation);
        }
        inputs.qualify_logins(&mut evaluation);
        inputs.notices.extend(config.problems.iter().cloned());
        inputs
            .notices
            .extend(gaps_in(&config, &inputs, &evaluation));
        let original = files.into_original(&config, &inputs.variables);
        let (secrets, sources) = found.mask_all(&mut inputs, &config, &mut evaluation, is_read);
        for notice in &mut inputs.notices {
            *notice = secrets.scrub_text(notice);
        }
        let digests = config
            .sources
            .iter()
            .chain(original.read.documents())
            .map(|(file, source)| (file.clone(), text::digest(source.as_bytes())))
            .collect();
        inputs.starring.verbatim = masking::starred_literals(&config);
        if sources != config.sources {
            config = Self::parse_sources(sources, &config.broken);
            inputs.forget_hidden_literals(&config);
        }
        Self {
            secrets,
            digests,
            original: Some(Arc::new(original)),
            ..Self::join(inputs, config, evaluation, &moves)
        }
    }

    /// Builds a stack from what was masked before. `arguments` holds those that masked text no longer gives.
    pub fn restore(
        inputs: StackInputs,
        config: Config,
        arguments: &BTreeMap<String, Value>,
    ) -> Self {
        let (mut evaluation, moves) =
            inputs.evaluate(&config, &Sources::new(), Reading::Masked(&inputs.starring));
        for declared in &mut evaluation.resources {
            let Some(saved) = arguments.get(&declared.address.to_string()) else {
                continue;
            };
            for (name, value) in saved.entries() {
                if value.is_null() {
                    declared.arguments.remove(name);
                    declared.origins.remove(name);
                } else {
                    declared.arguments.set(name, value);
                }
            }
        }
        for (key, settings) in &mut evaluation.providers {
            if let Some(saved) = arguments.get(&provider_label(key)) {
                *settings = saved.clone();
            }
        }
        Self::join(inputs, config, evaluation, &moves)
    }

    /// The text of a broken file is not kept, but its module must still count as incomplete.
    pub fn parse_sources(mut sources: Sources, broken: &[String]) -> Config {
        sources.extend(
            broken
                .iter()
                .map(|file| (file.clone(), "(could not be parsed)".into())),
        );
        let mut config = Config::load(&sources);
        config.sources = sources;
        config
    }

    fn join(
        inputs: StackInputs,
        config: Config,
        mut evaluation: Evaluation,
        moves: &Moves,
    ) -> Self {
        let providers = (evaluation.providers.iter())
            .map(|(key, settings)| (provider_label(key), provider::without_credentials(settings)))
            .collect();
        let instances = std::mem::take(&mut evaluation.instances);
        let placing = std::mem::take(&mut evaluation.placing);
        let uncertain = evaluation.uncertain.clone();
        let resources = join::resources(&inputs, &config, evaluation, moves);
        let mut by_label = BTreeMap::new();
        let mut by_type: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, resource) in resources.iter().enumerate() {
            by_label.insert(resource.label.clone(), index);
            by_type
                .entry(resource.type_name().to_owned())
                .or_default()
                .push(index);
        }
        Self {
            provider_version: text::version(&config.provider_version().unwrap_or_default()),
            owners: Owners::new(&resources),
            accesses: OnceLock::new(),
            inputs,
            directory: None,
            config,
            resources,
            uncertain,
            secrets: Secrets::default(),
            digests: BTreeMap::new(),
            program: "terraform".to_owned(),
            plan_options: Vec::new(),
            setting: Setting::default(),
            providers,
            instances,
            placing,
            original: None,
            memo: Arc::default(),
            by_label,
            by_type,
        }
    }

    /// Takes over what was found out about the same stack's surroundings after it was loaded.
    pub fn take_place_of(&mut self, earlier: &Self) {
        self.inputs.notices = earlier.inputs.notices.clone();
        self.directory = earlier.directory.clone();
        self.digests = earlier.digests.clone();
        self.program = earlier.program.clone();
        self.plan_options = earlier.plan_options.clone();
        self.setting = earlier.setting.clone();
        if earlier.config.root.downloaded {
            self.config.mark_downloaded();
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
            if let Some(stored) = &mut resource.stored {
                stored.attributes = secrets.scrub(&stored.attributes);
            }
            if let Some(declared) = &mut resource.declared {
                declared.arguments = secrets.scrub(&declared.arguments);
            }
            if let Some(change) = &mut resource.change {
                change.before = secrets.scrub(&change.before);
                change.after = secrets.scrub(&change.after);
            }
            if let Some(opinion) = &mut resource.opinion {
                for object in Arc::make_mut(opinion).objects_mut() {
                    *object = secrets.scrub(object);
                }
            }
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

    pub fn of_type(&self, type_name: &str) -> impl Iterator<Item = &Resource> + use<'_> {
        self.by_type
            .get(type_name)
            .into_iter()
            .flatten()
            .map(|index| &self.resources[*index])
    }

    /// Where one of its files can be opened. A snapshot's cannot.
    pub fn path_of(&self, file: &str) -> Option<PathBuf> {
        let copy = self.setting.copies.get(file).cloned();
        copy.or_else(|| Some(self.directory.as_ref()?.join(file)))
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
        self.config.place(&origin.file, &origin.span)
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

    /// Each login once. Its files are found from `directory`, so that must have been set.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        let located = || {
            let resources = self.resources.iter();
            let used: BTreeSet<_> = resources.map(|it| &it.provider.access).collect();
            let directory = self.directory.clone().unwrap_or_default();
            let locate = |access: &Access| access.clone().run_in(&directory);
            used.into_iter().map(locate).collect()
        };
        self.accesses.get_or_init(located).iter()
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
        if names.is_empty() {
            return BTreeMap::new();
        }
        let mut world = World::new();
        for object in &self.inputs.state.objects {
            if object.address.is_data {
                place_in(&mut world, &object.address, object.attributes.clone());
            }
        }
        for (index, resource) in self.resources.iter().enumerate() {
            if resource.stored.is_some() && !resource.is_deposed() {
                place_in(&mut world, &resource.address, attributes(index, resource));
            }
        }
        let StackInputs {
            variables,
            workspace,
            ..
        } = &self.inputs;
        let files = Sources::new();
        let mut evaluator = Evaluator::new(
            Inputs {
                config: &self.config,
                files: &files,
                variables: &variables.values,
                workspace,
                reading: Reading::Masked(&self.inputs.starring),
            },
            &world,
        );
        names
            .into_iter()
            .map(|name| (name.to_owned(), evaluator.root_output(name)))
            .collect()
    }
}
