//! Changes the groups of many holders without a gap: attach everywhere, detach from one and watch, then the rest.
//!
//! Groups only ever allow. So while attaching, all that was allowed before still is; and while detaching, all that will
//! be allowed afterwards already is.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use driftscope_model::inventory::all_of;
use driftscope_model::text::{listed, shell_word};
use driftscope_model::{By, GroupRule, Kind, Peer, Read, Reader, Scope, Target, Value};

use super::change::{Change, Membership};
use super::consent::Risk;
use super::{Draft, Operation, Step};
use crate::resources::lb_target_group_attachment::is_healthy;
use crate::topology::flows::{Endpoint, Flow, Network};
use crate::topology::graph::owner_of_holding;
use crate::topology::holders::{self, Holding};
use crate::topology::{self, with_names};

/// AWS's default quota. An interface that already has more shows that the account's is higher.
const GROUPS_PER_INTERFACE: usize = 5;
const LONGEST_SOAK: i64 = 120;

pub struct Move {
    pub holding: Holding,
    pub add: Vec<String>,
    pub remove: Vec<String>,
}

/// The traffic before and after a set of moves.
pub struct Outlook {
    pub before: Network,
    pub after: Network,
    traced: BTreeSet<String>,
}

fn node(holding: &Holding) -> Endpoint {
    let groups = holding
        .interfaces
        .iter()
        .flat_map(|interface| interface["security_groups"].texts())
        .map(str::to_owned);
    Endpoint {
        groups: groups.collect(),
        addresses: holding
            .interfaces
            .iter()
            .flat_map(topology::addresses_of)
            .collect(),
    }
}

impl Outlook {
    pub fn new(reader: &Reader, moves: &[Move]) -> Read<Self> {
        let traced: BTreeSet<_> = moves
            .iter()
            .flat_map(|moved| moved.add.iter().chain(&moved.remove))
            .cloned()
            .collect();
        let naming = all_of(
            traced
                .iter()
                .map(|group| topology::rules_naming(reader, group)),
        )?
        .concat();
        let involved: BTreeSet<_> = traced
            .iter()
            .chain(naming.iter().map(|(rule, _)| &rule.group))
            .collect();
        let mut before = Network::default();
        for (group, holdings) in involved.iter().zip(all_of(
            involved
                .iter()
                .map(|group| holders::holdings(reader, By::Group, group)),
        )?) {
            before.nodes.extend(
                holdings
                    .iter()
                    .map(|holding| (holding.describe(), node(holding))),
            );
            // A peer with no members today may have some tomorrow, and its rule would then be broken.
            if holdings.is_empty() && !traced.contains(*group) {
                before.nodes.insert(
                    format!("future members of {group}"),
                    Endpoint {
                        groups: [(*group).clone()].into(),
                        addresses: Vec::new(),
                    },
                );
            }
        }
        before.nodes.extend(
            moves
                .iter()
                .map(|moved| (moved.holding.describe(), node(&moved.holding))),
        );
        let groups: BTreeSet<_> = before
            .nodes
            .values()
            .flat_map(|node| &node.groups)
            .chain(&traced)
            .collect();
        before.rules = all_of(
            groups
                .into_iter()
                .map(|group| topology::rules_of(reader, group)),
        )?
        .into_iter()
        .flatten()
        .map(|(rule, _)| rule)
        .collect();
        let mut after = before.clone();
        for moved in moves {
            after
                .nodes
                .entry(moved.holding.describe())
                .and_modify(|node| {
                    node.groups.extend(moved.add.iter().cloned());
                    node.groups.retain(|group| !moved.remove.contains(group));
                });
        }
        Ok(Self {
            before,
            after,
            traced,
        })
    }

    pub fn lost(&self) -> Vec<Flow> {
        self.before.beyond(&self.after, &self.traced)
    }

    fn gained(&self) -> Vec<Flow> {
        self.after.beyond(&self.before, &self.traced)
    }
}

