//! From the provider's answers to findings, with the kit's made-up provider.

use std::sync::Arc;

use driftscope_model::{Gap, Kind};
use driftscope_terraform::Action;
use serde_json::{Value as Json, json};

use super::Status;
use crate::kit::{ACCOUNT, Scenario, Seen, value};
use crate::rules::{Finding, Remedy, Severity};
use crate::snapshot::Snapshot;
use crate::{Analysis, ReadOptions, analysis};

const QUEUE: &str = "aws_queue.jobs";
const GRANT: &str = "aws_queue_grant.worker";
const VOLUME: &str = "aws_ebs_volume.data";
const CODE: &str = r#"
provider "aws" { region = "us-east-1" }
resource "aws_queue" "jobs" {
  name        = "jobs"
  retention   = 14
  steps       = ["a", "b"]
  key         = "canary-one-of-schema"
  environment = { MODE = "canary-one-of-likely" }
}
"#;
const GRANT_CODE: &str = r#"resource "aws_queue_grant" "worker" {
  queue  = aws_queue.jobs.id
  reader = "worker"
}"#;

fn queue() -> Scenario {
    let arn = format!("arn:aws:sqs:us-east-1:{ACCOUNT}:jobs");
    Scenario::new(CODE)
        .stored(
            QUEUE,
            json!({ "id": "q-1", "arn": arn, "depth": "0", "readers": [] }),
        )
        .with_provider()
}

fn granted() -> Scenario {
    queue()
        .file("grant.tf", GRANT_CODE)
        .stored(GRANT, json!({ "id": "g-1" }))
}

fn moved(scenario: Scenario, attributes: Json) -> Scenario {
    scenario.provider_sees("q-1", Seen::With(value(attributes)))
}

#[track_caller]
fn only(scenario: &Scenario) -> Finding {
    let mut findings = scenario.analysis().findings;
    assert_eq!(findings.len(), 1, "{findings:#?}");
    findings.remove(0)
}

#[track_caller]
fn assert_in_sync(scenario: &Scenario) {
    let Analysis {
        findings, entries, ..
    } = scenario.analysis();
    assert!(findings.is_empty(), "{findings:#?}");
    for entry in entries {
        assert_eq!(entry.comparison.status, Status::InSync, "{entry:#?}");
    }
}

fn action(scenario: &Scenario, label: &str) -> Action {
    scenario.with_findings(|context, _| context.action(context.stack.resource(label).unwrap()))
}

#[test]
fn a_read_only_value_and_a_copy_of_a_grant_are_no_drift() {
    assert_in_sync(&granted());
    assert_in_sync(&moved(
        granted(),
        json!({ "depth": "9", "readers": ["worker"] }),
    ));
}

#[test]
fn a_member_that_nothing_owns_is_a_note_since_the_apply_keeps_it() {
    let finding = only(&moved(granted(), json!({ "readers": ["worker", "admin"] })));
    assert_eq!(
        (finding.rule.code, finding.severity),
        ("changed-in-aws", Severity::Note)
    );
    assert_eq!(
        finding.why,
        ["The code does not set readers, so the next apply keeps the change."]
    );
}

#[test]
fn each_way_to_differ_has_its_code() {
    let edited = || queue().edit("14", "7");
    for (scenario, code) in [
        (moved(queue(), json!({ "retention": 0 })), "changed-in-aws"),
        (
            moved(queue(), json!({ "steps": ["b", "a"] })),
            "changed-in-aws",
        ),
        (edited(), "not-applied"),
        (queue().edit("retention   = 14", ""), "not-applied"),
        (moved(edited(), json!({ "retention": 7 })), "stale-state"),
        (moved(edited(), json!({ "retention": 1 })), "conflict"),
        (queue().provider_sees("q-1", Seen::Gone), "deleted-in-aws"),
    ] {
        let finding = only(&scenario);
        assert_eq!(finding.rule.code, code, "{}", finding.summary);
        assert!(!finding.is_predicted);
    }
}

#[test]
fn what_is_ignored_is_no_drift() {
    let ignoring = queue().edit("name ", "lifecycle { ignore_changes = [retention] }\nname ");
    assert_in_sync(&moved(ignoring, json!({ "retention": 1 })));
}

#[test]
fn a_replacement_reaches_what_depends_on_it() {
    let renamed = moved(granted(), json!({ "name": "other" }));
    assert_eq!(action(&renamed, QUEUE), Action::DeleteThenCreate);
    assert_eq!(action(&renamed, GRANT), Action::DeleteThenCreate);
    assert_eq!(
        action(&moved(granted(), json!({ "retention": 1 })), GRANT),
        Action::NoOp
    );
    let finding = renamed
        .analysis()
        .findings
        .into_iter()
        .find(|it| it.address == QUEUE)
        .unwrap();
    assert!(finding.why[0].contains("by replacing"), "{finding:#?}");
    assert!(
        finding
            .fixes
            .iter()
            .all(|offer| offer.remedy != Remedy::Reapply)
    );
}

