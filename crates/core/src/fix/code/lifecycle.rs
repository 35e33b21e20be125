//! Adds to a resource's `lifecycle` block. With override files, each of its arguments can be in a file of its own.

use anyhow::{Result, ensure};
use driftscope_terraform::hcl::{Attribute, Block, Form};
use driftscope_terraform::{Resource, Stack};

use super::audience::EditReach;
use super::{FileEdit, Source, editable, extend_block};
use crate::fix::Draft;

fn argument<'a>(block: &'a Block, name: &str) -> Option<&'a Attribute> {
    block.body.block("lifecycle")?.body.attribute(name)
}

fn with_line(stack: &Stack, block: &Block, line: &str) -> Result<FileEdit> {
    match block.body.block("lifecycle") {
        Some(lifecycle) => extend_block(stack, lifecycle, line),
        None => extend_block(stack, block, &format!("\nlifecycle {{\n  {line}\n}}")),
    }
}

pub fn ignore_changes(draft: &mut Draft, resource: &Resource, paths: &[String]) -> Result<()> {
    if resource.address.to_string() != resource.address.block() {
        draft.note(format!(
            "Every instance of {} then ignores it.",
            resource.address.block()
        ));
    }
    let why = "The next apply then leaves it as AWS has it.";
    add_ignored(draft, resource, paths, EditReach::Changing, why)
}

/// For an edit that the same run takes back.
pub fn ignore(draft: &mut Draft, resource: &Resource, paths: &[String], why: &str) -> Result<()> {
    add_ignored(draft, resource, paths, EditReach::Neutral, why)
}

fn add_ignored(
    draft: &mut Draft,
    resource: &Resource,
    paths: &[String],
    effect: EditReach,
    why: &str,
) -> Result<()> {
    let stack = draft.context.stack;
    let (block, _) = editable(stack, resource)?;
    let named = paths.join(", ");
    let (file, splices) = match argument(block, "ignore_changes") {
        None => with_line(stack, block, &format!("ignore_changes = [{named}]"))?,
        Some(Attribute { value, place, .. }) => {
            ensure!(
                matches!(value.form, Form::List(_)),
                "ignore_changes at {place} is not a list"
            );
            let source = Source::of(stack, &place.file)?;
            let last = value.items().last().map(|item| item.span.end);
            (
                source.file.to_owned(),
                source.add_members(&value.span, last, paths),
            )
        }
    };
    let title = format!("Ignore {named} of {}", resource.address.local_name());
    draft.edit_with(effect, &file, splices, &title, why)
}

pub fn create_before_destroy(draft: &mut Draft, resource: &Resource, why: &str) -> Result<()> {
    let stack = draft.context.stack;
    let block = stack.block_of(resource);
    let flag = block.and_then(|block| argument(block, "create_before_destroy"));
    if flag.is_some_and(|flag| flag.value.literal().is_some_and(|flag| flag.is_true())) {
        return Ok(());
    }
    let (block, _) = editable(stack, resource)?;
    let (file, splices) = match flag {
        None => with_line(stack, block, "create_before_destroy = true")?,
        Some(flag) => {
            let source = Source::of(stack, &flag.place.file)?;
            let splice = source.replace(flag.value.span.clone(), "true");
            (source.file.to_owned(), vec![splice])
        }
    };
    let title = format!(
        "Create the new {} before destroying the old",
        resource.address.local_name()
    );
    draft.edit_with(EditReach::Neutral, &file, splices, &title, why)
}
