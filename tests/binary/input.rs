//! Files as people really have them.

use crate::stage::{BINARY, Outcome, Stage, codes, count};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn any_spelling_of_state_and_plan_gives_the_same_report() {
    let stage = Stage::of("sg-swap");
    let (state, plan, expected) = (
        stage.read("terraform.tfstate"),
        stage.read("plan.json"),
        stage.audit(&["--plan", "plan.json"]),
    );
    let spellings: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        utf16,
        |text| {
            format!("[command]terraform show\n{{\"level\": \"info\"}}\n{{ not JSON\n{text}\n::debug::exitcode: 0\n").into()
        },
    ];
    for spell in spellings {
        stage.write("mon état", spell(&state));
        stage.write("my plan", spell(&plan));
        assert_eq!(
            stage.audit(&["--state", "mon état", "--plan", "my plan"]),
            expected
        );
    }
    let piped = std::fs::File::open(stage.directory.join("terraform.tfstate")).unwrap();
    let arguments = [
        "audit",
        "--no-who",
        "--format",
        "json",
        "--plan",
        "plan.json",
        "--state",
        "-",
    ];
    assert_eq!(
        Outcome::of(stage.program(BINARY).args(arguments).stdin(piped)).json(),
        expected
    );
}

#[test]
fn any_spelling_of_hcl_gives_the_same_report() {
    let stage = Stage::of("console-changes");
    let (source, expected) = (stage.read("main.tf"), stage.audit(&[]));
    for spelled in [
        format!("\u{feff}{}", source.replace('\n', "\r\n")).into_bytes(),
        utf16(&source),
    ] {
        stage.write("main.tf", spelled);
        assert_eq!(codes(&stage.audit(&[])), codes(&expected));
    }
}

#[test]
fn the_json_that_terraform_shows_of_a_state_will_do() {
    let stage = Stage::of("clean");
    let plan: serde_json::Value = serde_json::from_str(&stage.read("plan.json")).unwrap();
    stage.write("shown.json", plan["prior_state"].to_string());
    let report = stage.audit(&["--state", "shown.json"]);
    assert_eq!((count(&report, "in_sync"), codes(&report).len()), (50, 0));
}

#[test]
fn tofu_and_json_files_are_configuration_too() {
    let stage = Stage::of("clean");
    stage.write(
        "main.tofu",
        stage
            .read("main.tf")
            .replace("idle_timeout    = 120", "idle_timeout = local.timeout"),
    );
    stage.write("more.tf.json", r#"{"locals": {"timeout": "${30 * 2}"}}"#);
    assert_eq!(
        stage.audit(&[])["findings"][0]["attributes"][0]["config"],
        60
    );
}

#[test]
fn a_syntax_error_costs_only_its_file() {
    let stage = Stage::of("console-changes");
    let expected = codes(&stage.audit(&[]));
    stage.write(
        "network.tf",
        stage.read("network.tf") + "resource \"broken\" {\n",
    );
    let report = stage.audit(&[]);
    assert!(
        report["notices"]
            .to_string()
            .contains("network.tf was left out: line")
    );
    assert_eq!(codes(&report), expected);
}

#[test]
fn code_that_could_not_be_loaded_is_a_failed_read() {
    let stage = Stage::of("clean");
    let source = stage.read("main.tf");
    let audit = || stage.run(&["audit", "--no-who", "--format", "json"]);
    let balancer = |outcome: &Outcome| {
        let report = outcome.json();
        let mut resources = report["resources"].as_array().unwrap().iter();
        let found = resources.find(|resource| resource["address"] == "aws_lb.public");
        found.unwrap()["status"].as_str().unwrap().to_owned()
    };
    let whole = audit();
    assert_eq!((whole.code, &*balancer(&whole)), (0, "in_sync"));
    for (file, text, gap, status) in [
        (
            "more.tf",
            r#"module "far" { source = "x/y/aws" }"#.to_owned(),
            "module far was left out",
            "in_sync",
        ),
        (
            "main.tf",
            format!("<<<<<<< HEAD\n{source}"),
            "main.tf was left out: line 1",
            "not_checked",
        ),
    ] {
        stage.write(file, text);
        let outcome = audit();
        assert_eq!((outcome.code, &*balancer(&outcome)), (3, status));
        assert!(outcome.json()["incomplete"].to_string().contains(gap));
    }
}

#[test]
fn bad_state_gets_a_message_that_says_what_to_do() {
    let stage = Stage::of("clean");
    let state = stage.read("terraform.tfstate");
    for (content, advice) in [
        ("", "terraform state pull"),
        (&state[..state.len() / 2], "cut off"),
        (
            r#"{"serial": 1, "encrypted_data": "AAAA", "encryption_version": "v0"}"#,
            "tofu state pull",
        ),
        (
            r#"{"version": 3, "backend": {"type": "s3", "config": {}}}"#,
            "leave out --state",
        ),
        (&stage.read("plan.json"), "give it with --plan"),
        (r#"{"version": 9, "lineage": "x"}"#, "state version 9"),
    ] {
        stage.write("given.json", content);
        stage
            .run(&["audit", "--state", "given.json"])
            .assert_refused(&["given.json", advice]);
    }
    std::fs::remove_file(stage.directory.join("terraform.tfstate")).unwrap();
    stage
        .run(&["audit"])
        .assert_refused(&["terraform.tfstate", "terraform init"]);
    Stage::empty()
        .run(&["audit"])
        .assert_refused(&["driftscope demo"]);
}

#[test]
fn what_is_not_a_plan_gets_the_right_command() {
    let stage = Stage::of("clean");
    for content in [
        "Terraform will perform the following actions:\n",
        "{\"@level\": \"info\"}\n{\"@level\": \"info\"}\n",
        "",
    ] {
        stage.write("given.txt", content);
        stage
            .run(&["audit", "--plan", "given.txt"])
            .assert_refused(&["given.txt", "terraform show -json"]);
    }
    stage
        .run(&["audit", "--plan", "plan.tfplan"])
        .assert_refused(&["plan.tfplan", "neither terraform nor tofu"]);
}

#[test]
fn a_bad_ignore_file_or_snapshot_is_named() {
    let stage = Stage::of("clean");
    stage
        .run(&["audit", "--snapshot", "main.tf"])
        .assert_refused(&["main.tf", "not a snapshot"]);
    stage.write("newer", r#"{"format_version": 2}"#);
    stage
        .run(&["audit", "--snapshot", "newer"])
        .assert_refused(&["newer", "upgrade driftscope"]);
    stage.write(".driftscope-ignore.toml", "[[ignore]]\naddress = \"*\"\n");
    stage
        .run(&["audit"])
        .assert_refused(&[".driftscope-ignore.toml", "reason"]);
}
