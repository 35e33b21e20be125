//! `aws_elasticache_subnet_group`.

use driftscope_model::Kind;

use super::{Live, ResourceType, respell};

pub const TYPE: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .object()?
            .map(|group| Live::of(group).with_tags(lookup, Kind::CacheTags, group["arn"].text())))
    },
    normalise: |group, _| respell(group, &["name"], str::to_lowercase),
    computed: &["vpc_id"],
    defaults: &[("description", "Managed by Terraform")],
    replaces: &["name"],
    ..ResourceType::plain("aws_elasticache_subnet_group", Kind::CacheSubnetGroup)
};
