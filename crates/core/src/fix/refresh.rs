//! Refreshes stale values through Terraform, from a plan that changes no infrastructure.

use std::collections::BTreeMap;

use driftscope_model::text::listed;
use driftscope_terraform::graph::closure;
use driftscope_terraform::schema::Role;
use driftscope_terraform::{Action, Resource};

use super::Draft;
use super::absorbed::{self, Absorbed, PlanReading, Sighting};
use super::step::Stage;
use crate::compare::{Row, Status, Verdict};
use crate::resources::{self, Lookup};
use crate::rules::Context;

#[cfg(test)]
mod tests;

/// What an apply takes into state.
#[derive(Default)]
pub(super) struct Intake {
    pub by_label: BTreeMap<String, Absorbed>,
    lines: Vec<String>,
}

pub fn target(resource: &Resource) -> String {
    format!("-target={}", resource.address)
}

fn read_only_attributes<'a>(context: &Context<'a>, resource: &Resource) -> Vec<&'a String> {
    let forecast = context.stack.inputs.forecast.as_ref();
    let schema = forecast.and_then(|it| it.schemas.get(&resource.address.type_name));
    let fields = schema.iter().flat_map(|schema| schema.fields());
    let read_only = fields.filter(|(_, field)| field.role == Role::ReadOnly);
    read_only.map(|(name, _)| name).collect()
}

impl Intake {
    /// For an apply that refreshes these resources.
    pub fn of(context: &Context, resources: &[&Resource]) -> Self {
        let mut intake = Self::default();
        for resource in resources
            .iter()
            .filter(|resource| resource.stored.is_some())
        {
            let absorbed = intake.list(context, resource);
            intake.by_label.insert(resource.label.clone(), absorbed);
        }
        intake.list_from_plan(context);
        intake
    }

    pub fn note_in(&self, draft: &mut Draft) {
        for line in &self.lines {
            draft.note(format!("State absorbs: {line}."));
        }
    }

    fn list(&mut self, context: &Context, resource: &Resource) -> Absorbed {
        let label = &resource.label;
        let comparison = context.comparison(resource);
        let mut seen = Sighting {
            attributes: Some(resource.state().entries().keys().cloned().collect()),
            ..Sighting::default()
        };
        for path in &comparison.live.outdated {
            seen.values.insert(path.join("."), None);
        }
        let known = resources::type_named(resource.type_name());
        let collections = known.map_or(&[][..], |known| known.collections);
        // State has no place for members such as a target group's targets.
        let is_stored = |row: &&Row| {
            let own = collections.iter().find(|own| own.name == row.attribute());
            own.is_none_or(|own| own.inline.is_some())
        };
        for row in comparison.rows.iter().filter(is_stored) {
            if let Some(live) = &row.reality
                && row.verdict < Verdict::InSync
                && row.has_moved()
            {
                let (name, state) = (row.label(), &row.state);
                self.lines.push(format!("{label} {name}: {state} → {live}"));
                if row.member.is_none() {
                    let value = (!row.has_secret()).then(|| live.canonical());
                    seen.values.insert(row.path.join("."), value);
                }
            }
        }
        // These can move at any moment, and nobody can set them.
        for name in read_only_attributes(context, resource) {
            seen.values.insert(name.clone(), None);
        }
        if comparison.status == Status::Missing {
            self.lines.push(format!("{label} is gone"));
            return Absorbed::Gone;
        }
        if comparison.gap.is_some() {
            let line = format!("whatever has changed in {label}, which was not checked");
            self.lines.push(line);
            return Absorbed::Anything;
        }
        let lookup = Lookup {
            stack: context.stack,
            resource,
            reader: context.reader(resource),
            deep: false,
        };
        for collection in collections {
            if collection.inline.is_some()
                && let Ok(members) = (collection.live)(&lookup)
            {
                seen.see_members(collection.name, members);
            }
        }
        Absorbed::Listed(seen)
    }

    /// The provider reads attributes that no reader here does. A plan that was given shows their drift.
    fn list_from_plan(&mut self, context: &Context) {
        let Some(plan) = &context.stack.inputs.plan else {
            return;
        };
        let reading = PlanReading::new(plan);
        for drift in &plan.drift {
            let label = absorbed::label(drift);
            let Some(absorbed) = self.by_label.get_mut(&label) else {
                continue;
            };
            let Absorbed::Listed(seen) = absorbed else {
                continue;
            };
            if drift.action == Action::Delete {
                self.lines
                    .push(format!("{label}, which the plan saw as gone"));
                *absorbed = Absorbed::Gone;
                continue;
            }
            for name in reading.unseen(drift, seen) {
                // The plan may be old, so it does not overrule what was read just now.
                let is_read = seen.members.contains_key(&name)
                    || name == "tags" && resources::has_reader(&drift.address.type_name);
                if !is_read {
                    self.lines
                        .push(format!("{label} {name}, which the plan saw change"));
                    seen.values.insert(name, None);
                }
            }
        }
    }
}

pub fn draft(draft: &mut Draft, addresses: &[String]) {
    draft_after(draft, addresses, |_| false);
}

/// A refresh that follows other steps. `is_changed` tells the resources that those change, in ways not known yet.
pub(super) fn draft_after(
    draft: &mut Draft,
    addresses: &[String],
    is_changed: impl Fn(&Resource) -> bool,
) {
    let context = draft.context;
    let targets: Vec<_> = addresses
        .iter()
        .filter_map(|address| context.stack.resource(address))
        .collect();
    let refreshed = closure(context.stack, targets.iter().copied());
    let mut intake = Intake::of(context, &refreshed);
    for resource in refreshed
        .into_iter()
        .filter(|resource| is_changed(resource))
    {
        intake
            .by_label
            .insert(resource.label.clone(), Absorbed::Anything);
    }
    // On Terraform 1.8, `-refresh-only` cannot apply a plan in which only outputs change. A targeted plan with no changes can.
    let plain: Vec<_> = targets.iter().map(|resource| target(resource)).collect();
    let refresh_only = [vec!["-refresh-only".to_owned()], plain.clone()].concat();
    let attempts = if intake.lines.is_empty() {
        vec![plain, refresh_only]
    } else {
        vec![refresh_only, plain]
    };
    intake.note_in(draft);
    draft.note("The state is backed up first. Nothing in AWS changes.");
    let title = format!("Refresh {} and the outputs that read it", listed(addresses));
    draft.terraform(
        title,
        "A refresh erases the evidence of drift, so it is targeted.",
        Stage {
            attempts,
            absorbs: Some(intake.by_label),
            ..Stage::default()
        },
    );
}
