//! The three panes. They are columns of one table, so their rows line up and scroll together.

use std::cell::RefCell;

use driftscope_core::analysis::Entry;
use driftscope_core::compare::{Row, Status, Verdict};
use driftscope_core::report::cells;
use driftscope_core::topology::with_names;
use driftscope_model::{Reader, Value, text};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::{Ink, fit, wrap};
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, Pane};

const TALLEST_ROW: usize = 12;

/// The differences; with `all`, or when there are none, every row.
pub fn shown_rows(entry: &Entry, all: bool) -> &[Row] {
    let rows = &entry.comparison.rows;
    let differing = rows.partition_point(|row| row.verdict < Verdict::InSync);
    if all || differing == 0 {
        rows
    } else {
        &rows[..differing]
    }
}

/// A row's cells, line by line. A set that differs has a line for each member.
fn lines_of(row: &Row) -> Vec<[String; 3]> {
    let sides = [row.wanted(), Some(&row.state), row.reality.as_ref()];
    if row.verdict >= Verdict::InSync || !sides.iter().flatten().any(|side| side.is_list()) {
        return vec![cells(row)];
    }
    let members: std::collections::BTreeSet<_> = sides
        .iter()
        .flatten()
        .flat_map(|side| side.items())
        .map(Value::to_string)
        .collect();
    let line = |(index, member): (usize, &String)| {
        [0, 1, 2].map(|column| match sides[column] {
            Some(side) if side.items().iter().any(|item| item.to_string() == *member) => {
                member.clone()
            }
            Some(_) => "—".to_owned(),
            None if index == 0 => cells(row)[column].clone(),
            None => String::new(),
        })
    };
    members.iter().enumerate().map(line).collect()
}

/// Which cells stand out: the one that differs from the other two, or all that do.
fn stands_out(row: &Row, cells: &[String; 3]) -> [bool; 3] {
    let config = if row.wanted().is_some() {
        cells[0].trim_end_matches(" (default)")
    } else {
        &cells[1]
    };
    let (state, reality) = (
        &cells[1],
        if row.reality.is_some() {
            &cells[2]
        } else {
            &cells[1]
        },
    );
    let differs = row.verdict < Verdict::Ignored;
    match row.verdict {
        Verdict::Stray { .. } => [false, false, true],
        _ => [
            config != state && config != reality,
            state != config && state != reality,
            reality != state && reality != config,
        ]
        .map(|odd| odd && differs),
    }
}

struct Table {
    heading: Line<'static>,
    /// The lines of each row.
    rows: Vec<Vec<Line<'static>>>,
}

