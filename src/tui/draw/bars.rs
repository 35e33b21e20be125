//! The header, the banner for notices, and the footer.

use std::collections::BTreeSet;

use driftscope_core::compare::Status;
use driftscope_core::health::Condition;
use driftscope_core::rules::Severity;
use driftscope_engine::workflow::Request;
use driftscope_model::inventory::arn_field;
use driftscope_model::permit::Mode;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Ink, fit};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::views::View;

fn brief(all: BTreeSet<&str>) -> Option<String> {
    all.first().map(|first| {
        if all.len() == 1 {
            (*first).to_owned()
        } else {
            format!("{first} +{}", all.len() - 1)
        }
    })
}

const NAME: &str = " driftscope ";

/// Reversed, so that it stands out in every theme.
fn badge(ink: Ink, role: &str, text: &str) -> Span<'static> {
    let style = Style::new().add_modifier(Modifier::REVERSED | Modifier::BOLD);
    ink.span(role, format!(" {text} ")).patch_style(style)
}

fn badges(app: &App) -> Line<'static> {
    let ink = Ink(&app.settings.theme);
    let mode = match app.mode {
        Mode::ReadWrite => None,
        Mode::ReadOnly(_) => Some(("warning", "READ-ONLY")),
        Mode::Demo => Some(("note", "DEMO")),
    };
    let all = app
        .is_production()
        .then_some(("error", "PRODUCTION"))
        .into_iter()
        .chain(mode);
    let all = all.map(|(role, text)| badge(ink, role, text));
    all.chain([Span::raw(" ")]).collect()
}

pub fn header(frame: &mut Frame, app: &App, area: Rect) {
    let ink = Ink(&app.settings.theme);
    let mut facts = Vec::new();
    let mut counts = Vec::new();
    if let Some(scene) = &app.scene {
        let session = &scene.session;
        let analysis = &scene.analysis;
        facts.push(if session.estate.stacks.len() == 1 {
            session.estate.stacks[0].inputs.name.clone()
        } else {
            format!("{} stacks", session.estate.stacks.len())
        });
        facts.extend(brief(
            analysis
                .identities
                .iter()
                .filter_map(|(_, arn)| arn_field(arn, 4))
                .collect(),
        ));
        let regions: BTreeSet<_> = session
            .estate
            .inventory
            .tables()
            .map(|(scope, ..)| &*scope.region)
            .filter(|region| !region.is_empty())
            .collect();
        let main = app
            .resource()
            .map(|resource| &*resource.scope.region)
            .filter(|region| regions.contains(region));
        facts.extend(main.map(str::to_owned).or_else(|| brief(regions)));
        let read = session
            .estate
            .read_at
            .strftime(if session.estate.snapshot.is_some() {
                "taken %Y-%m-%d %H:%M UTC"
            } else {
                "read %H:%M:%S UTC"
            });
        if app.progress.is_none() {
            facts.push(read.to_string());
        }
        let [down, degraded] =
            [Condition::Down, Condition::Degraded].map(|it| analysis.in_condition(it));
        counts.extend((down > 0).then(|| badge(ink, "error", &format!("{down} down"))));
        if degraded > 0 && (down == 0 || area.width >= 140) {
            counts.push(ink.span("warning", format!(" {degraded} degraded ")));
        }
        let numbers = [
            ("error", "✖", analysis.count(Severity::Error)),
            ("warning", "▲", analysis.count(Severity::Warning)),
            ("ok", "✔", analysis.resources_with(Status::InSync)),
            ("dim", "?", analysis.resources_with(Status::NotChecked)),
        ];
        counts.extend(numbers.map(|(role, symbol, number)| {
            ink.span(
                if number == 0 { "dim" } else { role },
                format!(" {symbol} {number} "),
            )
        }));
    }
    let doing = app.progress.map(|progress| match progress.running {
        0 => "loading…".to_owned(),
        running if running == progress.asking_who => "asking who…".to_owned(),
        running => format!("reading {}/{}", progress.done, progress.done + running),
    });
    let counts = Line::from(
        doing
            .map(|doing| ink.span("key", format!(" {doing} ")))
            .into_iter()
            .chain(counts)
            .collect::<Vec<_>>(),
    );
    let [left, right] = Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Length(counts.width() as u16),
    ])
    .areas(area);
    let mut line = badges(app);
    let mut room = usize::from(left.width).saturating_sub(line.width() + 1);
    if facts.join(" · ").width() + NAME.len() <= room {
        line.spans.insert(0, ink.span("key", NAME));
        room -= NAME.len();
    }
    while facts.len() > 2 && facts.join(" · ").width() > room {
        facts.pop();
    }
    line.push_span(ink.span("header", fit(&facts.join(" · "), room)));
    frame.render_widget(line, left);
    frame.render_widget(counts, right);
}

/// The first thing that could not be read, or else the first notice.
pub fn banner(app: &App, width: u16) -> Vec<Line<'static>> {
    let (Some(scene), None) = (&app.scene, &app.walk) else {
        return Vec::new();
    };
    let analysis = &scene.analysis;
    let gaps = analysis
        .incomplete
        .iter()
        .map(|gap| ("error", format!("Not checked: {}", gap.why)));
    let Some((role, text)) = gaps
        .chain(
            analysis
                .notices
                .iter()
                .map(|notice| ("warning", notice.clone())),
        )
        .next()
    else {
        return Vec::new();
    };
    let ink = Ink(&app.settings.theme);
    let hint = format!(
        " {} all {}",
        app.settings.keys.first(KeyAction::Notices),
        analysis.incomplete.len() + analysis.notices.len()
    );
    vec![Line::from(vec![
        ink.span(
            role,
            fit(
                &format!(" {text}"),
                usize::from(width).saturating_sub(hint.width() + 1),
            ),
        ),
        ink.span("key", hint),
    ])]
}

