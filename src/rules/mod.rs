//! One file per diagnosis, each with its code and its explanation. Pure functions, with no I/O.

mod address_changed;
pub mod attribution;
mod avoidable_replacement;
mod chain;
mod context;
mod create_collides;
mod delete_blocked;
mod drift;
mod finding;
mod hidden_change;
mod interrupts_service;
mod managed_twice;
mod pending_maintenance;
mod perpetual_diff;
mod prediction;
mod replacement_without_edit;
mod rule_collision;
mod stale_output;
mod two_owners;
mod undoes_controller;
mod unknown_forces_replacement;
mod will_be_refused;

pub use chain::source_of_unknown;
pub use context::Context;
pub use finding::{Finding, Remedy, Severity};
pub use hidden_change::{group_argument, hidden_groups};
pub use interrupts_service::RESTARTING;

use crate::model::Read;
use crate::terraform::Resource;

/// A finding's code, with the text that `explain`, the reports and the rule reference share.
#[derive(Debug)]
pub struct Rule {
    pub code: &'static str,
    pub title: &'static str,
    pub explanation: &'static str,
    /// What it leaves alone.
    pub silent: &'static str,
    pub advice: &'static str,
    /// A read that has no answer ends the check without a finding, and is reported as a gap.
    check: fn(&Context, &Resource) -> Read<Vec<Finding>>,
}

/// Causes come before their effects, and findings are shown in this order.
pub const RULES: &[&Rule] = &[
    &address_changed::RULE,
    &hidden_change::RULE,
    &two_owners::RULE,
    &perpetual_diff::RULE,
    &avoidable_replacement::RULE,
    &unknown_forces_replacement::RULE,
    &replacement_without_edit::RULE,
    &drift::DELETED,
    &drift::CONFLICT,
    &drift::CHANGED,
    &drift::STRAY,
    &pending_maintenance::RULE,
    &undoes_controller::RULE,
    &delete_blocked::RULE,
    &create_collides::RULE,
    &rule_collision::RULE,
    &will_be_refused::RULE,
    &interrupts_service::RULE,
    &drift::NOT_APPLIED,
    &drift::STALE,
    &drift::MOVED,
    &stale_output::RULE,
    &managed_twice::RULE,
];

pub fn rule_named(code: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.code == code)
}

pub fn findings(context: &Context) -> Vec<Finding> {
    let mut all = Vec::new();
    for resource in &context.stack.resources {
        let mut found: Vec<_> = RULES.iter().flat_map(|rule| (rule.check)(context, resource).unwrap_or_default()).collect();
        let diagnoses: Vec<_> =
            found.iter().flat_map(|finding| finding.explains.iter().map(|name| (finding.rule.code, name.clone()))).collect();
        found.retain(|finding| !is_explained(finding, &diagnoses));
        all.extend(found);
    }
    all.extend(stale_output::after_apply(context));
    all
}

/// A diagnosis says why the code and AWS disagree, so the bare fact need not be said again. That someone changed AWS is
/// news all the same, unless the change is only one of spelling.
fn is_explained(finding: &Finding, diagnoses: &[(&str, String)]) -> bool {
    let covers = |name: &str| {
        diagnoses.iter().filter(|(_, explained)| explained == name).any(|(code, _)| match finding.rule.code {
            "not-applied" | "stale-state" | "stray-member" => true,
            "changed-in-aws" | "conflict" => *code == "perpetual-diff",
            _ => false,
        })
    };
    if finding.attributes.is_empty() { covers("") } else { finding.attributes.iter().all(|row| covers(row.attribute())) }
}
