//! The three panes. They are columns of one table, so their rows line up and scroll together.

use driftscope_core::compare::{Comparison, Row, Source, Status, Verdict};
use driftscope_model::text;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::cells::{Cell, as_rule, lines_of, stands_out};
use super::text::{elide, fit, from_difference, shortened, wrap};
use super::{Focus, Ink};
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, Pane};

const TALLEST_ROW: usize = 12;

/// Draws the rows of one entry.
struct Columns<'a> {
    app: &'a App,
    ink: Ink<'a>,
    comparison: &'a Comparison,
    label_width: usize,
    cell_width: usize,
}

impl Columns<'_> {
    /// Each cell comes with its theme role.
    fn join(&self, head: Vec<Span<'static>>, cells: [(&str, &str); 3]) -> Line<'static> {
        let cells = cells.into_iter().flat_map(|(role, text)| {
            [
                self.ink.span("border", " │ "),
                self.ink.span(role, fit(text, self.cell_width)),
            ]
        });
        head.into_iter().chain(cells).collect()
    }

    /// What stands for a value that AWS has not given.
    fn absent(&self) -> &'static str {
        match self.comparison.status {
            Status::Missing => "(gone)",
            Status::Planned if self.comparison.live.attributes.is_null() => "(not created)",
            _ if self.comparison.live.attributes.is_null() => "(not checked)",
            _ => "(not read)",
        }
    }

    fn named(&self, row: &Row, text: &str) -> String {
        match self.app.scene.as_ref().zip(self.app.entry()) {
            Some((scene, entry)) if !matches!(row.attribute(), "id" | "arn") => {
                scene.with_names(entry.stack, &entry.address, text)
            }
            _ => text.to_owned(),
        }
    }

    /// Of a list, the first member and a count. An id goes without its name rather than be cut.
    fn on_one_line(&self, row: &Row, text: &str, named: &str) -> String {
        const SHORTEST_NAME: usize = 8;
        if named.width() <= self.cell_width {
            return named.to_owned();
        }
        let list = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let members: Vec<_> = match list.filter(|it| !it.contains('{')) {
            Some(list) => list.split(", ").collect(),
            None => vec![text],
        };
        let more = match members.len() - 1 {
            0 => String::new(),
            more => format!(" +{more}"),
        };
        let room = self.cell_width.saturating_sub(more.len());
        let has_room = members[0].starts_with("arn:") || members[0].width() + SHORTEST_NAME <= room;
        let first = if has_room {
            &self.named(row, members[0])
        } else {
            members[0]
        };
        elide(first, room).trim_end().to_owned() + &more
    }

    fn wrapped(&self, row: &Row, cells: &[Cell; 3], focus: Focus) -> [Vec<String>; 3] {
        let texts = cells.each_ref().map(|cell| self.named(row, &cell.text));
        if row.verdict >= Verdict::InSync && !self.app.zoomed && focus == Focus::Elsewhere {
            return [0, 1, 2]
                .map(|side| vec![self.on_one_line(row, &cells[side].text, &texts[side])]);
        }
        let whole = texts.each_ref().map(|text| wrap(text, self.cell_width));
        if whole.iter().all(|lines| lines.len() <= TALLEST_ROW) {
            return whole;
        }
        from_difference(texts.each_ref().map(String::as_str)).map(|text| {
            let mut lines = wrap(&text, self.cell_width);
            if lines.len() > TALLEST_ROW {
                lines.truncate(TALLEST_ROW - 1);
                lines.push(format!(
                    "… ({}: all)",
                    self.app.settings.keys.first(KeyAction::Whole)
                ));
            }
            lines
        })
    }

    fn row(&self, row: &Row, focus: Focus) -> Vec<Line<'static>> {
        let (label_role, label) = if row.verdict < Verdict::InSync {
            ("title", wrap(&row.label(), self.label_width))
        } else if focus == Focus::Here {
            ("text", wrap(&row.label(), self.label_width))
        } else {
            ("text", vec![elide(&row.label(), self.label_width)])
        };
        let symbol_role = if row.verdict.is_difference() {
            "warning"
        } else {
            "dim"
        };
        let has_symbol =
            row.verdict != Verdict::NotChecked || self.comparison.live.attributes.is_map();
        let mut lines = Vec::new();
        for cells in lines_of(row, self.absent()) {
            let odd = stands_out(row, &cells);
            let roles = [0, 1, 2].map(|side| {
                let is_gone =
                    self.comparison.status == Status::Missing && row.verdict.is_difference();
                if odd[side] || is_gone && side == 2 {
                    "drift.changed"
                } else if cells[side].text.starts_with(['(', '—']) {
                    "dim"
                } else {
                    "text"
                }
            });
            let wrapped = self.wrapped(row, &cells, focus);
            let label = if lines.is_empty() { &label[..] } else { &[] };
            let height = wrapped.iter().map(Vec::len).fold(label.len(), usize::max);
            for index in 0..height.min(TALLEST_ROW) {
                let symbol = if lines.is_empty() && has_symbol {
                    row.verdict.symbol()
                } else {
                    " "
                };
                let name = label.get(index).map_or("", String::as_str);
                let head = vec![
                    self.ink.span(symbol_role, format!(" {symbol} ")),
                    self.ink.span(label_role, fit(name, self.label_width)),
                ];
                let part = |side: usize| wrapped[side].get(index).map_or("", String::as_str);
                lines.push(self.join(head, [0, 1, 2].map(|side| (roles[side], part(side)))));
            }
        }
        lines
    }

    /// The line that stands for the rows that are folded away.
    fn folded(&self, hidden: &[&Row]) -> Line<'static> {
        let unread = hidden
            .iter()
            .filter(|row| row.verdict == Verdict::NotChecked)
            .count();
        let is_unknown = |row: &&&Row| {
            row.verdict != Verdict::NotChecked && row.config.is_some() && row.wanted().is_none()
        };
        let unknown = hidden.iter().filter(is_unknown).count();
        let key = self.app.settings.keys.first(KeyAction::Fold);
        if self.comparison.status == Status::Missing {
            let text = format!(
                "   … {} ({key} unfolds)",
                text::count(hidden.len(), "attribute")
            );
            return Line::from(self.ink.span("dim", text));
        }
        let mut text = format!("   … {} more in sync", hidden.len() - unread - unknown);
        if unknown > 0 {
            text += &format!(", {unknown} not known in the config");
        }
        if unread > 0 {
            text += &format!(", {unread} not read");
        }
        Line::from(self.ink.span("dim", format!("{text} ({key} unfolds)")))
    }
}

