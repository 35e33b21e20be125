//! `aws_eip`.

use driftscope_model::Kind;

use super::ResourceType;

pub const TYPE: ResourceType = ResourceType {
    // The interface may join an instance later in the same apply.
    normalise: |address, resource| {
        if resource.sets("network_interface") && !resource.sets("instance") {
            address.remove("instance");
        }
    },
    computed: &["public_ip", "private_ip", "association_id"],
    replaces: &["domain", "network_border_group", "public_ipv4_pool"],
    ..ResourceType::plain("aws_eip", Kind::ElasticIp)
};
