//! One file per rule, with its code, its explanation and a function for each case. Pure functions, with no I/O.

mod access_widened;
mod address_changed;
pub mod attribution;
mod avoidable_replacement;
mod chain;
mod context;
mod create_collides;
mod data_loss;
mod delete_blocked;
mod drift;
mod exposure;
mod finding;
mod hidden_change;
mod interrupts_service;
mod managed_twice;
mod neighbours;
mod overruling;
mod paths;
mod pending_maintenance;
mod perpetual_diff;
mod prediction;
mod replacement_without_edit;
mod rule_collision;
mod safeguards;
#[cfg(test)]
mod samples;
mod slots;
mod stale_output;
#[cfg(test)]
mod tests;
pub mod traffic;
mod two_owners;
mod undoes_controller;
mod unknown_forces_replacement;
mod will_be_refused;

pub use chain::source_of_unknown;
pub use context::Context;
use driftscope_model::inventory::Unasked;
use driftscope_model::{Gap, Read};
use driftscope_terraform::Resource;
pub use finding::{Finding, Offer, Outlook, Remedy, Severity};
pub use hidden_change::hidden_groups;
pub use interrupts_service::RESTARTING;

use self::exposure::Exposure;

/// A finding's code, with the text that `explain`, the reports and the rule reference share.
#[derive(Debug)]
pub struct Rule {
    pub code: &'static str,
    pub title: &'static str,
    pub explanation: &'static str,
    /// What it leaves alone.
    pub silent: &'static str,
    pub advice: &'static str,
    pub in_migration: InMigration,
    /// Whether someone's change in AWS can be behind it, so that CloudTrail is worth asking.
    pub asks_who: bool,
    gives_way: GivesWay,
    cases: &'static [Case],
}

/// One diagnosis.
#[derive(Debug)]
struct Case {
    on: Types,
    /// A read that has no answer ends this case without a finding, and is reported as a gap.
    check: fn(&Context, &Resource) -> Read<Vec<Finding>>,
}

/// The resource types that a case looks at.
#[derive(Debug)]
enum Types {
    Any,
    Only(&'static [&'static str]),
}

/// What a finding means for the migration walkthrough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InMigration {
    /// Nothing is safe while it stands, unless ignoring the contested argument settles it and loses no edit.
    CedesOrBlocks,
    /// It blocks while its resource still has a change to apply.
    BlocksItsChange,
    /// Like `BlocksItsChange`, unless it is a note or a route has dealt with it.
    BlocksUnlessRouted,
    /// Like `BlocksUnlessRouted`, while its resource is still to be created.
    BlocksItsCreation,
    /// Its first remedy is made as an edit. With none, it is `BlocksUnlessRouted`.
    NeedsEdit,
    /// Its first remedy, if it has one, is made as an edit.
    TakesEdit,
    /// Its resource is moved to the groups that the plan leaves out.
    MovesHolder,
    /// Its change takes `--allow-destroy`, although it is made in place.
    NeedsDestroyConsent,
    /// Its change takes `--allow-downtime`, unless it is one that the gate judges write by write.
    NeedsDowntimeConsent,
    /// Its remedy refreshes outputs once the change is through.
    RefreshesAfter,
    Informs,
}

/// When a finding is left out because a diagnosis accounts for all its attributes.
#[derive(Clone, Copy, Debug)]
enum GivesWay {
    Never,
    /// The diagnosis says why the code and AWS disagree, so the bare fact need not be said again.
    ToAnyDiagnosis,
    /// That someone changed AWS is news all the same, unless the change is only one of spelling.
    ToRespelling,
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
    &access_widened::RULE,
    &traffic::EXPOSED,
    &traffic::BROKEN,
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
    &traffic::CUTS,
    &drift::NOT_APPLIED,
    &drift::STALE,
    &drift::MOVED,
    &stale_output::RULE,
    &managed_twice::RULE,
];

pub fn rule_named(code: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.code == code)
}

