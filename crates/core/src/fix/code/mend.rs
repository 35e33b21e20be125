//! Rewrites the expressions that diagnoses point at.

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::text::hcl_string;
use driftscope_model::{Address, By, Key, Value};
use driftscope_terraform::Resource;
use driftscope_terraform::hcl::{Accessor, Attribute, Expr, Form, Place};

use super::audience::EditReach;
use super::proof::{EditClaim, Expectation, Region};
use super::{Source, argument, editable};
use crate::fix::Draft;
use crate::fix::step::Splice;
use crate::resources::group_argument;
use crate::views::{InAws, Object, SecurityGroup};

const GROUP_IDS: &str = "vpc_security_group_ids";
const NAME_SUFFIX: &str = "-2";

fn rename(source: Source, attribute: &Attribute, name: &str) -> Splice {
    let start = attribute.place.span.start;
    source.replace(start..start + attribute.name.len(), name)
}

fn last_field(expression: &Expr) -> Option<&str> {
    if let Form::Traversal(_, accesses) = &expression.form
        && let Some(Accessor::Field(name)) = accesses.last()
    {
        Some(name)
    } else {
        None
    }
}

fn region(place: &Place) -> Region {
    Region {
        file: place.file.clone(),
        span: place.span.clone(),
    }
}

pub fn rename_argument(draft: &mut Draft, resource: &Resource, from: &str, to: &str) -> Result<()> {
    let (attribute, source) = argument(draft.context.stack, resource, from)?;
    draft.edit(
        source.file,
        vec![rename(source, attribute, to)],
        &format!("Write {to} for {from}"),
        "That is the argument in which AWS reports it.",
    )
}

pub fn use_group_ids(draft: &mut Draft, instance: &Resource) -> Result<()> {
    let name = if instance.sets("security_groups") {
        "security_groups"
    } else {
        GROUP_IDS
    };
    let (attribute, source) = argument(draft.context.stack, instance, name)?;
    let place = &attribute.place;
    let mut splices = Vec::new();
    if name != GROUP_IDS {
        ensure!(!instance.sets(GROUP_IDS), "{place} sets both arguments");
        splices.push(rename(source, attribute, GROUP_IDS));
    }
    for part in attribute.value.descendants() {
        if last_field(part) == Some("name")
            && !matches!(part.names().first(), Some(&"var" | &"local" | &"module"))
        {
            splices.push(source.replace(part.span.end - "name".len()..part.span.end, "id"));
        }
    }
    for item in attribute.value.items() {
        if let Some(group) = item.literal().map(Value::text)
            && !group.starts_with("sg-")
            && instance.arguments()[name].has(group)
        {
            let id = id_of_group(draft, instance, group)?;
            splices.push(source.replace(item.span.clone(), hcl_string(&id)));
        }
    }
    draft.edit(
        source.file,
        splices,
        &format!("Give {} its groups by id", instance.address.local_name()),
        "By id, EC2 changes the groups in place, and the plan settles.",
    )?;
    draft.prove(EditClaim {
        expectation: Expectation::GroupIds {
            label: instance.label.clone(),
            argument: GROUP_IDS,
        },
        rests_on: vec![region(place)],
        refusal: format!("the names at {place} come from elsewhere; pass ids there"),
    })
}

fn id_of_group(draft: &Draft, instance: &Resource, name: &str) -> Result<String> {
    let vpc = Object(draft.context.live(instance)).vpc_id();
    let group = SecurityGroup::find(&draft.reader(&instance.scope), By::Vpc, vpc)?
        .into_iter()
        .find(|group| group.name() == name)
        .with_context(|| format!("the instance's VPC has no group named {name}"))?;
    Ok(group.id().to_owned())
}

/// Replaces the call at `place` by its one argument.
pub fn unwrap(draft: &mut Draft, resource: &Resource, place: &Place) -> Result<()> {
    let stack = draft.context.stack;
    let (module, attribute) = draft
        .code()
        .attribute_at(place)
        .context("the call cannot be found")?;
    ensure!(!module.downloaded, "{place} is in a downloaded module");
    let source = Source::of(stack, &place.file)?;
    let parts = attribute.value.descendants();
    let call = parts.into_iter().find(|part| part.span == place.span);
    let (name, inner) = match call.map(|call| &call.form) {
        Some(Form::Call {
            name, arguments, ..
        }) if arguments.len() == 1 => (name, &arguments[0]),
        Some(_) | None => bail!("rewrite the expression at {place} with concat() or flatten()"),
    };
    draft.edit(
        source.file,
        vec![source.replace(place.span.clone(), source.slice(&inner.span))],
        &format!("Remove {name}()"),
        "The list then keeps a known length, and the plan shows the change.",
    )?;
    let refusal = format!("the list at {place} needs {name}(), or has another call that hides it");
    let Some(argument) = group_argument(resource) else {
        bail!(refusal);
    };
    // The call can be anywhere on the way to the argument, such as in a local that other holders read too.
    let way = resource.origin(argument).into_iter();
    let way = way.flat_map(|origin| origin.all()).map(|step| Region {
        file: step.file.clone(),
        span: step.span.clone(),
    });
    draft.prove(EditClaim {
        expectation: Expectation::FullList {
            label: resource.label.clone(),
            argument,
        },
        rests_on: way.chain([region(place)]).collect(),
        refusal,
    })
}

