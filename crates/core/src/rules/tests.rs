//! What holds across the rules: severities keep their promise, and a rule that cannot finish says so.

use driftscope_model::Kind;
use driftscope_terraform::Action;
use serde_json::{Value as Json, json};

use super::drift::{CHANGED, NOT_APPLIED, STRAY};
use super::{Remedy, Severity};
use crate::kit::Scenario;

const RULE: &str = "aws_vpc_security_group_ingress_rule.ssh";
const INSTANCE: &str = "aws_instance.web";
const VOLUME: &str = "aws_ebs_volume.data";

/// The summaries of the errors, each after its address.
fn errors(scenario: &Scenario) -> Vec<String> {
    let findings = scenario.analysis().findings.into_iter();
    findings
        .filter(|finding| finding.severity == Severity::Error)
        .map(|finding| format!("{}: {}", finding.address, finding.summary))
        .collect()
}

/// A rule for tcp 22 from this range, which AWS has with these changes.
fn rule(range: &str, changes: Json) -> Scenario {
    let code = format!(
        r#"resource "aws_vpc_security_group_ingress_rule" "ssh" {{
          security_group_id = "sg-1"
          ip_protocol = "tcp"
          from_port = 22
          to_port = 22
          cidr_ipv4 = "{range}"
        }}"#
    );
    let mut live = json!({
        "id": "sgr-1", "security_group_id": "sg-1", "direction": "ingress",
        "ip_protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_ipv4": range,
    });
    for (name, value) in changes.as_object().unwrap() {
        live[name] = value.clone();
    }
    Scenario::new(&code)
        .stored(RULE, json!({ "id": "sgr-1", "description": "" }))
        .aws_at(Kind::Rules, "sg-1", json!([live]))
}

#[test]
fn a_rule_edited_in_aws_to_let_the_world_in_is_an_error_that_is_only_reverted() {
    for (range, changes) in [
        ("10.0.0.0/8", json!({ "cidr_ipv4": "0.0.0.0/0" })),
        ("10.0.0.0/8", json!({ "cidr_ipv4": "128.0.0.0/1" })),
        (
            "10.0.0.0/8",
            json!({ "cidr_ipv4": "", "cidr_ipv6": "::/0" }),
        ),
        (
            "10.0.0.0/8",
            json!({ "cidr_ipv4": "", "cidr_ipv6": "2000::/3" }),
        ),
        ("0.0.0.0/0", json!({ "to_port": 23 })),
        ("0.0.0.0/0", json!({ "ip_protocol": "-1" })),
        ("0.0.0.0/0", json!({ "ip_protocol": "udp" })),
    ] {
        let finding = rule(range, changes.clone()).fires(&CHANGED, RULE);
        assert_eq!(finding.severity, Severity::Error, "{changes}");
        assert_eq!(finding.remedies, [Remedy::Revert]);
    }
}

#[test]
fn an_edit_in_aws_that_opens_nothing_is_a_warning() {
    for (range, changes) in [
        ("10.0.0.0/16", json!({ "cidr_ipv4": "10.0.0.0/8" })),
        (
            "10.0.0.0/8",
            json!({ "cidr_ipv4": "", "cidr_ipv6": "fc00::/7" }),
        ),
        ("0.0.0.0/0", json!({ "cidr_ipv4": "10.0.0.0/8" })),
        ("0.0.0.0/0", json!({ "cidr_ipv4": "0.0.0.0/1" })),
        ("0.0.0.0/0", json!({ "description": "ssh" })),
    ] {
        let scenario = rule(range, changes.clone());
        assert_eq!(scenario.fires(&CHANGED, RULE).severity, Severity::Warning);
        assert_eq!(errors(&scenario), [""; 0], "{changes}");
    }
}

#[test]
fn an_edit_of_the_code_that_lets_the_world_in_is_an_error() {
    let edited = |range| rule("10.0.0.0/8", json!({})).edit("10.0.0.0/8", range);
    let open = edited("0.0.0.0/0");
    for scenario in [open.clone(), open.planned(RULE, Action::Update)] {
        let finding = scenario.fires(&NOT_APPLIED, RULE);
        assert_eq!(finding.severity, Severity::Error);
        assert!(finding.summary.ends_with("this opens tcp 22 to the world"));
        assert!(finding.fixes.is_empty());
    }
    assert_eq!(errors(&edited("172.16.0.0/12")), [""; 0]);
}

