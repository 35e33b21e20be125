use serde_json::{Value as Json, json};

use super::*;
use crate::kit::{Scenario, value};
use crate::rules::attribution::tests::Trail;
use crate::snapshot::Snapshot;

const CODE: &str = r#"
    variable "key" {
      default   = "the-first-key-0123"
      sensitive = true
    }
    resource "aws_security_group" "db" {}
    resource "aws_security_group" "web" {}
    resource "aws_vpc" "keyed" { tags = { Key = var.key } }
    resource "aws_autoscaling_group" "orders" {}
    resource "aws_sqs_queue" "orders" {}
"#;
const DB: &str = "sg-0000000a";
const WEB: &str = "sg-0000000b";
const VPC: &str = "vpc-0000000a";

fn page(records: &[Json], next: Option<&str>) -> Json {
    let events = records.iter().rev();
    let events: Value = events
        .filter_map(|it| trail::event_with_values(&value(it.clone())))
        .collect();
    json!({ "events": events, "oldest": records[0]["eventTime"], "next": next })
}

fn stack() -> Scenario {
    Scenario::new(CODE)
        .applied("aws_security_group.db", json!({ "id": DB }))
        .applied("aws_security_group.web", json!({ "id": WEB }))
        .applied("aws_vpc.keyed", json!({ "id": VPC }))
        .stored(
            "aws_autoscaling_group.orders",
            json!({ "id": "orders", "name": "orders", "arn": "fleet" }),
        )
        .stored(
            "aws_sqs_queue.orders",
            json!({ "id": "https://queue/orders", "name": "orders" }),
        )
        .aws(
            Kind::Fleet,
            json!({ "id": "fleet", "instances": [{ "id": "i-0000000a" }] }),
        )
}

fn read(scenario: &Scenario) -> (Estate, Analysis, Timeline) {
    scenario.settle(|estate, misses| {
        let analysis =
            crate::analysis::analyse(estate, &estate.inventory, misses, &Default::default());
        let timeline = Timeline::of(estate, &analysis, misses, Timestamp::UNIX_EPOCH);
        (estate.clone(), analysis, timeline)
    })
}

fn with(trail: &Trail) -> Scenario {
    stack().aws_at(
        Kind::WritePage,
        trail::FIRST_PAGE,
        page(&trail.records, None),
    )
}

/// The earliest first.
fn told(timeline: &Timeline) -> Vec<String> {
    let lines = timeline.lines(Folding::Runs, |_| true);
    let line = |line: &Line| {
        let subjects: Vec<_> = line
            .subjects()
            .into_iter()
            .map(|it| it.1.as_str())
            .collect();
        format!(
            "{} {}: {}",
            line.latest().by.user,
            subjects.join(" "),
            line.values()
        )
    };
    lines.iter().rev().map(line).collect()
}

fn tag(trail: Trail, user: &str, id: &str, key: &str, text: &str) -> Trail {
    let request = json!({ "resourcesSet": { "items": [{ "resourceId": id }] }, "tagSet": { "items": [{ "key": key, "value": text }] } });
    trail.call(user, "CreateTags", request)
}

#[test]
fn each_event_is_one_line_on_the_resource_that_it_changed() {
    let rule = json!({ "ipProtocol": "tcp", "fromPort": 5432, "toPort": 5432, "groups": { "items": [{ "groupId": WEB }] } });
    let trail = Trail::default()
        .call(
            "oncall",
            "AuthorizeSecurityGroupIngress",
            json!({ "groupId": DB, "ipPermissions": { "items": [rule] } }),
        )
        .call(
            "oncall",
            "RebootInstances",
            json!({ "instancesSet": { "items": [{ "instanceId": "i-0000000a" }] } }),
        )
        .call(
            "oncall",
            "autoscaling:SetDesiredCapacity",
            json!({ "autoScalingGroupName": "orders", "desiredCapacity": 0 }),
        )
        .call("oncall", "sns:CreateTopic", json!({ "name": "orders" }))
        .call(
            "oncall",
            "DeleteSecurityGroup",
            json!({ "groupId": "sg-0000000f" }),
        );
    assert_eq!(
        told(&read(&with(&trail)).2),
        [
            "oncall aws_security_group.db: tcp 5432 from sg-0000000b",
            "oncall aws_autoscaling_group.orders: instanceId=i-0000000a",
            "oncall aws_autoscaling_group.orders: desiredCapacity=0",
        ]
    );
}

#[test]
fn a_run_is_one_line_until_a_person_comes_between() {
    let users = [
        "terraform",
        "terraform",
        "oncall",
        "terraform",
        "terraform",
        "terraform",
    ];
    let trail = users.iter().fold(Trail::default(), |trail, user| {
        tag(trail, user, DB, "A", "b")
    });
    let timeline = read(&with(&trail)).2;
    let sizes = |folding| {
        Vec::from_iter(
            timeline
                .lines(folding, |_| true)
                .iter()
                .map(|it| it.0.len()),
        )
    };
    assert_eq!(
        (sizes(Folding::Runs), sizes(Folding::Nothing)),
        (vec![3, 1, 2], vec![1; 6])
    );
}

