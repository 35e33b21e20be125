use driftscope_model::Kind;
use driftscope_terraform::state::Stored;
use serde_json::{Value as Json, json};

use super::*;
use crate::fix::gate::{Way, foresee};
use crate::fix::journal::{Journal, JournalEntry};
use crate::fix::{Operation, Step};
use crate::kit::{Scenario, value};

const RULE: &str = "aws_vpc_security_group_ingress_rule.a";
const GROUP: &str = "aws_security_group.a";
const INTERFACE: &str = "aws_network_interface.a";
const TARGET: &str = "aws_lb_target_group_attachment.a";
const LOSES: [&str; 1] = ["--allow-downtime"];
const OPENS: [&str; 1] = ["--allow-wider"];
const NOTHING: [&str; 0] = [];

/// `eni-1` has `sg-1`, which admits port 443. `sg-same` does too, and `sg-open` admits the world.
fn network() -> Scenario {
    let mut scenario = Scenario::new("locals {}")
        .applied(GROUP, json!({ "id": "sg-1", "vpc_id": "vpc-1" }))
        .applied(
            INTERFACE,
            json!({ "id": "eni-1", "security_groups": ["sg-1"] }),
        )
        .stored(RULE, json!({ "id": "sgr-1" }))
        .stored("aws_security_group_rule.a", json!({ "id": "sgrule-1" }))
        .stored(
            "aws_network_interface_sg_attachment.a",
            json!({ "id": "x" }),
        )
        .stored(TARGET, json!({ "id": "t" }))
        .admits("sg-1", 443, "10.0.0.0/16")
        .admits("sg-same", 443, "10.0.0.0/16")
        .admits("sg-open", 22, "0.0.0.0/0");
    for id in ["sg-same", "sg-open"] {
        scenario = scenario.aws(Kind::Group, json!({ "id": id, "vpc_id": "vpc-1" }));
    }
    scenario
}

fn change(address: &str, action: Action, before: Json, after: Json) -> PlannedChange {
    PlannedChange {
        address: address.to_owned().try_into().unwrap(),
        action,
        before: value(before),
        after: value(after),
        ..PlannedChange::default()
    }
}

fn rule(group: &str, range: &str) -> Json {
    json!({ "security_group_id": group, "ip_protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_ipv4": range })
}

fn deleting_rule() -> PlannedChange {
    change(
        RULE,
        Action::Delete,
        rule("sg-1", "10.0.0.0/16"),
        Json::Null,
    )
}

fn flags(scenario: &Scenario, changes: &[PlannedChange]) -> Vec<String> {
    let risks = scenario.with_findings(|context, _| {
        let apply = Apply::of(context.stack, changes.to_vec());
        assert_eq!(apply.unjudged, BTreeSet::new());
        apply.judge(
            context.inventory,
            context.misses,
            &Course::default(),
            &Licence::default(),
        )
    });
    risks.unwrap().iter().map(Risk::flag).collect()
}

#[test]
fn a_rule_may_go_only_if_nobody_needs_it() {
    assert_eq!(flags(&network(), &[deleting_rule()]), LOSES);
    let covered = network().admits("sg-1", 443, "10.0.0.0/8");
    assert_eq!(flags(&covered, &[deleting_rule()]), NOTHING);
    let leaving = change(
        INTERFACE,
        Action::Delete,
        json!({ "id": "eni-1" }),
        Json::Null,
    );
    assert_eq!(flags(&network(), &[deleting_rule(), leaving]), NOTHING);
    let unheld = change(
        RULE,
        Action::Delete,
        rule("sg-same", "10.0.0.0/16"),
        Json::Null,
    );
    assert_eq!(flags(&network(), &[unheld]), NOTHING);
}

#[test]
fn a_successor_counts_only_if_it_comes_first() {
    for (action, expected) in [
        (Action::Update, &NOTHING[..]),
        (Action::CreateThenDelete, &NOTHING),
        (Action::DeleteThenCreate, &LOSES),
    ] {
        let widened = change(
            RULE,
            action,
            rule("sg-1", "10.0.0.0/16"),
            rule("sg-1", "10.0.0.0/8"),
        );
        assert_eq!(flags(&network(), &[widened]), expected, "{action:?}");
    }
}

#[test]
fn each_way_of_opening_a_port_is_seen() {
    let inline = |ranges: &[&str]| {
        let block =
            json!({ "protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": ranges });
        json!({ "id": "sg-1", "ingress": [block] })
    };
    for (range, group, expected) in [
        ("0.0.0.0/0", "sg-open", &OPENS[..]),
        ("10.1.0.0/16", "sg-same", &NOTHING),
    ] {
        let mut legacy = rule("sg-1", range);
        legacy["type"] = "ingress".into();
        let attachment = json!({ "security_group_id": group, "network_interface_id": "eni-1" });
        let holding = |groups: &[&str]| json!({ "id": "eni-1", "security_groups": groups });
        for opening in [
            change(RULE, Action::Create, Json::Null, rule("sg-1", range)),
            change(
                "aws_security_group_rule.a",
                Action::Create,
                Json::Null,
                legacy,
            ),
            change(
                GROUP,
                Action::Update,
                inline(&["10.0.0.0/16"]),
                inline(&["10.0.0.0/16", range]),
            ),
            change(
                "aws_network_interface_sg_attachment.a",
                Action::Create,
                Json::Null,
                attachment,
            ),
            change(
                INTERFACE,
                Action::Update,
                holding(&["sg-1"]),
                holding(&["sg-1", group]),
            ),
        ] {
            assert_eq!(
                flags(&network(), std::slice::from_ref(&opening)),
                expected,
                "{opening:?}"
            );
        }
    }
}

