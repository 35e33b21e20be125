//! Stars out the literals that are known to be secret, in the text that is shown and edited.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use driftscope_model::Value;
use driftscope_model::secrets::{self, Secrets, is_secret_name};

use super::likely;
use super::pieces::{self, Piece, PieceKind};
use crate::eval::{Derivation, Origin, is_sensitive};
use crate::hcl::{Attribute, Config, Expr, Form, Module, Sources, Span};
use crate::variables;

/// A literal of this length that reaches a secret by way of a name is taken for a part of it.
const SHORTEST_PART: usize = 8;

#[derive(Default)]
pub struct Redactions {
    spans: BTreeMap<String, Vec<Span>>,
    /// JSON has no spans, so its literals are told by their content.
    json: BTreeSet<String>,
    /// The root variables that went into a secret.
    variables: BTreeSet<String>,
}

/// Adds the strings of an expression, but for the keys of its objects, and the numbers that are its data.
fn data_of<'a>(expression: &'a Expr, into: &mut Vec<&'a Expr>) {
    match &expression.form {
        Form::Literal(_) => into.push(expression),
        Form::Object(pairs) => {
            for (_, value) in pairs {
                data_of(value, into);
            }
        }
        Form::Traversal(root, _) => data_of(root, into),
        Form::Name(_) => {}
        Form::List(_) | Form::Template(_) | Form::Conditional(_) | Form::Unary(..) => {
            for child in expression.children() {
                data_of(child, into);
            }
        }
        Form::Call { .. } | Form::Binary(..) | Form::For(_) => {
            for child in expression.children() {
                if !matches!(child.literal(), Some(Value::Number(_))) {
                    data_of(child, into);
                }
            }
        }
    }
}

/// The variables and locals that the expression may be, whole, in any of its branches.
fn aliases(expression: &Expr) -> Vec<(&str, &str)> {
    match (&expression.form, &expression.names()[..]) {
        (Form::Conditional(parts), _) => parts[1..].iter().flat_map(aliases).collect(),
        (Form::Traversal(_, steps), [kind, name]) if steps.len() == 1 => vec![(*kind, *name)],
        _ => Vec::new(),
    }
}

fn has_login(expression: &Expr) -> bool {
    let url = expression.literal().map_or("", Value::text);
    url.split_once("://")
        .is_some_and(|(_, rest)| rest.contains('@'))
}

/// The parts of an attribute that are secret by their name or their form.
fn secret_parts(attribute: &Attribute) -> Vec<&Expr> {
    if is_secret_name(&attribute.name) || has_login(&attribute.value) {
        return vec![&attribute.value];
    }
    let mut parts = Vec::new();
    for expression in attribute.value.descendants() {
        if let Form::Object(pairs) = &expression.form {
            for (key, value) in pairs {
                if key.reference().is_some_and(|key| is_secret_name(&key)) {
                    parts.push(value);
                }
            }
        }
    }
    parts
}

/// The attributes of a module that are secret by what their block declares.
fn declared_secrets(module: &Module) -> Vec<&Attribute> {
    let mut found = Vec::new();
    for block in &module.blocks {
        let body = &block.body;
        match block.kind.as_str() {
            "output" if is_sensitive(block) => found.extend(body.attribute("value")),
            "resource" | "data" | "ephemeral" => {
                let settings = driftscope_model::object! { "type" => body.literal("type") };
                let names = secrets::secret_attributes(block.label(0), &settings);
                found.extend(names.iter().filter_map(|name| body.attribute(name)));
            }
            _ => {}
        }
    }
    found
}

/// Where each variable of each module gets its value, by the module's directory and the variable's name.
fn settings<'a>(
    config: &'a Config,
    assigned: &'a [Attribute],
) -> HashMap<(&'a str, &'a str), Vec<(&'a Module, &'a Attribute)>> {
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    let mut add = |target: &'a Module, name: &'a str, from: &'a Module, value: &'a Attribute| {
        let key = (target.directory.as_str(), name);
        found.entry(key).or_default().push((from, value));
    };
    for attribute in assigned {
        add(&config.root, &attribute.name, &config.root, attribute);
    }
    for module in config.modules() {
        for variable in module.blocks_of("variable") {
            if let Some(default) = variable.body.attribute("default") {
                add(module, variable.label(0), module, default);
            }
        }
        for call in module.blocks_of("module") {
            if let Some(child) = module.children.get(call.label(0)) {
                for argument in &call.body.attributes {
                    add(child, &argument.name, module, argument);
                }
            }
        }
    }
    found
}

impl Redactions {
    fn add_span(&mut self, file: &str, span: &Span) {
        let spans = self.spans.entry(file.to_owned()).or_default();
        spans.push(span.clone());
    }

    fn add_data(&mut self, file: &str, expression: &Expr, wanted: impl Fn(&Value) -> bool) {
        let mut literals = Vec::new();
        data_of(expression, &mut literals);
        for literal in literals {
            let Some(value) = literal.literal() else {
                continue;
            };
            if file.ends_with(".json") {
                value.each_leaf("", &mut |_, leaf| {
                    if wanted(leaf) {
                        self.json.insert(leaf.to_string());
                    }
                });
            } else if wanted(value) {
                self.add_span(file, &literal.span);
            }
        }
    }

