//! `aws_elasticache_replication_group`. AWS keeps several of its settings on the member clusters.

use driftscope_model::{Kind, Read, text};
use driftscope_terraform::Resource;

use super::cache_cluster::{console, is_downgrade, is_going, normalise, with_tags};
use super::claims::{Claim, Claimant, Companion};
use super::{Edit, Live, Lookup, ResourceType, TrailCalls};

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
    defaults: &[
        ("automatic_failover_enabled", "false"),
        ("kms_key_id", ""),
        ("log_delivery_configuration", ""),
        ("multi_az_enabled", "false"),
        ("notification_topic_arn", ""),
        ("port", "6379"),
        ("snapshot_retention_limit", "0"),
        ("user_group_ids", ""),
    ],
    replaces: &[
        "replication_group_id",
        "port",
        "subnet_group_name",
        "at_rest_encryption_enabled",
        "kms_key_id",
        "data_tiering_enabled",
        "global_replication_group_id",
        "network_type",
    ],
    replaces_if,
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
    companions: &[Companion {
        names: &["aws_elasticache_global_replication_group"],
        claims: datastore_claims,
    }],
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

/// A global datastore sets these for its members, and the provider plans no change to them.
const FROM_DATASTORE: [&str; 4] = [
    "automatic_failover_enabled",
    "engine",
    "engine_version",
    "parameter_group_name",
];

fn replaces_if(edit: &Edit) -> bool {
    match edit.path[..] {
        ["engine"] => (edit.present.text(), edit.wanted.text()) != ("redis", "valkey"),
        ["engine_version"] => is_downgrade(edit),
        ["transit_encryption_enabled"] => {
            let running = &edit.resource.state()["engine_version_actual"];
            let version = text::version(running.text());
            !version.is_empty() && version < vec![7, 0, 5]
        }
        _ => false,
    }
}

/// The primary is made first, so its state does not know of the datastore, which may since have resized it.
fn datastore_claims(datastore: &Claimant) -> Vec<Claim> {
    let primary = datastore.text("primary_replication_group_id");
    let names = [
        "global_replication_group_id",
        "node_type",
        "num_node_groups",
    ];
    names.map(|name| Claim::whole(primary, name)).into()
}

/// Older providers do plan such changes, and then their plan has the last word.
fn left_to_datastore(member: &Resource) -> Vec<Vec<String>> {
    let is_planned = |name: &str| member.change.as_ref().is_some_and(|it| it.changes(name));
    let left = FROM_DATASTORE.into_iter().filter(|name| !is_planned(name));
    left.map(|name| vec![name.to_owned()]).collect()
}

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let Some(group) = lookup.object()?.filter(|group| !is_going(group)) else {
        return Ok(None);
    };
    let mut live = Live {
        pending: group["pending"].clone(),
        ..Live::of(group)
    };
    if !group["global_replication_group_id"].is_blank() {
        live.outdated = left_to_datastore(lookup.resource);
    }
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
