//! Single security group rules, as the routes read and write them.

use std::collections::BTreeSet;

use anyhow::Result;
use driftscope_model::call::GroupRef;
use driftscope_model::{Direction, GroupRule, Read, Scope, Value};
use driftscope_terraform::Resource;

use super::Migration;
use crate::fix::Step;
use crate::fix::change::Change;
use crate::fix::consent::Risk;
use crate::resources::security_group::{RULE_TYPES, inline_rules, standalone_rules};
use crate::rules::Context;
use crate::topology::flows::covers;
use crate::topology::{self};

/// The rules that the resource has in the given attributes, standalone or inline.
pub(super) fn rules_in(
    context: &Context,
    resource: &Resource,
    attributes: &Value,
) -> BTreeSet<GroupRule> {
    let inline = |direction: Direction| {
        inline_rules(
            context.stack,
            resource.id(),
            direction,
            &attributes[direction.name()],
        )
        .atoms()
    };
    match resource.type_name() {
        "aws_security_group" => Direction::BOTH.into_iter().flat_map(inline).collect(),
        kind if RULE_TYPES.contains(&kind) => standalone_rules(context.stack, resource, attributes)
            .atoms()
            .into_iter()
            .collect(),
        _ => BTreeSet::new(),
    }
}

/// The ingress from the world that the apply adds to a group that exists.
pub(super) fn newly_open(context: &Context, resource: &Resource) -> Read<Vec<Risk>> {
    let mut open = Vec::new();
    let wanted = rules_in(context, resource, &resource.wanted());
    for rule in wanted
        .iter()
        .filter(|rule| rule.opens_to_world() && rule.group.starts_with("sg-"))
    {
        let live = topology::live_rules(&context.reader(resource), &rule.group)?;
        if !live.iter().any(|live| covers(&live.rule, rule)) {
            open.push(Risk::opening(rule.clone()));
        }
    }
    Ok(open)
}

fn change_rule<'m>(
    migration: &'m mut Migration,
    scope: &Scope,
    group: &str,
    change: Change,
    why: &str,
) -> Result<Option<&'m mut Step>> {
    let is_foreign =
        !GroupRef::of(group).is_planned() && migration.context().stack.owner_of(group).is_none();
    let mut step = migration.draft.write(scope, change, why)?;
    if is_foreign && let Some(step) = &mut step {
        step.risks
            .push(Risk::Unmanaged(format!("the rules of {group}")));
    }
    Ok(step)
}

pub(super) fn add_rule(
    migration: &mut Migration,
    scope: &Scope,
    rule: &GroupRule,
    description: &str,
    why: &str,
) -> Result<()> {
    let peer_account = topology::peer_account(&migration.draft.reader(scope), &rule.peer);
    change_rule(
        migration,
        scope,
        &rule.group,
        Change::AddRule {
            rule: rule.clone(),
            description: description.to_owned(),
            peer_account,
        },
        why,
    )
    .map(drop)
}

pub(super) fn remove_rule<'m>(
    migration: &'m mut Migration,
    scope: &Scope,
    rule: &GroupRule,
    why: &str,
) -> Result<Option<&'m mut Step>> {
    let live = topology::live_rule(&migration.draft.reader(scope), rule)?;
    let description = live.map(|live| live.description).unwrap_or_default();
    let peer_account = topology::peer_account(&migration.draft.reader(scope), &rule.peer);
    change_rule(
        migration,
        scope,
        &rule.group,
        Change::RemoveRule {
            rule: rule.clone(),
            description,
            peer_account,
        },
        why,
    )
}
