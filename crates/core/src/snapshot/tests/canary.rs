//! A canary flows from a random source, by a random way, into a random argument.

use driftscope_model::{Kind, Value};
use driftscope_terraform::{Action, PlannedChange, eval, hcl};
use driftscope_testkit::seeded;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::{differing, everything};
use crate::kit::{Scenario, value};

/// Each gives a string again, with `@` for what came before.
const STEPS: &[&str] = &[
    "upper(@)",
    "lower(@)",
    "base64encode(@)",
    "sha1(@)",
    "sha256(@)",
    "substr(@, 0, 9)",
    r#"join("", reverse(split("", @)))"#,
    r#"join("+", flatten(chunklist(split("", @), 2)))"#,
    r#"replace(@, "q", "w")"#,
    r#""a${@}b""#,
    r#""%{ for c in [@] }${c}%{ endfor }""#,
    r#"format("%s!", @)"#,
    "jsonencode({ k = [@] })",
    "jsondecode(jsonencode([@]))[0]",
    r#"coalesce("", @)"#,
    r#"try(@, "")"#,
    r#"(true ? @ : "")"#,
    r#"lookup(merge({ a = "b" }, { k = @ }), "k", "")"#,
    r#"element(concat(["a"], [@]), 1)"#,
    "one(toset([@]))",
    "sort([@])[0]",
    r#"compact(["", @])[0]"#,
    "[for v in [@] : v][0]",
    "keys({ for v in [@] : v => 1 })[0]",
    "keys(zipmap([@], [1]))[0]",
    "([{ k = @ }][*].k)[0]",
    "md5(@)",
    "base64sha512(@)",
    "base64gzip(@)",
    "strrev(@)",
    "urlencode(@)",
    r#"uuidv5("dns", @)"#,
    r#"textencodebase64(@, "UTF-16LE")"#,
    "yamlencode({ k = [@] })",
    "yamldecode(yamlencode([@]))[0]",
    r#"templatestring("$${v}!", { v = @ })"#,
    r#"formatlist("%[1]q", [@])[0]"#,
    "convert({ k = @ }, object({ k = string, o = optional(number, 1) })).k",
    "keys(transpose({ k = [@] }))[0]",
    "matchkeys([@], [1], [1])[0]",
    "tolist(setproduct(toset([1]), [@]))[0][1]",
    r#"provider::aws::user_agent("a", @, "")"#,
];
/// Ways to make `local.v0` a secret: the text of `source.tf`, and a second file. `@` is the canary.
const SOURCES: &[(&str, (&str, &str))] = &[
    (
        "variable \"x\" {\n  sensitive = true\n  default = \"@\"\n}\nlocals { v0 = var.x }",
        ("b.tf", ""),
    ),
    (
        "variable \"x\" { sensitive = true }\nlocals { v0 = var.x }",
        ("terraform.tfvars", "x = \"@\" # @\n"),
    ),
    (
        "variable \"x\" { ephemeral = true }\nlocals { v0 = var.x.a[0] }",
        ("a.auto.tfvars.json", r#"{"x": {"a": ["@"]}}"#),
    ),
    (
        "variable \"db_password\" {}\nlocals { v0 = var.db_password }",
        ("terraform.tfvars", "db_password = \"@\"\n"),
    ),
    (
        "locals { v0 = sensitive(local.x) }",
        ("b.tf.json", r#"{"locals": {"x": "@"}}"#),
    ),
    ("locals { v0 = sensitive(file(\"key\")) }", ("key", "@")),
    (
        "module \"s\" { source = \"./s\" }\nlocals { v0 = module.s.o }",
        (
            "s/main.tf",
            "output \"o\" {\n  sensitive = true\n  value = \"@\"\n}",
        ),
    ),
    (
        "locals { v0 = \"@\" }",
        (
            "b.tf",
            "resource \"aws_db_instance\" \"d\" { password = local.v0 }",
        ),
    ),
];
const SINKS: &[&str] = &[
    "",
    "resource \"aws_instance\" \"i\" { user_data = @ }",
    "resource \"terraform_data\" \"t\" { input = { a = [@] } }",
    "resource \"aws_security_group\" \"g\" {\n  dynamic \"ingress\" {\n    for_each = [@]\n    content { description = ingress.value }\n  }\n}",
    "resource \"aws_subnet\" \"s\" {\n  for_each = { a = @ }\n  tags = { A = each.value }\n}",
    "output \"o\" {\n  value = @\n  sensitive = true\n}",
];

#[derive(Clone, Copy, Debug)]
enum Passage {
    Local,
    Module,
    Template,
}

#[derive(Clone, Copy, Debug)]
enum Occasion {
    Unapplied,
    Planned,
    InSync,
    NeighbourDrifted,
    SecretDrifted,
}

/// The configuration, and each value that the canary takes on its way.
fn flowing(
    canary: &str,
    source: usize,
    steps: &[(&str, Passage)],
    sink: &str,
) -> (Scenario, Vec<String>) {
    let last = format!("local.v{}", steps.len());
    let (declarations, (file, text)) = SOURCES[source];
    let mut scenario = Scenario::new(&format!(
        "resource \"aws_vpc\" \"main\" {{\n  tags = {{ Name = \"shop\", Extra = {last} }}\n}}\n"
    ))
    .file("sink.tf", &sink.replace('@', &last))
    .file("source.tf", &declarations.replace('@', canary))
    .file(file, &text.replace('@', canary));
    let mut forms = vec![canary.to_owned()];
    for (index, (step, way)) in steps.iter().enumerate() {
        let (before, after) = (format!("local.v{index}"), format!("v{}", index + 1));
        let text = match way {
            Passage::Local => format!("locals {{ {after} = {} }}", step.replace('@', &before)),
            Passage::Module => {
                let body = format!(
                    "variable \"i\" {{ type = list(string) }}\noutput \"o\" {{ value = {} }}",
                    step.replace('@', "var.i[0]")
                );
                scenario = scenario.file(&format!("{after}/main.tf"), &body);
                format!(
                    "module \"{after}\" {{\n  source = \"./{after}\"\n  i = [{before}]\n}}\nlocals {{ {after} = module.{after}.o }}"
                )
            }
            Passage::Template => {
                scenario = scenario.file(
                    &format!("{after}.tftpl"),
                    &format!("${{{}}}", step.replace('@', "i")),
                );
                format!(
                    "locals {{ {after} = templatefile(\"{after}.tftpl\", {{ i = {before} }}) }}"
                )
            }
        };
        scenario = scenario.file(&format!("{after}.tf"), &text);
        let literal = Value::from(&forms[index]).to_report().to_string();
        let value = eval::constant(&hcl::parse_expression(&step.replace('@', &literal)).unwrap());
        forms.push(
            value
                .some_text()
                .unwrap_or_else(|| panic!("{step} is {value}"))
                .to_owned(),
        );
    }
    (scenario, forms)
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn no_output_holds_the_canary_in_any_form(
        canary in "qz[0-9]{2}[jkqx]{8}",
        source in 0..SOURCES.len(),
        steps in prop::collection::vec((select(STEPS), select(&[Passage::Local, Passage::Module, Passage::Template][..])), 0..4),
        sink in select(SINKS),
        moment in select(&[Occasion::Unapplied, Occasion::Planned, Occasion::InSync, Occasion::NeighbourDrifted, Occasion::SecretDrifted][..]),
    ) {
        let (scenario, mut forms) = flowing(&canary, source, &steps, sink);
        let secret = forms[steps.len()].clone();
        let object = |name: &str, extra: &str| json!({ "id": "vpc-0123456789", "tags": { "Name": name, "Extra": extra } });
        let applied = scenario.clone().applied("aws_vpc.main", object("shop", &secret));
        let (scenario, expected) = match moment {
            Occasion::Unapplied => (scenario, None),
            Occasion::Planned => {
                let after = |change: &mut PlannedChange| change.after = value(object("shop", &secret));
                (scenario.planned_with("aws_vpc.main", Action::Create, after), None)
            }
            Occasion::InSync => (applied, Some(vec![])),
            Occasion::NeighbourDrifted => (applied.aws(Kind::Vpc, object("renamed", &secret)), Some(vec!["tags.Name"])),
            Occasion::SecretDrifted => (applied.aws(Kind::Vpc, object("shop", "xjqz-new")), Some(vec!["tags.Extra"])),
        };
        if let Some(expected) = expected {
            let mut found = differing(&scenario);
            found.retain(|path| path == "tags.Name" || path == "tags.Extra");
            prop_assert_eq!(found, expected);
        }
        let all = everything(&scenario);
        prop_assert!(all.contains("(sensitive)") && all.contains("shop"));
        prop_assert!(!matches!(moment, Occasion::NeighbourDrifted) || all.contains(r#""entries":[{"#), "no journal");
        forms.push("xjqz-new".to_owned());
        // Escapes differ by format, so the long runs of letters and digits are looked for too.
        let runs = forms.iter().flat_map(|form| form.split(|c: char| !c.is_alphanumeric()));
        for form in runs.filter(|run| run.len() >= 8).chain(forms.iter().map(String::as_str)) {
            let place = all.find(form).map(|at| all.get(at.saturating_sub(200)..at + form.len()));
            prop_assert_eq!(place, None);
        }
    }
}