#[test]
fn an_open_stray_is_reverted_first() {
    let finding = Scenario::new(r#"resource "aws_security_group" "a" {}"#)
        .applied("aws_security_group.a", json!({ "id": "sg-1" }))
        .admits("sg-1", 22, "0.0.0.0/1")
        .fires(&STRAY, "aws_security_group.a");
    assert_eq!(finding.severity, Severity::Error);
    assert_eq!(finding.remedies[0], Remedy::Revert);
}

/// An instance in sg-1, which is open on 443.
fn instance() -> Scenario {
    Scenario::new(r#"resource "aws_instance" "web" { vpc_security_group_ids = ["sg-1"] }"#)
        .applied(INSTANCE, json!({ "id": "i-1" }))
        .admits("sg-1", 443, "0.0.0.0/0")
}

#[test]
fn an_attached_group_is_an_error_if_it_opens_another_port() {
    let both = json!({ "id": "i-1", "vpc_security_group_ids": ["sg-1", "sg-2"] });
    let in_aws = instance().aws(Kind::Instance, both);
    let in_code = instance().edit(r#""sg-1""#, r#""sg-1", "sg-2""#);
    for scenario in [in_aws, in_code] {
        let with = |port, range| errors(&scenario.clone().admits("sg-2", port, range));
        assert!(with(22, "0.0.0.0/0")[0].ends_with("this opens tcp 22 to the world"));
        assert_eq!(with(443, "0.0.0.0/0"), [""; 0]);
        assert_eq!(with(22, "10.0.0.0/8"), [""; 0]);
    }
}

#[test]
fn a_new_group_is_an_error_unless_it_opens_only_what_its_holders_had() {
    let swapped = |port: u16| {
        let group = format!(
            r#"resource "aws_security_group" "new" {{
              ingress {{
                protocol = "tcp"
                from_port = {port}
                to_port = {port}
                cidr_blocks = ["0.0.0.0/0"]
              }}
            }}"#
        );
        instance()
            .file("group.tf", &group)
            .edit(r#""sg-1""#, "aws_security_group.new.id")
    };
    assert_eq!(errors(&swapped(443)), [""; 0]);
    assert_eq!(
        errors(&swapped(22)),
        [
            "aws_instance.web: the next apply opens tcp 22 to the world",
            "aws_security_group.new: it is new: the next apply creates it; this opens tcp 22 to the world",
        ]
    );
}

fn volume() -> Scenario {
    Scenario::new(r#"resource "aws_ebs_volume" "data" { availability_zone = "a" }"#)
        .applied(VOLUME, json!({ "id": "vol-1" }))
}

#[test]
fn a_replacement_that_loses_data_is_an_error_and_blames_nobody() {
    assert_eq!(
        errors(&volume().edit(r#""a""#, r#""b""#)),
        [
            "aws_ebs_volume.data: the next apply replaces the volume, and its data is lost: availability_zone is a in AWS and b in the code"
        ]
    );
    let resized = volume().edit(r#"availability_zone = "a""#, "size = 20");
    assert_eq!(errors(&resized), [""; 0]);
}

#[test]
fn undoing_a_change_in_aws_by_replacing_a_volume_is_an_error() {
    let moved = volume().aws(
        Kind::Volume,
        json!({ "id": "vol-1", "availability_zone": "b" }),
    );
    let finding = moved.fires(&CHANGED, VOLUME);
    assert_eq!(finding.severity, Severity::Error);
    assert!(finding.summary.contains("replaces the volume"));
    moved.is_silent(&NOT_APPLIED);
}

#[test]
fn a_cache_downgrade_replaces_it_even_with_no_plan() {
    let cache = |version| {
        let live = json!({ "id": "a", "arn": "a", "status": "available", "engine_version_actual": "1.6.17" });
        Scenario::new(r#"resource "aws_elasticache_cluster" "a" { engine_version = "1.6.17" }"#)
            .applied("aws_elasticache_cluster.a", live)
            .edit("1.6.17", version)
    };
    assert!(errors(&cache("1.6.12"))[0].contains("replaces the cache"));
    assert_eq!(errors(&cache("1.6.22")), [""; 0]);
}

#[test]
fn destroying_a_type_with_no_reader_is_an_error_if_it_holds_data() {
    let stored = |type_name: &str| {
        Scenario::new(&format!(r#"resource "{type_name}" "a" {{}}"#))
            .stored(&format!("{type_name}.a"), json!({ "id": "a" }))
    };
    let dropped = |type_name| stored(type_name).file("main.tf", "locals {}");
    assert!(errors(&dropped("aws_dynamodb_table"))[0].ends_with("the next apply destroys it"));
    assert_eq!(errors(&dropped("aws_sns_topic")), [""; 0]);

    let triggered = stored("aws_db_instance").planned_with(
        "aws_db_instance.a",
        Action::DeleteThenCreate,
        |change| change.reason = "replace_by_triggers".to_owned(),
    );
    assert_eq!(
        errors(&triggered),
        [
            "aws_db_instance.a: the next apply replaces the database, and its data is lost: replace_triggered_by asks for it"
        ]
    );
}

#[test]
fn a_rule_that_lacks_a_read_is_named() {
    let edited = instance().edit(r#""sg-1""#, r#""sg-1", "sg-2""#);
    assert_eq!(edited.analysis().unfinished, []);
    let analysis = edited.denied(Kind::Rules).analysis();
    let [(_, rule)] = &analysis.unfinished[..] else {
        panic!("{:?}", analysis.unfinished);
    };
    assert_eq!((rule.code, &*rule.address), (NOT_APPLIED.code, INSTANCE));
    assert_eq!(analysis.incomplete.len(), 1);
}

#[test]
fn a_question_that_cannot_be_put_makes_the_audit_incomplete() {
    let joining = |interface: &str| {
        let code = format!(
            r#"resource "aws_network_interface_sg_attachment" "a" {{
              network_interface_id = "{interface}"
              security_group_id = "sg-1"
            }}"#
        );
        Scenario::new(&code).analysis().incomplete
    };
    assert!(joining("eni-1").is_empty());
    let gaps = joining(driftscope_model::secrets::token("eni-1").text());
    let gap = gaps.last().unwrap();
    assert_eq!(
        gap.what,
        "not-applied on aws_network_interface_sg_attachment.a"
    );
    assert_eq!(gap.why, "it is named by a sensitive value");
}
