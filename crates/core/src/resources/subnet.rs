//! `aws_subnet`.

use driftscope_model::Kind;
use driftscope_model::network::canonical_range;

use super::{ConsolePage, ResourceType, TrailCalls, respell};

pub const TYPE: ResourceType = ResourceType {
    normalise: |subnet, _| respell(subnet, &["cidr_block", "ipv6_cidr_block"], canonical_range),
    defaults: &[
        ("assign_ipv6_address_on_creation", "false"),
        ("enable_dns64", "false"),
        ("enable_resource_name_dns_a_record_on_launch", "false"),
        ("enable_resource_name_dns_aaaa_record_on_launch", "false"),
        ("map_public_ip_on_launch", "false"),
        ("customer_owned_ipv4_pool", ""),
        ("enable_lni_at_device_index", "0"),
        ("ipv6_native", "false"),
        ("map_customer_owned_ip_on_launch", "false"),
        ("outpost_arn", ""),
    ],
    replaces: &[
        "availability_zone",
        "availability_zone_id",
        "cidr_block",
        "vpc_id",
        "ipv6_native",
        "outpost_arn",
    ],
    trail: TrailCalls {
        deleted: &["DeleteSubnet"],
        changed: &["ModifySubnetAttribute"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("SubnetDetails:subnetId=", "id"),
    ..ResourceType::plain("aws_subnet", Kind::Subnet)
};
