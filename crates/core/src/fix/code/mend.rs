//! Rewrites the expressions that diagnoses point at.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::{By, Kind, Value};
use driftscope_terraform::Resource;
use driftscope_terraform::hcl::{Accessor, Attribute, Expr, Form, Place};

use super::{Source, editable, literal};
use crate::fix::Draft;
use crate::fix::step::Splice;

fn argument<'a>(
    draft: &Draft<'a>,
    resource: &Resource,
    name: &str,
) -> Result<(&'a Attribute, Source<'a>)> {
    let (block, source) = editable(draft.context.stack, resource)?;
    Ok((
        block
            .body
            .attribute(name)
            .with_context(|| format!("{name} is not written at {}", block.place))?,
        source,
    ))
}

fn rename(source: Source, attribute: &Attribute, name: &str) -> Splice {
    source.replace(
        attribute.place.span.start..attribute.place.span.start + attribute.name.len(),
        name,
    )
}

fn last_field(expression: &Expr) -> Option<&str> {
    match &expression.form {
        Form::Traversal(_, accesses) => accesses.last().and_then(|last| {
            if let Accessor::Field(name) = last {
                Some(name.as_str())
            } else {
                None
            }
        }),
        _ => None,
    }
}

pub fn rename_argument(draft: &mut Draft, resource: &Resource, from: &str, to: &str) -> Result<()> {
    let (attribute, source) = argument(draft, resource, from)?;
    draft
        .edit(
            source.file,
            vec![rename(source, attribute, to)],
            &format!("Write {to} for {from}"),
            "That is the argument in which AWS reports it.",
        )
        .map(drop)
}

pub fn use_group_ids(draft: &mut Draft, instance: &Resource) -> Result<()> {
    const IDS: &str = "vpc_security_group_ids";
    let name = if instance.sets("security_groups") {
        "security_groups"
    } else {
        IDS
    };
    let (attribute, source) = argument(draft, instance, name)?;
    ensure!(
        name == IDS || !instance.sets(IDS),
        "{} sets both arguments",
        attribute.place
    );
    let mut splices: Vec<_> = (name != IDS)
        .then(|| rename(source, attribute, IDS))
        .into_iter()
        .collect();
    let names: Vec<_> = instance.arguments()[name]
        .texts()
        .filter(|group| !group.starts_with("sg-"))
        .collect();
    for part in attribute.value.descendants() {
        if last_field(part) == Some("name")
            && !matches!(part.names().first(), Some(&"var" | &"local" | &"module"))
        {
            splices.push(source.replace(part.span.end - "name".len()..part.span.end, "id"));
        }
    }
    for (item, group) in attribute.value.items().iter().filter_map(|item| {
        Some((
            item,
            item.literal().filter(|text| names.contains(&text.text()))?,
        ))
    }) {
        let groups = draft.reader(&instance.scope).find(
            Kind::Group,
            By::Vpc,
            draft.context.live(instance)["vpc_id"].text(),
        )?;
        let found = groups
            .into_iter()
            .find(|live| live["name"] == *group)
            .with_context(|| format!("the instance's VPC has no group named {group}"))?;
        splices.push(source.replace(item.span.clone(), literal(&found["id"])));
    }
    draft.edit(
        source.file,
        splices,
        &format!("Give {} its groups by id", instance.address.local_name()),
        "By id, EC2 changes the groups in place, and the plan settles.",
    )?;
    let edited = draft.evaluate();
    let groups = edited
        .resource(&instance.label)
        .map(|instance| instance.arguments()[IDS].clone())
        .unwrap_or_default();
    ensure!(
        groups.is_list() && groups.texts().all(|group| group.starts_with("sg-")),
        "the names at {} come from elsewhere; pass ids there",
        attribute.place
    );
    Ok(())
}

