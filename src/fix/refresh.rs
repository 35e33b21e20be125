//! Refreshes stale values through Terraform, from a plan that changes no infrastructure.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Draft;
use super::step::Stage;
use crate::compare::{Status, Verdict};
use crate::model::text::listed;
use crate::terraform::eval::Step;
use crate::terraform::{Resource, Stack};

pub fn target(resource: &Resource) -> String {
    format!("-target={}", resource.address)
}

/// The resources that Terraform takes in when these are targeted: they and all that they depend on.
pub fn closure<'a>(stack: &'a Stack, targets: impl IntoIterator<Item = &'a Resource>) -> Vec<&'a Resource> {
    let mut all: Vec<_> = targets.into_iter().collect();
    let (mut blocks, mut next) = (BTreeSet::new(), 0);
    while let Some(resource) = all.get(next) {
        // Terraform tracks dependencies between blocks, not between their instances.
        let origins = resource.declared.iter().flat_map(|declared| declared.origins.values()).flat_map(|origin| origin.all());
        let read = origins.filter_map(|origin| {
            if let Step::Read { resource, .. } = &origin.step { crate::model::Address::parse(resource) } else { None }
        });
        let stored = resource
            .stored
            .iter()
            .filter(|_| !resource.action().replaces() && !resource.dropped)
            .flat_map(|stored| stored.dependencies.clone());
        let new: BTreeSet<_> =
            read.map(|address| address.block()).chain(stored).filter(|block| blocks.insert(block.clone())).collect();
        if !new.is_empty() {
            let known: BTreeSet<_> = all.iter().map(|resource| &resource.label).collect();
            let needed = |other: &&Resource| {
                other.declared.is_some() && !known.contains(&other.label) && new.contains(&other.address.block())
            };
            all.extend(stack.resources.iter().filter(needed).collect::<Vec<_>>());
        }
        next += 1;
    }
    all
}

pub fn draft(draft: &mut Draft, addresses: &[String]) -> Result<()> {
    let context = draft.context;
    let targets: Vec<_> = addresses.iter().filter_map(|address| context.stack.resource(address)).collect();
    let mut absorbed = Vec::new();
    for resource in closure(context.stack, targets.iter().copied()) {
        let comparison = context.comparison(resource);
        let moved = comparison
            .rows
            .iter()
            .filter(|row| row.verdict < Verdict::InSync && row.reality.as_ref().is_some_and(|live| !live.same(&row.state)));
        absorbed.extend(moved.map(|row| format!("{} {}: {} → {}", resource.label, row.label(), row.state, row.actual())));
        absorbed.extend((comparison.status == Status::Missing).then(|| format!("{} is gone", resource.label)));
        absorbed.extend(
            comparison.gap.as_ref().map(|_| format!("whatever has changed in {}, which was not checked", resource.label)),
        );
    }
    // On Terraform 1.8, `-refresh-only` cannot apply a plan in which only outputs change. A targeted plan with no changes can.
    let plain: Vec<_> = targets.iter().map(|resource| target(resource)).collect();
    let mut attempts = vec![plain.clone(), [vec!["-refresh-only".to_owned()], plain].concat()];
    if !absorbed.is_empty() {
        attempts.reverse();
    }
    absorbed.iter().for_each(|drift| draft.note(format!("State absorbs: {drift}.")));
    draft.note("The state is backed up first. Nothing in AWS changes.");
    let title = format!("Refresh {} and the outputs that read it", listed(addresses));
    draft.terraform(title, "A refresh erases the evidence of drift, so it is targeted.", Stage { attempts, ..Stage::default() });
    Ok(())
}
