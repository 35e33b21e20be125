//! ELBv2's key-value attributes, by the Terraform paths that hold them.

use driftscope_model::call::Attributes;
use driftscope_model::{Kind, Value};

use super::Live;

/// The Terraform path, the API's key, and the types of balancer or target that have it; none means all.
type ElbAttribute = (&'static str, &'static str, &'static [&'static str]);

const ALB: &[&str] = &["application"];
const NLB: &[&str] = &["network"];
const BOTH: &[&str] = &["application", "network"];
const SERVERS: &[&str] = &["instance", "ip"];

const BALANCER: &[ElbAttribute] = &[
    ("access_logs.bucket", "access_logs.s3.bucket", BOTH),
    ("access_logs.enabled", "access_logs.s3.enabled", BOTH),
    ("access_logs.prefix", "access_logs.s3.prefix", BOTH),
    ("client_keep_alive", "client_keep_alive.seconds", ALB),
    ("connection_logs.bucket", "connection_logs.s3.bucket", ALB),
    ("connection_logs.enabled", "connection_logs.s3.enabled", ALB),
    ("connection_logs.prefix", "connection_logs.s3.prefix", ALB),
    (
        "desync_mitigation_mode",
        "routing.http.desync_mitigation_mode",
        ALB,
    ),
    (
        "dns_record_client_routing_policy",
        "dns_record.client_routing_policy",
        NLB,
    ),
    (
        "drop_invalid_header_fields",
        "routing.http.drop_invalid_header_fields.enabled",
        ALB,
    ),
    (
        "enable_cross_zone_load_balancing",
        "load_balancing.cross_zone.enabled",
        &["network", "gateway"],
    ),
    (
        "enable_deletion_protection",
        "deletion_protection.enabled",
        &[],
    ),
    ("enable_http2", "routing.http2.enabled", ALB),
    (
        "enable_tls_version_and_cipher_suite_headers",
        "routing.http.x_amzn_tls_version_and_cipher_suite.enabled",
        ALB,
    ),
    ("enable_waf_fail_open", "waf.fail_open.enabled", ALB),
    (
        "enable_xff_client_port",
        "routing.http.xff_client_port.enabled",
        ALB,
    ),
    ("enable_zonal_shift", "zonal_shift.config.enabled", BOTH),
    (
        "health_check_logs.bucket",
        "health_check_logs.s3.bucket",
        ALB,
    ),
    (
        "health_check_logs.enabled",
        "health_check_logs.s3.enabled",
        ALB,
    ),
    (
        "health_check_logs.prefix",
        "health_check_logs.s3.prefix",
        ALB,
    ),
    ("idle_timeout", "idle_timeout.timeout_seconds", ALB),
    (
        "preserve_host_header",
        "routing.http.preserve_host_header.enabled",
        ALB,
    ),
    (
        "secondary_ips_auto_assigned_per_subnet",
        "secondary_ips.auto_assigned.per_subnet",
        NLB,
    ),
    (
        "xff_header_processing_mode",
        "routing.http.xff_header_processing.mode",
        ALB,
    ),
];

const TARGET_GROUP: &[ElbAttribute] = &[
    (
        "connection_termination",
        "deregistration_delay.connection_termination.enabled",
        SERVERS,
    ),
    (
        "deregistration_delay",
        "deregistration_delay.timeout_seconds",
        SERVERS,
    ),
    (
        "lambda_multi_value_headers_enabled",
        "lambda.multi_value_headers.enabled",
        &["lambda"],
    ),
    (
        "load_balancing_algorithm_type",
        "load_balancing.algorithm.type",
        SERVERS,
    ),
    (
        "load_balancing_anomaly_mitigation",
        "load_balancing.algorithm.anomaly_mitigation",
        SERVERS,
    ),
    (
        "load_balancing_cross_zone_enabled",
        "load_balancing.cross_zone.enabled",
        SERVERS,
    ),
    ("preserve_client_ip", "preserve_client_ip.enabled", SERVERS),
    ("proxy_protocol_v2", "proxy_protocol_v2.enabled", SERVERS),
    ("slow_start", "slow_start.duration_seconds", SERVERS),
    ("stickiness.enabled", "stickiness.enabled", SERVERS),
    ("stickiness.type", "stickiness.type", SERVERS),
    (
        "stickiness.cookie_duration",
        "stickiness.{type}.duration_seconds",
        SERVERS,
    ),
    (
        "stickiness.cookie_name",
        "stickiness.{type}.cookie_name",
        SERVERS,
    ),
    (
        "target_failover.on_deregistration",
        "target_failover.on_deregistration",
        SERVERS,
    ),
    (
        "target_failover.on_unhealthy",
        "target_failover.on_unhealthy",
        SERVERS,
    ),
    (
        "target_group_health.dns_failover.minimum_healthy_targets_count",
        "target_group_health.dns_failover.minimum_healthy_targets.count",
        &[],
    ),
    (
        "target_group_health.dns_failover.minimum_healthy_targets_percentage",
        "target_group_health.dns_failover.minimum_healthy_targets.percentage",
        &[],
    ),
    (
        "target_group_health.unhealthy_state_routing.minimum_healthy_targets_count",
        "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count",
        &[],
    ),
    (
        "target_group_health.unhealthy_state_routing.minimum_healthy_targets_percentage",
        "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage",
        &[],
    ),
    (
        "target_health_state.enable_unhealthy_connection_termination",
        "target_health_state.unhealthy.connection_termination.enabled",
        SERVERS,
    ),
    (
        "target_health_state.unhealthy_draining_interval",
        "target_health_state.unhealthy.draining_interval_seconds",
        SERVERS,
    ),
];

