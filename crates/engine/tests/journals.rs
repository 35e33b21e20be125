//! Journals that are damaged, unwritable or unfinished, and the files of a run.

pub mod support;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use driftscope_core::ReadOptions;
use driftscope_engine::workflow::Request;
use driftscope_model::permit::Cancel;
use driftscope_terraform::Environment;
use support::fake_cloud::{CACHE_SETTLES_IN, WriteFault};
use support::rotation::Rotating;
use support::{Scenario, assert_refused};

fn runs_folder(scenario: &Scenario) -> PathBuf {
    let mut stacks = std::fs::read_dir(scenario.journals().join("stacks")).unwrap();
    stacks.next().unwrap().unwrap().path()
}

fn add_damaged(scenario: &Scenario, run: &str) {
    let folder = runs_folder(scenario).join(run);
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("journal.json"), r#"{"format_version": 1, "id"#).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_damaged_journal_is_a_warning_and_no_earlier_run_stands_in_for_it() {
    let rotating = Rotating::new().await;
    let scenario = &rotating.scenario;
    rotating.start().run_all().await.unwrap();
    let workflow = scenario.workflow();
    assert!(workflow.history().unwrap().warnings().is_empty());

    add_damaged(scenario, "20010101-000000-abcd");
    assert!(workflow.history().unwrap().warnings()[0].contains("20010101-000000-abcd"));
    assert_refused(
        workflow.journal(Some("20010101-000000-abcd")),
        "cannot read the journal",
    );
    let id = workflow.journal(None).unwrap().id;
    rotating.reopen().await.undo().await.unwrap();

    add_damaged(scenario, "29990101-000000-abcd");
    assert_refused(workflow.journal(None), "may be the latest run");
    assert_eq!(workflow.journal(Some(&id)).unwrap().id, id);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_could_not_be_journalled_is_not_called_unfinished() {
    let rotating = Rotating::new().await;
    let mut runner = rotating.start();
    let obstacle = rotating.scenario.journals().join("stacks");
    std::fs::write(&obstacle, "").unwrap();
    assert_refused(runner.run_all().await, "cannot create");
    assert!(!runner.is_unfinished());
    assert!(rotating.scenario.cloud.account().writes.is_empty());

    std::fs::remove_file(obstacle).unwrap();
    runner.run(0).await.unwrap();
    assert!(runner.is_unfinished());
    let undo = format!("`driftscope undo {}`", runner.journal.id);
    assert!(runner.journal.advice().contains(&undo));
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_run_is_named_before_another_starts_or_is_undone() {
    let first = Rotating::new().await;
    let names = |notes: &[String], id: &str| notes.iter().any(|note| note.contains(id));
    first.scenario.cloud.account().write_fault = Some((2, WriteFault::CrashAfter));
    first
        .scenario
        .cloud
        .crash_during(first.start().run_all())
        .await;
    first.scenario.cloud.account().write_fault = None;
    let workflow = first.scenario.workflow();
    let killed = workflow.journal(None).unwrap().id;
    assert!(
        workflow
            .history()
            .unwrap()
            .notes_beside(Some(&killed))
            .is_empty()
    );

    tokio::time::sleep(CACHE_SETTLES_IN).await;
    let again = Rotating::on(first.scenario).await;
    assert!(names(&again.proposal.fix.notes, &killed));
    again.start().run_all().await.unwrap();
    let latest = workflow.journal(None).unwrap().id;
    assert!(names(
        &workflow.history().unwrap().notes_beside(Some(&latest)),
        &killed
    ));
}

#[tokio::test]
async fn a_plan_is_private_while_terraform_writes_it() {
    let mut scenario = Scenario::new("rotation");
    let program = scenario.file("terraform.sh");
    let script = "#!/bin/sh\nplan=${3#-out=}\necho secret > \"$plan\"\nls -ld \"${plan%/*}\" \"$plan\" > modes\nexit 1\n";
    std::fs::write(&program, script).unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    scenario.options.environment = Environment::from_iter([(
        "DRIFTSCOPE_TERRAFORM".to_owned(),
        program.display().to_string(),
    )]);
    let workflow = scenario.workflow();
    let session = workflow.load().await.unwrap();
    let request = Request::Migrate {
        stack: 0,
        restart: false,
    };
    let options = ReadOptions::default();
    let proposal = workflow.propose(session, request, &options, || Ok(Cancel::default()));
    assert_refused(proposal.await, "failed");
    let listing = std::fs::read_to_string(scenario.file("modes")).unwrap();
    let modes: Vec<_> = listing.lines().map(|line| &line[..10]).collect();
    assert_eq!(modes, ["drwx------", "-rw-------"]);
}
