//! `aws_eip`.

use driftscope_model::Kind;

use super::claims::{Claim, Claimant, Companion};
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
        part: |address, _| address["association_id"].some_text(),
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("ElasticIpDetails:AllocationId=", "id"),
    claimed_through: &["public_ip"],
    companions: &[
        Companion {
            names: &["aws_medialive_channel", "aws_transfer_server"],
            claims: claims_within,
        },
        Companion {
            names: &["aws_redshift_cluster"],
            claims: |cluster| claims_of_user(cluster.text("elastic_ip")),
        },
    ],
    ..ResourceType::plain("aws_eip", Kind::ElasticIp)
};

/// What a resource that uses the address decides about it.
pub(super) fn claims_of_user(allocation: &str) -> Vec<Claim> {
    vec![
        Claim::whole(allocation, "instance"),
        Claim::whole(allocation, "network_interface"),
    ]
}

/// For a resource that uses every address that it names, in whatever argument.
pub(super) fn claims_within(user: &Claimant) -> Vec<Claim> {
    let mut claims = Vec::new();
    user.attributes.each_leaf("", &mut |_, leaf| {
        if leaf.text().starts_with("eipalloc-") {
            claims.extend(claims_of_user(leaf.text()));
        }
    });
    claims
}
