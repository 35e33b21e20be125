//! Finds a stack's secrets and masks them in its state, plan, variables and source text.

mod allowed;
mod likely;
mod pieces;
mod quotes;
mod redactions;

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::secrets::{self, Secrets, is_secret_name};
use driftscope_model::{Address, Value};

pub use self::allowed::AllowList;
pub use self::quotes::Quotable;
use self::redactions::Redactions;
use crate::eval::{Declared, Derivation, Evaluation, Starring, is_sensitive, marks};
use crate::hcl::{Config, Expr, Sources};
use crate::stack::StackInputs;
use crate::state::Path;

/// The blocks that are compared as whole rules, which a token on one side alone would set apart.
const RULE_BLOCKS: [&str; 3] = ["ingress", "egress", "route"];

fn learn_marked(secrets: &mut Secrets, value: &Value, paths: &[Path]) {
    for path in paths {
        secrets.learn(value.at(path));
    }
    value.each_leaf("", &mut |key, leaf| {
        if is_secret_name(key) {
            secrets.learn(leaf);
        }
    });
}

/// What becomes of a list that is marked as a whole.
#[derive(Clone, Copy, PartialEq)]
enum MarkedList {
    Masked,
    /// For types whose blocks are taken apart later. Terraform marks a whole set for one secret member, and its ports
    /// and protocols must stay readable.
    Readable,
}

/// An unknown that says whose id it will be, and nothing else.
fn is_awaited(value: &Value) -> bool {
    matches!(value, Value::Unknown(text) if text.ends_with(".id") || text.ends_with(".arn"))
}

fn mask(secrets: &Secrets, value: &Value, paths: &[Path], lists: MarkedList) -> Value {
    let mut masked = secrets.scrub(value);
    let tags = paths
        .iter()
        .filter(|path| path.first().is_some_and(|first| first == "tags"));
    let copies: Vec<Path> = tags
        .map(|path| [&["tags_all".to_owned()], &path[1..]].concat())
        .collect();
    for path in paths.iter().chain(&copies) {
        let Some(slot) = masked.at_mut(path) else {
            continue;
        };
        if slot.is_list() && lists == MarkedList::Readable {
            continue;
        }
        let is_plain = |leaf: &Value| secrets::is_aws_name(leaf.text()) || is_awaited(leaf);
        *slot = slot.map_leaves(&|_, leaf| (!is_plain(leaf)).then(|| secrets::conceal(leaf)));
    }
    masked
}

/// The path in every member of each list on its way, since state may hold the members in another order.
fn in_every_member(value: &Value, path: &[String], lists: MarkedList) -> Vec<Path> {
    let Some((step, rest)) = path.split_first() else {
        return vec![Path::new()];
    };
    let mut below = Vec::new();
    if value.is_list() {
        // JSON writes a single block as a map, with no position.
        let rest = if step.parse::<usize>().is_ok() {
            rest
        } else {
            path
        };
        if lists == MarkedList::Masked || !rest.is_empty() {
            let members = value.items().iter().enumerate();
            below.extend(members.map(|(index, member)| (index.to_string(), member, rest)));
        }
    } else if lists == MarkedList::Masked || !RULE_BLOCKS.contains(&step.as_str()) {
        let entry = value.entries().get(step);
        below.extend(entry.map(|entry| (step.clone(), entry, rest)));
    }
    let mut paths = Vec::new();
    for (step, inner, rest) in below {
        for tail in in_every_member(inner, rest, lists) {
            paths.push([vec![step.clone()], tail].concat());
        }
    }
    paths
}

/// The paths of the attributes that are secret in any object of the type, though their names do not tell.
fn secret_attributes(address: &Address, object: &Value) -> Vec<Path> {
    let names = secrets::secret_attributes(&address.type_name, object).iter();
    let present = names.filter(|name| !object[**name].is_null());
    present.map(|name| vec![(*name).to_owned()]).collect()
}

/// All that was found to be secret, before anything is masked.
#[derive(Default)]
pub struct Discovery {
    secrets: Secrets,
    /// What is itself used as a secret. The others include whatever stands beside one in a marked collection.
    used: Secrets,
    redactions: Redactions,
    /// The sensitive paths of each resource, as state and plan have them.
    marked: BTreeMap<Address, Vec<Path>>,
    /// The same by the configuration, whose lists have their own order.
    derived: BTreeMap<Address, BTreeSet<Path>>,
}

impl Discovery {
    pub fn new(inputs: &StackInputs, config: &Config, evaluation: &Evaluation) -> Self {
        let mut found = Self::default();
        found.search_state_and_plan(inputs);
        found.search_forecast(inputs, evaluation);
        found.search_names(config, evaluation);
        for declared in &evaluation.resources {
            found.search_resource(config, evaluation, declared);
        }
        found.redactions.add_declared(config, &mut found.secrets);
        found
    }

