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

#[test]
fn what_cannot_be_known_is_never_guessed() {
    for text in [
        "timestamp()",
        "try(uuid(), 1)",
        "can(uuid())",
        "uuid() == \"a\" ? 1 : 2",
        "length(compact([uuid()]))",
        "plantimestamp()",
        "bcrypt(\"a\")",
        "no_such_function(1)",
        "try(file(\"not at hand\"), 1)",
        "fileexists(\"not at hand\")",
        "try(yamldecode(\"a: b: c\"), {})",
        "length(toset([uuid(), uuid()]))",
        "contains([uuid()], \"a\")",
        "flatten([uuid()])",
        "[for name in [\"a\"] : name if name != uuid()]",
    ] {
        assert!(value_of(text).is_unknown(), "{text} is {}", value_of(text));
    }
}

#[test]
fn an_unknown_member_leaves_the_rest_known() {
    for (text, expected) in [
        (
            "merge({ a = uuid() }, { b = 1 })",
            "{a = (unknown: not evaluated), b = 1}",
        ),
        ("length(sort([uuid(), \"a\"]))", "2"),
        ("contains([uuid(), \"a\"], \"a\")", "true"),
        ("formatlist(\"%s!\", [uuid(), 1])[1]", "1!"),
        ("uuid() == \"a\" && false", "false"),
    ] {
        assert_eq!(value_of(text).to_string(), expected, "{text}");
    }
}

#[test]
fn a_number_that_a_float_would_round_leaves_as_text() {
    assert_eq!(value_of("9007199254740991 + 2"), "9007199254740993".into());
    assert_eq!(value_of("9007199254740990 + 1"), json("9007199254740991"));
    assert_eq!(value_of("0.1 + 0.2"), json("0.3"));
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
fn a_long_fraction_is_the_float_that_a_provider_makes_of_it() {
    assert!(value_of("3 / 33").same(&json("0.09090909090909091")));
    assert!(!value_of("3 / 33").same(&json("0.0909090909090909")));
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

fn limits_passed_by(expression: &str) -> Vec<Limit> {
    let mut constants = Constants::default();
    let value = constants.value(&parse_expression(expression).unwrap());
    assert!(value.has_unknown(), "{expression}");
    constants.passed().into_iter().collect()
}

#[test]
fn a_function_that_passes_a_limit_names_it() {
    let aliases = (1..30).map(|n| format!("- &a{n} [*a{0}, *a{0}]\\n", n - 1));
    let aliases = format!(
        "yamldecode(\"- &a0 {}\\n{}\")",
        "x".repeat(100_000),
        String::from_iter(aliases)
    );
    for (expression, limit) in [
        ("format(\"%999999999999s\", 1)", Limit::Value),
        ("format(\"%.999999999999f\", 1)", Limit::Value),
        ("indent(1e12, \"a\")", Limit::Value),
        ("join(format(\"%99999s\", 1), range(1000))", Limit::Value),
        (
            "replace(format(\"%9999s\", 1), \"\", format(\"%9999s\", 1))",
            Limit::Value,
        ),
        (&aliases, Limit::Value),
        (
            "setproduct(range(1000), range(1000), range(1000))",
            Limit::Members,
        ),
        ("1e300 * 1e300 * 1e300 * 1e300 * 1e300", Limit::Number),
        ("tonumber(\"1e999999999\")", Limit::Number),
        ("base64gzip(format(\"%70000s\", 1))", Limit::Gzip),
        ("regex(\"((a{100}){100}){100}\", \"a\")", Limit::Pattern),
    ] {
        assert_eq!(limits_passed_by(expression), [limit], "{expression:.80}");
    }
}

#[test]
fn variable_files_share_one_budget_and_name_its_limit() {
    let large = "[for a in [[1, 1, 1, 1]] : ".to_owned()
        + &"[for a in [[a, a, a, a]] : ".repeat(12)
        + "a"
        + &"]".repeat(13);
    let sources: crate::hcl::Sources = [
        ("main.tf", "variable \"a\" {}\nvariable \"b\" {}".to_owned()),
        ("terraform.tfvars", format!("a = {large}\nb = 1")),
    ]
    .map(|(name, text)| (name.to_owned(), Arc::from(text)))
    .into();
    let config = Config::load(&sources);
    let stack = Stack::load(
        StackInputs::default(),
        &sources,
        &Default::default(),
        config,
        &[],
        |_| true,
    )
    .unwrap();
    let values = &stack.inputs.variables.values;
    assert!(values["a"].is_unknown() && values["b"] == 1.into());
    assert!(
        stack
            .inputs
            .notices
            .concat()
            .contains("past the limit of 64 MiB")
    );
}

#[test]
fn a_stack_that_passes_a_limit_names_it() {
    let sources: crate::hcl::Sources = [(
        "main.tf".to_owned(),
        "resource \"t\" \"r\" { count = 100001 }".into(),
    )]
    .into();
    let stack = Stack::load(
        StackInputs::default(),
        &sources,
        &Default::default(),
        Config::load(&sources),
        &[],
        |_| true,
    );
    assert_eq!(
        stack.unwrap().inputs.notices,
        [
            "The configuration is past the limit of 100,000 instances of one block; what lies beyond it is unknown."
        ]
    );
}

#[test]
fn json_has_plain_defaults_any_local_and_nested_dynamic_blocks() {
    let stack = stack_of(&[(
        "main.tf.json",
        r#"{
        "variable": {"v": {"type": "list(string)", "default": ["${x}", 12345678901234567891]}},
        "locals": {"backend": {"port": 80}},
        "resource": {"t": {"r": {
            "names": "${var.v}",
            "outer": [{"dynamic": {"rule": {"for_each": "${local.backend}", "content": {"port": "${rule.value}"}}}}]
        }}}
    }"#,
    )]);
    assert_eq!(
        *stack.resource("t.r").unwrap().arguments(),
        json(r#"{"names": ["${x}", "12345678901234567891"], "outer": [{"rule": [{"port": 80}]}]}"#)
    );
}

#[test]
fn a_tofu_file_hides_its_twin_and_an_override_comes_last() {
    let stack = stack_of(&[
        (
            "a_override.tf.json",
            r#"{"variable": {"v": {"default": "2"}}, "locals": {"l": "late"}}"#,
        ),
        ("main.tf", r#"resource "t" "hidden" {}"#),
        (
            "main.tofu",
            "variable \"v\" {\ntype = number\ndefault = 1\n}\nlocals { l = 1 }\nresource \"t\" \"r\" { a = [var.v, local.l] }",
        ),
    ]);
    assert_eq!(stack.resources.len(), 1);
    assert_eq!(
        *stack.resources[0].arguments(),
        json(r#"{"a": [2, "late"]}"#)
    );
}

const FUNCTIONS: &str = "abs alltrue anytrue base64decode base64encode basename can ceil chomp chunklist cidrhost cidrnetmask \
    cidrsubnet cidrsubnets coalesce coalescelist compact concat contains distinct element flatten floor format formatlist \
    index join jsondecode jsonencode keys length list lookup map max merge min one pow range regex regexall replace reverse \
    setintersection setproduct setsubtract setunion slice sort split substr sum title tobool tolist tomap tonumber toset \
    tostring trim trimprefix try values zipmap base64gzip cidrcontains csvdecode formatdate indent log matchkeys parseint \
    signum strrev templatestring timeadd transpose urldecode yamldecode yamlencode";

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
