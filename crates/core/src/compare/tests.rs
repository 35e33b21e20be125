use driftscope_model::{Kind, Value};
use driftscope_terraform::Action;
use driftscope_testkit::{any_value, seeded};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::Status;
use super::Verdict::{self, *};
use crate::kit::{Scenario, value};

fn reordered(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().rev().map(reordered).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), reordered(value)))
            .collect::<driftscope_model::Map>()
            .into(),
        other => other.clone(),
    }
}

#[test]
fn the_table_of_three_values() {
    let verdict = |[config, state, reality]: [&str; 3]| {
        Verdict::of(Some(&config.into()), &state.into(), &reality.into())
    };
    let rows = [
        ["A", "A", "A"],
        ["A", "A", "B"],
        ["B", "A", "A"],
        ["B", "A", "B"],
        ["A", "B", "C"],
    ];
    assert_eq!(
        rows.map(verdict),
        [InSync, ChangedInAws, NotApplied, StaleState, Conflict]
    );
    assert_eq!(Verdict::of(None, &"A".into(), &"B".into()), ChangedInAws);
}

proptest! {
    #![proptest_config(seeded(1000))]
    #[test]
    fn the_order_of_members_is_no_drift(value in any_value().prop_filter("known", |value| !value.has_unknown())) {
        prop_assert_eq!(Verdict::of(Some(&value), &reordered(&value), &value), InSync);
    }

    #[test]
    fn no_config_hides_a_difference_between_state_and_reality(config in any_value(), state in any_value(), live in any_value()) {
        prop_assert_eq!(state.same(&live), live.same(&state));
        prop_assert!(state.same(&live) || Verdict::of(Some(&config), &state, &live).is_difference());
    }

    #[test]
    fn an_unknown_config_is_no_drift(state in any_value().prop_filter("known", |value| !value.has_unknown())) {
        prop_assert_eq!(Verdict::of(Some(&vec![Value::unknown("x")].into()), &state, &state), InSync);
    }
}

const FUNCTION: &str = "aws_lambda_function.job";
const SUBNET: &str = "aws_subnet.a";

fn status(scenario: &Scenario, address: &str) -> Status {
    let mut entries = scenario.analysis().entries.into_iter();
    let entry = entries.find(|entry| entry.address == address).unwrap();
    entry.comparison.status
}

