//! Moves every holder from one security group to another. It never deletes a group.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{By, GroupRule, Kind, Peer, Read, Reader, Scope, Value, address};
use driftscope_terraform::Resource;

use super::change::Change;
use super::consent::Risk;
use super::regroup::{self, Move, Outlook};
use super::{Draft, Fix, code};
use crate::compare::check_account;
use crate::rules::Context;
use crate::topology::graph::{owner_of, owner_of_holding};
use crate::topology::{self, holders, named};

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

/// The group's scope and its object in AWS. `near` narrows a name to the old group's VPC.
fn resolve(context: &Context, text: &str, near: Option<&(Scope, Value)>) -> Result<(Scope, Value)> {
    let groups = || {
        ["aws_security_group", "aws_default_security_group"]
            .into_iter()
            .flat_map(|kind| context.stack.of_type(kind))
    };
    let managed: Vec<_> = groups()
        .filter(|group| {
            [
                group.label.as_str(),
                group.id(),
                group.state()["name"].text(),
            ]
            .contains(&text)
        })
        .collect();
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
        ([], Some((scope, _))) => [scope].into(),
        ([], None) => context
            .stack
            .resources
            .iter()
            .map(|resource| &resource.scope)
            .collect(),
    };
    let text = managed.first().map_or(text, |group| group.id());
    let look = |scope: &&Scope| {
        let reader = Reader {
            inventory: context.inventory,
            scope,
            misses: context.misses,
        };
        let found = match near {
            _ if text.starts_with("sg-") => reader.get(Kind::Group, text)?,
            Some((_, old)) => reader
                .find(Kind::Group, By::Vpc, old["vpc_id"].text())?
                .into_iter()
                .find(|group| group["name"].text() == text),
            None => None,
        };
        Ok(found.map(|group| ((*scope).clone(), group.clone())))
    };
    all_of(scopes.iter().map(look))?
        .into_iter()
        .flatten()
        .next()
        .with_context(|| {
            format!("no security group {text} was found; give its id or its Terraform address")
        })
}

pub(super) fn draft(draft: &mut Draft, request: &Rotation) -> Result<()> {
    let context = draft.context;
    let old = resolve(context, &request.from, None)?;
    let ((new_scope, new), (scope, old)) = (resolve(context, &request.to, Some(&old))?, old);
    let (from, to) = (old["id"].to_string(), new["id"].to_string());
    ensure!(from != to, "--from and --to are the same group");
    ensure!(
        new["vpc_id"] == old["vpc_id"] && new_scope.region == scope.region,
        "{from} is in {} and {to} is in {}: the VPCs differ",
        old["vpc_id"],
        new["vpc_id"]
    );

    let mut holdings = holders::holdings(&draft.reader(&scope), By::Group, &from)?;
    let is_named = |holding: &holders::Holding, name: &String| {
        [&holding.owner, &holding.holder.id].contains(&name)
            || owner_of_holding(context.stacks, holding)
                .is_some_and(|(_, owner)| address::is_within(&owner.label, name))
    };
    for name in &request.only {
        ensure!(
            holdings.iter().any(|holding| is_named(holding, name)),
            "{name} does not hold {from}"
        );
    }
    holdings.retain(|holding| {
        request.only.is_empty() || request.only.iter().any(|name| is_named(holding, name))
    });
    let moves: Vec<_> = holdings
        .into_iter()
        .map(|holding| Move {
            holding,
            add: vec![to.clone()],
            remove: vec![from.clone()],
        })
        .collect();
    if moves.is_empty() {
        draft.note(format!(
            "Nothing holds {}.",
            named(&draft.reader(&scope), &from)
        ));
        return Ok(());
    }
    let templates = templates_naming(&draft.reader(&scope), &old);
    let covering = if request.cover {
        cover(draft, &scope, &moves, &from, &to)?
    } else {
        Vec::new()
    };
    regroup::draft(draft, &scope, &moves, &covering)?;
    if draft
        .steps
        .iter()
        .flat_map(|step| &step.risks)
        .any(|risk| matches!(risk, Risk::Downtime(_)))
    {
        draft.note("--cover first adds the rules that keep these flows.");
    }
    draft.note("Rules in other VPCs that name the old group are not seen.");
    match templates {
        Ok(names) => names.iter().for_each(|name| {
            draft.note(format!(
                "The launch template {name} still names the old group, and would bring it back."
            ))
        }),
        Err(gap) => draft.note(format!("Launch templates were not checked: {gap}.")),
    }
    let owners = moves
        .iter()
        .filter_map(|moved| owner_of_holding(context.stacks, &moved.holding))
        .filter(|(stack, _)| *stack == context.index);
    mind_the_code(
        draft,
        owners.map(|(_, owner)| owner).collect(),
        &old,
        &new,
        request.edit,
    )
}

