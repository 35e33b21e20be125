//! Finds a stack's secrets and masks them in its state, plan, variables and source text.

use std::collections::BTreeMap;

use driftscope_model::secrets::{self, Secrets, is_secret_name};
use driftscope_model::{Address, Value};

use super::eval::{Derivation, Evaluation, Origin};
use super::hcl::config::Sources;
use super::hcl::{self, Config, Expr, Span};
use super::stack::StackInputs;
use super::state::Path;

/// Spans of source text to star out, by file.
#[derive(Default)]
pub struct Redactions(BTreeMap<String, Vec<Span>>);

impl Redactions {
    /// The quotes stay, so that the file still parses.
    fn add(&mut self, config: &Config, file: &str, span: &Span) {
        let text = config.text(file, span);
        let quoted = usize::from(text.len() >= 2 && text.starts_with('"') && text.ends_with('"'));
        if !text.is_empty() && !secrets::is_aws_name(text.trim_matches('"')) {
            self.0
                .entry(file.to_owned())
                .or_default()
                .push(span.start + quoted..span.end - quoted);
        }
    }

    /// Every string in the expression but the keys of its objects.
    pub fn add_strings(&mut self, config: &Config, file: &str, expression: &Expr) {
        match &expression.form {
            hcl::Form::Literal(Value::String(_)) => self.add(config, file, &expression.span),
            hcl::Form::Object(pairs) => {
                for (_, value) in pairs {
                    self.add_strings(config, file, value);
                }
            }
            hcl::Form::Traversal(..) => {}
            _ => {
                for child in expression.children() {
                    self.add_strings(config, file, child);
                }
            }
        }
    }

    /// The literals that went into a secret. Plain inputs that it merely quotes, such as a name, are not secret.
    fn add_origin(&mut self, config: &Config, origin: &Origin, value: &Value) {
        fn own<'a>(origin: &'a Origin, into: &mut Vec<&'a Origin>) {
            into.push(origin);
            for part in &origin.parts {
                if !matches!(part.step, Derivation::Named { .. }) {
                    own(part, into);
                }
            }
        }
        let mut written_here = Vec::new();
        own(origin, &mut written_here);
        for literal in origin
            .all()
            .into_iter()
            .filter(|part| part.step == Derivation::Literal)
            .filter(|part| config.text(&part.file, &part.span).parse::<f64>().is_err())
        {
            let text = config.text(&literal.file, &literal.span).trim_matches('"');
            let is_own = written_here.iter().any(|own| std::ptr::eq(*own, literal));
            if is_own || text.len() >= 8 || value.any(&|leaf| leaf.text() == text) {
                self.add(config, &literal.file, &literal.span);
            }
        }
    }

    pub fn apply(&self, config: &Config, secrets: &Secrets) -> Sources {
        let mask = |(file, text): (&String, &std::sync::Arc<str>)| {
            let mut spans = self.0.get(file).cloned().unwrap_or_default();
            // A secret that reads like an identifier may be one too; only quoted or commented copies are starred.
            let in_prose = |span: &Span| {
                text[..span.start]
                    .rsplit('\n')
                    .next()
                    .is_some_and(|line| line.contains(['"', '#']) || line.contains("//"))
            };
            spans.extend(
                secrets
                    .find_in(text)
                    .into_iter()
                    .filter(|span| in_prose(span) && !text[span.clone()].contains(['"', '\n'])),
            );
            let masked = if file.ends_with(".json") {
                mask_json(text, secrets)
            } else {
                secrets::star_out(text, &spans)
            };
            (
                file.clone(),
                if masked == **text {
                    text.clone()
                } else {
                    masked.into()
                },
            )
        };
        config
            .sources
            .iter()
            .filter(|(file, _)| !config.broken.contains(file))
            .map(mask)
            .collect()
    }
}

