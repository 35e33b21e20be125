//! Finds out which of each finding's remedies can be carried out, without planning them in full.

use std::ops::Range;
use std::rc::Rc;

use driftscope_model::Gap;

use super::code::index::CodeIndex;
use super::code::proof::{self, Candidate};
use super::{Draft, draft_remedy, id, reapply, restore, revert, title, unknown_config};
use crate::rules::{Context, Finding, Offer, Remedy};

enum Prospect {
    Possible,
    Impossible,
    /// The edit cannot be made, and the finding says why.
    Refused(String),
    /// It would act on what is not known, and the finding says why.
    Withheld(String),
    /// The edit can be made if the candidates at these positions are proved.
    Unproved(Range<usize>),
}

/// Lists on each finding the remedies that can be carried out. Where an edit cannot, the finding says why.
///
/// It takes all of a stack's findings at once, since their edits share the evaluations that prove them.
pub fn add_offers(context: &Context, findings: &mut [Finding]) {
    restore::put_before_hotfixes(context, findings);
    let code = Rc::new(CodeIndex::new(context.stack));
    let mut candidates = Vec::new();
    let mut prospects = Vec::new();
    for (position, finding) in findings.iter().enumerate() {
        for remedy in &finding.remedies {
            let prospect = prospect(context, &code, finding, remedy, &mut candidates);
            prospects.push((position, remedy.clone(), prospect));
        }
    }
    let refusals = proof::refusals(&code, &candidates);
    for (position, remedy, prospect) in prospects {
        let finding = &mut findings[position];
        match prospect {
            Prospect::Possible => offer(finding, remedy),
            Prospect::Impossible => {}
            Prospect::Refused(why) => refuse(finding, &why),
            Prospect::Withheld(why) => explain(finding, format!("no automatic fix: {why}")),
            Prospect::Unproved(range) => match refusals[range].iter().flatten().next() {
                Some(why) => refuse(finding, why),
                None => offer(finding, remedy),
            },
        }
    }
}

fn prospect<'a>(
    context: &'a Context<'a>,
    code: &Rc<CodeIndex<'a>>,
    finding: &Finding,
    remedy: &Remedy,
    candidates: &mut Vec<Candidate>,
) -> Prospect {
    let resource = context.stack.resource(&finding.address);
    if *remedy == Remedy::Restore && !resource.is_some_and(restore::is_link) {
        return Prospect::Impossible;
    }
    if let Err(why) = unknown_config::check(context.stack, finding, remedy) {
        return Prospect::Withheld(why.to_string());
    }
    match remedy {
        Remedy::Revert | Remedy::RestoreAndRevert(_) => match resource {
            Some(resource) if revert::is_possible(context, resource, finding) => Prospect::Possible,
            Some(_) | None => Prospect::Impossible,
        },
        Remedy::Restore => match resource.filter(|gone| gone.declared.is_some()) {
            Some(gone) => match restore::check(context, gone) {
                Ok(()) => Prospect::Possible,
                Err(why) if why.is::<Gap>() => Prospect::Impossible,
                Err(why) => Prospect::Withheld(why.to_string()),
            },
            None => Prospect::Impossible,
        },
        Remedy::Reapply => match resource.filter(|it| reapply::undoes(context, it, finding)) {
            Some(resource) => match reapply::check(context, resource) {
                Ok(()) => Prospect::Possible,
                Err(why) => Prospect::Withheld(why.to_string()),
            },
            None => Prospect::Impossible,
        },
        Remedy::Refresh(_) | Remedy::Rotate { .. } | Remedy::ImportRules => Prospect::Possible,
        Remedy::AdoptValues
        | Remedy::IgnoreChanges(_)
        | Remedy::ImportMember
        | Remedy::Import(_)
        | Remedy::UseGroupIds
        | Remedy::RenameArgument { .. }
        | Remedy::Move(_)
        | Remedy::Reindex(_)
        | Remedy::Unwrap(_)
        | Remedy::TryToLookup => {
            if !context.stack.config.exists() {
                return Prospect::Impossible;
            }
            let mut trial = Draft::trial(context, code.clone());
            match draft_remedy(&mut trial, finding, remedy) {
                // A read that failed is reported as a gap already.
                Err(why) if why.is::<Gap>() => Prospect::Impossible,
                Err(why) => Prospect::Refused(why.to_string()),
                Ok(()) => {
                    let first = candidates.len();
                    candidates.extend(trial.into_candidates());
                    Prospect::Unproved(first..candidates.len())
                }
            }
        }
    }
}

fn offer(finding: &mut Finding, remedy: Remedy) {
    finding.fixes.push(Offer {
        id: id::of_fix(finding, &remedy),
        title: title(&remedy),
        remedy,
    });
}

fn refuse(finding: &mut Finding, why: &str) {
    explain(finding, format!("no automatic edit: {why}"));
}

fn explain(finding: &mut Finding, line: String) {
    if !finding.evidence.contains(&line) {
        finding.evidence.push(line);
    }
}
