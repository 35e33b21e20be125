//! ElastiCache. Its listings take one id or none, so they are always read whole.

use aws_sdk_elasticache::types::{
    CacheCluster, CacheParameterGroup, CacheSubnetGroup, Endpoint, LogDeliveryConfiguration,
    Parameter, ReplicationGroup,
};
use driftscope_model::kind::CacheKind;
use driftscope_model::{Value, object};

use super::{Listed, Page, Question, every, list, names, one, word};

pub async fn read(kind: CacheKind, question: Question<'_>) -> Listed {
    match kind {
        CacheKind::CacheCluster => clusters(question).await,
        CacheKind::ReplicationGroup => replication_groups(question).await,
        CacheKind::CacheSubnetGroup => subnet_groups(question).await,
        CacheKind::ParameterGroup => parameter_groups(question).await,
        CacheKind::Parameters => parameters(question).await,
        CacheKind::CacheTags => tags(question).await,
    }
}

async fn clusters(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .describe_cache_clusters()
        .show_cache_node_info(true)
        .max_records(100);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.cache_clusters(), cluster, reply.marker()),
    );
    every(found.await?)
}

async fn replication_groups(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .describe_replication_groups()
        .max_records(100);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| {
            Page::of(
                reply.replication_groups(),
                replication_group,
                reply.marker(),
            )
        },
    );
    every(found.await?)
}

async fn subnet_groups(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .describe_cache_subnet_groups()
        .max_records(100);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.cache_subnet_groups(), subnet_group, reply.marker()),
    );
    every(found.await?)
}

async fn parameter_groups(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .describe_cache_parameter_groups()
        .max_records(100);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| {
            Page::of(
                reply.cache_parameter_groups(),
                parameter_group,
                reply.marker(),
            )
        },
    );
    every(found.await?)
}

async fn parameters(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .describe_cache_parameters()
        .cache_parameter_group_name(question.key())
        .max_records(100);
    let found = question.pages(
        |token| request.clone().set_marker(token).send(),
        |reply| Page::of(reply.parameters(), parameter, reply.marker()),
    );
    one(question.key(), found.await?)
}

async fn tags(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .cache
        .list_tags_for_resource()
        .resource_name(question.key());
    let reply = question.call(|| request.clone().send()).await?;
    one(question.key(), pairs!(reply.tag_list()))
}

fn subnet_group(group: &CacheSubnetGroup) -> Value {
    object! {
        "id" => group.cache_subnet_group_name(),
        "name" => group.cache_subnet_group_name(),
        "arn" => group.arn(),
        "description" => group.cache_subnet_group_description(),
        "vpc_id" => group.vpc_id(),
        "subnet_ids" => names(group.subnets(), |subnet| subnet.subnet_identifier()),
    }
}

fn parameter_group(group: &CacheParameterGroup) -> Value {
    object! {
        "id" => group.cache_parameter_group_name(),
        "name" => group.cache_parameter_group_name(),
        "arn" => group.arn(),
        "description" => group.description(),
        "family" => group.cache_parameter_group_family(),
    }
}

fn parameter(parameter: &Parameter) -> Value {
    object! {
        "name" => parameter.parameter_name(),
        "value" => parameter.parameter_value(),
        "source" => parameter.source(),
    }
}

fn log_delivery(log: &LogDeliveryConfiguration) -> Value {
    let details = log.destination_details();
    let group = details.and_then(|details| details.cloud_watch_logs_details()?.log_group());
    object! {
        "log_type" => word(log.log_type()),
        "log_format" => word(log.log_format()),
        "destination_type" => word(log.destination_type()),
        "destination" => group.or(details.and_then(|details| details.kinesis_firehose_details()?.delivery_stream())),
    }
}

