//! The source text and variables that may leave the machine.
//!
//! A literal stays if it is structure, if it tells nothing that the values beside it do not, or if it is short and goes
//! only into plain arguments. All else is hidden, whether or not it is known to be secret.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use driftscope_model::{Map, Value, secrets};

use super::pieces::{self, Piece, PieceKind};
use crate::eval::{Derivation, Origin, is_sensitive};
use crate::hcl::ast::BinaryOperator;
use crate::hcl::config::MANIFEST;
use crate::hcl::{self, Accessor, Attribute, Body, Config, Expr, Form, Sources};
use crate::variables::{self, Variables};

/// An origin does not tell which member of a collection was used, so it vouches only for what is too short for a key.
const LONGEST_BY_USE: usize = 12;
/// The arguments that name parts of the configuration.
const NAMING: &[&str] = &[
    "alias",
    "provider",
    "providers",
    "depends_on",
    "ignore_changes",
    "replace_triggered_by",
    "iterator",
    "required_version",
];

/// What is known of the values beside a configuration, and of where its literals go.
#[derive(Default)]
pub struct AllowList {
    shown: HashSet<String>,
    plain: Uses,
    hidden: Uses,
}

/// The literals and the variables that went into some arguments.
#[derive(Default)]
struct Uses {
    literals: HashSet<String>,
    variables: HashSet<String>,
    visited: HashSet<*const Origin>,
}

impl Uses {
    fn add(&mut self, config: &Config, origin: &Origin) {
        let mut pending = vec![origin];
        while let Some(part) = pending.pop() {
            if !self.visited.insert(part) {
                continue;
            }
            pending.extend(part.parts.iter().map(AsRef::<Origin>::as_ref));
            if part.step == Derivation::Literal {
                let text = config.text(&part.file, &part.span);
                self.literals.insert(text.trim_matches('"').to_owned());
            } else if let Derivation::Named { name, .. } = &part.step {
                self.variables
                    .extend(name.strip_prefix("var.").map(str::to_owned));
            }
        }
    }
}

/// Too little to be a secret, or an address.
fn is_harmless(text: &str) -> bool {
    let address = text.split_once('/').map_or(text, |(address, _)| address);
    text.len() <= 8 && text.chars().filter(|c| c.is_alphanumeric()).count() <= 3
        || secrets::is_aws_name(text)
        || address.parse::<IpAddr>().is_ok() && text.len() <= address.len() + 4
}

fn is_name(text: &str) -> bool {
    text.len() <= 24 && text.bytes().all(|c| c.is_ascii_alphabetic() || c == b'_')
}

/// The literals that choose among values: keys, indexes, and the names that something is compared with.
fn selectors(expression: &Expr) -> Vec<&Expr> {
    match &expression.form {
        Form::Object(pairs) => pairs.iter().map(|(key, _)| key).collect(),
        Form::Traversal(_, steps) => {
            let indexes = steps.iter().filter_map(|step| match step {
                Accessor::Index(index) => Some(index),
                Accessor::Field(_) | Accessor::Splat | Accessor::FieldSplat => None,
            });
            indexes.collect()
        }
        Form::Call {
            name, arguments, ..
        } if name == "lookup" => arguments.get(1).into_iter().collect(),
        Form::Binary(BinaryOperator::Eq | BinaryOperator::NotEq, operands) => {
            let names = |operand: &&Expr| operand.literal().is_some_and(|it| is_name(it.text()));
            operands.iter().filter(names).collect()
        }
        _ => Vec::new(),
    }
}

fn is_structure(block: &str, attribute: &Attribute) -> bool {
    let text = attribute.value.literal().map_or("", Value::text);
    match (block, attribute.name.as_str()) {
        ("module", "source") => text.starts_with("./") || text.starts_with("../"),
        ("variable", "type")
        | ("module" | "provider", "version")
        | ("moved" | "removed" | "import", "from" | "to" | "id") => {
            // The defaults of `optional()` are data.
            !matches!(attribute.value.form, Form::Call { .. })
        }
        (_, name) => NAMING.contains(&name),
    }
}

/// The literals of a JSON string, which is a template. `None` if it may hold a comment too.
fn template_literals(text: &str) -> Option<Vec<String>> {
    if !text.contains("${") || text.contains(['#', '\n']) || text.contains("/*") {
        return None;
    }
    let template = hcl::parse_template(text)?;
    let literals = template.descendants().into_iter().filter_map(Expr::literal);
    Some(literals.map(Value::to_string).collect())
}

impl AllowList {
    /// Notes a text that is stored in clear anyway.
    pub fn show_text(&mut self, text: &str) {
        self.shown.insert(text.to_lowercase());
    }

    pub fn show(&mut self, value: &Value) {
        if let Some(text) = value.scalar() {
            self.show_text(&text);
        }
        for key in value.entries().keys() {
            self.show_text(key);
        }
        for child in value.children() {
            self.show(child);
        }
    }