impl Rule {
    /// Whether the trouble is in how the resource's block is written, whichever values it is given.
    pub(crate) fn faults_the_block(&self) -> bool {
        let rules = [
            &address_changed::RULE,
            &hidden_change::RULE,
            &two_owners::RULE,
            &perpetual_diff::RULE,
            &avoidable_replacement::RULE,
            &unknown_forces_replacement::RULE,
            &undoes_controller::RULE,
            &managed_twice::RULE,
        ];
        rules.iter().any(|rule| rule.code == self.code)
    }
}

impl Types {
    fn include(&self, resource: &Resource) -> bool {
        match self {
            Self::Any => true,
            Self::Only(names) => names.contains(&resource.type_name()),
        }
    }
}

/// A rule that could not finish on a resource, for want of a read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfinished {
    pub code: &'static str,
    pub address: String,
    pub gap: Gap,
}

/// Runs the checks on one resource, and notes those that could not finish.
struct Checks<'a> {
    context: &'a Context<'a>,
    resource: &'a Resource,
    unfinished: Vec<Unfinished>,
}

impl Checks<'_> {
    fn run<T: Default>(&mut self, rule: &Rule, check: impl FnOnce() -> Read<T>) -> T {
        let earlier = self.context.misses.borrow().unasked.len();
        let outcome = check();
        let unasked = self.context.misses.borrow().unasked.get(earlier).copied();
        let gap = outcome.as_ref().err().cloned().or(unasked.map(Gap::from));
        // What the apply has yet to create has no id, and AWS has nothing to say of it.
        let is_moot = |gap: &Gap| {
            *gap == Unasked::NoId.into()
                && (self.resource.stored.is_none() || self.resource.arguments().has_unknown())
        };
        if let Some(gap) = gap.filter(|gap| !is_moot(gap)) {
            self.unfinished.push(Unfinished {
                code: rule.code,
                address: self.resource.label.clone(),
                gap,
            });
        }
        outcome.unwrap_or_default()
    }
}

pub fn findings<'a>(context: &'a Context<'a>) -> (Vec<Finding>, Vec<Unfinished>) {
    let exposure = Exposure::new(context);
    let mut all = Vec::new();
    let mut unfinished = Vec::new();
    for resource in &context.stack.resources {
        let mut checks = Checks {
            context,
            resource,
            unfinished: Vec::new(),
        };
        let mut found = findings_of(&mut checks);
        data_loss::raise(context, resource, &mut found);
        checks.run(&drift::CHANGED, || exposure.in_aws(resource, &mut found));
        checks.run(&drift::NOT_APPLIED, || {
            exposure.by_apply(resource, &mut found)
        });
        overruling::mend_advice(context, resource, &mut found);
        for finding in &mut found {
            finding.is_predicted = prediction::bears_on(context, resource, finding);
        }
        all.extend(found);
        unfinished.extend(checks.unfinished);
    }
    all.extend(stale_output::after_apply(context));
    unfinished.dedup();
    (all, unfinished)
}

fn findings_of(checks: &mut Checks) -> Vec<Finding> {
    let (context, resource) = (checks.context, checks.resource);
    let mut found = Vec::new();
    for rule in RULES {
        for case in rule.cases.iter().filter(|case| case.on.include(resource)) {
            found.extend(checks.run(rule, || (case.check)(context, resource)));
        }
    }
    let mut diagnoses = Vec::new();
    for finding in &found {
        for attribute in &finding.explains {
            diagnoses.push((finding.rule, attribute.clone()));
        }
    }
    found.retain(|finding| !is_explained(finding, &diagnoses));
    found
}

fn is_explained(finding: &Finding, diagnoses: &[(&Rule, String)]) -> bool {
    let gives_way_to = |diagnosis: &Rule| match finding.rule.gives_way {
        GivesWay::Never => false,
        GivesWay::ToAnyDiagnosis => true,
        GivesWay::ToRespelling => diagnosis.code == perpetual_diff::RULE.code,
    };
    let covers = |name: &str| {
        diagnoses
            .iter()
            .any(|(diagnosis, explained)| explained == name && gives_way_to(diagnosis))
    };
    if finding.attributes.is_empty() {
        covers("")
    } else {
        finding.attributes.iter().all(|row| covers(row.attribute()))
    }
}