/// Adds the rules without which flows would be lost, and returns them.
fn cover(
    draft: &mut Draft,
    scope: &Scope,
    moves: &[Move],
    from: &str,
    to: &str,
) -> Result<Vec<GroupRule>> {
    let mut added = Vec::new();
    let is_moving = |name: &String| moves.iter().any(|moved| moved.holding.describe() == *name);
    for flow in Outlook::new(&draft.reader(scope), moves)?.lost() {
        let group = if flow.rule.group == from && is_moving(&flow.node) {
            to
        } else {
            &flow.rule.group
        };
        let follows = flow.rule.peer.is_group(from) && flow.peer.as_ref().is_some_and(is_moving);
        let rule = GroupRule {
            group: group.to_owned(),
            peer: if follows {
                Peer::Group(to.to_owned())
            } else {
                flow.rule.peer.clone()
            },
            ..flow.rule.clone()
        };
        let reader = draft.reader(scope);
        let original = topology::rules_of(&reader, &flow.rule.group)?
            .into_iter()
            .find(|(live, _)| *live == flow.rule);
        let description = original
            .map(|(_, data)| data["description"].text().to_owned())
            .unwrap_or_default();
        // Those who hold the new group already would be opened up too.
        let exposes_others = rule.opens_to_world()
            && holders::holdings(&reader, By::Group, group)?
                .iter()
                .any(|holding| !is_moving(&holding.describe()));
        let is_foreign = group != to && owner_of(draft.context.stacks, group).is_none();
        if let Some(step) = draft.write(
            scope,
            Change::AddRule {
                rule: rule.clone(),
                description,
            },
            "Without this rule, the rotation would lose a flow.",
        )? {
            step.traffic = "Nothing is lost.".to_owned();
            step.risks.extend(
                exposes_others
                    .then(|| Risk::Wider(format!("{rule} for the present holders of {group}"))),
            );
            step.risks
                .extend(is_foreign.then(|| Risk::Unmanaged(format!("the rules of {group}"))));
            draft.note("The added rules are not in the code. Adopt them afterwards, or an apply may remove them.");
            added.push(rule);
        }
    }
    Ok(added)
}

fn templates_naming(reader: &Reader, group: &Value) -> Read<Vec<String>> {
    let names_it = |template: &Value| {
        let versions = ["default_version", "latest_version"].map(|version| {
            reader.value(
                Kind::TemplateVersion,
                &format!("{}/{}", template["id"], template[version]),
            )
        });
        let is_named = |version: &&Value| {
            version.any(&|value| *value == group["id"])
                || version["security_group_names"].has(group["name"].text())
        };
        Ok(all_of(versions)?
            .iter()
            .any(is_named)
            .then(|| template["name"].to_string()))
    };
    Ok(
        all_of(reader.all(Kind::Template)?.into_iter().map(names_it))?
            .into_iter()
            .flatten()
            .collect(),
    )
}

fn mind_the_code(
    draft: &mut Draft,
    owners: Vec<&Resource>,
    old: &Value,
    new: &Value,
    edit: bool,
) -> Result<()> {
    for owner in owners {
        let names_old = |argument: &&str| {
            owner.arguments()[*argument]
                .texts()
                .any(|text| text == old["id"].text() || text == old["name"].text())
        };
        for argument in [
            "vpc_security_group_ids",
            "security_groups",
            "security_group_ids",
        ]
        .into_iter()
        .filter(names_old)
        {
            let effect = if owner.type_name() == "aws_instance" && argument == "security_groups" {
                "replace the instance"
            } else {
                "undo the rotation"
            };
            let place = draft
                .context
                .stack
                .place_of(owner, argument)
                .map(|place| place.to_string())
                .unwrap_or_default();
            let warning = format!(
                "{place} still gives {} the old group, so the next apply would {effect}",
                owner.label
            );
            let outcome = match edit {
                true => code::mend::swap_group(draft, owner, argument, old, new),
                false => code::mend::swap_group(
                    &mut Draft::without_diffs(draft.context),
                    owner,
                    argument,
                    old,
                    new,
                ),
            };
            match outcome {
                Ok(()) if edit => {}
                Ok(()) => draft.note(format!("{warning}. --edit changes it too.")),
                Err(why) => draft.note(format!("{warning}. Change it by hand: {why}.")),
            }
        }
    }
    Ok(())
}
