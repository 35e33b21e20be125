//! What a call must hold besides the change itself.

use driftscope_model::Kind;
use serde_json::{Value as Json, json};

use crate::fix::change::{Change, Group, Progress};
use crate::fix::{Fix, Operation, plan};
use crate::kit::Scenario;
use crate::rules::Remedy;

fn revert(scenario: &Scenario) -> Fix {
    let fix = scenario.with_findings(|context, findings| {
        let mut offering = findings
            .iter()
            .filter(|it| it.remedies.contains(&Remedy::Revert));
        Some(plan(context, offering.next()?, &Remedy::Revert))
    });
    fix.expect("no revert is offered").unwrap()
}

fn commands(scenario: &Scenario) -> Vec<String> {
    let steps = revert(scenario).steps.into_iter();
    steps.flat_map(|step| step.commands).collect()
}

/// The attributes of the revert's only call.
fn sent(scenario: &Scenario) -> Vec<String> {
    let [command] = &commands(scenario)[..] else {
        panic!("{:?}", commands(scenario));
    };
    let pairs: Vec<Json> = serde_json::from_str(command.split('\'').nth(1).unwrap()).unwrap();
    let text = |value: &Json| value.as_str().unwrap().to_owned();
    pairs
        .iter()
        .map(|pair| format!("{}={}", text(&pair["Key"]), text(&pair["Value"])))
        .collect()
}

fn target_group(protocol: &str, arguments: &str, live: Json) -> Scenario {
    Scenario::new(&format!(
        "resource \"aws_lb_target_group\" \"a\" {{\n{arguments}\n}}"
    ))
    .applied(
        "aws_lb_target_group.a",
        json!({ "id": "tg", "target_type": "instance", "protocol": protocol }),
    )
    .aws_at(Kind::TargetGroupAttributes, "tg", live)
}

#[test]
fn the_two_failover_attributes_go_in_one_call() {
    let code = "target_failover {\non_deregistration = \"no_rebalance\"\non_unhealthy = \"no_rebalance\"\n}";
    let live = json!({ "target_failover.on_deregistration": "rebalance", "target_failover.on_unhealthy": "rebalance" });
    assert_eq!(
        sent(&target_group("GENEVE", code, live)),
        [
            "target_failover.on_deregistration=no_rebalance",
            "target_failover.on_unhealthy=no_rebalance"
        ]
    );
}

#[test]
fn a_log_that_is_turned_on_again_takes_its_bucket_along_and_a_timeout_takes_nothing() {
    let code = "resource \"aws_lb\" \"a\" {\nidle_timeout = 60\naccess_logs {\nbucket = \"logs\"\nenabled = true\n}\n}";
    let balancer = |enabled: &str, timeout: &str| {
        let live = json!({
            "access_logs.s3.enabled": enabled, "access_logs.s3.bucket": "logs", "access_logs.s3.prefix": "",
            "idle_timeout.timeout_seconds": timeout,
        });
        Scenario::new(code)
            .applied(
                "aws_lb.a",
                json!({ "id": "lb", "load_balancer_type": "application" }),
            )
            .aws_at(Kind::BalancerAttributes, "lb", live)
    };
    assert_eq!(
        sent(&balancer("false", "60")),
        ["access_logs.s3.bucket=logs", "access_logs.s3.enabled=true"]
    );
    assert_eq!(
        sent(&balancer("true", "600")),
        ["idle_timeout.timeout_seconds=60"]
    );
}

#[test]
fn a_type_of_stickiness_comes_back_with_its_own_cookie() {
    let code = "stickiness {\nenabled = true\ntype = \"app_cookie\"\ncookie_name = \"cart\"\ncookie_duration = 600\n}";
    let live = json!({
        "stickiness.enabled": "true", "stickiness.type": "lb_cookie", "stickiness.lb_cookie.duration_seconds": "30",
        "stickiness.app_cookie.cookie_name": "", "stickiness.app_cookie.duration_seconds": "86400",
    });
    assert_eq!(
        sent(&target_group("HTTP", code, live)),
        [
            "stickiness.app_cookie.cookie_name=cart",
            "stickiness.app_cookie.duration_seconds=600",
            "stickiness.enabled=true",
            "stickiness.type=app_cookie"
        ]
    );
}

