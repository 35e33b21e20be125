//! What an edit changes, found by evaluating the code before and after it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use driftscope_model::{Map, Secrets, Value};

use super::Stack;
use super::inputs::place_in;
use super::original::{ReadFiles, Recorder};
use crate::eval::origin::probe::Survey;
use crate::eval::origin::tracer::Tracer;
use crate::eval::{self, Derivation, Evaluator, Inputs, Origin, Reading, World};
use crate::hcl::{self, Config, Node, Span};
use crate::state::Path;
use crate::variables;

/// By file, the stretches that get a new text: in order, and not overlapping.
pub type Rewrites = BTreeMap<String, Vec<(Span, String)>>;

/// An analysis runs once for each round of reads, and asks the same each time.
#[derive(Default)]
pub(super) struct Memo {
    world: OnceLock<World>,
    no_files: ReadFiles,
    unedited: OnceLock<Option<Survey>>,
    effects: Mutex<HashMap<Rewrites, Option<Arc<Effects>>>>,
}

#[derive(Default)]
pub struct Effects {
    /// By the address of a resource, data source or provider, the paths that change. An empty one is the whole.
    pub changed: BTreeMap<String, Vec<Path>>,
    /// The addresses and arguments that cannot be evaluated, and read what is edited.
    pub unsure: Vec<(String, String)>,
    /// The new arguments of what changes. They are in clear, so they can only be asked about.
    after: BTreeMap<String, Value>,
}

impl Effects {
    pub fn gives(&self, address: &str, path: &[String], value: &Value) -> bool {
        let arguments = self.after.get(address);
        arguments.is_some_and(|arguments| arguments.at(path).same(value))
    }

    fn between(before: &Survey, after: &Survey) -> Self {
        let mut effects = Self::default();
        for address in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let mut paths = Vec::new();
            match (before.get(address), after.get(address)) {
                (Some((old, _)), Some((new, _))) => {
                    differences(old, new, &mut Path::new(), &mut paths);
                    if !paths.is_empty() {
                        effects.after.insert(address.clone(), new.clone());
                    }
                }
                _ => paths.push(Path::new()),
            }
            if !paths.is_empty() {
                effects.changed.insert(address.clone(), paths);
            }
        }
        effects
    }
}

fn differences(old: &Value, new: &Value, path: &mut Path, into: &mut Vec<Path>) {
    // An unknown quotes its expression, which is no part of its value.
    if old == new || old.is_unknown() && new.is_unknown() {
        return;
    }
    let sides = [old, new];
    let steps: BTreeSet<String> = if sides.iter().all(|side| side.is_map() || side.is_null()) {
        let keys = sides.iter().flat_map(|side| side.entries().keys());
        keys.cloned().collect()
    } else if old.is_list() && new.is_list() && old.items().len() == new.items().len() {
        (0..old.items().len()).map(|at| at.to_string()).collect()
    } else {
        into.push(path.clone());
        return;
    };
    for step in steps {
        let step = [step];
        let (old, new) = (old.at(&step), new.at(&step));
        path.extend(step);
        differences(old, new, path, into);
        path.pop();
    }
}

/// The new text, and where the new stretches are in it.
fn rewritten(text: &str, stretches: &[(Span, String)]) -> Option<(Arc<str>, Vec<Span>)> {
    let (mut edited, mut spans, mut copied) = (String::new(), Vec::new(), 0);
    for (span, new) in stretches {
        edited += text.get(copied..span.start)?;
        spans.push(edited.len()..edited.len() + new.len());
        edited += new;
        copied = span.end;
    }
    Some(((edited + text.get(copied..)?).into(), spans))
}

fn reads_file(function: &str) -> bool {
    function.starts_with("file") || function == "templatefile"
}

/// What was edited, as origins name it.
#[derive(Default)]
struct Touched {
    spans: BTreeMap<String, Vec<Span>>,
    /// Such as `var.size`.
    variables: BTreeSet<String>,
    /// Whether a function such as `file` read what was edited.
    is_file_read: bool,
}

