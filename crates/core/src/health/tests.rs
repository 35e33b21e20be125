use driftscope_model::Kind;
use serde_json::{Value as Json, json};

use super::Condition::{self, Degraded, Down, Healthy};
use super::Health;
use crate::kit::Scenario;

const GROUP: &str = "aws_lb_target_group.web";
const BALANCER: &str = "aws_lb.shop";

fn health(scenario: &Scenario, address: &str) -> Option<Health> {
    let mut entries = scenario.analysis().entries.into_iter();
    entries.find(|it| it.address == address).unwrap().health
}

fn condition(scenario: &Scenario, address: &str) -> Option<Condition> {
    health(scenario, address).map(|health| health.status)
}

/// A balancer that gives `web` this weight, and all else to a group that is well.
fn balanced(states: &[&str], weight: i64) -> Scenario {
    let target = |(index, state): (usize, &&str)| {
        let (state, reason) = state.split_once(' ').unwrap_or((state, ""));
        json!({ "id": format!("i-{index}"), "state": state, "reason": reason })
    };
    let groups =
        json!([{ "arn": "web", "weight": weight }, { "arn": "other", "weight": 100 - weight }]);
    let action = json!([{ "type": "forward", "forward": [{ "target_group": groups }] }]);
    Scenario::new("resource \"aws_lb_target_group\" \"web\" {}\nresource \"aws_lb\" \"shop\" {}")
        .applied(GROUP, json!({ "id": "web", "balancers": ["shop"] }))
        .applied(BALANCER, json!({ "id": "shop" }))
        .aws_at(
            Kind::Listeners,
            "shop",
            json!([{ "id": "http", "default_action": action }]),
        )
        .aws_at(
            Kind::Targets,
            "other",
            json!([{ "id": "i-9", "state": "healthy" }]),
        )
        .aws_at(
            Kind::Targets,
            "web",
            states.iter().enumerate().map(target).collect(),
        )
}

#[test]
fn a_target_group_is_as_well_as_its_targets() {
    let cases: [(&[&str], _); 10] = [
        (&["healthy", "healthy"], Some(Healthy)),
        (&["healthy", "initial", "draining"], Some(Healthy)),
        (&["healthy", "unhealthy"], Some(Degraded)),
        (&["initial"], Some(Degraded)),
        (&["unhealthy", "unhealthy.draining"], Some(Down)),
        (&["unused Target.InvalidState"], Some(Down)),
        (&["draining"], Some(Down)),
        (&[], Some(Down)),
        (&["unavailable Target.HealthCheckDisabled"], None),
        (&["something-new"], None),
    ];
    for (states, expected) in cases {
        assert_eq!(
            condition(&balanced(states, 100), GROUP),
            expected,
            "{states:?}"
        );
    }
    let detail = health(
        &balanced(&["healthy", "unhealthy Target.Timeout"], 100),
        GROUP,
    );
    assert_eq!(
        detail.unwrap().detail,
        "1 of 2 targets healthy; i-1: Target.Timeout"
    );
}

#[test]
fn an_empty_group_that_gets_no_traffic_is_a_spare() {
    assert_eq!(condition(&balanced(&[], 0), GROUP), None);
    assert_eq!(condition(&balanced(&[], 0), BALANCER), Some(Healthy));
}

#[test]
fn a_balancer_is_down_with_its_last_group_or_by_itself() {
    assert_eq!(
        condition(&balanced(&["unhealthy"], 50), BALANCER),
        Some(Degraded)
    );
    assert_eq!(
        condition(&balanced(&["unhealthy"], 100), BALANCER),
        Some(Down)
    );
    let failed = json!({ "id": "shop", "state": "failed", "state_reason": "No addresses" });
    let failed = health(
        &balanced(&["healthy"], 100).aws(Kind::Balancer, failed),
        BALANCER,
    )
    .unwrap();
    assert_eq!(
        (failed.status, &*failed.detail),
        (Down, "it is failed: No addresses")
    );
}

const INSTANCE: &str = "aws_instance.a";

