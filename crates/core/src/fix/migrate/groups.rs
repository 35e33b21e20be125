//! The route for a security group that is replaced or deleted while in use.
//!
//! Where the new group can exist beside the old and no other group names the old, holders move straight across.
//! Otherwise they wait on a temporary copy, the bridge, while Terraform swaps the group and its peers' rules.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use driftscope_model::call::{is_symbol, symbol_for};
use driftscope_model::{By, Direction, GroupRule, Peer, Scope};
use driftscope_terraform::{Action, Resource, Stack};

use super::Migration;
use super::group_rules::{add_rule, remove_rule, rules_in};
use super::new_groups::{self, GROUP};
use crate::fix::change::{Change, Group};
use crate::fix::consent::Risk;
use crate::fix::regroup::{self, Move};
use crate::fix::rehearsal;
use crate::fix::step::Vacancy;
use crate::resources::network_interface_sg_attachment::TYPE as ATTACHMENT;
use crate::resources::security_group::{group_id, inline_rules, rule_resources};
use crate::rules::{InMigration, group_argument, hidden_groups};
use crate::topology;
use crate::topology::holders::{self, Holding};

/// A group that the plan destroys, with what must first let go of it.
struct Doomed<'a> {
    group: &'a Resource,
    /// Each holder, with the groups that take its place there.
    holders: Vec<(Holding, Vec<String>)>,
    naming: Vec<GroupRule>,
    vacancy: Vacancy,
}

pub(super) fn route(migration: &mut Migration) -> Result<()> {
    let stack = migration.context().stack;
    let mut by_scope: BTreeMap<&Scope, Vec<Doomed>> = BTreeMap::new();
    for group in stack
        .of_type(GROUP)
        .filter(|group| migration.action(group).destroys())
        .collect::<Vec<_>>()
    {
        let doomed = survey(migration, group)?;
        // Once it is unused, deleting it and its rules needs no further consent.
        let parts = parts_of(stack, group).filter(|part| migration.action(part).destroys());
        for resource in parts.chain([group]).collect::<Vec<_>>() {
            let due = migration.route(resource);
            due.allow_destroy();
            due.vacancy = Some(doomed.vacancy.clone());
        }
        if !doomed.holders.is_empty() || !doomed.naming.is_empty() {
            by_scope.entry(&group.scope).or_default().push(doomed);
        }
    }
    for (scope, doomed) in by_scope {
        swap(migration, scope, &doomed)?;
    }
    // A change that was only hidden shows once its group exists.
    for (_, holder) in migration.with_part(InMigration::MovesHolder) {
        if let Some(argument) =
            hidden_groups(migration.context(), holder).and(group_argument(holder))
        {
            let is_read = |group: &Resource| {
                holder
                    .origin(argument)
                    .is_some_and(|origin| origin.reads(&group.address))
            };
            let new: Vec<_> = stack
                .of_type(GROUP)
                .filter(|group| migration.action(group).creates() && is_read(group))
                .collect();
            if !new.is_empty() {
                new_groups::create(migration, &holder.scope, &new, false)?;
            }
            migration
                .route_for(holder, &[argument])
                .expected
                .updates
                .insert(argument.to_owned());
        }
    }
    Ok(())
}

/// The rule and attachment resources that are on the group now.
fn parts_of<'a>(stack: &'a Stack, group: &'a Resource) -> impl Iterator<Item = &'a Resource> {
    let all = rule_resources(stack).chain(stack.of_type(ATTACHMENT.name));
    all.filter(|part| part.state()["security_group_id"].text() == group.id())
}

/// The attachment resources that the plan creates on the holder.
fn new_attachments<'a>(migration: &Migration<'a>, holding: &Holding) -> Vec<&'a Resource> {
    let all = migration
        .context()
        .stack
        .of_type(ATTACHMENT.name)
        .filter(|attachment| migration.action(attachment).creates());
    all.filter(|attachment| attachment.wanted()["network_interface_id"].text() == holding.holder.id)
        .collect()
}

