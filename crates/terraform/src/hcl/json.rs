//! Terraform's JSON syntax. Places point at the line of a key; the files are never edited.

use std::collections::HashMap;

use driftscope_model::Value;

use super::ast::{Attribute, Block, Body, Expr, Form, Lines, Span};
use super::native;
use super::scan::{MOST_TERMS, Usage};
use crate::{exact, input};

#[derive(Clone, Copy)]
enum Level {
    Top,
    Nested,
    /// Within a block whose arguments are named by the user, and so can have any name.
    Named,
}

/// JSON does not tell blocks from maps. Only these need to be blocks; comparison treats the rest alike.
fn labels_of(kind: &str, level: Level) -> Option<usize> {
    match (kind, level) {
        ("resource" | "data", Level::Top) => Some(2),
        ("variable" | "output" | "module" | "provider", Level::Top)
        | ("dynamic" | "backend" | "provisioner", Level::Nested) => Some(1),
        (_, Level::Top) | ("lifecycle" | "content" | "cloud" | "connection", Level::Nested) => {
            Some(0)
        }
        _ => None,
    }
}

fn has_dynamic_block(value: &Value) -> bool {
    value.any(&|part| part["dynamic"].any(&|block| block.entries().contains_key("for_each")))
}

struct JsonSource<'a> {
    lines: &'a Lines,
    /// Where each key stands in the text, in order.
    keys: HashMap<&'a str, Vec<usize>>,
    usage: Usage,
}

fn document(text: &str) -> Result<Value, String> {
    input::check_values(text, 2 * MOST_TERMS).map_err(|error| error.to_string())?;
    serde_json::from_str(&input::quote_long_numbers(text))
        .map(exact::value)
        .map_err(|error| format!("line {}: {error}", error.line()))
}

pub fn parse(lines: &Lines, text: &str) -> Result<Body, String> {
    let document = document(text)?;
    let mut source = JsonSource::new(lines, text);
    let body = source.body(&document, 0, Level::Top);
    source.usage.check()?;
    Ok(body)
}

/// A `.tfvars.json` file, whose strings are not templates.
pub fn parse_variables(lines: &Lines, text: &str) -> Result<Body, String> {
    let document = document(text)?;
    let source = JsonSource::new(lines, text);
    let attributes = document.entries().iter().map(|(name, value)| {
        let span = source.key_after(name, 0);
        Attribute {
            name: name.clone(),
            value: Expr {
                form: Form::Literal(value.clone()),
                span: span.clone(),
            },
            place: lines.place(span),
        }
    });
    Ok(Body {
        attributes: attributes.collect(),
        blocks: Vec::new(),
    })
}

impl<'a> JsonSource<'a> {
    fn new(lines: &'a Lines, text: &'a str) -> Self {
        let mut keys: HashMap<_, Vec<_>> = HashMap::new();
        let mut at = 0;
        while let Some(start) = text[at..].find('"').map(|offset| at + offset) {
            at = input::end_of_string(text, start);
            if text[at..].trim_start().starts_with(':') {
                keys.entry(&text[start..at]).or_default().push(start);
            }
        }
        Self {
            lines,
            keys,
            usage: Usage::default(),
        }
    }

    fn key_after(&self, key: &str, from: usize) -> Span {
        let next = |starts: &Vec<usize>| {
            starts
                .get(starts.partition_point(|start| *start < from))
                .copied()
        };
        let start = self
            .keys
            .get(&*format!("\"{key}\""))
            .and_then(next)
            .unwrap_or(from);
        start..start
    }

    fn body(&mut self, object: &Value, from: usize, level: Level) -> Body {
        let mut body = Body::default();
        for (name, value) in object.entries().iter().filter(|(name, _)| *name != "//") {
            let span = self.key_after(name, from);
            let may_be_block = value.is_map() || value.is_list();
            let is_nested_block = matches!(level, Level::Nested) && has_dynamic_block(value);
            match labels_of(name, level).or(is_nested_block.then_some(0)) {
                Some(labels) if may_be_block => {
                    self.blocks(name, &[], labels, value, span.start, &mut body.blocks)
                }
                _ => body.attributes.push(Attribute {
                    name: name.clone(),
                    value: expression(value, &mut self.usage),
                    place: self.lines.place(span),
                }),
            }
        }
        body
    }

    fn blocks(
        &mut self,
        kind: &str,
        labels: &[String],
        missing: usize,
        value: &Value,
        from: usize,
        into: &mut Vec<Block>,
    ) {
        for object in value.blocks() {
            if missing == 0 {
                let level = match kind {
                    "locals" | "module" | "variable" => Level::Named,
                    _ => Level::Nested,
                };
                let mut body = self.body(object, from, level);
                // A variable's default is no template.
                for default in body
                    .attributes
                    .iter_mut()
                    .filter(|it| kind == "variable" && it.name == "default")
                {
                    default.value.form =
                        written(&object["default"], &mut |text| Form::Literal(text.clone()));
                }
                into.push(Block {
                    kind: kind.to_owned(),
                    labels: labels.to_vec(),
                    body,
                    place: self.lines.place(from..from),
                });
                continue;
            }
            for (label, inner) in object.entries().iter().filter(|(label, _)| *label != "//") {
                let labels = [labels, std::slice::from_ref(label)].concat();
                self.blocks(
                    kind,
                    &labels,
                    missing - 1,
                    inner,
                    self.key_after(label, from).start,
                    into,
                );
            }
        }
    }
}

fn expression(value: &Value, usage: &mut Usage) -> Expr {
    spanless(written(value, &mut |leaf| match leaf {
        Value::String(text) if text.contains("${") || text.contains("%{") => {
            let template = native::parse_template(text, usage);
            template.map_or(Form::Literal(Value::unknown("")), |template| template.form)
        }
        _ => Form::Literal(leaf.clone()),
    }))
}

fn spanless(form: Form) -> Expr {
    Expr {
        form,
        span: Span::default(),
    }
}

fn written(value: &Value, leaf: &mut impl FnMut(&Value) -> Form) -> Form {
    let mut part = |part: &Value| spanless(written(part, leaf));
    match value {
        Value::List(items) => Form::List(items.iter().map(part).collect()),
        Value::Map(map) => Form::Object(
            map.iter()
                .map(|(key, value)| (part(&key.into()), part(value)))
                .collect(),
        ),
        _ => leaf(value),
    }
}
