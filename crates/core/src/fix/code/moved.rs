//! Writes `moved` blocks.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use driftscope_model::{Address, Key, Value};
use driftscope_terraform::Action;
use driftscope_terraform::hcl::Block;

use super::audience::EditReach;
use super::relocation::Relocation;
use super::{Source, append, block_text, editable, needs_terraform};
use crate::fix::Draft;
use crate::fix::draft::Edits;

pub fn blocks(draft: &mut Draft, pairs: &[(Address, Address)]) -> Result<()> {
    relocate(draft, pairs).map(drop)
}

/// Moves these objects, together with the whole module or block where that is what has moved.
pub fn relocate(draft: &mut Draft, pairs: &[(Address, Address)]) -> Result<Rc<Relocation>> {
    let code = draft.code();
    let wider = match pairs {
        [(from, _)] => code.relocations(draft.context).containing(from),
        _ => None,
    };
    let relocation = wider.unwrap_or_else(|| Rc::new(Relocation::of_instances(pairs)));
    let (from, to) = relocation.statements.first().context("nothing moves")?;
    write(draft, &relocation, &format!("Move {from} to {to}"))?;
    Ok(relocation)
}

fn write(draft: &mut Draft, relocation: &Relocation, title: &str) -> Result<()> {
    needs_terraform(draft.context.stack, [1, 1], "a moved block")?;
    let (_, near) = relocation.moves.first().context("nothing moves")?;
    let mut blocks = Vec::new();
    for (from, to) in &relocation.statements {
        let ends = [("from", from.clone()), ("to", to.clone())];
        blocks.push(block_text("moved", &ends, &Value::Null));
    }
    let effect = if relocation.is_complete {
        EditReach::Neutral
    } else {
        if draft.code().audience().has_other_environments() {
            draft.note(
                "The moved blocks cover the instances that this state has. Another environment may need more.",
            );
        }
        EditReach::Changing
    };
    let why = "Terraform then keeps the object under its new address.";
    append(draft, near, &blocks.join("\n"), effect, title, why)
}

/// Terraform refuses a move from an index that is still declared, so the resource gets a new name. Returns every move.
pub fn reindex(
    draft: &mut Draft,
    shifted: &[(Address, Address)],
) -> Result<Vec<(Address, Address)>> {
    let context = draft.context;
    let stack = context.stack;
    let address = &shifted.first().context("nothing moves")?.1;
    let resource = stack
        .resource(&address.to_string())
        .context("the resource is not in the configuration")?;
    let (block, source) = editable(stack, resource)?;
    let code = draft.code();
    let siblings = code.instances_of(&address.block());
    ensure!(
        code.audience().calls_of(source.file).len() <= 1
            && siblings
                .iter()
                .all(|other| other.address.modules == address.modules),
        "the module at {} is used more than once",
        block.place
    );
    let name = rename(draft, &resource.address, block, source)?;
    let renamed = |key: &Key| Address {
        name: name.clone(),
        key: key.clone(),
        ..address.clone()
    };
    let shifting: HashSet<_> = shifted.iter().flat_map(|(from, to)| [from, to]).collect();
    let mut moves = Vec::new();
    for other in siblings {
        if other.stored.is_some()
            && context.action(other) != Action::Delete
            && !shifting.contains(&other.address)
        {
            moves.push((other.address.clone(), renamed(&other.address.key)));
        }
    }
    for (from, to) in shifted {
        moves.push((from.clone(), renamed(&to.key)));
    }
    let title = match &moves[..] {
        [(from, to)] => format!("Move {from} to {to}"),
        _ => format!("Move the instances of {}", address.without_key()),
    };
    write(draft, &Relocation::of_instances(&moves), &title)?;
    Ok(moves)
}

/// Gives the block a name that is free, in its header and in every reference to it. Returns that name.
fn rename(draft: &mut Draft, address: &Address, block: &Block, source: Source) -> Result<String> {
    let stack = draft.context.stack;
    let Address {
        type_name,
        name: old,
        ..
    } = address;
    let module = stack
        .config
        .module_of(&address.modules)
        .context("the module is not at hand")?;
    ensure!(
        !module.is_overridden(&format!("resource.{type_name}.{old}")),
        "{} is changed by an override file",
        block.place
    );
    let new = (2..)
        .map(|number| format!("{old}_{number}"))
        .find(|name| {
            module
                .block(&format!("resource.{type_name}.{name}"))
                .is_none()
        })
        .unwrap_or_default();

    let text = source.slice(&block.place.span);
    let header = text.split('{').next().unwrap_or("");
    let label = block.place.span.start + header.rfind(old).context("its name cannot be found")?;
    let splice = source.replace(label..label + old.len(), &new);
    let mut edits = Edits::from([(source.file.to_owned(), vec![splice])]);
    let references = draft.code().references_in(module);
    for reference in references.within(&[type_name, old]) {
        let place = &reference.attribute.place;
        let source = Source::of(stack, &place.file)?;
        let start = reference.expression.span.start + type_name.len() + 1;
        let span = start..start + old.len();
        ensure!(
            source.slice(&span) == old,
            "the reference at {place} is written in an unusual way"
        );
        let in_file = edits.entry(source.file.to_owned()).or_default();
        in_file.push(source.replace(span, &new));
    }
    for (file, splices) in edits {
        draft.edit(
            &file,
            splices,
            &format!("Rename {} to {new}", address.local_name()),
            "Terraform cannot move an object from an index that is still declared.",
        )?;
    }
    Ok(new)
}