/// The groups that the holder's code has and the holder lacks. Those that do not exist yet are symbols.
fn successors(migration: &Migration, owner: &Resource, holding: &Holding) -> Vec<String> {
    let stack = migration.context().stack;
    let held = &holding.interfaces[0]["security_groups"];
    let as_id = |group: &Resource| {
        if migration.action(group).creates() {
            symbol_for(&group.label)
        } else {
            migration.id_of(group)
        }
    };
    let mut found = Vec::new();
    for argument in [
        "vpc_security_group_ids",
        "security_groups",
        "security_group_ids",
    ]
    .into_iter()
    .filter(|name| owner.sets(name))
    {
        let wanted = &owner.arguments()[argument];
        let read = || {
            stack.of_type(GROUP).filter(|group| {
                group.declared.is_some()
                    && owner
                        .origin(argument)
                        .is_some_and(|origin| origin.reads(&group.address))
            })
        };
        let member = |value| {
            stack
                .awaited(value)
                .or_else(|| read().find(|group| group.arguments()["name"] == *value))
                .map(as_id)
                .or_else(|| group_id(stack, value))
        };
        match wanted
            .items()
            .iter()
            .map(member)
            .collect::<Option<Vec<_>>>()
            .filter(|_| wanted.is_list())
        {
            Some(groups) => found.extend(groups),
            None => found.extend(read().map(as_id)),
        }
    }
    for attachment in new_attachments(migration, holding) {
        let wanted = &attachment.wanted()["security_group_id"];
        let is_read = |group: &&Resource| {
            attachment
                .origin("security_group_id")
                .is_some_and(|origin| origin.reads(&group.address))
        };
        let awaited = stack.awaited(wanted).or_else(|| {
            stack
                .of_type(GROUP)
                .filter(|_| wanted.is_unknown())
                .find(is_read)
        });
        found.extend(awaited.map(as_id).or_else(|| group_id(stack, wanted)));
    }
    found.retain(|group| !held.has(group));
    found
}

impl Migration<'_> {
    /// A group's id, also when a `moved` block is about to give it this address.
    fn id_of(&self, group: &Resource) -> String {
        self.context()
            .moved_from(group)
            .filter(|_| group.stored.is_none())
            .unwrap_or(group)
            .id()
            .to_owned()
    }
}

fn survey<'a>(migration: &mut Migration<'a>, group: &'a Resource) -> Result<Doomed<'a>> {
    let context = migration.context();
    let reader = context.reader(group);
    let (holdings, naming) = (
        holders::holdings(&reader, By::Group, group.id()),
        topology::rules_naming(&reader, group.id()),
    );
    let (holdings, naming, mut managed, mut others) = (holdings?, naming?, Vec::new(), Vec::new());
    let mut vacancy = Vacancy {
        scope: group.scope.clone(),
        group: group.id().to_owned(),
        except: BTreeSet::new(),
    };
    // Terraform takes these off the group in time, and none of them must go on serving while a peer's rule is revoked.
    let lets_go = |owner: &Resource, holding: &Holding| match migration.action(owner) {
        Action::Delete => true,
        Action::DeleteThenCreate if migration.action(group) == Action::Delete => naming.is_empty(),
        _ => {
            !holding.changeable
                && naming.is_empty()
                && migration.action(group) == Action::CreateThenDelete
                && context.action(owner).writes()
        }
    };
    let owned = holdings.into_iter().map(|holding| {
        (
            context
                .owner_within(group.id(), &holding)
                .filter(|(stack, _)| *stack == context.index),
            holding,
        )
    });
    let is_left = |(owner, holding): &(Option<(usize, &Resource)>, Holding)| {
        owner.is_some_and(|(_, owner)| lets_go(owner, holding))
            && (migration.action(group) == Action::Delete || !holding.changeable)
    };
    let (left, moving): (Vec<_>, Vec<_>) = owned.partition(is_left);
    vacancy
        .except
        .extend(left.into_iter().map(|(_, holding)| holding.holder));
    for (owner, holding) in moving {
        match owner {
            Some((_, owner)) => {
                let due = migration.route(owner);
                due.expected
                    .updates
                    .extend(group_argument(owner).map(str::to_owned));
                let is_only_groups = context.change(owner).is_none_or(|change| {
                    change
                        .changed_attributes()
                        .all(|name| name.contains("security_group"))
                });
                due.routed = is_only_groups || due.expected.destroys;
                let next = successors(migration, owner, &holding);
                managed.push((holding, next));
            }
            None => others.push(holding),
        }
    }
    // A holder that no code speaks for follows the group's successor, or else goes where the others go.
    let common: BTreeSet<_> = managed.iter().flat_map(|(_, next)| next.clone()).collect();
    let fallback = if migration.action(group).replaces() {
        vec![symbol_for(&group.label)]
    } else {
        common.into_iter().collect()
    };
    managed.extend(
        others
            .into_iter()
            .map(|holding| (holding, fallback.clone())),
    );
    let leaves_by_itself = |rule: &GroupRule| {
        managed.is_empty()
            && context
                .rule_owner(rule)
                .is_some_and(|owner| migration.action(owner).destroys())
    };
    let naming = naming
        .into_iter()
        .map(|(rule, _)| rule)
        .filter(|rule| !leaves_by_itself(rule))
        .collect();
    Ok(Doomed {
        group,
        holders: managed,
        naming,
        vacancy,
    })
}

