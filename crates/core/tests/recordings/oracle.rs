//! Terraform as the judge: what its refresh saw move in a scenario, we see between state and reality, and the reverse.
//!
//! The lab writes `oracle.json` from `terraform plan -refresh-only` when it records the scenario.

use std::cell::RefCell;
use std::collections::BTreeSet;

use driftscope_core::compare::Status;
use driftscope_core::{Estate, ReadOptions, analysis};
use driftscope_terraform::{Resource, Stack};
use driftscope_testkit::{in_project, recording_names};
use serde_json::Value as Json;

use super::open;

/// The lab makes no plan for these, and so no refresh.
const WITHOUT_ORACLE: [&str; 5] = [
    "every-holder",
    "legacy-state",
    "night",
    "rotation",
    "whole-stack",
];
const GONE: &str = "(gone)";

/// An address and a top-level attribute.
pub type Moved = BTreeSet<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Excuse {
    /// Terraform repeats a standalone resource inside its parent. We report it once, on the standalone resource, so
    /// one of these types must name the parent.
    Echo(&'static [&'static str]),
    OnlyTerraform,
    OnlyWe,
}

use Excuse::{Echo, OnlyTerraform, OnlyWe};

const RULES: Excuse = Echo(&[
    "aws_security_group_rule",
    "aws_vpc_security_group_ingress_rule",
    "aws_vpc_security_group_egress_rule",
]);
const GROUP_ATTACHMENT: Excuse = Echo(&["aws_network_interface_sg_attachment"]);
const ADDRESS_USER: Excuse = Echo(&["aws_eip_association", "aws_nat_gateway", "aws_lb"]);

/// A type or an address, an attribute, and why the two may disagree on it.
const EXCEPTIONS: &[(&str, &str, Excuse)] = &[
    ("aws_security_group", "ingress", RULES),
    ("aws_security_group", "egress", RULES),
    ("aws_route_table", "route", Echo(&["aws_route"])),
    ("aws_subnet", "tags", Echo(&["aws_ec2_tag"])),
    (
        "aws_network_acl",
        "ingress",
        Echo(&["aws_network_acl_rule"]),
    ),
    ("aws_network_acl", "egress", Echo(&["aws_network_acl_rule"])),
    // A refresh turns the ICMP type and code of an entry that has none from null into 0.
    ("aws_network_acl.data[0]", "egress", OnlyTerraform),
    ("aws_network_acl.data[1]", "egress", OnlyTerraform),
    ("aws_network_acl.public", "egress", OnlyTerraform),
    (
        "aws_instance",
        "ebs_block_device",
        Echo(&["aws_volume_attachment"]),
    ),
    ("aws_instance", "vpc_security_group_ids", GROUP_ATTACHMENT),
    ("aws_network_interface", "security_groups", GROUP_ATTACHMENT),
    ("aws_eip", "instance", ADDRESS_USER),
    ("aws_eip", "network_interface", ADDRESS_USER),
    (
        "aws_internet_gateway",
        "vpc_id",
        Echo(&["aws_internet_gateway_attachment"]),
    ),
    // The echo of an attachment that Terraform has since destroyed.
    (
        "aws_instance.detached_from",
        "ebs_block_device",
        OnlyTerraform,
    ),
    // It is a whole security group, with the echo of its rules.
    ("output.group", "value", OnlyTerraform),
    // These follow from an attribute that is compared: `num_cache_clusters`, and `instance_state`.
    (
        "aws_elasticache_replication_group",
        "replicas_per_node_group",
        OnlyTerraform,
    ),
    ("aws_instance", "associate_public_ip_address", OnlyTerraform),
    // A protocol with no ports has them as -1 or as 0. Both mean the same rule.
    ("aws_security_group_rule", "from_port", OnlyTerraform),
    ("aws_security_group_rule", "to_port", OnlyTerraform),
    // The same target, which a refresh moves from `gateway_id` to `nat_gateway_id`.
    ("aws_route_table.nat_as_gateway", "route", OnlyTerraform),
    // A rule that has lost one of its ranges is gone for Terraform. We name the range.
    ("aws_security_group_rule", GONE, OnlyTerraform),
    ("aws_security_group_rule", "cidr_blocks", OnlyWe),
    // Members that nothing manages. Terraform has no such attribute.
    ("aws_lb_listener", "rule", OnlyWe),
    ("aws_lb_target_group", "target", OnlyWe),
    // The lab stamps a volume anew when it is resized.
    ("aws_ebs_volume", "create_time", OnlyTerraform),
    // Against the lab, the provider leaves these null.
    ("aws_nat_gateway", "network_interface_id", OnlyWe),
    ("aws_nat_gateway", "public_ip", OnlyWe),
    // A limit: these are not read, so an output that takes one can be stale unnoticed.
    ("aws_lb_target_group", "load_balancer_arns", OnlyTerraform),
    ("aws_eip", "private_dns", OnlyTerraform),
    (
        "aws_elasticache_replication_group",
        "node_group_configuration",
        OnlyTerraform,
    ),
    // Its resource's `count` was lowered and not applied. A refresh leaves the output; we evaluate the code as it is.
    ("output.listed", "value", OnlyWe),
];

