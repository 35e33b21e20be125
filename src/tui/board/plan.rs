//! What the next apply does, resource by resource.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use driftscope_core::analysis::Entry;
use driftscope_core::situation::{Safety, Situation};
use driftscope_model::text::listed;
use driftscope_terraform::Action;

use super::{Content, Row, Shape};
use crate::tui::tasks::Scene;

pub(super) fn verdict(situation: &Situation) -> Row {
    let (role, symbol) = match situation.safety() {
        Safety::Unsafe => ("error", "✖"),
        Safety::NeedsALook => ("warning", "▲"),
        Safety::Unknown => ("warning", "?"),
        Safety::NoDangerFound | Safety::NothingToApply => ("ok", "✔"),
    };
    Row {
        mark: Some((role, symbol)),
        ..Row::note(role, situation.verdict())
    }
}

pub(super) fn row(scene: &Scene, entry: &Entry) -> Option<Row> {
    let next = entry.next_apply.as_ref()?;
    let (role, symbol, verb) = match next.action {
        Action::Create => ("ok", "+", "creates"),
        Action::Update => ("warning", "~", "updates"),
        Action::Delete => ("error", "-", "destroys"),
        Action::DeleteThenCreate | Action::CreateThenDelete => ("error", "±", "replaces"),
        Action::Forget => ("note", "·", "forgets"),
        Action::NoOp | Action::Read => return None,
    };
    let differing = entry
        .comparison
        .differences()
        .filter(|row| row.config.is_some());
    let detail = if next.action == Action::Update {
        listed(differing.map(|row| row.label()).collect::<BTreeSet<_>>())
    } else {
        entry.chain.join(" → ")
    };
    let detail = Some(format!("({detail})")).filter(|_| !detail.is_empty());
    let name = scene.report().name(entry.stack, &entry.address);
    Some(Row {
        id: Some(name.clone()),
        mark: Some((role, symbol)),
        pieces: vec![
            (role, verb.to_owned()),
            ("title", name),
            ("text", detail.unwrap_or_default()),
        ],
        target: Some((entry.stack, entry.address.clone())),
        ..Row::default()
    })
}

pub fn plan(scene: &Scene) -> Content {
    let estate = &scene.session.estate;
    let mut entries: Vec<_> = (scene.analysis.entries.iter())
        .filter_map(|entry| Some((entry.next_apply.as_ref()?.action, entry)))
        .collect();
    entries.sort_by_key(|(action, it)| Reverse((action.destroys(), it.severity)));
    let source = if estate.stacks.iter().all(|it| it.inputs.plan.is_some()) {
        "by the plan"
    } else {
        "worked out with no plan"
    };
    let head = if scene.is_being_read() {
        Row::note("dim", "Reading AWS…")
    } else {
        verdict(&Situation::of(estate, &scene.analysis))
    };
    Content {
        title: format!("The next apply, {source}"),
        shape: Shape::List { columns: 2 },
        head: vec![head],
        rows: entries
            .into_iter()
            .filter_map(|(_, entry)| row(scene, entry))
            .collect(),
    }
}
