//! Groups, interfaces, addresses, VPCs, subnets, gateways and routes.

use aws_sdk_ec2::types::{
    Address, NatGateway, NetworkInterface, Route, RouteTable, SecurityGroup, SecurityGroupRule,
    Subnet, Vpc, VpcAttributeName,
};
use driftscope_model::{By, Kind, Value, object};

use super::{Connection, Failure, Listed, filters, grouped, list, names, one, some, word};

pub async fn read(connection: &Connection, kind: Kind, by: By, keys: &[String]) -> Listed {
    let ec2 = &connection.ec2;
    macro_rules! filtered {
        ($action:literal, $operation:ident, $id_filter:literal, $size:literal, $items:ident, $convert:expr) => {
            pages!(
                connection,
                $action,
                ec2.$operation()
                    .set_filters(filters(by, $id_filter, keys))
                    .max_results($size),
                set_next_token,
                next_token,
                $items,
                $convert
            )
        };
    }
    match kind {
        Kind::Group => some(filtered!(
            "ec2:DescribeSecurityGroups",
            describe_security_groups,
            "group-id",
            1000,
            security_groups,
            group
        )),
        Kind::Rules => {
            let rules = filtered!(
                "ec2:DescribeSecurityGroupRules",
                describe_security_group_rules,
                "group-id",
                1000,
                security_group_rules,
                rule
            );
            grouped(keys, "security_group_id", rules)
        }
        Kind::Interface => some(filtered!(
            "ec2:DescribeNetworkInterfaces",
            describe_network_interfaces,
            "network-interface-id",
            1000,
            network_interfaces,
            interface
        )),
        Kind::Vpc => some(filtered!(
            "ec2:DescribeVpcs",
            describe_vpcs,
            "vpc-id",
            1000,
            vpcs,
            vpc
        )),
        Kind::Subnet => some(filtered!(
            "ec2:DescribeSubnets",
            describe_subnets,
            "subnet-id",
            1000,
            subnets,
            subnet
        )),
        Kind::RouteTable => some(filtered!(
            "ec2:DescribeRouteTables",
            describe_route_tables,
            "route-table-id",
            100,
            route_tables,
            route_table
        )),
        Kind::InternetGateway => some(filtered!(
            "ec2:DescribeInternetGateways",
            describe_internet_gateways,
            "internet-gateway-id",
            1000,
            internet_gateways,
            |gateway| {
                let vpc = gateway
                    .attachments()
                    .first()
                    .and_then(|attachment| attachment.vpc_id())
                    .unwrap_or("");
                object! { "id" => gateway.internet_gateway_id(), "vpc_id" => vpc, "tags" => pairs!(gateway.tags()) }
            }
        )),
        Kind::NatGateway => {
            let request = ec2
                .describe_nat_gateways()
                .set_filter(filters(by, "nat-gateway-id", keys))
                .max_results(1000);
            some(pages!(
                connection,
                "ec2:DescribeNatGateways",
                request,
                set_next_token,
                next_token,
                nat_gateways,
                nat_gateway
            ))
        }
        Kind::ElasticIp => {
            let request = ec2
                .describe_addresses()
                .set_filters(filters(by, "allocation-id", keys));
            some(
                connection
                    .call("ec2:DescribeAddresses", || request.clone().send())
                    .await?
                    .addresses()
                    .iter()
                    .map(address)
                    .collect(),
            )
        }
        _ => {
            let (id, name) = keys[0].split_once('/').unwrap_or_default();
            let attribute = match name {
                "enable_dns_support" => VpcAttributeName::EnableDnsSupport,
                "enable_dns_hostnames" => VpcAttributeName::EnableDnsHostnames,
                _ => VpcAttributeName::EnableNetworkAddressUsageMetrics,
            };
            let request = ec2.describe_vpc_attribute().vpc_id(id).attribute(attribute);
            let reply = connection
                .call("ec2:DescribeVpcAttribute", || request.clone().send())
                .await?;
            let flag = reply
                .enable_dns_support()
                .or(reply.enable_dns_hostnames())
                .or(reply.enable_network_address_usage_metrics());
            one(&keys[0], flag.and_then(|flag| flag.value()))
        }
    }
}

fn group(group: &SecurityGroup) -> Value {
    let pairs = group
        .ip_permissions()
        .iter()
        .chain(group.ip_permissions_egress())
        .flat_map(|permission| permission.user_id_group_pairs());
    object! {
        "id" => group.group_id(),
        "name" => group.group_name(),
        "description" => group.description(),
        "vpc_id" => group.vpc_id(),
        "named_groups" => names(&pairs.collect::<Vec<_>>(), |pair| pair.group_id()),
        "tags" => pairs!(group.tags()),
    }
}

