//! A screen that is a list. Only the rows in sight are laid out.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::text::{elide, fit, flow, shortened, wrap};
use super::{Focus, Ink, SIDE_BY_SIDE};
use crate::tui::app::App;
use crate::tui::board::{Board, Piece, Row, Shape};
use crate::tui::views::View;

/// The cursor, the mark and a space after each.
const MARGIN: usize = 4;
/// Of a row that is not selected, where there is no room for columns.
const MOST_LINES: usize = 3;
/// The rows that the widths of the columns are taken from.
const SAMPLE: usize = 500;

struct Painter<'a> {
    app: &'a App,
    board: &'a Board,
    ink: Ink<'a>,
    /// Without the margin.
    width: usize,
    /// Of the columns; none where there is no room for them.
    columns: Vec<usize>,
}

impl<'a> Painter<'a> {
    fn new(app: &'a App, outer_width: u16) -> Self {
        let board = app.views.board();
        let width = usize::from(outer_width).saturating_sub(MARGIN + 3);
        let widest = |column: usize| {
            let rows = board.content.rows.iter().take(SAMPLE);
            let widths = rows.filter_map(|row| Some(row.pieces.get(column)?.1.width()));
            widths.max().unwrap_or(0).min(width / 3)
        };
        let columns = match board.content.shape {
            Shape::List { columns } if outer_width >= SIDE_BY_SIDE => {
                (0..columns).map(widest).collect()
            }
            Shape::Table => vec![widest(0)],
            Shape::List { .. } | Shape::Prose => Vec::new(),
        };
        Self {
            app,
            board,
            ink: Ink(&app.settings.theme),
            width,
            columns,
        }
    }

    fn table(&self, label: &Piece, cells: &[Piece]) -> Vec<Vec<Piece>> {
        let room = self.width.saturating_sub(self.columns[0]);
        let width = (room / cells.len()).saturating_sub(3);
        let widths = [self.columns[0]]
            .into_iter()
            .chain(std::iter::repeat(width));
        let all = [label].into_iter().chain(cells).zip(widths);
        let all: Vec<_> = all
            .map(|((role, text), width)| (*role, wrap(text, width), width))
            .collect();
        let line = |at: usize| {
            let cells = all.iter().flat_map(|(role, lines, width)| {
                let text = fit(lines.get(at).map_or("", String::as_str), *width);
                [("border", " │ ".to_owned()), (*role, text)]
            });
            cells.skip(1).collect()
        };
        (0..all.iter().map(|it| it.1.len()).max().unwrap_or(0))
            .map(line)
            .collect()
    }

    /// `None` if the selected row would lose something by it.
    fn in_columns(&self, row: &Row, focus: Focus) -> Option<Vec<Vec<Piece>>> {
        let (columns, rest) = row.pieces.split_at_checked(self.columns.len())?;
        let columns = columns
            .iter()
            .zip(&self.columns)
            .filter(|(_, width)| **width > 0);
        let is_cut = columns
            .clone()
            .any(|((_, text), width)| text.width() > *width);
        if self.columns.is_empty() || is_cut && focus == Focus::Here {
            return None;
        }
        let lead: Vec<_> = columns
            .map(|((role, text), width)| (*role, shortened(text, *width) + "  "))
            .collect();
        let indent: usize = lead.iter().map(|(_, text)| text.width()).sum();
        let room = self.width.checked_sub(indent).filter(|room| *room >= 20)?;
        let margins = [lead]
            .into_iter()
            .chain(std::iter::repeat(vec![("text", " ".repeat(indent))]));
        Some(
            margins
                .zip(flow(rest, room))
                .map(|(margin, line)| [margin, line].concat())
                .collect(),
        )
    }

    fn body(&self, row: &Row, focus: Focus) -> Vec<Vec<Piece>> {
        let mut lines = match (self.board.content.shape, &row.pieces[..]) {
            (Shape::Table, [label, cells @ ..]) if !cells.is_empty() => self.table(label, cells),
            (Shape::List { .. }, _) if row.id.is_some() => self
                .in_columns(row, focus)
                .unwrap_or_else(|| flow(&row.pieces, self.width)),
            _ => flow(&row.pieces, self.width),
        };
        let is_new = row
            .target
            .as_ref()
            .is_some_and(|it| self.app.fresh.contains(it));
        if is_new && !row.is_event {
            lines = flow(
                &[&row.pieces[..], &[("key", "*new".to_owned())]].concat(),
                self.width,
            );
        }
        lines.extend(row.under.iter().flat_map(|pieces| flow(pieces, self.width)));
        let is_list = matches!(self.board.content.shape, Shape::List { .. });
        if is_list && row.id.is_some() && focus == Focus::Elsewhere && lines.len() > MOST_LINES {
            lines.truncate(MOST_LINES);
            lines[MOST_LINES - 1].push(("dim", "…".to_owned()));
        }
        lines
    }

    fn is_marked(&self, row: &Row) -> bool {
        let (scene, marked) = (self.app.scene.as_ref(), &self.app.views.marked);
        let finding = scene
            .zip(row.finding)
            .and_then(|(it, at)| it.analysis.findings.get(at));
        finding.is_some_and(|it| marked.contains(&(it.stack, it.id.clone())))
    }

