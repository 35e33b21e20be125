//! The splices that give a site AWS's value, in the layout that its file has.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use driftscope_model::{Map, Value};
use driftscope_terraform::Stack;
use driftscope_terraform::eval::origin::site::{Holder, Notation, Pair, Site, Slot};
use driftscope_terraform::hcl::{Expr, Form, Span};

use super::{Choice, document};
use crate::compare::Row;
use crate::fix::code::{Source, literal, object_key};
use crate::fix::draft::Edits;
use crate::fix::step::Splice;

pub(super) fn edits(stack: &Stack, choices: &[Choice]) -> Result<Edits> {
    let mut edits = Edits::new();
    // The keys that one block or object gains are written together.
    let mut gains: BTreeMap<_, (&Site, &Holder, Value)> = BTreeMap::new();
    let mut add = |source: Source, splices: Vec<Splice>| {
        let all = edits.entry(source.file.to_owned()).or_default();
        for splice in splices {
            if !all.contains(&splice) {
                all.push(splice);
            }
        }
    };
    for Choice { site, row, .. } in choices {
        let source = source_of(stack, site)?;
        match &site.slot {
            Slot::Written { expression, value } => {
                let splices = written(source, site.notation, expression, value, row);
                add(
                    source,
                    splices.with_context(|| format!("the value at {} is computed", site.place))?,
                );
            }
            Slot::Entry(pair) => add(
                source,
                vec![source.replace(removal(source, site.notation, pair), "")],
            ),
            Slot::Vacant {
                holder,
                name,
                default,
                path,
            } => {
                ensure!(!default.has_unknown(), "the default of {name} is not known");
                let spot = (source.file, site.place.span.start);
                let (.., gained) = gains.entry(spot).or_insert((site, holder, Value::Null));
                let value = gained
                    .entries_mut()
                    .entry(name.clone())
                    .or_insert(default.clone());
                put(value, path, row.actual());
            }
        }
    }
    for (site, holder, gained) in gains.into_values() {
        let source = source_of(stack, site)?;
        add(
            source,
            with_entries(source, site, holder, gained.entries())?,
        );
    }
    Ok(edits)
}

fn source_of<'a>(stack: &'a Stack, site: &'a Site) -> Result<Source<'a>> {
    let file = &*site.place.file;
    let text = stack
        .text_to_edit(file)
        .with_context(|| format!("{file} is not at hand"))?;
    Ok(Source { file, text })
}

fn put(whole: &mut Value, path: &[String], value: &Value) {
    let Some((step, rest)) = path.split_first() else {
        *whole = value.clone();
        return;
    };
    if whole.at_mut(&path[..1]).is_none() {
        whole.set(step, Value::Null);
    }
    if let Some(part) = whole.at_mut(&path[..1]) {
        put(part, rest, value);
    }
}

fn written(
    source: Source,
    notation: Notation,
    expression: &Expr,
    own: &Value,
    row: &Row,
) -> Option<Vec<Splice>> {
    if let Form::List(_) = expression.form {
        return in_list(source, notation, expression, own, row);
    }
    // A number that the code has in quotes stays in quotes.
    let value = match (own, row.actual().scalar()) {
        (Value::String(_), Some(text)) => text.into(),
        _ => row.actual().clone(),
    };
    let text = match notation {
        Notation::Hcl => literal(&value),
        Notation::Yaml | Notation::Json => {
            document::text_like(source, notation, Some(expression), &value)
        }
    };
    Some(vec![source.replace(expression.span.clone(), text)])
}

