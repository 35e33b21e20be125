//! Events in older snapshots, which kept only the names that a request mentioned.

use driftscope_model::{Kind, Value};
use driftscope_terraform::Resource;

use super::event::Event;
use super::verdict::Bearing;
use crate::compare::Row;
use crate::resources::elb_attributes;
use crate::resources::trail::TrailCalls;

/// What a request must mention to be about this rule: all of its peer, as well as its port.
const PEERS: [&str; 6] = [
    "cidr_ipv4",
    "cidr_ipv6",
    "prefix_list_id",
    "referenced_security_group_id",
    "source_security_group_id",
    "cidr_blocks",
];

pub fn has(event: &Event, term: &str) -> bool {
    event.record["terms"].has(&term.to_lowercase())
}

pub fn judge(event: &Event, resource: &Resource, row: Option<&Row>) -> Bearing {
    let is_gone = row.is_none_or(|row| row.actual().is_null());
    let is_keyed = row.is_none_or(|row| row.member.is_some() || row.attribute() == "tags");
    match mentions(event, resource, row) {
        Some(true) if event.is_terraform() && row.is_none_or(|row| row.pending.is_none()) => {
            Bearing::Contradicts
        }
        Some(true) if is_keyed && event.removes() && !is_gone => Bearing::Contradicts,
        Some(true) if is_keyed && row.is_some() && !event.removes() && is_gone => {
            Bearing::Contradicts
        }
        Some(true) => Bearing::Sets,
        Some(false) if is_keyed && !event.removes() => Bearing::Unrelated,
        Some(false) | None => Bearing::Might,
    }
}

fn squeezed(text: &str) -> String {
    let letters = text.chars().filter(char::is_ascii_alphanumeric);
    letters.collect::<String>().to_lowercase()
}

/// Whether the request plainly names the attribute or member. `None` when there is nothing to know it by.
fn mentions(event: &Event, resource: &Resource, row: Option<&Row>) -> Option<bool> {
    let details = |object: &Value, names: &[&str]| {
        let mut texts = Vec::new();
        for name in names.iter().chain(&PEERS) {
            object[*name].each_leaf("", &mut |_, leaf| texts.extend(leaf.scalar()));
        }
        texts.retain(|text| !matches!(text.as_str(), "" | "-1"));
        (!texts.is_empty()).then(|| texts.iter().all(|text| has(event, text)))
    };
    let calls = TrailCalls::of(resource);
    let Some(row) = row else {
        let is_named = has(event, resource.id());
        return is_named
            .then_some(true)
            .or(details(resource.state(), calls.named_by));
    };
    if let Some(member) = &row.member {
        let (wanted, live) = &**member;
        let data = if live.is_null() { wanted } else { live };
        let is_named = has(event, data["id"].text());
        return is_named
            .then_some(true)
            .or(details(data, calls.members_named_by));
    }
    let last = row.path.last().map_or("", String::as_str);
    if matches!(row.attribute(), "tags" | "parameter") {
        return Some(has(event, last));
    }
    let mut keys = [Kind::BalancerAttributes, Kind::TargetGroupAttributes]
        .into_iter()
        .filter_map(|kind| elb_attributes::key_for(kind, &row.label(), &Value::Null));
    let word = match row.attribute() {
        "vpc_security_group_ids" | "security_groups" | "security_group_ids" => "group".to_owned(),
        "default_action" | "action" | "condition" => squeezed(row.attribute()),
        _ => squeezed(
            last.trim_start_matches("volume_")
                .trim_start_matches("enable_"),
        ),
    };
    let is_field = |term: &&str| !term.starts_with("arn:") && !term.starts_with("replicationgroup");
    let mut fields = event.record["terms"].texts().filter(is_field);
    Some(keys.any(|key| has(event, &key)) || fields.any(|term| squeezed(term).contains(&word)))
}