/// One move for each holder, off `remove(group)` and onto `add(group, successors)`.
fn moves(
    migration: &Migration,
    scope: &Scope,
    doomed: &[Doomed],
    remove: impl Fn(&Doomed) -> String,
    add: impl Fn(&Doomed, &[String]) -> Vec<String>,
) -> Result<Vec<Move>> {
    let mut all: BTreeMap<_, Move> = BTreeMap::new();
    for one in doomed {
        // The rehearsal has the holders as the earlier steps left them.
        for holding in holders::holdings(&migration.draft.reader(scope), By::Group, &remove(one))? {
            if let Some((_, next)) = one
                .holders
                .iter()
                .find(|(known, _)| known.holder == holding.holder)
            {
                let moved = all.entry(holding.holder.clone()).or_insert(Move {
                    holding,
                    add: Vec::new(),
                    remove: Vec::new(),
                });
                moved.add.extend(
                    add(one, next)
                        .into_iter()
                        .filter(|group| !moved.add.contains(group))
                        .collect::<Vec<_>>(),
                );
                moved.remove.push(remove(one));
            }
        }
    }
    Ok(all.into_values().collect())
}

fn swap<'a>(migration: &mut Migration<'a>, scope: &Scope, doomed: &[Doomed<'a>]) -> Result<()> {
    let stack = migration.context().stack;
    let symbols: BTreeSet<_> = doomed
        .iter()
        .flat_map(|one| &one.holders)
        .flat_map(|(_, next)| next)
        .filter(|group| is_symbol(group))
        .collect();
    let is_new = |group: &&Resource| {
        symbols.contains(&symbol_for(&group.label))
            || doomed
                .iter()
                .any(|one| one.group.label == group.label && migration.action(group).replaces())
    };
    let new: Vec<_> = stack.of_type(GROUP).filter(is_new).collect();
    let is_in_the_way = |one: &Doomed| {
        new.iter().any(|group| {
            group.label == one.group.label || group.wanted()["name"] == one.group.state()["name"]
        })
    };
    // A rule or attachment that moves to the new group under its old address leaves the old group as it does so.
    let takes_parts_along =
        |one: &Doomed| parts_of(stack, one.group).any(|part| migration.action(part).replaces());
    let needs_bridge = doomed.iter().any(|one| {
        !one.holders.is_empty()
            && (is_in_the_way(one) || !one.naming.is_empty() || takes_parts_along(one))
    });
    let bridge = |one: &Doomed| {
        let name = format!(
            "driftscope-bridge-{}",
            one.group.id().trim_start_matches("sg-")
        );
        Group {
            id: symbol_for(&name),
            name,
            vpc: one.group.state()["vpc_id"].to_string(),
        }
    };
    let bridged: Vec<_> = doomed
        .iter()
        .filter(|one| needs_bridge && !one.holders.is_empty())
        .collect();
    let stand_in = |id: &str| {
        bridged
            .iter()
            .find(|one| one.group.id() == id)
            .map_or_else(|| id.to_owned(), |one| bridge(one).id)
    };
    let is_doomed = |id: &str| doomed.iter().any(|one| one.group.id() == id);

    for one in &bridged {
        migration.draft.write(
            scope,
            Change::CreateGroup(bridge(one)),
            "The holders wait on this copy while Terraform swaps the group.",
        )?;
    }
    for one in &bridged {
        let own = topology::rules_of(&migration.draft.reader(scope), one.group.id())?
            .into_iter()
            .map(|(rule, _)| rule);
        let rules: Vec<_> = own
            .chain(
                one.naming
                    .iter()
                    .filter(|rule| !is_doomed(&rule.group))
                    .cloned(),
            )
            .collect();
        let copy = |rule: &GroupRule| GroupRule {
            group: stand_in(&rule.group),
            peer: if let Peer::Group(id) = &rule.peer {
                Peer::Group(stand_in(id))
            } else {
                rule.peer.clone()
            },
            ..rule.clone()
        };
        let (copies, default) = (
            rules.iter().map(copy).collect::<Vec<_>>(),
            rehearsal::default_egress(&bridge(one).id),
        );
        if !copies.contains(&default) {
            remove_rule(
                migration,
                scope,
                &default,
                "EC2 gives a new group this rule, which the old group does not have.",
            )?;
        }
        for rule in &copies {
            add_rule(
                migration,
                scope,
                rule,
                "",
                "The bridge must carry all that the old group does.",
            )?;
        }
    }
    if needs_bridge {
        let onto_bridge = moves(
            migration,
            scope,
            doomed,
            |one| one.group.id().to_owned(),
            |one, _| vec![bridge(one).id],
        )?;
        regroup::draft(&mut migration.draft, scope, &onto_bridge, &[])?;
    }
    for one in doomed {
        // The rehearsal also has the rules that the bridges have copied.
        let named = topology::rules_naming(&migration.draft.reader(scope), one.group.id())?
            .into_iter()
            .map(|(rule, _)| rule);
        for rule in named.filter(|rule| one.naming.contains(rule) || is_symbol(&rule.group)) {
            if let Some(step) = remove_rule(
                migration,
                scope,
                &rule,
                "A group cannot be deleted while a rule names it, and by now nothing is in it.",
            )? {
                step.vacancies.insert(one.vacancy.clone());
            }
            if let Some(owner) = migration
                .context()
                .rule_owner(&rule)
                .or_else(|| stack.owner_of(&rule.group))
            {
                route_peer(migration, owner, doomed);
            }
        }
    }
    for one in doomed.iter().filter(|one| is_in_the_way(one)) {
        let old = Group {
            id: one.group.id().to_owned(),
            name: one.group.state()["name"].to_string(),
            vpc: bridge(one).vpc,
        };
        migration.draft.write(
            scope,
            Change::DeleteGroup(old),
            "The plan deletes it, and its successor needs its name or its address.",
        )?;
    }
    if !new.is_empty() {
        new_groups::create(migration, scope, &new, needs_bridge)?;
    }
    let holdings = doomed
        .iter()
        .flat_map(|one| &one.holders)
        .map(|(holding, _)| (&holding.holder, holding));
    let attachments: Vec<_> = holdings
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .flat_map(|holding| new_attachments(migration, holding))
        .collect();
    if !attachments.is_empty() {
        new_groups::attach(migration, &attachments, needs_bridge)?;
    }
    follow_peers(migration, scope, doomed, &new)?;
    let onto_new = moves(
        migration,
        scope,
        doomed,
        |one| stand_in(one.group.id()),
        |_, next| next.to_vec(),
    )?;
    regroup::draft(&mut migration.draft, scope, &onto_new, &[])?;
    for one in &bridged {
        for (rule, _) in topology::rules_naming(&migration.draft.reader(scope), &bridge(one).id)? {
            if let Some(step) = remove_rule(
                migration,
                scope,
                &rule,
                "Nothing is in the bridge any more.",
            )? {
                step.vacancies.insert(Vacancy {
                    group: bridge(one).id,
                    except: BTreeSet::new(),
                    ..one.vacancy.clone()
                });
            }
        }
    }
    for one in &bridged {
        migration.draft.write(
            scope,
            Change::DeleteGroup(bridge(one)),
            "Nothing uses the bridge any more.",
        )?;
    }
    Ok(())
}