    fn lines(&self, row: &Row, focus: Focus) -> Vec<Line<'static>> {
        let ink = self.ink;
        let is_table = self.board.content.shape == Shape::Table && row.pieces.len() > 1;
        let margin = match row.mark.or(is_table.then_some(("dim", " "))) {
            Some((role, symbol)) => vec![
                Span::raw(if focus == Focus::Here { "›" } else { " " }),
                ink.span("key", if self.is_marked(row) { "●" } else { " " }),
                ink.span(role, format!("{symbol} ")),
            ],
            None => vec![Span::raw(" ")],
        };
        let indent = vec![Span::raw(" ".repeat(margin.iter().map(Span::width).sum()))];
        let margins = [margin].into_iter().chain(std::iter::repeat(indent));
        let line = |(margin, pieces): (Vec<Span<'static>>, Vec<Piece>)| {
            let spans = pieces.into_iter().map(|(role, text)| ink.span(role, text));
            let mut line: Line = margin.into_iter().chain(spans).collect();
            if focus == Focus::Here {
                line.push_span(" ".repeat((self.width + MARGIN + 1).saturating_sub(line.width())));
                line = line.style(ink.0.style("selected"));
            }
            line
        };
        margins.zip(self.body(row, focus)).map(line).collect()
    }

    fn head(&self) -> Vec<Line<'static>> {
        let rows = self.board.content.head.iter();
        rows.flat_map(|row| self.lines(row, Focus::Elsewhere))
            .collect()
    }

    /// Of the shown row at this place.
    fn row(&self, at: usize) -> Vec<Line<'static>> {
        let is_selected = at == self.board.cursor.at && self.board.selected().is_some();
        let focus = if is_selected {
            Focus::Here
        } else {
            Focus::Elsewhere
        };
        self.board
            .row(at)
            .map_or_else(Vec::new, |row| self.lines(row, focus))
    }

    /// The first row to draw, so that the selected one is in sight with its heading, and no room is wasted.
    fn first_row(&self, height: usize) -> usize {
        let reaching = |last: usize| {
            let mut used = 0;
            let fitting = (0..=last).rev().take_while(|at| {
                used += self.row(*at).len();
                used <= height
            });
            fitting.last().unwrap_or(last)
        };
        let is_heading = |at: &usize| self.board.row(*at).is_some_and(|row| row.id.is_none());
        let at = self.board.cursor.at;
        let top = (0..at).rev().take_while(is_heading).last().unwrap_or(at);
        let bottom = (at + 1..).take_while(is_heading).last().unwrap_or(at);
        let first = self.board.cursor.offset.min(top);
        let end = reaching(self.board.shown.len().saturating_sub(1));
        first.min(end).max(reaching(bottom).min(at))
    }
}

/// The height at which nothing is cut off, up to `most`. A list keeps one height as the selection moves.
pub fn height(app: &App, width: u16, most: u16) -> u16 {
    let painter = Painter::new(app, width);
    let rows = (0..usize::from(most)).filter_map(|at| painter.board.row(at));
    let lines: usize = rows.map(|row| painter.lines(row, Focus::Here).len()).sum();
    (lines + painter.head().len() + 2).clamp(3, most.into()) as u16
}

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let painter = Painter::new(app, area.width);
    let (board, ink) = (painter.board, painter.ink);
    let height = usize::from(area.height.saturating_sub(2));
    let mut lines = painter.head();
    lines.truncate(height / 2 + 1);
    if app.scene.is_none() {
        lines = vec![Line::from(ink.span("dim", " Loading…"))];
    } else if board.shown.is_empty() && !board.filter.is_empty() {
        lines.push(Line::from(ink.span("dim", " Nothing matches.")));
    }
    let first = painter.first_row(height.saturating_sub(lines.len()));
    let mut drawn = Vec::new();
    for at in (first..board.shown.len()).take_while(|_| app.scene.is_some()) {
        if lines.len() >= height {
            break;
        }
        let y = |lines: &[Line]| area.y + 1 + lines.len().min(height) as u16;
        let start = y(&lines);
        lines.extend(painter.row(at));
        drawn.push((start..y(&lines), at));
    }
    let below =
        board.shown.len().saturating_sub(first + drawn.len()) + usize::from(lines.len() > height);
    let marked = app.marked_findings().len();
    let facts = [
        (marked > 0).then(|| format!("{marked} marked")),
        (first > 0).then(|| format!("↑ {first} more")),
        (below > 0).then(|| format!("↓ {below} more")),
    ];
    let facts: String = facts
        .into_iter()
        .flatten()
        .map(|it| format!(" {it} "))
        .collect();
    let mut title = board.content.title.clone();
    if !board.filter.is_empty() {
        title += &format!(" /{}", board.filter);
    }
    if app.scene.is_none() && app.views.current == View::Situation {
        "Situation".clone_into(&mut title);
    }
    let focus = if app.menu.is_some() {
        Focus::Elsewhere
    } else {
        Focus::Here
    };
    let block = ink
        .frame(elide(&title, usize::from(area.width) - 4).trim_end(), focus)
        .title_bottom(Line::from(ink.span("dim", facts)).right_aligned());
    frame.render_widget(Paragraph::new(lines).block(block), area);
    let board = app.views.board_mut();
    (board.cursor.offset, board.drawn) = (first, drawn);
}