impl Touched {
    fn includes(&self, origin: &Origin) -> bool {
        let overlaps = |span: &Span| span.start < origin.span.end && origin.span.start < span.end;
        match &origin.step {
            Derivation::Named { name, .. } => self.variables.contains(name),
            Derivation::Call(name) if self.is_file_read && reads_file(name) => true,
            _ => (self.spans.get(&*origin.file)).is_some_and(|spans| spans.iter().any(overlaps)),
        }
    }

    fn unsure(&self, survey: &Survey) -> Vec<(String, String)> {
        let mut unsure = Vec::new();
        for (address, (arguments, origins)) in survey {
            for (name, origin) in origins {
                if arguments[name.as_str()].has_unknown()
                    && origin.way_to(&|part| self.includes(part)).is_some()
                {
                    unsure.push((address.clone(), name.clone()));
                }
            }
        }
        unsure
    }
}

impl Stack {
    fn read_files(&self) -> &ReadFiles {
        let original = self.original.as_ref();
        original.map_or(&self.memo.no_files, |original| &original.read)
    }

    /// The text of a configuration file, masked; or of a file that the code reads, which is not, and must not be shown.
    pub fn text_to_edit(&self, file: &str) -> Option<&str> {
        let text = self.config.sources.get(file);
        text.or_else(|| self.read_files().texts.get(file))
            .map(|text| &**text)
    }

    /// What state has, and the data that a plan or the provider has read.
    fn stored_world(&self) -> &World {
        self.memo.world.get_or_init(|| {
            let mut world = World::new();
            let refreshed = self.inputs.plan.iter().flat_map(|plan| &plan.refreshed);
            let looked_up = self.inputs.forecast.iter().flat_map(|it| &it.lookups);
            let objects = self
                .inputs
                .state
                .objects
                .iter()
                .chain(looked_up)
                .chain(refreshed);
            for object in objects.filter(|object| object.address.is_data) {
                place_in(&mut world, &object.address, object.attributes.clone());
            }
            for resource in &self.resources {
                if resource.stored.is_some() && !resource.is_deposed() {
                    place_in(&mut world, &resource.address, resource.state().clone());
                }
            }
            world
        })
    }