/// Routes the owner of a rule that names a doomed group. Its other rules are no part of the route.
fn route_peer(migration: &mut Migration, owner: &Resource, doomed: &[Doomed]) {
    let context = migration.context();
    let is_swapped = |peer: &str| {
        is_symbol(peer)
            || doomed.iter().any(|one| {
                one.group.id() == peer
                    || one
                        .holders
                        .iter()
                        .any(|(_, next)| next.iter().any(|group| group == peer))
            })
    };
    let others: Vec<_> = match context
        .change(owner)
        .filter(|change| change.action == Action::Update && owner.type_name() == GROUP)
    {
        Some(change) => {
            let (before, after) = (
                rules_in(context, owner, &change.before),
                rules_in(context, owner, &owner.wanted()),
            );
            (&before ^ &after)
                .into_iter()
                .filter(|rule| !is_swapped(rule.peer.text()))
                .collect()
        }
        None => Vec::new(),
    };
    let due = migration.route_for(
        owner,
        &["ingress", "egress", "referenced_security_group_id"],
    );
    // Terraform finds the rule gone, and so creates it anew where it would have updated or replaced it.
    due.expected.creates |= owner.type_name() != GROUP && owner.declared.is_some();
    due.allow_destroy();
    due.risks.extend(
        others
            .iter()
            .map(|rule| Risk::Rest(format!("change {rule} of {}", owner.label))),
    );
}

