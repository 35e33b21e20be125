//! Refreshes stale values through Terraform, from a plan that changes no infrastructure.

use anyhow::Result;
use driftscope_model::text::listed;
use driftscope_terraform::Resource;
use driftscope_terraform::graph::closure;

use super::Draft;
use super::step::Stage;
use crate::compare::{Status, Verdict};

pub fn target(resource: &Resource) -> String {
    format!("-target={}", resource.address)
}

pub fn draft(draft: &mut Draft, addresses: &[String]) -> Result<()> {
    let context = draft.context;
    let targets: Vec<_> = addresses
        .iter()
        .filter_map(|address| context.stack.resource(address))
        .collect();
    let mut absorbed = Vec::new();
    for resource in closure(context.stack, targets.iter().copied()) {
        let comparison = context.comparison(resource);
        let moved = comparison.rows.iter().filter(|row| {
            row.verdict < Verdict::InSync
                && row
                    .reality
                    .as_ref()
                    .is_some_and(|live| !live.same(&row.state))
        });
        absorbed.extend(moved.map(|row| {
            format!(
                "{} {}: {} → {}",
                resource.label,
                row.label(),
                row.state,
                row.actual()
            )
        }));
        absorbed.extend(
            (comparison.status == Status::Missing).then(|| format!("{} is gone", resource.label)),
        );
        absorbed.extend(comparison.gap.as_ref().map(|_| {
            format!(
                "whatever has changed in {}, which was not checked",
                resource.label
            )
        }));
    }
    // On Terraform 1.8, `-refresh-only` cannot apply a plan in which only outputs change. A targeted plan with no changes can.
    let plain: Vec<_> = targets.iter().map(|resource| target(resource)).collect();
    let mut attempts = vec![
        plain.clone(),
        [vec!["-refresh-only".to_owned()], plain].concat(),
    ];
    if !absorbed.is_empty() {
        attempts.reverse();
    }
    absorbed
        .iter()
        .for_each(|drift| draft.note(format!("State absorbs: {drift}.")));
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
