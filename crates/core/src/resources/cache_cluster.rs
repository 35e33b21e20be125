//! `aws_elasticache_cluster`.

use driftscope_model::{Gap, Kind, Read, Value, text};
use driftscope_terraform::Resource;

use super::claims::{Claim, Claimant};
use super::{
    ConsolePage, Edit, Live, Lookup, ResourceType, TrailCalls, key_by, respell, whole_block,
};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    computed: &[
        "cache_nodes",
        "cluster_address",
        "configuration_endpoint",
        "engine_version_actual",
    ],
    defaults: &[
        ("auto_minor_version_upgrade", "true"),
        ("log_delivery_configuration", ""),
        ("notification_topic_arn", ""),
        ("snapshot_retention_limit", "0"),
    ],
    replaces: &[
        "cluster_id",
        "engine",
        "port",
        "availability_zone",
        "subnet_group_name",
        "replication_group_id",
        "network_type",
        "preferred_outpost_arn",
        "transit_encryption_enabled",
    ],
    replaces_if: |edit| match edit.path[..] {
        ["engine_version"] => is_downgrade(edit),
        ["node_type"] => edit.object["engine"].text() == "memcached",
        _ => false,
    },
    group_argument: Some("security_group_ids"),
    trail: TrailCalls {
        deleted: &["DeleteCacheCluster"],
        changed: &["ModifyCacheCluster"],
        ..TrailCalls::NONE
    },
    console,
    claims,
    ..ResourceType::plain("aws_elasticache_cluster", Kind::CacheCluster)
};

/// For an edit of `engine_version`.
pub(super) fn is_downgrade(edit: &Edit) -> bool {
    let version = |value: &Value| text::version(&value.to_string());
    // Another engine counts its versions in its own way.
    let engine = &edit.resource.arguments()["engine"];
    (engine.is_null() || engine.same(&edit.resource.state()["engine"]))
        && version(edit.wanted) < version(edit.present)
}

pub(super) fn is_going(cache: &Value) -> bool {
    cache["status"].text().starts_with("delet")
}

/// For a cache, or a group of subnets or parameters, which has no status.
pub fn has_readable_tags(cache: &Value) -> bool {
    !cache["arn"].is_blank() && matches!(cache["status"].text(), "" | "available")
}

/// ElastiCache gives out tags only while a cache is available.
pub(super) fn with_tags(mut live: Live, lookup: &Lookup, cache: &Value) -> Live {
    match cache["status"].text() {
        "available" => return live.with_tags(lookup, Kind::CacheTags, cache["arn"].text()),
        status => {
            live.gap = Some(Gap::Failed(format!(
                "its tags cannot be read while it is {status}"
            )))
        }
    }
    live
}

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    Ok(lookup
        .object()?
        .filter(|cluster| !is_going(cluster))
        .map(|cluster| {
            let mut live = Live {
                pending: cluster["pending"].clone(),
                ..Live::of(cluster)
            };
            live.set("engine_version", &cluster["engine_version_actual"]);
            with_tags(live, lookup, cluster)
        }))
}

/// AWS lowers the case of names, and from Redis 6 on it picks the patch level itself.
pub(super) fn normalise(cache: &mut Value, resource: &Resource) {
    respell(
        cache,
        &[
            "cluster_id",
            "replication_group_id",
            "engine",
            "maintenance_window",
            "subnet_group_name",
            "parameter_group_name",
        ],
        str::to_lowercase,
    );
    let any_minor = [resource.arguments(), resource.state()]
        .iter()
        .any(|side| side["engine_version"].text().ends_with(".x"));
    cache.update("engine_version", |version| {
        match text::version(&version.to_string())[..] {
            [major, ..] if any_minor => format!("{major}.x").into(),
            [major] if major >= 6 => format!("{major}.0").into(),
            [major, minor, ..] if major >= 6 => format!("{major}.{minor}").into(),
            _ => version.clone(),
        }
    });
    key_by(cache, "log_delivery_configuration", "log_type", whole_block);
}

pub(super) fn console(cache: &Value) -> ConsolePage {
    let fragment = match cache["engine"].text() {
        "memcached" => "/memcached/",
        "valkey" => "/valkey/",
        _ => "/redis/",
    };
    ConsolePage::elasticache(fragment, "id")
}

/// A cluster that joins a replication group changes how many members that has.
fn claims(cluster: &Claimant) -> Vec<Claim> {
    let group = cluster.text("replication_group_id");
    vec![
        Claim::whole(group, "num_cache_clusters"),
        Claim::whole(group, "replicas_per_node_group"),
    ]
}
