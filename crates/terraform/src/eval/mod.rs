//! Evaluates configuration without Terraform. What cannot be evaluated is unknown, never a guess.

mod budget;
mod constants;
mod constraint;
mod convert;
mod datum;
mod decimal;
mod expression;
mod functions;
mod instances;
mod lookups;
pub(crate) mod marks;
mod number;
mod old_try;
mod operators;
pub mod origin;
mod references;
#[cfg(test)]
mod tests;
mod types;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub use budget::Limit;
pub use constants::{Constants, constant, constants};
use driftscope_model::address::module_prefix;
use driftscope_model::{Address, Key, Map, Secrets, Value, secrets};
pub use functions::is_known_at_apply;
pub(crate) use marks::is_sensitive;
pub use origin::{Derivation, Origin};

use self::budget::Budget;
use self::datum::{Datum, Fields};
use self::functions::{FileCache, Patterns};
use self::marks::Secrecy;
use super::hcl::{Attribute, Block, Body, Config, Expr, Files, Module};
use super::state::{MOST_INSTANCES, Path};

/// The most instances of one block.
const LARGEST_COUNT: usize = 100_000;
const DEEPEST_EVALUATION: usize = 400;
/// How much of an expression is looked at, to quote it in place of its value.
const LONGEST_QUOTE: usize = 4096;
const META_ARGUMENTS: &[&str] = &[
    "count",
    "for_each",
    "provider",
    "depends_on",
    "lifecycle",
    "provisioner",
    "connection",
];

/// The objects that references resolve to, by address without key, then key.
pub type World = HashMap<String, BTreeMap<Key, Value>>;

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    /// An error that Terraform would raise too, and so one that `try()` catches.
    Invalid,
    Unknown,
    Past(Limit),
}

type Computed = Result<Datum, Failure>;
type Trail = Vec<Arc<Origin>>;
type Traced = (Datum, Arc<Origin>);
type Bindings = Vec<(String, Datum, Trail)>;

/// One instance of a resource block.
#[derive(Clone, Debug)]
pub struct Declared {
    pub address: Address,
    pub arguments: Value,
    pub origins: BTreeMap<String, Arc<Origin>>,
    /// Paths in `ignore_changes`; an empty one is `all`.
    pub ignored: Vec<Vec<String>>,
    pub provider: String,
}

#[derive(Default)]
pub struct Evaluation {
    pub resources: Vec<Declared>,
    pub providers: BTreeMap<String, Value>,
    /// Addresses under which instances may exist that could not be worked out.
    pub uncertain: Vec<String>,
    /// Each module instance's path.
    pub modules: Vec<Vec<(String, Key)>>,
    /// The values of sensitive variables and provider credentials, with where they came from.
    pub sensitive: Vec<(Value, Arc<Origin>)>,
    /// The paths of the marked arguments of each resource.
    pub marked: BTreeMap<Address, Vec<Path>>,
    /// The paths of the marked settings of each provider.
    pub marked_settings: BTreeMap<String, Vec<Path>>,
    /// The paths of the marked parts of each root output.
    pub marked_outputs: BTreeMap<String, Vec<Path>>,
    /// The texts made from sensitive values that became keys of maps.
    pub marked_keys: Vec<Value>,
    /// The texts in variables and locals that have no mark.
    pub named: HashSet<Arc<str>>,
    /// The keys of the instances of each resource and module call, by its address.
    pub instances: BTreeMap<String, Vec<Key>>,
    /// Where each `count` and `for_each` came from.
    pub placing: Vec<Arc<Origin>>,
    /// The limits that left something unknown.
    pub passed: BTreeSet<Limit>,
}

/// What masking has done to source text, and so what evaluating it must make up for.
#[derive(Clone, Debug, Default)]
pub struct Starring {
    /// The literals whose stars are their author's own. Any other with a run of stars was masked.
    pub verbatim: BTreeSet<String>,
    /// The instances that the masked text no longer gives, by the address of their block.
    pub instances: BTreeMap<String, Vec<Key>>,
}

/// Which text is evaluated.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// As it is on disk. A value that equals one of these secrets is sensitive, wherever it comes from.
    Clear(&'a Secrets),
    Masked(&'a Starring),
    /// As it is on disk, and unknown wherever such a Terraform would tell its provider so.
    BeforeVersion1_6,
}

impl Starring {
    pub fn looks_masked(text: &str) -> bool {
        text.contains("****")
    }

    pub fn hides(&self, literal: &str) -> bool {
        Self::looks_masked(literal) && !self.verbatim.contains(literal)
    }
}

#[derive(Clone)]
struct Frame {
    scope: usize,
    file: Arc<str>,
    bindings: Bindings,
}

/// One instance of a module.
struct Namespace {
    module: Arc<Module>,
    path: Vec<(String, Key)>,
    /// The frame in which the calling block's arguments are evaluated.
    caller: Option<Frame>,
    /// `None` while it is being evaluated, which is how cycles end.
    values: HashMap<String, Option<Traced>>,
    children: HashMap<String, Option<Arc<BTreeMap<Key, usize>>>>,
}

pub struct Inputs<'a> {
    pub config: &'a Config,
    pub files: &'a dyn Files,
    pub variables: &'a Map,
    pub workspace: &'a str,
    pub reading: Reading<'a>,
}

