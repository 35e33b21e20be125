//! Edits to code that others run too, or that is spread over several files.

use driftscope_model::Kind;
use driftscope_terraform::Action;
use serde_json::json;

use crate::fix::consent::{Consent, Risk};
use crate::fix::{self, Fix, Operation};
use crate::kit::Scenario;
use crate::rules::Remedy;

const SUBNET: &str = "resource \"aws_subnet\" \"a\" {\n  tags = { Team = \"shop\" }\n}\n";

/// The first fix of that kind that a finding has, or why it is refused.
fn planned(scenario: &Scenario, is_wanted: fn(&Remedy) -> bool) -> Result<Fix, String> {
    scenario.with_findings(|context, findings| {
        for finding in findings {
            if let Some(remedy) = finding.remedies.iter().find(|remedy| is_wanted(remedy)) {
                return fix::plan(context, finding, remedy).map_err(|why| why.to_string());
            }
        }
        Err("no finding has that remedy".to_owned())
    })
}

fn adopted(scenario: &Scenario) -> Result<Fix, String> {
    planned(scenario, |remedy| *remedy == Remedy::AdoptValues)
}

fn ignored(scenario: &Scenario) -> Fix {
    planned(scenario, |remedy| {
        matches!(remedy, Remedy::IgnoreChanges(_))
    })
    .unwrap()
}

fn diff(fix: &Fix) -> String {
    let mut diff = String::new();
    for step in &fix.steps {
        if let Operation::Edit(edit) = &step.action {
            diff += &edit.diff;
        }
    }
    diff
}

#[track_caller]
fn assert_shows(fix: &Fix, parts: &[&str]) {
    let shown = diff(fix) + &fix.notes.join("\n");
    for part in parts {
        assert!(shown.contains(part), "no {part:?} in\n{shown}");
    }
}

fn asks(fix: &Fix) -> bool {
    let missing = Consent::default().missing(&fix.steps);
    missing.iter().any(|risk| matches!(risk, Risk::Rest(_)))
}

fn retagged(scenario: Scenario, address: &str, team: &str) -> Scenario {
    let live = json!({"id": "subnet-1", "tags": {"Team": team}});
    scenario
        .applied(address, json!({"id": "subnet-1"}))
        .aws(Kind::Subnet, live)
}

fn in_workspace(scenario: Scenario, workspace: &str, version: &str) -> Scenario {
    scenario.with(|inputs| {
        inputs.workspace = workspace.to_owned();
        inputs.state.terraform_version = version.to_owned();
    })
}

fn overridden(base: &str, over: &str) -> Scenario {
    let padding = "# A file that is longer than the one that it overrides.\n".repeat(9);
    let over = format!(
        "{padding}resource \"aws_subnet\" \"a\" {{\n  lifecycle {{\n    {over}\n  }}\n}}\n"
    );
    let scenario = Scenario::new(&SUBNET.replace("\n}", &format!("\n  {base}\n}}")));
    retagged(scenario.file("override.tf", &over), "aws_subnet.a", "data")
}

#[test]
fn an_override_leaves_the_ignored_tag_ignored() {
    let over = "create_before_destroy = true";
    let findings = |base| overridden(base, over).analysis().findings.len();
    assert_eq!(findings("lifecycle { ignore_changes = [tags] }"), 0);
    assert_eq!(findings(""), 1);
}

#[test]
fn ignore_changes_goes_to_the_file_whose_lines_count() {
    let list = "lifecycle { ignore_changes = [vpc_id] }";
    for (base, over, file, line) in [
        (
            "",
            "prevent_destroy = true",
            "override.tf",
            "+    ignore_changes = [tags[",
        ),
        (list, "prevent_destroy = true", "main.tf", "[vpc_id, tags["),
        (
            list,
            "ignore_changes = [cidr_block]",
            "override.tf",
            "[cidr_block, tags[",
        ),
    ] {
        assert_shows(
            &ignored(&overridden(base, over)),
            &[&format!("+++ b/{file}"), line],
        );
    }
}

#[test]
fn an_inline_rule_joins_those_of_the_override() {
    let group = |port| {
        format!(
            "resource \"aws_security_group\" \"a\" {{\n  ingress {{\n    from_port = {port}\n    to_port = {port}\n    \
             protocol = \"tcp\"\n    cidr_blocks = [\"10.0.0.0/8\"]\n  }}\n}}\n"
        )
    };
    let scenario = |over: &str| {
        Scenario::new(&group(80))
            .file("override.tf", over)
            .applied("aws_security_group.a", json!({"id": "sg-1"}))
            .admits("sg-1", 80, "10.0.0.0/8")
            .admits("sg-1", 443, "10.0.0.0/8")
    };
    assert_shows(
        &adopted(&scenario(&group(80))).unwrap(),
        &["+++ b/override.tf", "= 443"],
    );
    assert_shows(
        &adopted(&scenario("")).unwrap(),
        &["+++ b/main.tf", "= 443"],
    );
}

