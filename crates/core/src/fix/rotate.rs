//! Moves every holder from one security group to another. It never deletes a group.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{By, GroupRule, Peer, Read, Reader, Scope, address};
use driftscope_terraform::Resource;

use super::change::Change;
use super::code::swap::{GroupNames, GroupSwap, swap_group};
use super::consent::Risk;
use super::gate::Harm;
use super::regroup::{self, Move};
use super::{Draft, Fix};
use crate::compare::check_account;
use crate::rules::Context;
use crate::topology::flows::Motion;
use crate::topology::graph::owner_of;
use crate::topology::holders::{self, GROUP_ARGUMENTS, Holding};
use crate::topology::{self, named};
use crate::views::{InAws, SecurityGroup, Template, TemplateVersion};

#[derive(Clone, Debug, Default)]
pub struct Rotation {
    /// The old group: its id, its Terraform address or its name
    pub from: String,
    /// The new group
    pub to: String,
    /// Move only this holder: a Terraform address or an id
    pub only: Vec<String>,
    /// First add the rules that keep every flow, to the new group and to peers
    pub cover: bool,
    /// Also point the HCL at the new group
    pub edit: bool,
}

pub fn plan(context: &Context, request: &Rotation) -> Result<Fix> {
    let mut fix = Draft::new(context);
    draft(&mut fix, request)?;
    Ok(fix.finish(format!("Rotate {} to {}", request.from, request.to)))
}

/// A group that the user has named, as AWS has it.
#[derive(Clone, Copy)]
struct Located<'a> {
    scope: &'a Scope,
    group: SecurityGroup<'a>,
}

/// `near` narrows a name to the old group's VPC.
fn locate<'a>(context: &Context<'a>, text: &str, near: Option<Located<'a>>) -> Result<Located<'a>> {
    let stack = context.stack;
    let groups = stack
        .of_type("aws_security_group")
        .chain(stack.of_type("aws_default_security_group"));
    let is_named = |group: &&Resource| {
        [
            group.label.as_str(),
            group.id(),
            SecurityGroup(group.state()).name(),
        ]
        .contains(&text)
    };
    let managed: Vec<_> = groups.filter(is_named).collect();
    let scopes: BTreeSet<_> = match (&managed[..], near) {
        ([group], _) => {
            ensure!(
                group.stored.is_some(),
                "{text} does not exist yet; apply it first, or run `driftscope migrate`"
            );
            check_account(&context.reader(group), group)?;
            [&group.scope].into()
        }
        ([_, _, ..], _) => bail!(
            "{text} could be {}; give its address or id",
            listed(managed.iter().map(|group| &group.label))
        ),
        ([], Some(near)) => [near.scope].into(),
        ([], None) => stack
            .resources
            .iter()
            .map(|resource| &resource.scope)
            .collect(),
    };
    let text = managed.first().map_or(text, |group| group.id());
    let look = |scope: &'a Scope| {
        let reader = Reader {
            inventory: context.inventory,
            scope,
            misses: context.misses,
        };
        let found = if text.starts_with("sg-") {
            SecurityGroup::get(&reader, text)?
        } else if let Some(near) = near {
            let neighbours = SecurityGroup::find(&reader, By::Vpc, near.group.vpc_id())?;
            neighbours.into_iter().find(|group| group.name() == text)
        } else {
            None
        };
        Ok(found.map(|group| Located { scope, group }))
    };
    let found = all_of(scopes.into_iter().map(look))?
        .into_iter()
        .flatten()
        .next();
    found.with_context(|| {
        format!("no security group {text} was found; give its id or its Terraform address")
    })
}

/// The holders of the old group, or those of them that `--only` names.
fn chosen_holders(
    context: &Context,
    reader: &Reader,
    from: &str,
    only: &[String],
) -> Result<Vec<Holding>> {
    let mut holdings = holders::holdings(reader, By::Group, from)?;
    let is_named = |holding: &Holding, name: &String| {
        let owner = holding.owner(context.stacks);
        holding.holder.id == *name
            || holding.instance() == Some(name)
            || owner.is_some_and(|(_, owner)| address::is_within(&owner.label, name))
    };
    for name in only {
        ensure!(
            holdings.iter().any(|holding| is_named(holding, name)),
            "{name} does not hold {from}"
        );
    }
    if !only.is_empty() {
        holdings.retain(|holding| only.iter().any(|name| is_named(holding, name)));
    }
    Ok(holdings)
}