/// Turns `try(a.b.c, d)` into `lookup(a.b, "c", d)`. `None` for any other expression.
fn as_lookup(source: Source, call: &Expr) -> Option<[Splice; 2]> {
    let Form::Call {
        name, arguments, ..
    } = &call.form
    else {
        return None;
    };
    let ("try", [value, _]) = (name.as_str(), &arguments[..]) else {
        return None;
    };
    let field = last_field(value)?;
    // In `var.x`, what is before the dot is no value of its own.
    let is_bare = value.names().len() == 2
        && matches!(&value.form, Form::Traversal(_, accesses) if accesses.len() == 1);
    if is_bare {
        return None;
    }
    let dot = value.span.end - field.len() - 1;
    Some([
        source.replace(call.span.start..call.span.start + name.len(), "lookup"),
        source.replace(dot..value.span.end, format!(", \"{field}\"")),
    ])
}

pub fn try_to_lookup(draft: &mut Draft, resource: &Resource) -> Result<()> {
    let (block, source) = editable(draft.context.stack, resource)?;
    let place = &block.place;
    let mut splices = Vec::new();
    for attribute in &block.body.attributes {
        let meets_unknown = resource
            .origin(&attribute.name)
            .is_some_and(|origin| origin.all().iter().any(|step| step.unknown));
        if meets_unknown || !resource.sets(&attribute.name) {
            for part in attribute.value.descendants() {
                splices.extend(as_lookup(source, part).into_iter().flatten());
            }
        }
    }
    ensure!(
        !splices.is_empty(),
        "the try() is not in the block at {place}; change it where it is"
    );
    draft.edit(
        source.file,
        splices,
        "Write lookup() for try()",
        "lookup() reads one field, so an unknown value beside it does not spread.",
    )?;
    // `try()` also forgives a missing parent, which `lookup()` does not.
    draft.prove(EditClaim {
        expectation: Expectation::NoNewUnknowns {
            block: Address {
                key: Key::None,
                ..resource.address.clone()
            },
        },
        rests_on: vec![region(place)],
        refusal: format!("a try() at {place} guards more than one field"),
    })
}

/// Gives a resource that is replaced a name of its own, so that it can exist beside its predecessor.
pub fn new_name(draft: &mut Draft, resource: &Resource, longest: usize) -> Result<()> {
    let context = draft.context;
    let (attribute, source) = argument(context.stack, resource, "name")?;
    let place = &attribute.place;
    // The edit renames every instance of the block, and a new name replaces.
    for sibling in draft.code().made_with(&resource.address) {
        ensure!(
            context.action(sibling).replaces(),
            "the name at {place} is shared with {}, which is not replaced; give the new one a name of its own",
            sibling.label
        );
        let length = Object(&sibling.wanted()).name().map_or(0, str::len);
        ensure!(
            length + NAME_SUFFIX.len() <= longest,
            "the name at {place} has no room for a suffix; choose a new one"
        );
    }
    draft.edit_with(
        EditReach::Checked,
        source.file,
        vec![with_suffix(source, &attribute.value)],
        &format!(
            "Name the new one {}{NAME_SUFFIX}",
            Object(resource.state()).name().unwrap_or_default()
        ),
        "Two cannot have the same name, and both exist for a moment.",
    )
}

fn with_suffix(source: Source, name: &Expr) -> Splice {
    let text = source.slice(&name.span);
    let is_quoted = text.starts_with('"')
        && text.ends_with('"')
        && matches!(name.form, Form::Literal(_) | Form::Template(_));
    if is_quoted {
        source.insert(name.span.end - 1, NAME_SUFFIX)
    } else if source.text[name.span.end..].starts_with("}\"") {
        // The span of `"${x}"` is that of `x` alone.
        source.insert(name.span.end + 1, NAME_SUFFIX)
    } else {
        source.replace(name.span.clone(), format!("\"${{{text}}}{NAME_SUFFIX}\""))
    }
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
            let named: Vec<_> = list.items().iter().filter_map(Expr::reference).collect();
            let mut missing = others.to_vec();
            missing.retain(|other| !named.contains(other));
            if missing.is_empty() {
                return Ok(());
            }
            let last = list.items().last().map(|item| item.span.end);
            source.add_members(&list.span, last, &missing)
        }
        None => vec![source.add_to(block, &format!("\ndepends_on = [{}]", others.join(", ")))?],
    };
    let title = format!(
        "Make {} wait for {}",
        resource.address.local_name(),
        others.join(", ")
    );
    draft.edit_with(EditReach::Neutral, source.file, splices, &title, why)
}