fn table(kind: Kind) -> &'static [ElbAttribute] {
    if kind == Kind::BalancerAttributes {
        BALANCER
    } else {
        TARGET_GROUP
    }
}

/// The API's key for a Terraform path, given the object's present attributes.
pub fn key_for(kind: Kind, path: &str, attributes: &Value) -> Option<String> {
    let (_, key, _) = table(kind).iter().find(|(known, ..)| *known == path)?;
    Some(key.replace("{type}", attributes["stickiness.type"].text()))
}

/// AWS judges each of these sets as a whole, and refuses a call that has only a part of one.
const TAKEN_TOGETHER: &[&[&str]] = &[
    &[
        "access_logs.s3.enabled",
        "access_logs.s3.bucket",
        "access_logs.s3.prefix",
    ],
    &[
        "connection_logs.s3.enabled",
        "connection_logs.s3.bucket",
        "connection_logs.s3.prefix",
    ],
    &[
        "health_check_logs.s3.enabled",
        "health_check_logs.s3.bucket",
        "health_check_logs.s3.prefix",
    ],
    &[
        "target_failover.on_deregistration",
        "target_failover.on_unhealthy",
    ],
    &[
        "stickiness.enabled",
        "stickiness.type",
        "stickiness.{type}.cookie_name",
        "stickiness.{type}.duration_seconds",
    ],
];

/// An application's cookie keeps its last name while another type is in force.
pub fn can_be_set(key: &str, value: &str) -> bool {
    !value.is_empty() || key != "stickiness.app_cookie.cookie_name"
}

/// What a call must hold to make these changes: the rest of their sets go along, as AWS has them now.
pub fn with_companions(changes: &Attributes, live: &Value) -> Attributes {
    let stickiness = changes.get("stickiness.type");
    let stickiness = stickiness.map_or(live["stickiness.type"].text(), String::as_str);
    let mut values = Attributes::new();
    for set in TAKEN_TOGETHER {
        let keys: Vec<_> = set
            .iter()
            .map(|key| key.replace("{type}", stickiness))
            .collect();
        if keys.iter().any(|key| changes.contains_key(key)) {
            let held =
                |key: String| Some((key.clone(), live[key.as_str()].some_text()?.to_owned()));
            values.extend(keys.into_iter().filter_map(held));
        }
    }
    values.extend(changes.clone());
    values.retain(|key, value| can_be_set(key, value));
    values
}

/// The API writes every value as a string.
pub(super) fn typed(value: &Value) -> Value {
    let number = value
        .int()
        .filter(|number| number.to_string() == value.text());
    number
        .map(Value::from)
        .or(value.boolean().map(Value::from))
        .unwrap_or_else(|| value.clone())
}

fn set_path(object: &mut Value, path: &str, value: Value) {
    let Some((name, rest)) = path.split_once('.') else {
        return object.set(path, value);
    };
    let mut block = object[name].block().clone();
    set_path(&mut block, rest, value);
    object.set(name, vec![block]);
}

/// A key that the reply lacks is left out, and so is not compared.
pub(super) fn add(live: &mut Live, kind: Kind, of_type: &str, attributes: &Value) {
    for (path, ..) in table(kind)
        .iter()
        .filter(|(.., types)| types.is_empty() || types.contains(&of_type))
    {
        if let Some(value) =
            key_for(kind, path, attributes).and_then(|key| attributes.entries().get(&key))
        {
            set_path(&mut live.attributes, path, typed(value));
        }
    }
}
