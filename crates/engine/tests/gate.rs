//! What the gate stops when AWS changes after the preview, and what it lets through.

pub mod support;

use driftscope_core::ReadOptions;
use driftscope_core::fix::consent::{Consent, Risk};
use driftscope_core::fix::gate::Way;
use driftscope_core::fix::journal::Outcome;
use driftscope_core::fix::rotate::Rotation;
use driftscope_engine::workflow::{self, Proposal, Request};
use driftscope_model::cloud::Cause;
use driftscope_model::{Call, Direction, GroupRule, Peer};
use support::fake_cloud::WriteFault;
use support::meddling::{Meddling, ingress};
use support::rotation::{Rotating, WRITES};
use support::{Scenario, assert_refused, no_terraform, quiet};

const FIRST_DETACH: usize = WRITES / 2;

fn https(group: &str) -> Meddling {
    Meddling::Rule(ingress(group, 443, Peer::range("10.0.0.0/16")))
}

fn ssh_for_all(group: &str) -> Meddling {
    Meddling::Rule(ingress(group, 22, Peer::range("0.0.0.0/0")))
}

fn join(group: &str) -> Meddling {
    Meddling::Join {
        number: 1,
        group: group.to_owned(),
    }
}

fn writes(scenario: &Scenario) -> usize {
    scenario.cloud.account().writes.len()
}

async fn group(scenario: &Scenario, name: &str) -> String {
    let session = scenario.workflow().load().await.unwrap();
    let address = format!("aws_security_group.{name}");
    let group = session.estate.stacks[0].resource(&address).unwrap();
    group.id().to_owned()
}

/// The risks that resuming or undoing the latest run would show.
async fn foreseen(scenario: &Scenario, way: Way) -> Vec<Risk> {
    let workflow = scenario.workflow();
    let session = workflow.load().await.unwrap();
    let journal = workflow.journal(None).unwrap();
    let foreseen = workflow::foresee(&session, &journal, way).await.unwrap();
    foreseen.risks().cloned().collect()
}

async fn propose(scenario: &Scenario, request: Request) -> Proposal {
    let workflow = scenario.workflow();
    let session = workflow.load().await.unwrap();
    let options = ReadOptions::default();
    let proposal = workflow.propose(session, request, &options, no_terraform);
    proposal.await.unwrap()
}

async fn revert_stray(scenario: &Scenario, address: &str) -> Proposal {
    scenario.revert(address).await.0
}

#[tokio::test(start_paused = true)]
async fn a_rule_revoked_during_the_attaches_stops_the_first_detach_until_it_is_accepted() {
    let rotating = Rotating::new().await;
    let scenario = &rotating.scenario;
    scenario.cloud.account().meddlings = vec![(1, https(&rotating.new))];
    assert_refused(rotating.start().run_all().await, "--allow-downtime");
    assert_refused(rotating.reopen().await.run_all().await, "tcp 443");
    assert_eq!(writes(scenario), FIRST_DETACH);

    let risks = foreseen(scenario, Way::Forward).await;
    let mut runner = rotating.reopen().await;
    runner.allow(&risks);
    // What was accepted does not cover a further loss.
    let ssh = Meddling::Rule(ingress(&rotating.old, 22, Peer::range("10.0.0.0/16")));
    scenario.cloud.account().meddlings = vec![(FIRST_DETACH, ssh.clone())];
    assert_refused(runner.run_all().await, "tcp 22");
    scenario.cloud.account().meddle(&[ssh]);
    assert_eq!(runner.run_all().await.unwrap(), Outcome::Done);
}

