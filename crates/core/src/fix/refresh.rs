//! Refreshes stale values through Terraform, from a plan that changes no infrastructure.

use anyhow::Result;
use driftscope_model::text::listed;
use driftscope_terraform::Resource;
use driftscope_terraform::graph::closure;

use super::Draft;
use super::step::Stage;
use crate::compare::{Comparison, Status, Verdict};

pub fn target(resource: &Resource) -> String {
    format!("-target={}", resource.address)
}

/// What a refresh of the resource would take into state.
fn drift_of(resource: &Resource, comparison: &Comparison) -> Vec<String> {
    let label = &resource.label;
    let mut drift = Vec::new();
    for row in &comparison.rows {
        if let Some(live) = &row.reality
            && row.verdict < Verdict::InSync
            && !live.same(&row.state)
        {
            drift.push(format!(
                "{label} {}: {} → {}",
                row.label(),
                row.state,
                row.actual()
            ));
        }
    }
    if comparison.status == Status::Missing {
        drift.push(format!("{label} is gone"));
    }
    if comparison.gap.is_some() {
        drift.push(format!(
            "whatever has changed in {label}, which was not checked"
        ));
    }
    drift
}

pub fn draft(draft: &mut Draft, addresses: &[String]) -> Result<()> {
    let context = draft.context;
    let targets: Vec<_> = addresses
        .iter()
        .filter_map(|address| context.stack.resource(address))
        .collect();
    let mut absorbed = Vec::new();
    for resource in closure(context.stack, targets.iter().copied()) {
        absorbed.extend(drift_of(resource, context.comparison(resource)));
    }
    // On Terraform 1.8, `-refresh-only` cannot apply a plan in which only outputs change. A targeted plan with no changes can.
    let plain: Vec<_> = targets.iter().map(|resource| target(resource)).collect();
    let refresh_only = [vec!["-refresh-only".to_owned()], plain.clone()].concat();
    let attempts = if absorbed.is_empty() {
        vec![plain, refresh_only]
    } else {
        vec![refresh_only, plain]
    };
    for drift in absorbed {
        draft.note(format!("State absorbs: {drift}."));
    }
    draft.note("The state is backed up first. Nothing in AWS changes.");
    let title = format!("Refresh {} and the outputs that read it", listed(addresses));
    draft.terraform(
        title,
        "A refresh erases the evidence of drift, so it is targeted.",
        Stage {
            attempts,
            ..Stage::default()
        },
    );
    Ok(())
}
