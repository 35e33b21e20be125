//! One resource, side by side across environments.

use std::collections::BTreeMap;

use driftscope_core::analysis::Entry;
use driftscope_core::compare::{self, Status};
use driftscope_core::report::{cell, status_name};
use driftscope_model::secrets;

use super::{Content, Piece, Row, Shape};
use crate::tui::app::App;
use crate::tui::tasks::Scene;

/// Rows are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Differs,
    /// Each environment has its own, as with ids.
    Own,
    Alike,
}

/// What AWS has; where that was not read, what state has.
fn value(scene: &Scene, entry: &Entry, rows: &[&compare::Row]) -> (String, Piece) {
    let values = rows
        .iter()
        .map(|row| row.reality.as_ref().unwrap_or(&row.state));
    let mut texts: Vec<_> = values
        .filter(|it| !it.is_null())
        .map(|it| it.to_string())
        .collect();
    texts.sort();
    let exact = texts.join(", ");
    let shown = scene.with_names(
        entry.stack,
        &entry.address,
        &cell(Some(&exact.as_str().into()), ""),
    );
    let piece = if rows.iter().any(|row| row.reality.is_none()) {
        ("dim", format!("{shown} (state)"))
    } else if rows
        .iter()
        .any(|row| row.has_moved() && row.verdict.is_difference())
    {
        ("drift", format!("{shown} (drifted)"))
    } else {
        ("text", shown)
    };
    (exact, piece)
}

fn standing(entry: Option<&Entry>) -> Piece {
    let Some(entry) = entry else {
        return ("dim", "(it has none)".to_owned());
    };
    let status = entry.comparison.status;
    let health = entry
        .health
        .as_ref()
        .map(|it| format!(", {}", it.status.name()));
    let is_well = status == Status::InSync && entry.ailment().is_none();
    let text = format!("{}{}", status_name(status), health.unwrap_or_default());
    (if is_well { "ok" } else { "warning" }, text)
}

fn attribute_rows(scene: &Scene, entries: &[Option<&Entry>]) -> Vec<Row> {
    let mut by_label: BTreeMap<String, Vec<Vec<&compare::Row>>> = BTreeMap::new();
    for (column, entry) in entries.iter().enumerate() {
        for row in entry.iter().flat_map(|entry| &entry.comparison.rows) {
            let columns = by_label.entry(row.label());
            columns.or_insert_with(|| vec![Vec::new(); entries.len()])[column].push(row);
        }
    }
    let row = |(label, columns): (String, Vec<Vec<&compare::Row>>)| {
        let values = entries.iter().zip(&columns);
        let values: Vec<_> = values
            .map(|(entry, rows)| Some(value(scene, (*entry)?, rows)))
            .collect();
        let exact: Vec<_> = values.iter().flatten().map(|(exact, _)| exact).collect();
        let is_name = |text: &&String| text.split(", ").all(secrets::is_aws_name);
        let is_own = exact.iter().all(is_name)
            || columns
                .iter()
                .flatten()
                .all(|row| row.config.is_none() && !row.verdict.is_difference());
        let (likeness, mark) = if exact.windows(2).all(|pair| pair[0] == pair[1]) {
            (Likeness::Alike, ("dim", " "))
        } else if is_own {
            (Likeness::Own, ("dim", "~"))
        } else {
            (Likeness::Differs, ("warning", "≠"))
        };
        let role = if likeness == Likeness::Differs {
            "title"
        } else {
            "text"
        };
        let cells = values
            .into_iter()
            .map(|it| it.map(|(_, piece)| piece).unwrap_or_default());
        let row = Row {
            id: Some(label.clone()),
            mark: Some(mark),
            pieces: [(role, label)].into_iter().chain(cells).collect(),
            ..Row::default()
        };
        (likeness, row)
    };
    let mut rows: Vec<_> = by_label.into_iter().map(row).collect();
    rows.sort_by_key(|(likeness, _)| *likeness);
    rows.into_iter().map(|(_, row)| row).collect()
}

pub fn comparison(app: &App, own: &Scene) -> Content {
    let address = app.views.compared.as_ref().map_or("", |key| &key.1);
    let several = Some(own).filter(|it| it.session.estate.stacks.len() > 1);
    let Some(scene) = several.or(app.everywhere.as_deref()) else {
        return Content {
            title: address.to_owned(),
            head: vec![Row::note("dim", "Reading every environment…")],
            ..Content::default()
        };
    };
    let estate = &scene.session.estate;
    let entry = |stack| {
        let node = scene.tree.find(&(stack, address.to_owned()))?;
        scene.analysis.entries.get(node.entry?)
    };
    let entries: Vec<_> = (0..estate.stacks.len()).map(entry).collect();
    let line = |cells: Vec<Piece>| Row {
        pieces: [Piece::default()].into_iter().chain(cells).collect(),
        ..Row::default()
    };
    let names = estate
        .stacks
        .iter()
        .map(|it| ("title", it.inputs.name.clone()));
    let broken = estate.broken.iter();
    let mut head: Vec<_> = broken
        .map(|(name, why)| Row::note("warning", format!("{name} could not be loaded: {why}")))
        .collect();
    head.extend([
        line(names.collect()),
        line(entries.iter().copied().map(standing).collect()),
    ]);
    Content {
        title: format!(
            "{address} in AWS at {}",
            estate.read_at.strftime("%H:%M UTC")
        ),
        shape: Shape::Table,
        head,
        rows: attribute_rows(scene, &entries),
    }
}
