//! What standalone resources own on other objects. A parent's copy of such a member is only a mirror.

use std::collections::HashMap;

use driftscope_model::Value;
use driftscope_terraform::{Resource, Stack};

use super::{lb_target_group_attachment, route, security_group};

/// The key of a claim on a whole attribute or collection.
pub const ALL: &str = "*";

type Claim = (String, &'static str, String);

/// Claims by parent id, then attribute and member. Each holds the indexes of the stacks that make it.
#[derive(Default)]
pub struct Claims(HashMap<String, HashMap<&'static str, HashMap<String, Vec<usize>>>>);

fn claims_of(stack: &Stack, resource: &Resource, attributes: &Value) -> Vec<Claim> {
    let text = |name: &str| attributes[name].text().to_owned();
    let whole = |parent: String, names: &[&'static str]| {
        names
            .iter()
            .map(|name| (parent.clone(), *name, ALL.to_owned()))
            .collect::<Vec<_>>()
    };
    let address = |parent: String| whole(parent, &["instance", "network_interface"]);
    match resource.type_name() {
        "aws_security_group_rule"
        | "aws_vpc_security_group_ingress_rule"
        | "aws_vpc_security_group_egress_rule" => {
            let (rules, direction) = (
                security_group::standalone_rules(stack, resource, attributes),
                security_group::direction_of(resource).name(),
            );
            let keys = rules
                .known
                .iter()
                .map(|(rule, _)| rule.to_string())
                .chain(attributes["id"].some_text().map(str::to_owned));
            let masked = rules.partial && attributes.has_secret();
            keys.chain(masked.then(|| ALL.to_owned()))
                .map(|key| (text("security_group_id"), direction, key))
                .collect()
        }
        "aws_route" => vec![(
            text("route_table_id"),
            "route",
            route::destination(attributes),
        )],
        // One that is about to be imported has no id yet.
        "aws_lb_listener_rule" if resource.stored.is_none() && resource.handed_over => {
            vec![(
                text("listener_arn"),
                "rule",
                attributes["priority"].to_string(),
            )]
        }
        "aws_lb_listener_rule" => vec![(text("listener_arn"), "rule", text("id"))],
        "aws_lb_target_group_attachment" => {
            vec![(
                text("target_group_arn"),
                "target",
                lb_target_group_attachment::key(&text("target_id"), attributes["port"].int()),
            )]
        }
        "aws_network_interface_sg_attachment" => ["security_groups", "vpc_security_group_ids"]
            .map(|name| {
                (
                    text("network_interface_id"),
                    name,
                    text("security_group_id"),
                )
            })
            .to_vec(),
        "aws_volume_attachment" => {
            vec![(text("instance_id"), "ebs_block_device", text("device_name"))]
        }
        "aws_ec2_tag" => vec![(text("resource_id"), "tags", text("key"))],
        "aws_vpn_gateway_route_propagation" => vec![(
            text("route_table_id"),
            "propagating_vgws",
            text("vpn_gateway_id"),
        )],
        "aws_eip_association" | "aws_nat_gateway" => attributes["secondary_allocation_ids"]
            .texts()
            .map(str::to_owned)
            .chain([text("allocation_id")])
            .flat_map(address)
            .collect(),
        "aws_nat_gateway_eip_association" => {
            let secondary = [
                "secondary_allocation_ids",
                "secondary_private_ip_addresses",
                "secondary_private_ip_address_count",
            ];
            [
                address(text("allocation_id")),
                whole(text("nat_gateway_id"), &secondary),
            ]
            .concat()
        }
        "aws_lb" => attributes["subnet_mapping"]
            .blocks()
            .iter()
            .flat_map(|mapping| address(mapping["allocation_id"].text().to_owned()))
            .collect(),
        "aws_internet_gateway_attachment" => whole(text("internet_gateway_id"), &["vpc_id"]),
        "aws_vpc_ipv6_cidr_block_association" => whole(
            text("vpc_id"),
            &["ipv6_cidr_block", "assign_generated_ipv6_cidr_block"],
        ),
        "aws_elasticache_cluster" => whole(
            text("replication_group_id"),
            &["num_cache_clusters", "replicas_per_node_group"],
        ),
        // Each has had several arguments for its target groups.
        "aws_autoscaling_attachment"
        | "aws_autoscaling_traffic_source_attachment"
        | "aws_autoscaling_group"
        | "aws_ecs_service"
        | "aws_ecs_task_set"
        | "aws_spot_fleet_request" => {
            let mut claims = Vec::new();
            attributes.each_leaf("", &mut |_, leaf| {
                if leaf.text().contains(":targetgroup/") {
                    claims.extend(whole(leaf.text().to_owned(), &["target"]))
                }
            });
            claims
        }
        _ => Vec::new(),
    }
}

impl Claims {
    pub fn new(stacks: &[Stack]) -> Self {
        let mut claims = Self::default();
        for (index, stack) in stacks.iter().enumerate() {
            for resource in &stack.resources {
                let all = [resource.state(), resource.arguments()]
                    .into_iter()
                    .filter(|attributes| attributes.is_map());
                for (parent, name, key) in all
                    .flat_map(|attributes| claims_of(stack, resource, attributes))
                    .filter(|claim| !claim.0.is_empty())
                {
                    claims
                        .0
                        .entry(parent)
                        .or_default()
                        .entry(name)
                        .or_default()
                        .entry(key)
                        .or_default()
                        .push(index);
                }
            }
        }
        claims
    }

    pub fn any_on(&self, parent: &str) -> bool {
        self.0.contains_key(parent)
    }

    pub fn covers(&self, parent: &str, name: &str, key: &str) -> bool {
        self.0
            .get(parent)
            .and_then(|names| names.get(name))
            .is_some_and(|keys| keys.contains_key(key) || keys.contains_key(ALL))
    }

    /// Whether the stack manages any member of the collection.
    pub fn has_some(&self, parent: &str, name: &str, stack: usize) -> bool {
        self.0
            .get(parent)
            .and_then(|names| names.get(name))
            .is_some_and(|keys| keys.values().any(|stacks| stacks.contains(&stack)))
    }
}
