//! Puts the rows of a comparison into words.

use std::collections::BTreeSet;

use driftscope_model::text::{count, listed};
use driftscope_model::{Value, secrets};

use crate::compare::{Equality, Row, Verdict};

/// How many characters of a value a sentence holds.
const LONGEST_VALUE: usize = 120;

pub fn shown(value: &Value) -> String {
    if value.is_blank() && value.scalar().is_none_or(|text| text.is_empty()) {
        return "nothing".to_owned();
    }
    let text = value.to_string();
    if text.chars().count() <= LONGEST_VALUE {
        return text;
    }
    // Half a token would not be known for one later, and differs from run to run.
    let text = secrets::without_tokens(&text);
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// For a set or a document: the first part that differs, and how many more do.
fn sentence_by_parts(row: &Row) -> Option<String> {
    let (side, by) = match row.verdict {
        Verdict::NotApplied => (0, "in the code"),
        Verdict::ChangedInAws | Verdict::StaleState | Verdict::Moved => (2, "in AWS"),
        _ => return None,
    };
    let mut parts = row.differing_parts();
    parts.retain(|part| part.differs(1, side));
    // What has come matters more than what has gone.
    parts.sort_by_key(|part| part.sides[side].is_none());
    let part = parts.first()?;
    let name = format!("{} {}", row.label(), part.name);
    let name = name.trim_end();
    let text = |side: usize| part.sides[side].as_ref().map(|text| shown(&text.into()));
    let change = match (text(1), text(side)) {
        (Some(old), Some(new)) => format!("{name} went from {old} to {new} {by}"),
        (None, Some(new)) => format!("{name}: {new} was added {by}"),
        (old, None) => format!("{name}: {} was removed {by}", old?),
    };
    Some(match parts.len() - 1 {
        0 => change,
        more => format!("{change}, and it has {}", count(more, "more change")),
    })
}

pub(super) fn sentence(row: &Row) -> String {
    if let Some(sentence) = sentence_by_parts(row) {
        return sentence;
    }
    let name = row.label();
    let config = row.config.as_ref().unwrap_or(&Value::Null);
    // The usual wording leaves out blanks, which may be all that differs.
    let reads_as_state =
        |side: &Value| !row.equality.holds(side, &row.state) && shown(side) == shown(&row.state);
    let mut sides = row.config.iter().chain(&row.reality);
    let is_subtle = row.equality != Equality::Loose && sides.any(reads_as_state);
    let [wanted, state, reality] = [config, &row.state, row.actual()].map(|side| {
        if is_subtle && !side.is_null() {
            shown(&side.to_report().to_string().into())
        } else {
            shown(side)
        }
    });
    let is_member = row.member.is_some();
    if row.verdict == Verdict::NotApplied {
        if !is_member {
            format!("the code changes {name} from {state} to {wanted}")
        } else if config.is_null() {
            format!("the code no longer has {name} {state}")
        } else {
            format!("the code adds {name} {wanted}")
        }
    } else if row.verdict == Verdict::Conflict {
        format!("{name} went from {state} to {reality} in AWS, and to {wanted} in the code")
    } else if is_member && row.actual().is_null() {
        format!("{name} {state} was removed in AWS")
    } else if is_member && row.state.is_null() {
        format!("{name} {reality} was added in AWS")
    } else {
        format!("{name} went from {state} to {reality} in AWS")
    }
}

/// One line for some of a resource's rows. `all` is every row that it has.
pub(super) fn summary(rows: &[Row], all: &[Row]) -> String {
    let told = |row| match whole_block(row, all) {
        Some((block, verb)) => format!("{block} was {verb} in AWS"),
        None => sentence(row),
    };
    let mut sentences: Vec<_> = rows.iter().map(told).collect();
    sentences.dedup();
    if sentences.len() <= 2 {
        sentences.join("; ")
    } else {
        format!("{}, and {} more", sentences[0], sentences.len() - 1)
    }
}

/// "a, b and c", with a block that came or went as a whole named once.
pub(super) fn names(rows: &[&Row], all: &[Row]) -> String {
    let name = |row: &&Row| whole_block(row, all).map_or_else(|| row.label(), |(block, _)| block);
    listed(rows.iter().map(name).collect::<BTreeSet<_>>())
}

/// The keyed block, such as one disk, that the row is a field of, if AWS has gained or lost all of it.
fn whole_block(row: &Row, all: &[Row]) -> Option<(String, &'static str)> {
    if row.path.len() <= 2 || row.verdict != Verdict::ChangedInAws {
        return None;
    }
    let block = &row.path[..2];
    let fields: Vec<_> = all
        .iter()
        .filter(|field| field.path.starts_with(block))
        .collect();
    if fields.len() < 3 {
        None
    } else if fields.iter().all(|field| field.state.is_null()) {
        Some((block.join(" "), "added"))
    } else if fields.iter().all(|field| field.actual().is_null()) {
        Some((block.join(" "), "removed"))
    } else {
        None
    }
}
