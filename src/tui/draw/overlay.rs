//! A menu, over whatever else is on screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::{Focus, Ink};
use crate::tui::app::App;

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
    for (index, item) in menu.items.iter().enumerate() {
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
        ink.frame(&menu.title, Focus::Here)
            .style(ink.0.style("text")),
        lines,
        &mut menu.cursor.offset,
    );
}
