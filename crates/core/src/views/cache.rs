//! ElastiCache.

use driftscope_model::{Kind, Value};

view! {
    CacheCluster in Kind::CacheCluster {
        id: &'a str,
        engine: &'a str,
        status: &'a str,
        replication_group_id: Option<&'a str>,
        security_group_ids: Vec<&'a str>,
        /// Whether each of its groups is active.
        groups_settled: bool,
        /// The changes that wait for the maintenance window.
        pending: &'a Value,
        maintenance_window: &'a str,
        subnet_group_name: &'a str,
        parameter_group_name: &'a str,
    }
}

view! {
    ReplicationGroup in Kind::ReplicationGroup {
        member_clusters: Vec<&'a str>,
        status: &'a str,
    }
}

view! {
    /// What a cluster and a replication group both have, in AWS or in a plan.
    Cache {
        engine: &'a str,
        maintenance_window: &'a Value,
        apply_immediately: bool,
    }
}