    /// The secrets, if a variable or a local that has no mark holds one. What is made from that needs the mark too.
    pub fn unmarked(&self, evaluation: &Evaluation) -> Option<&Secrets> {
        let is_found = evaluation.named.iter().any(|text| self.used.contains(text));
        is_found.then_some(&self.used)
    }

    fn learn_object(&mut self, address: &Address, value: &Value, paths: &[Path]) {
        let paths = [paths, &secret_attributes(address, value)].concat();
        learn_marked(&mut self.secrets, value, &paths);
        let marked = self.marked.entry(address.clone()).or_default();
        marked.extend(paths);
        marked.sort();
        marked.dedup();
    }

    fn search_state_and_plan(&mut self, inputs: &StackInputs) {
        let refreshed = inputs.plan.iter().flat_map(|plan| &plan.refreshed);
        for object in inputs.state.objects.iter().chain(refreshed) {
            self.learn_object(&object.address, &object.attributes, &object.sensitive);
        }
        if let Some(plan) = &inputs.plan {
            for change in plan.changes.iter().chain(&plan.drift) {
                self.learn_object(&change.address, &change.before, &change.sensitive);
                self.learn_object(&change.address, &change.after, &change.sensitive);
            }
            for name in &plan.sensitive_variables {
                if let Some(value) = plan.variables.get(name) {
                    self.secrets.learn(value);
                }
            }
        }
        for output in inputs.state.outputs.values() {
            if output.sensitive && !output.value.is_map() {
                self.secrets.learn(&output.value);
            }
        }
    }

    /// The provider's schema tells of secrets that older versions of Terraform leave unmarked in state.
    fn search_forecast(&mut self, inputs: &StackInputs, evaluation: &Evaluation) {
        let Some(forecast) = &inputs.forecast else {
            return;
        };
        let mut objects = Vec::new();
        for opinion in forecast.opinions.values() {
            objects.extend(opinion.objects().map(|value| (&opinion.address, value)));
        }
        let stored = inputs.state.objects.iter().filter(|it| !it.address.is_data);
        objects.extend(stored.map(|it| (&it.address, &it.attributes)));
        let declared = evaluation.resources.iter();
        objects.extend(declared.map(|it| (&it.address, &it.arguments)));
        for (address, value) in objects {
            if let Some(schema) = forecast.schemas.get(&address.type_name) {
                self.learn_object(address, value, &schema.sensitive_paths(value));
            }
        }
        for lookup in &forecast.lookups {
            self.learn_object(&lookup.address, &lookup.attributes, &lookup.sensitive);
        }
        for change in &forecast.deferred {
            self.learn_object(&change.address, &change.after, &change.sensitive);
        }
    }

    fn search_names(&mut self, config: &Config, evaluation: &Evaluation) {
        for (value, origin) in &evaluation.sensitive {
            // An output that is a whole resource is sensitive for one of its attributes.
            let is_output =
                matches!(&origin.step, Derivation::Named { name, .. } if !name.starts_with("var."));
            if !is_output || !value.any(&Value::is_map) {
                self.secrets.learn(value);
            }
            if value.scalar().is_some() {
                self.used.learn(value);
            }
            for part in &origin.parts {
                self.redactions.add_origin(config, part, value);
            }
        }
        for key in &evaluation.marked_keys {
            self.secrets.learn_key(key);
        }
        for (key, paths) in &evaluation.marked_settings {
            if let Some(settings) = evaluation.providers.get(key) {
                learn_marked(&mut self.secrets, settings, paths);
            }
        }
    }

    fn search_resource(&mut self, config: &Config, evaluation: &Evaluation, declared: &Declared) {
        let Declared {
            address, arguments, ..
        } = declared;
        self.learn_object(address, arguments, &[]);
        let mut derived = evaluation.marked.get(address).cloned().unwrap_or_default();
        let marked = &self.marked[address];
        learn_marked(&mut self.secrets, arguments, marked);
        learn_marked(&mut self.secrets, arguments, &derived);
        learn_marked(&mut self.used, arguments, &[]);
        for (name, origin) in &declared.origins {
            let value = &arguments[name.as_str()];
            let path = vec![name.clone()];
            // What flows from a sensitive variable was starred out where the variable is set.
            let is_marked_here =
                marked.contains(&path) && !origin.is_sensitive() && !value.is_list();
            if is_secret_name(name) || is_marked_here {
                self.redactions.add_origin(config, origin, value);
                if value.scalar().is_some() {
                    self.used.learn(value);
                }
            }
            // An unknown has no mark, but what state holds in its place may have been made from a secret.
            if value.has_unknown() && origin.is_sensitive() {
                let is_open = |part: &Value| part.is_unknown() && !is_awaited(part);
                let unknown = marks::paths_where(value, &is_open).into_iter();
                derived.extend(unknown.map(|rest| [path.clone(), rest].concat()));
            }
        }
        if let Some(settings) = evaluation.providers.get(&declared.provider) {
            let paths = evaluation.marked_settings.get(&declared.provider);
            let settings = marks::mark_paths(settings, paths.map_or(&[], Vec::as_slice));
            let tags = &settings["default_tags"].block()["tags"];
            for rest in marks::split(tags).1 {
                derived.push([vec!["tags_all".to_owned()], rest].concat());
            }
        }
        self.derived
            .insert(address.clone(), derived.into_iter().collect());
    }

