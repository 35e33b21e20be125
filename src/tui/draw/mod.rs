//! Lays out each frame from the state. Every piece of outside text passes through [`Ink`], which makes it printable.

mod bars;
mod board;
mod cells;
mod checklist;
mod overlay;
mod reach;
mod rows;
mod text;
mod tree;
mod why;

use driftscope_model::text::printable;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use self::text::{elide, fit, wrap};
use super::app::{App, Cursor, Pane};
use super::theme::Theme;
use super::views::View;

const SMALLEST: (u16, u16) = (40, 12);
/// Below this width the tree is a screen of its own, so that three columns still fit.
const SIDE_BY_SIDE: u16 = 120;
/// What the panes need beside the tree.
const PANES_WIDTH: u16 = 90;
/// What they need beneath a list.
const PANES_HEIGHT: u16 = 14;
/// From this width on, the explanation goes beside panes that have little height.
const WHY_BESIDE: u16 = 150;
/// From this height on, the panes show beneath a list.
const WITH_PANES: u16 = 30;

#[derive(Clone, Copy)]
struct Ink<'a>(&'a Theme);

#[derive(Clone, Copy, PartialEq)]
enum Focus {
    Here,
    Elsewhere,
}

impl Focus {
    fn of(pane: Pane, app: &App) -> Self {
        if app.focus == pane && app.views.current == View::Resources {
            Self::Here
        } else {
            Self::Elsewhere
        }
    }
}

impl Ink<'_> {
    fn span(self, role: &str, text: impl AsRef<str>) -> Span<'static> {
        Span::styled(
            printable(text.as_ref()),
            if role == "text" {
                ratatui::style::Style::new()
            } else {
                self.0.style(role)
            },
        )
    }

    /// Wrapped text, with its later lines indented under a label.
    fn labelled(
        self,
        label: Span<'static>,
        role: &str,
        text: &str,
        width: usize,
    ) -> Vec<Line<'static>> {
        let indent = label.width();
        let margin = std::iter::once(label).chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
        margin
            .zip(wrap(text, width.saturating_sub(indent)))
            .map(|(margin, line)| Line::from(vec![margin, self.span(role, line)]))
            .collect()
    }

    fn frame(self, title: &str, focus: Focus) -> Block<'static> {
        let (role, border) = match focus {
            Focus::Here => ("border.focused", BorderType::Thick),
            Focus::Elsewhere => ("border", BorderType::Rounded),
        };
        let title = self.span("title", format!(" {title} ")).patch_style(
            self.0
                .style("text")
                .remove_modifier(ratatui::style::Modifier::DIM),
        );
        Block::bordered()
            .border_style(self.0.style(role))
            .border_type(border)
            .title(title)
    }

    /// Draws text from `scroll` on, and says in the border when there is more.
    fn scrolled(
        self,
        frame: &mut Frame,
        area: Rect,
        block: Block,
        lines: Vec<Line>,
        scroll: &mut usize,
    ) {
        let height = usize::from(block.inner(area).height);
        *scroll = (*scroll).min(lines.len().saturating_sub(height));
        let more = lines.len().saturating_sub(*scroll + height);
        let block = if more > 0 {
            block.title_bottom(
                Line::from(self.span("dim", format!(" ↓ {more} more "))).right_aligned(),
            )
        } else {
            block
        };
        frame.render_widget(
            Paragraph::new(
                lines
                    .into_iter()
                    .skip(*scroll)
                    .take(height)
                    .collect::<Vec<_>>(),
            )
            .block(block),
            area,
        );
    }
}

impl Cursor {
    /// Scrolls just enough to show these lines.
    fn reveal(&mut self, lines: std::ops::Range<usize>, height: usize, total: usize) {
        self.offset = self
            .offset
            .max(lines.end.saturating_sub(height))
            .min(lines.start)
            .min(total.saturating_sub(height));
    }
}