fn calls(names: &[&str], module: &str, arguments: &str) -> Scenario {
    let call = |name| format!("module \"{name}\" {{\n  source = \"./net\"\n{arguments}}}\n");
    let root: String = names.iter().map(call).collect();
    let scenario = Scenario::new(&root).file("net/main.tf", module);
    retagged(scenario, "module.one.aws_subnet.a", "data")
}

#[test]
fn a_literal_that_other_calls_run_is_not_adopted() {
    assert_eq!(
        adopted(&calls(&["one", "two"], SUBNET, "")).unwrap_err(),
        "the value in net/main.tf is shared by module.one and module.two"
    );
    assert!(!asks(&adopted(&calls(&["one"], SUBNET, "")).unwrap()));
}

#[test]
fn an_argument_of_one_call_is_adopted() {
    let module = SUBNET.replace("\"shop\"", "var.team") + "variable \"team\" {}\n";
    let fix = adopted(&calls(&["one", "two"], &module, "  team = \"shop\"\n")).unwrap();
    assert_shows(&fix, &["+++ b/main.tf", "+  team = \"data\""]);
    assert!(!asks(&fix));
}

#[test]
fn another_edit_names_every_call_and_asks() {
    let fix = ignored(&calls(&["one", "two"], SUBNET, ""));
    assert_shows(&fix, &["each call of its module: module.one, module.two."]);
    assert!(asks(&fix));
    assert!(!asks(&ignored(&calls(&["one"], SUBNET, ""))));
}

#[test]
fn each_sign_of_other_environments_is_said_and_asks() {
    let plain = retagged(Scenario::new(SUBNET), "aws_subnet.a", "data");
    let by_files = plain.clone().file("vars.tf", "variable \"size\" {}");
    for (scenario, whom) in [
        (
            in_workspace(plain.clone(), "prod", "1.9.0"),
            "workspaces other than prod",
        ),
        (
            plain
                .clone()
                .file("env.tf", "locals { env = \"a-${terraform.workspace}\" }"),
            "workspaces other than default",
        ),
        (
            by_files.file("prod.tfvars", "size = 1"),
            "other variable files",
        ),
    ] {
        let fix = adopted(&scenario).unwrap();
        assert_shows(&fix, &[whom]);
        assert!(asks(&fix));
    }
    let fix = adopted(&plain).unwrap();
    assert!(fix.notes.is_empty() && !asks(&fix));
}