/// JSON has no spans, so its strings are judged by their key and their content.
fn mask_json(text: &str, secrets: &Secrets) -> String {
    let document: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let mut spans = Vec::new();
    document.each_leaf("", &mut |key, leaf| {
        if leaf
            .some_text()
            .is_some_and(|text| is_secret_name(key) || !secrets.find_in(text).is_empty())
        {
            let quoted = leaf.to_report().to_string();
            spans.extend(
                text.match_indices(&quoted)
                    .map(|(start, _)| start + 1..start + quoted.len() - 1),
            );
        }
    });
    secrets::star_out(text, &spans)
}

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
        let is_plain = |leaf: &Value| secrets::is_aws_name(leaf.text());
        *slot = slot.map_leaves(&|_, leaf| (!is_plain(leaf)).then(|| secrets::conceal(leaf)));
    }
    masked
}

/// All that was found to be secret, before anything is masked.
#[derive(Default)]
struct Discovery {
    secrets: Secrets,
    redactions: Redactions,
    /// The sensitive paths of each resource, whichever source marked them.
    marked: BTreeMap<Address, Vec<Path>>,
}

impl Discovery {
    fn learn_object(&mut self, address: &Address, value: &Value, paths: &[Path]) {
        learn_marked(&mut self.secrets, value, paths);
        let marked = self.marked.entry(address.clone()).or_default();
        marked.extend_from_slice(paths);
    }

    fn search_state_and_plan(&mut self, inputs: &StackInputs) {
        let refreshed = inputs.plan.iter().flat_map(|plan| &plan.refreshed);
        for object in inputs.state.objects.iter().chain(refreshed) {
            self.learn_object(&object.address, &object.attributes, &object.sensitive);
        }
        if let Some(plan) = &inputs.plan {
            for change in plan.changes.iter().chain(&plan.drift) {
                self.learn_object(&change.address, &change.before, &change.sensitive);
                learn_marked(&mut self.secrets, &change.after, &change.sensitive);
            }
        }
        for output in inputs.state.outputs.values() {
            if output.sensitive && !output.value.is_map() {
                self.secrets.learn(&output.value);
            }
        }
    }

    fn search_evaluation(&mut self, config: &Config, evaluation: &Evaluation) {
        for (value, origin) in &evaluation.sensitive {
            self.secrets.learn(value);
            for part in &origin.parts {
                self.redactions.add_origin(config, part, value);
            }
        }
        for declared in &evaluation.resources {
            let paths = self.marked.entry(declared.address.clone()).or_default();
            learn_marked(&mut self.secrets, &declared.arguments, paths);
            for (name, origin) in &declared.origins {
                let value = &declared.arguments[name.as_str()];
                let path = vec![name.clone()];
                // What flows from a sensitive variable was starred out where the variable is set.
                let is_marked_here =
                    paths.contains(&path) && !origin.is_sensitive() && !value.is_list();
                if is_secret_name(name) || is_marked_here {
                    self.redactions.add_origin(config, origin, value);
                }
                if value.scalar().is_some() && origin.is_sensitive() {
                    paths.push(path);
                }
            }
        }
    }
}

