//! Every edit that a recording offers is made, and the result diagnosed again: here, in a workspace with the same
//! objects, and in one that has none yet.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::{self, Fix, Operation};
use driftscope_core::rules::{Context, Finding, Remedy};
use driftscope_core::{Analysis, Estate, ReadOptions, analysis, playback};
use driftscope_terraform::stack::StackInputs;
use driftscope_testkit::recording_names;

use super::open;

/// A finding's code, address and case.
type Mark = (&'static str, String, String);

/// An offered edit, as it is made in a workspace named `prod`.
struct Offered {
    finding: Mark,
    remedy: Remedy,
    fix: Fix,
}

fn mark(finding: &Finding) -> Mark {
    (
        finding.rule.code,
        finding.address.clone(),
        finding.case.clone(),
    )
}

fn adjusted(estate: &Estate, adjust: impl FnOnce(&mut StackInputs)) -> Estate {
    let mut snapshot = estate.snapshot.as_deref().unwrap().clone();
    adjust(&mut snapshot.stacks[0].inputs);
    Arc::new(snapshot).open()
}

fn with_findings<T>(
    estate: &Estate,
    then: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> T,
) -> T {
    let (misses, options) = (RefCell::default(), ReadOptions::default());
    analysis::with_findings(estate, &estate.inventory, &misses, &options, 0, then)
}

fn marks(estate: &Estate) -> BTreeSet<Mark> {
    with_findings(estate, |_, findings| findings.iter().map(mark).collect())
}

/// By their ids, the fixes that are edits and nothing else.
fn offered(estate: &Estate) -> BTreeMap<String, Offered> {
    with_findings(estate, |context, findings| {
        let mut all = BTreeMap::new();
        for finding in findings {
            for offer in &finding.fixes {
                if matches!(
                    offer.remedy,
                    Remedy::Revert
                        | Remedy::Restore
                        | Remedy::RestoreAndRevert(_)
                        | Remedy::Refresh(_)
                        | Remedy::Rotate { .. }
                ) {
                    continue;
                }
                let fix = fix::plan(context, finding, &offer.remedy).unwrap();
                if fix
                    .steps
                    .iter()
                    .all(|step| matches!(step.action, Operation::Edit(_)))
                {
                    let (finding, remedy) = (mark(finding), offer.remedy.clone());
                    all.insert(
                        offer.id.clone(),
                        Offered {
                            finding,
                            remedy,
                            fix,
                        },
                    );
                }
            }
        }
        all
    })
}

fn edited(estate: &Estate, fix: &Fix) -> Estate {
    let edited = playback::play(estate, &Analysis::default(), fix).unwrap();
    assert_eq!(edited.stacks[0].config.problems, [""; 0], "{}", fix.title);
    edited
}

/// Why a finding that comes with an edit is no fault of the edit.
fn excuse(offered: &Offered, new: &Mark, known: &BTreeSet<Mark>) -> Option<&'static str> {
    let (code, address, _) = new;
    let is_own = *address == offered.finding.1;
    let moves_too = known.contains(&("address-changed", address.clone(), String::new()));
    match (&offered.remedy, *code) {
        (Remedy::AdoptValues | Remedy::UseGroupIds, "stale-state") if is_own => {
            Some("code and AWS now agree, and only Terraform writes state")
        }
        (Remedy::UseGroupIds, "not-applied") if is_own => Some(
            "the change of groups that forced the replacement is still to be applied, in place",
        ),
        (Remedy::ImportMember, "not-applied")
            if address.starts_with("aws_lb_target_group_attachment.") =>
        {
            Some("an attachment is not imported: the apply registers its target again")
        }
        (Remedy::Move(_), "delete-blocked") if moves_too => {
            Some("the object that stays holds a group whose own moved block is still missing")
        }
        (Remedy::Reindex(_), "stale-output") => Some(
            "an output that lists the instances is known again, and still has the one that was taken out",
        ),
        _ => None,
    }
}

/// What is wrong with the edits of one recording, and how many there are.
fn faults(name: &str) -> (Vec<String>, usize) {
    let planned = adjusted(&open(name), |inputs| {
        "prod".clone_into(&mut inputs.workspace)
    });
    let prod = adjusted(&planned, |inputs| inputs.plan = None);
    let mut edits = offered(&prod);
    edits.extend(offered(&planned));
    if edits.is_empty() {
        return (Vec::new(), 0);
    }
    let staging = adjusted(&prod, |inputs| "staging".clone_into(&mut inputs.workspace));
    let fresh = adjusted(&staging, |inputs| {
        inputs.state.objects.clear();
        if let Some(forecast) = &mut inputs.forecast {
            forecast.opinions.clear();
        }
    });
    let fresh_marks = marks(&fresh);
    let known = &marks(&prod) | &marks(&planned);
    let mut faults = Vec::new();
    for offered in edits.values() {
        let title = &offered.fix.title;
        let here = marks(&edited(&prod, &offered.fix));
        if here.contains(&offered.finding) {
            faults.push(format!("{name}: {title}: leaves {:?}", offered.finding));
        }
        let other = edited(&staging, &offered.fix);
        for new in (&here | &marks(&other)).difference(&known) {
            if excuse(offered, new, &known).is_none() {
                faults.push(format!("{name}: {title}: brings {new:?}"));
            }
        }
        // A move changes what is at an address, and is right wherever the old address is.
        let asks = !Consent::default().missing(&offered.fix.steps).is_empty();
        if !asks && !matches!(offered.remedy, Remedy::Move(_)) && wanted(&other) != wanted(&staging)
        {
            faults.push(format!(
                "{name}: {title}: changes another workspace unasked"
            ));
        }
        // An import that reached it would take the place of a creation, and bring this workspace's object with it.
        let changed = &marks(&edited(&fresh, &offered.fix)) ^ &fresh_marks;
        if !asks && !changed.is_empty() {
            faults.push(format!(
                "{name}: {title}: changes a new workspace unasked: {changed:?}"
            ));
        }
    }
    (faults, edits.len())
}

/// What the code asks for, resource by resource.
fn wanted(estate: &Estate) -> Vec<String> {
    let resources = estate.stacks[0].resources.iter();
    let declared = resources.filter_map(|resource| resource.declared.as_ref());
    declared
        .map(|it| {
            format!(
                "{} {} {:?}",
                it.address,
                it.arguments.canonical(),
                it.ignored
            )
        })
        .collect()
}

#[test]
fn every_edit_ends_its_finding_and_brings_no_other_in_any_workspace() {
    let (faults, counts): (Vec<_>, Vec<_>) =
        recording_names().iter().map(|name| faults(name)).unzip();
    let faults = faults.concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(counts.iter().sum::<usize>() > 50, "{counts:?}");
}
