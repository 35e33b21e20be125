//! Values as YAML and JSON files write them. An edit is evaluated before it is made, so a layout that is not foreseen
//! here ends in a refusal.

use driftscope_model::text::hcl_string;
use driftscope_model::{Map, Value};
use driftscope_terraform::eval::origin::site::{Notation, Pair, Site};
use driftscope_terraform::hcl::{Expr, Span};

use crate::fix::code::Source;
use crate::fix::step::Splice;

/// The plain words that some version of YAML does not read as text.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Whether YAML reads the text as itself with no quotes.
fn is_plain(text: &str) -> bool {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    let is_range = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('/');
    (is_word || is_range)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
}

fn json(value: &Value) -> String {
    match value {
        Value::String(text) => hcl_string(text).replace("$${", "${").replace("%%{", "%{"),
        Value::List(items) | Value::Set(items) => {
            format!(
                "[{}]",
                items.iter().map(json).collect::<Vec<_>>().join(", ")
            )
        }
        Value::Map(map) => {
            let pair =
                |(key, value): (&String, _)| format!("{}: {}", json(&key.into()), json(value));
            format!(
                "{{{}}}",
                map.iter().map(pair).collect::<Vec<_>>().join(", ")
            )
        }
        _ => value.to_string(),
    }
}

/// The value, with quotes if it needs them or its neighbour has them.
pub(super) fn text_like(
    source: Source,
    notation: Notation,
    neighbour: Option<&Expr>,
    value: &Value,
) -> String {
    let is_quoted = neighbour.is_some_and(|own| source.slice(&own.span).starts_with(['"', '\'']));
    if notation == Notation::Yaml
        && !source.file.ends_with(".json")
        && !is_quoted
        && is_plain(value.text())
    {
        return value.to_string();
    }
    json(value)
}

fn is_bracketed(source: Source, collection: &Span) -> bool {
    source.slice(collection).starts_with(['[', '{'])
}

/// What comes before a further member of a collection whose last one starts here.
fn separator(source: Source, collection: &Span, last: usize) -> String {
    let before = &source.text[source.line_start(last)..last];
    if !is_bracketed(source, collection) {
        format!(
            "\n{}",
            " ".repeat(before.trim_start_matches('\u{feff}').chars().count())
        )
    } else if source.starts_line(last) {
        format!(",\n{before}")
    } else {
        ", ".to_owned()
    }
}

/// Where a member goes that follows the one which ends here. In a block, that is after its comment.
fn after(source: Source, collection: &Span, end: usize) -> usize {
    if is_bracketed(source, collection) {
        return end;
    }
    end + source.text[end..].lines().next().map_or(0, str::len)
}

fn list_separator(source: Source, list: &Span, last: &Expr) -> Option<String> {
    if is_bracketed(source, list) {
        return Some(separator(source, list, last.span.start));
    }
    let dash = source.text[..last.span.start]
        .trim_end()
        .strip_suffix('-')?;
    Some(separator(source, list, dash.len()) + "- ")
}

pub(super) fn with_members(
    source: Source,
    notation: Notation,
    list: &Expr,
    added: &[Value],
) -> Option<Vec<Splice>> {
    let Some(last) = list.items().last() else {
        return of_members(source, notation, list, added);
    };
    let separator = list_separator(source, &list.span, last)?;
    let text = |member| separator.clone() + &text_like(source, notation, Some(last), member);
    let end = after(source, &list.span, last.span.end);
    Some(vec![
        source.insert(end, added.iter().map(text).collect::<String>()),
    ])
}

pub(super) fn of_members(
    source: Source,
    notation: Notation,
    list: &Expr,
    members: &[Value],
) -> Option<Vec<Splice>> {
    let ends = list.items().first().zip(list.items().last());
    let Some((first, last)) = ends.filter(|_| !members.is_empty()) else {
        let whole = source.replace(list.span.clone(), json(&members.iter().collect()));
        return is_bracketed(source, &list.span).then(|| vec![whole]);
    };
    let text = |member| text_like(source, notation, Some(last), member);
    let texts: Vec<_> = members.iter().map(text).collect();
    let text = texts.join(&list_separator(source, &list.span, last)?);
    Some(vec![source.replace(first.span.start..last.span.end, text)])
}

pub(super) fn with_entries(
    source: Source,
    site: &Site,
    last: Option<&Pair>,
    entries: &Map,
) -> Option<Vec<Splice>> {
    let object = &site.place.span;
    let text = |value: &Value| text_like(source, site.notation, None, value);
    let pairs = entries
        .iter()
        .map(|(key, value)| format!("{}: {}", text(&key.into()), text(value)));
    let pairs: Vec<_> = pairs.collect();
    let Some(last) = last else {
        return is_bracketed(source, object)
            .then(|| vec![source.insert(object.start + 1, pairs.join(", "))]);
    };
    let separator = separator(source, object, last.key.start);
    let pairs = pairs.join(&separator);
    // Where a value of several lines ends is not known for every style, so the new keys go before it.
    let is_on_one_line = source.line_start(last.value.end) <= last.key.start;
    Some(vec![if is_on_one_line || is_bracketed(source, object) {
        source.insert(after(source, object, last.value.end), separator + &pairs)
    } else {
        source.insert(last.key.start, pairs + &separator)
    }])
}