/// Masks everything in place, and returns the secrets with the masked source text.
pub fn mask_all(
    inputs: &mut StackInputs,
    config: &Config,
    evaluation: &mut Evaluation,
    is_read: fn(&str) -> bool,
) -> (Secrets, Sources) {
    let mut found = Discovery::default();
    found.search_state_and_plan(inputs);
    found.search_evaluation(config, evaluation);
    star_by_name(config, &mut found.redactions, &mut found.secrets);
    let secrets = found.secrets.sealed();

    let mask_resource = |address: &Address, value: &mut Value| {
        let paths = found.marked.get(address).map_or(&[][..], Vec::as_slice);
        let lists = if is_read(&address.type_name) {
            MarkedList::Readable
        } else {
            MarkedList::Masked
        };
        *value = mask(&secrets, value, paths, lists);
    };
    for object in &mut inputs.state.objects {
        mask_resource(&object.address, &mut object.attributes);
    }
    for declared in &mut evaluation.resources {
        mask_resource(&declared.address, &mut declared.arguments);
    }
    if let Some(plan) = &mut inputs.plan {
        for object in &mut plan.refreshed {
            mask_resource(&object.address, &mut object.attributes);
        }
        for change in plan.changes.iter_mut().chain(&mut plan.drift) {
            mask_resource(&change.address, &mut change.before);
            mask_resource(&change.address, &mut change.after);
        }
        for change in plan.outputs.values_mut() {
            for value in [&mut change.before, &mut change.after] {
                *value = mask(&secrets, value, &change.sensitive, MarkedList::Masked);
            }
        }
        plan.variables.clear();
        for settings in plan.providers.values_mut() {
            *settings = secrets.scrub(settings);
        }
    }
    mask_outputs_and_variables(inputs, config, &secrets);
    let sources = found.redactions.apply(config, &secrets);
    (secrets, sources)
}

fn mask_outputs_and_variables(inputs: &mut StackInputs, config: &Config, secrets: &Secrets) {
    for (name, output) in &mut inputs.state.outputs {
        output.value = if output.sensitive || is_secret_name(name) {
            mask(secrets, &output.value, &[Path::new()], MarkedList::Masked)
        } else {
            secrets.scrub(&output.value)
        };
    }
    for (name, value) in &mut inputs.variables.values {
        let declared = config.root.block(&format!("variable.{name}"));
        let is_marked =
            declared.is_some_and(|variable| variable.body.literal("sensitive").is_true());
        *value = if is_marked || is_secret_name(name) {
            secrets::conceal(value)
        } else {
            secrets.scrub(value)
        };
    }
}

/// What is secret by its name or declaration, also in blocks that were never evaluated.
fn star_by_name(config: &Config, redactions: &mut Redactions, secrets: &mut Secrets) {
    let is_secret_variable = |block: &hcl::Block| {
        is_secret_name(block.label(0)) || block.body.literal("sensitive").is_true()
    };
    let files = config
        .sources
        .iter()
        .filter(|(file, _)| !hcl::config::is_config_file(file.rsplit('/').next().unwrap_or(file)));
    let assigned: Vec<_> = files
        .filter_map(|(file, text)| hcl::parse(file, text).ok())
        .flat_map(|body| body.attributes)
        .collect();
    let mut secret: Vec<(&str, &Expr)> = Vec::new();
    for module in config.modules() {
        for block in module.blocks.iter().filter(|block| {
            matches!(block.kind.as_str(), "variable" | "output") && is_secret_variable(block)
        }) {
            let given = assigned.iter().filter(|given| given.name == block.label(0));
            let values = block
                .body
                .attributes
                .iter()
                .filter(|attribute| matches!(attribute.name.as_str(), "default" | "value"));
            secret.extend(
                values
                    .chain(given)
                    .map(|attribute| (&*attribute.place.file, &attribute.value)),
            );
        }
    }
    for attribute in config
        .modules()
        .into_iter()
        .flat_map(hcl::Module::all_attributes)
        .chain(&assigned)
    {
        let has_login = attribute.value.literal().is_some_and(|url| {
            url.text()
                .split_once("://")
                .is_some_and(|(_, rest)| rest.contains('@'))
        });
        if is_secret_name(&attribute.name) || has_login && attribute.name != "source" {
            secret.push((&attribute.place.file, &attribute.value));
        }
        for expression in attribute.value.descendants() {
            if let hcl::Form::Object(pairs) = &expression.form {
                let named = pairs
                    .iter()
                    .filter(|(key, _)| key.reference().is_some_and(|key| is_secret_name(&key)));
                secret.extend(named.map(|(_, value)| (&*attribute.place.file, value)));
            }
        }
    }
    for (file, expression) in secret {
        redactions.add_strings(config, file, expression);
        if let Some(value) = expression.literal() {
            secrets.learn(value);
        }
    }
}