/// A type with no reader, as state has it and as a plan's refresh saw it.
fn refreshed(stored: Json, seen: Json) -> Scenario {
    Scenario::new(r#"resource "aws_lambda_function" "job" {}"#)
        .stored(FUNCTION, json!({ "id": "job", "it": stored }))
        .planned_with(FUNCTION, Action::NoOp, |change| {
            change.before.set("it", value(seen));
            change.after = change.before.clone();
        })
}

#[test]
fn a_type_with_no_reader_is_compared_exactly() {
    let variables = |more: Json| json!([{ "variables": more }]);
    for (stored, seen) in [
        (
            variables(json!({ "A": "1" })),
            variables(json!({ "A": "1", "B": "false" })),
        ),
        (
            variables(json!({ "A": "1" })),
            variables(json!({ "A": "1", "B": "" })),
        ),
        (
            variables(json!({ "A": "0" })),
            variables(json!({ "A": "" })),
        ),
        (json!(["a", "b"]), json!(["b", "a"])),
        (
            json!([{ "path": "a" }, { "path": "b" }]),
            json!([{ "path": "b" }, { "path": "a" }]),
        ),
        (json!(0), json!(null)),
        (json!(null), json!(false)),
    ] {
        let scenario = refreshed(stored.clone(), seen.clone());
        assert_eq!(
            status(&scenario, FUNCTION),
            Status::Drifted,
            "{stored} {seen}"
        );
        let summary = &scenario.analysis().findings[0].summary;
        assert!(!summary.contains("from nothing to nothing"), "{summary}");
    }
}

#[test]
fn the_noise_of_a_refresh_is_no_drift() {
    for (stored, seen) in [
        (json!(null), json!("")),
        (json!(null), json!([])),
        (json!({}), json!(null)),
        (json!([{ "a": null }]), json!([{ "a": "" }])),
        (
            json!([{ "a": null }, { "a": 1 }]),
            json!([{ "a": [], "new": null }, { "a": 1 }]),
        ),
    ] {
        let scenario = refreshed(stored.clone(), seen.clone());
        assert_eq!(
            status(&scenario, FUNCTION),
            Status::InSync,
            "{stored} {seen}"
        );
    }
}

#[test]
fn an_output_is_compared_exactly() {
    let output = |expression: &str, stored: Json| {
        let code = format!("output \"it\" {{ value = {expression} }}");
        let scenario = Scenario::new(&code).with(|inputs| {
            inputs
                .state
                .outputs
                .entry("it".to_owned())
                .or_default()
                .value = value(stored);
        });
        status(&scenario, "output.it")
    };
    assert_eq!(output(r#"["b", "a"]"#, json!(["a", "b"])), Status::Drifted);
    assert_eq!(output("0", json!(false)), Status::Drifted);
    assert_eq!(output("{ a = false }", json!({})), Status::Drifted);
    assert_eq!(
        output(r#"toset(["b", "a"])"#, json!(["a", "b"])),
        Status::InSync
    );
    assert_eq!(output(r#"true ? 1 : "a""#, json!("1")), Status::InSync);
}

fn subnet() -> Scenario {
    Scenario::new(r#"resource "aws_subnet" "a" { cidr_block = "10.0.0.0/24" }"#)
        .applied(SUBNET, json!({ "id": "subnet-1", "tags": {} }))
}

#[test]
fn what_the_apply_changes_is_not_in_sync() {
    let planned = |action| status(&subnet().planned(SUBNET, action), SUBNET);
    assert_eq!(planned(Action::NoOp), Status::InSync);
    for action in [Action::Update, Action::Delete, Action::DeleteThenCreate] {
        assert_eq!(planned(action), Status::Planned);
    }
}

#[test]
fn a_value_that_cannot_be_evaluated_is_named_and_not_in_sync() {
    let unknown = subnet()
        .file("locals.tf", "locals { range = provider::x::range() }")
        .edit(r#""10.0.0.0/24""#, "local.range");
    let analysis = unknown.analysis();
    assert_eq!(status(&unknown, SUBNET), Status::NotChecked);
    assert!(analysis.incomplete.is_empty());
    let [(_, value)] = &analysis.unevaluated[..] else {
        panic!("{:?}", analysis.unevaluated);
    };
    assert_eq!(value.argument, "cidr_block");
    assert_eq!(
        value.why,
        "local.range at main.tf:1, for want of provider::x::range()"
    );

    let by_plan = unknown.planned(SUBNET, Action::NoOp);
    assert_eq!(status(&by_plan, SUBNET), Status::InSync);
}

#[test]
fn a_value_that_only_an_apply_can_know_was_evaluated() {
    for expression in ["aws_vpc.new.cidr_block", "lower(timestamp())"] {
        let scenario = subnet()
            .file("vpc.tf", r#"resource "aws_vpc" "new" {}"#)
            .edit(r#""10.0.0.0/24""#, expression);
        assert_eq!(scenario.analysis().unevaluated, []);
        assert_eq!(status(&scenario, SUBNET), Status::Planned);
    }
}

#[test]
fn default_tags_that_cannot_be_evaluated_are_named() {
    let provider = |tags: &str| {
        let code = format!("provider \"aws\" {{\ndefault_tags {{ tags = {tags} }}\n}}");
        subnet().file("provider.tf", &code)
    };
    assert_eq!(status(&provider("{}"), SUBNET), Status::InSync);
    let unknown = provider("provider::x::tags()");
    assert_eq!(status(&unknown, SUBNET), Status::NotChecked);
    assert!(
        unknown.analysis().unevaluated[0]
            .1
            .why
            .ends_with("uses provider::x::tags()")
    );
}

#[test]
fn instances_that_cannot_be_worked_out_are_named() {
    let each = "for_each = local.ranges\ncidr_block = each.value";
    let own = Scenario::new(&format!("resource \"aws_subnet\" \"a\" {{\n{each}\n}}"));
    let in_module = Scenario::new("module \"m\" {\nsource = \"./m\"\nfor_each = local.ranges\n}")
        .file("m/main.tf", r#"resource "aws_subnet" "a" {}"#);
    for (scenario, block, address) in [
        (own, SUBNET, r#"aws_subnet.a["x"]"#),
        (in_module, "module.m", r#"module.m["x"].aws_subnet.a"#),
    ] {
        let known = scenario
            .file("locals.tf", r#"locals { ranges = { x = "10.0.0.0/24" } }"#)
            .applied(address, json!({ "id": "subnet-1" }));
        assert_eq!(status(&known, address), Status::InSync);
        let unknown = known.file("locals.tf", "locals { ranges = provider::x::all() }");
        assert_eq!(status(&unknown, address), Status::NotChecked);
        let (_, first) = &unknown.analysis().unevaluated[0];
        assert_eq!((&*first.address, &*first.argument), (block, "for_each"));
        assert!(
            first.why.ends_with("uses provider::x::all()"),
            "{}",
            first.why
        );
    }
}

const RULE: &str = "aws_security_group_rule.a";

/// A stack of one rule, which has no ARN.
fn lone_rule(peers: &str) -> Scenario {
    let code = format!(
        r#"resource "aws_security_group_rule" "a" {{
          type = "ingress"
          security_group_id = "sg-1"
          protocol = "tcp"
          from_port = 22
          to_port = 22
          {peers}
        }}"#
    );
    Scenario::new(&code).stored(RULE, json!({ "id": "sgrule-1" }))
}

#[test]
fn with_no_arn_an_absence_counts_only_beside_something_that_is_there() {
    let elsewhere = lone_rule(r#"cidr_blocks = ["10.0.0.0/8"]"#);
    assert_eq!(status(&elsewhere, RULE), Status::NotChecked);
    let analysis = elsewhere.analysis();
    assert!(analysis.findings.is_empty());
    assert!(
        analysis
            .incomplete
            .first()
            .unwrap()
            .why
            .ends_with("check --profile")
    );

    let revoked = elsewhere.aws(Kind::Group, json!({ "id": "sg-1" }));
    assert_eq!(status(&revoked, RULE), Status::Missing);
}

#[test]
fn an_arn_that_names_no_account_counts_as_none() {
    let rule =
        r#"resource "aws_vpc_security_group_ingress_rule" "a" { security_group_id = "sg-1" }"#;
    let subnet = r#"resource "aws_subnet" "a" { vpc_id = "vpc-1" }"#;
    for (code, address, kind, parent) in [
        (
            rule,
            "aws_vpc_security_group_ingress_rule.a",
            Kind::Group,
            "sg-1",
        ),
        (subnet, SUBNET, Kind::Vpc, "vpc-1"),
    ] {
        let with =
            |arn: Json| Scenario::new(code).stored(address, json!({ "id": "x-1", "arn": arn }));
        let in_account = |account: &str| json!(format!("arn:aws:ec2:us-east-1:{account}:x/x-1"));
        for arn in [Json::Null, in_account("")] {
            assert_eq!(status(&with(arn.clone()), address), Status::NotChecked);
            let beside = with(arn).aws(kind, json!({ "id": parent }));
            assert_eq!(status(&beside, address), Status::Missing);
        }
        assert_eq!(
            status(&with(in_account(crate::kit::ACCOUNT)), address),
            Status::Missing
        );
    }
}

#[test]
fn a_rule_that_has_lost_its_group_and_kept_its_prefix_list_has_drifted() {
    let by_list = json!([{
        "id": "sgr-1", "security_group_id": "sg-1", "direction": "ingress",
        "ip_protocol": "tcp", "from_port": 22, "to_port": 22, "prefix_list_id": "pl-1",
    }]);
    for (argument, group) in [
        (r#"source_security_group_id = "sg-2""#, "sg-2"),
        ("self = true", "sg-1"),
    ] {
        let half = lone_rule(&format!("prefix_list_ids = [\"pl-1\"]\n{argument}")).aws_at(
            Kind::Rules,
            "sg-1",
            by_list.clone(),
        );
        assert_eq!(status(&half, RULE), Status::Drifted);
        assert_eq!(
            status(&half.admits("sg-1", 22, group), RULE),
            Status::InSync
        );
    }
}