fn table(app: &App, width: u16) -> Option<Table> {
    let (ink, entry, scene) = (Ink(&app.settings.theme), app.entry()?, app.scene.as_ref()?);
    let (comparison, rows, width) = (
        &entry.comparison,
        shown_rows(entry, app.all_rows),
        usize::from(width.saturating_sub(2)),
    );
    let label_width = rows
        .iter()
        .map(|row| row.label().width())
        .max()
        .unwrap_or(0)
        .clamp(8, (width * 28 / 100).max(8));
    let column = width.saturating_sub(label_width + 12) / 3;
    let join = |head: Vec<Span<'static>>, cells: [(&str, &str); 3]| {
        let cells = cells.into_iter().flat_map(|(role, text)| {
            [ink.span("border", " │ "), ink.span(role, fit(text, column))]
        });
        head.into_iter().chain(cells).collect::<Line>()
    };
    let made = scene.session.estate.stacks[entry.stack]
        .inputs
        .plan
        .as_ref()
        .and_then(|plan| plan.made)
        .map(|made| format!(" {}", text::age(made, scene.session.now())));
    let reality = if comparison.from_plan {
        format!("REALITY, by the plan{}", made.unwrap_or_default())
    } else {
        "REALITY".to_owned()
    };
    let heading = join(
        vec![Span::raw(" ".repeat(label_width + 3))],
        [("title", "CONFIG"), ("title", "STATE"), ("title", &reality)],
    );

    let misses = RefCell::default();
    let reader = app.resource().map(|resource| Reader {
        inventory: &scene.session.estate.inventory,
        scope: &resource.scope,
        misses: &misses,
    });
    let absent = match comparison.status {
        Status::Missing => "(gone)",
        Status::Planned => "(not created)",
        _ if comparison.live.attributes.is_null() => "(not checked)",
        _ => "(not read)",
    };
    let draw_row = |row: &Row| {
        let (differs, mut lines) = (row.verdict < Verdict::InSync, Vec::new());
        for cells in lines_of(row) {
            let odd = stands_out(row, &cells);
            let is_own = matches!(row.attribute(), "id" | "arn");
            let texts = cells.map(|cell| {
                if cell == "(not read)" {
                    absent.to_owned()
                } else {
                    reader
                        .filter(|_| !is_own)
                        .map_or(cell.clone(), |reader| with_names(&reader, &cell))
                }
            });
            let role = |index: usize| {
                if odd[index] {
                    "drift.changed"
                } else if texts[index].starts_with(['(', '—']) {
                    "dim"
                } else {
                    "text"
                }
            };
            let wrapped = texts.clone().map(|text| {
                if differs || app.zoomed {
                    wrap(&text, column)
                } else {
                    vec![text]
                }
            });
            let label = if !lines.is_empty() {
                Vec::new()
            } else if differs {
                wrap(&row.label(), label_width)
            } else {
                vec![row.label()]
            };
            for index in 0..wrapped
                .iter()
                .map(Vec::len)
                .max()
                .unwrap_or(1)
                .max(label.len())
                .min(TALLEST_ROW)
            {
                let symbol = if lines.is_empty()
                    && (row.verdict != Verdict::NotChecked || comparison.live.attributes.is_map())
                {
                    row.verdict.symbol()
                } else {
                    " "
                };
                let head = [
                    (
                        if row.verdict.is_difference() {
                            "warning"
                        } else {
                            "dim"
                        },
                        format!(" {symbol} "),
                    ),
                    (
                        if differs { "title" } else { "text" },
                        fit(label.get(index).map_or("", |part| part), label_width),
                    ),
                ];
                lines.push(join(
                    head.map(|(role, text)| ink.span(role, text)).to_vec(),
                    [0, 1, 2].map(|side| {
                        (
                            role(side),
                            wrapped[side].get(index).map_or("", String::as_str),
                        )
                    }),
                ));
            }
        }
        lines
    };
    let mut drawn: Vec<_> = rows.iter().map(draw_row).collect();
    let hidden = &comparison.rows[rows.len()..];
    if !hidden.is_empty() {
        let unread = hidden
            .iter()
            .filter(|row| row.verdict == Verdict::NotChecked)
            .count();
        let unread_text = if unread > 0 {
            format!(", {unread} not read")
        } else {
            String::new()
        };
        drawn.push(vec![Line::from(ink.span(
            "dim",
            format!(
                "   … {} more in sync{unread_text} ({} unfolds)",
                hidden.len() - unread,
                app.settings.keys.first(KeyAction::Fold)
            ),
        ))]);
    }
    Some(Table {
        heading,
        rows: drawn,
    })
}

/// The height at which nothing is cut off.
pub fn height(app: &App, width: u16) -> u16 {
    table(app, width).map_or(3, |table| {
        table.rows.iter().map(Vec::len).sum::<usize>().min(999) as u16 + 3
    })
}

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let (table, place) = (
        table(app, area.width),
        app.place()
            .map(|place| format!(" {place} "))
            .unwrap_or_default(),
    );
    let title = app.node().map_or(String::new(), |node| {
        node.key.1.trim_end_matches('.').to_owned()
    });
    let (ink, cursor) = (Ink(&app.settings.theme), &mut app.cursors[1]);
    let mut block = ink.frame(
        fit(&title, usize::from(area.width).saturating_sub(6)).trim_end(),
        app.focus == Pane::Rows,
    );
    let place = Line::from(ink.span("dim", &place));
    block = if title.width() + place.width() + 6 <= usize::from(area.width) {
        block.title_top(place.right_aligned())
    } else {
        block.title_bottom(place)
    };
    let Some(Table { heading, rows }) = table else {
        return frame.render_widget(block, area);
    };
    let (height, total) = (
        usize::from(area.height.saturating_sub(3)),
        rows.iter().map(Vec::len).sum(),
    );
    cursor.at = cursor.at.min(rows.len().saturating_sub(1));
    let start = rows[..cursor.at].iter().map(Vec::len).sum();
    cursor.reveal(
        start..start + rows.get(cursor.at).map_or(0, Vec::len),
        height,
        total,
    );
    if total > cursor.offset + height {
        block = block.title_bottom(
            Line::from(ink.span(
                "dim",
                format!(" ↓ {} more ", total - cursor.offset - height),
            ))
            .right_aligned(),
        );
    }
    let selected = (app.focus == Pane::Rows).then_some(cursor.at);
    let lines = rows.into_iter().enumerate().flat_map(|(index, lines)| {
        lines.into_iter().map(move |line| {
            if selected == Some(index) {
                line.style(ink.0.style("selected"))
            } else {
                line
            }
        })
    });
    frame.render_widget(
        Paragraph::new(
            [heading]
                .into_iter()
                .chain(lines.skip(cursor.offset).take(height))
                .collect::<Vec<_>>(),
        )
        .block(block),
        area,
    );
}
