//! What other services keep in a VPC: databases, fleets, containers, functions, endpoints and mount targets.

use driftscope_model::{Kind, Value};

view! {
    /// An instance or a cluster, which have these alike.
    Rds {
        id: &'a str,
        name: &'a str,
        engine: &'a str,
        status: &'a str,
        port: Option<i64>,
        security_groups: Vec<&'a str>,
        /// Whether each of its groups is active.
        groups_settled: bool,
        /// The changes that wait for the maintenance window.
        pending: &'a Value,
        maintenance_window: &'a str,
    }
}

view! {
    Database in Kind::Database {
        cluster: Option<&'a str>,
        subnet_ids: Vec<&'a str>,
    }
}

view! {
    DatabaseCluster in Kind::DatabaseCluster {
        name: &'a str,
    }
}

view! {
    Fleet in Kind::Fleet {
        id: &'a str,
        name: &'a str,
        desired_capacity: Option<i64>,
        capacity_unit: Option<&'a str>,
        subnet_ids: Vec<&'a str>,
        launch_configuration: Option<&'a str>,
        templates: Vec<FleetTemplate<'a>>,
        /// Whether its templates are in a mixed instances policy.
        is_mixed: bool,
        instances: Vec<FleetInstance<'a>>,
    }
}

view! {
    FleetTemplate {
        id: &'a str,
        /// A number, `$Latest` or `$Default`.
        version: &'a str,
    }
}

view! {
    FleetInstance {
        id: &'a str,
        lifecycle_state: &'a str,
        health_status: &'a str,
        weight: Option<i64>,
    }
}

view! {
    LaunchConfiguration in Kind::LaunchConfiguration {
        id: &'a str,
        security_groups: Vec<&'a str>,
    }
}

view! {
    Service in Kind::Service {
        id: &'a str,
        name: &'a str,
        cluster: &'a str,
        status: &'a str,
        controller: &'a str,
        desired_count: Option<i64>,
        running_count: Option<i64>,
        subnet_ids: Vec<&'a str>,
        assign_public_ip: Option<&'a str>,
        security_groups: Vec<&'a str>,
        deployments: Vec<Deployment<'a>>,
        task_sets: Vec<Deployment<'a>>,
        load_balancers: Vec<ServiceTarget<'a>>,
    }
}

view! {
    /// Tasks that were started alike.
    Deployment {
        status: &'a str,
        rollout_state: &'a str,
        rollout_state_reason: &'a str,
        failed_tasks: Option<i64>,
        security_groups: Vec<&'a str>,
    }
}

view! {
    ServiceTarget {
        target_group_arn: Option<&'a str>,
    }
}

view! {
    /// The unpublished function, or one of its versions.
    Function in Kind::Function {
        id: &'a str,
        subnet_ids: Vec<&'a str>,
        security_groups: Vec<&'a str>,
    }
}

view! {
    FunctionState in Kind::FunctionState {
        subnet_ids: Vec<&'a str>,
        security_groups: Vec<&'a str>,
        allows_ipv6: bool,
        revision: Option<&'a str>,
        state: &'a str,
        state_reason: &'a str,
        update_status: &'a str,
        update_reason: &'a str,
    }
}

view! {
    VpcEndpoint in Kind::VpcEndpoint {
        id: &'a str,
        state: &'a str,
        requester_managed: bool,
        network_interface_ids: Vec<&'a str>,
        security_groups: Vec<&'a str>,
    }
}

view! {
    MountTarget in Kind::MountTarget {
        id: &'a str,
        state: &'a str,
        network_interface_id: &'a str,
    }
}
