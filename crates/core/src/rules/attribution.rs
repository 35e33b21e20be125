//! Who changed it: the CloudTrail event that can explain the attribute, which need not be the latest.

use driftscope_model::{Kind, Read, Reader, Value, text};
use driftscope_terraform::Resource;
use jiff::Timestamp;
use serde::Serialize;

use crate::compare::Row;
use crate::resources::elb_attributes;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Attribution {
    pub time: Timestamp,
    pub user: String,
    pub action: String,
    /// console, CLI, Terraform, SDK or AWS service.
    pub via: String,
    /// The event is of the right kind, but does not plainly name the attribute.
    pub guess: bool,
}

impl Attribution {
    pub fn of(event: &Value, guess: bool) -> Option<Self> {
        let field = |name: &str| event[name].text().to_owned();
        Some(Self {
            time: field("time").parse().ok()?,
            user: field("user"),
            action: field("action"),
            via: field("via"),
            guess,
        })
    }

    pub fn sentence(&self, now: Timestamp) -> String {
        let Self {
            time,
            user,
            action,
            via,
            guess,
        } = self;
        format!(
            "{}{user} called {action} ({via}) {}.",
            if *guess { "A guess: " } else { "" },
            text::age(*time, now)
        )
    }
}

/// The calls that can change the attribute, or with no row delete the object; the likeliest first.
fn actions(resource: &Resource, row: Option<&Row>) -> &'static [&'static str] {
    let kind = resource.type_name().trim_start_matches("aws_");
    let Some(row) = row else {
        return match kind {
            "instance" => &["TerminateInstances"],
            "security_group" => &["DeleteSecurityGroup"],
            "security_group_rule"
            | "vpc_security_group_ingress_rule"
            | "vpc_security_group_egress_rule" => {
                &["RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress"]
            }
            "network_interface" => &["DeleteNetworkInterface"],
            "network_interface_sg_attachment" => &["ModifyNetworkInterfaceAttribute"],
            "ebs_volume" => &["DeleteVolume"],
            "volume_attachment" => &["DetachVolume"],
            "eip" => &["ReleaseAddress"],
            "eip_association" => &["DisassociateAddress", "AssociateAddress"],
            "launch_template" => &["DeleteLaunchTemplate"],
            "vpc" => &["DeleteVpc"],
            "subnet" => &["DeleteSubnet"],
            "internet_gateway" => &["DeleteInternetGateway"],
            "nat_gateway" => &["DeleteNatGateway"],
            "route_table" => &["DeleteRouteTable"],
            "route" => &["DeleteRoute"],
            "route_table_association" => {
                &["DisassociateRouteTable", "ReplaceRouteTableAssociation"]
            }
            "elasticache_cluster" => &["DeleteCacheCluster"],
            "elasticache_replication_group" => &["DeleteReplicationGroup"],
            "elasticache_subnet_group" => &["DeleteCacheSubnetGroup"],
            "elasticache_parameter_group" => &["DeleteCacheParameterGroup"],
            "lb" => &["DeleteLoadBalancer"],
            "lb_listener" => &["DeleteListener"],
            "lb_listener_rule" => &["DeleteRule"],
            "lb_target_group" => &["DeleteTargetGroup"],
            "lb_target_group_attachment" => &["DeregisterTargets"],
            _ => &[],
        };
    };
    match (kind, row.attribute()) {
        (_, "tags") if kind.starts_with("elasticache") => {
            &["AddTagsToResource", "RemoveTagsFromResource"]
        }
        (_, "tags") if kind.starts_with("lb") => &["AddTags", "RemoveTags"],
        (_, "tags" | "volume_tags") => &["CreateTags", "DeleteTags"],
        (_, "egress") | ("vpc_security_group_egress_rule", _) => &[
            "AuthorizeSecurityGroupEgress",
            "RevokeSecurityGroupEgress",
            "ModifySecurityGroupRules",
            "UpdateSecurityGroupRuleDescriptionsEgress",
        ],
        (_, "ingress") | ("security_group_rule" | "vpc_security_group_ingress_rule", _) => &[
            "AuthorizeSecurityGroupIngress",
            "RevokeSecurityGroupIngress",
            "ModifySecurityGroupRules",
            "UpdateSecurityGroupRuleDescriptionsIngress",
        ],
        ("instance", "metadata_options") => &["ModifyInstanceMetadataOptions"],
        ("instance", "monitoring") => &["MonitorInstances", "UnmonitorInstances"],
        ("instance", "credit_specification") => &["ModifyInstanceCreditSpecification"],
        ("instance", "iam_instance_profile") => &[
            "AssociateIamInstanceProfile",
            "ReplaceIamInstanceProfileAssociation",
            "DisassociateIamInstanceProfile",
        ],
        ("instance", "root_block_device" | "ebs_block_device") => {
            &["ModifyVolume", "AttachVolume", "DetachVolume"]
        }
        ("instance", _) => &["ModifyInstanceAttribute", "ModifyNetworkInterfaceAttribute"],
        ("network_interface", _) => &[
            "ModifyNetworkInterfaceAttribute",
            "AssignPrivateIpAddresses",
            "UnassignPrivateIpAddresses",
        ],
        ("ebs_volume", _) => &["ModifyVolume"],
        ("eip", _) => &["AssociateAddress", "DisassociateAddress"],
        ("launch_template", _) => &["CreateLaunchTemplateVersion", "ModifyLaunchTemplate"],
        ("vpc", _) => &["ModifyVpcAttribute"],
        ("subnet", _) => &["ModifySubnetAttribute"],
        ("internet_gateway", _) => &["DetachInternetGateway", "AttachInternetGateway"],
        ("route" | "route_table", _) => &["CreateRoute", "ReplaceRoute", "DeleteRoute"],
        ("elasticache_cluster", _) => &["ModifyCacheCluster"],
        ("elasticache_replication_group", _) => &[
            "ModifyReplicationGroup",
            "IncreaseReplicaCount",
            "DecreaseReplicaCount",
        ],
        ("elasticache_subnet_group", _) => &["ModifyCacheSubnetGroup"],
        ("elasticache_parameter_group", _) => {
            &["ModifyCacheParameterGroup", "ResetCacheParameterGroup"]
        }
        ("lb", "security_groups") => &["SetSecurityGroups"],
        ("lb", "subnets" | "subnet_mapping") => &["SetSubnets"],
        ("lb", _) => &["ModifyLoadBalancerAttributes", "SetIpAddressType"],
        ("lb_listener", "rule") => &["CreateRule"],
        ("lb_listener", _) => &["ModifyListener", "ModifyListenerAttributes"],
        ("lb_listener_rule", _) => &["ModifyRule", "SetRulePriorities"],
        ("lb_target_group", "target") => &["RegisterTargets"],
        ("lb_target_group", "health_check") => &["ModifyTargetGroup"],
        ("lb_target_group", _) => &["ModifyTargetGroupAttributes"],
        _ => &[],
    }
}

