//! How live objects hang together: who holds a group, what traffic is allowed, what is around a resource. No I/O.

pub mod belongings;
pub mod flows;
pub mod graph;
pub mod holders;
pub mod unmanaged;

use std::net::IpAddr;

use driftscope_model::call::GroupRef;
use driftscope_model::inventory::all_of;
use driftscope_model::{By, GroupRule, Kind, Peer, Read, Reader, Value};
use driftscope_terraform::{Resource, Stack};

use crate::views::{
    Forwarder, InAws, Interface, LiveRule, Object, RulePeer, SecurityGroup, TargetGroup,
};

pub fn live_rules(reader: &Reader, group: &str) -> Read<Vec<LiveRule>> {
    Ok(reader
        .list(Kind::Rules, group)?
        .iter()
        .filter_map(LiveRule::of)
        .collect())
}

/// The rule as AWS has it, if it does.
pub fn live_rule(reader: &Reader, rule: &GroupRule) -> Read<Option<LiveRule>> {
    Ok(live_rules(reader, &rule.group)?
        .into_iter()
        .find(|live| live.rule == *rule))
}

/// The account of another's group, as some rule at hand names it. It causes no read.
pub fn peer_account(reader: &Reader, peer: &Peer) -> Option<String> {
    let Peer::Group(group) = peer else {
        return None;
    };
    if SecurityGroup::peek(reader, group).is_some() {
        return None;
    }
    let lists = reader
        .inventory
        .table(reader.scope, Kind::Rules)?
        .items
        .values();
    let peers = lists.flat_map(Value::items).map(RulePeer);
    let mut naming = peers.filter(|peer| peer.referenced_security_group_id() == group);
    naming.find_map(RulePeer::peer_account).map(str::to_owned)
}

/// The rules of other groups in its VPC that name the group.
pub fn rules_naming(reader: &Reader, group: &str) -> Read<Vec<LiveRule>> {
    let Some(own) = SecurityGroup::get(reader, group)? else {
        return Ok(Vec::new());
    };
    let neighbours = SecurityGroup::find(reader, By::Vpc, own.vpc_id())?.into_iter();
    let naming =
        neighbours.filter(|other| other.id() != own.id() && other.named_groups().contains(&group));
    let mut rules = all_of(naming.map(|other| live_rules(reader, other.id())))?.concat();
    rules.retain(|live| live.rule.peer.is_group(group));
    Ok(rules)
}

/// A balancer's listeners, each followed by its rules.
pub fn routing_of<'a>(reader: &Reader<'a>, balancer: &str) -> Read<Vec<Forwarder<'a>>> {
    let with_rules = |listener: &'a Value| {
        let mut all = vec![Forwarder(listener)];
        // Only application balancers have rules.
        if balancer.contains("/app/") {
            all.extend(
                reader
                    .list(Kind::ListenerRules, all[0].id())?
                    .iter()
                    // The default rule is the listener's own action.
                    .filter(|rule| !Object(rule).is_default())
                    .map(Forwarder),
            );
        }
        Ok(all)
    };
    Ok(all_of(
        reader
            .list(Kind::Listeners, balancer)?
            .iter()
            .map(with_rules),
    )?
    .concat())
}

/// The listeners and rules that forward to the target group, even with weight 0.
pub fn forwarders<'a>(reader: &Reader<'a>, group: &str) -> Read<Vec<Forwarder<'a>>> {
    let balancers = TargetGroup::get(reader, group)?
        .map(TargetGroup::balancers)
        .unwrap_or_default();
    let mut all = all_of(
        balancers
            .into_iter()
            .map(|balancer| routing_of(reader, balancer)),
    )?
    .concat();
    all.retain(|forwarder| {
        forwarder
            .target_groups()
            .iter()
            .any(|(arn, _)| *arn == group)
    });
    Ok(all)
}

/// The id of what answers for a target. For an address in the group's VPC, that is its instance or else its interface.
pub fn behind_target<'a>(reader: &Reader<'a>, group: &str, target: &'a str) -> Read<&'a str> {
    let Ok(address) = target.parse::<IpAddr>() else {
        return Ok(target);
    };
    let vpc = TargetGroup::get(reader, group)?.map_or("", TargetGroup::vpc_id);
    let mut interfaces = Interface::find(reader, By::Vpc, vpc)?.into_iter();
    Ok(
        match interfaces.find(|interface| interface.addresses().contains(&address)) {
            Some(interface) => interface.instance_id().unwrap_or(interface.id()),
            None => target,
        },
    )
}

/// "edge (sg-…)" for an id whose name is at hand. It causes no read.
pub fn named(reader: &Reader, id: &str) -> String {
    let kinds = [
        Kind::Group,
        Kind::Instance,
        Kind::Subnet,
        Kind::Vpc,
        Kind::Volume,
        Kind::TargetGroup,
        Kind::Balancer,
    ];
    let object = kinds.into_iter().find_map(|kind| reader.peek(kind, id));
    match object.and_then(|object| Object(object).label()) {
        Some(name) if id.starts_with("arn:") => name.to_owned(),
        Some(name) if GroupRef::of(id).is_planned() => format!("{name} (new)"),
        Some(name) => format!("{name} ({id})"),
        None => id.to_owned(),
    }
}

fn with_each_id(text: &str, name: impl Fn(&str) -> String) -> String {
    static ID: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"arn:[\w:/.-]+|\$SG_\w+_ID|\(?\b(sg|i|subnet|vpc|vol)-[0-9a-f]{8,17}\b")
            .expect("a valid pattern")
    });
    ID.replace_all(text, |id: &regex::Captures| name(&id[0]))
        .into_owned()
}

/// Gives every id in a text its name.
pub fn with_names(reader: &Reader, text: &str) -> String {
    with_each_id(text, |id| named(reader, id))
}

fn generated_name(resource: &Resource) -> Option<&str> {
    let state = resource.state();
    state["name_prefix"]
        .some_text()
        .and(state["name"].some_text())
}

/// Puts the Terraform address in place of each generated name that stands before an id.
pub fn replace_generated_names<'t>(stack: &Stack, texts: impl Iterator<Item = &'t mut String>) {
    let named = |it: &Resource| {
        Some((
            format!("{} (", generated_name(it)?),
            format!("{} (", it.label),
        ))
    };
    let names: Vec<_> = stack.resources.iter().filter_map(named).collect();
    for text in texts {
        for (name, address) in &names {
            if text.contains(name) {
                *text = text.replace(name, address);
            }
        }
    }
}

/// Like [`with_names`], but with the Terraform address for a name that was generated, since those all look alike.
pub fn with_own_names(reader: &Reader, stack: &Stack, text: &str) -> String {
    with_each_id(text, |id| {
        match stack.owner_of(id).filter(|it| generated_name(it).is_some()) {
            Some(owner) if id.starts_with("arn:") => owner.label.clone(),
            Some(owner) => format!("{} ({id})", owner.label),
            None => named(reader, id),
        }
    })
}