/// Points a holder's argument at the new group, where it names the old one directly.
pub fn swap_group(
    draft: &mut Draft,
    holder: &Resource,
    name: &str,
    old: &Value,
    new: &Value,
) -> Result<()> {
    let stack = draft.context.stack;
    let (attribute, source) = argument(draft, holder, name)?;
    let local = |group: &Value| {
        let managed = stack
            .owner_of(group["id"].text())
            .filter(|managed| managed.address.modules == holder.address.modules)?;
        Some(format!(
            "{}{}",
            managed.address.local_name(),
            managed.address.key
        ))
    };
    let swap = |part: &Expr| {
        ["id", "name"].into_iter().find_map(|field| {
            let is_old = part.literal() == Some(&old[field])
                || local(old).is_some_and(|old| part.reference() == Some(format!("{old}.{field}")));
            is_old.then(|| {
                source.replace(
                    part.span.clone(),
                    local(new).map_or_else(|| literal(&new[field]), |new| format!("{new}.{field}")),
                )
            })
        })
    };
    let splices: Vec<_> = attribute
        .value
        .descendants()
        .into_iter()
        .filter_map(swap)
        .collect();
    ensure!(
        !splices.is_empty(),
        "the group reaches it through a variable or a function"
    );
    let keeps_old = |other: &Resource| {
        let is_sibling = other.label != holder.label
            && stack
                .block_of(other)
                .zip(stack.block_of(holder))
                .is_some_and(|(a, b)| std::ptr::eq(a, b));
        let has_moved = |step: &crate::fix::Step| {
            step.title.starts_with("Detach") && step.title.contains(other.id())
        };
        is_sibling && !draft.steps.iter().any(has_moved)
    };
    ensure!(
        !stack.of_type(holder.type_name()).any(keeps_old),
        "its block is shared with instances that do not move"
    );
    draft
        .edit(
            source.file,
            splices,
            &format!("Point {} at the new group", holder.address.local_name()),
            "Otherwise the next apply undoes the rotation.",
        )
        .map(drop)
}

pub fn unwrap(draft: &mut Draft, resource: &Resource, place: &Place) -> Result<()> {
    let stack = draft.context.stack;
    let is_there = |attribute: &&Attribute| {
        attribute.place.file == place.file && attribute.place.span.contains(&place.span.start)
    };
    let found = stack
        .config
        .modules()
        .into_iter()
        .find_map(|module| Some((module, module.all_attributes().find(is_there)?)));
    let (module, attribute) = found.context("the call cannot be found")?;
    ensure!(!module.downloaded, "{place} is in a downloaded module");
    let source = Source::of(stack, &place.file)?;
    let call = attribute
        .value
        .descendants()
        .into_iter()
        .find(|part| part.span == place.span)
        .map(|part| &part.form);
    let Some(Form::Call {
        name, arguments, ..
    }) = call.filter(|call| matches!(call, Form::Call { arguments, .. } if arguments.len() == 1))
    else {
        bail!("rewrite the expression at {place} with concat() or flatten()");
    };
    let splice = source.replace(place.span.clone(), source.slice(&arguments[0].span));
    draft.edit(
        source.file,
        vec![splice],
        &format!("Remove {name}()"),
        "The list then keeps a known length, and the plan shows the change.",
    )?;
    let edited = draft.evaluate();
    let groups = crate::rules::group_argument(resource)
        .zip(edited.resource(&resource.label))
        .map(|(name, resource)| &resource.arguments()[name]);
    ensure!(
        groups
            .is_some_and(|groups| groups.is_list() && !groups.items().iter().any(Value::is_blank)),
        "the list at {place} needs {name}(), or has another call that hides it"
    );
    Ok(())
}