fn squeezed(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_lowercase()
}

/// Whether the request plainly names the attribute or member.
fn mentions(event: &Value, resource: &Resource, row: Option<&Row>) -> bool {
    let has = |term: &str| event["terms"].has(&term.to_lowercase());
    let details = |object: &Value, names: &[&str]| {
        names
            .iter()
            .filter_map(|name| object[*name].scalar())
            .filter(|text| !matches!(text.as_str(), "" | "-1"))
            .all(|text| has(&text))
    };
    let Some(row) = row else {
        return has(resource.id())
            || details(
                resource.state(),
                &["destination_cidr_block", "target_id", "to_port"],
            );
    };
    if let Some(member) = &row.member {
        let data = if member.1.is_null() {
            &member.0
        } else {
            &member.1
        };
        let names: &[&str] = if row.attribute() == "target" {
            &["id"]
        } else {
            &[
                "to_port",
                "cidr_ipv4",
                "cidr_ipv6",
                "priority",
                "destination_cidr_block",
                "cidr_block",
            ]
        };
        return has(data["id"].text()) || details(data, names);
    }
    let last = row.path.last().map_or("", String::as_str);
    if matches!(row.attribute(), "tags" | "parameter") {
        return has(last);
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
    keys.any(|key| has(&key))
        || event["terms"].texts().any(|term| {
            !term.starts_with("arn:")
                && !term.starts_with("replicationgroup")
                && squeezed(term).contains(&word)
        })
}

/// What CloudTrail may file the change under.
fn names<'a>(resource: &'a Resource, row: Option<&Row>) -> Vec<&'a str> {
    let state = resource.state();
    let parents = [
        "security_group_id",
        "route_table_id",
        "target_group_arn",
        "volume_id",
        "network_interface_id",
    ];
    let parent = parents
        .iter()
        .find_map(|name| state[*name].some_text())
        .filter(|_| {
            !matches!(
                resource.type_name(),
                "aws_instance" | "aws_nat_gateway" | "aws_eip_association"
            )
        });
    let part = match row.map(Row::attribute) {
        Some("tags") => state["arn"]
            .some_text()
            .filter(|arn| arn.contains(":elasticache:")),
        Some("root_block_device") => state["root_block_device"].block()["volume_id"].some_text(),
        Some("vpc_security_group_ids") => state["primary_network_interface_id"].some_text(),
        _ => None,
    };
    [parent.unwrap_or(resource.id())]
        .into_iter()
        .chain(part)
        .collect()
}