pub fn oracle(name: &str) -> Option<Json> {
    let path = in_project(&format!("tests/lab/scenarios/{name}/recorded/oracle.json"));
    if !path.exists() {
        return None;
    }
    Some(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
}

/// A first refresh turns many a null into an empty text or collection, so those count as one. `false` and 0 do not.
fn without_empties(value: &Json) -> Json {
    let plain = match value {
        Json::Array(items) => items.iter().map(without_empties).collect(),
        Json::Object(map) => map
            .iter()
            .map(|(key, child)| (key.clone(), without_empties(child)))
            .filter(|(_, child)| !child.is_null())
            .collect(),
        scalar => scalar.clone(),
    };
    match plain {
        Json::String(text) if text.is_empty() => Json::Null,
        Json::Array(items) if items.is_empty() => Json::Null,
        Json::Object(map) if map.is_empty() => Json::Null,
        filled => filled,
    }
}

fn differs(before: &Json, after: &Json) -> bool {
    without_empties(before) != without_empties(after)
}

pub fn seen_by_terraform(oracle: &Json) -> Moved {
    let mut moved = Moved::new();
    for drift in oracle["resource_drift"].as_array().unwrap() {
        let address = drift["address"].as_str().unwrap();
        let before = drift["change"]["before"].as_object().unwrap();
        let after = &drift["change"]["after"];
        if after.is_null() {
            moved.insert((address.to_owned(), GONE.to_owned()));
            continue;
        }
        for (name, value) in before {
            if differs(value, &after[name]) {
                // We show all of a resource's tags as `tags`.
                let name = if name == "tags_all" { "tags" } else { name };
                moved.insert((address.to_owned(), name.to_owned()));
            }
        }
    }
    for (name, change) in oracle["output_changes"].as_object().unwrap() {
        if differs(&change["before"], &change["after"]) {
            moved.insert((format!("output.{name}"), "value".to_owned()));
        }
    }
    moved
}

fn seen_by_us(estate: &Estate) -> Moved {
    let options = ReadOptions {
        deep: true,
        ..ReadOptions::default()
    };
    let analysis = analysis::analyse(estate, &estate.inventory, &RefCell::default(), &options);
    let mut moved = Moved::new();
    for entry in analysis.entries {
        if entry.comparison.status == Status::Missing {
            moved.insert((entry.address, GONE.to_owned()));
            continue;
        }
        for row in &entry.comparison.rows {
            if row.has_moved() {
                moved.insert((entry.address.clone(), row.attribute().to_owned()));
            }
        }
    }
    moved
}

fn is_named_by(stack: &Stack, parent: &Resource, types: &[&str]) -> bool {
    let interface = parent.state()["primary_network_interface_id"].some_text();
    let is_parent = |id: &str| id == parent.id() || Some(id) == interface;
    let mut standalone = types.iter().flat_map(|name| stack.of_type(name));
    standalone.any(|resource| resource.state().any(&|value| is_parent(value.text())))
}

#[test]
fn we_see_what_a_refresh_sees() {
    let mut without_oracle = Vec::new();
    let mut disagreements = Vec::new();
    let mut unused: BTreeSet<_> = EXCEPTIONS.iter().collect();
    for name in recording_names() {
        let Some(oracle) = oracle(&name) else {
            without_oracle.push(name);
            continue;
        };
        let estate = open(&name);
        let stack = &estate.stacks[0];
        let theirs = seen_by_terraform(&oracle);
        let ours = seen_by_us(&estate);
        for moved in theirs.symmetric_difference(&ours) {
            let (address, attribute) = moved;
            let seen_by = if theirs.contains(moved) {
                OnlyTerraform
            } else {
                OnlyWe
            };
            let resource = stack.resource(address);
            let names = |subject: &str| {
                subject == address || resource.is_some_and(|own| own.type_name() == subject)
            };
            let applies = |excuse: Excuse| match excuse {
                Echo(types) => {
                    seen_by == OnlyTerraform
                        && resource.is_some_and(|parent| is_named_by(stack, parent, types))
                }
                OnlyTerraform | OnlyWe => excuse == seen_by,
            };
            let exception = EXCEPTIONS
                .iter()
                .find(|(of, on, excuse)| names(of) && on == attribute && applies(*excuse));
            match exception {
                Some(exception) => {
                    unused.remove(exception);
                }
                None => disagreements.push(format!("{name}: {address} {attribute}: {seen_by:?}")),
            }
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
    assert!(unused.is_empty(), "no longer needed: {unused:#?}");
    assert_eq!(without_oracle, WITHOUT_ORACLE);
}
