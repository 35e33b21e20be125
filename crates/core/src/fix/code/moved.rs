//! Writes `moved` blocks.

use anyhow::{Context as _, Result, ensure};
use driftscope_model::{Address, Key, Value};
use driftscope_terraform::Action;
use driftscope_terraform::hcl::Form;

use super::{Source, append, block_text, editable, needs_terraform};
use crate::fix::Draft;
use crate::fix::step::Splice;

pub fn blocks(draft: &mut Draft, pairs: &[(Address, Address)]) -> Result<()> {
    needs_terraform(draft.context.stack, [1, 1], "a moved block")?;
    let (from, to) = pairs.first().context("nothing moves")?;
    let block = |(from, to): &(Address, Address)| {
        block_text(
            "moved",
            &[("from", from.to_string()), ("to", to.to_string())],
            &Value::Null,
        )
    };
    let title = if pairs.len() == 1 {
        format!("Move {from} to {to}")
    } else {
        format!("Move the instances of {}", from.without_key())
    };
    append(
        draft,
        to,
        &pairs.iter().map(block).collect::<Vec<_>>().join("\n"),
        &title,
        "Terraform then keeps the object under its new address.",
    )
}

/// Terraform refuses a move from an index that is still declared, so the resource gets a new name. Returns every move.
pub fn reindex(
    draft: &mut Draft,
    shifted: &[(Address, Address)],
) -> Result<Vec<(Address, Address)>> {
    let (context, stack) = (draft.context, draft.context.stack);
    let address = &shifted.first().context("nothing moves")?.1;
    let resource = stack
        .resource(&address.to_string())
        .context("the resource is not in the configuration")?;
    let (block, source) = editable(stack, resource)?;
    let module = stack
        .config
        .module_of(&address.modules)
        .context("the module is not at hand")?;
    let siblings: Vec<_> = stack
        .of_type(resource.type_name())
        .filter(|other| {
            stack
                .block_of(other)
                .is_some_and(|own| std::ptr::eq(own, block))
        })
        .collect();
    ensure!(
        siblings
            .iter()
            .all(|other| other.address.modules == address.modules),
        "the module at {} is used more than once",
        block.place
    );
    let mut names = (2..).map(|number| format!("{}_{number}", address.name));
    let name = names
        .find(|name| {
            module
                .block(&format!("resource.{}.{name}", address.type_name))
                .is_none()
        })
        .unwrap_or_default();

    let header = source
        .slice(&block.place.span)
        .split('{')
        .next()
        .unwrap_or("");
    let label = block.place.span.start
        + header
            .rfind(&address.name)
            .context("its name cannot be found")?;
    let mut splices: Vec<(&str, Splice)> = vec![(
        source.file,
        source.replace(label..label + address.name.len(), &name),
    )];
    for attribute in module.all_attributes() {
        let references = attribute
            .value
            .descendants()
            .into_iter()
            .filter(|part| matches!(part.form, Form::Traversal(..)));
        for reference in references.filter(|part| {
            part.names()
                .starts_with(&[&address.type_name, &address.name])
        }) {
            let (source, start) = (
                Source::of(stack, &attribute.place.file)?,
                reference.span.start + address.type_name.len() + 1,
            );
            ensure!(
                source.slice(&(start..start + address.name.len())) == address.name,
                "the reference at {} is written in an unusual way",
                attribute.place
            );
            splices.push((
                source.file,
                source.replace(start..start + address.name.len(), &name),
            ));
        }
    }
    for file in splices
        .iter()
        .map(|(file, _)| *file)
        .collect::<std::collections::BTreeSet<_>>()
    {
        let own = splices
            .iter()
            .filter(|(own, _)| *own == file)
            .map(|(_, splice)| splice.clone())
            .collect();
        draft.edit(
            file,
            own,
            &format!("Rename {} to {name}", address.local_name()),
            "Terraform cannot move an object from an index that is still declared.",
        )?;
    }
    let renamed = |key: &Key| Address {
        name: name.clone(),
        key: key.clone(),
        ..address.clone()
    };
    let is_shifted = |other: &Address| {
        shifted
            .iter()
            .any(|(from, to)| from == other || to == other)
    };
    let staying = siblings.iter().filter(|other| {
        other.stored.is_some()
            && context.action(other) != Action::Delete
            && !is_shifted(&other.address)
    });
    let moves = staying
        .map(|other| (&other.address, &other.address))
        .chain(shifted.iter().map(|(from, to)| (from, to)));
    let moves: Vec<_> = moves
        .map(|(from, to)| (from.clone(), renamed(&to.key)))
        .collect();
    blocks(draft, &moves)?;
    Ok(moves)
}
