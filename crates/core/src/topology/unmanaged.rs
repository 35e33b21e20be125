//! Objects in the stacks' VPCs that no loaded state owns, apart from defaults and what services keep.

use std::collections::BTreeSet;

use driftscope_model::{By, Kind, Reader, Value};
use driftscope_terraform::Stack;
use serde::Serialize;

use super::graph::owner_of;
use super::holders::holding_of;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unmanaged {
    #[serde(rename = "type")]
    pub type_name: &'static str,
    pub id: String,
    pub name: Option<String>,
    pub region: String,
    pub vpc: String,
}

/// Tags by which a service marks what it manages.
const SERVICE_TAGS: [&str; 6] = [
    "aws:",
    "eks:",
    "elbv2.k8s.aws/",
    "karpenter.sh/",
    "kubernetes.io/created-for/",
    "GuardDutyManaged",
];

/// A read that fails is reported as incomplete, like any other.
pub fn in_vpc(stacks: &[Stack], reader: &Reader, vpc: &str) -> BTreeSet<Unmanaged> {
    let mut found = BTreeSet::new();
    let mut add = |type_name: &'static str, object: &Value| {
        let id = object["id"].text();
        let by_service = object["tags"]
            .entries()
            .keys()
            .any(|key| SERVICE_TAGS.iter().any(|start| key.starts_with(start)));
        let is_owned = match type_name.starts_with("aws_elasticache") {
            true => stacks
                .iter()
                .any(|stack| stack.of_type(type_name).any(|cache| cache.id() == id)),
            false => owner_of(stacks, id).is_some(),
        };
        if !id.is_empty() && !by_service && !is_owned {
            let name = object["name"]
                .some_text()
                .or(object["tags"]["Name"].some_text())
                .map(str::to_owned);
            found.insert(Unmanaged {
                type_name,
                id: id.to_owned(),
                name,
                region: reader.scope.region.to_string(),
                vpc: vpc.to_owned(),
            });
        }
    };
    let within = |kind| reader.find(kind, By::Vpc, vpc).unwrap_or_default();
    let all = |kind| reader.all(kind).unwrap_or_default();
    let listed = |kind| {
        all(kind)
            .into_iter()
            .filter(|object| object["vpc_id"].text() == vpc)
            .collect::<Vec<_>>()
    };

    for instance in within(Kind::Instance)
        .into_iter()
        .filter(|instance| instance["instance_state"].text() != "terminated")
    {
        add("aws_instance", instance);
        for device in instance["devices"]
            .items()
            .iter()
            .filter(|device| !device["delete_on_termination"].is_true())
        {
            let is_inline = owner_of(stacks, instance["id"].text())
                .is_some_and(|(_, own)| own.state().any(&|value| *value == device["volume_id"]));
            if !is_inline && device["device_name"] != instance["root_device_name"] {
                add(
                    "aws_ebs_volume",
                    reader
                        .value(Kind::Volume, device["volume_id"].text())
                        .unwrap_or(&Value::Null),
                );
            }
        }
    }
    within(Kind::Group)
        .into_iter()
        .filter(|group| group["name"].text() != "default")
        .for_each(|group| add("aws_security_group", group));
    within(Kind::Subnet)
        .into_iter()
        .filter(|subnet| !subnet["is_default"].is_true())
        .for_each(|subnet| add("aws_subnet", subnet));
    within(Kind::NatGateway)
        .into_iter()
        .filter(|nat| nat["state"].text() == "available")
        .for_each(|nat| add("aws_nat_gateway", nat));
    let is_main = |table: &Value| {
        table["associations"]
            .items()
            .iter()
            .any(|association| association["main"].is_true())
    };
    within(Kind::RouteTable)
        .into_iter()
        .filter(|table| !is_main(table))
        .for_each(|table| add("aws_route_table", table));
    if reader
        .value(Kind::Vpc, vpc)
        .is_ok_and(|vpc| !vpc["is_default"].is_true())
    {
        listed(Kind::InternetGateway)
            .into_iter()
            .for_each(|gateway| add("aws_internet_gateway", gateway));
    }
    let (addresses, gateways) = (all(Kind::ElasticIp), within(Kind::NatGateway));
    let is_a_gateways = |interface: &Value| {
        gateways
            .iter()
            .any(|nat| nat["network_interface_id"] == interface["id"])
    };
    for interface in within(Kind::Interface)
        .into_iter()
        .filter(|interface| !is_a_gateways(interface))
    {
        if holding_of(reader, interface)
            .is_ok_and(|holding| holding.changeable && holding.holder.kind == Kind::Interface)
        {
            addresses
                .iter()
                .filter(|address| address["network_interface"] == interface["id"])
                .for_each(|address| add("aws_eip", address));
            if interface["instance_id"].is_blank() || !interface["device_index"].is_blank() {
                add("aws_network_interface", interface);
            }
        }
    }
    for balancer in listed(Kind::Balancer) {
        add("aws_lb", balancer);
        if owner_of(stacks, balancer["id"].text()).is_some() {
            reader
                .list(Kind::Listeners, balancer["id"].text())
                .unwrap_or_default()
                .iter()
                .for_each(|listener| add("aws_lb_listener", listener));
        }
    }
    listed(Kind::TargetGroup)
        .into_iter()
        .for_each(|group| add("aws_lb_target_group", group));
    let clusters = all(Kind::CacheCluster);
    for subnets in listed(Kind::CacheSubnetGroup) {
        if subnets["id"].text() != "default" {
            add("aws_elasticache_subnet_group", subnets);
        }
        for cluster in clusters
            .iter()
            .filter(|cluster| cluster["subnet_group_name"] == subnets["id"])
        {
            match cluster["replication_group_id"].some_text() {
                Some(group) => add(
                    "aws_elasticache_replication_group",
                    &driftscope_model::object! { "id" => group },
                ),
                None => add("aws_elasticache_cluster", cluster),
            }
            if !cluster["parameter_group_name"]
                .text()
                .starts_with("default.")
            {
                add(
                    "aws_elasticache_parameter_group",
                    &driftscope_model::object! { "id" => &cluster["parameter_group_name"] },
                );
            }
        }
    }
    found
}
