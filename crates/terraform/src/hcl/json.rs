//! Terraform's JSON syntax. Places point at the line of a key; the files are never edited.

use driftscope_model::Value;

use super::ast::{Attribute, Block, Body, Expr, Form, Lines, Span};
use super::native;

#[derive(Clone, Copy)]
enum Level {
    Top,
    Nested,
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

struct JsonSource<'a> {
    lines: &'a Lines,
    text: &'a str,
}

fn document(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("line {}: {error}", error.line()))
}

pub fn parse(lines: &Lines, text: &str) -> Result<Body, String> {
    Ok(JsonSource { lines, text }.body(&document(text)?, 0, Level::Top))
}

/// A `.tfvars.json` file, whose strings are not templates.
pub fn parse_variables(lines: &Lines, text: &str) -> Result<Body, String> {
    let document = document(text)?;
    let source = JsonSource { lines, text };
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

impl JsonSource<'_> {
    fn key_after(&self, key: &str, from: usize) -> Span {
        let start = self.text[from..]
            .find(&format!("\"{key}\""))
            .map_or(from, |offset| from + offset);
        start..start
    }

    fn body(&self, object: &Value, from: usize, level: Level) -> Body {
        let mut body = Body::default();
        for (name, value) in object.entries().iter().filter(|(name, _)| *name != "//") {
            let span = self.key_after(name, from);
            let may_be_block = value.is_map() || value.is_list();
            match labels_of(name, level) {
                Some(labels) if may_be_block => {
                    self.blocks(name, &[], labels, value, span.start, &mut body.blocks)
                }
                _ => body.attributes.push(Attribute {
                    name: name.clone(),
                    value: expression(value),
                    place: self.lines.place(span),
                }),
            }
        }
        body
    }

    fn blocks(
        &self,
        kind: &str,
        labels: &[String],
        missing: usize,
        value: &Value,
        from: usize,
        into: &mut Vec<Block>,
    ) {
        for object in value.blocks() {
            if missing == 0 {
                into.push(Block {
                    kind: kind.to_owned(),
                    labels: labels.to_vec(),
                    body: self.body(object, from, Level::Nested),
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

fn expression(value: &Value) -> Expr {
    let form = match value {
        Value::String(text) if text.contains("${") || text.contains("%{") => {
            match hcl_edit::parser::parse_template(text) {
                Ok(template) => native::lower_template(&template, None).form,
                Err(_) => Form::Literal(Value::unknown("")),
            }
        }
        Value::List(items) => Form::List(items.iter().map(expression).collect()),
        Value::Map(map) => Form::Object(
            map.iter()
                .map(|(key, value)| (expression(&key.into()), expression(value)))
                .collect(),
        ),
        literal => Form::Literal(literal.clone()),
    };
    Expr {
        form,
        span: Span::default(),
    }
}
