//! Takes holders from doomed groups to their successors, phase by phase.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use driftscope_model::call::{GroupRef, symbol_for};
use driftscope_model::{By, Direction, GroupRule, Peer, Scope};
use driftscope_terraform::{Action, Resource};

use super::Migration;
use super::group_rules::{add_rule, remove_rule, rules_in};
use super::groups::{Doomed, parts_of};
use super::new_groups::{self, GROUP};
use crate::fix::change::{Change, Group};
use crate::fix::consent::Risk;
use crate::fix::regroup::{self, Move};
use crate::fix::rehearsal;
use crate::fix::step::Vacancy;
use crate::resources::security_group::inline_rules;
use crate::topology::{self, holders};
use crate::views::{Object, SecurityGroup};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// The new group can exist beside the old and no other group names the old, so holders move straight across.
    Direct,
    /// Holders wait on a temporary copy, the bridge, while Terraform swaps the group and its peers' rules.
    ViaBridge,
}

/// Where a holder stands.
#[derive(Clone, Copy)]
enum Station {
    Old,
    Bridge,
    New,
}

/// The doomed groups of one scope. They are swapped together, since they may share holders and name each other.
struct Swap<'s, 'a> {
    migration: &'s mut Migration<'a>,
    scope: &'s Scope,
    doomed: &'s [Doomed<'a>],
    /// The groups that Terraform has to create for it.
    new: Vec<&'a Resource>,
}

pub(super) fn run<'a>(
    migration: &mut Migration<'a>,
    scope: &Scope,
    doomed: &[Doomed<'a>],
) -> Result<()> {
    let needed: BTreeSet<_> = doomed.iter().flat_map(Doomed::successors).collect();
    let is_new = |group: &&Resource| {
        let is_doomed = doomed.iter().any(|one| one.group.label == group.label);
        needed.contains(&symbol_for(&group.label))
            || is_doomed && migration.action(group).replaces()
    };
    let new = migration
        .context()
        .stack
        .of_type(GROUP)
        .filter(is_new)
        .collect();
    let mut swap = Swap {
        migration,
        scope,
        doomed,
        new,
    };
    match swap.route() {
        Route::Direct => {
            swap.release_old()?;
            swap.create_successors(Route::Direct)?;
            swap.admit_successors()?;
            swap.move_holders(Station::Old, Station::New)
        }
        Route::ViaBridge => {
            swap.build_bridges()?;
            swap.move_holders(Station::Old, Station::Bridge)?;
            swap.release_old()?;
            swap.create_successors(Route::ViaBridge)?;
            swap.admit_successors()?;
            swap.move_holders(Station::Bridge, Station::New)?;
            swap.remove_bridges()
        }
    }
}

impl Doomed<'_> {
    fn successors(&self) -> BTreeSet<&String> {
        self.holders.values().flatten().collect()
    }

    fn as_it_is(&self) -> Group {
        let stored = SecurityGroup(self.group.state());
        Group {
            id: stored.id().to_owned(),
            name: stored.name().to_owned(),
            vpc: stored.vpc_id().to_owned(),
        }
    }

    fn bridge(&self) -> Group {
        let name = format!(
            "driftscope-bridge-{}",
            self.group.id().trim_start_matches("sg-")
        );
        Group {
            id: symbol_for(&name),
            name,
            ..self.as_it_is()
        }
    }

    /// The groups that a holder with these successors has in this one's place.
    fn groups_at(&self, station: Station, successors: &[String]) -> Vec<String> {
        match station {
            Station::Old => vec![self.group.id().to_owned()],
            Station::Bridge => vec![self.bridge().id],
            Station::New => successors.to_vec(),
        }
    }
}

impl<'s, 'a> Swap<'s, 'a> {
    /// The doomed groups that have holders. Only they need a bridge.
    fn held(&self) -> impl Iterator<Item = &'s Doomed<'a>> + use<'s, 'a> {
        self.doomed.iter().filter(|one| !one.holders.is_empty())
    }

    /// Whether a successor needs its address or its name.
    fn is_in_the_way(&self, one: &Doomed) -> bool {
        let name = Object(one.group.state()).name();
        self.new
            .iter()
            .any(|group| group.label == one.group.label || Object(&group.wanted()).name() == name)
    }

