//! `aws_eip`.

use driftscope_model::Kind;

use super::claims::Claim;
use super::{ConsolePage, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    // The interface may join an instance later in the same apply.
    normalise: |address, resource| {
        if resource.sets("network_interface") && !resource.sets("instance") {
            address.remove("instance");
        }
    },
    computed: &["public_ip", "private_ip", "association_id"],
    replaces: &["domain", "network_border_group", "public_ipv4_pool"],
    trail: TrailCalls {
        deleted: &["ReleaseAddress"],
        changed: &["AssociateAddress", "DisassociateAddress"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("ElasticIpDetails:AllocationId=", "id"),
    ..ResourceType::plain("aws_eip", Kind::ElasticIp)
};

/// What a resource that uses the address decides about it.
pub(super) fn claims_of_user(allocation: &str) -> Vec<Claim> {
    vec![
        Claim::whole(allocation, "instance"),
        Claim::whole(allocation, "network_interface"),
    ]
}
