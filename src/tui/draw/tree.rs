//! The resource tree.

use driftscope_core::analysis::Entry;
use driftscope_core::compare::Status;
use driftscope_core::health::{Condition, Health};
use driftscope_model::Gap;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::text::shortened;
use super::{Focus, Ink};
use crate::tui::app::{App, Pane};
use crate::tui::tasks::Scene;
use crate::tui::theme::role_of;
use crate::tui::tree::{Node, Shown, Tree};

/// The theme role and the symbol.
fn mark(entry: &Entry, app: &App) -> (&'static str, &'static str) {
    let outranks = |it: &&Health| entry.severity.is_none() || it.status == Condition::Down;
    if let Some(health) = entry.ailment().filter(outranks) {
        return (role_of(health.status), health.status.symbol());
    }
    match (entry.severity, entry.comparison.status) {
        (Some(severity), _) => (severity.name(), severity.symbol()),
        (None, Status::InSync) => ("ok", "✔"),
        (None, Status::Planned) => ("note", "+"),
        (None, Status::NotChecked)
            if app.progress.is_some() && entry.comparison.gap == Some(Gap::Unread) =>
        {
            ("dim", "…")
        }
        (None, Status::NotChecked) => ("dim", "?"),
        (None, Status::Drifted | Status::Missing) => ("dim", "·"),
    }
}

/// The width at which no label is cut.
pub fn width(tree: &Tree) -> u16 {
    const BORDERS_AND_MARKS: usize = 7;
    u16::try_from(tree.width + BORDERS_AND_MARKS).unwrap_or(u16::MAX)
}

fn line(app: &App, scene: &Scene, node: &Node, width: usize) -> Line<'static> {
    let ink = Ink(&app.settings.theme);
    let (symbol, role, tail) = match node.entry {
        Some(index) => {
            let entry = &scene.analysis.entries[index];
            let (role, symbol) = mark(entry, app);
            let health = entry
                .ailment()
                .map(|it| ink.span(role_of(it.status), format!(" {}", it.status.name())));
            let fresh = app
                .fresh
                .contains(&node.key)
                .then(|| ink.span("key", " *new"));
            (
                ink.span(role, symbol),
                "text",
                health.into_iter().chain(fresh).collect(),
            )
        }
        None => {
            let counts = [
                ("error", "↓"),
                ("error", "✖"),
                ("warning", "▲"),
                ("dim", ""),
            ]
            .into_iter()
            .zip(node.counts)
            .filter(|(_, number)| *number > 0);
            let tail: Vec<_> = counts
                .map(|((role, symbol), number)| ink.span(role, format!(" {symbol}{number}")))
                .collect();
            (
                ink.span(
                    "dim",
                    if app.folded.contains(&node.key) && app.filter.is_empty() {
                        "▸"
                    } else {
                        "▾"
                    },
                ),
                "title",
                tail,
            )
        }
    };
    let room =
        width.saturating_sub(2 * node.depth + 4 + tail.iter().map(Span::width).sum::<usize>());
    let head = [
        Span::raw(" ".repeat(2 * node.depth + 1)),
        symbol,
        ink.span(role, format!(" {}", shortened(&node.label, room))),
    ];
    head.into_iter()
        .chain(tail)
        .chain([Span::raw(" ")])
        .collect()
}

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let height = usize::from(area.height.saturating_sub(2));
    app.cursors[0].reveal(
        app.cursors[0].at..app.cursors[0].at + 1,
        height,
        app.visible.len(),
    );
    let ink = Ink(&app.settings.theme);
    let cursor = app.cursors[0];
    let filter = if app.filter.is_empty() {
        String::new()
    } else {
        format!(" /{}", app.filter)
    };
    let block = ink.frame(
        &format!(
            "Resources{}{filter}",
            if app.listed == Shown::DriftOnly {
                " that drifted or ail"
            } else {
                ""
            }
        ),
        Focus::of(Pane::Tree, app),
    );
    let Some(scene) = app.scene.as_deref().filter(|_| !app.visible.is_empty()) else {
        let text = if app.scene.is_some() {
            " Nothing to show."
        } else if app.progress.is_some() {
            " Loading…"
        } else {
            ""
        };
        return frame.render_widget(Paragraph::new(ink.span("dim", text)).block(block), area);
    };
    let rows = app
        .visible
        .iter()
        .enumerate()
        .skip(cursor.offset)
        .take(height)
        .map(|(row, index)| {
            let line = line(
                app,
                scene,
                &scene.tree.nodes[*index],
                usize::from(area.width - 2),
            );
            if row == cursor.at {
                line.style(ink.0.style("selected"))
            } else {
                line
            }
        });
    let position =
        Line::from(ink.span("dim", format!(" {}/{} ", cursor.at + 1, app.visible.len())))
            .right_aligned();
    let unseen = match app.listed {
        Shown::DriftOnly => scene.analysis.resources_with(Status::NotChecked),
        Shown::Everything => 0,
    };
    let block = if unseen > 0 {
        block.title_bottom(ink.span("dim", format!(" {unseen} not checked ")))
    } else {
        block
    };
    frame.render_widget(
        Paragraph::new(rows.collect::<Vec<_>>()).block(block.title_bottom(position)),
        area,
    );
}