fn instance(state: &str, system: &str) -> Scenario {
    Scenario::new(r#"resource "aws_instance" "a" {}"#)
        .applied(
            INSTANCE,
            json!({ "id": "i-a", "instance_state": "running" }),
        )
        .aws(
            Kind::Instance,
            json!({ "id": "i-a", "instance_state": state }),
        )
        .aws(
            Kind::InstanceChecks,
            json!({ "id": "i-a", "system": system, "instance": "ok" }),
        )
}

#[test]
fn an_instance_must_run_and_pass_its_checks() {
    assert_eq!(
        condition(&instance("running", "ok"), INSTANCE),
        Some(Healthy)
    );
    assert_eq!(
        condition(&instance("running", "impaired"), INSTANCE),
        Some(Down)
    );
    assert_eq!(
        condition(&instance("running", "insufficient-data"), INSTANCE),
        None
    );
    assert_eq!(condition(&instance("stopped", "ok"), INSTANCE), Some(Down));
    let gone = instance("running", "ok").deleted(Kind::Instance, "i-a");
    assert_eq!(condition(&gone, INSTANCE), Some(Down));
}

#[test]
fn an_instance_that_the_code_stops_is_not_down() {
    let code = r#"resource "aws_ec2_instance_state" "off" {
        instance_id = "i-a"
        state       = "stopped"
    }"#;
    let stopped = instance("stopped", "ok").file("off.tf", code);
    let stopped = stopped.stored("aws_ec2_instance_state.off", json!({ "id": "i-a" }));
    assert_eq!(condition(&stopped, INSTANCE), None);
}

#[test]
fn a_denied_check_is_a_notice_and_never_healthy() {
    let denied = instance("running", "ok").denied(Kind::InstanceChecks);
    let analysis = denied.analysis();
    assert_eq!(
        analysis.notices,
        ["Health is not known in full: access denied."]
    );
    assert!(analysis.incomplete.is_empty() && analysis.unchecked.is_empty());
    assert_eq!(condition(&denied, INSTANCE), None);
}

fn of_listed(type_name: &str, kind: Kind, mut live: Json) -> Option<Condition> {
    let address = format!("{type_name}.it");
    live["id"] = json!("it");
    let scenario = Scenario::new(&format!(r#"resource "{type_name}" "it" {{}}"#))
        .stored(&address, json!({ "id": "it", "arn": "it" }))
        .aws(kind, live)
        .aws(
            Kind::CacheCluster,
            json!({ "id": "well", "status": "available" }),
        )
        .aws(
            Kind::CacheCluster,
            json!({ "id": "ill", "status": "incompatible-network" }),
        );
    condition(&scenario, &address)
}

#[test]
fn stores_go_by_their_status_and_their_members() {
    let database = |status| {
        of_listed(
            "aws_db_instance",
            Kind::Database,
            json!({ "status": status }),
        )
    };
    let statuses = ["backing-up", "rebooting", "storage-full", "something-new"];
    assert_eq!(
        statuses.map(database),
        [Some(Healthy), Some(Degraded), Some(Down), None]
    );
    let group = |members: &[&str]| {
        let live = json!({ "status": "available", "member_clusters": members });
        of_listed(
            "aws_elasticache_replication_group",
            Kind::ReplicationGroup,
            live,
        )
    };
    let members: [&[&str]; 3] = [&["well"], &["well", "ill"], &["ill"]];
    assert_eq!(
        members.map(group),
        [Some(Healthy), Some(Degraded), Some(Down)]
    );
}

#[test]
fn fleets_and_services_go_by_what_is_wanted() {
    let fleet = |(desired, health)| {
        let one = json!({ "id": "i-a", "lifecycle_state": "InService", "health_status": health, "weight": "2" });
        let live = json!({ "desired_capacity": desired, "instances": [one] });
        of_listed("aws_autoscaling_group", Kind::Fleet, live)
    };
    let cases = [
        (2, "healthy"),
        (3, "healthy"),
        (2, "unhealthy"),
        (0, "unhealthy"),
    ];
    let expected = [Some(Healthy), Some(Degraded), Some(Down), None];
    assert_eq!(cases.map(fleet), expected);
    let service = |(desired, running)| {
        let live = json!({ "desired_count": desired, "running_count": running });
        of_listed("aws_ecs_service", Kind::Service, live)
    };
    assert_eq!([(2, 2), (2, 1), (2, 0), (0, 0)].map(service), expected);
}

#[test]
fn scaled_to_nothing_is_down_where_the_code_holds_the_size() {
    let off = |body: &str| {
        Scenario::new(&format!(
            "resource \"aws_ecs_service\" \"api\" {{\n{body}\n}}"
        ))
        .stored("aws_ecs_service.api", json!({ "id": "api" }))
        .aws(Kind::Service, json!({ "id": "api", "desired_count": 0 }))
    };
    let left_to_scaling = "desired_count = 2\nlifecycle { ignore_changes = [desired_count] }";
    let bodies = ["desired_count = 2", "desired_count = 0", left_to_scaling];
    let found = bodies.map(|body| condition(&off(body), "aws_ecs_service.api"));
    assert_eq!(found, [Some(Down), None, None]);
}
