//! The workflow and the runner, on an account in memory.

pub mod support;

use driftscope_core::ReadOptions;
use driftscope_core::fix::consent::Consent;
use driftscope_core::fix::journal::Outcome;
use driftscope_core::rules::Remedy;
use driftscope_engine::Workflow;
use driftscope_engine::workflow::{Fate, Proposal, Request, is_grave};
use driftscope_model::permit::Mode;
use support::fake_cloud::{Groups, WriteFault};
use support::rotation::{Rotating, WRITES};
use support::{NEEDS_TERRAFORM, Scenario, assert_refused, no_terraform, quiet};

const MIGRATE: Request = Request::Migrate {
    stack: 0,
    restart: false,
};

async fn propose(workflow: &Workflow, request: Request) -> anyhow::Result<Proposal> {
    let session = workflow.load().await?;
    workflow
        .propose(session, request, &ReadOptions::default(), no_terraform)
        .await
}

#[tokio::test(start_paused = true)]
async fn each_holder_has_old_then_both_then_new() {
    let rotating = Rotating::new().await;
    assert!(is_grave(&rotating.proposal.fix.steps, &Consent::default()));
    assert!(rotating.scenario.cloud.account().writes.is_empty());
    assert_eq!(rotating.start().run_all().await.unwrap(), Outcome::Done);
    let old = Groups::from([rotating.old.clone()]);
    let new = Groups::from([rotating.new.clone()]);
    for history in rotating.histories() {
        assert_eq!(history, [old.clone(), &old | &new, new.clone()]);
    }
    assert_eq!(rotating.scenario.cloud.account().writes.len(), WRITES);
}

#[tokio::test(start_paused = true)]
async fn failing_health_rolls_back() {
    let rotating = Rotating::new().await;
    let first_detach = WRITES / 2;
    rotating.scenario.cloud.account().write_fault = Some((first_detach, WriteFault::HarmsTargets));
    assert_refused(rotating.start().run_all().await, "rolled back");
    let only_new = Groups::from([rotating.new.clone()]);
    let mut detached = rotating.histories();
    detached.retain(|history| history.contains(&only_new));
    assert_eq!(detached.len(), 1);
    rotating.assert_all_hold(&rotating.old);
    rotating.assert_never_bare();
}

#[tokio::test(start_paused = true)]
async fn a_state_lock_taken_after_the_preview_stops_the_first_write() {
    let rotating = Rotating::new().await;
    let lock = rotating.scenario.file(".terraform.tfstate.lock.info");
    std::fs::write(&lock, r#"{"Who": "deployer"}"#).unwrap();
    assert_refused(rotating.start().run_all().await, "held by deployer");
    assert!(rotating.scenario.cloud.account().writes.is_empty());

    std::fs::remove_file(lock).unwrap();
    assert_eq!(rotating.start().run_all().await.unwrap(), Outcome::Done);
}

#[tokio::test(start_paused = true)]
async fn read_only_previews_and_does_not_run() {
    let mut scenario = Scenario::new("rotation");
    scenario.options.mode = Mode::ReadOnly("--read-only");
    let Rotating {
        scenario, proposal, ..
    } = Rotating::on(scenario).await;
    assert!(!proposal.fix.steps.is_empty());
    assert_refused(proposal.open(quiet()), "read-only");
    assert!(scenario.cloud.account().writes.is_empty());
    assert!(scenario.workflow().history().unwrap().journals.is_empty());
}

#[tokio::test(start_paused = true)]
async fn two_runs_cannot_fix_one_stack_at_once() {
    let rotating = Rotating::new().await;
    let first = rotating.start();
    assert_refused(rotating.proposal.open(quiet()), "another driftscope");
    drop(first);
    assert!(rotating.proposal.open(quiet()).is_ok());
}

#[tokio::test(start_paused = true)]
async fn nothing_is_planned_from_the_given_plan_after_a_fix() {
    let scenario = Scenario::with_plan("renames");
    let workflow = scenario.workflow();
    let read_options = ReadOptions::default();
    let before = workflow.load().await.unwrap().analyse(&read_options).await;
    let (finding, offer) = before
        .findings
        .iter()
        .find_map(|finding| {
            let mut offers = finding.fixes.iter();
            Some((
                finding,
                offers.find(|offer| matches!(offer.remedy, Remedy::Move(_)))?,
            ))
        })
        .unwrap();
    assert!(matches!(Fate::of(&finding.id, &before), Fate::Left(_)));
    let request = Request::Offer {
        stack: 0,
        finding: finding.id.clone(),
        offer: offer.id.clone(),
    };
    let proposal = propose(&workflow, request).await.unwrap();
    let mut runner = proposal.open(quiet()).unwrap();

    // A preview leaves the plan good.
    assert!(propose(&workflow, MIGRATE).await.is_ok());

    assert_eq!(runner.run_all().await.unwrap(), Outcome::Done);
    assert_refused(propose(&workflow, MIGRATE).await, NEEDS_TERRAFORM);
    let after = workflow.load().await.unwrap().analyse(&read_options).await;
    assert!(matches!(Fate::of(&finding.id, &after), Fate::Gone));
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_migration_is_resumed_unless_it_is_restarted() {
    let scenario = Scenario::with_plan("renames");
    let first = propose(&scenario.workflow(), MIGRATE).await.unwrap();
    assert!(first.resumed.is_none());
    let mut runner = first.open(quiet()).unwrap();
    runner.skip(0).unwrap();

    let again = propose(&scenario.workflow(), MIGRATE).await.unwrap();
    assert_eq!(again.resumed.unwrap().id, runner.journal.id);
    let restart = Request::Migrate {
        stack: 0,
        restart: true,
    };
    let afresh = propose(&scenario.workflow(), restart).await.unwrap();
    assert!(afresh.resumed.is_none());
}
