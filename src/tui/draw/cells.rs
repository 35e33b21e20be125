//! What the three panes say of a row, and which of them stands out.

use std::collections::BTreeSet;

use driftscope_core::compare::{Equality, Part, Row, Status, Verdict, outputs};
use driftscope_core::report::{cell, cells};
use driftscope_core::resources::security_group;
use driftscope_model::Value;

use crate::tui::app::App;

pub struct Cell {
    /// What is drawn.
    pub text: String,
    /// What is held against the other cells: the text without remarks. `None` where it is not known.
    value: Option<String>,
}

/// A row's cells, line by line. A set that differs has a line for each member.
pub fn lines_of(row: &Row, absent: &str) -> Vec<[Cell; 3]> {
    let sides = [row.wanted(), Some(&row.state), row.reality.as_ref()];
    let mut texts = cells(row);
    if row.reality.is_none() && row.pending.is_none() {
        texts[2] = absent.to_owned();
    }
    let parts = row.differing_parts();
    if !parts.is_empty() {
        let alike = row.parts().len() - parts.len();
        return lines_of_parts(&parts, alike, sides.map(|side| side.is_some()), &texts);
    }
    // Where order counts, a line for each member would hide it.
    let is_set =
        row.equality == Equality::Loose && sides.iter().flatten().any(|side| side.is_list());
    if row.verdict >= Verdict::InSync || !is_set {
        let [config, state, reality] = texts;
        let whole = |text: String, side: Option<&Value>| Cell {
            value: side.map(|_| text.clone()),
            text,
        };
        let config = Cell {
            text: config,
            value: sides[0].map(|wanted| cell(Some(wanted), "")),
        };
        return vec![[config, whole(state, sides[1]), whole(reality, sides[2])]];
    }
    let members: BTreeSet<_> = sides
        .iter()
        .flatten()
        .flat_map(|side| side.items())
        .map(Value::to_string)
        .collect();
    let line = |(index, member): (usize, &String)| {
        [0, 1, 2].map(|column| {
            let value = sides[column].map(|side| {
                let has_it = side.items().iter().any(|item| item.to_string() == *member);
                if has_it { member } else { "—" }.to_owned()
            });
            let text = match &value {
                Some(value) => value.clone(),
                None if index == 0 => texts[column].clone(),
                None => String::new(),
            };
            Cell { text, value }
        })
    };
    members.iter().enumerate().map(line).collect()
}

/// A line for each statement, field or member that differs, and one for the rest. `texts` stand for unknown sides.
fn lines_of_parts(
    parts: &[Part],
    alike: usize,
    is_known: [bool; 3],
    texts: &[String; 3],
) -> Vec<[Cell; 3]> {
    let mut lines = Vec::new();
    for part in parts {
        let is_first = lines.is_empty();
        lines.push([0, 1, 2].map(|side| Cell {
            text: match (is_known[side], is_first) {
                (true, _) => part.text(side),
                (false, true) => texts[side].clone(),
                (false, false) => String::new(),
            },
            // Two secrets read alike, and differ.
            value: is_known[side].then(|| format!("{:?}", part.sides[side])),
        }));
    }
    if alike > 0 {
        lines.push(is_known.map(|is_known| Cell {
            text: if is_known {
                format!("({alike} alike)")
            } else {
                String::new()
            },
            value: None,
        }));
    }
    lines
}

/// Which cells stand out: the one that differs from the other two, or all that do.
pub fn stands_out(row: &Row, [config, state, reality]: &[Cell; 3]) -> [bool; 3] {
    if matches!(row.verdict, Verdict::Stray { .. }) {
        return [false, false, true];
    }
    if row.verdict >= Verdict::Ignored {
        return [false; 3];
    }
    let state = state.value.as_ref();
    let config = config.value.as_ref().or(state);
    let reality = reality.value.as_ref().or(state);
    [
        config != state && config != reality,
        state != config && state != reality,
        reality != state && reality != config,
    ]
}

/// A rule resource as one row that reads as a rule.
pub fn as_rule(app: &App) -> Option<Row> {
    let (entry, resource) = app.entry().zip(app.resource())?;
    let stack = &app.scene.as_ref()?.session.estate.stacks[entry.stack];
    let words =
        |attributes: &Value| security_group::in_words(stack, resource, attributes).map(Value::from);
    let comparison = &entry.comparison;
    let is_read = matches!(comparison.status, Status::InSync | Status::Drifted);
    let (config, state) = (words(resource.arguments()), words(resource.state()));
    let reality = words(&outputs::refreshed(resource, comparison)).filter(|_| is_read);
    let state = state.or(config.as_ref().map(|_| Value::Null))?;
    Some(Row {
        path: vec!["rule".to_owned()],
        verdict: match &reality {
            Some(reality) => Verdict::of(config.as_ref(), &state, reality),
            None if comparison.status == Status::Missing => Verdict::ChangedInAws,
            None => Verdict::NotChecked,
        },
        config: config.or(Some(Value::unknown(""))),
        state,
        reality,
        ..Row::default()
    })
}
