//! What the tables of defaults and replacements predict, where there is neither a plan nor a provider to ask.

use driftscope_model::Kind;
use driftscope_terraform::Action;
use serde_json::{Value as Json, json};

use crate::kit::Scenario;
use crate::resources::type_named;

const GROUP: &str = "aws_elasticache_replication_group";
const CLUSTER: &str = "aws_elasticache_cluster";
const REPLACE: Action = Action::DeleteThenCreate;

/// With these arguments, and these attributes both in state and in AWS.
fn scenario(type_name: &str, arguments: &str, mut attributes: Json) -> Scenario {
    attributes["id"] = json!("it");
    attributes["arn"] = json!("it");
    let code = format!("resource \"{type_name}\" \"it\" {{\n{arguments}\n}}\n");
    let mut live = attributes.clone();
    live["status"] = json!("available");
    live["first_member"] = json!("it");
    let stored = Scenario::new(&code).stored(&format!("{type_name}.it"), attributes);
    match type_named(type_name).unwrap().kind {
        Kind::Listeners => stored.aws_at(Kind::Listeners, "lb", json!([live])),
        Kind::ReplicationGroup => stored
            .aws(Kind::CacheCluster, live.clone())
            .aws(Kind::ReplicationGroup, live),
        kind => stored.aws(kind, live),
    }
}

fn action(scenario: &Scenario) -> Action {
    scenario.with_findings(|context, _| context.action(&context.stack.resources[0]))
}

#[track_caller]
fn assert_predicted<const N: usize>(type_name: &str, cases: [(&str, Json, Action); N]) {
    for (arguments, attributes, expected) in cases {
        let predicted = action(&scenario(type_name, arguments, attributes.clone()));
        assert_eq!(predicted, expected, "{arguments} on {attributes}");
    }
}