/// Asks CloudTrail as little as it can: by resource, and by action only if that explains nothing.
pub fn explain(
    reader: &Reader,
    resource: &Resource,
    row: Option<&Row>,
) -> Read<Option<Attribution>> {
    let (actions, names) = (actions(resource, row), names(resource, row));
    let mut candidates: Vec<&Value> = Vec::new();
    let latest = |events: &[&Value], plain: bool| {
        // Terraform's own call is what set the value that has drifted, unless it came from another stack.
        let events = events
            .iter()
            .filter(|event| !plain || mentions(event, resource, row));
        events
            .filter_map(|event| {
                Attribution::of(event, !plain || event["via"].text() == "Terraform")
            })
            .max_by_key(|found| (found.time, !found.guess))
    };
    let by_name = names.iter().map(|name| (Kind::Events, *name));
    for (kind, key) in by_name
        .chain(
            actions
                .iter()
                .take(2)
                .map(|action| (Kind::ActionEvents, *action)),
        )
        .filter(|_| !actions.is_empty())
    {
        let is_about_it = |event: &Value| {
            kind == Kind::Events
                || names
                    .iter()
                    .any(|name| event["terms"].has(&name.to_lowercase()))
        };
        // CloudTrail lists the newest first, and of equal times the last wins here.
        candidates.extend(
            reader
                .list(kind, key)?
                .iter()
                .rev()
                .filter(|event| actions.contains(&event["action"].text()) && is_about_it(event)),
        );
        if let Some(found) = latest(&candidates, true).filter(|found| !found.guess) {
            return Ok(Some(found));
        }
    }
    candidates.retain(|event| event["via"].text() != "Terraform" || mentions(event, resource, row));
    Ok(latest(&candidates, false))
}

/// Every recorded change to the resource. It causes a read only if `ask` is set.
pub fn history(reader: &Reader, resource: &Resource, ask: bool) -> Vec<Attribution> {
    let events = |name: &str| {
        if ask {
            reader.list(Kind::Events, name).ok()
        } else {
            reader.peek(Kind::Events, name).map(Value::items)
        }
    };
    names(resource, None)
        .into_iter()
        .filter_map(events)
        .flatten()
        .filter_map(|event| Attribution::of(event, false))
        .collect()
}
