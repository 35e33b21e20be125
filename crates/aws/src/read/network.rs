//! Security groups, their rules, interfaces and Elastic IPs.

use aws_sdk_ec2::types::{Address, NetworkInterface, SecurityGroup, SecurityGroupRule};
use driftscope_model::kind::NetworkKind;
use driftscope_model::{Value, object};

use super::{Listed, Page, Question, grouped, names, operator, some, word};

pub async fn read(kind: NetworkKind, question: Question<'_>) -> Listed {
    match kind {
        NetworkKind::Group => groups(question).await,
        NetworkKind::Rules => rules(question).await,
        NetworkKind::Interface => interfaces(question).await,
        NetworkKind::ElasticIp => addresses(question).await,
    }
}

async fn groups(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_security_groups()
        .set_filters(question.filters("group-id"))
        .max_results(1000);
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| Page::of(reply.security_groups(), group, reply.next_token()),
    );
    some(found.await?)
}

async fn rules(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_security_group_rules()
        .set_filters(question.filters("group-id"))
        .max_results(1000);
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| Page::of(reply.security_group_rules(), rule, reply.next_token()),
    );
    grouped(question.keys, "security_group_id", found.await?)
}

async fn interfaces(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_network_interfaces()
        .include_managed_resources(true)
        .set_filters(question.filters("network-interface-id"))
        .max_results(1000);
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| Page::of(reply.network_interfaces(), interface, reply.next_token()),
    );
    some(found.await?)
}

async fn addresses(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_addresses()
        .set_filters(question.filters("allocation-id"));
    let reply = question.call(|| request.clone().send()).await?;
    some(reply.addresses().iter().map(address).collect())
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
        "owner_id" => group.owner_id(),
        "named_groups" => names(&pairs.collect::<Vec<_>>(), |pair| pair.group_id()),
        "tags" => pairs!(group.tags()),
    }
}

fn rule(rule: &SecurityGroupRule) -> Value {
    let mut read = object! {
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
    };
    let peer_account = rule
        .referenced_group_info()
        .and_then(|group| group.user_id());
    if peer_account.is_some() && peer_account != rule.group_owner_id() {
        read.set("peer_account", peer_account);
    }
    read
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
        "owner_id" => interface.owner_id(),
        "operator" => operator(interface.operator()),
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
