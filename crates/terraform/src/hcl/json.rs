//! Terraform's JSON syntax. Places point at the line of a key; the files are never edited.

use driftscope_model::Value;

use super::ast::{Attribute, Block, Body, Expr, Form, Lines, Span};
use super::native;

/// JSON does not tell blocks from maps. Only these need to be blocks; comparison treats the rest alike.
fn labels_of(kind: &str, nested: bool) -> Option<usize> {
    match (kind, nested) {
        ("resource" | "data", false) => Some(2),
        ("variable" | "output" | "module" | "provider", false)
        | ("dynamic" | "backend" | "provisioner", true) => Some(1),
        (_, false) | ("lifecycle" | "content" | "cloud" | "connection", true) => Some(0),
        _ => None,
    }
}

struct JsonSource<'a> {
    lines: &'a Lines,
    text: &'a str,
}

pub fn parse(lines: &Lines, text: &str, is_variables: bool) -> Result<Body, String> {
    let document: Value =
        serde_json::from_str(text).map_err(|error| format!("line {}: {error}", error.line()))?;
    let source = JsonSource { lines, text };
    if !is_variables {
        return Ok(source.body(&document, 0, false));
    }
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

    fn body(&self, object: &Value, from: usize, nested: bool) -> Body {
        let mut body = Body::default();
        for (name, value) in object.entries().iter().filter(|(name, _)| *name != "//") {
            let span = self.key_after(name, from);
            match labels_of(name, nested).filter(|_| value.is_map() || value.is_list()) {
                Some(labels) => self.blocks(name, &[], labels, value, span.start, &mut body.blocks),
                None => body.attributes.push(Attribute {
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
                let (body, place) = (self.body(object, from, true), self.lines.place(from..from));
                into.push(Block {
                    kind: kind.to_owned(),
                    labels: labels.to_vec(),
                    body,
                    place,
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
