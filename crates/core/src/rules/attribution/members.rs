//! Routes, entries of a network ACL, targets and listener rules: each is known by a key within its parent.

use driftscope_model::Value;
use driftscope_model::network::{canonical_protocol, canonical_range};
use driftscope_model::trail::field;

use super::event::{Event, each, holds, is_same};
use super::verdict::Bearing;
use crate::resources::route::TARGETS;

/// The bearing of a call on the right key. `live` is null when the member has gone.
fn on_member(event: &Event, live: &Value, is_as_now: impl FnOnce() -> bool) -> Bearing {
    if event.removes() {
        Bearing::Made.or_contradicts(|| live.is_null())
    } else if event.action().starts_with("Create") {
        Bearing::Made.or_contradicts(|| !live.is_null() && is_as_now())
    } else {
        Bearing::Sets.or_contradicts(|| !live.is_null() && is_as_now())
    }
}

pub fn route(event: &Event, destination: &str, live: &Value) -> Bearing {
    let names = [
        "destinationCidrBlock",
        "destinationIpv6CidrBlock",
        "destinationPrefixListId",
    ];
    let given = names.iter().find_map(|name| event.given(name).scalar());
    match given {
        None => Bearing::Might,
        Some(other) if canonical_range(&other) != destination => Bearing::Unrelated,
        Some(_) => on_member(event, live, || {
            let mut targets = TARGETS.iter().map(|name| &live[*name]);
            targets.any(|target| !target.is_blank() && event.holds(target))
                || event.given("localTarget").is_true() && live["gateway_id"].text() == "local"
        }),
    }
}

pub fn acl_entry(event: &Event, direction: &str, number: &str, live: &Value) -> Bearing {
    let given = event.given("ruleNumber").scalar();
    if given.as_deref() != Some(number)
        || event.given("egress").is_true() != (direction == "egress")
    {
        return Bearing::Unrelated;
    }
    on_member(event, live, || {
        let protocol = &live["protocol"];
        let name = canonical_protocol(&protocol.to_string());
        let has_ports = matches!(name.as_str(), "tcp" | "udp");
        let is_port = |end, own| is_same(field(event.given("portRange"), end), &live[own]);
        let mut texts = ["action", "cidr_block", "ipv6_cidr_block"].iter();
        texts.all(|name| live[*name].is_blank() || event.holds(&live[*name]))
            && (event.holds(protocol) || event.holds(&name.into()))
            && (!has_ports || is_port("from", "from_port") && is_port("to", "to_port"))
    })
}

/// Registering and deregistering both succeed when there is nothing to do.
pub fn target(event: &Event, id: &Value, port: &Value, live: &Value) -> Bearing {
    let is_it = |target: &Value| {
        let given = field(target, "port");
        is_same(field(target, "id"), id) && (given.is_null() || port.is_blank() || given.same(port))
    };
    if each(event.given("targets")).iter().any(is_it) {
        Bearing::Sets.or_contradicts(|| event.removes() == live.is_null())
    } else {
        Bearing::Unrelated
    }
}

pub fn listener_rule(event: &Event, live: &Value) -> Bearing {
    let created = &event.record["reply"]["rules"];
    if holds(created, &live["id"]) {
        Bearing::Made
    } else if created.is_null() && is_same(event.given("priority"), &live["priority"]) {
        Bearing::Sets
    } else {
        Bearing::Unrelated
    }
}