pub(super) fn draft(draft: &mut Draft, request: &Rotation) -> Result<()> {
    let context = draft.context;
    let old = locate(context, &request.from, None)?;
    let new = locate(context, &request.to, Some(old))?;
    let scope = old.scope;
    let (from, to) = (old.group.id(), new.group.id());
    ensure!(from != to, "--from and --to are the same group");
    ensure!(
        new.group.vpc_id() == old.group.vpc_id() && new.scope.region == scope.region,
        "{from} is in {} and {to} is in {}: the VPCs differ",
        old.group.vpc_id(),
        new.group.vpc_id()
    );

    let holdings = chosen_holders(context, &draft.reader(scope), from, &request.only)?;
    let moves: Vec<_> = holdings
        .into_iter()
        .map(|holding| Move {
            holding,
            add: vec![to.to_owned()],
            remove: vec![from.to_owned()],
        })
        .collect();
    if moves.is_empty() {
        draft.note(format!(
            "Nothing holds {}.",
            named(&draft.reader(scope), from)
        ));
        return Ok(());
    }
    let templates = templates_naming(&draft.reader(scope), old.group);
    let covering = if request.cover {
        cover(draft, scope, &moves, from, to)?
    } else {
        Vec::new()
    };
    regroup::draft(draft, scope, &moves, &covering)?;

    let mut risks = draft.steps.iter().flat_map(|step| &step.risks);
    if risks.any(|risk| matches!(risk.harm(), Some(Harm::Loses(_)))) {
        draft.note("--cover first adds the rules that keep these flows.");
    }
    draft.note("Rules in other VPCs that name the old group are not seen.");
    match templates {
        Ok(names) => {
            for name in names {
                draft.note(format!(
                    "The launch template {name} still names the old group, and would bring it back."
                ));
            }
        }
        Err(gap) => draft.note(format!("Launch templates were not checked: {gap}.")),
    }
    mind_the_code(draft, request, &moves, old.group, new.group);
    Ok(())
}

/// Adds the rules without which flows would be lost, and returns them.
fn cover(
    draft: &mut Draft,
    scope: &Scope,
    moves: &[Move],
    from: &str,
    to: &str,
) -> Result<Vec<GroupRule>> {
    const WHY: &str = "Without this rule, the rotation would lose a flow.";
    let outlook = regroup::outlook(&draft.reader(scope), moves)?;
    let mut seen = BTreeSet::new();
    let mut added = Vec::new();
    for flow in outlook.lost(&[]) {
        let mut rule = flow.rule.clone();
        if rule.group == from && flow.at.motion == Motion::Moves {
            to.clone_into(&mut rule.group);
        }
        if rule.peer.is_group(from) && flow.peers == Some(Motion::Moves) {
            rule.peer = Peer::Group(to.to_owned());
        }
        if !seen.insert(rule.clone()) {
            continue;
        }

        let group = &rule.group;
        let mut risks = Vec::new();
        if group != to && owner_of(draft.context.stacks, group).is_none() {
            risks.push(Risk::Unmanaged(format!("the rules of {group}")));
        }
        let original = topology::live_rule(&draft.reader(scope), flow.rule)?;
        let description = original.map(|live| live.description).unwrap_or_default();
        let peer_account = topology::peer_account(&draft.reader(scope), &rule.peer);
        if let Some(step) = draft.write(
            scope,
            Change::AddRule {
                rule: rule.clone(),
                description,
                peer_account,
            },
            WHY,
        )? {
            "Nothing is lost.".clone_into(&mut step.traffic);
            step.risks.extend(risks);
            draft.note("The added rules are not in the code. Adopt them afterwards, or an apply may remove them.");
            added.push(rule);
        }
    }
    Ok(added)
}

fn templates_naming(reader: &Reader, group: SecurityGroup) -> Read<Vec<String>> {
    let names_it = |version: TemplateVersion| {
        version.0.any(&|value| value.text() == group.id())
            || version.security_group_names().contains(&group.name())
    };
    let name_if_naming = |template: Template| {
        let versions = all_of(
            template
                .current_versions()
                .map(|key| TemplateVersion::get(reader, &key)),
        )?;
        Ok(versions
            .into_iter()
            .flatten()
            .any(names_it)
            .then(|| template.name().to_owned()))
    };
    let names = all_of(Template::all(reader)?.into_iter().map(name_if_naming))?;
    Ok(names.into_iter().flatten().collect())
}

/// Points the moved holders' code at the new group, or says that the next apply would take them back.
fn mind_the_code(
    draft: &mut Draft,
    request: &Rotation,
    moves: &[Move],
    old: SecurityGroup,
    new: SecurityGroup,
) {
    let context = draft.context;
    let owners = moves
        .iter()
        .filter_map(|moved| moved.holding.owner(context.stacks));
    let owners: Vec<_> = owners
        .filter(|(stack, _)| *stack == context.index)
        .map(|(_, owner)| owner)
        .collect();
    let moved = owners.iter().map(|owner| owner.label.clone()).collect();
    let [old_names, new_names] = [old, new].map(|group| GroupNames {
        id: group.id(),
        name: group.name(),
    });
    let swap = GroupSwap::new(context.stack, old_names, new_names, &moved);
    for owner in owners {
        for argument in GROUP_ARGUMENTS {
            if !owner.arguments()[argument]
                .texts()
                .any(|text| text == old.id() || text == old.name())
            {
                continue;
            }
            let outcome = if request.edit {
                swap_group(draft, owner, argument, &swap)
            } else {
                swap_group(
                    &mut Draft::trial(context, draft.code()),
                    owner,
                    argument,
                    &swap,
                )
            };
            let advice = match outcome {
                Ok(()) if request.edit => continue,
                Ok(()) => "--edit changes it too".to_owned(),
                Err(why) => format!("Change it by hand: {why}"),
            };
            let replaces = owner.type_name() == "aws_instance" && argument == "security_groups";
            let effect = if replaces {
                "replace the instance"
            } else {
                "undo the rotation"
            };
            let place = context
                .stack
                .place_of(owner, argument)
                .map(|place| place.to_string())
                .unwrap_or_default();
            draft.note(format!(
                "{place} still gives {} the old group, so the next apply would {effect}. {advice}.",
                owner.label
            ));
        }
    }
}
