//! `aws_elasticache_replication_group`. AWS keeps several of its settings on the member clusters.

use driftscope_model::{Kind, Read};

use super::cache_cluster::{console, is_going, normalise, with_tags};
use super::{Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    computed: &[
        "member_clusters",
        "cluster_enabled",
        "configuration_endpoint_address",
        "engine_version_actual",
        "primary_endpoint_address",
        "reader_endpoint_address",
    ],
    synonyms: &[
        "num_cache_clusters",
        "num_node_groups",
        "replicas_per_node_group",
    ],
    mirrors: &["number_cache_clusters", "replication_group_description"],
    defaults: &[("notification_topic_arn", ""), ("user_group_ids", "")],
    replaces: &[
        "replication_group_id",
        "port",
        "subnet_group_name",
        "at_rest_encryption_enabled",
        "kms_key_id",
        "data_tiering_enabled",
    ],
    group_argument: Some("security_group_ids"),
    trail: TrailCalls {
        deleted: &["DeleteReplicationGroup"],
        changed: &[
            "ModifyReplicationGroup",
            "IncreaseReplicaCount",
            "DecreaseReplicaCount",
        ],
        ..TrailCalls::NONE
    },
    console,
    ..ResourceType::plain("aws_elasticache_replication_group", Kind::ReplicationGroup)
};

const FROM_MEMBER: [&str; 9] = [
    "engine",
    "engine_version_actual",
    "node_type",
    "security_group_ids",
    "subnet_group_name",
    "parameter_group_name",
    "maintenance_window",
    "notification_topic_arn",
    "auto_minor_version_upgrade",
];

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let Some(group) = lookup.object()?.filter(|group| !is_going(group)) else {
        return Ok(None);
    };
    let mut live = Live {
        pending: group["pending"].clone(),
        ..Live::of(group)
    };
    // Up to provider 4, the shards are a block with the name that is now a word.
    if lookup.state()["cluster_mode"].block().is_map() {
        live.set("cluster_mode", vec![driftscope_model::object! { "num_node_groups" => &group["num_node_groups"], "replicas_per_node_group" => &group["replicas_per_node_group"] }]);
    }
    let first = group["first_member"]
        .some_text()
        .or(group["member_clusters"].texts().next())
        .unwrap_or("");
    if let Some(member) = live.part(lookup.reader.value(Kind::CacheCluster, first)) {
        for name in FROM_MEMBER {
            live.set(name, &member[name]);
        }
        live.set("engine_version", &member["engine_version_actual"]);
        for name in ["node_type", "engine_version"] {
            live.pending.set(name, &member["pending"][name]);
        }
    }
    Ok(Some(with_tags(live, lookup, group)))
}
