//! Says what could not be read, and whether that leaves the audit incomplete.

use std::collections::BTreeSet;

use driftscope_model::Gap;
use driftscope_model::inventory::Misses;
use driftscope_terraform::{Resource, Stack};

use super::{Analysis, Incomplete, Run};
use crate::compare::Comparison;
use crate::rules::Unfinished;
use crate::{Estate, resources};

impl Run<'_> {
    /// A file or module that could not be loaded is a failed read.
    pub(super) fn add_left_out(&self, stack: &Stack, analysis: &mut Analysis) {
        for problem in &stack.config.problems {
            // The text of a broken file is not kept, so only the notice made on loading has its real fault.
            let subject = problem.split_inclusive(": ").next().unwrap_or(problem);
            let mut notices = stack.inputs.notices.iter();
            let why = notices.find(|notice| notice.starts_with(subject));
            analysis.incomplete.insert(Incomplete {
                what: "configuration".to_owned(),
                why: self.prefix(stack) + &stack.secrets.scrub_text(why.unwrap_or(problem)),
            });
        }
    }

    pub(super) fn add_unfinished(
        &self,
        index: usize,
        unfinished: Vec<Unfinished>,
        analysis: &mut Analysis,
    ) {
        let prefix = self.prefix(&self.estate.stacks[index]);
        for rule in unfinished {
            if let Gap::Failed(why) = &rule.gap
                && !self.is_failed_read(why)
            {
                analysis.incomplete.insert(Incomplete {
                    what: format!("{prefix}{} on {}", rule.code, rule.address),
                    why: why.clone(),
                });
            }
            analysis.unfinished.push((index, rule));
        }
    }

    fn is_failed_read(&self, why: &str) -> bool {
        let misses = self.misses.borrow();
        misses.failed.iter().any(|(_, _, other)| other == why)
    }

    /// Why the resource was not checked, where no failed read says so already.
    pub(super) fn unreported_gap(
        &self,
        stack: &Stack,
        resource: &Resource,
        comparison: &Comparison,
    ) -> Option<Incomplete> {
        let Some(Gap::Failed(why)) = &comparison.gap else {
            return None;
        };
        let known = resources::type_named(resource.type_name())?;
        if self.is_failed_read(why) {
            return None;
        }
        let what = if comparison.live.attributes.is_map() {
            self.prefix(stack) + &resource.label
        } else {
            format!("{} {}", known.kind.service(), resource.scope)
        };
        Some(Incomplete {
            what,
            why: why.clone(),
        })
    }
}

pub(super) fn add_unfollowed_paths(analysis: &mut Analysis, reasons: BTreeSet<String>) {
    for why in reasons {
        analysis.notices.push(format!(
            "Not checked: some paths, and what drift and the next apply do to them ({why})."
        ));
        let what = "paths".to_owned();
        analysis.unchecked.insert(Incomplete { what, why });
    }
}

/// CloudTrail only adds to findings, so its gaps do not make an audit incomplete.
pub(super) fn add_failed_reads(analysis: &mut Analysis, estate: &Estate, misses: &Misses) {
    for (scope, kind, why) in &misses.failed {
        if kind.is_trail() {
            let notice = format!("Who changed things is not known in full: {why}.");
            analysis.notices.push(notice);
            continue;
        }
        let gap = Incomplete {
            what: format!("{} {scope}", kind.service()),
            why: why.clone(),
        };
        if !kind.is_optional() {
            analysis.incomplete.insert(gap);
        } else if analysis.unchecked.insert(gap.clone()) {
            analysis.notices.push(format!(
                "Not checked: what {} has in the network ({why}). `driftscope policy` lists the permissions.",
                gap.what
            ));
        }
    }
    analysis.notices.dedup();
    if estate.snapshot.is_some() {
        for query in misses.unread.iter().filter(|query| !query.kind.is_trail()) {
            analysis.incomplete.insert(Incomplete {
                what: format!("{} {}", query.kind.service(), query.scope),
                why: "it is not in the snapshot".to_owned(),
            });
        }
    }
    for (name, why) in &estate.broken {
        analysis.incomplete.insert(Incomplete {
            what: format!("stack {name}"),
            why: why.clone(),
        });
    }
}

pub(super) fn add_unknown_health(analysis: &mut Analysis, reasons: BTreeSet<String>) {
    let notice = |why| format!("Health is not known in full: {why}.");
    analysis.notices.extend(reasons.iter().map(notice));
    analysis.unexamined = reasons;
}
