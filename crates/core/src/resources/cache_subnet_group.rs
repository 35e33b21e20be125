//! `aws_elasticache_subnet_group`.

use driftscope_model::Kind;

use super::{ConsolePage, Live, ResourceType, TrailCalls, respell};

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
    trail: TrailCalls {
        deleted: &["DeleteCacheSubnetGroup"],
        changed: &["ModifyCacheSubnetGroup"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::elasticache("/subnet-groups/", "id"),
    ..ResourceType::plain("aws_elasticache_subnet_group", Kind::CacheSubnetGroup)
};