fn cluster(cluster: &CacheCluster) -> Value {
    let mut nodes: Vec<_> = cluster.cache_nodes().iter().collect();
    nodes.sort_by_key(|node| node.cache_node_id());
    let (endpoint, pending) = (
        cluster.configuration_endpoint(),
        cluster.pending_modified_values(),
    );
    let notifications = cluster
        .notification_configuration()
        .filter(|topic| topic.topic_status() == Some("active"));
    object! {
        "id" => cluster.cache_cluster_id(),
        "cluster_id" => cluster.cache_cluster_id(),
        "arn" => cluster.arn(),
        "status" => cluster.cache_cluster_status(),
        "replication_group_id" => cluster.replication_group_id().unwrap_or(""),
        "engine" => cluster.engine(),
        "engine_version_actual" => cluster.engine_version(),
        "node_type" => cluster.cache_node_type(),
        "num_cache_nodes" => cluster.num_cache_nodes(),
        "availability_zone" => cluster.preferred_availability_zone(),
        "az_mode" => if cluster.preferred_availability_zone() == Some("Multiple") { "cross-az" } else { "single-az" },
        "maintenance_window" => cluster.preferred_maintenance_window(),
        "subnet_group_name" => cluster.cache_subnet_group_name(),
        "parameter_group_name" => cluster.cache_parameter_group().and_then(|group| group.cache_parameter_group_name()),
        "security_group_ids" => names(cluster.security_groups(), |group| group.security_group_id().filter(|_| group.status() != Some("removing"))),
        "groups_settled" => cluster.security_groups().iter().all(|group| group.status() == Some("active")),
        "auto_minor_version_upgrade" => cluster.auto_minor_version_upgrade(),
        "snapshot_retention_limit" => cluster.snapshot_retention_limit(),
        "snapshot_window" => cluster.snapshot_window(),
        "notification_topic_arn" => notifications.and_then(|topic| topic.topic_arn()).unwrap_or(""),
        "transit_encryption_enabled" => cluster.transit_encryption_enabled(),
        "network_type" => word(cluster.network_type()),
        "ip_discovery" => word(cluster.ip_discovery()),
        "preferred_outpost_arn" => cluster.preferred_outpost_arn(),
        "log_delivery_configuration" => list(cluster.log_delivery_configurations(), log_delivery),
        "port" => endpoint.or(nodes.first().and_then(|node| node.endpoint())).and_then(Endpoint::port),
        "cluster_address" => endpoint.and_then(Endpoint::address),
        "configuration_endpoint" => endpoint.and_then(|endpoint| Some(format!("{}:{}", endpoint.address()?, endpoint.port()?))),
        "cache_nodes" => nodes.iter().filter(|node| node.endpoint().is_some()).map(|node| object! {
            "id" => node.cache_node_id(),
            "address" => node.endpoint().and_then(Endpoint::address),
            "port" => node.endpoint().and_then(Endpoint::port),
            "availability_zone" => node.customer_availability_zone(),
            "outpost_arn" => node.customer_outpost_arn().unwrap_or(""),
        }).collect::<Value>(),
        "pending" => object! {
            "node_type" => pending.and_then(|pending| pending.cache_node_type()),
            "num_cache_nodes" => pending.and_then(|pending| pending.num_cache_nodes()),
            "engine_version" => pending.and_then(|pending| pending.engine_version()),
            "transit_encryption_enabled" => pending.and_then(|pending| pending.transit_encryption_enabled()),
        },
    }
}

fn replication_group(group: &ReplicationGroup) -> Value {
    let (shard, pending) = (group.node_groups().first(), group.pending_modified_values());
    let (primary, clustered) = (
        shard.and_then(|shard| shard.primary_endpoint()),
        group.configuration_endpoint(),
    );
    let switched_on = |status: Value| status.some_text().map(|status| status.starts_with("enabl"));
    object! {
        "id" => group.replication_group_id(),
        "replication_group_id" => group.replication_group_id(),
        "arn" => group.arn(),
        "status" => group.status(),
        "description" => group.description(),
        "replication_group_description" => group.description(),
        "member_clusters" => group.member_clusters(),
        "first_member" => shard.and_then(|shard| shard.node_group_members().first()?.cache_cluster_id()),
        "num_cache_clusters" => group.member_clusters().len(),
        "number_cache_clusters" => group.member_clusters().len(),
        "num_node_groups" => group.node_groups().len(),
        "replicas_per_node_group" => shard.map(|shard| shard.node_group_members().len().saturating_sub(1)),
        "automatic_failover_enabled" => switched_on(word(group.automatic_failover())),
        "multi_az_enabled" => switched_on(word(group.multi_az())),
        "data_tiering_enabled" => switched_on(word(group.data_tiering())),
        "cluster_enabled" => group.cluster_enabled(),
        "cluster_mode" => word(group.cluster_mode()),
        "at_rest_encryption_enabled" => group.at_rest_encryption_enabled(),
        "transit_encryption_enabled" => group.transit_encryption_enabled(),
        "transit_encryption_mode" => word(group.transit_encryption_mode()),
        "kms_key_id" => group.kms_key_id().unwrap_or(""),
        "snapshot_retention_limit" => group.snapshot_retention_limit(),
        "snapshot_window" => group.snapshot_window(),
        "user_group_ids" => group.user_group_ids(),
        "network_type" => word(group.network_type()),
        "ip_discovery" => word(group.ip_discovery()),
        "global_replication_group_id" => group.global_replication_group_info().and_then(|global| global.global_replication_group_id()).unwrap_or(""),
        "log_delivery_configuration" => list(group.log_delivery_configurations(), log_delivery),
        "port" => clustered.or(primary).and_then(Endpoint::port),
        "configuration_endpoint_address" => clustered.and_then(Endpoint::address),
        "primary_endpoint_address" => primary.and_then(Endpoint::address),
        "reader_endpoint_address" => shard.and_then(|shard| shard.reader_endpoint()?.address()),
        "pending" => object! {
            "automatic_failover_enabled" => switched_on(word(pending.and_then(|pending| pending.automatic_failover_status()))),
            "transit_encryption_enabled" => pending.and_then(|pending| pending.transit_encryption_enabled()),
            "transit_encryption_mode" => word(pending.and_then(|pending| pending.transit_encryption_mode())),
            "cluster_mode" => word(pending.and_then(|pending| pending.cluster_mode())),
        },
    }
}