    /// Notes where an argument that is stored in clear came from.
    pub fn add_plain(&mut self, config: &Config, origin: &Origin) {
        self.plain.add(config, origin);
    }

    /// Notes where an argument that is secret, or may be, came from.
    pub fn add_hidden(&mut self, config: &Config, origin: &Origin) {
        self.hidden.add(config, origin);
    }

    fn show_structure(&mut self, kind: &str, body: &Body) {
        for attribute in &body.attributes {
            let parts = attribute.value.descendants();
            let naming = if is_structure(kind, attribute) {
                parts
            } else {
                parts.into_iter().flat_map(selectors).collect()
            };
            for value in naming.into_iter().filter_map(Expr::literal) {
                self.show(value);
            }
        }
        for block in &body.blocks {
            for label in &block.labels {
                self.show_text(label);
            }
            self.show_structure(&block.kind, &block.body);
        }
    }

    /// The masked configuration and its variables, cut down to what is allowed.
    pub fn apply(mut self, config: &Config, variables: &Variables) -> (Sources, Map) {
        let is_kept = |name: &String| {
            let declaration = config.root.block(&format!("variable.{name}"));
            declaration.is_some_and(|block| !is_sensitive(block))
                && (self.plain.variables.contains(name) || self.hidden.variables.contains(name))
        };
        let mut values = variables.values.clone();
        for (name, value) in &mut values {
            if !is_kept(name) && !value.is_secret() && !value.is_null() && value.boolean().is_none()
            {
                *value = Value::unknown(&format!("var.{name}"));
            }
        }
        let mut sources = Sources::new();
        for (file, source) in &config.sources {
            if !variables::is_assigning(file) {
                sources.insert(file.clone(), source.clone());
            } else if !file.ends_with(".json") {
                let decides =
                    |name: &String| variables.files.get(name) == Some(file) && is_kept(name);
                sources.insert(file.clone(), only_entries(file, source, decides).into());
            }
        }
        let mut candidates = BTreeSet::new();
        for (file, source) in &sources {
            if let Ok(body) = hcl::parse(file, source) {
                self.show_structure("", &body);
            }
            for piece in pieces::of(file, source) {
                let content = piece.content(source);
                if piece.kind == PieceKind::JsonText {
                    candidates.extend(template_literals(&content).unwrap_or_default());
                }
                if piece.kind != PieceKind::Comment {
                    candidates.insert(content.into_owned());
                }
            }
        }
        for value in values.values() {
            value.each_leaf("", &mut |_, leaf| candidates.extend(leaf.scalar()));
        }
        let shown = secrets::occurring(candidates, &self.shown);
        for (name, value) in &mut values {
            let is_plain = !self.hidden.variables.contains(name);
            *value = value.map_leaves(&|_, leaf| {
                let text = leaf.scalar()?;
                let by_use = is_plain && text.len() <= LONGEST_BY_USE;
                (!by_use && !is_harmless(&text) && !shown.contains(&text))
                    .then(|| secrets::conceal(leaf))
            });
        }
        for (file, source) in sources.iter_mut().filter(|(file, _)| *file != MANIFEST) {
            let all = pieces::of(file, source);
            let refused = all
                .iter()
                .filter(|piece| !self.allows(&shown, piece, source));
            *source = pieces::hide(source, refused).into();
        }
        (sources, values)
    }

    fn allows(&self, shown: &HashSet<String>, piece: &Piece, source: &str) -> bool {
        let is_allowed = |text: &str| {
            let is_only_plain =
                self.plain.literals.contains(text) && !self.hidden.literals.contains(text);
            is_harmless(text)
                || shown.contains(text)
                || is_only_plain && text.len() <= LONGEST_BY_USE
        };
        let content = piece.content(source);
        match piece.kind {
            PieceKind::Comment => false,
            PieceKind::Text | PieceKind::Number | PieceKind::JsonNumber => is_allowed(&content),
            PieceKind::JsonText => {
                is_allowed(&content)
                    || template_literals(&content)
                        .is_some_and(|literals| literals.iter().all(|text| is_allowed(text)))
            }
        }
    }
}

/// A blank file but for these entries, each at its place, so that an edit of one can still be previewed.
fn only_entries(file: &str, source: &str, wanted: impl Fn(&String) -> bool) -> String {
    let mut blanks = Vec::new();
    let mut blank = |span| {
        let kind = PieceKind::Comment;
        blanks.push(Piece { kind, span });
    };
    let mut start = 0;
    for entry in hcl::parse(file, source).unwrap_or_default().attributes {
        if wanted(&entry.name) {
            blank(start..entry.place.span.start);
            start = entry.place.span.end;
        }
    }
    blank(start..source.len());
    pieces::hide(source, &blanks)
}
