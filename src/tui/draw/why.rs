//! The explanation, in plain words.

use driftscope_core::compare::{Source, Status};
use driftscope_core::report::details;
use driftscope_core::rules::Finding;
use driftscope_model::Gap;
use driftscope_model::text::{count, listed};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Focus, Ink};
use crate::tui::actions::KeyAction;
use crate::tui::app::{App, Pane};
use crate::tui::tasks::Scene;
use crate::tui::theme::role_of;
use crate::tui::tree::Node;

fn finding_lines(app: &App, finding: &Finding, now: Timestamp, width: usize) -> Vec<Line<'static>> {
    let ink = Ink(&app.settings.theme);
    let mark = ink.span(
        finding.severity.name(),
        format!(" {} ", finding.severity.symbol()),
    );
    let title = format!("{}. [{}]", finding.summary, finding.rule.code);
    let mut lines = ink.labelled(mark, "title", &title, width);
    let stack =
        (app.scene.as_ref()).and_then(|scene| scene.session.estate.stacks.get(finding.stack));
    let flags = stack.map(|stack| stack.setting.flags.clone());
    let mut details = details(finding, &flags.unwrap_or_default(), now);
    if !finding.fixes.is_empty() {
        let key = app.settings.keys.first(KeyAction::Fix);
        let titles: Vec<_> = finding.fixes.iter().map(|offer| &*offer.title).collect();
        details.push(("fix", format!("{key}: {}.", titles.join(" · "))));
    }
    for (label, text) in details {
        let role = if label == "see" { "dim" } else { "text" };
        lines.extend(ink.labelled(ink.span("key", format!(" {label:>5} ")), role, &text, width));
    }
    lines
}

/// What is wrong beneath a module, in brief.
fn module_lines(app: &App, scene: &Scene, node: &Node, width: usize) -> Vec<Line<'static>> {
    const MOST_LISTED: usize = 40;
    let ink = Ink(&app.settings.theme);
    let [down, errors, warnings, resources] = node.counts;
    let resources = count(resources, "resource");
    let text =
        format!("{resources}: {down} down, {errors} with an error, {warnings} with a warning.");
    let mut lines = ink.labelled(Span::raw(" "), "text", &text, width);
    let start = scene.tree.position(&node.key).unwrap_or(node.end);
    let beneath = scene.tree.nodes[start..node.end].iter();
    let told = beneath.filter_map(|node| {
        let entry = &scene.analysis.entries[node.entry?];
        let mut findings = entry
            .findings
            .iter()
            .map(|it| &scene.analysis.findings[*it]);
        let (role, symbol, text) = match entry.ailment() {
            Some(health) => (
                role_of(health.status),
                health.status.symbol(),
                &health.detail,
            ),
            None => findings
                .find(|it| it.ignored.is_none())
                .map(|it| (it.severity.name(), it.severity.symbol(), &it.summary))?,
        };
        let mark = ink.span(role, format!(" {symbol} "));
        Some(ink.labelled(mark, "text", &format!("{}: {text}", node.label), width))
    });
    lines.extend(told.take(MOST_LISTED).flatten());
    lines
}

fn lines(app: &App, width: u16) -> Vec<Line<'static>> {
    let ink = Ink(&app.settings.theme);
    let width = usize::from(width.saturating_sub(3));
    let keys = &app.settings.keys;
    let plain = |role, text: &str| ink.labelled(Span::raw(" "), role, text, width);
    let (Some(scene), Some(node)) = (&app.scene, app.node()) else {
        return Vec::new();
    };
    let Some(entry) = app.entry() else {
        return module_lines(app, scene, node, width);
    };
    let comparison = &entry.comparison;
    let findings = app.findings();
    let health = entry.health.iter().flat_map(|health| {
        let role = role_of(health.status);
        let mark = ink.span(role, format!(" {} ", health.status.symbol()));
        let text = format!("It is {}: {}.", health.status.name(), health.detail);
        ink.labelled(mark, role, &text, width)
    });
    let (mut lines, well): (Vec<_>, Vec<_>) = health.partition(|_| entry.ailment().is_some());
    for finding in &findings {
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        lines.extend(finding_lines(app, finding, scene.session.now(), width));
    }
    let state = match (&comparison.gap, comparison.status) {
        (Some(Gap::Unread), _) if app.progress.is_some() => {
            Some(("dim", "Reading AWS…".to_owned()))
        }
        (Some(gap), Status::NotChecked) => Some(("warning", format!("Not checked: {gap}."))),
        (Some(gap), _) => Some(("warning", format!("Checked only in part: {gap}."))),
        (None, Status::InSync) if findings.is_empty() && comparison.source == Source::Plan => {
            Some((
                "ok",
                "In sync when the plan was made. This type has no reader.".to_owned(),
            ))
        }
        (None, Status::InSync) if findings.is_empty() => Some(("ok", "In sync.".to_owned())),
        (None, Status::Planned) if findings.is_empty() && comparison.live.attributes.is_map() => {
            Some(("note", "The next apply changes it.".to_owned()))
        }
        (None, Status::Planned) if findings.is_empty() => {
            Some(("note", "It is not in state yet.".to_owned()))
        }
        _ => None,
    };
    let is_replaced =
        !entry.chain.is_empty() && findings.iter().all(|finding| finding.chain.len() <= 2);
    let replaced = is_replaced.then(|| {
        (
            "warning",
            format!("The next apply replaces it: {}.", entry.chain.join(" → ")),
        )
    });
    let unread = &comparison.live.unread;
    let how = if scene.session.estate.snapshot.is_some() {
        "not in the recording".to_owned()
    } else {
        format!("{} reads them", keys.first(KeyAction::Open))
    };
    let unread = (!unread.is_empty()).then(|| {
        (
            "dim",
            format!(
                "Unread, since each costs a call: {} ({how}).",
                listed(unread)
            ),
        )
    });
    let hidden = entry.findings.len() - findings.len();
    let ignored = (hidden > 0).then(|| {
        (
            "dim",
            format!(
                "{} ignored; {} shows.",
                count(hidden, "finding"),
                keys.first(KeyAction::ShowIgnored)
            ),
        )
    });
    lines.extend(
        [state, replaced, unread, ignored]
            .into_iter()
            .flatten()
            .flat_map(|(role, text)| plain(role, &text)),
    );
    lines.extend(well);
    lines
}

/// The height at which nothing is cut off.
pub fn height(app: &App, width: u16) -> u16 {
    lines(app, width).len().clamp(1, 999) as u16 + 2
}

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let lines = lines(app, area.width);
    let ink = Ink(&app.settings.theme);
    ink.scrolled(
        frame,
        area,
        ink.frame("Why", Focus::of(Pane::Why, app)),
        lines,
        &mut app.cursors[2].at,
    );
}