pub fn try_to_lookup(draft: &mut Draft, resource: &Resource) -> Result<()> {
    let (block, source) = editable(draft.context.stack, resource)?;
    let is_tainted = |name: &str| {
        resource
            .origin(name)
            .is_some_and(|origin| origin.all().iter().any(|step| step.unknown))
    };
    let mut splices = Vec::new();
    for attribute in block
        .body
        .attributes
        .iter()
        .filter(|attribute| is_tainted(&attribute.name) || !resource.sets(&attribute.name))
    {
        for part in attribute.value.descendants() {
            if let Form::Call { name, arguments, .. } = &part.form
                && let ("try", [value, _]) = (name.as_str(), &arguments[..])
                && let Some(field) = last_field(value).filter(|_| {
                    value.names().len() != 2 || !matches!(&value.form, Form::Traversal(_, accesses) if accesses.len() == 1)
                })
            {
                splices.push(source.replace(part.span.start..part.span.start + name.len(), "lookup"));
                splices.push(source.replace(value.span.end - field.len() - 1..value.span.end, format!(", \"{field}\"")));
            }
        }
    }
    ensure!(
        !splices.is_empty(),
        "the try() is not in the block at {}; change it where it is",
        block.place
    );
    draft.edit(
        source.file,
        splices,
        "Write lookup() for try()",
        "lookup() reads one field, so an unknown value beside it does not spread.",
    )?;
    // `try()` also forgives a missing parent, which `lookup()` does not.
    let edited = draft.evaluate();
    let unknowns = |resource: &Resource| {
        resource
            .arguments()
            .entries()
            .values()
            .filter(|value| value.is_unknown())
            .count()
    };
    let siblings = draft
        .context
        .stack
        .of_type(resource.type_name())
        .filter(|other| other.address.block() == resource.address.block());
    ensure!(
        siblings.into_iter().all(|old| edited
            .resource(&old.label)
            .is_some_and(|new| unknowns(new) <= unknowns(old))),
        "a try() at {} guards more than one field",
        block.place
    );
    Ok(())
}

/// Gives a resource that is replaced a name of its own, so that it can exist beside its predecessor.
pub fn new_name(draft: &mut Draft, resource: &Resource, longest: usize) -> Result<()> {
    let (attribute, source) = argument(draft, resource, "name")?;
    let name = format!("{}-2", resource.state()["name"]);
    let context = draft.context;
    // The edit renames every instance of the block, and a new name replaces.
    for sibling in context
        .stack
        .of_type(resource.type_name())
        .filter(|other| other.address.block() == resource.address.block())
    {
        let place = &attribute.place;
        ensure!(
            context.action(sibling).replaces(),
            "the name at {place} is shared with {}, which is not replaced; give the new one a name of its own",
            sibling.label
        );
        ensure!(
            sibling.wanted()["name"].text().len() + 2 <= longest,
            "the name at {place} has no room for a suffix; choose a new one"
        );
    }
    let span = &attribute.value.span;
    let splice = match source.slice(span) {
        text if text.starts_with('"')
            && text.ends_with('"')
            && matches!(attribute.value.form, Form::Literal(_) | Form::Template(_)) =>
        {
            source.insert(span.end - 1, "-2")
        }
        _ if source.text[span.end..].starts_with("}\"") => source.insert(span.end + 1, "-2"),
        text => source.replace(span.clone(), format!("\"${{{text}}}-2\"")),
    };
    draft
        .edit(
            source.file,
            vec![splice],
            &format!("Name the new one {name}"),
            "Two cannot have the same name, and both exist for a moment.",
        )
        .map(drop)
}

/// Makes a resource wait for others of its module.
pub fn depend_on(
    draft: &mut Draft,
    resource: &Resource,
    others: &[String],
    why: &str,
) -> Result<()> {
    let (block, source) = editable(draft.context.stack, resource)?;
    let splices = match block.body.expr("depends_on") {
        Some(list) => {
            let missing: Vec<_> = others
                .iter()
                .filter(|other| {
                    list.items()
                        .iter()
                        .all(|item| item.reference().as_ref() != Some(other))
                })
                .cloned()
                .collect();
            if missing.is_empty() {
                Vec::new()
            } else {
                source.add_members(
                    list,
                    list.items().last().map(|item| item.span.end),
                    &missing,
                )
            }
        }
        None => vec![source.add_to(block, &format!("\ndepends_on = [{}]", others.join(", ")))?],
    };
    draft
        .edit(
            source.file,
            splices,
            &format!(
                "Make {} wait for {}",
                resource.address.local_name(),
                others.join(", ")
            ),
            why,
        )
        .map(drop)
}
