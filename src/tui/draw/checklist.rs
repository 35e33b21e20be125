//! A fix or a walkthrough: its steps, the selected one in full, and progress.

use driftscope_core::fix::Operation;
use driftscope_core::fix::journal::Standing;
use driftscope_core::report::preview;
use driftscope_model::permit::Mode;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{Focus, Ink, elide};
use crate::tui::app::App;
use crate::tui::walk::Walk;

fn step_line(ink: Ink, walk: &Walk, index: usize, width: usize) -> Line<'static> {
    let step = &walk.proposal.fix.steps[index];
    let (role, mark) = match walk.standings[index] {
        _ if walk.active == Some(index) => ("key", "[…]"),
        Standing::Pending => ("text", "[ ]"),
        Standing::Started => ("error", "[!]"),
        Standing::Done | Standing::AlreadySo | Standing::ByHand => ("ok", "[✔]"),
        Standing::Skipped => ("dim", "[-]"),
        Standing::Undone => ("dim", "[↶]"),
    };
    let tail = format!(
        "{}{} ",
        if step.risks.is_empty() { "" } else { " risk" },
        if step.is_final() { " no undo" } else { "" }
    );
    let title = elide(
        &format!(" {}. {}", index + 1, step.title),
        width.saturating_sub(4 + tail.len()),
    );
    let line = Line::from(vec![
        ink.span(role, format!(" {mark}")),
        ink.span("text", title),
        ink.span("warning", tail),
    ]);
    if index == walk.cursor.at {
        line.style(ink.0.style("selected"))
    } else {
        line
    }
}

fn details(ink: Ink, walk: &Walk, width: usize) -> Vec<Line<'static>> {
    let fix = &walk.proposal.fix;
    let step = &walk.proposal.fix.steps[walk.cursor.at];
    let item = |label: &str, role: &str, text: &str| {
        ink.labelled(ink.span("key", format!(" {label:>7} ")), role, text, width)
    };
    let risks = if walk.is_migration() {
        step.risks.iter().collect()
    } else {
        preview::risks(&fix.steps)
    };
    let mut lines: Vec<_> = risks
        .into_iter()
        .flat_map(|risk| item("risk", "error", &format!("It {}.", risk.describe())))
        .collect();
    lines.extend(
        [
            ("does", step.title.clone()),
            ("why now", step.why.clone()),
            ("traffic", step.traffic.clone()),
            ("undo", step.how_undone()),
        ]
        .into_iter()
        .flat_map(|(label, text)| item(label, "text", &text)),
    );
    let is_diff = matches!(step.action, Operation::Edit(_));
    for (index, line) in preview::exact(step).lines().enumerate() {
        let role = match line.chars().next() {
            Some('+') if is_diff => "drift.added",
            Some('-') if is_diff => "drift.removed",
            Some(_) if is_diff => "dim",
            _ => "title",
        };
        lines.extend(item(
            if index > 0 {
                ""
            } else if is_diff {
                "diff"
            } else {
                "command"
            },
            role,
            line,
        ));
    }
    let notes = walk.proposal.notes();
    lines.extend(notes.iter().flat_map(|note| item("note", "dim", note)));
    lines
}

pub fn draw(frame: &mut Frame, app: &mut App, body: Rect) {
    let (Some(walk), ink, width) = (
        &mut app.walk,
        Ink(&app.settings.theme),
        usize::from(body.width - 2),
    ) else {
        return;
    };
    let told = walk.verdict.iter().flat_map(|(role, text)| {
        text.lines()
            .flat_map(|line| ink.labelled(Span::raw(" "), role, line, width))
    });
    let verdict: Vec<_> = told.take(usize::from(body.height / 3)).collect();
    let steps = walk.standings.len();
    let log_height = if walk.log.is_empty() {
        0
    } else {
        (body.height / 4).max(3)
    };
    let heights = [
        Constraint::Length(verdict.len() as u16),
        Constraint::Length((steps.min(999) as u16 + 2).min(body.height * 2 / 5)),
        Constraint::Fill(1),
        Constraint::Length(log_height),
    ];
    let [top, list, detail, log] = Layout::vertical(heights).areas(body);
    frame.render_widget(Paragraph::new(verdict), top);

    let rehearsal = if app.mode == Mode::ReadWrite {
        ""
    } else {
        " (a rehearsal)"
    };
    let mut block = ink.frame(
        &format!("{}{rehearsal}", walk.proposal.fix.title),
        Focus::Here,
    );
    let spares = |is_counted: fn(Standing) -> bool| {
        walk.proposal
            .fix
            .steps
            .iter()
            .zip(&walk.standings)
            .filter(|(_, standing)| is_counted(**standing))
            .map(|(step, _)| step.spares)
            .sum::<usize>()
    };
    if let (total @ 1.., left) = (
        spares(|_| true),
        spares(|standing| {
            !matches!(
                standing,
                Standing::Done | Standing::AlreadySo | Standing::ByHand
            )
        }),
    ) {
        block = block.title_bottom(ink.span(
            if left == 0 { "ok" } else { "warning" },
            format!(" needless destroys: {left} of {total} left "),
        ));
    }
    walk.cursor.reveal(
        walk.cursor.at..walk.cursor.at + 1,
        usize::from(list.height.saturating_sub(2)),
        steps,
    );
    let lines = (0..steps)
        .map(|index| step_line(ink, walk, index, width))
        .collect();
    ink.scrolled(frame, list, block, lines, &mut walk.cursor.offset);
    ink.scrolled(
        frame,
        detail,
        ink.frame(
            &format!("Step {} of {steps}", walk.cursor.at + 1),
            Focus::Elsewhere,
        ),
        details(ink, walk, width - 1),
        &mut walk.scroll,
    );
    let recent = walk
        .log
        .iter()
        .rev()
        .take(usize::from(log_height))
        .rev()
        .map(|line| Line::from(ink.span("dim", format!(" {line}"))));
    ink.scrolled(
        frame,
        log,
        ink.frame("Progress", Focus::Elsewhere),
        recent.collect(),
        &mut { usize::MAX },
    );
}