/// One line for each rule, with the holders that it concerns.
fn describe(reader: &Reader, flows: &[Flow]) -> Vec<String> {
    let rules: BTreeSet<_> = flows.iter().map(|flow| &flow.rule).collect();
    let line = |rule: &GroupRule| {
        let nodes: BTreeSet<_> = flows
            .iter()
            .filter(|flow| flow.rule == *rule)
            .map(|flow| &flow.node)
            .collect();
        let data = topology::rules_of(reader, &rule.group)
            .unwrap_or_default()
            .into_iter()
            .find(|(live, _)| live == rule);
        let id = data
            .and_then(|(_, data)| {
                data["id"]
                    .some_text()
                    .filter(|id| id.starts_with("sgr-"))
                    .map(|id| format!(" {id}"))
            })
            .unwrap_or_default();
        with_names(
            reader,
            &format!(
                "{} {rule} at {}, by the rule{id} of {}",
                rule.direction.name(),
                listed(nodes),
                rule.group
            ),
        )
    };
    rules.into_iter().map(line).collect()
}

/// The healthy targets that depend on the holder's groups, and how long their health checks take to notice a failure.
fn health_signal(reader: &Reader, holding: &Holding) -> Read<(Vec<Target>, u64)> {
    if holding.holder.kind.service() == "elasticache" {
        return Ok(Default::default());
    }
    let vpc = &holding.interfaces[0]["vpc_id"];
    let is_balancer = holding.holder.kind == Kind::Balancer;
    let groups = reader.all(Kind::TargetGroup)?.into_iter().filter(|group| {
        if is_balancer {
            group["balancers"].has(&holding.owner)
        } else {
            group["vpc_id"] == *vpc
        }
    });
    let (mut targets, mut seconds) = (Vec::new(), 0);
    for (group, listed) in
        all_of(groups.map(|group| Ok((group, reader.list(Kind::Targets, group["id"].text())?))))?
    {
        let is_its = |target: &Value| {
            let id = target["id"].text();
            is_balancer || id == holding.owner || topology::has_address(&holding.interfaces[0], id)
        };
        for target in listed
            .iter()
            .filter(|target| is_healthy(target) && is_its(target))
        {
            let check = group["health_check"].block();
            seconds = seconds.max(
                check["interval"].int().unwrap_or(30)
                    * check["unhealthy_threshold"].int().unwrap_or(2),
            );
            targets.push(Target {
                group: group["id"].to_string(),
                id: target["id"].to_string(),
                port: target["port"].int(),
                zone: None,
            });
        }
    }
    Ok((targets, seconds.clamp(0, LONGEST_SOAK) as u64))
}

fn watch(
    draft: &mut Draft,
    scope: &Scope,
    (targets, seconds): (Vec<Target>, u64),
    title: String,
    why: &str,
) {
    let groups: BTreeSet<_> = targets.iter().map(|target| &target.group).collect();
    let looks = groups.into_iter().map(|group| {
        draft.command(
            scope,
            &format!(
                "elbv2 describe-target-health --target-group-arn {}",
                shell_word(group)
            ),
        )
    });
    let commands = (seconds > 0)
        .then(|| format!("sleep {seconds}"))
        .into_iter()
        .chain(looks)
        .collect();
    draft.push(Step {
        commands,
        ..Step::new(
            title,
            why,
            Operation::Watch {
                scope: scope.clone(),
                targets,
                seconds,
            },
        )
    });
}

fn check(moves: &[Move]) -> Result<()> {
    let held = |moved: &Move| node(&moved.holding).groups;
    let quota = moves
        .iter()
        .map(|moved| held(moved).len())
        .max()
        .unwrap_or(0)
        .max(GROUPS_PER_INTERFACE);
    for moved in moves {
        let name = moved.holding.describe();
        ensure!(
            moved.holding.changeable,
            "{name} belongs to a service that driftscope cannot change; change its groups there first"
        );
        let both: BTreeSet<_> = held(moved)
            .into_iter()
            .chain(moved.add.iter().cloned())
            .collect();
        ensure!(
            both.len() <= quota,
            "{name} has {} groups and no room for one more; free a place, or raise the quota",
            held(moved).len()
        );
    }
    Ok(())
}