/// The balancer's interface has `sg-1` and `sg-2`, and the balancer itself has these.
fn balancer_with(groups: &[&str], private_link: Option<&str>) -> Scenario {
    const ARN: &str = "arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/net/a/1";
    let interface = json!({
        "id": "eni-1", "description": "ELB net/a/1", "requester_managed": true, "security_groups": ["sg-1", "sg-2"],
    });
    let live = json!({
        "id": ARN, "security_groups": groups,
        "enforce_security_group_inbound_rules_on_private_link_traffic": private_link,
    });
    Scenario::new("resource \"aws_lb\" \"a\" {\nsecurity_groups = [\"sg-1\"]\n}")
        .applied(
            "aws_lb.a",
            json!({ "id": ARN, "load_balancer_type": "network" }),
        )
        .aws(Kind::Balancer, live)
        .aws(Kind::Interface, interface)
        .aws(Kind::Group, json!({ "id": "sg-2", "vpc_id": "vpc-1" }))
}

#[test]
fn a_change_of_groups_sends_the_private_link_setting_again() {
    let command = |setting| commands(&balancer_with(&["sg-1", "sg-2"], setting)).remove(0);
    assert!(
        command(Some("off"))
            .contains("sg-1 --enforce-security-group-inbound-rules-on-private-link-traffic off")
    );
    assert!(!command(None).contains("private-link"));
}

#[test]
fn a_delete_waits_for_an_interface_that_lags_behind_its_balancer() {
    let progress = |groups: &[&str]| {
        let delete = Change::DeleteGroup(Group {
            id: "sg-2".to_owned(),
            name: "two".to_owned(),
            vpc: "vpc-1".to_owned(),
        });
        let inspection = balancer_with(groups, None).with_findings(|context, _| {
            delete.inspect(&context.reader(&context.stack.resources[0]))
        });
        inspection.unwrap().progress
    };
    assert_eq!(progress(&["sg-1"]), Progress::Busy);
    assert!(matches!(progress(&["sg-1", "sg-2"]), Progress::Diverged(_)));
}

#[test]
fn a_group_of_another_account_is_named_with_that_account() {
    let revoked = |peer: &str| {
        let rule = format!(
            "ingress {{\nprotocol = \"tcp\"\nfrom_port = 1\nto_port = 1\nsecurity_groups = [\"{peer}\"]\n}}"
        );
        Scenario::new(&format!(
            "resource \"aws_security_group\" \"a\" {{\n{rule}\n}}"
        ))
        .applied("aws_security_group.a", json!({ "id": "sg-1" }))
        .aws_at(Kind::Rules, "sg-1", json!([]))
    };
    assert!(commands(&revoked("210987654321/sg-2"))[0].contains(r#""UserId":"210987654321""#));
    assert!(!commands(&revoked("sg-2"))[0].contains(r#""UserId""#));
}

#[test]
fn so_is_one_that_an_undo_brings_back() {
    let stray = json!([{
        "id": "sgr-1", "security_group_id": "sg-1", "direction": "ingress", "ip_protocol": "-1",
        "referenced_security_group_id": "sg-2", "peer_account": "210987654321",
    }]);
    let scenario = Scenario::new("resource \"aws_security_group\" \"a\" {\ningress = []\n}")
        .applied("aws_security_group.a", json!({ "id": "sg-1" }))
        .aws_at(Kind::Rules, "sg-1", stray);
    let undo = revert(&scenario).steps[0].reversed().unwrap().action;
    let Operation::Write {
        change: Change::AddRule { peer_account, .. },
        ..
    } = undo
    else {
        panic!("{undo:?}");
    };
    assert_eq!(peer_account.as_deref(), Some("210987654321"));
}
