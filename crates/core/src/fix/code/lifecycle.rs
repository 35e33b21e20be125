//! Adds to a resource's `lifecycle` block.

use anyhow::{Result, bail};
use driftscope_terraform::Resource;
use driftscope_terraform::hcl::Form;

use super::editable;
use crate::fix::Draft;

fn set(draft: &mut Draft, resource: &Resource, line: &str, title: &str, why: &str) -> Result<()> {
    let (block, source) = editable(draft.context.stack, resource)?;
    let splice = match block.body.block("lifecycle") {
        Some(lifecycle) => source.add_to(lifecycle, line)?,
        None => source.add_to(block, &format!("\nlifecycle {{\n  {line}\n}}"))?,
    };
    draft.edit(source.file, vec![splice], title, why)
}

pub fn ignore_changes(draft: &mut Draft, resource: &Resource, paths: &[String]) -> Result<()> {
    if resource.address.to_string() != resource.address.block() {
        draft.note(format!(
            "Every instance of {} then ignores it.",
            resource.address.block()
        ));
    }
    ignore(
        draft,
        resource,
        paths,
        "The next apply then leaves it as AWS has it.",
    )
}

pub fn ignore(draft: &mut Draft, resource: &Resource, paths: &[String], why: &str) -> Result<()> {
    let (block, source) = editable(draft.context.stack, resource)?;
    let title = format!(
        "Ignore {} of {}",
        paths.join(", "),
        resource.address.local_name()
    );
    match block
        .body
        .block("lifecycle")
        .and_then(|lifecycle| lifecycle.body.expr("ignore_changes"))
    {
        None => set(
            draft,
            resource,
            &format!("ignore_changes = [{}]", paths.join(", ")),
            &title,
            why,
        ),
        Some(list) if matches!(list.form, Form::List(_)) => draft.edit(
            source.file,
            source.add_members(list, list.items().last().map(|item| item.span.end), paths),
            &title,
            why,
        ),
        Some(_) => bail!("ignore_changes at {} is not a list", block.place),
    }
}

pub fn create_before_destroy(draft: &mut Draft, resource: &Resource, why: &str) -> Result<()> {
    let title = format!(
        "Create the new {} before destroying the old",
        resource.address.local_name()
    );
    let block = draft.context.stack.block_of(resource);
    match block
        .and_then(|block| block.body.block("lifecycle"))
        .and_then(|lifecycle| lifecycle.body.expr("create_before_destroy"))
    {
        Some(flag) if flag.literal().is_some_and(|flag| flag.is_true()) => Ok(()),
        Some(flag) => {
            let (_, source) = editable(draft.context.stack, resource)?;
            draft.edit(
                source.file,
                vec![source.replace(flag.span.clone(), "true")],
                &title,
                why,
            )
        }
        None => set(draft, resource, "create_before_destroy = true", &title, why),
    }
}
