//! `aws_eip`.

use super::ResourceType;
use crate::model::Kind;

pub const TYPE: ResourceType = ResourceType {
    computed: &["public_ip", "private_ip", "association_id"],
    replaces: &["domain", "network_border_group", "public_ipv4_pool"],
    ..ResourceType::plain("aws_eip", Kind::Address)
};
