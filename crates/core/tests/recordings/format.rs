//! Snapshot format 1 keeps its names, and loses nothing.

use std::cell::RefCell;
use std::sync::Arc;

use driftscope_core::ignore::Ignores;
use driftscope_core::snapshot::Snapshot;
use driftscope_core::{Estate, ReadOptions, analysis, resources};
use driftscope_model::object;
use driftscope_terraform::hcl::{Config, Sources};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Environment, Stack};
use driftscope_testkit::{in_project, recording, recording_names};
use flate2::read::GzDecoder;
use serde_json::{Value as Json, json};

use super::open;

fn unpacked(bytes: &[u8]) -> Json {
    serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(bytes))).unwrap()
}

fn rewritten(bytes: &[u8]) -> Json {
    unpacked(&Snapshot::parse(bytes).unwrap().to_bytes().unwrap())
}

fn saved(estate: &Estate) -> Vec<u8> {
    let analysis = analysis::analyse(
        estate,
        &estate.inventory,
        &RefCell::default(),
        &ReadOptions::default(),
    );
    Snapshot::take(estate, &analysis).to_bytes().unwrap()
}

#[test]
fn every_stored_file_is_written_back_as_it_was() {
    let fixture = "tests/fixtures/version-1.snapshot";
    let mut files = vec![(
        fixture.to_owned(),
        std::fs::read(in_project(fixture)).unwrap(),
    )];
    for name in recording_names() {
        let bytes = recording(&name);
        files.push((name, bytes));
    }
    for (name, bytes) in files {
        let mut original = unpacked(&bytes);
        // Some files spell out an added field though it is empty.
        for stack in original["stacks"].as_array_mut().unwrap() {
            let inputs = stack["material"].as_object_mut().unwrap();
            inputs.retain(|field, value| field != "evaluated_outputs" || *value != json!({}));
        }
        assert!(rewritten(&bytes) == original, "{name} has changed");
    }
}

#[test]
fn what_no_recording_holds_keeps_its_names_too() {
    let mut original = unpacked(&recording("sg-swap"));
    let stack = &mut original["stacks"][0];
    stack["material"]["ambient_tags"] =
        json!({ "defaults": { "Owner": "me" }, "ignored_keys": ["a"], "ignored_prefixes": ["b"] });
    let changes = &mut stack["material"]["plan"]["changes"];
    let actions = [
        "no_op",
        "read",
        "create",
        "update",
        "delete",
        "forget",
        "delete_then_create",
        "create_then_delete",
    ];
    let with_action = |action| {
        let mut change = changes[0].clone();
        change["action"] = json!(action);
        change
    };
    *changes = actions.into_iter().map(with_action).collect();
    assert!(rewritten(original.to_string().as_bytes()) == original);
}

#[test]
fn ignore_entries_are_kept() {
    let text = "[[ignore]]\naddress = 'aws_lb.*'\ncode = 'conflict'\nattribute = 'tags'\nreason = 'agreed'\nexpires = 2027-01-31";
    let estate = Estate {
        ignores: vec![Ignores::parse(text).unwrap()],
        ..open("sg-swap")
    };
    assert_eq!(
        rewritten(&saved(&estate))["stacks"][0]["ignores"],
        json!({ "ignore": [{
            "address": "aws_lb.*", "code": "conflict", "attribute": "tags",
            "reason": "agreed", "expires": "2027-01-31",
        }] })
    );
}

#[test]
fn the_tags_of_the_environment_are_those_at_load() {
    let reopened_provider = |variables: &[(&str, &str)]| {
        let sources = Sources::from([(
            "main.tf".to_owned(),
            r#"resource "aws_vpc" "main" {}"#.into(),
        )]);
        let environment: Environment = variables.iter().copied().collect();
        let config = Config::load(&sources);
        let stack = Stack::load(
            StackInputs::default(),
            &sources,
            &environment,
            config,
            &[],
            resources::knows_secrets_of,
        );
        let estate = Estate {
            stacks: Arc::new(vec![stack.unwrap()]),
            ..open("sg-swap")
        };
        let reopened = Snapshot::parse(&saved(&estate)).unwrap().open_as("test");
        reopened.stacks[0].resources[0].provider.clone()
    };
    let tagged = reopened_provider(&[
        ("TF_AWS_DEFAULT_TAGS_Owner", "me"),
        ("TF_AWS_IGNORE_TAGS_KEYS", "Scanned, Seen"),
    ]);
    assert_eq!(tagged.default_tags, object! { "Owner" => "me" });
    assert!(tagged.ignores_tag("Seen"));

    let plain = reopened_provider(&[]);
    assert_eq!(plain.default_tags, object! {});
    assert!(!plain.ignores_tag("Seen"));
}