/// Adds members where AWS only has more. Otherwise the list is rewritten, unless that loses a reference or a comment.
///
/// `own` are the members of this list, which may be one of several that make the value.
fn in_list(
    source: Source,
    notation: Notation,
    list: &Expr,
    own: &Value,
    row: &Row,
) -> Option<Vec<Splice>> {
    let (live, wanted) = (row.actual().items(), row.wanted().unwrap_or(own).items());
    let has = |items: &[Value], item: &Value| items.iter().any(|other| other.same(item));
    let added: Vec<_> = live
        .iter()
        .filter(|item| !has(wanted, item))
        .cloned()
        .collect();
    let extended = Value::from_iter(wanted.iter().chain(&added));
    if row.wanted().is_some() && !added.is_empty() && row.equality.holds(&extended, row.actual()) {
        return match notation {
            Notation::Hcl => {
                let last = list.items().last().map(|item| end_of(source, &item.span));
                let texts: Vec<_> = added.iter().map(literal).collect();
                Some(source.add_members(&list.span, last, &texts))
            }
            Notation::Yaml | Notation::Json => {
                document::with_members(source, notation, list, &added)
            }
        };
    }
    if list.items().iter().any(|item| item.literal().is_none()) || has_comment(source, list) {
        return None;
    }
    let kept = own.items().iter().filter(|item| has(live, item)).cloned();
    // Where the order counts, a list that is the whole value takes that of AWS.
    let members: Vec<_> = if own.items().len() == wanted.len() {
        live.to_vec()
    } else {
        kept.chain(added).collect()
    };
    match notation {
        Notation::Hcl => Some(vec![
            source.replace(list.span.clone(), literal(&members.into())),
        ]),
        Notation::Yaml | Notation::Json => document::of_members(source, notation, list, &members),
    }
}

fn with_entries(
    source: Source,
    site: &Site,
    holder: &Holder,
    entries: &Map,
) -> Result<Vec<Splice>> {
    let line =
        |(key, value): (&String, &Value)| format!("{} = {}", object_key(key), literal(value));
    let lines: Vec<_> = entries.iter().map(line).collect();
    let place = &site.place;
    match (holder, site.notation) {
        (Holder::Block { has_attributes }, _) => {
            ensure!(
                !has_attributes || source.starts_line(place.span.end - 1),
                "the block at {place} is written on one line"
            );
            Ok(vec![source.add_within(&place.span, &lines.join("\n"))])
        }
        (Holder::Object { last }, Notation::Hcl) => {
            let last = last.as_ref().map(|pair| end_of(source, &pair.value));
            Ok(source.add_members(&place.span, last, &lines))
        }
        (Holder::Object { last }, Notation::Yaml | Notation::Json) => {
            document::with_entries(source, site, last.as_ref(), entries)
                .with_context(|| format!("add the value at {place} by hand"))
        }
        (Holder::VariableFile, _) => {
            let gap = if source.text.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            Ok(vec![source.insert(
                source.text.len(),
                format!("{gap}{}\n", lines.join("\n")),
            )])
        }
    }
}

/// Whether there is a comment between the members of a list of literals.
fn has_comment(source: Source, list: &Expr) -> bool {
    let spans = list.items().iter().map(|item| &item.span);
    let starts = [list.span.start]
        .into_iter()
        .chain(spans.clone().map(|span| span.end));
    let ends = spans.map(|span| span.start).chain([list.span.end]);
    let mut gaps = starts.zip(ends);
    gaps.any(|(start, end)| source.slice(&(start..end)).contains(['#', '/']))
}

/// The end of a member, past the quotes and brackets that its own span leaves out.
fn end_of(source: Source, member: &Span) -> usize {
    let rest = &source.text[member.end..];
    let closing = if rest.starts_with("}\"") {
        2
    } else {
        rest.len() - rest.trim_start_matches(')').len()
    };
    member.end + closing
}

/// The bytes of one pair of an object, with its line or its comma.
fn removal(source: Source, notation: Notation, pair: &Pair) -> Span {
    let (start, end) = (pair.key.start, end_of(source, &pair.value));
    // JSON takes no comma after the last pair, so that one goes with the comma before it.
    let needs_comma = notation == Notation::Json && pair.next_key.is_none();
    if source.starts_line(start) && !needs_comma {
        let rest = source.text[end..]
            .split_inclusive('\n')
            .next()
            .unwrap_or("");
        if matches!(rest.trim(), "" | ",") {
            source.line_start(start)..end + rest.len()
        } else {
            start..end + usize::from(rest.starts_with(','))
        }
    } else {
        let span = match (&pair.next_key, &pair.previous_value) {
            (Some(next), _) => start..next.start,
            (None, Some(previous)) => end_of(source, previous)..end,
            (None, None) => start..end,
        };
        // A comment between two pairs stays, and may be a secret.
        let gaps = [span.start..start, end..span.end];
        if gaps
            .iter()
            .any(|gap| source.slice(gap).contains(['#', '/']))
        {
            start..end
        } else {
            span
        }
    }
}
