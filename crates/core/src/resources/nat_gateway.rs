//! `aws_nat_gateway`.

use driftscope_model::Kind;

use super::{Live, ResourceType};

pub const TYPE: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .object()?
            .filter(|gateway| !matches!(gateway["state"].text(), "deleted" | "deleting" | "failed"))
            .map(Live::of))
    },
    computed: &["network_interface_id", "public_ip", "vpc_id"],
    mirrors: &["secondary_private_ip_address_count", "private_ip"],
    replaces: &[
        "allocation_id",
        "connectivity_type",
        "private_ip",
        "subnet_id",
    ],
    ..ResourceType::plain("aws_nat_gateway", Kind::NatGateway)
};