fn rule(rule: &SecurityGroupRule) -> Value {
    object! {
        "id" => rule.security_group_rule_id(),
        "security_group_id" => rule.group_id(),
        "direction" => if rule.is_egress() == Some(true) { "egress" } else { "ingress" },
        "ip_protocol" => rule.ip_protocol(),
        "from_port" => rule.from_port(),
        "to_port" => rule.to_port(),
        "cidr_ipv4" => rule.cidr_ipv4().unwrap_or(""),
        "cidr_ipv6" => rule.cidr_ipv6().unwrap_or(""),
        "prefix_list_id" => rule.prefix_list_id().unwrap_or(""),
        "referenced_security_group_id" => rule.referenced_group_info().and_then(|group| group.group_id()).unwrap_or(""),
        "description" => rule.description().unwrap_or(""),
        "tags" => pairs!(rule.tags()),
    }
}

fn interface(interface: &NetworkInterface) -> Value {
    let private_ips = names(interface.private_ip_addresses(), |address| {
        address.private_ip_address()
    });
    object! {
        "id" => interface.network_interface_id(),
        "vpc_id" => interface.vpc_id(),
        "subnet_id" => interface.subnet_id(),
        "description" => interface.description().unwrap_or(""),
        "interface_type" => word(interface.interface_type()),
        "requester_id" => interface.requester_id(),
        "requester_managed" => interface.requester_managed(),
        "instance_id" => interface.attachment().and_then(|attachment| attachment.instance_id()),
        "instance_owner_id" => interface.attachment().and_then(|attachment| attachment.instance_owner_id()),
        "device_index" => interface.attachment().and_then(|attachment| attachment.device_index()),
        "security_groups" => names(interface.groups(), |group| group.group_id()),
        "source_dest_check" => interface.source_dest_check(),
        "private_ip" => interface.private_ip_address(),
        "private_dns_name" => interface.private_dns_name(),
        "private_ips_count" => private_ips.items().len().saturating_sub(1),
        "private_ip_list" => &private_ips,
        "private_ips" => private_ips,
        "public_ip" => interface.association().and_then(|association| association.public_ip()),
        "ipv4_prefixes" => names(interface.ipv4_prefixes(), |prefix| prefix.ipv4_prefix()),
        "ipv4_prefix_count" => interface.ipv4_prefixes().len(),
        "ipv6_prefixes" => names(interface.ipv6_prefixes(), |prefix| prefix.ipv6_prefix()),
        "ipv6_prefix_count" => interface.ipv6_prefixes().len(),
        "ipv6_addresses" => names(interface.ipv6_addresses(), |address| address.ipv6_address()),
        "ipv6_address_list" => names(interface.ipv6_addresses(), |address| address.ipv6_address()),
        "ipv6_address_count" => interface.ipv6_addresses().len(),
        "enable_primary_ipv6" => interface.ipv6_addresses().first().and_then(|address| address.is_primary_ipv6()),
        "tags" => pairs!(interface.tag_set()),
    }
}

fn address(address: &Address) -> Value {
    object! {
        "id" => address.allocation_id().or(address.public_ip()),
        "domain" => word(address.domain()),
        "public_ip" => address.public_ip(),
        "private_ip" => address.private_ip_address().unwrap_or(""),
        "association_id" => address.association_id().unwrap_or(""),
        "instance" => address.instance_id().unwrap_or(""),
        "network_interface" => address.network_interface_id().unwrap_or(""),
        "network_border_group" => address.network_border_group(),
        "public_ipv4_pool" => address.public_ipv4_pool(),
        "customer_owned_ipv4_pool" => address.customer_owned_ipv4_pool(),
        "tags" => pairs!(address.tags()),
    }
}

fn vpc(vpc: &Vpc) -> Value {
    let associated = vpc
        .ipv6_cidr_block_association_set()
        .iter()
        .filter(|block| {
            word(
                block
                    .ipv6_cidr_block_state()
                    .and_then(|state| state.state()),
            )
            .text()
                == "associated"
        });
    object! {
        "id" => vpc.vpc_id(),
        "is_default" => vpc.is_default(),
        "cidr_block" => vpc.cidr_block(),
        "instance_tenancy" => word(vpc.instance_tenancy()),
        "dhcp_options_id" => vpc.dhcp_options_id(),
        "ipv6_blocks" => list(&associated.collect::<Vec<_>>(), |block| object! {
            "id" => block.association_id(), "cidr_block" => block.ipv6_cidr_block(), "pool" => block.ipv6_pool(), "border_group" => block.network_border_group(),
        }),
        "tags" => pairs!(vpc.tags()),
    }
}