    /// The literals that went into a secret. Plain inputs that it merely quotes, such as a short name, are not secret.
    pub fn add_origin(&mut self, config: &Config, origin: &Origin, value: &Value) {
        let mut written_here = HashSet::new();
        let mut pending = vec![origin];
        while let Some(next) = pending.pop() {
            if written_here.insert(std::ptr::from_ref(next)) {
                let parts = next.parts.iter().map(AsRef::as_ref);
                pending.extend(
                    parts.filter(|part: &&Origin| !matches!(part.step, Derivation::Named { .. })),
                );
            }
        }
        let mut leaves = HashSet::new();
        value.each_leaf("", &mut |_, leaf| leaves.extend(leaf.scalar()));
        for part in origin.all() {
            if let Derivation::Named { name, .. } = &part.step
                && let Some(name) = name.strip_prefix("var.")
                && part.parts.iter().any(|given| given.file.is_empty())
            {
                self.variables.insert(name.to_owned());
            }
            if part.step != Derivation::Literal {
                continue;
            }
            let written = config.text(&part.file, &part.span);
            let text = written.trim_matches('"');
            let is_own =
                written_here.contains(&std::ptr::from_ref(part)) && written.parse::<f64>().is_err();
            if !text.is_empty() && (is_own || text.len() >= SHORTEST_PART || leaves.contains(text))
            {
                self.add_span(&part.file, &part.span);
            }
        }
    }

    /// What is secret by its name or declaration, also in blocks and branches that were never evaluated.
    pub fn add_declared(&mut self, config: &Config, secrets: &mut Secrets) {
        let assigned = variables::assignments(config);
        let settings = settings(config, &assigned);
        let mut pending: Vec<(&Module, &Attribute, &Expr)> = Vec::new();
        for module in config.modules() {
            for attribute in module.all_attributes() {
                let parts = secret_parts(attribute).into_iter();
                pending.extend(parts.map(|part| (module, attribute, part)));
            }
            for attribute in declared_secrets(module) {
                pending.push((module, attribute, &attribute.value));
            }
            for variable in module.blocks_of("variable").filter(|it| is_sensitive(it)) {
                let given = settings.get(&(module.directory.as_str(), variable.label(0)));
                let given = given.into_iter().flatten();
                pending.extend(given.map(|&(from, given)| (from, given, &given.value)));
            }
        }
        for attribute in &assigned {
            let parts = secret_parts(attribute).into_iter();
            pending.extend(parts.map(|part| (&*config.root, attribute, part)));
            self.add_assignment(config, attribute);
        }
        for value in pending.iter().filter_map(|(.., part)| part.literal()) {
            secrets.learn(value);
        }
        for module in config.modules() {
            for block in module.blocks_of("resource") {
                for (attribute, part) in likely::written_values(&block.body) {
                    self.add_data(&attribute.place.file, part, |value| !value.is_blank());
                }
            }
        }
        let mut seen = HashSet::new();
        while let Some((module, attribute, part)) = pending.pop() {
            if !seen.insert(std::ptr::from_ref(part)) {
                continue;
            }
            self.add_data(&attribute.place.file, part, |value| !value.is_blank());
            for (kind, name) in aliases(part) {
                if kind == "local" {
                    let local = module.locals.get(name);
                    pending.extend(local.map(|local| (module, local, &local.value)));
                } else if kind == "var" {
                    let given = settings.get(&(module.directory.as_str(), name));
                    let given = given.into_iter().flatten();
                    pending.extend(given.map(|&(from, given)| (from, given, &given.value)));
                }
            }
        }
    }

    /// Nothing tells whether an entry of a variable file with no declaration is secret.
    fn add_assignment(&mut self, config: &Config, given: &Attribute) {
        let (file, name) = (&given.place.file, &given.name);
        if config.root.block(&format!("variable.{name}")).is_none() {
            self.add_data(file, &given.value, |value| !value.is_blank());
        } else if self.variables.contains(name) {
            self.add_data(file, &given.value, |value| {
                value.to_string().len() >= SHORTEST_PART
            });
        }
    }

    /// The text of each file that could be parsed, without what was added here and without copies of secrets.
    pub fn apply(mut self, config: &Config, secrets: &Secrets) -> Sources {
        let mut masked = Sources::new();
        for (file, source) in &config.sources {
            if config.broken.contains(file) {
                continue;
            }
            let mut covered = vec![false; source.len()];
            let mut spans = self.spans.remove(file).unwrap_or_default();
            spans.sort_by_key(|span| (span.start, span.end));
            spans.dedup();
            for span in spans {
                covered.get_mut(span).unwrap_or_default().fill(true);
            }
            let is_secret = |piece: &&Piece| {
                let content = piece.content(source);
                let is_added = match piece.kind {
                    PieceKind::Comment => false,
                    PieceKind::Text | PieceKind::Number => {
                        covered[piece.span.clone()].contains(&true)
                    }
                    PieceKind::JsonText | PieceKind::JsonNumber => self.json.contains(&*content),
                };
                (is_added || secrets.occurs_in(&content)) && !secrets::is_aws_name(&content)
            };
            let all = pieces::of(file, source);
            let text = pieces::hide(source, all.iter().filter(is_secret));
            masked.insert(file.clone(), text.into());
        }
        masked
    }
}
