//! Several findings' fixes as one run. What is restored comes before what is removed, and edits come last.

use anyhow::{Result, bail, ensure};
use driftscope_model::text::count;

use super::{Draft, Fix, Operation, draft_remedy, restore, title};
use crate::rules::{Context, Finding, Remedy};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Terraform,
    Write,
    Refresh,
    Edit,
}

type Part = (Turn, Finding, Remedy);

/// Fails for what changes addresses or holders, on which the other fixes were planned.
fn turn(finding: &Finding, remedy: &Remedy) -> Result<Turn> {
    Ok(match remedy {
        Remedy::Restore | Remedy::Reapply => Turn::Terraform,
        Remedy::Revert | Remedy::RestoreAndRevert(_) => Turn::Write,
        Remedy::Refresh(_) => Turn::Refresh,
        Remedy::AdoptValues
        | Remedy::IgnoreChanges(_)
        | Remedy::ImportMember
        | Remedy::Import(_)
        | Remedy::UseGroupIds
        | Remedy::RenameArgument { .. }
        | Remedy::Unwrap(_)
        | Remedy::TryToLookup => Turn::Edit,
        Remedy::Rotate { .. } | Remedy::Move(_) | Remedy::Reindex(_) | Remedy::ImportRules => {
            bail!(
                "\"{}\" for {} needs a run of its own",
                title(remedy),
                finding.address
            )
        }
    })
}

fn share_a_row(one: &Finding, other: &Finding) -> bool {
    let mut rows = one.attributes.iter();
    one.address == other.address
        && rows.any(|row| other.attributes.iter().any(|it| it.path == row.path))
}

/// The addresses to restore, and the rest with each resource's rows joined, since two findings often tell of one change.
fn joined(picks: &[(&Finding, &Remedy)]) -> Result<(Vec<String>, Vec<Part>)> {
    let (mut gone, mut rest) = (Vec::new(), Vec::<Part>::new());
    for &(finding, remedy) in picks {
        let turn = turn(finding, remedy)?;
        let remedy = match remedy {
            Remedy::Restore => {
                gone.push(finding.address.clone());
                continue;
            }
            Remedy::RestoreAndRevert(addresses) => {
                gone.extend(addresses.iter().cloned());
                &Remedy::Revert
            }
            other => other,
        };
        for (_, earlier, other) in &rest {
            ensure!(
                other == remedy || !share_a_row(earlier, finding),
                "\"{}\" and \"{}\" contradict each other on {}; choose one",
                title(other),
                title(remedy),
                finding.address
            );
        }
        let is_twin = |(_, earlier, other): &&mut Part| {
            earlier.address == finding.address && other == remedy && *remedy != Remedy::ImportMember
        };
        match rest.iter_mut().find(is_twin) {
            Some((_, earlier, _)) => {
                for row in &finding.attributes {
                    if earlier.attributes.iter().all(|it| it.path != row.path) {
                        earlier.attributes.push(row.clone());
                    }
                }
            }
            None => rest.push((turn, finding.clone(), remedy.clone())),
        }
    }
    gone.sort();
    gone.dedup();
    rest.retain(|(_, finding, _)| !gone.contains(&finding.address));
    rest.sort_by_key(|(turn, ..)| *turn);
    Ok((gone, rest))
}

pub fn plan(context: &Context, picks: &[(&Finding, &Remedy)]) -> Result<Fix> {
    let (gone, rest) = joined(picks)?;
    let mut draft = Draft::new(context);
    if !gone.is_empty() {
        restore::draft(&mut draft, &gone)?;
    }
    for (_, finding, remedy) in &rest {
        let earlier = draft.steps.len();
        draft_remedy(&mut draft, finding, remedy)?;
        // Alone, the run's title says what an edit is about.
        for step in &mut draft.steps[earlier..] {
            if matches!(step.action, Operation::Edit(_)) {
                step.title += &format!(", for {}", finding.address);
            }
        }
    }
    Ok(draft.finish(format!("Fix {} as one run", count(picks.len(), "finding"))))
}