    fn route(&self) -> Route {
        let stack = self.migration.context().stack;
        let needs_bridge = |one: &Doomed| {
            // A rule or attachment that moves to the new group under its old address leaves the old group as it does so.
            let takes_parts_along =
                parts_of(stack, one.group).any(|part| self.migration.action(part).replaces());
            self.is_in_the_way(one) || !one.naming.is_empty() || takes_parts_along
        };
        if self.held().any(needs_bridge) {
            Route::ViaBridge
        } else {
            Route::Direct
        }
    }

    fn write(&mut self, change: Change, why: &str) -> Result<()> {
        self.migration
            .draft
            .write(self.scope, change, why)
            .map(drop)
    }

    fn rules_naming(&self, group: &str) -> Result<Vec<GroupRule>> {
        let naming = topology::rules_naming(&self.migration.draft.reader(self.scope), group)?;
        Ok(naming.into_iter().map(|live| live.rule).collect())
    }

    /// The rule with each bridge in the place of its group.
    fn bridged(&self, rule: &GroupRule) -> GroupRule {
        let mut copy = rule.clone();
        for one in self.held() {
            if rule.group == one.group.id() {
                copy.group = one.bridge().id;
            }
            if rule.peer.is_group(one.group.id()) {
                copy.peer = Peer::Group(one.bridge().id);
            }
        }
        copy
    }

    fn build_bridges(&mut self) -> Result<()> {
        for one in self.held() {
            self.write(
                Change::CreateGroup(one.bridge()),
                "The holders wait on this copy while Terraform swaps the group.",
            )?;
        }
        for one in self.held() {
            let own =
                topology::live_rules(&self.migration.draft.reader(self.scope), one.group.id())?;
            let is_a_peers = |rule: &&GroupRule| {
                self.doomed
                    .iter()
                    .all(|other| other.group.id() != rule.group)
            };
            let rules = own
                .iter()
                .map(|live| &live.rule)
                .chain(one.naming.iter().filter(is_a_peers));
            let copies: Vec<_> = rules.map(|rule| self.bridged(rule)).collect();
            let default = rehearsal::default_egress(&one.bridge().id);
            if !copies.contains(&default) {
                let why = "EC2 gives a new group this rule, which the old group does not have.";
                remove_rule(self.migration, self.scope, &default, why)?;
            }
            for rule in &copies {
                add_rule(
                    self.migration,
                    self.scope,
                    rule,
                    "",
                    "The bridge must carry all that the old group does.",
                )?;
            }
        }
        Ok(())
    }

    /// One move for each holder, however many of the doomed groups it has.
    fn move_holders(&mut self, from: Station, to: Station) -> Result<()> {
        let mut moves = BTreeMap::new();
        for one in self.held() {
            for left in one.groups_at(from, &[]) {
                // The rehearsal has the holders as the earlier steps left them.
                for holding in
                    holders::holdings(&self.migration.draft.reader(self.scope), By::Group, &left)?
                {
                    let Some(successors) = one.holders.get(&holding.holder) else {
                        continue;
                    };
                    let moved = moves.entry(holding.holder.clone()).or_insert(Move {
                        holding,
                        add: Vec::new(),
                        remove: Vec::new(),
                    });
                    moved.remove.push(left.clone());
                    for group in one.groups_at(to, successors) {
                        if !moved.add.contains(&group) {
                            moved.add.push(group);
                        }
                    }
                }
            }
        }
        let moves: Vec<_> = moves.into_values().collect();
        regroup::draft(&mut self.migration.draft, self.scope, &moves, &[])
    }

    /// Revokes the rules that name the old groups, and deletes those of them that are in their successors' way.
    fn release_old(&mut self) -> Result<()> {
        const WHY: &str =
            "A group cannot be deleted while a rule names it, and by now nothing is in it.";
        let context = self.migration.context();
        for one in self.doomed {
            for rule in self.rules_naming(one.group.id())? {
                let is_a_bridges = GroupRef::of(&rule.group).is_planned();
                if !one.naming.contains(&rule) && !is_a_bridges {
                    continue;
                }
                if let Some(step) = remove_rule(self.migration, self.scope, &rule, WHY)? {
                    step.vacancies.insert(one.vacancy.clone());
                }
                if let Some(owner) = context
                    .rule_owner(&rule)
                    .or_else(|| context.stack.owner_of(&rule.group))
                {
                    self.route_peer(owner);
                }
            }
        }
        for one in self.doomed {
            if self.is_in_the_way(one) {
                self.write(
                    Change::DeleteGroup(one.as_it_is()),
                    "The plan deletes it, and its successor needs its name or its address.",
                )?;
            }
        }
        Ok(())
    }