pub struct Evaluator<'a> {
    inputs: Inputs<'a>,
    world: &'a World,
    scopes: Vec<Namespace>,
    /// What is noted along the way.
    noted: Evaluation,
    depth: usize,
    budget: Budget,
    patterns: Patterns,
    file_cache: FileCache,
}

impl Frame {
    fn of(scope: usize, file: Arc<str>) -> Self {
        Self {
            scope,
            file,
            bindings: Bindings::new(),
        }
    }

    fn with(&self, name: &str, value: Datum, trail: &Trail) -> Self {
        let mut frame = self.clone();
        frame.bindings.push((name.to_owned(), value, trail.clone()));
        frame
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(inputs: Inputs<'a>, world: &'a World) -> Self {
        let module = inputs.config.root.clone();
        let root = Namespace {
            module,
            path: Vec::new(),
            caller: None,
            values: HashMap::new(),
            children: HashMap::new(),
        };
        Self {
            inputs,
            world,
            scopes: vec![root],
            noted: Evaluation::default(),
            depth: 0,
            budget: Budget::default(),
            patterns: Patterns::default(),
            file_cache: FileCache::default(),
        }
    }

    pub fn root_output(&mut self, name: &str) -> (Value, Arc<Origin>) {
        let (value, origin) = self.output(0, name);
        (value.export_bare(), origin)
    }

    /// Evaluates every resource and provider.
    pub fn run(mut self) -> Evaluation {
        let mut evaluation = Evaluation::default();
        let mut pending = vec![0];
        while let Some(scope) = pending.pop() {
            let module = self.scopes[scope].module.clone();
            let path = self.scopes[scope].path.clone();
            let prefix = module_prefix(&path);
            // The root module is still gone through, for the secrets and providers that it declares.
            let is_skipped = self.budget.spend(module.blocks.len()).is_err() && scope != 0;
            if !module.complete || is_skipped {
                evaluation
                    .uncertain
                    .push(prefix.trim_end_matches('.').to_owned());
            }
            for block in module.blocks.iter().filter(|_| !is_skipped) {
                match block.kind.as_str() {
                    "resource" => self.declare(scope, block, &mut evaluation),
                    "variable" if is_sensitive(block) => {
                        // Evaluating it records its value as a secret, whether or not anything reads it.
                        self.variable(scope, block.label(0));
                    }
                    "output" if scope == 0 || is_sensitive(block) => {
                        self.note_output(scope, block.label(0));
                    }
                    "provider" if block.label(0) == "aws" => {
                        let (settings, paths) = marks::split(&self.provider_settings(scope, block));
                        let key = match block.body.literal("alias").some_text() {
                            Some(alias) => format!("{prefix}aws.{alias}"),
                            None => format!("{prefix}aws"),
                        };
                        self.noted.marked_settings.insert(key.clone(), paths);
                        evaluation.providers.insert(key, settings);
                    }
                    "module" => match self.module_instances(scope, block.label(0)) {
                        Some(instances) => pending.extend(instances.values()),
                        None => evaluation
                            .uncertain
                            .push(format!("{prefix}module.{}", block.label(0))),
                    },
                    _ => {}
                }
            }
            evaluation.modules.push(path);
        }
        Evaluation {
            resources: evaluation.resources,
            providers: evaluation.providers,
            uncertain: evaluation.uncertain,
            modules: evaluation.modules,
            passed: self.budget.passed,
            ..self.noted
        }
    }

    /// Only clear text has secrets to find, so masked text is spared the work.
    fn note_output(&mut self, scope: usize, name: &str) {
        if let Reading::Clear(_) = self.inputs.reading {
            let (value, _) = self.output(scope, name);
            if scope == 0 {
                let (_, paths) = marks::split(&value.export());
                self.noted.marked_outputs.insert(name.to_owned(), paths);
            }
        }
    }

    fn provider_settings(&mut self, scope: usize, block: &Block) -> Value {
        let frame = Frame::of(scope, block.place.file.clone());
        let (settings, origins) = self.body(&block.body, &frame, &["for_each"]);
        let settings = self.exported(&settings);
        for (name, origin) in origins {
            if secrets::is_secret_name(&name) {
                let value = marks::bare(&settings[name.as_str()]);
                self.noted.sensitive.push((value, origin));
            }
        }
        settings
    }

    /// A block's arguments with their marks. If together they are past a limit, each is unknown.
    fn exported(&mut self, arguments: &Datum) -> Value {
        let size = self.budget.weigh([arguments]);
        if size.and_then(|size| self.budget.declare(size)).is_ok() {
            return arguments.export();
        }
        let unknown = |name: &Arc<str>| {
            (
                name.to_string(),
                Value::unknown("past the limit of what is evaluated"),
            )
        };
        Map::from_iter(arguments.entries().keys().map(unknown)).into()
    }

    fn note_sensitive(&mut self, value: &Datum, origin: &Arc<Origin>) {
        self.noted
            .sensitive
            .push((value.export_bare(), origin.clone()));
        // A secret is noted whether or not that can be paid for. If not, nothing further is evaluated.
        let _ = self
            .budget
            .weigh([value])
            .and_then(|size| self.budget.make(size));
    }

    fn address_of(&self, scope: usize, block: &Block) -> Address {
        Address {
            modules: self.scopes[scope].path.clone(),
            is_data: block.kind == "data",
            type_name: block.label(0).to_owned(),
            name: block.label(1).to_owned(),
            key: Key::None,
        }
    }

    fn declare(&mut self, scope: usize, block: &Block, evaluation: &mut Evaluation) {
        let address = self.address_of(scope, block);
        let (instances, certain) = self.resource_instances(scope, block);
        let fits = evaluation.resources.len() + instances.len() <= MOST_INSTANCES;
        if !certain || !fits {
            evaluation.uncertain.push(address.without_key());
        }
        if !fits {
            self.budget.pass(Limit::Instances);
            return;
        }
        let provider = self.provider_of(scope, block);
        let ignored = block
            .body
            .block("lifecycle")
            .and_then(|lifecycle| lifecycle.body.expr("ignore_changes"))
            .map(ignored_paths);
        for (key, frame) in instances {
            let (arguments, origins) = self.body(&block.body, &frame, META_ARGUMENTS);
            let arguments = self.exported(&arguments);
            let label = address.to_string().len() + key.to_string().len();
            if self.budget.declare(label).is_err() && key != Key::None {
                evaluation.uncertain.push(address.without_key());
                return;
            }
            let (arguments, paths) = marks::split(&arguments);
            let address = Address {
                key,
                ..address.clone()
            };
            if !paths.is_empty() {
                self.noted.marked.insert(address.clone(), paths);
            }
            evaluation.resources.push(Declared {
                address,
                arguments,
                origins,
                ignored: ignored.clone().unwrap_or_default(),
                provider: provider.clone(),
            });
        }
    }

    /// Follows `provider` and the `providers` of each calling block up to the provider's own block.
    fn provider_of(&self, mut scope: usize, block: &Block) -> String {
        let implied = || {
            block
                .label(0)
                .split('_')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let mut name = block
            .body
            .expr("provider")
            .and_then(Expr::reference)
            .unwrap_or_else(implied);
        loop {
            let Namespace {
                module,
                path,
                caller,
                ..
            } = &self.scopes[scope];
            let configured = module
                .block(&format!("provider.{name}"))
                .is_some_and(|own| own.body.attribute("region").is_some());
            let (Some(caller), Some((call, _)), false) = (caller, path.last(), configured) else {
                return module_prefix(path) + &name;
            };
            let call = self.scopes[caller.scope]
                .module
                .block(&format!("module.{call}"));
            if let Some(super::hcl::Form::Object(pairs)) = call
                .and_then(|call| call.body.expr("providers"))
                .map(|passed| &passed.form)
            {
                let passed = pairs
                    .iter()
                    .find(|(inner, _)| inner.reference().as_ref() == Some(&name));
                name = passed
                    .and_then(|(_, outer)| outer.reference())
                    .unwrap_or(name);
            }
            scope = caller.scope;
        }
    }

    fn attribute(&mut self, attribute: &Attribute, frame: &Frame) -> Traced {
        let frame = Frame {
            file: attribute.place.file.clone(),
            ..frame.clone()
        };
        let mut trail = Trail::new();
        let value = match self.evaluate(&attribute.value, &frame, &mut trail) {
            Ok(Datum::Unknown(text)) if !text.is_empty() => Datum::Unknown(text),
            Ok(value) if !value.is_unknown() && self.budget.weigh([&value]).is_ok() => value,
            _ => self.quote(&attribute.value, &frame),
        };
        let _ = self.budget.make(budget::ORIGIN + 3 * budget::ENTRY);
        let origin = Origin::new(
            Derivation::Argument,
            &frame.file,
            &attribute.value.span,
            &value,
            trail,
        );
        (value, origin)
    }

    /// An unknown that quotes its expression. No word is cut, since a part of a secret could not be found and masked.
    fn quote(&mut self, expression: &Expr, frame: &Frame) -> Datum {
        let source = self.inputs.config.text(&frame.file, &expression.span);
        let mut start = &source[..source.floor_char_boundary(LONGEST_QUOTE)];
        if start.len() < source.len() {
            start = start
                .rsplit_once(char::is_whitespace)
                .map_or("…", |(whole, _)| whole);
        }
        let words: Vec<_> = start.split_whitespace().take(40).collect();
        let _ = self.budget.make(start.len());
        Datum::unknown(&words.join(" "))
    }

    /// A block's arguments, in the shape that state has: nested blocks are lists. Null is the same as unset.
    fn body(
        &mut self,
        body: &Body,
        frame: &Frame,
        skipped: &[&str],
    ) -> (Datum, BTreeMap<String, Arc<Origin>>) {
        let mut values = Fields::new();
        let mut origins = BTreeMap::new();
        for attribute in body
            .attributes
            .iter()
            .filter(|attribute| !skipped.contains(&attribute.name.as_str()))
        {
            let (value, origin) = self.attribute(attribute, frame);
            if !value.is_null() {
                values.insert(attribute.name.as_str().into(), value);
                origins.insert(attribute.name.clone(), origin);
            }
        }
        for block in body
            .blocks
            .iter()
            .filter(|block| !skipped.contains(&block.kind.as_str()))
        {
            let mut trail: Trail = origins.get(block.sets()).cloned().into_iter().collect();
            let contents = self.nested(block, frame, &mut trail);
            let value = match (values.remove(block.sets()).unwrap_or(datum::NULL), contents) {
                (earlier, Some(contents)) if !earlier.is_unknown() => {
                    let _ = self.budget.read(budget::MEMBER * earlier.items().len());
                    Datum::tuple(earlier.items().iter().cloned().chain(contents))
                }
                _ => Datum::unknown(&format!("dynamic \"{}\"", block.sets())),
            };
            if value.is_unknown() || !value.items().is_empty() {
                origins.insert(
                    block.sets().to_owned(),
                    Origin::new(
                        Derivation::Argument,
                        &block.place.file,
                        &block.place.span,
                        &value,
                        trail,
                    ),
                );
                values.insert(block.sets().into(), value);
            }
        }
        (Datum::object(values), origins)
    }

    fn nested(&mut self, block: &Block, frame: &Frame, trail: &mut Trail) -> Option<Vec<Datum>> {
        let (content, frames) = if block.kind == "dynamic" {
            let (collection, origin) = self.attribute(block.body.attribute("for_each")?, frame);
            let mut secrecy = Secrecy::Plain;
            let collection = secrecy.open(&collection);
            let name = block
                .body
                .expr("iterator")
                .and_then(Expr::reference)
                .unwrap_or_else(|| block.label(0).to_owned());
            let source = vec![origin];
            trail.extend(source.clone());
            let bind = |(key, value): (Datum, Datum)| {
                frame.with(
                    &name,
                    Datum::object([("key", secrecy.close(key)), ("value", secrecy.close(value))]),
                    &source,
                )
            };
            (
                block.body.block("content")?,
                expression::pairs(&collection)
                    .ok()?
                    .into_iter()
                    .map(bind)
                    .collect(),
            )
        } else {
            (block, vec![frame.clone()])
        };
        self.budget.spend(frames.len() * 20).ok()?;
        let evaluate = |frame: &Frame| {
            self.budget.make(budget::MAP).ok()?;
            let (value, origins) = self.body(&content.body, frame, &[]);
            trail.extend(origins.into_values());
            Some(value)
        };
        frames.iter().map(evaluate).collect()
    }
}

fn ignored_paths(list: &Expr) -> Vec<Vec<String>> {
    let references: Vec<_> = std::iter::once(list)
        .chain(list.items())
        .filter_map(Expr::reference)
        .collect();
    let path = |reference: &String| {
        if reference == "all" || reference == "*" {
            return Some(Vec::new());
        }
        let steps = driftscope_model::address::steps(reference)?
            .into_iter()
            .flat_map(|(name, key)| match key {
                Key::None => vec![name],
                Key::Index(index) => vec![name, index.to_string()],
                Key::Name(key) => vec![name, key],
            });
        Some(steps.filter(|step| step != "#" && step != "%").collect())
    };
    references.iter().filter_map(path).collect()
}
