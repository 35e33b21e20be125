//! The layout of a YAML or JSON document, as an expression with byte spans. Its values are the evaluator's business.

use std::collections::HashMap;

use driftscope_model::Value;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::hcl::{Expr, Form, Span};

const DEEPEST: usize = 100;
/// An alias counts as all that it stands for.
const MOST_NODES: usize = 1_000_000;

struct Outliner<'t> {
    text: &'t str,
    events: Parser<'t, StrInput<'t>>,
    /// The offset of each character, since the parser counts those.
    offsets: Vec<usize>,
    /// Each with the number of its nodes.
    anchors: HashMap<usize, (Expr, usize)>,
    nodes: usize,
}

/// A merge key reads as a call of `merge`, and a scalar that cannot be replaced in place as a template.
pub fn outline(text: &str) -> Option<Expr> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let offsets = body.char_indices().map(|(offset, _)| skipped + offset);
    let mut outliner = Outliner {
        text,
        events: Parser::new_from_str(body),
        offsets: offsets.chain([text.len()]).collect(),
        anchors: HashMap::new(),
        nodes: 0,
    };
    loop {
        if let (Event::DocumentStart(_), _) = outliner.event()? {
            let first = outliner.event()?;
            return outliner.node(first, 0);
        }
    }
}

/// The length of the quoted scalar that the text starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match (bytes.first()?, bytes.get(at..)?) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (quote, [byte, ..]) if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

impl<'t> Outliner<'t> {
    fn event(&mut self) -> Option<(Event<'t>, Span)> {
        let (event, span) = self.events.next()?.ok()?;
        let mut start = *self.offsets.get(span.start.index())?;
        // An anchor or a tag is no part of the node's text.
        while self.text[start..].starts_with(['&', '!']) {
            let rest = self.text[start..]
                .trim_start_matches(|c: char| !c.is_whitespace() && !",]}".contains(c));
            start = self.text.len() - rest.trim_start().len();
        }
        let end = self.offsets.get(span.end.index()).copied();
        Some((event, start..end.unwrap_or(self.text.len()).max(start)))
    }

    fn node(&mut self, (event, span): (Event, Span), depth: usize) -> Option<Expr> {
        let before = self.nodes;
        self.nodes += 1;
        if depth > DEEPEST || self.nodes > MOST_NODES {
            return None;
        }
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, _) => (self.scalar(&text, style, span)?, anchor),
            Event::SequenceStart(anchor, _) => {
                let (items, span) = self.members(span.start, depth)?;
                let form = Form::List(items);
                (Expr { form, span }, anchor)
            }
            Event::MappingStart(anchor, _) => {
                let (members, span) = self.members(span.start, depth)?;
                (mapping(members, span), anchor)
            }
            Event::Alias(anchor) => {
                let (target, nodes) = self.anchors.get(&anchor)?;
                self.nodes += nodes;
                let mut copy = target.clone();
                if copy.literal().is_some() {
                    copy.span = span;
                }
                return Some(copy);
            }
            _ => return None,
        };
        if anchor != 0 {
            self.anchors
                .insert(anchor, (node.clone(), self.nodes - before));
        }
        Some(node)
    }

    /// The nodes up to the end of the collection, and its span.
    fn members(&mut self, start: usize, depth: usize) -> Option<(Vec<Expr>, Span)> {
        let mut members = Vec::new();
        let mut end = start;
        loop {
            let (event, span) = self.event()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                if self.text[start..].starts_with(['[', '{']) {
                    end = span.start + 1;
                }
                return Some((members, start..end));
            }
            end = span.end;
            let member = self.node((event, span), depth + 1)?;
            end = end.max(member.span.end);
            members.push(member);
        }
    }

    fn scalar(&self, text: &str, style: ScalarStyle, span: Span) -> Option<Expr> {
        let rest = &self.text[span.start..];
        let (value, length) = match style {
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
                (text.into(), quoted_length(rest)?)
            }
            ScalarStyle::Plain if !text.is_empty() && rest.starts_with(text) => {
                let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
                (value, text.len())
            }
            ScalarStyle::Plain | ScalarStyle::Literal | ScalarStyle::Folded => {
                let form = Form::Template(Vec::new());
                return Some(Expr { form, span });
            }
        };
        Some(Expr {
            form: Form::Literal(value),
            span: span.start..span.start + length,
        })
    }
}

fn mapping(members: Vec<Expr>, span: Span) -> Expr {
    let mut members = members.into_iter();
    let (mut own, mut arguments) = (Vec::new(), Vec::new());
    while let Some((key, value)) = members.next().zip(members.next()) {
        match (key.literal().map(Value::text), &value.form) {
            (Some("<<"), Form::List(bases)) => arguments.extend(bases.iter().rev().cloned()),
            (Some("<<"), _) => arguments.push(value),
            _ => own.push((key, value)),
        }
    }
    let own = Expr {
        form: Form::Object(own),
        span: span.clone(),
    };
    if arguments.is_empty() {
        return own;
    }
    arguments.push(own);
    let form = Form::Call {
        name: "merge".to_owned(),
        arguments,
        expand: false,
    };
    Expr { form, span }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalars(text: &str) -> Vec<&str> {
        let outline = outline(text).unwrap();
        let mut all = outline.descendants();
        all.retain(|node| node.literal().is_some());
        all.sort_by_key(|node| node.span.start);
        all.iter().map(|node| &text[node.span.clone()]).collect()
    }

    #[test]
    fn spans_are_bytes_and_leave_comments_out() {
        assert_eq!(
            scalars(
                "\u{feff}# é€\r\né: 'it''s'  # ü\r\nb: [&x 1, \"\\\"\" , *x]\r\nc: |\r\n  é\r\nd: é z # e"
            ),
            ["é", "'it''s'", "b", "1", "\"\\\"\"", "*x", "c", "d", "é z"]
        );
        assert_eq!(scalars("{\n\t\"a\":[1.5,null]}"), ["\"a\"", "1.5", "null"]);
    }

    #[test]
    fn what_is_broken_deep_or_vast_has_no_outline() {
        let doubling = (0..30).map(|n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1));
        let vast = format!("a0: &a0 x\n{}", doubling.collect::<String>());
        for text in ["a: [", "", &"- ".repeat(500), &vast] {
            assert!(outline(text).is_none());
        }
    }
}