fn hints(app: &App) -> Vec<(KeyAction, &'static str)> {
    use KeyAction::*;
    match (&app.menu, &app.walk) {
        (Some(menu), _) if menu.items.iter().any(|item| item.choice.is_some()) => {
            vec![
                (Open, "choose"),
                (Down, "down"),
                (Up, "up"),
                (Filter, "filter"),
                (Back, "close"),
            ]
        }
        (Some(_), _) => vec![
            (Down, "down"),
            (Up, "up"),
            (Filter, "filter"),
            (Copy, "copy"),
            (Back, "close"),
        ],
        (_, Some(walk)) if walk.running.is_some() => {
            vec![(Back, "stop safely"), (Down, "down"), (Up, "up")]
        }
        (_, Some(walk)) if walk.next().is_none() => vec![(Back, "close"), (Undo, "undo")],
        (_, Some(walk)) => {
            let mut hints = match (&walk.proposal.request, app.mode) {
                (Request::Migrate { .. }, Mode::ReadWrite) => {
                    vec![
                        (Open, "run step"),
                        (RunAll, "run all"),
                        (Skip, "skip"),
                        (ByHand, "done by hand"),
                    ]
                }
                (Request::Migrate { .. }, _) => vec![
                    (Open, "rehearse step"),
                    (RunAll, "rehearse all"),
                    (Skip, "skip"),
                ],
                (_, Mode::ReadOnly(_)) => vec![(Open, "run (off: read-only)")],
                _ => vec![(Open, "run")],
            };
            if let (Request::Rotate { rotation, .. }, false) =
                (&walk.proposal.request, walk.has_begun())
            {
                hints.push((
                    Cover,
                    if rotation.cover {
                        "do not cover"
                    } else {
                        "cover flows"
                    },
                ));
                hints.push((
                    EditToo,
                    if rotation.edit {
                        "leave HCL"
                    } else {
                        "edit HCL too"
                    },
                ));
            }
            hints
                .into_iter()
                .chain(walk.has_begun().then_some((Undo, "undo")))
                .chain([(Back, "close"), (PageDown, "scroll"), (Copy, "copy")])
                .collect()
        }
        _ if app.reach.is_some() => vec![
            (Fix, "fix"),
            (Open, "its panes"),
            (Who, "who"),
            (Down, "next blocker"),
            (Fold, "hops"),
            (Back, "back"),
            (PageDown, "scroll"),
        ],
        _ => view_hints(app),
    }
}

/// The first fit in 80 columns.
fn view_hints(app: &App) -> Vec<(KeyAction, &'static str)> {
    use KeyAction::*;
    let fix = if app.marked_findings().is_empty() {
        "fix"
    } else {
        "fix marked"
    };
    let own = match app.views.current {
        View::Situation => vec![
            (Open, "panes"),
            (Fix, fix),
            (Filter, "find"),
            (Tree, "tree"),
            (Timeline, "timeline"),
            (Findings, "findings"),
            (Command, "more"),
            (HandOver, "hand over"),
            (Plan, "plan"),
        ],
        View::Resources => vec![
            (Fix, "fix"),
            (Filter, "find"),
            (Who, "who"),
            (DriftOnly, "drift"),
            (Timeline, "timeline"),
            (Situation, "situation"),
            (Command, "more"),
            (Findings, "findings"),
            (Graph, "graph"),
            (Edit, "edit"),
            (Migrate, "migrate"),
        ],
        View::Findings => vec![
            (Open, "panes"),
            (Mark, "mark"),
            (Fix, fix),
            (Sort, "order"),
            (Filter, "filter"),
            (Back, "back"),
        ],
        View::Timeline => vec![
            (Open, "panes"),
            (Filter, "filter"),
            (Fold, "fold runs"),
            (Back, "back"),
            (Command, "more"),
        ],
        View::Plan => vec![
            (Open, "panes"),
            (Migrate, "migrate"),
            (Chain, "why replaced"),
            (Filter, "filter"),
            (Back, "back"),
        ],
        View::Compare => vec![
            (Filter, "filter"),
            (Refresh, "read again"),
            (Back, "back"),
            (Command, "more"),
        ],
    };
    [
        vec![(Help, "help")],
        own,
        vec![(Paths, "paths"), (Quit, "quit")],
    ]
    .concat()
}

pub fn footer(app: &App, width: u16) -> Vec<Line<'static>> {
    let ink = Ink(&app.settings.theme);
    let width = usize::from(width);
    if let Some(prompt) = &app.prompt {
        let label = format!(" {} ", prompt.label);
        let typed = format!("{} ", prompt.input.value());
        if label.width() + typed.width() <= width {
            return vec![Line::from(vec![
                ink.span("key", label),
                ink.span("text", typed),
            ])];
        }
        let tail: String = typed
            .chars()
            .skip(typed.chars().count().saturating_sub(width - 1))
            .collect();
        let mut lines = ink.labelled(Span::raw(" "), "key", &prompt.label, width);
        lines.push(Line::from(ink.span("text", format!(" {tail}"))));
        return lines;
    }
    if let Some(status) = &app.status {
        return ink
            .labelled(Span::raw(" "), "warning", status, width)
            .into_iter()
            .take(3)
            .collect();
    }
    let mut line = Line::default();
    for (action, word) in hints(app) {
        let spans = [
            ink.span("key", format!(" {}", app.settings.keys.first(action))),
            ink.span("text", format!(" {word} ")),
        ];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() <= width {
            line.extend(spans);
        }
    }
    vec![line]
}
