use serde_json::json;

use super::*;

pub(crate) fn value(json: serde_json::Value) -> Value {
    serde_json::from_value(json).unwrap()
}

fn database() -> Type {
    let field = |of, role| json!({ "type": of, "role": role });
    let parameter = json!({ "object": {
        "name": field(json!("string"), "argument"),
        "method": field(json!("string"), "chosen"),
        "key": { "type": "string", "role": "argument", "sensitive": true },
    } });
    serde_json::from_value(json!({ "object": {
        "arn": field(json!("string"), "read_only"),
        "size": field(json!("number"), "argument"),
        "zone": field(json!("string"), "chosen"),
        "groups": field(json!({ "set": "string" }), "argument"),
        "layers": field(json!({ "list": "string" }), "argument"),
        "tags": field(json!({ "map": "string" }), "argument"),
        "parameter": field(json!({ "set": parameter }), "block"),
    } }))
    .unwrap()
}

fn conformed(json: serde_json::Value) -> Value {
    database().conform_arguments(&value(json)).unwrap()
}

#[test]
fn arguments_get_every_field_and_its_type() {
    let config = conformed(json!({ "size": "10", "groups": ["b", "a", "b"], "tags": { "n": 1 } }));
    let expected = json!({
        "arn": null, "size": 10, "zone": null, "groups": ["a", "b"], "layers": null,
        "tags": { "n": "1" }, "parameter": [],
    });
    assert_eq!(config, value(expected));
}

#[test]
fn a_wrong_argument_is_named_and_its_value_is_not() {
    let refusal = |json| {
        let error = database().conform_arguments(&value(json)).unwrap_err();
        format!("{error:#}")
    };
    assert_eq!(
        refusal(json!({ "size": "hunter2" })),
        "size: it is not a number"
    );
    assert!(refusal(json!({ "colour": 1 })).ends_with("no argument colour"));
    assert_eq!(
        refusal(json!({ "parameter": [{ "x": 1 }] })),
        "parameter: it has no x"
    );
}

#[test]
fn sets_have_no_order_and_nothing_has_few_spellings() {
    let same = |a, b| database().same(&value(a), &value(b));
    assert!(same(
        json!({ "groups": ["a", "b"] }),
        json!({ "groups": ["b", "a"] })
    ));
    assert!(!same(
        json!({ "layers": ["a", "b"] }),
        json!({ "layers": ["b", "a"] })
    ));
    assert!(same(
        json!({ "zone": "", "layers": [], "tags": {} }),
        json!({})
    ));
    assert!(!same(json!({ "size": 0 }), json!({})));
    assert!(!same(json!({ "tags": { "a": "" } }), json!({ "tags": {} })));
}

#[test]
fn a_proposal_keeps_only_what_aws_chose() {
    let prior = conformed(json!({
        "arn": "arn:x", "size": 5, "zone": "a",
        "parameter": [{ "name": "kept", "method": "now" }, { "name": "gone", "method": "now" }],
    }));
    let config = conformed(json!({ "parameter": [{ "name": "new" }, { "name": "kept" }] }));
    let expected = conformed(json!({
        "arn": "arn:x", "zone": "a",
        "parameter": [{ "name": "kept", "method": "now" }, { "name": "new" }],
    }));
    assert_eq!(database().propose(&prior, &config), expected);
}

#[test]
fn ignore_changes_reaches_one_key_or_all() {
    let prior = conformed(json!({ "size": 5, "tags": { "a": "old", "b": "old" } }));
    let config = conformed(json!({ "size": 6, "tags": { "b": "new", "c": "new" } }));
    let kept = |paths: &[&[&str]]| {
        let path = |steps: &&[&str]| steps.iter().map(|step| step.to_string()).collect();
        let paths: Vec<Path> = paths.iter().map(path).collect();
        keep_ignored(&database(), &paths, &prior, &config)
    };
    let by_key = kept(&[&["tags", "a"], &["tags", "c"]]);
    assert_eq!(by_key["tags"], value(json!({ "a": "old", "b": "new" })));
    assert_eq!(by_key["size"], config["size"]);
    assert_eq!(kept(&[&[]]), prior);
}

#[test]
fn sensitive_paths_go_into_every_block() {
    let object = value(json!({ "parameter": [{ "name": "a" }, { "name": "b", "key": "k" }] }));
    assert_eq!(
        database().sensitive_paths(&object),
        [["parameter", "1", "key"]]
    );
}
