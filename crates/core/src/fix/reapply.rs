//! Reverts what no direct write can, by a targeted apply whose plan must be the one that it foresaw.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::Value;
use driftscope_model::text::listed;
use driftscope_terraform::graph::closure;
use driftscope_terraform::{Action, PlannedChange, Resource};

use super::consent::Risk;
use super::refresh::{Intake, target};
use super::step::{Expected, Stage};
use super::{Draft, restore};
use crate::compare::{Row, Verdict};
use crate::resources::{has_reader, stores};
use crate::rules::{Context, Finding};

/// Words in the names of arguments that route traffic, size a fleet or restart what runs. No model here judges those.
const DISRUPTIVE: [&str; 24] = [
    "alias",
    "capacity",
    "cidr",
    "class",
    "concurrent",
    "count",
    "definition",
    "engine",
    "groups",
    "instance",
    "launch",
    "network",
    "origin",
    "port",
    "publicly",
    "records",
    "route",
    "scaling",
    "security",
    "size",
    "subnet",
    "subnets",
    "version",
    "vpc",
];

/// Whether the apply takes back what the finding is about.
pub(super) fn undoes(context: &Context, resource: &Resource, finding: &Finding) -> bool {
    let is_undone = |row: &Row| row.config.is_some();
    resource.declared.is_some()
        && resource.change.is_some()
        && context.action(resource).writes()
        && (finding.attributes.is_empty() || finding.attributes.iter().any(is_undone))
}

/// Fails where an apply of this resource alone would do harm that no flag should cover.
pub(super) fn check(context: &Context, resource: &Resource) -> Result<()> {
    let action = context.action(resource);
    if let Some(noun) = stores::noun(resource).filter(|_| action.creates()) {
        bail!("an apply makes a new, empty {noun}");
    }
    if action.replaces() {
        let reads_it = |other: &&Resource| {
            let mut origins = other.declared.iter().flat_map(|it| it.origins.values());
            context.action(other).writes() && origins.any(|it| it.reads(&resource.address))
        };
        let users = context.stack.resources.iter().filter(reads_it);
        let users = listed(users.map(|user| &user.label));
        ensure!(
            users.is_empty(),
            "it would be replaced under {users}, which takes a whole apply"
        );
    }
    for dependency in &closure(context.stack, [resource])[1..] {
        restore::side_effect(context, dependency)?;
    }
    Ok(())
}

fn lets_the_world_in(name: &str, value: &Value) -> bool {
    name == "publicly_accessible" && value.is_true()
        || value.any(&|part| matches!(part.text(), "0.0.0.0/0" | "::/0"))
}

fn risks_of(
    context: &Context,
    resource: &Resource,
    change: &PlannedChange,
    finding: &Finding,
) -> Vec<Risk> {
    let label = &resource.label;
    let mut risks = Vec::new();
    if change.action.destroys() {
        risks.push(Risk::Destroy(label.clone()));
    }
    for name in change.changed_attributes() {
        if lets_the_world_in(name, &change.after[name])
            && !lets_the_world_in(name, &change.before[name])
        {
            risks.push(Risk::Wider(format!("{name} of {label}")));
        }
        // The types with a reader are the network's own.
        let is_disruptive = has_reader(resource.type_name()) && !name.starts_with("tags")
            || name.split('_').any(|word| DISRUPTIVE.contains(&word));
        if change.action == Action::Update && is_disruptive {
            risks.push(Risk::Downtime(format!(
                "whatever relies on the present {name} of {label}"
            )));
        }
    }
    let is_rest = |row: &&Row| {
        row.config.is_some()
            && row.verdict != Verdict::StaleState
            && !finding.attributes.iter().any(|own| own.path == row.path)
    };
    let rest = listed(
        context
            .comparison(resource)
            .differences()
            .filter(is_rest)
            .map(Row::label),
    );
    if !rest.is_empty() {
        risks.push(Risk::Rest(format!("change {rest} of {label}")));
    }
    risks
}

pub(super) fn draft(draft: &mut Draft, resource: &Resource, finding: &Finding) -> Result<()> {
    let context = draft.context;
    let label = &resource.label;
    let change = context
        .change(resource)
        .filter(|_| undoes(context, resource, finding));
    let change = change.with_context(|| format!("an apply would not take this back on {label}"))?;
    check(context, resource)?;
    let own = Expected {
        arguments: Some(resource.arguments().entries().keys().cloned().collect()),
        ..Expected::of(change)
    };
    let mut expected = BTreeMap::from([(resource.address.to_string(), own)]);
    let mut risks = risks_of(context, resource, change, finding);
    let taken_in = closure(context.stack, [resource]);
    for dependency in &taken_in[1..] {
        if let Some(update) = restore::side_effect(context, dependency)? {
            risks.push(Risk::Rest(format!(
                "change the tags of {}",
                dependency.label
            )));
            expected.insert(dependency.address.to_string(), update);
        }
    }
    for row in context.comparison(resource).differences() {
        if let Some(wanted) = &row.config {
            draft.note(format!(
                "Sets {} of {label}: {} → {wanted}.",
                row.label(),
                row.actual()
            ));
        }
    }
    let intake = Intake::of(context, &taken_in);
    intake.note_in(draft);
    draft.note("The state is backed up first.");
    let stage = Stage {
        attempts: vec![vec![target(resource)]],
        expected,
        absorbs: Some(intake.by_label),
        ..Stage::default()
    };
    let why = "Only the provider knows how to change this type. The plan may hold nothing but what is listed.";
    let step = draft.terraform(
        format!("Have Terraform {} {label}", change.action),
        why,
        stage,
    );
    step.cuts = risks
        .iter()
        .any(|risk| matches!(risk, Risk::Downtime(_) | Risk::Destroy(_)));
    step.risks = risks;
    step.traffic = "Not judged for this type.".to_owned();
    Ok(())
}
