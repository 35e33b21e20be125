//! How live objects hang together: who holds a group, what traffic is allowed, what is around a resource. No I/O.

pub mod flows;
pub mod graph;
pub mod holders;
pub mod unmanaged;

use std::net::IpAddr;

use driftscope_model::call::is_symbol;
use driftscope_model::inventory::all_of;
use driftscope_model::{By, GroupRule, Kind, Read, Reader, Value};

use crate::resources::actions;

pub fn rules_of(reader: &Reader, group: &str) -> Read<Vec<(GroupRule, Value)>> {
    Ok(reader
        .list(Kind::Rules, group)?
        .iter()
        .filter_map(|data| Some((GroupRule::from_live(data)?, data.clone())))
        .collect())
}

/// The rules of other groups in its VPC that name the group.
pub fn rules_naming(reader: &Reader, group: &str) -> Read<Vec<(GroupRule, Value)>> {
    let Some(own) = reader.get(Kind::Group, group)? else {
        return Ok(Vec::new());
    };
    let neighbours = reader.find(Kind::Group, By::Vpc, own["vpc_id"].text())?;
    let naming = neighbours
        .into_iter()
        .filter(|other| other["id"] != own["id"] && other["named_groups"].has(group));
    let rules = all_of(naming.map(|other| rules_of(reader, other["id"].text())))?;
    Ok(rules
        .into_iter()
        .flatten()
        .filter(|(rule, _)| rule.peer.is_group(group))
        .collect())
}

/// A balancer's listeners and their rules, each with its actions.
pub fn routing_of<'a>(reader: &Reader<'a>, balancer: &str) -> Read<Vec<(&'a Value, &'a Value)>> {
    let with_rules = reader
        .list(Kind::Listeners, balancer)?
        .iter()
        .map(|listener| {
            let rules = if balancer.contains("/app/") {
                reader.list(Kind::ListenerRules, listener["id"].text())?
            } else {
                &[]
            };
            Ok([(listener, &listener["default_action"])]
                .into_iter()
                .chain(rules.iter().map(|rule| (rule, &rule["action"])))
                .collect::<Vec<_>>())
        });
    Ok(all_of(with_rules)?.concat())
}

/// The listeners and rules that forward to the target group, even with weight 0.
pub fn forwarders_to<'a>(reader: &Reader<'a>, group: &str) -> Read<Vec<&'a Value>> {
    let routing = all_of(
        reader.value(Kind::TargetGroup, group)?["balancers"]
            .texts()
            .map(|balancer| routing_of(reader, balancer)),
    )?;
    let forwards = |all: &Value| {
        actions::target_groups(all)
            .iter()
            .any(|(arn, _)| arn.text() == group)
    };
    Ok(routing
        .concat()
        .into_iter()
        .filter(|(_, all)| forwards(all))
        .map(|(forwarder, _)| forwarder)
        .collect())
}

/// Whether the interface has this private address, however it is spelled.
pub fn has_address(interface: &Value, address: &str) -> bool {
    address
        .parse::<IpAddr>()
        .is_ok_and(|wanted| addresses_of(interface).any(|own| own == wanted))
}

pub fn addresses_of(interface: &Value) -> impl Iterator<Item = IpAddr> {
    interface["private_ips"]
        .texts()
        .chain(interface["ipv6_addresses"].texts())
        .filter_map(|address| address.parse().ok())
}

/// The id of what answers for a target. For an address in the group's VPC, that is its instance or else its interface.
pub fn behind_target<'a>(reader: &Reader<'a>, group: &str, target: &'a str) -> Read<&'a str> {
    if target.parse::<IpAddr>().is_err() {
        return Ok(target);
    }
    let interfaces = reader.find(
        Kind::Interface,
        By::Vpc,
        reader.value(Kind::TargetGroup, group)?["vpc_id"].text(),
    )?;
    let interface = interfaces
        .into_iter()
        .find(|interface| has_address(interface, target));
    Ok(interface.map_or(target, |interface| {
        interface["instance_id"]
            .some_text()
            .unwrap_or(interface["id"].text())
    }))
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
    match object.and_then(|object| {
        object["name"]
            .some_text()
            .or(object["tags"]["Name"].some_text())
    }) {
        Some(name) if id.starts_with("arn:") => name.to_owned(),
        Some(name) if is_symbol(id) => format!("{name} (new)"),
        Some(name) => format!("{name} ({id})"),
        None => id.to_owned(),
    }
}

/// Gives every id in a text its name.
pub fn with_names(reader: &Reader, text: &str) -> String {
    static ID: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"arn:[\w:/.-]+|\$SG_\w+_ID|\(?\b(sg|i|subnet|vpc|vol)-[0-9a-f]{8,17}\b")
            .expect("a valid pattern")
    });
    ID.replace_all(text, |id: &regex::Captures| named(reader, &id[0]))
        .into_owned()
}