#[test]
fn a_lookup_that_has_moved_changes_what_the_code_asks_for() {
    let looking = |found: Seen| {
        queue()
            .edit("name ", "image = data.aws_image.base.id\nname ")
            .file("data.tf", r#"data "aws_image" "base" { family = "base" }"#)
            .stored("data.aws_image.base", json!({ "id": "old" }))
            .with(|inputs| inputs.state.objects[0].attributes.set("image", "old"))
            .provider_sees("aws_image", found)
    };
    assert_in_sync(&looking(Seen::With(value(json!({ "id": "old" })))));
    assert_eq!(
        action(&looking(Seen::With(value(json!({ "id": "new" })))), QUEUE),
        Action::Update
    );
    let notices = looking(Seen::Denied).analysis().notices;
    assert!(notices[0].contains("data.aws_image.base"), "{notices:?}");
}

#[test]
fn a_denial_or_another_account_or_region_is_not_checked_and_never_deleted() {
    let gone = || queue().provider_sees("q-1", Seen::Gone);
    let other = Seen::With(value(json!({ "account_id": "210987654321" })));
    for (scenario, reason) in [
        (queue().provider_sees("q-1", Seen::Denied), "AccessDenied"),
        (
            gone().provider_sees("aws_caller_identity", other),
            "210987654321",
        ),
        (gone().edit("us-east-1", "eu-west-1"), "eu-west-1"),
        (
            gone().edit(r#""us-east-1""#, "var.region"),
            "could not be evaluated",
        ),
    ] {
        let analysis = scenario.analysis();
        assert!(analysis.findings.is_empty() && analysis.incomplete.is_empty());
        let comparison = &analysis.entries[0].comparison;
        assert_eq!(comparison.status, Status::NotChecked);
        assert!(
            matches!(&comparison.gap, Some(Gap::Failed(why)) if why.contains(reason)),
            "{comparison:?}"
        );
    }
}

#[test]
fn an_argument_that_cannot_be_evaluated_is_not_passed_off_as_in_sync() {
    let analysis = queue().edit("14", "data.external.days.result.n").analysis();
    assert!(analysis.findings.is_empty());
    assert_eq!(analysis.entries[0].comparison.status, Status::NotChecked);
    assert_eq!(analysis.unevaluated[0].1.argument, "retention");
}

#[test]
fn secrets_show_that_they_changed_and_a_snapshot_has_the_same_findings_without_them() {
    let changed =
        json!({ "key": "canary-two-of-schema", "environment": { "MODE": "canary-two-of-likely" } });
    let (estate, live) = moved(queue(), changed).settled();
    let rows: Vec<_> = live.findings[0]
        .attributes
        .iter()
        .map(|row| row.label())
        .collect();
    assert_eq!(rows, ["environment.MODE", "key"]);
    let snapshot = Snapshot::take(&estate, &live);
    let mut stored = String::new();
    let bytes = snapshot.to_bytes().unwrap();
    std::io::Read::read_to_string(&mut flate2::read::GzDecoder::new(&bytes[..]), &mut stored)
        .unwrap();
    assert!(!format!("{live:?}{stored}").contains("canary"));
    let opened = Arc::new(Snapshot::parse(&bytes).unwrap()).open();
    let again = analysis::analyse(
        &opened,
        &opened.inventory,
        &Default::default(),
        &ReadOptions::default(),
    );
    assert_eq!(again.findings[0].id, live.findings[0].id);
    assert_eq!(again.findings[0].summary, live.findings[0].summary);
}

fn volume() -> Scenario {
    Scenario::new("provider \"aws\" { region = \"us-east-1\" }\nresource \"aws_ebs_volume\" \"data\" {\nsize = 10\niops = 5000\n}")
        .applied(VOLUME, json!({ "id": "vol-1" }))
}

#[test]
fn what_only_our_reader_sees_is_no_drift() {
    let misread = || volume().aws(Kind::Volume, json!({ "id": "vol-1", "size": 5 }));
    assert!(only(&misread()).is_predicted);
    assert_in_sync(&misread().with_provider());
    assert_in_sync(&volume().deleted(Kind::Volume, "vol-1").with_provider());
    let confirmed = misread().provider_sees("vol-1", Seen::With(value(json!({ "size": 5 }))));
    assert!(!only(&confirmed).is_predicted);
    assert!(only(&misread().provider_sees("vol-1", Seen::Denied)).is_predicted);
}

#[test]
fn a_deleted_line_resets_a_type_with_a_reader_to_the_providers_default() {
    assert_in_sync(&volume().with_provider());
    let finding = only(&volume().edit("iops = 5000", "").with_provider());
    assert_eq!(finding.summary, "the code changes iops from 5000 to 3000");
}

#[test]
fn reapplying_names_each_risk() {
    let flags = |scenario: Scenario| {
        scenario.with_findings(|context, findings| {
            let finding = findings
                .iter()
                .find(|it| it.rule.code == "changed-in-aws")
                .unwrap();
            let fix = crate::fix::plan(context, finding, &Remedy::Reapply).unwrap();
            Vec::from_iter(
                fix.steps
                    .iter()
                    .flat_map(|step| &step.risks)
                    .map(|risk| risk.flag()),
            )
        })
    };
    assert_eq!(flags(moved(queue(), json!({ "retention": 1 }))), [""; 0]);
    assert_eq!(
        flags(moved(queue(), json!({ "name": "other" }))),
        ["--allow-destroy aws_queue.jobs"]
    );
    assert_eq!(
        flags(moved(
            queue().edit(r#""b""#, r#""c""#),
            json!({ "retention": 1 })
        )),
        ["--apply-rest"]
    );
}

#[test]
fn an_old_terraform_loses_in_try_what_a_new_one_keeps() {
    let grant = r#"locals { grants = [{ queue = "fixed", reader = aws_queue.jobs.id }] }
    resource "aws_queue_grant" "worker" {
      count = 1
      queue = try(local.grants[count.index].queue, null)
    }"#;
    for (version, expected) in [("1.5.7", Action::DeleteThenCreate), ("1.6.0", Action::NoOp)] {
        let scenario = moved(queue(), json!({ "name": "other" }))
            .file("grant.tf", grant)
            .stored("aws_queue_grant.worker[0]", json!({ "id": "g-1" }))
            .with(|inputs| inputs.state.terraform_version = version.to_owned());
        assert_eq!(
            action(&scenario, "aws_queue_grant.worker[0]"),
            expected,
            "{version}"
        );
    }
}