#[test]
fn a_holder_may_move_to_a_group_that_allows_as_much() {
    let moving = |to: &str| {
        let holding = |group: &str| json!({ "id": "eni-1", "security_groups": [group] });
        [change(
            INTERFACE,
            Action::Update,
            holding("sg-1"),
            holding(to),
        )]
    };
    assert_eq!(flags(&network(), &moving("sg-same")), NOTHING);
    assert_eq!(flags(&network(), &moving("sg-open")), [LOSES[0], OPENS[0]]);
}

#[test]
fn the_last_healthy_target_stays() {
    let beside = |state: &str| {
        let targets = json!([{ "id": "i-1", "state": "healthy" }, { "id": "i-2", "state": state }]);
        network()
            .aws(
                Kind::TargetGroup,
                json!({ "id": "tg", "balancers": ["lb"] }),
            )
            .aws_at(Kind::Targets, "tg", targets)
    };
    let attachment = json!({ "target_group_arn": "tg", "target_id": "i-1" });
    let deleting = [change(TARGET, Action::Delete, attachment, Json::Null)];
    assert_eq!(flags(&beside("unhealthy"), &deleting), LOSES);
    assert_eq!(flags(&beside("healthy"), &deleting), NOTHING);
}

#[test]
fn what_cannot_be_judged_is_named_and_a_secret_is_not_kept() {
    let mut sensitive = deleting_rule();
    sensitive.sensitive = vec![vec!["cidr_ipv4".to_owned()]];
    let mut unknown = change(
        INTERFACE,
        Action::Update,
        json!({ "security_groups": ["sg-1"] }),
        json!({}),
    );
    unknown.after.set("security_groups", Value::unknown(""));
    network().with_findings(|context, _| {
        let apply = Apply::of(context.stack, [sensitive.clone(), unknown.clone()]);
        assert_eq!(Vec::from_iter(&apply.unjudged), [INTERFACE, RULE]);
        assert!(apply.removals.is_empty());
    });
}

#[test]
fn its_effects_have_the_ids_that_state_has_afterwards() {
    let mut replacing = change(
        RULE,
        Action::DeleteThenCreate,
        rule("sg-1", "10.0.0.0/16"),
        json!({}),
    );
    replacing.after.set("security_group_id", Value::unknown(""));
    let mut state = State::default();
    state.objects.push(Stored {
        address: replacing.address.clone(),
        attributes: value(rule("sg-2", "10.0.0.0/16")),
        ..Stored::default()
    });
    let plan = Plan {
        changes: vec![replacing],
        ..Plan::default()
    };
    let effects = network().with_findings(|context, _| {
        Apply::effects(context.stack, &plan, &state, &Secrets::default())
    });
    assert_eq!(
        Vec::from_iter(effects.iter().map(|effect| effect.change.describe())),
        [
            "Revoke ingress tcp 443 from 10.0.0.0/16 in sg-1",
            "Allow ingress tcp 443 from 10.0.0.0/16 in sg-2"
        ]
    );
}

#[test]
fn a_database_that_changes_groups_and_a_default_group_that_is_taken_over_are_named() {
    let (database, default) = ("aws_db_instance.a", "aws_default_security_group.a");
    let holding = |group: &str| json!({ "vpc_security_group_ids": [group] });
    let stack = network()
        .stored(database, json!({ "id": "db" }))
        .stored(default, json!({ "id": "sg-0" }));
    stack.with_findings(|context, _| {
        let unjudged = |change| Apply::of(context.stack, [change]).unjudged.len();
        assert_eq!(
            unjudged(change(
                database,
                Action::Update,
                holding("sg-1"),
                holding("sg-2")
            )),
            1
        );
        assert_eq!(
            unjudged(change(
                database,
                Action::Update,
                holding("sg-1"),
                holding("sg-1")
            )),
            0
        );
        assert_eq!(
            unjudged(change(default, Action::Create, Json::Null, json!({}))),
            1
        );
        assert_eq!(
            unjudged(change(
                default,
                Action::Delete,
                json!({ "id": "sg-0" }),
                Json::Null
            )),
            0
        );
    });
}

#[test]
fn a_stopped_apply_asks_for_its_flag_only_while_the_risk_lasts() {
    let fixture = driftscope_testkit::in_project("tests/fixtures/version-1.journal.json");
    let journal = Journal::parse(&std::fs::read(fixture).unwrap()).unwrap();
    let asked = |scenario: Scenario| {
        let foreseen = scenario.with_findings(|context, _| {
            let mut journal = journal.clone();
            journal.entries = vec![JournalEntry {
                stopped: Some(Apply::of(context.stack, [deleting_rule()])),
                ..JournalEntry::new(Step::new("", "", Operation::Terraform(Default::default())))
            }];
            foresee(context.inventory, context.misses, &journal, Way::Forward)
        });
        Vec::from_iter(foreseen.unwrap().risks().map(Risk::flag))
    };
    assert_eq!(asked(network()), LOSES);
    assert_eq!(asked(network().admits("sg-1", 443, "10.0.0.0/8")), NOTHING);
}