#[test]
fn no_secret_is_shown_or_stored() {
    let trail = tag(Trail::default(), "oncall", VPC, "Key", "canary-set-by-hand");
    let trail = tag(trail, "oncall", DB, "DbPassword", "canary-by-its-name");
    let trail = tag(trail, "terraform", DB, "Gone", "canary-of-old-code");
    let trail = tag(
        trail,
        "oncall",
        "sg-0000000f",
        "Any",
        "canary-of-a-stranger",
    );
    let trail = tag(trail, "oncall", DB, "Team", "data");
    let policy = json!({ "queueUrl": "https://queue/orders", "attributes": { "Policy": "canary-unknown", "DelaySeconds": "5" } });
    let (estate, analysis, timeline) = read(&with(&trail.call(
        "oncall",
        "sqs:SetQueueAttributes",
        policy,
    )));
    assert_eq!(
        told(&timeline),
        [
            "oncall aws_vpc.keyed: Key=(not shown)",
            "oncall aws_security_group.db: DbPassword=(not shown)",
            "terraform aws_security_group.db: Gone=(not shown)",
            "oncall aws_security_group.db: Team=data",
            "oncall aws_sqs_queue.orders: DelaySeconds=5 Policy=(not shown)",
        ]
    );
    let snapshot =
        Snapshot::parse(&Snapshot::take(&estate, &analysis).to_bytes().unwrap()).unwrap();
    assert!(
        !serde_json::to_string(&snapshot.inventory)
            .unwrap()
            .contains("canary")
    );
    let opened = std::sync::Arc::new(snapshot).open();
    let again = Timeline::of(
        &opened,
        &Analysis::default(),
        &RefCell::default(),
        Timestamp::UNIX_EPOCH,
    );
    assert_eq!(told(&again)[..4], told(&timeline)[..4]);
}

#[test]
fn it_says_how_far_back_it_got() {
    let trail = tag(
        tag(Trail::default(), "early", DB, "A", "b"),
        "late",
        DB,
        "A",
        "c",
    );
    let first = stack().aws_at(
        Kind::WritePage,
        trail::FIRST_PAGE,
        page(&trail.records[1..], Some("more")),
    );
    let (mut estate, analysis, whole) =
        read(&first.aws_at(Kind::WritePage, "more", page(&trail.records[..1], None)));
    assert_eq!((whole.changes.len(), whole.reach), (2, whole.since));

    let scope = estate.stacks[0].resources[0].scope.clone();
    let pages = estate.inventory.table_mut(&scope, Kind::WritePage);
    let items = std::mem::take(pages).items.into_iter();
    pages.items = items.filter(|(key, _)| key == trail::FIRST_PAGE).collect();
    let part = Timeline::of(
        &estate,
        &analysis,
        &RefCell::default(),
        Timestamp::UNIX_EPOCH,
    );
    assert_eq!(
        (part.changes.len(), part.reach),
        (1, whole.changes[0].by.time)
    );
    assert!(part.extent().starts_with("Looked back only to"));

    let denied = read(&stack().denied(Kind::WritePage)).2;
    assert_eq!(denied.extent(), "Not every change is known: access denied.");
}

#[test]
fn a_later_read_goes_on_from_an_earlier_one() {
    let trail = tag(
        tag(Trail::default(), "early", DB, "A", "b"),
        "late",
        DB,
        "A",
        "c",
    );
    let (estate, analysis, whole) = read(&with(&trail));
    let sequel = Timeline::of(
        &estate,
        &analysis,
        &RefCell::default(),
        whole.changes[0].by.time,
    );
    assert_eq!(sequel.changes.len(), 1);
    assert_eq!(sequel.after(&whole), whole);
    assert!(
        whole
            .extent_at(Timestamp::MAX)
            .ends_with("what came later is still being read.")
    );
}

#[test]
fn a_span_is_positive_and_within_what_cloudtrail_keeps() {
    assert_eq!(span("1d 12h"), Ok(SignedDuration::from_hours(36)));
    assert!(
        ["0s", "-2h", "91d", "soon", "1 month", ""]
            .iter()
            .all(|text| span(text).is_err())
    );
}

#[test]
fn a_call_that_links_two_resources_is_on_both() {
    const POLICY: &str = "arn:aws:iam::123456789012:policy/logs";
    let request = json!({ "roleName": "task", "policyArn": POLICY });
    let scenario = with(&Trail::default().call("oncall", "iam:AttachRolePolicy", request))
        .file(
            "iam.tf",
            "resource \"aws_iam_role\" \"a\" {}\nresource \"aws_iam_policy\" \"a\" {}",
        )
        .stored(
            "aws_iam_role.a",
            json!({ "id": "task", "name": "task", "arn": "arn:aws:iam::123456789012:role/task" }),
        )
        .stored(
            "aws_iam_policy.a",
            json!({ "id": POLICY, "name": "logs", "arn": POLICY }),
        );
    assert!(told(&read(&scenario).2)[0].starts_with("oncall aws_iam_policy.a aws_iam_role.a:"));
}