    /// Masks everything in place, and returns the secrets with the masked source text.
    pub fn mask_all(
        self,
        inputs: &mut StackInputs,
        config: &Config,
        evaluation: &mut Evaluation,
        is_read: fn(&str) -> bool,
    ) -> (Secrets, Sources) {
        let secrets = self.secrets.sealed();
        let sources = self.redactions.apply(config, &secrets);
        let mask_resource = |address: &Address, value: &mut Value| {
            let lists = if is_read(&address.type_name) {
                MarkedList::Readable
            } else {
                MarkedList::Masked
            };
            let mut paths = self.marked.get(address).cloned().unwrap_or_default();
            for path in self.derived.get(address).into_iter().flatten() {
                paths.extend(in_every_member(value, path, lists));
            }
            if lists == MarkedList::Masked {
                *value = likely::conceal(value);
            }
            *value = mask(&secrets, value, &paths, lists);
        };
        if let Some(forecast) = &mut inputs.forecast {
            for (address, value) in forecast.objects_mut() {
                mask_resource(&address, value);
            }
            forecast.reword(|text| secrets.scrub_text(text));
        }
        for object in &mut inputs.state.objects {
            mask_resource(&object.address, &mut object.attributes);
            object.private.clear();
        }
        let quotable = Quotable::of(&sources);
        for declared in &mut evaluation.resources {
            mask_resource(&declared.address, &mut declared.arguments);
            declared.arguments = quotable.cut(&declared.arguments);
        }
        for (key, settings) in &mut evaluation.providers {
            let paths = evaluation.marked_settings.get(key);
            let masked = mask(
                &secrets,
                settings,
                paths.map_or(&[], Vec::as_slice),
                MarkedList::Masked,
            );
            // The other settings choose the credentials, so they stay usable.
            settings.update("default_tags", |_| quotable.cut(&masked["default_tags"]));
        }
        if let Some(plan) = &mut inputs.plan {
            for object in &mut plan.refreshed {
                mask_resource(&object.address, &mut object.attributes);
            }
            for change in plan.changes.iter_mut().chain(&mut plan.drift) {
                mask_resource(&change.address, &mut change.before);
                mask_resource(&change.address, &mut change.after);
            }
            plan.variables.clear();
            for settings in plan.providers.values_mut() {
                *settings = secrets.scrub(settings);
            }
        }
        mask_outputs(inputs, evaluation, &secrets);
        mask_variables(inputs, config, &secrets);
        (secrets, sources)
    }
}

/// An output with a marked part is masked whole, as Terraform demands of a root output.
fn mask_outputs(inputs: &mut StackInputs, evaluation: &Evaluation, secrets: &Secrets) {
    let is_secret = |name: &String| {
        let paths = evaluation.marked_outputs.get(name);
        is_secret_name(name) || paths.is_some_and(|paths| !paths.is_empty())
    };
    let whole = [Path::new()];
    for (name, output) in &mut inputs.state.outputs {
        output.sensitive |= is_secret(name);
        let paths = if output.sensitive { &whole[..] } else { &[] };
        output.value = mask(secrets, &output.value, paths, MarkedList::Masked);
    }
    for (name, change) in inputs.plan.iter_mut().flat_map(|plan| &mut plan.outputs) {
        let paths = if is_secret(name) {
            &whole[..]
        } else {
            &change.sensitive
        };
        for value in [&mut change.before, &mut change.after] {
            *value = mask(secrets, value, paths, MarkedList::Masked);
        }
    }
}

fn mask_variables(inputs: &mut StackInputs, config: &Config, secrets: &Secrets) {
    for (name, value) in &mut inputs.variables.values {
        let declared = config.root.block(&format!("variable.{name}"));
        *value = if declared.is_none_or(is_sensitive) {
            secrets::conceal(value)
        } else {
            secrets.scrub(value)
        };
    }
}

/// The literals of a configuration that have a run of stars.
pub fn starred_literals(config: &Config) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for module in config.modules() {
        for attribute in module.all_attributes() {
            let parts = attribute.value.descendants().into_iter();
            let texts = parts.filter_map(Expr::literal).map(Value::text);
            found.extend(
                texts
                    .filter(|text| Starring::looks_masked(text))
                    .map(str::to_owned),
            );
        }
    }
    found
}
