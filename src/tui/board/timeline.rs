//! Every change, and who made it.

use driftscope_core::timeline::{Line, Timeline};

use super::{Content, Row, Shape};
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::tasks::Scene;

/// Whether a finding blames this change.
fn is_blamed(scene: &Scene, line: &Line) -> bool {
    let change = line.latest();
    let entries = change
        .subjects
        .iter()
        .filter_map(|key| scene.tree.find(key)?.entry);
    let findings = entries.flat_map(|entry| &scene.analysis.entries[entry].findings);
    let mut blamed = findings.filter_map(|it| scene.analysis.findings[*it].changed_by.as_ref());
    !line.is_run() && blamed.any(|by| (by.time, &by.action) == (change.by.time, &change.by.action))
}

pub(super) fn row(scene: &Scene, timeline: &Timeline, line: &Line) -> Row {
    let [time, user, action, subject, values] = scene.report().columns(timeline, line);
    let change = line.latest();
    let addresses = line
        .subjects()
        .into_iter()
        .map(|(_, address)| address.as_str());
    Row {
        id: Some(format!(
            "{} {user} {:?} {}",
            change.by.time, change.subjects, change.by.action
        )),
        mark: Some(if line.is_run() {
            ("dim", "▸")
        } else if is_blamed(scene, line) {
            ("warning", "≠")
        } else {
            ("dim", "·")
        }),
        pieces: vec![
            ("dim", time),
            ("key", user),
            ("title", subject),
            ("dim", action),
            ("text", values),
        ],
        target: change.subjects.first().filter(|_| !line.is_run()).cloned(),
        is_event: true,
        leads_to: line.is_run().then_some(KeyAction::UnfoldAll),
        keywords: Vec::from_iter(addresses.chain([change.by.via.as_str()])).join(" "),
        ..Row::default()
    }
}

/// How far back it looked, or why it has nothing yet.
pub(super) fn extent(app: &App, scene: &Scene) -> Row {
    let read_at = scene.session.estate.read_at;
    match &app.history.timeline {
        Some(timeline) if timeline.until < read_at => {
            Row::note("warning", timeline.extent_at(read_at))
        }
        Some(timeline) if timeline.has_failed() => Row::note("warning", timeline.extent()),
        Some(timeline) => Row::note("dim", timeline.extent()),
        None if app.read_options.who => Row::note("dim", "Asking CloudTrail…"),
        None => {
            let key = app.settings.keys.first(KeyAction::Timeline);
            Row::note("dim", format!("CloudTrail was not asked; {key} asks it."))
        }
    }
}

pub fn timeline(app: &App, scene: &Scene) -> Content {
    let rows = app.history.timeline.iter().flat_map(|timeline| {
        let lines = timeline.lines(app.history.folding, |_| true).into_iter();
        lines.map(|line| row(scene, timeline, &line))
    });
    Content {
        title: "Timeline, in UTC".to_owned(),
        shape: Shape::List { columns: 4 },
        head: vec![extent(app, scene)],
        rows: rows.collect(),
    }
}
