//! `aws_nat_gateway`.

use driftscope_model::Kind;

use super::claims::{Claim, Claimant, Companion};
use super::{ConsolePage, Live, ResourceType, TrailCalls, eip};

pub const TYPE: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .object()?
            .filter(|gateway| !matches!(gateway["state"].text(), "deleted" | "deleting" | "failed"))
            .map(Live::of))
    },
    computed: &["network_interface_id", "public_ip", "vpc_id"],
    mirrors: &["secondary_private_ip_address_count", "private_ip"],
    defaults: &[("connectivity_type", "public")],
    replaces: &[
        "allocation_id",
        "availability_mode",
        "connectivity_type",
        "private_ip",
        "subnet_id",
    ],
    trail: TrailCalls {
        deleted: &["DeleteNatGateway"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("NatGatewayDetails:natGatewayId=", "id"),
    claims: eip::claims_within,
    companions: &[Companion {
        names: &["aws_nat_gateway_eip_association"],
        claims: association_claims,
    }],
    ..ResourceType::plain("aws_nat_gateway", Kind::NatGateway)
};

fn association_claims(association: &Claimant) -> Vec<Claim> {
    let mut claims = eip::claims_of_user(association.text("allocation_id"));
    for name in [
        "secondary_allocation_ids",
        "secondary_private_ip_addresses",
        "secondary_private_ip_address_count",
    ] {
        claims.push(Claim::whole(association.text("nat_gateway_id"), name));
    }
    claims
}
