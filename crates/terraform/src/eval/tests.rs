use driftscope_testkit::{json, seeded};
use proptest::prelude::*;

use super::*;
use crate::Stack;
use crate::hcl::parse_expression;
use crate::stack::StackInputs;

fn value_of(text: &str) -> Value {
    constant(&parse_expression(text).unwrap_or_else(|| panic!("cannot parse {text}")))
}

fn stack_of(files: &[(&str, &str)]) -> Stack {
    let sources = files
        .iter()
        .map(|(name, text)| ((*name).to_owned(), (*text).into()))
        .collect();
    Stack::restore(
        StackInputs::default(),
        Stack::parse_sources(sources, &[]),
        &BTreeMap::new(),
    )
}

/// The lab suite has Terraform itself confirm each of these.
#[test]
fn expressions_have_terraforms_values() {
    let table = std::fs::read_to_string(driftscope_testkit::in_project(
        "tests/fixtures/expressions.txt",
    ))
    .unwrap();
    let lines = table.lines();
    let wrong = lines.filter_map(|line| {
        let (expression, expected) = line.rsplit_once("  ==>  ").unwrap();
        let found = value_of(expression);
        (found.to_report() != json(expected).to_report())
            .then(|| format!("{expression} is {found}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn what_cannot_be_known_is_never_guessed() {
    for text in [
        "timestamp()",
        "try(uuid(), 1)",
        "can(uuid())",
        "uuid() == \"a\" ? 1 : 2",
        "length(compact([uuid()]))",
        "1 / 0",
    ] {
        assert!(value_of(text).is_unknown(), "{text} is {}", value_of(text));
    }
}

#[test]
fn no_long_whole_number_is_rounded() {
    for text in [
        "9007199254740991 + 2",
        "sensitive(4294967297) * 4294967297",
        "\"12345678901234567891\" % 10",
        "\"12345678901234567891\" > \"12345678901234567890\"",
        "\"n${tonumber(\"12345678901234567891\")}\"",
        "format(\"%d\", \"1234567890123456789\")",
        "jsonencode(jsondecode(\"[12345678901234567891]\"))",
    ] {
        assert!(value_of(text).is_unknown(), "{text} is {}", value_of(text));
    }
    assert_eq!(
        value_of("9007199254740990 + 1").to_string(),
        "9007199254740991"
    );
}

#[test]
fn computed_strings_are_composed() {
    for text in [
        r#""${"e"}\u0301""#,
        r#"join("", ["e", "\u0301"])"#,
        r#"base64decode("ZcyB")"#,
        r#"keys(jsondecode("{\"e\\u0301\": 1}"))[0]"#,
    ] {
        assert_eq!(value_of(text), "\u{e9}".into(), "{text}");
    }
}

#[test]
fn the_classes_of_a_pattern_are_ascii() {
    assert_eq!(
        value_of(r#"replace("café 1-", "/[\\w\\s]/", "")"#),
        "é-".into()
    );
    assert_eq!(value_of(r#"regex("\\\\w", "a\\w")"#), r"\w".into());
}

#[test]
fn a_fraction_is_read_back_exactly() {
    assert_eq!(json("0.09090909090909091"), value_of("3 / 33"));
}

#[test]
fn modules_counts_defaults_and_dynamic_blocks() {
    let root = r#"module "m" {
                    source   = "./m"
                    for_each = toset(["a"])
                    settings = { name = each.key }
                  }"#;
    let child = r#"variable "settings" { type = object({ name = string, ports = optional(list(number), [80, 443]) }) }
                   resource "t" "r" {
                     count = 2
                     name  = "${var.settings.name}-${count.index}"
                     dynamic "rule" {
                       for_each = var.settings.ports
                       content { port = rule.value }
                     }
                     lifecycle { ignore_changes = [tags["a.b"]] }
                   }"#;
    let stack = stack_of(&[("main.tf", root), ("m/main.tf", child)]);
    let resource = stack.resource(r#"module.m["a"].t.r[1]"#).unwrap();
    assert_eq!(
        *resource.arguments(),
        json(r#"{"name": "a-1", "rule": [{"port": 80}, {"port": 443}]}"#)
    );
    assert!(resource.ignores(&["tags", "a.b"]) && !resource.ignores(&["tags", "a"]));
}

const FUNCTIONS: &str = "abs alltrue anytrue base64decode base64encode basename can ceil chomp chunklist cidrhost cidrnetmask \
    cidrsubnet cidrsubnets coalesce coalescelist compact concat contains distinct element flatten floor format formatlist \
    index join jsondecode jsonencode keys length list lookup map max merge min one pow range regex regexall replace reverse \
    setintersection setproduct setsubtract setunion slice sort split substr sum title tobool tolist tomap tonumber toset \
    tostring trim trimprefix try values zipmap";

fn any_expression() -> impl Strategy<Value = String> {
    let numbers = [
        "0", "1", "-1", "3", "0.5", "33", "129", "1e18", "-1e30", "1e308",
    ];
    let texts = [
        r#""""#,
        r#""é日本""#,
        r#""%s %5.2f %[9]d %""#,
        r#""10.0.0.0/16""#,
        r#""::/0""#,
        r#""/(a/""#,
        r#""/(.)/""#,
    ];
    let leaf = prop::sample::select(
        [
            &numbers[..],
            &texts,
            &["null", "true", "[]", "{}", "uuid()", "v"],
        ]
        .concat(),
    );
    leaf.prop_map(str::to_owned).prop_recursive(3, 16, 4, |inner| {
        let some = || prop::collection::vec(inner.clone(), 0..4).prop_map(|parts| parts.join(", "));
        let forms =
            ["(A + B)", "(A % B)", "(A / B)", "(A < B)", "(A ? B : A)", "(A)[B]", "(A)[*].a", "{ (A) = B }", "\"${A}x${B}\""];
        let forms = [&forms[..], &["[for v in A : B]", "{ for k, v in A : k => B... }"]].concat();
        prop_oneof![
            3 => (prop::sample::select(FUNCTIONS.split_whitespace().collect::<Vec<_>>()), some())
                .prop_map(|(name, arguments)| format!("{name}({arguments})")),
            1 => some().prop_map(|items| format!("[{items}]")),
            1 => (prop::sample::select(forms), inner.clone(), inner.clone())
                .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b)),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(3000))]
    #[test]
    fn any_expression_has_one_value_that_can_be_stored(text in any_expression()) {
        let value = value_of(&text);
        prop_assert_eq!(&value, &value_of(&text));
        prop_assert!(json(&serde_json::to_string(&value).unwrap()).same(&value) || value.has_unknown());
    }
}
