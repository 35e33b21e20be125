use driftscope_model::Kind;
use driftscope_terraform::Plan;
use serde_json::{Value as Json, json};

use super::*;
use crate::fix::Operation;
use crate::kit::Scenario;

const GROUP: &str = "aws_security_group.a";

/// A group whose tag `Team` was changed in AWS, and that admits port 80 there.
fn stage() -> Stage {
    Scenario::new(r#"resource "aws_security_group" "a" {}"#)
        .applied(GROUP, json!({ "id": "sg-1", "tags": { "Team": "shop" } }))
        .aws(
            Kind::Group,
            json!({ "id": "sg-1", "tags": { "Team": "data" } }),
        )
        .admits("sg-1", 80, "10.0.0.0/8")
        .with_findings(|context, _| {
            let mut refresh = Draft::new(context);
            draft(&mut refresh, &[GROUP.to_owned()]);
            match &refresh.steps[0].action {
                Operation::Terraform(stage) => stage.clone(),
                other => panic!("{other:?}"),
            }
        })
}

fn unlisted(action: &str, after: &Json) -> Vec<String> {
    let before =
        json!({ "id": "sg-1", "tags": { "Team": "shop" }, "ingress": [], "name_prefix": null });
    let change = json!({ "actions": [action], "before": before, "after": after });
    let document = json!({ "resource_changes": [], "resource_drift": [{ "address": GROUP, "change": change }] });
    stage().unlisted_drift(&Plan::parse(document.to_string().as_bytes()).unwrap())
}

fn refreshed(tags: &Json, ports: &[u16]) -> Json {
    let rule = |port: &u16| json!({ "protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": ["10.0.0.0/8"] });
    let ingress: Vec<_> = ports.iter().map(rule).collect();
    json!({ "id": "sg-1", "tags": tags, "ingress": ingress, "name_prefix": "", "egress": [], "region": "us-east-1" })
}

#[test]
fn what_was_listed_passes_with_the_noise_and_new_attributes_of_a_provider() {
    let after = refreshed(&json!({ "Team": "data" }), &[80]);
    assert_eq!(unlisted("update", &after), [""; 0]);
}

#[test]
fn a_tag_that_came_or_moved_since_the_preview_is_named() {
    for tags in [
        json!({ "Team": "data", "Late": "x" }),
        json!({ "Team": "data", "Backup": "false" }),
        json!({ "Team": "web" }),
    ] {
        let after = refreshed(&tags, &[80]);
        assert_eq!(unlisted("update", &after), ["aws_security_group.a (tags)"]);
    }
}

#[test]
fn so_is_a_rule_and_a_deletion() {
    let after = refreshed(&json!({ "Team": "data" }), &[80, 22]);
    assert_eq!(
        unlisted("update", &after),
        ["aws_security_group.a (ingress)"]
    );
    assert_eq!(
        unlisted("delete", &Json::Null),
        ["aws_security_group.a is gone"]
    );
}

#[test]
fn a_tag_whose_value_looks_blank_is_listed_as_terraform_finds_it() {
    for (stored, live) in [
        (json!({}), json!({ "Backup": "false" })),
        (json!({}), json!({ "Backup": "" })),
        (json!({ "Backup": "0" }), json!({ "Backup": "false" })),
        (json!({ "Backup": "false" }), json!({})),
    ] {
        let object = |tags: &Json| json!({ "id": "sg-1", "tags": tags });
        let fix = Scenario::new(r#"resource "aws_security_group" "a" {}"#)
            .applied(GROUP, object(&stored))
            .aws(Kind::Group, object(&live))
            .with_findings(|context, _| {
                let mut refresh = Draft::new(context);
                draft(&mut refresh, &[GROUP.to_owned()]);
                refresh.finish(String::new())
            });
        assert!(fix.notes[0].contains("a tags.Backup: "), "{:?}", fix.notes);
        let change =
            json!({ "actions": ["update"], "before": object(&stored), "after": object(&live) });
        let plan = json!({ "resource_changes": [], "resource_drift": [{ "address": GROUP, "change": change }] });
        let plan = Plan::parse(plan.to_string().as_bytes()).unwrap();
        let Operation::Terraform(stage) = &fix.steps[0].action else {
            panic!("{fix:?}");
        };
        assert_eq!(stage.unlisted_drift(&plan), [""; 0]);
    }
}