/// Gives the new groups the place that the old ones had in inline rules and in groups that this stack does not manage.
fn follow_peers(
    migration: &mut Migration,
    scope: &Scope,
    doomed: &[Doomed],
    new: &[&Resource],
) -> Result<()> {
    const WHY: &str = "The peer must admit the new group before any holder depends on it.";
    let stack = migration.context().stack;
    let successors: BTreeSet<_> = doomed
        .iter()
        .flat_map(|one| &one.holders)
        .flat_map(|(_, next)| next.clone())
        .chain(new.iter().map(|group| symbol_for(&group.label)))
        .collect();
    let context = migration.context();
    for peer in stack
        .of_type(GROUP)
        .filter(|peer| context.action(peer) == Action::Update)
    {
        let wanted = Direction::BOTH.into_iter().flat_map(|direction| {
            inline_rules(
                stack,
                peer.id(),
                direction,
                &peer.arguments()[direction.name()],
            )
            .known
        });
        for (rule, description) in wanted.filter(|(rule, _)| successors.contains(rule.peer.text()))
        {
            add_rule(migration, scope, &rule, &description, WHY)?;
        }
    }
    for one in doomed {
        let foreign = one.naming.iter().filter(|rule| {
            stack.owner_of(&rule.group).is_none() && migration.context().rule_owner(rule).is_none()
        });
        for rule in foreign.collect::<Vec<_>>() {
            for group in one
                .holders
                .iter()
                .flat_map(|(_, next)| next)
                .collect::<BTreeSet<_>>()
            {
                add_rule(
                    migration,
                    scope,
                    &GroupRule {
                        peer: Peer::Group(group.clone()),
                        ..rule.clone()
                    },
                    "",
                    WHY,
                )?;
            }
        }
    }
    Ok(())
}
