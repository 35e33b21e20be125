use driftscope_model::Kind;
use serde_json::json;

use super::*;
use crate::kit::Scenario;

const CODE: &str = r#"resource "aws_lb" "shop" { tags = { Team = "shop" } }"#;

fn applied() -> Scenario {
    Scenario::new(CODE)
        .applied("aws_lb.shop", json!({ "id": "shop" }))
        .aws_at(Kind::BalancerTags, "shop", json!({ "Team": "shop" }))
}

fn safety(scenario: &Scenario) -> Safety {
    let (estate, analysis) = scenario.settled();
    Situation::of(&estate, &analysis).safety()
}

#[test]
fn an_apply_is_called_harmless_only_when_all_was_seen() {
    assert_eq!(safety(&applied()), Safety::NothingToApply);
    let new = applied().file(
        "new.tf",
        r#"resource "aws_vpc" "new" { cidr_block = "10.0.0.0/16" }"#,
    );
    assert_eq!(safety(&new), Safety::NoDangerFound);
    assert_eq!(safety(&applied().denied(Kind::Balancer)), Safety::Unknown);
    let unseen = applied().file("queue.tf", r#"resource "aws_sqs_queue" "a" {}"#);
    assert_eq!(
        safety(&unseen.stored("aws_sqs_queue.a", json!({ "id": "a" }))),
        Safety::Unknown
    );
}

#[test]
fn what_it_undoes_or_destroys_needs_a_look() {
    let retagged = applied().aws_at(Kind::BalancerTags, "shop", json!({ "Team": "data" }));
    let (estate, analysis) = retagged.settled();
    assert_eq!(
        Situation::of(&estate, &analysis).verdict(),
        "Look before you apply: it undoes 1 change made in AWS."
    );
    assert_eq!(
        safety(&applied().edit(CODE, "locals {}")),
        Safety::NeedsALook
    );
}

#[test]
fn a_store_that_is_gone_does_not_come_back_with_the_apply() {
    let code = r#"resource "aws_ebs_volume" "logs" { size = 20 }"#;
    let (estate, analysis) = Scenario::new(code)
        .stored("aws_ebs_volume.logs", json!({ "id": "vol-1" }))
        .settled();
    assert_eq!(
        Situation::of(&estate, &analysis).verdict(),
        "Look before you apply: it recreates 1 store without the data."
    );
}

#[test]
fn a_group_that_lost_its_target_points_at_the_attachment() {
    const ATTACHMENT: &str = "aws_lb_target_group_attachment.a";
    let code = r#"
        resource "aws_lb_target_group" "web" {}
        resource "aws_lb_target_group_attachment" "a" {
          target_group_arn = "web"
          target_id        = "i-a"
        }"#;
    let (estate, analysis) = Scenario::new(code)
        .applied("aws_lb_target_group.web", json!({ "id": "web" }))
        .stored(ATTACHMENT, json!({ "id": "web-a" }))
        .aws_at(
            Kind::Targets,
            "web",
            json!([{ "id": "i-b", "state": "unhealthy" }]),
        )
        .settled();
    let situation = Situation::of(&estate, &analysis);
    assert!(
        situation.ailments[0]
            .suspects
            .iter()
            .any(|it| it.address == ATTACHMENT)
    );
}
