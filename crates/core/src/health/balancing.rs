//! Target groups, and the balancers in front of them.

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::inventory::all_of;
use driftscope_model::text::{count, listed};
use driftscope_model::{Read, Reader};
use driftscope_terraform::{Resource, Stack};

use super::{Condition, Health};
use crate::resources::actions::serving;
use crate::topology;
use crate::views::{Balancer, InAws, LiveTarget};

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Serving,
    Starting,
    Failing,
    Leaving,
    /// No listener uses its group, or the group has no health check.
    Unchecked,
}

fn standing(target: LiveTarget) -> Standing {
    match (target.state(), target.reason()) {
        ("healthy", _) => Standing::Serving,
        ("initial", _) => Standing::Starting,
        ("draining", _) | ("unused", Some("Target.NotRegistered")) => Standing::Leaving,
        ("unhealthy" | "unhealthy.draining", _)
        | ("unused", Some("Target.InvalidState" | "Target.IpUnusable")) => Standing::Failing,
        _ => Standing::Unchecked,
    }
}

/// The targets, grouped by what AWS says of them.
fn complaints(targets: &[LiveTarget]) -> String {
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for target in targets {
        let reason = match (target.reason_in_words(), target.reason()) {
            (Some(words), Some(code)) => format!("{words} ({code})"),
            (words, code) => words.or(code).unwrap_or(target.state()).to_owned(),
        };
        by_reason.entry(reason).or_default().push(target.id());
    }
    let told = by_reason.into_iter();
    told.map(|(reason, ids)| format!("; {}: {reason}", listed(ids)))
        .collect()
}

fn of_group(reader: &Reader, group: &str) -> Read<Option<Health>> {
    let targets = LiveTarget::under(reader, group)?;
    let those = |wanted: Standing| -> Vec<_> {
        let all = targets.iter().copied();
        all.filter(|it| standing(*it) == wanted).collect()
    };
    let (starting, failing) = (those(Standing::Starting), those(Standing::Failing));
    let well = those(Standing::Serving).len();
    let total = well + starting.len() + failing.len();
    if total == 0 {
        // An empty group that gets no traffic is a spare.
        let forwarders = topology::forwarders(reader, group)?;
        let is_used = forwarders
            .iter()
            .flat_map(|it| serving(it.actions()))
            .any(|arn| arn == group);
        let is_empty = is_used && those(Standing::Unchecked).is_empty();
        return Ok(is_empty.then(|| Condition::Down.because("it gets traffic and has no target")));
    }
    let condition = match well {
        0 if failing.is_empty() => Condition::Degraded,
        _ => Condition::by_count(well, well + failing.len()),
    };
    Ok(Some(condition.because(format!(
        "{well} of {} healthy{}",
        count(total, "target"),
        complaints(&[failing, starting].concat())
    ))))
}

pub(super) fn target_group(reader: &Reader, _: &Stack, group: &Resource) -> Read<Option<Health>> {
    of_group(reader, group.id())
}

pub(super) fn balancer(reader: &Reader, _: &Stack, resource: &Resource) -> Read<Option<Health>> {
    let Some(balancer) = Balancer::get(reader, resource.id())? else {
        return Ok(None);
    };
    let own = match balancer.state() {
        "failed" => Some(Condition::Down),
        "active_impaired" => Some(Condition::Degraded),
        _ => None,
    };
    let forwarders = topology::routing_of(reader, balancer.id())?;
    let groups: BTreeSet<_> = forwarders
        .iter()
        .flat_map(|it| serving(it.actions()))
        .collect();
    let healths = all_of(groups.iter().map(|group| of_group(reader, group)))?;
    let known = groups.iter().zip(&healths);
    let known: Vec<_> = known
        .filter_map(|(group, health)| Some((*group, health.as_ref()?.status)))
        .collect();
    let ailing: Vec<_> = (known.iter().copied())
        .filter(|(_, condition)| *condition > Condition::Healthy)
        .collect();
    let down = ailing.iter().filter(|(_, it)| *it == Condition::Down);
    let inherited = match down.count() {
        _ if ailing.is_empty() => Condition::Healthy,
        all if all == groups.len() => Condition::Down,
        _ => Condition::Degraded,
    };
    let told = ailing.iter().map(|(group, condition)| {
        let name = topology::named(reader, group);
        format!("its target group {name} is {}", condition.name())
    });
    Ok(match own {
        Some(own) => {
            let reason = balancer.state_reason().map(|it| format!(": {it}"));
            let detail = format!("it is {}{}", balancer.state(), reason.unwrap_or_default());
            Some(own.max(inherited).because(detail))
        }
        None if !ailing.is_empty() => Some(Health {
            owed_to: ailing
                .iter()
                .map(|(group, _)| (*group).to_owned())
                .collect(),
            ..inherited.because(listed(told))
        }),
        None if known.is_empty() => None,
        None => Some(inherited.because(format!(
            "{} of {} healthy",
            known.len(),
            count(groups.len(), "target group")
        ))),
    })
}