    /// Routes the owner of a rule that names a doomed group. Its other rules are no part of the route.
    fn route_peer(&mut self, owner: &Resource) {
        let context = self.migration.context();
        let is_swapped = |peer: &str| {
            let names_it = |one: &Doomed| {
                one.group.id() == peer || one.successors().contains(&peer.to_owned())
            };
            GroupRef::of(peer).is_planned() || self.doomed.iter().any(names_it)
        };
        let mut others = BTreeSet::new();
        if let Some(change) = context.change(owner)
            && change.action == Action::Update
            && owner.type_name() == GROUP
        {
            others = &rules_in(context, owner, &change.before)
                ^ &rules_in(context, owner, &owner.wanted());
            others.retain(|rule| !is_swapped(rule.peer.text()));
        }
        let due = self.migration.route_for(
            owner,
            &["ingress", "egress", "referenced_security_group_id"],
        );
        // Terraform finds the rule gone, and so creates it anew where it would have updated or replaced it.
        due.expected.creates |= owner.type_name() != GROUP && owner.declared.is_some();
        due.allow_destroy();
        for rule in others {
            due.risks
                .push(Risk::Rest(format!("change {rule} of {}", owner.label)));
        }
    }

    fn create_successors(&mut self, route: Route) -> Result<()> {
        if !self.new.is_empty() {
            new_groups::create(self.migration, self.scope, &self.new, route)?;
        }
        let holders: BTreeSet<_> = self
            .doomed
            .iter()
            .flat_map(|one| one.holders.keys())
            .collect();
        let attachments: Vec<_> = holders
            .into_iter()
            .flat_map(|holder| self.migration.new_attachments(holder))
            .collect();
        if !attachments.is_empty() {
            new_groups::attach(self.migration, &attachments, route)?;
        }
        Ok(())
    }

    /// Gives the new groups the place that the old ones had in inline rules and in groups that this stack does not manage.
    fn admit_successors(&mut self) -> Result<()> {
        const WHY: &str = "The peer must admit the new group before any holder depends on it.";
        let context = self.migration.context();
        let stack = context.stack;
        let mut successors: BTreeSet<_> = self
            .doomed
            .iter()
            .flat_map(Doomed::successors)
            .cloned()
            .collect();
        successors.extend(self.new.iter().map(|group| symbol_for(&group.label)));
        for peer in stack
            .of_type(GROUP)
            .filter(|peer| context.action(peer) == Action::Update)
        {
            for direction in Direction::BOTH {
                let wanted = inline_rules(
                    stack,
                    peer.id(),
                    direction,
                    &peer.arguments()[direction.name()],
                );
                for (rule, description) in wanted.known {
                    if successors.contains(rule.peer.text()) {
                        add_rule(self.migration, self.scope, &rule, &description, WHY)?;
                    }
                }
            }
        }
        for one in self.doomed {
            let is_foreign = |rule: &&GroupRule| {
                stack.owner_of(&rule.group).is_none() && context.rule_owner(rule).is_none()
            };
            for rule in one.naming.iter().filter(is_foreign) {
                for group in one.successors() {
                    let rule = GroupRule {
                        peer: Peer::Group(group.clone()),
                        ..rule.clone()
                    };
                    add_rule(self.migration, self.scope, &rule, "", WHY)?;
                }
            }
        }
        Ok(())
    }

    fn remove_bridges(&mut self) -> Result<()> {
        for one in self.held() {
            let vacancy = Vacancy {
                scope: self.scope.clone(),
                group: one.bridge().id,
                except: BTreeSet::new(),
            };
            for rule in self.rules_naming(&vacancy.group)? {
                if let Some(step) = remove_rule(
                    self.migration,
                    self.scope,
                    &rule,
                    "Nothing is in the bridge any more.",
                )? {
                    step.vacancies.insert(vacancy.clone());
                }
            }
        }
        for one in self.held() {
            self.write(
                Change::DeleteGroup(one.bridge()),
                "Nothing uses the bridge any more.",
            )?;
        }
        Ok(())
    }
}
