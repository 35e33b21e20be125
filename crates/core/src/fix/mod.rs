//! Fixes as lists of steps. Planning is pure and rehearses each write on a copy of the inventory.

pub mod absorbed;
pub mod aws_cli;
pub mod batch;
mod by_hand;
pub mod change;
mod code;
pub mod consent;
mod draft;
pub mod gate;
pub(crate) mod id;
mod inspection;
pub mod journal;
pub mod migrate;
mod offers;
mod reapply;
pub mod recent;
pub mod redirection;
pub mod refresh;
mod regroup;
pub mod rehearsal;
mod restore;
mod revert;
pub mod rotate;
pub mod step;
#[cfg(test)]
mod tests;
mod unknown_config;
mod writes;

use anyhow::{Context as _, Result};
pub use draft::{Draft, Fix};
use driftscope_model::text;
pub use offers::add_offers;
pub use step::{Edit, Operation, Step};

use crate::rules::{Context, Finding, Remedy};

fn title(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Revert => "Revert AWS to the config".to_owned(),
        Remedy::Reapply => "Revert AWS to the config, with a targeted apply".to_owned(),
        Remedy::Restore => "Restore it with a targeted apply".to_owned(),
        Remedy::RestoreAndRevert(addresses) => {
            format!(
                "Restore {}, then remove this hotfix",
                text::listed(addresses)
            )
        }
        Remedy::AdoptValues => "Adopt AWS's value into the code".to_owned(),
        Remedy::IgnoreChanges(paths) => format!("Add {} to ignore_changes", text::listed(paths)),
        Remedy::ImportMember => "Adopt it with an import block".to_owned(),
        Remedy::Import(id) => format!("Adopt {id} with an import block"),
        Remedy::ImportRules => "Import the existing rules".to_owned(),
        Remedy::Refresh(_) => "Refresh the state".to_owned(),
        Remedy::UseGroupIds => "Use vpc_security_group_ids with group ids".to_owned(),
        Remedy::RenameArgument { from, to } => format!("Write {to} for {from}"),
        Remedy::Move(_) => "Add a moved block".to_owned(),
        Remedy::Reindex(_) => "Rename the resource and add moved blocks".to_owned(),
        Remedy::Unwrap(_) => "Remove the call that hides the change".to_owned(),
        Remedy::TryToLookup => "Write lookup() for try()".to_owned(),
        Remedy::Rotate { from, to } => format!("Rotate {from} to {to}"),
    }
}

/// Adds the remedy's steps to the draft.
fn draft_remedy(draft: &mut Draft, finding: &Finding, remedy: &Remedy) -> Result<()> {
    let stack = draft.context.stack;
    let resource = || {
        stack
            .resource(&finding.address)
            .context("the finding is not about a resource")
    };
    unknown_config::check(stack, finding, remedy)?;
    match remedy {
        Remedy::Revert => revert::draft(draft, resource()?, finding),
        Remedy::Reapply => reapply::draft(draft, resource()?, finding),
        Remedy::Restore => restore::draft(draft, std::slice::from_ref(&finding.address)),
        Remedy::RestoreAndRevert(addresses) => {
            restore::draft(draft, addresses)?;
            revert::draft(draft, resource()?, finding)
        }
        Remedy::Refresh(addresses) => {
            refresh::draft(draft, addresses);
            Ok(())
        }
        Remedy::Rotate { from, to } => rotate::draft(
            draft,
            &rotate::Rotation {
                from: from.clone(),
                to: to.clone(),
                ..Default::default()
            },
        ),
        Remedy::AdoptValues => code::adopt::values(draft, resource()?, &finding.attributes),
        Remedy::IgnoreChanges(paths) => code::lifecycle::ignore_changes(draft, resource()?, paths),
        Remedy::ImportMember => code::import::member(draft, resource()?, &finding.attributes[0]),
        Remedy::Import(id) => code::import::object(draft, resource()?, id),
        Remedy::ImportRules => code::import::rules(draft).map(drop),
        Remedy::UseGroupIds => code::mend::use_group_ids(draft, resource()?),
        Remedy::RenameArgument { from, to } => {
            code::mend::rename_argument(draft, resource()?, from, to)
        }
        Remedy::Unwrap(place) => code::mend::unwrap(draft, resource()?, place),
        Remedy::TryToLookup => code::mend::try_to_lookup(draft, resource()?),
        Remedy::Move(pairs) => code::moved::blocks(draft, pairs),
        Remedy::Reindex(pairs) => code::moved::reindex(draft, pairs).map(drop),
    }
}

pub fn plan(context: &Context, finding: &Finding, remedy: &Remedy) -> Result<Fix> {
    let mut draft = Draft::new(context);
    draft_remedy(&mut draft, finding, remedy)?;
    Ok(draft.finish(format!("{}: {}", title(remedy), finding.address)))
}