fn imported(workspace: &str, version: &str) -> Fix {
    let scenario = Scenario::new(r#"resource "aws_security_group" "a" { name = "a" }"#)
        .applied("aws_security_group.a", json!({"id": "sg-1"}))
        .admits("sg-1", 8443, "10.7.0.0/24");
    let scenario = in_workspace(scenario, workspace, version);
    planned(&scenario, |remedy| *remedy == Remedy::ImportMember).unwrap()
}

#[test]
fn an_import_is_kept_to_its_workspace() {
    let fix = imported("prod", "1.7.0");
    assert_shows(
        &fix,
        &[
            r#"= terraform.workspace == "prod" ? 1 : 0"#,
            r#"for_each = toset(terraform.workspace == "prod" ? ["prod"] : [])"#,
        ],
    );
    assert!(!asks(&fix));
    assert!(!diff(&imported("default", "1.7.0")).contains("workspace"));
}

#[test]
fn an_import_that_cannot_be_guarded_asks() {
    let fix = imported("prod", "1.6.6");
    assert!(asks(&fix) && !diff(&fix).contains("for_each"));
    assert_shows(&fix, &["cannot be limited", "workspaces other than prod"]);
    assert!(!asks(&imported("default", "1.6.6")));
}

const SUBNETS: &str = r#"
resource "aws_subnet" "a" {
  for_each   = toset(["10.0.0.0/24", "10.0.1.0/24"])
  cidr_block = each.key
}
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
"#;
const IN_MODULE: [&str; 3] = [
    r#"aws_subnet.a["10.0.0.0/24"]"#,
    r#"aws_subnet.a["10.0.1.0/24"]"#,
    "aws_vpc.main",
];

fn network() -> Scenario {
    let root = "module \"old\" {\n  source = \"./net\"\n}\n";
    let mut scenario = Scenario::new(root).file("net/main.tf", SUBNETS);
    for (number, name) in IN_MODULE.iter().enumerate() {
        let id = json!({"id": format!("id-{number}")});
        scenario = scenario.applied(&format!("module.old.{name}"), id);
    }
    in_workspace(scenario, "staging", "1.9.0")
}

fn moved(scenario: &Scenario) -> Fix {
    planned(scenario, |remedy| matches!(remedy, Remedy::Move(_))).unwrap()
}

/// The `from` and `to` of each block that the fix writes.
fn statements(fix: &Fix) -> Vec<String> {
    let diff = diff(fix);
    let added = diff.lines().filter(|line| line.starts_with('+'));
    added
        .filter_map(|line| Some(line.split_once("= ")?.1.to_owned()))
        .collect()
}

#[test]
fn a_module_moves_in_one_block() {
    for (old, new, to) in [
        ("old", "new", "module.new"),
        ("  source", "  count = 1\n  source", "module.old[0]"),
        (
            "  source",
            "  for_each = { a = 1 }\n  source",
            r#"module.old["a"]"#,
        ),
    ] {
        let fix = moved(&network().edit(old, new));
        assert_eq!(statements(&fix), ["module.old", to]);
        assert!(!asks(&fix));
    }
}

#[test]
fn a_move_within_a_renamed_module_follows_that_of_the_module() {
    let scenario = network().edit("old", "new");
    let fix = moved(&scenario.file("net/main.tf", &SUBNETS.replace("main", "this")));
    assert_eq!(
        statements(&fix),
        [
            "module.old",
            "module.new",
            "module.new.aws_vpc.main",
            "module.new.aws_vpc.this"
        ]
    );
}

#[test]
fn a_module_that_is_still_declared_is_not_moved_whole() {
    let both = "\"old\" {\n  source = \"./none\"\n}\nmodule \"new\"";
    let scenario = network().file("none/main.tf", "").edit("\"old\"", both);
    assert_eq!(
        statements(&moved(&scenario)),
        ["module.old.aws_subnet.a", "module.new.aws_subnet.a"]
    );
}

#[test]
fn a_move_of_one_instance_asks_where_others_may_have_more() {
    let keyed = SUBNETS
        .replace("toset([", "{ x = ")
        .replace(", ", ", y = ")
        .replace("])", " }");
    let scenario = network().file("net/main.tf", &keyed.replace("each.key", "each.value"));
    assert!(asks(&moved(&scenario)));
    assert!(!asks(&moved(&in_workspace(scenario, "default", "1.9.0"))));
}

/// Migrates the renamed module, whose first `kept` resources are still declared.
fn migrated(code: &str, kept: usize) -> Fix {
    let mut scenario = network().edit("old", "new").file("net/main.tf", code);
    for name in IN_MODULE {
        scenario = scenario.planned(&format!("module.old.{name}"), Action::Delete);
    }
    for name in &IN_MODULE[..kept] {
        scenario = scenario.planned(&format!("module.new.{name}"), Action::Create);
    }
    let scenario = scenario.with(|inputs| {
        let plan = inputs.plan.as_mut().unwrap();
        plan.refreshed = inputs.state.objects.clone();
    });
    scenario.with_findings(fix::migrate::plan).unwrap()
}

#[test]
fn a_migration_moves_a_module_once_and_needs_no_consent() {
    let fix = migrated(SUBNETS, 3);
    assert_eq!(statements(&fix), ["module.old", "module.new"]);
    assert_eq!(fix.steps[0].spares, 3);
    assert!(Consent::default().missing(&fix.steps).is_empty());
}

#[test]
fn what_a_moved_module_no_longer_declares_is_destroyed_with_consent() {
    let fix = migrated(SUBNETS.split("resource \"aws_vpc\"").next().unwrap(), 2);
    assert_eq!(statements(&fix), ["module.old", "module.new"]);
    let destroy = Risk::Destroy("module.new.aws_vpc.main".to_owned());
    assert!(Consent::default().missing(&fix.steps).contains(&&destroy));
}

#[test]
fn hidden_characters_are_adopted_as_escapes_that_read_back() {
    let team = "a\u{202e}\u{2066}\u{2069}\u{9b}\u{7f}\u{8}${b}";
    let scenario = retagged(Scenario::new(SUBNET), "aws_subnet.a", team);
    let written = r#""a\u202e\u2066\u2069\u009b\u007f\u0008$${b}""#;
    assert_shows(&adopted(&scenario).unwrap(), &[written]);
    let findings = scenario.edit("\"shop\"", written).analysis().findings;
    assert!(findings.iter().all(|it| {
        it.attributes
            .iter()
            .all(|row| row.wanted() == Some(row.actual()))
    }));
}

#[test]
fn the_diff_of_a_variables_file_shows_only_what_changes() {
    let code =
        SUBNET.replace("\"shop\"", "var.app.team") + "variable \"app\" {}\nvariable \"other\" {}\n";
    let values = "other = \"canary\"\n# was canary\napp = { canary = 1, team = \"shop\" } // canary\n/* é\ncanary */\n";
    let scenario = Scenario::new(&code).file("terraform.tfvars", values);
    let fix = adopted(&retagged(scenario, "aws_subnet.a", "data")).unwrap();
    assert_shows(
        &fix,
        &[
            "other = …",
            "-app = …team = \"shop\" …",
            "+app = …team = \"data\" …",
        ],
    );
    assert!(!format!("{:?}", fix.steps).contains("canary"));
}