#[test]
#[rustfmt::skip]
fn a_cache_is_replaced_by_what_it_cannot_take_in_place() {
    let running = |version| json!({ "transit_encryption_enabled": false, "engine_version_actual": version });
    assert_predicted(GROUP, [
        ("engine = \"redis\"", json!({ "engine": "valkey" }), REPLACE),
        ("engine = \"valkey\"", json!({ "engine": "redis" }), Action::Update),
        ("network_type = \"ipv6\"", json!({ "network_type": "ipv4" }), REPLACE),
        ("transit_encryption_enabled = true", running("6.2.6"), REPLACE),
        ("transit_encryption_enabled = true", running("7.1.0"), Action::Update),
        ("", json!({ "port": 6380 }), REPLACE),
        ("", json!({ "port": 6379 }), Action::NoOp),
    ]);
    assert_predicted(CLUSTER, [
        ("node_type = \"b\"", json!({ "engine": "memcached", "node_type": "a" }), REPLACE),
        ("node_type = \"b\"", json!({ "engine": "redis", "node_type": "a" }), Action::Update),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_network_balancer_only_grows_in_place() {
    let of = |kind: &str, groups: &[&str]| json!({
        "load_balancer_type": kind, "subnets": ["a", "b"], "security_groups": groups,
        "subnet_mapping": [{ "subnet_id": "a" }, { "subnet_id": "b" }],
    });
    let mapped = |ids: &[&str]| ids.iter().map(|id| format!("subnet_mapping {{ subnet_id = \"{id}\" }}\n")).collect::<String>();
    let (network, application) = ("network", "application");
    for (kind, arguments, groups, expected) in [
        (network, "subnets = [\"a\"]", &[][..], REPLACE),
        (network, "subnets = [\"a\", \"c\"]", &[], REPLACE),
        (network, "subnets = [\"a\", \"b\", \"c\"]", &[], Action::Update),
        (application, "subnets = [\"a\", \"c\"]", &[], Action::Update),
        (network, &mapped(&["a"]), &[], REPLACE),
        (network, &mapped(&["a", "b", "c"]), &[], Action::Update),
        (application, &mapped(&["a"]), &[], Action::Update),
        (application, &mapped(&["a", "c"]), &[], REPLACE),
        (network, "security_groups = [\"x\"]", &[], REPLACE),
        (network, "security_groups = []", &["x"], REPLACE),
        (network, "security_groups = [\"y\"]", &["x"], Action::Update),
    ] {
        let arguments = format!("load_balancer_type = \"{kind}\"\n{arguments}");
        assert_predicted("aws_lb", [(&arguments, of(kind, groups), expected)]);
    }
}

#[test]
#[rustfmt::skip]
fn a_vpc_can_only_leave_dedicated_tenancy_in_place() {
    assert_predicted("aws_vpc", [
        ("instance_tenancy = \"dedicated\"", json!({ "instance_tenancy": "default" }), REPLACE),
        ("", json!({ "instance_tenancy": "dedicated" }), Action::Update),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_deleted_line_is_a_change_unless_aws_chooses_the_value() {
    for (type_name, name, set, default, expected) in [
        (GROUP, "automatic_failover_enabled", json!(true), json!(false), Action::Update),
        (GROUP, "multi_az_enabled", json!(true), json!(false), Action::Update),
        (GROUP, "snapshot_retention_limit", json!(7), json!(0), Action::Update),
        (GROUP, "snapshot_window", json!("03:00-04:00"), json!(""), Action::NoOp),
        (CLUSTER, "snapshot_retention_limit", json!(7), json!(0), Action::Update),
        (CLUSTER, "auto_minor_version_upgrade", json!("false"), json!("true"), Action::Update),
        ("aws_lb", "dns_record_client_routing_policy", json!("availability_zone_affinity"), json!("any_availability_zone"), Action::Update),
        ("aws_lb_listener", "alpn_policy", json!("HTTP2Only"), json!("None"), Action::Update),
        ("aws_lb_listener", "certificate_arn", json!("arn:c"), json!(""), Action::Update),
        ("aws_ebs_volume", "multi_attach_enabled", json!(true), json!(false), REPLACE),
        ("aws_instance", "hibernation", json!(true), json!(false), REPLACE),
    ] {
        let with = |value| json!({ name: value, "load_balancer_arn": "lb" });
        assert_predicted(type_name, [("", with(set), expected), ("", with(default), Action::NoOp)]);
    }
}

#[test]
#[rustfmt::skip]
fn a_default_in_a_block_holds_only_while_the_code_has_the_block() {
    let check = |interval| json!({ "health_check": [{ "path": "/", "interval": interval, "timeout": 9 }] });
    assert_predicted("aws_lb_target_group", [
        ("health_check { path = \"/\" }", check(10), Action::Update),
        ("health_check { path = \"/\" }", check(30), Action::NoOp),
        ("", check(10), Action::NoOp),
    ]);
    let options = json!({ "metadata_options": [{ "http_tokens": "required", "http_endpoint": "disabled" }] });
    assert_predicted("aws_instance", [
        ("metadata_options { http_tokens = \"required\" }", options.clone(), Action::Update),
        ("", options, Action::NoOp),
    ]);
    let code = "default_action { type = \"authenticate-oidc\" }\ndefault_action {\ntype = \"redirect\"\nredirect { port = \"443\" }\n}";
    let to = |host| json!({ "load_balancer_arn": "lb", "default_action": [
        { "type": "authenticate-oidc" }, { "type": "redirect", "redirect": [{ "port": "443", "host": host }] },
    ] });
    assert_predicted("aws_lb_listener", [(code, to("example.com"), Action::Update), (code, to("#{host}"), Action::NoOp)]);
}

#[test]
fn a_member_of_a_global_datastore_follows_it_and_not_the_code() {
    let member = |datastore| {
        let attributes = json!({
            "global_replication_group_id": datastore, "engine_version": "7.1", "engine_version_actual": "7.1.0",
            "parameter_group_name": "global-datastore-1", "automatic_failover_enabled": true,
        });
        let arguments = "engine_version = \"7.0\"\nparameter_group_name = \"own\"";
        scenario(GROUP, arguments, attributes)
    };
    assert_eq!(member("world").analysis().findings.len(), 0);
    assert_eq!(action(&member("")), REPLACE);
    let planned = member("world").planned(&format!("{GROUP}.it"), Action::Update);
    assert!(!planned.analysis().findings.is_empty());
}

#[test]
fn a_primary_s_state_need_not_know_of_its_datastore() {
    let joined = json!({ "id": "it", "global_replication_group_id": "world" });
    let primary = scenario(GROUP, "", json!({ "global_replication_group_id": "" }))
        .aws(Kind::ReplicationGroup, joined);
    assert_eq!(primary.analysis().findings.len(), 1);
    let datastore = Scenario::new("").stored(
        "aws_elasticache_global_replication_group.it",
        json!({ "id": "world", "primary_replication_group_id": "it" }),
    );
    let findings = primary.beside(datastore).analysis().findings;
    assert!(findings.iter().all(|finding| finding.stack != 0));
}
