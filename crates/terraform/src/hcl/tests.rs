//! Each expected value is what `terraform console` gives.

use driftscope_model::Value;
use driftscope_testkit::json;

use super::parse;
use crate::eval::constant;

fn value_in(file: &str, text: &str) -> Value {
    constant(parse(file, text).unwrap().expr("x").unwrap())
}

fn value_of(expression: &str) -> Value {
    value_in("a.tfvars", &format!("x = {expression}\n"))
}

fn refusal(expression: &str) -> String {
    let outcome = parse("a.tfvars", &format!("y = 1\nx = {expression}\n"));
    outcome.map(drop).unwrap_err()
}

#[test]
fn heredocs_lose_only_what_terraform_takes() {
    for (heredoc, expected) in [
        ("<<-E\n    a\n      b\n\n    c\n  E", "a\n  b\n\nc\n"),
        ("<<E\n  a\nE", "  a\n"),
        ("<<-E\n    a\n  \n      \n    c\n  E", "a\n  \n      \nc\n"),
        ("<<-E\n   \n  E", "   \n"),
        ("<<-E\n    a ${1}  y\n  ${2} b\n  E", "  a 1  y\n2 b\n"),
        ("<<-E\n    a\n${1} b\n  E", "    a\n1 b\n"),
        ("<<-E\n  a${1}\nb${2}\n  c\n  E", "  a1\nb2\n  c\n"),
        (
            "<<-E\n    a\n    %{ if true }\n  b\n    %{ endif }  d\n  E",
            "  a\n  \nb\n    d\n",
        ),
        (
            "<<-E\n  %{ for x in [1, 2] }\n    b${x}\n  %{ endfor }\n  E",
            "\n  b1\n\n  b2\n\n",
        ),
        ("<<-E\n  $${a}\n  b %%{ \\n\n  E", "${a}\nb %{ \\n\n"),
        (
            "<<-E\n\t a\n   b\n\u{a0}\u{a0}\u{a0}c\nE",
            "a\n b\n\u{a0}c\n",
        ),
        ("<<-E\n  a\n  E is text\n  E", "a\nE is text\n"),
        ("<<E\nE\ny = <<E\nb\nE", ""),
    ] {
        for ending in ["\n", "\r\n"] {
            let text = format!("x = {heredoc}\n").replace('\n', ending);
            let expected = Value::from(expected.replace('\n', ending));
            assert_eq!(value_in("a.tfvars", &text), expected, "{text:?}");
        }
    }
}

#[test]
fn for_may_end_a_crlf_line() {
    assert_eq!(value_of("[for\r\nn in [1] : n]"), json("[1]"));
}

#[test]
fn literals_are_composed() {
    let expected = json(r#"{"\u00e9": ["\u00e9", "\u00e9"]}"#);
    assert_eq!(
        value_of("{ e\u{301} = [\"e\\u0301\", \"\u{e9}\"] }"),
        expected
    );
    assert_eq!(value_of("<<E\ne\u{301}\nE"), "\u{e9}\n".into());
    let document = r#"{"x": {"e\u0301": ["e\u0301", "\u00e9"]}}"#;
    for file in ["a.tfvars.json", "a.tf.json"] {
        let text = format!(r#"{{"locals": {document}}}"#);
        let body = parse(file, &text).unwrap();
        let found = match body.block("locals") {
            Some(locals) => constant(locals.body.expr("x").unwrap()),
            None => constant(body.expr("locals").unwrap())["x"].clone(),
        };
        assert_eq!(found, expected, "{file}");
    }
}

#[test]
fn a_long_whole_number_keeps_its_digits() {
    for digits in [
        "9007199254740993",
        "-12345678901234567890",
        "123456789012345678901234567890",
    ] {
        let in_json = value_in("a.tfvars.json", &format!(r#"{{"x": {digits}}}"#));
        for found in [value_of(digits), in_json] {
            assert_eq!(found, digits.into(), "{digits}");
        }
    }
    assert_eq!(value_of("9007199254740991").to_string(), "9007199254740991");
}

#[test]
fn long_chains_keep_their_value() {
    let joined = |length: usize, joint: &str, term: &dyn Fn(usize) -> String| {
        value_of(&Vec::from_iter((0..length).map(term)).join(joint))
    };
    for length in [7, 70, 700] {
        for wanted in [0, length / 2, length - 1, length] {
            let is_among = wanted < length;
            let any = joined(length, "||", &|n| format!("{n}=={wanted}"));
            let none = joined(length, " && ", &|n| format!("{n} != {wanted}"));
            assert_eq!((any, none), (is_among.into(), (!is_among).into()));
        }
        let sum = joined(length, " + ", &|_| "1e+1 - 3".to_owned());
        assert_eq!(sum, (7 * length).into());
    }
    let mixed = joined(200, " || ", &|n| format!("{n} + 1 > 150 && {n} < 150"));
    assert_eq!(mixed, false.into());
    let text = "a || ".repeat(100);
    assert_eq!(value_of(&format!("\"{text}\"")), text.into());
}

#[test]
fn places_after_a_long_chain_are_true() {
    let chain = ["a == 1"; 200].join(" || ");
    let text = format!("x = {chain}\ny = \"é\"\n");
    let body = parse("a.tfvars", &text).unwrap();
    let source = |name| &text[body.expr(name).unwrap().span.clone()];
    assert_eq!((source("x"), source("y")), (&*chain, "\"é\""));
    assert_eq!(body.attribute("y").unwrap().place.line, 2);
}

#[test]
fn a_repeated_key_keeps_its_place() {
    let text = "x = {\n  a = 1\n  a = 2\n}\n";
    let body = parse("a.tfvars", text).unwrap();
    let parts = body.expr("x").unwrap().children().into_iter();
    let sources: Vec<_> = parts.map(|part| &text[part.span.clone()]).collect();
    assert_eq!(sources, ["a", "1", "a", "2"]);
}

#[test]
fn each_limit_is_named() {
    let keys = |count| String::from_iter((0..count).map(|n| format!("k{n}=1,")));
    for (expression, words) in [
        (format!("a{}", "[*]".repeat(65)), "steps than the limit"),
        (format!("a{}", ".*".repeat(65)), "steps than the limit"),
        (format!("a{}", ".0".repeat(65)), "steps than the limit"),
        (format!("\"${{a{}}}\"", " .b".repeat(65)), "steps than"),
        (["1"; 2002].join("+"), "in a row than the limit"),
        (["1"; 130].join("/"), "at most 128"),
        (format!("{{{}}}", keys(20_002)), "keys than the limit"),
    ] {
        let why = refusal(&expression);
        assert!(why.starts_with("line 2") && why.contains(words), "{why}");
    }
    assert!(value_of(&format!("[1]{}", "[*]".repeat(64))).is_list());
    assert_eq!(value_of(&format!("{{{}}}", keys(200))).entries().len(), 200);
}