pub fn screen(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    frame.render_widget(Block::new().style(app.settings.theme.style("text")), area);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        return frame.render_widget(
            Paragraph::new(format!(
                "Too small: driftscope needs {}x{}.",
                SMALLEST.0, SMALLEST.1
            ))
            .wrap(Wrap { trim: true }),
            area,
        );
    }
    let banner = bars::banner(app, area.width);
    let footer = bars::footer(app, area.width);
    let heights = [
        Constraint::Length(1),
        Constraint::Length(banner.len() as u16),
        Constraint::Fill(1),
        Constraint::Length(footer.len() as u16),
    ];
    let [top, notice, body, bottom] = Layout::vertical(heights).areas(area);
    bars::header(frame, app, top);
    frame.render_widget(Paragraph::new(banner), notice);
    if let Some(prompt) = &app.prompt {
        let rest = prompt
            .input
            .value()
            .width()
            .saturating_sub(prompt.input.visual_cursor());
        frame.set_cursor_position((
            footer
                .last()
                .map_or(0, Line::width)
                .saturating_sub(rest + 1)
                .min(usize::from(area.width - 1)) as u16,
            area.height - 1,
        ));
    }
    frame.render_widget(Paragraph::new(footer), bottom);
    if app.walk.is_some() {
        checklist::draw(frame, app, body);
    } else if app.reach.is_some() {
        reach::draw(frame, app, body);
    } else if app.views.current == View::Resources {
        explorer(frame, app, body);
    } else {
        list(frame, app, body);
    }
    if app.menu.is_some() {
        let faded = app
            .settings
            .theme
            .style("text")
            .patch(app.settings.theme.style("dim"));
        let plain = ratatui::style::Style::reset().patch(faded);
        frame.buffer_mut().set_style(body, plain);
    }
    overlay::draw(frame, app, body);
    overlay::completions(frame, app, body);
}

/// The rows take what they need, up to a little over half; the explanation gets the rest.
fn panes(app: &App, area: Rect) -> [Rect; 2] {
    let needed = rows::height(app, area.width);
    let explained = why::height(app, area.width);
    let rows = needed
        .min(
            area.height
                .saturating_sub(explained)
                .max(area.height * 55 / 100),
        )
        .max(area.height.saturating_sub(explained.max(area.height / 2)));
    Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area)
}

fn draw_panes(frame: &mut Frame, app: &mut App) {
    for (pane, draw) in [
        (Pane::Tree, tree::draw as fn(&mut Frame, &mut App, Rect)),
        (Pane::Rows, rows::draw),
        (Pane::Why, why::draw),
    ] {
        if !app.areas[pane as usize].is_empty() {
            draw(frame, app, app.areas[pane as usize]);
        }
    }
}

fn list(frame: &mut Frame, app: &mut App, body: Rect) {
    app.areas = Default::default();
    if body.height < WITH_PANES || app.views.current == View::Compare {
        return board::draw(frame, app, body);
    }
    let height = board::height(app, body.width, body.height - PANES_HEIGHT);
    let [list, rest] =
        Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(body);
    board::draw(frame, app, list);
    let [rows, why] = if body.width >= WHY_BESIDE && rest.height < 2 * PANES_HEIGHT {
        Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)]).areas(rest)
    } else {
        panes(app, rest)
    };
    app.areas = [Rect::ZERO, rows, why];
    draw_panes(frame, app);
}

/// Its area and what is left for the panes.
fn place_tree(app: &App, body: Rect) -> [Rect; 2] {
    if body.width >= SIDE_BY_SIDE {
        let wanted = app
            .scene
            .as_ref()
            .map_or(0, |scene| tree::width(&scene.tree));
        let least = (body.width * 3 / 10).min(56);
        let width = wanted.min(body.width - PANES_WIDTH).max(least);
        return Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]).areas(body);
    }
    let rows = u16::try_from(app.visible.len() + 2)
        .unwrap_or(u16::MAX)
        .max(3);
    let height = match app.focus {
        _ if body.height >= WITH_PANES => rows.min(body.height * 2 / 5),
        Pane::Rows | Pane::Why => 0,
        // What a search has narrowed down leaves room for its panes.
        Pane::Tree if rows <= body.height * 2 / 5 => rows,
        Pane::Tree => body.height,
    };
    Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(body)
}

fn explorer(frame: &mut Frame, app: &mut App, body: Rect) {
    app.areas = Default::default();
    if app.zoomed {
        app.areas[app.focus as usize] = body;
    } else {
        let [tree, rest] = place_tree(app, body);
        app.areas = match app.entry() {
            _ if rest.is_empty() => [tree, rest, rest],
            Some(_) => {
                let [rows, why] = panes(app, rest);
                [tree, rows, why]
            }
            None => [tree, Rect::ZERO, rest],
        };
    }
    draw_panes(frame, app);
}