fn subnet(subnet: &Subnet) -> Value {
    let mut blocks = subnet.ipv6_cidr_block_association_set().iter();
    let ipv6 = blocks.find(|block| {
        word(
            block
                .ipv6_cidr_block_state()
                .and_then(|state| state.state()),
        )
        .text()
            == "associated"
    });
    let names = subnet.private_dns_name_options_on_launch();
    object! {
        "id" => subnet.subnet_id(),
        "vpc_id" => subnet.vpc_id(),
        "is_default" => subnet.default_for_az(),
        "cidr_block" => subnet.cidr_block(),
        "ipv6_cidr_block" => ipv6.and_then(|block| block.ipv6_cidr_block()).unwrap_or(""),
        "ipv6_native" => subnet.ipv6_native(),
        "availability_zone" => subnet.availability_zone(),
        "availability_zone_id" => subnet.availability_zone_id(),
        "assign_ipv6_address_on_creation" => subnet.assign_ipv6_address_on_creation(),
        "map_public_ip_on_launch" => subnet.map_public_ip_on_launch(),
        "map_customer_owned_ip_on_launch" => subnet.map_customer_owned_ip_on_launch(),
        "customer_owned_ipv4_pool" => subnet.customer_owned_ipv4_pool().unwrap_or(""),
        "outpost_arn" => subnet.outpost_arn(),
        "enable_dns64" => subnet.enable_dns64(),
        "enable_lni_at_device_index" => subnet.enable_lni_at_device_index().unwrap_or(0),
        "enable_resource_name_dns_a_record_on_launch" => names.and_then(|names| names.enable_resource_name_dns_a_record()),
        "enable_resource_name_dns_aaaa_record_on_launch" => names.and_then(|names| names.enable_resource_name_dns_aaaa_record()),
        "private_dns_hostname_type_on_launch" => word(names.and_then(|names| names.hostname_type())),
        "tags" => pairs!(subnet.tags()),
    }
}

fn nat_gateway(gateway: &NatGateway) -> Value {
    let all = gateway.nat_gateway_addresses();
    let (primary, others): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|address| address.is_primary() == Some(true) || all.len() == 1);
    object! {
        "id" => gateway.nat_gateway_id(),
        "state" => word(gateway.state()),
        "vpc_id" => gateway.vpc_id(),
        "subnet_id" => gateway.subnet_id(),
        "connectivity_type" => word(gateway.connectivity_type()),
        "allocation_id" => primary.first().and_then(|address| address.allocation_id()),
        "network_interface_id" => primary.first().and_then(|address| address.network_interface_id()),
        "private_ip" => primary.first().and_then(|address| address.private_ip()),
        "public_ip" => primary.first().and_then(|address| address.public_ip()),
        "secondary_allocation_ids" => primary.first().map(|_| names(&others, |address| address.allocation_id())),
        "secondary_private_ip_addresses" => primary.first().map(|_| names(&others, |address| address.private_ip())),
        "secondary_private_ip_address_count" => primary.first().map(|_| others.len()),
        "tags" => pairs!(gateway.tags()),
    }
}

fn route(route: &Route) -> Value {
    let is_endpoint = |id: &&str| id.starts_with("vpce-");
    object! {
        "destination_cidr_block" => route.destination_cidr_block().unwrap_or(""),
        "destination_ipv6_cidr_block" => route.destination_ipv6_cidr_block().unwrap_or(""),
        "destination_prefix_list_id" => route.destination_prefix_list_id().unwrap_or(""),
        "gateway_id" => route.gateway_id().filter(|id| !is_endpoint(id)).unwrap_or(""),
        "vpc_endpoint_id" => route.gateway_id().filter(is_endpoint).unwrap_or(""),
        "carrier_gateway_id" => route.carrier_gateway_id().unwrap_or(""),
        "core_network_arn" => route.core_network_arn().unwrap_or(""),
        "egress_only_gateway_id" => route.egress_only_internet_gateway_id().unwrap_or(""),
        "local_gateway_id" => route.local_gateway_id().unwrap_or(""),
        "nat_gateway_id" => route.nat_gateway_id().unwrap_or(""),
        "network_interface_id" => route.network_interface_id().unwrap_or(""),
        "transit_gateway_id" => route.transit_gateway_id().unwrap_or(""),
        "vpc_peering_connection_id" => route.vpc_peering_connection_id().unwrap_or(""),
        "instance_id" => route.instance_id().unwrap_or(""),
        "instance_owner_id" => route.instance_owner_id().unwrap_or(""),
        "origin" => word(route.origin()),
        "state" => word(route.state()),
    }
}

fn route_table(table: &RouteTable) -> Value {
    object! {
        "id" => table.route_table_id(),
        "vpc_id" => table.vpc_id(),
        "owner_id" => table.owner_id(),
        "propagating_vgws" => names(table.propagating_vgws(), |gateway| gateway.gateway_id()),
        "routes" => list(table.routes(), route),
        "associations" => list(table.associations(), |association| object! {
            "id" => association.route_table_association_id(),
            "route_table_id" => table.route_table_id(),
            "subnet_id" => association.subnet_id().unwrap_or(""),
            "gateway_id" => association.gateway_id().unwrap_or(""),
            "main" => association.main(),
            "state" => word(association.association_state().and_then(|state| state.state())),
        }),
        "tags" => pairs!(table.tags()),
    }
}
