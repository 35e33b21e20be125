//! A menu, or the command line's completions, over whatever else is on screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::text::{elide, fit, shortened};
use super::{Focus, Ink};
use crate::tui::app::App;
use crate::tui::prompt::Purpose;

pub fn draw(frame: &mut Frame, app: &mut App, body: Rect) {
    let (Some(menu), ink) = (&mut app.menu, Ink(&app.settings.theme)) else {
        return;
    };
    let width = if body.width <= 100 {
        body.width
    } else {
        (body.width - 8).min(130)
    };
    let (mut lines, mut selected): (Vec<Line>, _) = (Vec::new(), 0..0);
    for (index, item) in menu.shown().into_iter().enumerate() {
        let text = item.text.trim_start();
        let margin = format!(
            "{}{}",
            if index == menu.cursor.at { "›" } else { " " },
            " ".repeat((item.text.len() - text.len()).min(24) + 1)
        );
        let own = ink.labelled(Span::raw(margin), item.role, text, usize::from(width - 3));
        if index == menu.cursor.at {
            selected = lines.len()..lines.len() + own.len();
        }
        let is_marked = index == menu.cursor.at && item.choice.is_some();
        lines.extend(own.into_iter().map(|line| {
            if is_marked {
                line.style(ink.0.style("selected"))
            } else {
                line
            }
        }));
    }
    if lines.is_empty() {
        lines.push(Line::from(ink.span("dim", "  Nothing matches.")));
    }
    let mut title = menu.title.clone();
    if !menu.filter.is_empty() {
        title += &format!(" /{}", menu.filter);
    }
    let area = body.centered(
        Constraint::Length(width),
        Constraint::Length((lines.len().min(999) as u16 + 2).min(body.height)),
    );
    menu.cursor.reveal(
        selected,
        usize::from(area.height.saturating_sub(2)),
        lines.len(),
    );
    frame.render_widget(Clear, area);
    ink.scrolled(
        frame,
        area,
        ink.frame(
            elide(&title, usize::from(width) - 4).trim_end(),
            Focus::Here,
        )
        .style(ink.0.style("text")),
        lines,
        &mut menu.cursor.offset,
    );
}

pub fn completions(frame: &mut Frame, app: &App, body: Rect) {
    let Some(Purpose::Command(completions)) = app.prompt.as_ref().map(|it| &it.purpose) else {
        return;
    };
    let ink = Ink(&app.settings.theme);
    let width = body.width.min(110);
    let room = usize::from(width) - 5;
    let explained = completions.all.iter().filter(|it| !it.about.is_empty());
    let widest = explained.map(|it| it.name.width()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (index, completion) in completions.all.iter().enumerate() {
        let is_selected = index == completions.at;
        let name_width = completion.name.width().max(widest).min(room);
        let line = Line::from(vec![
            Span::raw(if is_selected { "› " } else { "  " }),
            ink.span("title", shortened(&completion.name, name_width)),
            ink.span(
                "dim",
                fit(&format!("  {}", completion.about), room - name_width + 1),
            ),
        ]);
        lines.push(if is_selected {
            line.style(ink.0.style("selected"))
        } else {
            line
        });
    }
    if lines.is_empty() {
        lines.push(Line::from(ink.span("dim", "  Nothing matches.")));
    }
    let height = (lines.len() as u16 + 2).min(body.height);
    let area = Rect::new(body.x, body.bottom() - height, width, height);
    let hidden = (completions.at as u16 + 3).saturating_sub(height);
    let block = ink
        .frame("Commands", Focus::Here)
        .style(ink.0.style("text"));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).scroll((hidden, 0)).block(block), area);
}
