use driftscope_model::Kind;
use serde_json::json;

use super::*;
use crate::fix::change::Change;
use crate::fix::{self, Fix, Operation};
use crate::kit::Scenario;

const GROUP: &str = "aws_security_group.store";
const RULE: &str = "aws_vpc_security_group_ingress_rule.client";
const CODE: &str = r#"
    resource "aws_security_group" "store" {
      description = "store"
      tags        = { Team = "shop" }
    }
    resource "aws_vpc_security_group_ingress_rule" "client" {
      security_group_id = aws_security_group.store.id
      ip_protocol       = "tcp"
      from_port         = 6379
      to_port           = 6379
      cidr_ipv4         = "10.0.0.0/16"
    }
"#;

fn revoked() -> Scenario {
    Scenario::new(CODE)
        .applied(GROUP, json!({ "id": "sg-1" }))
        .stored(RULE, json!({ "id": "sgr-1" }))
}

fn finding_on(scenario: &Scenario, address: &str) -> Finding {
    let mut findings = scenario.analysis().findings.into_iter();
    findings.find(|finding| finding.address == address).unwrap()
}

fn recommended(scenario: &Scenario, address: &str) -> Result<Fix> {
    scenario.with_findings(|context, findings| {
        let found = findings.iter().find(|finding| finding.address == address);
        let found = found.context("no finding")?;
        fix::plan(
            context,
            found,
            &found.fixes.first().context("no fix")?.remedy,
        )
    })
}

fn flags(fix: &Fix) -> Vec<String> {
    fix.steps[0].risks.iter().map(Risk::flag).collect()
}

#[test]
fn a_revoked_rule_comes_back_through_a_targeted_apply() {
    let fix = recommended(&revoked(), RULE).unwrap();
    let Operation::Terraform(stage) = &fix.steps[0].action else {
        panic!("{:?}", fix.steps);
    };
    assert_eq!(stage.attempts, [[format!("-target={RULE}")]]);
    assert_eq!(Vec::from_iter(stage.expected.keys()), [RULE]);
    assert_eq!(
        stage.expected[RULE].values["cidr_ipv4"].text(),
        "10.0.0.0/16"
    );
    assert_eq!((fix.steps.len(), flags(&fix)), (1, Vec::new()));
}

#[test]
fn a_route_comes_back_but_not_what_holds_data() {
    let code = r#"
        resource "aws_ebs_volume" "a" {}
        resource "aws_route" "a" {
          route_table_id         = "rtb-1"
          destination_cidr_block = "0.0.0.0/0"
          nat_gateway_id         = "nat-1"
        }"#;
    let scenario = Scenario::new(code)
        .stored("aws_ebs_volume.a", json!({ "id": "vol-1" }))
        .stored("aws_route.a", json!({ "id": "r-1" }))
        .aws(Kind::RouteTable, json!({ "id": "rtb-1", "routes": [] }));
    assert_eq!(
        recommended(&scenario, "aws_route.a").unwrap().steps[0].title,
        "Add the route 0.0.0.0/0 via nat-1 to rtb-1"
    );
    assert_eq!(finding_on(&scenario, "aws_route.a").fixes.len(), 2);
    assert!(finding_on(&scenario, "aws_ebs_volume.a").fixes.is_empty());
}

#[test]
fn opening_to_the_world_needs_its_flag() {
    let fix = recommended(&revoked().edit("10.0.0.0/16", "0.0.0.0/0"), RULE).unwrap();
    assert_eq!(flags(&fix), ["--allow-wider"]);
}

#[test]
fn a_dependency_that_would_change_too_needs_consent_or_stops_it() {
    let retagged = recommended(&revoked().edit("shop", "data"), RULE).unwrap();
    assert_eq!(flags(&retagged), ["--apply-rest"]);
    let replaced = revoked().edit(r#"= "store""#, r#"= "other""#);
    let refusal = recommended(&replaced, RULE).unwrap_err().to_string();
    assert!(
        refusal.contains("would also replace aws_security_group.store"),
        "{refusal}"
    );
}

#[test]
fn what_is_unknown_or_there_again_is_not_restored() {
    for (scenario, why) in [
        (
            revoked().edit(r#""10.0.0.0/16""#, "data.a.b.c"),
            "could not be evaluated",
        ),
        (
            revoked().admits("sg-1", 6379, "10.0.0.0/16"),
            "the same rule again",
        ),
    ] {
        let finding = finding_on(&scenario, RULE);
        assert!(finding.fixes.is_empty());
        assert!(
            finding.evidence.concat().contains(why),
            "{:?}",
            finding.evidence
        );
    }
}

#[test]
fn a_hotfix_goes_only_after_the_rule_is_back() {
    let scenario = revoked().admits("sg-1", 6379, "10.0.1.0/24");
    let fix = recommended(&scenario, GROUP).unwrap();
    let actions: Vec<_> = fix.steps.iter().map(|step| &step.action).collect();
    assert!(matches!(
        actions[..],
        [
            Operation::Terraform(_),
            Operation::Write {
                change: Change::RemoveRule { .. },
                ..
            }
        ]
    ));
    assert!(fix.steps.iter().all(|step| step.risks.is_empty()));
    assert_eq!(finding_on(&scenario, GROUP).fixes[1].remedy, Remedy::Revert);
}

#[test]
fn a_rule_for_another_port_is_no_hotfix() {
    let finding = finding_on(&revoked().admits("sg-1", 22, "10.0.1.0/24"), GROUP);
    assert_eq!(finding.fixes[0].remedy, Remedy::Revert);
}

fn as_one_run(scenario: &Scenario, picks: &[(&str, usize)]) -> Result<Fix> {
    scenario.with_findings(|context, findings| {
        let pick = |(address, offer): &(&str, usize)| {
            let found = findings.iter().find(|it| it.address == *address)?;
            Some((found, &found.fixes.get(*offer)?.remedy))
        };
        let picks: Option<Vec<_>> = picks.iter().map(pick).collect();
        fix::batch::plan(context, &picks.context("no such fix")?)
    })
}

#[test]
fn in_one_run_a_rule_is_restored_once_and_first() {
    let scenario = revoked().admits("sg-1", 6379, "10.0.1.0/24");
    let alone = recommended(&scenario, GROUP).unwrap();
    let titles = |fix: &Fix| Vec::from_iter(fix.steps.iter().map(|step| step.title.clone()));
    for picks in [[(GROUP, 0), (RULE, 0)], [(GROUP, 1), (RULE, 0)]] {
        assert_eq!(
            titles(&as_one_run(&scenario, &picks).unwrap()),
            titles(&alone)
        );
    }
}

#[test]
fn one_run_does_not_both_remove_and_adopt() {
    let scenario = revoked().admits("sg-1", 6379, "10.0.1.0/24");
    let refusal = as_one_run(&scenario, &[(GROUP, 1), (GROUP, 2)]).unwrap_err();
    assert!(refusal.to_string().contains("contradict each other"));
}
