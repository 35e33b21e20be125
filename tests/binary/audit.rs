//! Verdicts and exit codes.

use serde_json::json;

use crate::stage::{BINARY, Outcome, Stage, codes, count};

#[test]
fn a_clean_stack_is_in_sync() {
    let stage = Stage::of("clean");
    let outcome = stage.run(&["audit", "--no-who", "--deep", "--format", "json"]);
    assert_eq!(
        (
            outcome.code,
            count(&outcome.json(), "in_sync"),
            codes(&outcome.json()).len()
        ),
        (0, 50, 0),
        "{}",
        outcome.err
    );
    assert_eq!(count(&stage.audit(&["--plan", "plan.json"]), "in_sync"), 51);
}

#[test]
fn console_changes_are_reported() {
    let stage = Stage::of("console-changes");
    let report = stage.audit(&[]);
    insta::assert_snapshot!(codes(&report).into_iter().collect::<Vec<_>>().join("\n"));
    let conflict = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["code"] == "conflict")
        .unwrap();
    assert_eq!(
        conflict["attributes"],
        json!([{ "path": "idle_timeout", "config": 300, "state": 120, "reality": 600 }])
    );
    assert_eq!(stage.audit(&[]), report, "ids and order must not vary");
}

#[test]
fn with_no_terminal_the_explorer_prints_the_audit() {
    let outcome = Stage::of("sg-swap").run(&["--no-who", "--plan", "plan.json"]);
    assert_eq!(outcome.code, 2);
    insta::assert_snapshot!(outcome.out.split_once("Checked\n").unwrap().0);
}

#[test]
fn fail_on_sets_the_exit_code() {
    let stage = Stage::of("clean");
    stage.write(
        "main.tf",
        stage
            .read("main.tf")
            .replace("idle_timeout    = 120", "idle_timeout = 60"),
    );
    let code = |level| stage.run(&["audit", "--no-who", "--fail-on", level]).code;
    assert_eq!(["note", "warning", "error"].map(code), [2, 2, 0]);
}

#[test]
fn without_aws_nothing_is_in_sync_or_deleted() {
    let stage = Stage::of("clean");
    let audit = || {
        let mut command = stage.program(BINARY);
        command.args(["audit", "--format", "json"]);
        command
    };
    let no_credentials = Outcome::of(
        audit()
            .env_remove("AWS_ACCESS_KEY_ID")
            .env_remove("AWS_SECRET_ACCESS_KEY"),
    );
    let unreachable = Outcome::of(audit().env("AWS_ENDPOINT_URL", "http://127.0.0.1:1"));
    for (outcome, advice) in [
        (no_credentials, "aws configure"),
        (unreachable, "check the network"),
    ] {
        assert_eq!(
            (
                outcome.code,
                count(&outcome.json(), "not_checked"),
                codes(&outcome.json()).len()
            ),
            (3, 51, 0)
        );
        assert!(outcome.err.contains(advice), "{}", outcome.err);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(
        Stage::empty()
            .program(BINARY)
            .args(["demo", "console-changes"])
            .stdout(writer),
    );
    assert_eq!((outcome.code, outcome.err.as_str()), (2, ""));
}