/// `covering` are the rules that this same fix has just added: a flow that only they allowed is no loss.
pub fn draft(
    draft: &mut Draft,
    scope: &Scope,
    moves: &[Move],
    covering: &[GroupRule],
) -> Result<()> {
    check(moves)?;
    let reader = draft.reader(scope);
    let (outlook, signals) = (
        Outlook::new(&reader, moves),
        all_of(
            moves
                .iter()
                .map(|moved| health_signal(&reader, &moved.holding)),
        ),
    );
    let (mut outlook, signals) = (outlook?, signals?);
    let gained = outlook.gained();
    outlook.before.rules.retain(|rule| !covering.contains(rule));
    let lost = describe(&reader, &outlook.lost());
    let wider = describe(
        &reader,
        &gained
            .iter()
            .filter(|flow| flow.rule.opens_to_world())
            .cloned()
            .collect::<Vec<_>>(),
    );
    let gained = describe(&reader, &gained);
    let unmanaged = moves
        .iter()
        .filter(|moved| owner_of_holding(draft.context.stacks, &moved.holding).is_none());
    let mut risks: Vec<_> = unmanaged
        .map(|moved| Risk::Unmanaged(moved.holding.describe()))
        .chain(wider.into_iter().map(Risk::Wider))
        .collect();
    let membership = |moved: &Move, group: &String, beside: &[String]| Membership {
        holder: moved.holding.holder.clone(),
        name: moved.holding.describe(),
        group: group.clone(),
        beside: beside.to_vec(),
    };
    gained
        .iter()
        .for_each(|flow| draft.note(format!("Gained: {flow}.")));
    lost.iter()
        .for_each(|flow| draft.note(format!("Lost: {flow}.")));
    if outlook
        .before
        .rules
        .iter()
        .any(|rule| matches!(rule.peer, Peer::PrefixList(_)))
    {
        draft.note("Prefix lists are compared by id, not by their entries.");
    }

    for (moved, group) in moves
        .iter()
        .flat_map(|moved| moved.add.iter().map(move |group| (moved, group)))
    {
        if let Some(step) = draft.write(
            scope,
            Change::Attach(membership(moved, group, &moved.remove)),
            "Every holder gets its new group before any loses its old one.",
        )? {
            step.traffic = "Nothing is lost: what either group allows is allowed.".to_owned();
            step.risks = risks.clone();
        }
    }
    risks.extend(lost.iter().cloned().map(Risk::Downtime));
    // One that can show harm goes first, and a single server before a balancer.
    let mut order: Vec<_> = moves
        .iter()
        .zip(signals)
        .filter(|(moved, _)| !moved.remove.is_empty())
        .collect();
    order.sort_by_key(|(moved, (targets, _))| (targets.is_empty(), moved.holding.holder.kind));
    for (position, (moved, signal)) in order.iter().enumerate() {
        let why = if position == 0 {
            "One holder goes first, since detaching is when harm would show."
        } else {
            "The first holder has lost the group, so the rest follow."
        };
        for group in &moved.remove {
            if let Some(step) = draft.write(
                scope,
                Change::Detach(membership(moved, group, &moved.add)),
                why,
            )? {
                step.traffic = if lost.is_empty() {
                    "Nothing is lost: the groups that stay allow it all.".to_owned()
                } else {
                    format!("Lost: {}.", lost.join("; "))
                };
                (step.risks, step.cuts) = (risks.clone(), true);
            }
        }
        if signal.0.is_empty() {
            draft.note(format!(
                "No health signal for {}, so nothing waits on it.",
                moved.holding.describe()
            ));
        } else if position == 0 {
            watch(
                draft,
                scope,
                signal.clone(),
                format!("Watch the target health of {}", moved.holding.describe()),
                "If a healthy target fails, the run is rolled back.",
            );
        }
    }
    let later: BTreeSet<_> = order
        .iter()
        .skip(1)
        .flat_map(|(_, (targets, _))| targets.clone())
        .collect();
    if !later.is_empty() {
        watch(
            draft,
            scope,
            (later.into_iter().collect(), 0),
            "Check the target health of the rest".to_owned(),
            "If a healthy target has failed, the run is rolled back.",
        );
    }
    Ok(())
}