struct Grid {
    /// The names of the panes, and for a rule the rule.
    heading: Vec<Line<'static>>,
    /// Where reality is from, if the heading has no room for that.
    source: Option<String>,
    /// The lines of each row.
    rows: Vec<Vec<Line<'static>>>,
}

fn grid(app: &App, width: u16) -> Option<Grid> {
    let entry = app.entry()?;
    let session = &app.scene.as_ref()?.session;
    let comparison = &entry.comparison;
    let shown = app.shown_rows();
    let width = usize::from(width.saturating_sub(2));
    let widest_label = shown.iter().map(|row| row.label().width()).max();
    let label_width = widest_label
        .unwrap_or(0)
        .clamp(8, (width * 28 / 100).max(8));
    let columns = Columns {
        app,
        ink: Ink(&app.settings.theme),
        comparison,
        label_width,
        cell_width: width.saturating_sub(label_width + 12) / 3,
    };
    let mut reality = "REALITY".to_owned();
    if comparison.source == Source::Provider {
        reality += ": provider";
    }
    if comparison.source == Source::Plan {
        reality += ", by the plan";
        let plan = session.estate.stacks[entry.stack].inputs.plan.as_ref();
        if let Some(made) = plan.and_then(|plan| plan.made) {
            reality += &format!(" {}", text::age(made, session.now()));
        }
    }
    let source = (reality.width() > columns.cell_width)
        .then(|| std::mem::replace(&mut reality, "REALITY".to_owned()));
    let mut heading = vec![columns.join(
        vec![Span::raw(" ".repeat(label_width + 3))],
        [("title", "CONFIG"), ("title", "STATE"), ("title", &reality)],
    )];
    heading.extend(
        as_rule(app)
            .iter()
            .flat_map(|rule| columns.row(rule, Focus::Here)),
    );
    let focus = |at: usize| match Focus::of(Pane::Rows, app) {
        Focus::Here if at == app.cursors[1].at => Focus::Here,
        Focus::Here | Focus::Elsewhere => Focus::Elsewhere,
    };
    let mut rows: Vec<_> = (shown.iter().enumerate())
        .map(|(at, row)| columns.row(row, focus(at)))
        .collect();
    let is_shown = app.row_filter();
    let hidden: Vec<_> = comparison
        .rows
        .iter()
        .filter(|row| !is_shown(row))
        .collect();
    if !hidden.is_empty() {
        rows.push(vec![columns.folded(&hidden)]);
    }
    Some(Grid {
        heading,
        source,
        rows,
    })
}

/// The height at which nothing is cut off.
pub fn height(app: &App, width: u16) -> u16 {
    grid(app, width).map_or(3, |grid| {
        (grid.heading.len() + grid.rows.iter().map(Vec::len).sum::<usize>()).min(999) as u16 + 2
    })
}

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let grid = grid(app, area.width);
    let place = app
        .place()
        .map(|place| format!(" {place} "))
        .unwrap_or_default();
    let focus = Focus::of(Pane::Rows, app);
    let title = app.node().map_or(String::new(), |node| {
        node.key.1.trim_end_matches('.').to_owned()
    });
    let ink = Ink(&app.settings.theme);
    let cursor = &mut app.cursors[1];
    let mut block = ink.frame(
        shortened(&title, usize::from(area.width).saturating_sub(6)).trim_end(),
        focus,
    );
    let place = Line::from(ink.span("dim", &place));
    block = if title.width() + place.width() + 6 <= usize::from(area.width) {
        block.title_top(place.right_aligned())
    } else {
        block.title_bottom(place)
    };
    let Some(Grid {
        heading,
        source,
        rows,
    }) = grid
    else {
        return frame.render_widget(block, area);
    };
    if let Some(source) = source {
        block =
            block.title_bottom(Line::from(ink.span("dim", format!(" {source} "))).right_aligned());
    }
    let height = usize::from(area.height).saturating_sub(2 + heading.len());
    let total = rows.iter().map(Vec::len).sum();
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
    let selected = (focus == Focus::Here).then_some(cursor.at);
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
            heading
                .into_iter()
                .chain(lines.skip(cursor.offset).take(height))
                .collect::<Vec<_>>(),
        )
        .block(block),
        area,
    );
}
