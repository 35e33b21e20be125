//! `driftscope.toml`, `--all` and `--recursive`, and the flags of the commands that are printed.

use serde_json::{Value, json};

use crate::stage::{BINARY, Outcome, Stage};

const EMPTY_STATE: &str = r#"{"version": 4, "resources": []}"#;

fn state_of(workspace: &str) -> String {
    format!("terraform.tfstate.d/{workspace}/terraform.tfstate")
}

/// A stack with two workspaces and nothing to read from AWS.
fn two_workspaces() -> Stage {
    let stage = Stage::empty();
    stage.write("stacks/shop/main.tf", "variable \"size\" {}\n");
    for name in ["prod", "staging"] {
        stage.write(&format!("stacks/shop/env/{name}.tfvars"), "size = 1\n");
        stage.write(&format!("stacks/shop/{}", state_of(name)), EMPTY_STATE);
    }
    stage.write("stacks/shop/.terraform/environment", "staging");
    stage
}

/// The drifted stack, as workspace prod.
fn drifted_workspace() -> Stage {
    let stage = Stage::of("console-changes");
    stage.write(&state_of("prod"), stage.read("terraform.tfstate"));
    stage.write("terraform.tfstate", EMPTY_STATE);
    stage.write("more.tf", "variable \"word\" {\n  sensitive = true\n}\n");
    stage.write("it's prod.tfvars", "");
    stage
}

fn texts<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item[field].as_str().unwrap()).collect()
}

/// The command of the first fix whose title starts so.
fn printed(report: &Outcome, title: &str) -> String {
    let mut lines = report.out.lines();
    let line = lines.find(|line| line.trim_start().starts_with(&format!("fix  {title}")));
    let line = line.unwrap_or_else(|| panic!("{}{}", report.out, report.err));
    line.split_once(": driftscope ").unwrap().1.to_owned()
}

fn in_shell(stage: &Stage, words: &str) -> Outcome {
    let mut shell = stage.program("/bin/sh");
    shell.args(["-c", &format!("\"$0\" {words}"), BINARY]);
    Outcome::of(shell.env("word", "canary-secret-word"))
}

#[test]
fn init_pairs_workspaces_with_their_files_and_never_overwrites() {
    let stage = two_workspaces();
    assert_eq!(stage.run(&["init"]).code, 0);
    insta::assert_snapshot!(stage.read("driftscope.toml"));
    let report = stage.audit(&["--all", "--chdir", "stacks"]);
    assert_eq!(texts(&report["stacks"], "workspace"), ["prod", "staging"]);
    assert_eq!(report["unchecked_states"], Value::Null);
    stage.run(&["init"]).assert_refused(&["here already"]);
    stage
        .run(&["audit", "--env", "qa"])
        .assert_refused(&["no environment qa", "prod, staging"]);
}

#[test]
fn a_sweep_names_the_states_that_it_did_not_check() {
    let stage = two_workspaces();
    stage.write("dns/terraform.tfstate", EMPTY_STATE);
    let unchecked = |flags: &[&str]| {
        let report = stage.audit(flags);
        texts(&report["unchecked_states"], "what").join(", ")
    };
    assert_eq!(unchecked(&["--recursive"]), "workspace prod of stacks/shop");
    assert_eq!(stage.run(&["audit", "--recursive"]).code, 0);
    assert_eq!(stage.run(&["audit", "-r", "--require-all"]).code, 3);
    assert_eq!(stage.run(&["audit", "dns", "--require-all"]).code, 0);

    let file = "\u{feff}[env.prod]\r\ndir = \"stacks/shop\"\r\nworkspace = \"prod\"\r\n";
    stage.write("driftscope.toml", file);
    let left_out = "workspace staging of stacks/shop, dns";
    assert_eq!(unchecked(&["--all"]), left_out);
    stage.run(&["snapshot", "--all", "--output", "saved"]);
    assert_eq!(unchecked(&["--snapshot", "saved"]), left_out);
}

#[test]
fn require_all_counts_a_resource_that_nothing_can_read() {
    let stage = Stage::empty();
    let pet = json!({
        "mode": "managed", "type": "random_pet", "name": "a",
        "instances": [{ "attributes": { "id": "a" } }],
    });
    let state = json!({ "version": 4, "resources": [pet] });
    stage.write("terraform.tfstate", state.to_string());
    assert_eq!(stage.run(&["audit"]).code, 0);
    assert_eq!(stage.run(&["audit", "--require-all"]).code, 3);
}

#[test]
fn an_environment_that_cannot_be_loaded_is_incomplete_and_the_rest_go_on() {
    let stage = two_workspaces();
    stage.run(&["init"]);
    stage.write("stacks/shop/env/prod.tfvars", "size = ");
    let outcome = stage.run(&["audit", "--all", "--format", "json"]);
    assert_eq!(outcome.code, 3);
    assert_eq!(texts(&outcome.json()["incomplete"], "what"), ["stack prod"]);
    assert_eq!(texts(&outcome.json()["stacks"], "name"), ["staging"]);
}

#[test]
fn anothers_variable_file_draws_a_warning_however_it_is_given() {
    let stage = two_workspaces();
    let warns = |file: &str, ambient: &str| {
        let mut command = stage.program(BINARY);
        command.args(["-chdir=stacks/shop", "audit", "--workspace=prod", file]);
        let outcome = Outcome::of(command.env("TF_CLI_ARGS_plan", ambient));
        outcome.out.contains("Did you mean env/prod.tfvars?")
    };
    assert!(warns("-var-file=env/staging.tfvars", ""));
    assert!(warns("-var=size=2", "-var-file env/staging.tfvars"));
    assert!(!warns("-var-file=env/prod.tfvars", ""));
}

#[test]
fn a_printed_fix_runs_as_printed() {
    let stage = drifted_workspace();
    let flags = r#"--workspace prod -var-file="it's prod.tfvars" --var word="$word""#;
    let command = printed(&in_shell(&stage, &format!("audit {flags}")), "Revert");
    let preview = in_shell(&stage, &format!("{command} --dry-run"));
    assert!(preview.out.contains("aws "), "{command}: {}", preview.err);
    let bare = command.split(" --").next().unwrap();
    in_shell(&stage, &format!("{bare} --dry-run")).assert_refused(&["the fix"]);

    stage.write("more.tf", "variable \"word\" {");
    stage.write("main.tf", stage.read("main.tf") + "\n}");
    let adopt = "fix 0123456789 --workspace prod --dry-run";
    in_shell(&stage, adopt).assert_refused(&["could not be loaded", ".tf"]);
}

#[test]
fn an_edit_names_the_other_environments_and_read_only_holds_without_env() {
    let stage = drifted_workspace();
    let file =
        "[env.live]\nworkspace = \"prod\"\nvar_files = []\nread_only = true\n[env.scratch]\n";
    stage.write("driftscope.toml", file);
    let command = printed(&stage.run(&["audit", "--no-who", "--all"]), "Adopt AWS");
    assert!(command.ends_with(" --env live"), "{command}");
    let preview = in_shell(&stage, &format!("{command} --dry-run")).out;
    assert!(preview.contains("environment scratch"), "{preview}");
    for command in [
        command.clone(),
        command.replace("--env live", "--workspace prod"),
    ] {
        in_shell(&stage, &format!("{command} --yes")).assert_refused(&["read_only"]);
    }
}
