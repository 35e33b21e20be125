//! Writes AWS's value into the line that the user wrote for it, if that line decides this value of this instance alone.

mod blocks;
mod document;
mod reach;
#[cfg(test)]
mod tests;
mod writing;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use driftscope_model::text::listed;
use driftscope_terraform::Resource;
use driftscope_terraform::eval::origin::site::{Hindrance, Holder, Route, Site, Slot, Trace};
use driftscope_terraform::hcl::{Block, Place};

use super::audience::EditReach;
use super::index::CodeIndex;
use crate::compare::Row;
use crate::fix::Draft;
use crate::fix::draft::Edits;
use crate::provenance::argument_path;

/// How many places are tried for one value.
const MOST_SITES: usize = 6;

/// Where one row's value is to be written.
#[derive(Clone)]
struct Choice<'r> {
    row: &'r Row,
    /// Into the resource's arguments.
    path: Vec<String>,
    site: Site,
}

struct Adoption<'s, 'a> {
    draft: &'s Draft<'a>,
    code: &'s CodeIndex<'a>,
    resource: &'s Resource,
    block: &'s Block,
    /// Of all the rows.
    paths: Vec<Vec<String>>,
}

pub fn values(draft: &mut Draft, resource: &Resource, rows: &[Row]) -> Result<()> {
    let stack = draft.context.stack;
    if let Some(old) = draft.context.moved_from(resource) {
        bail!(
            "the code's values are those of {}, which has moved here",
            old.label
        );
    }
    let code = draft.code();
    let adoption = Adoption {
        draft,
        code: &code,
        resource,
        block: (stack.block_of(resource)).context("the resource is not in the configuration")?,
        paths: rows
            .iter()
            .filter_map(|row| argument_path(resource, row))
            .collect(),
    };
    let (mut choices, mut blocks) = (Vec::new(), Vec::new());
    for row in rows {
        ensure!(
            !row.has_secret() && row.reality.is_some(),
            "{} is sensitive or was not read",
            row.label()
        );
        match argument_path(resource, row) {
            Some(path) => choices.push(adoption.choose(row, path)?),
            None => {
                blocks.push(blocks::added(stack, resource, row)?);
                adoption.ensure_alone(&adoption.block.place)?;
            }
        }
    }
    let mut edits = adoption.proved(&choices)?;
    let rewrites = reach::rewrites(&edits);
    let effect = if blocks.is_empty() && !draft.is_trial() {
        reach::of(&code, &choices, &rewrites)
    } else {
        EditReach::Checked
    };
    for (file, splices) in blocks {
        edits.entry(file).or_default().extend(splices);
    }
    for (file, splices) in edits {
        let why = "With the code changed, the next apply leaves AWS as it is.";
        draft.edit_with(effect, &file, splices, "Write AWS's value", why)?;
    }
    Ok(())
}

impl Adoption<'_, '_> {
    /// The first site that will do. If none does, why the first does not.
    fn choose<'r>(&self, row: &'r Row, path: Vec<String>) -> Result<Choice<'r>> {
        let Trace {
            sites,
            hindrance,
            place,
        } = self.code.trace(self.resource, &path);
        if let [tags, key] = &path[..]
            && tags == "tags"
            && row.actual().is_null()
        {
            ensure!(
                self.resource.provider.default_tags[key.as_str()].is_null(),
                "{key} is a default tag, which all the provider's resources share"
            );
        }
        let mut refusal = hindrance.map(explained);
        let mut sites: Vec<_> = sites
            .into_iter()
            .filter_map(|site| self.usable(site, row))
            .collect();
        // What AWS no longer has is taken out, nearest to where it is written, before it is set to null.
        sites.sort_by_key(|site| !matches!(site.slot, Slot::Entry(_)));
        for site in sites.into_iter().take(MOST_SITES) {
            let choice = Choice {
                row,
                path: path.clone(),
                site,
            };
            match self.proved(std::slice::from_ref(&choice)) {
                Ok(_) => return Ok(choice),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        let place = place.as_ref().unwrap_or(&self.block.place);
        Err(refusal.unwrap_or_else(|| anyhow!("{} is not written at {place}", row.label())))
    }

    fn usable(&self, mut site: Site, row: &Row) -> Option<Site> {
        let is_gone = row.actual().is_null();
        let fits = match &site.slot {
            Slot::Entry(_) => is_gone,
            Slot::Written { .. } => !is_gone || row.attribute() != "tags",
            Slot::Vacant { .. } => !is_gone,
        };
        if let Slot::Vacant {
            holder: Holder::VariableFile,
            ..
        } = site.slot
        {
            let file = self
                .code
                .audience()
                .own_file()
                .filter(|file| !file.ends_with(".json"))?;
            site.place = Place {
                file: file.into(),
                line: 1,
                span: 0..0,
            };
        }
        fits.then_some(site)
    }

    /// The block's own lines are those of all its instances, in every call of its module.
    fn ensure_alone(&self, place: &Place) -> Result<()> {
        let calls = self.code.audience().calls_of(&place.file);
        ensure!(
            calls.len() <= 1,
            "the value in {} is shared by {}",
            place.file,
            listed(calls)
        );
        let instances = self
            .code
            .instances_of(&self.resource.address.block())
            .iter();
        ensure!(
            instances
                .filter(|other| other.declared.is_some())
                .take(2)
                .count()
                == 1,
            "the block at {} makes several instances, which share its values",
            self.block.place
        );
        Ok(())
    }

    fn proved(&self, choices: &[Choice]) -> Result<Edits> {
        let mut is_plain = true;
        for Choice { site, .. } in choices {
            if site.route == Route::Direct {
                self.ensure_alone(&site.place)?;
            }
            is_plain &= site.route == Route::Direct;
        }
        let edits = writing::edits(self.code.stack, choices)?;
        let rewrites = reach::rewrites(&edits);
        if !is_plain && (!self.draft.is_trial() || self.code.affords(&rewrites)) {
            reach::prove(self.code, self.resource, choices, &self.paths, rewrites)?;
        }
        Ok(edits)
    }
}

fn explained(hindrance: Hindrance) -> anyhow::Error {
    match hindrance {
        Hindrance::Computed(place) => anyhow!("the value at {place} is computed"),
        Hindrance::Downloaded(place) => anyhow!("the value at {place} is in a downloaded module"),
        Hindrance::Json(place) => anyhow!("{} is JSON, which is not edited", place.file),
        Hindrance::DefaultTag(place) => {
            anyhow!(
                "the value at {place} is a default tag, which all the provider's resources share"
            )
        }
        Hindrance::Given(name) => {
            anyhow!("var.{name} comes from the command line, the environment or the plan")
        }
    }
}