    pub fn tracer(&self) -> Tracer<'_> {
        let inputs = Inputs {
            config: &self.config,
            files: self.read_files(),
            variables: &self.inputs.variables.values,
            workspace: &self.inputs.workspace,
            reading: Reading::Masked(&self.inputs.starring),
        };
        Tracer::new(self, Evaluator::new(inputs, self.stored_world()))
    }

    /// Whether a root variable has its default. A plan lists those too, and a snapshot may have been made with one.
    pub(crate) fn is_at_default(&self, name: &str) -> bool {
        let variables = &self.inputs.variables;
        let Some(given) = variables.values.get(name) else {
            return true;
        };
        let declaration = self.config.root.block(&format!("variable.{name}"));
        let default = declaration.and_then(|block| block.body.expr("default"));
        (self.inputs.plan.is_some() || self.original.is_none())
            && !variables.files.contains_key(name)
            && default.is_some_and(|default| eval::constant(default).same(given))
    }

    /// The root variables before masking. One that has its default is left out, since that may be edited.
    fn given_variables(&self) -> Map {
        let original = self.original.as_ref();
        let mut values = original
            .map_or(&self.inputs.variables.values, |it| &it.variables)
            .clone();
        values.retain(|name, _| !self.is_at_default(name));
        values
    }

    /// The variables that an edit of a variable file gives a new value. A plan or another file may outrank it.
    fn reassigned(&self, file: &str, before: &str, after: &str, given: &Map) -> Option<Map> {
        let entries = |text| {
            let entries = hcl::parse(file, text).ok()?.attributes.into_iter();
            let entries = entries.map(|entry| (entry.name, eval::constant(&entry.value)));
            Some(entries.collect::<Map>())
        };
        let (before, mut after) = (entries(before)?, entries(after)?);
        let decider = |name: &String| self.inputs.variables.files.get(name);
        after.retain(|name, value| match (before.get(name), given.get(name)) {
            (Some(old), Some(given)) => {
                old != value && old.same(given) && decider(name).is_some_and(|own| own == file)
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        });
        Some(after)
    }

    /// `None` if the edits overlap, break a file, or go past what is evaluated.
    fn survey(
        &self,
        rewrites: &Rewrites,
        workspace: &str,
        unseen: Option<Node>,
    ) -> Option<(Survey, Touched)> {
        let (root, mut sources) = match &self.original {
            Some(original) => (&original.root, original.sources.clone()),
            None => (&self.config.root, self.config.sources.clone()),
        };
        let mut files = self.read_files().clone();
        files.unseen = unseen;
        let mut variables = self.given_variables();
        let mut touched = Touched::default();
        for (file, stretches) in rewrites {
            let is_source = sources.contains_key(file);
            let text = sources.get_mut(file).or(files.texts.get_mut(file))?;
            let (edited, spans) = rewritten(text, stretches)?;
            if is_source && variables::is_assigning(file) {
                for (name, value) in self.reassigned(file, text, &edited, &variables)? {
                    touched.variables.insert(format!("var.{name}"));
                    variables.insert(name, value);
                }
            }
            *text = edited;
            touched.spans.insert(file.clone(), spans);
        }
        let config = Config::edited(root, sources);
        if config.broken.iter().any(|file| rewrites.contains_key(file)) {
            return None;
        }
        let (secrets, files) = (Secrets::default(), Recorder::new(&files));
        let inputs = Inputs {
            config: &config,
            files: &files,
            variables: &variables,
            workspace,
            reading: match self.original {
                Some(_) => Reading::Clear(&secrets),
                None => Reading::Masked(&self.inputs.starring),
            },
        };
        let survey = Evaluator::new(inputs, self.stored_world()).survey()?;
        touched.is_file_read = rewrites.keys().any(|file| files.has_read(file));
        Some((survey, touched))
    }

    /// `None` if the edited code cannot be evaluated.
    pub fn effects_of(&self, rewrites: Rewrites) -> Option<Arc<Effects>> {
        let workspace = &self.inputs.workspace;
        let compute = |rewrites: &Rewrites| {
            let unedited = || Some(self.survey(&Rewrites::new(), workspace, None)?.0);
            let before = self.memo.unedited.get_or_init(unedited).as_ref()?;
            let (after, touched) = self.survey(rewrites, workspace, None)?;
            Some(Arc::new(Effects {
                unsure: touched.unsure(&after),
                ..Effects::between(before, &after)
            }))
        };
        let mut known = (self.memo.effects.lock()).unwrap_or_else(PoisonError::into_inner);
        known.entry(rewrites).or_insert_with_key(compute).clone()
    }

    /// Whether the code asks for the same before and after, in a workspace of this name.
    pub fn is_unaffected_in(&self, workspace: &str, rewrites: &Rewrites) -> bool {
        let before = self.survey(&Rewrites::new(), workspace, None);
        (before.zip(self.survey(rewrites, workspace, None)))
            .is_some_and(|(before, after)| Effects::between(&before.0, &after.0).changed.is_empty())
    }

    /// Whether a workspace of this name opens none of the edited files, with files of its own or without.
    pub fn is_unread_in(&self, workspace: &str, rewrites: &Rewrites) -> bool {
        [None, Some(Node::Missing)].into_iter().all(|unseen| {
            let survey = self.survey(rewrites, workspace, unseen);
            survey.is_some_and(|(_, touched)| !touched.is_file_read)
        })
    }
}
