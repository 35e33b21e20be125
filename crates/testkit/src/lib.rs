//! What the tests of every crate share.

use std::path::PathBuf;

use driftscope_model::Value;
use proptest::prelude::*;

/// Found from the working directory. A path fixed at compile time may, in a shared target folder, be another checkout's.
pub fn in_project(path: &str) -> PathBuf {
    let here = std::env::current_dir().unwrap();
    here.ancestors()
        .find(|folder| folder.join("Cargo.lock").exists())
        .unwrap()
        .join(path)
}

/// The demo's recordings, and those that only tests use.
const RECORDING_FOLDERS: [&str; 2] = ["assets/demo", "tests/recordings"];

pub fn recording_names() -> Vec<String> {
    let files = RECORDING_FOLDERS
        .iter()
        .flat_map(|folder| std::fs::read_dir(in_project(folder)).unwrap());
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names
        .filter_map(|name| name.strip_suffix(".snapshot").map(str::to_owned))
        .collect();
    names.sort();
    names
}

/// The bytes of a recording's snapshot.
pub fn recording(name: &str) -> Vec<u8> {
    let read = |folder: &&str| std::fs::read(in_project(&format!("{folder}/{name}.snapshot"))).ok();
    RECORDING_FOLDERS
        .iter()
        .find_map(read)
        .unwrap_or_else(|| panic!("there is no recording {name}"))
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

pub fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-3..70i64).prop_map(Value::from),
        "[a-c0-9./%-]{0,6}".prop_map(Value::from),
        Just(Value::unknown("x")),
        Just(Value::Secret("(sensitive 0)".into())),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..4).prop_map(Value::from),
        ]
    })
}

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok())
        .unwrap_or(cases);
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