#[tokio::test(start_paused = true)]
async fn a_port_opened_on_the_new_group_stops_the_attaches() {
    let rotating = Rotating::new().await;
    let scenario = &rotating.scenario;
    scenario.cloud.account().meddlings = vec![(0, ssh_for_all(&rotating.new))];
    assert_refused(rotating.start().run_all().await, "--allow-wider");
    assert_eq!(writes(scenario), 1);
    assert_eq!(
        foreseen(scenario, Way::Forward).await[0].flag(),
        "--allow-wider"
    );
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_admits_only_the_old_group_midway_is_not_cut_off() {
    let rotating = Rotating::new().await;
    let scenario = &rotating.scenario;
    let database = group(scenario, "database").await;
    let admit = |id: &String| Meddling::Rule(ingress(&database, 5432, Peer::Group(id.clone())));
    scenario.cloud.account().meddlings = vec![(1, admit(&rotating.old))];
    assert_refused(rotating.start().run_all().await, "tcp 5432");
    assert_eq!(writes(scenario), FIRST_DETACH);

    scenario.cloud.account().meddle(&[admit(&rotating.new)]);
    assert_eq!(
        rotating.reopen().await.run_all().await.unwrap(),
        Outcome::Done
    );
}

#[tokio::test(start_paused = true)]
async fn an_undo_onto_an_emptied_group_is_refused_even_if_the_new_group_allows_more() {
    let scenario = Scenario::new("rotation");
    let new = group(&scenario, "new").await;
    let ports = (Some(1), Some(9000));
    let wider = GroupRule::new(
        &new,
        Direction::Ingress,
        "tcp",
        ports,
        Peer::range("10.0.0.0/16"),
    );
    scenario
        .cloud
        .account()
        .meddle(&[https(&new), Meddling::Rule(wider)]);
    let rotating = Rotating::on(scenario).await;
    let scenario = &rotating.scenario;
    rotating.start().run_all().await.unwrap();
    assert_eq!(foreseen(scenario, Way::Back).await, []);

    scenario.cloud.account().meddle(&[https(&rotating.old)]);
    assert_eq!(
        foreseen(scenario, Way::Back).await[0].flag(),
        "--allow-downtime"
    );
    let mut runner = rotating.reopen().await;
    assert_refused(runner.undo().await, "--allow-downtime");
    assert!(!runner.journal.advice().contains("resume"));
}

#[tokio::test(start_paused = true)]
async fn an_undo_keeps_covering_rules_that_a_newcomer_relies_on() {
    for has_newcomer in [false, true] {
        let scenario = Scenario::new("rotation");
        let empty = group(&scenario, "empty").await;
        let rotation = Rotation {
            from: "aws_security_group.old".to_owned(),
            to: empty.clone(),
            cover: true,
            ..Rotation::default()
        };
        let proposal = propose(&scenario, Request::Rotate { stack: 0, rotation }).await;
        let mut runner = proposal.open(quiet()).unwrap();
        runner.run_all().await.unwrap();
        if has_newcomer {
            scenario.cloud.account().meddle(&[join(&empty)]);
            assert!(!foreseen(&scenario, Way::Back).await.is_empty());
            assert_refused(runner.undo().await, "eni-joined-1");
        } else {
            runner.undo().await.unwrap();
        }
        let made = scenario.cloud.account().writes.clone();
        let has_revoked = made.iter().any(|call| matches!(call, Call::Revoke { .. }));
        assert_eq!(has_revoked, !has_newcomer);
    }
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_joins_the_old_group_midway_is_named() {
    let rotating = Rotating::new().await;
    rotating.scenario.cloud.account().meddlings = vec![(1, join(&rotating.old))];
    let mut runner = rotating.start();
    assert_refused(runner.run_all().await, "held by interface eni-joined-1");
    assert_eq!(runner.journal.outcome, Outcome::Done);
}

#[tokio::test(start_paused = true)]
async fn the_last_way_in_takes_a_flag_and_a_stray_beside_others_does_not() {
    let scenario = Scenario::new("rotation");
    let client = group(&scenario, "client").await;
    let old = group(&scenario, "old").await;
    let database = group(&scenario, "database").await;
    let managed = Meddling::Rule(ingress(&database, 5432, Peer::Group(client)));
    let hotfix = Meddling::Rule(ingress(&database, 5432, Peer::range("10.0.0.0/16")));
    scenario.cloud.account().meddle(&[hotfix]);
    let beside_the_managed = revert_stray(&scenario, "aws_security_group.database").await;
    Consent::default()
        .check(&beside_the_managed.fix.steps)
        .unwrap();

    scenario.cloud.account().meddle(&[managed]);
    let outcome = beside_the_managed.open(quiet()).unwrap().run_all().await;
    assert_refused(outcome, "the last way into");
    assert_eq!(writes(&scenario), 0);

    // Closing a port, and opening it again by an undo, take no flag.
    scenario.cloud.account().meddle(&[ssh_for_all(&old)]);
    let closing = revert_stray(&scenario, "aws_security_group.old").await;
    Consent::default().check(&closing.fix.steps).unwrap();
    let mut runner = closing.open(quiet()).unwrap();
    runner.run_all().await.unwrap();
    runner.undo().await.unwrap();
    assert_eq!(writes(&scenario), 2);
}

#[tokio::test(start_paused = true)]
async fn a_preview_names_the_last_way_in_and_its_flag_lets_it_go() {
    let scenario = Scenario::new("rotation");
    let client = group(&scenario, "client").await;
    scenario.cloud.account().meddle(&[https(&client)]);
    let only = revert_stray(&scenario, "aws_security_group.client").await;
    assert_refused(
        Consent::default().check(&only.fix.steps),
        "--allow-downtime",
    );
    only.open(quiet()).unwrap().run_all().await.unwrap();
    assert_eq!(writes(&scenario), 1);
}

#[tokio::test(start_paused = true)]
async fn a_resume_does_not_deregister_what_has_become_the_last_healthy_target() {
    let scenario = Scenario::new("console-changes");
    let proposal = revert_stray(&scenario, "[\"web\"].aws_lb_target_group.this").await;
    let mut runner = proposal.open(quiet()).unwrap();
    scenario.cloud.account().write_fault = Some((0, WriteFault::Refused(Cause::Denied)));
    assert_refused(runner.run_all().await, "Denied");
    let Call::Deregister(stray) = scenario.cloud.account().writes[0].clone() else {
        panic!("it is not a deregistration");
    };
    let others = |state| {
        [Meddling::Health {
            state,
            spared: Some(stray.id.clone()),
        }]
    };
    scenario.cloud.account().write_fault = None;
    scenario.cloud.account().meddle(&others("unhealthy"));
    assert_refused(runner.run_all().await, "last healthy target");
    assert_eq!(writes(&scenario), 1);

    scenario.cloud.account().meddle(&others("healthy"));
    assert_eq!(runner.run_all().await.unwrap(), Outcome::Done);
}

#[tokio::test(start_paused = true)]
async fn the_reads_for_a_write_do_not_grow_with_the_holders() {
    let mut counts = Vec::new();
    for more in [1, 60] {
        let rotating = Rotating::new().await;
        let Rotating { old, new, .. } = &rotating;
        let cloud = &rotating.scenario.cloud;
        let mut runner = rotating.start();
        let itself = |id: &String| Meddling::Rule(ingress(id, 22, Peer::Group(id.clone())));
        cloud.account().meddle(&[itself(old), itself(new)]);
        for number in 0..more {
            cloud.account().meddle(&[Meddling::Join {
                number,
                group: old.clone(),
            }]);
        }
        cloud.account().reads.clear();
        runner.run(0).await.unwrap();
        counts.push(cloud.account().reads.len());
    }
    assert_eq!(counts[0], counts[1]);
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_the_state_does_not_hide_the_lock() {
    let mut scenario = Scenario::new("rotation");
    let copy = scenario.file("pulled.json");
    std::fs::copy(scenario.file("terraform.tfstate"), &copy).unwrap();
    scenario.options.state = Some(copy.display().to_string());
    let rotating = Rotating::on(scenario).await;
    let lock = rotating.scenario.file(".terraform.tfstate.lock.info");
    std::fs::write(&lock, r#"{"Who": "deployer"}"#).unwrap();
    assert_refused(rotating.start().run_all().await, "held by deployer");
    assert_eq!(writes(&rotating.scenario), 0);

    std::fs::remove_file(lock).unwrap();
    assert_eq!(rotating.start().run_all().await.unwrap(), Outcome::Done);
}
