//! The tests that ask Terraform and OpenTofu. The lab installs both, and its suite runs these.

use std::io::Write;
use std::process::{Command, Stdio};

use driftscope_terraform::eval::is_known_at_apply;
use driftscope_testkit::json;

use super::{Folder, answer, assert_same, module_of, our_answers, random, table};

const PROVIDERS: &str = r#"terraform {
  required_providers {
    aws       = { source = "hashicorp/aws" }
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}"#;

fn run(program: &str, folder: &Folder, arguments: &[&str], input: &str) -> String {
    let home = std::env::var("LAB_HOME").expect("LAB_HOME, which tests/run sets");
    let mut child = Command::new(format!("{home}/current/bin/{program}"))
        .args(arguments)
        .current_dir(&folder.0)
        .env("TF_CLI_CONFIG_FILE", format!("{home}/current/terraformrc"))
        .env("CHECKPOINT_DISABLE", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{program} {arguments:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn answers_of(program: &str, folder: &Folder) -> Vec<String> {
    let printed = run(program, folder, &["console", "-no-color"], "local.all\n");
    let members = printed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.strip_suffix(','));
    members
        .map(|member| answer(member.split('"').nth(1)))
        .collect()
}

#[test]
#[ignore = "needs the lab"]
fn the_recorded_answers_are_true() {
    for (name, program) in [
        ("terraform", "terraform"),
        ("tofu", "tofu"),
        ("providers", "terraform"),
    ] {
        let (expressions, recorded) = table(name);
        let folder = module_of(&format!("asked-{name}"), &expressions);
        if name == "providers" {
            std::fs::write(folder.0.join("providers.tf"), PROVIDERS).unwrap();
            run(program, &folder, &["init"], "");
        }
        assert_same(&expressions, &answers_of(program, &folder), &recorded);
    }
}

#[test]
#[ignore = "needs the lab"]
fn every_function_is_impure_or_has_a_value_and_an_error_on_record() {
    let tables = [table("terraform"), table("tofu")];
    let cases = || {
        tables
            .iter()
            .flat_map(|(expressions, answers)| expressions.iter().zip(answers))
    };
    let folder = module_of("listed", &[]);
    let mut lacking = Vec::new();
    for program in ["terraform", "tofu"] {
        let listed = json(&run(
            program,
            &folder,
            &["metadata", "functions", "-json"],
            "",
        ));
        let names = listed["function_signatures"].entries().keys();
        assert!(names.len() > 100);
        for name in names.map(|name| name.trim_start_matches("core::")) {
            let call = format!("{name}(");
            let has = |wanted: fn(&str) -> bool| {
                cases().any(|(expression, answer)| expression.starts_with(&call) && wanted(answer))
            };
            let is_impure = is_known_at_apply(name) || name == "plantimestamp";
            let is_covered = has(|answer| answer == "error")
                && has(|answer| !matches!(answer, "error" | "unknown"));
            if !is_impure && !is_covered {
                lacking.push(name.to_owned());
            }
        }
    }
    assert_eq!(lacking, [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn random_expressions_have_terraforms_answers() {
    let expressions = random::expressions(5000);
    let mut answers = [Vec::new(), Vec::new()];
    // Each batch is one stack, with that one's budget.
    for batch in expressions.chunks(2500) {
        let folder = module_of("random", batch);
        answers[0].extend(answers_of("terraform", &folder));
        answers[1].extend(our_answers(&folder));
    }
    let [theirs, ours] = answers;
    let values = theirs
        .iter()
        .filter(|answer| !matches!(&answer[..], "error" | "unknown"))
        .count();
    println!("{values} of {} have a value", theirs.len());
    assert!(values > theirs.len() / 2);
    assert_same(&expressions, &theirs, &ours);
}
