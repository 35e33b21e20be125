//! Proves that an edit gives this instance AWS's values and changes nothing else, here or in another workspace.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::text::listed;
use driftscope_terraform::Resource;
use driftscope_terraform::eval::origin::site::Route;
use driftscope_terraform::stack::effects::Rewrites;

use super::Choice;
use crate::fix::code::audience::EditReach;
use crate::fix::code::index::CodeIndex;
use crate::fix::draft::Edits;

/// Stands for every workspace that the code does not name.
const UNNAMED_WORKSPACE: &str = "driftscope-other";

pub(super) fn rewrites(edits: &Edits) -> Rewrites {
    let mut rewrites = Rewrites::new();
    for (file, splices) in edits {
        let stretches = rewrites.entry(file.clone()).or_default();
        for splice in splices {
            let span = splice.start..splice.start + splice.old.len();
            stretches.push((span, splice.new.clone()));
        }
        stretches.sort_by_key(|(span, _)| (span.start, span.end));
    }
    rewrites
}

/// `adopted` are the paths of all the arguments that the fix is to change. One line may feed several of them.
pub(super) fn prove(
    code: &CodeIndex,
    resource: &Resource,
    choices: &[Choice],
    adopted: &[Vec<String>],
    rewrites: Rewrites,
) -> Result<()> {
    let mut places: Vec<_> = choices
        .iter()
        .map(|choice| choice.site.place.to_string())
        .collect();
    places.dedup();
    let places = listed(places);
    let effects = (code.stack.effects_of(rewrites))
        .with_context(|| format!("the code could not be evaluated with a new value at {places}"))?;
    let own = resource.address.to_string();
    let mut others = Vec::new();
    for (address, paths) in &effects.changed {
        let is_adopted = |path: &&Vec<String>| {
            *address == own && adopted.iter().any(|adopted| path.starts_with(adopted))
        };
        match paths
            .iter()
            .find(|path| !is_adopted(path))
            .map(|path| path.first())
        {
            Some(Some(argument)) => others.push(format!("{argument} of {address}")),
            Some(None) => others.push(format!("whether {address} exists")),
            None => {}
        }
    }
    ensure!(
        others.is_empty(),
        "the value at {places} also decides {}",
        listed(others)
    );
    // What is written within an argument feeds no other part of it.
    let holds_the_edits = |argument: &str| {
        code.stack.place_of(resource, argument).is_some_and(|own| {
            let mut places = choices.iter().map(|choice| &choice.site.place);
            places.all(|place| place.file == own.file && own.span.contains(&place.span.start))
        })
    };
    let mut unsure = effects.unsure.iter();
    if let Some((address, argument)) =
        unsure.find(|(address, argument)| *address != own || !holds_the_edits(argument))
    {
        bail!(
            "the value at {places} may also decide {argument} of {address}, which could not be evaluated"
        );
    }
    for Choice { row, path, site } in choices {
        ensure!(
            effects.gives(&own, path, row.actual()),
            "a new value at {} would not give {} the one that AWS has",
            site.place,
            row.label()
        );
    }
    Ok(())
}

/// What the proved edits do to other environments. `choices` are those that made them.
pub(super) fn of(code: &CodeIndex, choices: &[Choice], rewrites: &Rewrites) -> EditReach {
    let (stack, audience) = (code.stack, code.audience());
    let is_alone = |choice: &Choice| {
        let named: &[String] = match &choice.site.route {
            Route::Direct | Route::Indirect => return false,
            Route::WorkspaceKey(keys) => keys,
            Route::WorkspaceFile => &[],
        };
        let known = stack.setting.others.iter().map(|it| it.workspace.as_str());
        let others = named
            .iter()
            .map(String::as_str)
            .chain(known)
            .chain(["default", UNNAMED_WORKSPACE]);
        others
            .filter(|name| Some(*name) != audience.workspace())
            .all(|name| {
                if choice.site.route == Route::WorkspaceFile {
                    stack.is_unread_in(name, rewrites)
                } else {
                    stack.is_unaffected_in(name, rewrites)
                }
            })
    };
    if audience.is_told_apart_by_workspace() && choices.iter().all(is_alone) {
        EditReach::Selected
    } else {
        EditReach::Checked
    }
}
