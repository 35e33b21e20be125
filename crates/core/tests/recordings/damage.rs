//! Fuzzes each reader with damaged copies of real files, and everything behind it with what it accepts.
//! `PROPTEST_CASES` makes the run longer.

use std::cell::RefCell;
use std::io::Read;
use std::sync::{Arc, LazyLock};

use driftscope_core::fix::journal::Journal;
use driftscope_core::report::{Format, preview};
use driftscope_core::snapshot::Snapshot;
use driftscope_core::{Estate, ReadOptions, analysis, fix, resources};
use driftscope_terraform::hcl::{Config, Sources};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Environment, Plan, Stack, State};
use driftscope_testkit::{in_project, recording, seeded};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value as Json;

use super::mutation::damage;
use super::{open, render};

const SCENARIOS: [&str; 6] = [
    "sg-swap",
    "renames",
    "target-group-cascade",
    "collisions",
    "combined",
    "legacy-state",
];
/// The last has no plan.
const PLANNED: usize = SCENARIOS.len() - 1;
static ESTATES: LazyLock<[Estate; 6]> = LazyLock::new(|| SCENARIOS.map(open));

fn recorded(which: usize, file: &str) -> Vec<u8> {
    let scenario = SCENARIOS[which];
    let path = format!("tests/lab/scenarios/{scenario}/recorded/workspace/{file}");
    std::fs::read(in_project(&path)).unwrap()
}

fn original(which: usize) -> &'static Stack {
    &ESTATES[which].stacks[0]
}

/// The scenario's account, with a stack loaded from these.
fn loaded(which: usize, inputs: StackInputs, sources: &Sources) -> Estate {
    let stack = Stack::load(
        inputs,
        sources,
        &Environment::default(),
        Config::load(sources),
        &[],
        resources::knows_secrets_of,
    );
    Estate {
        stacks: Arc::new(vec![stack.unwrap()]),
        ..ESTATES[which].clone()
    }
}

/// Diagnoses, plans fixes and reports. Gives how many resources the report has.
fn exercise(estate: &Estate) -> usize {
    let misses = RefCell::default();
    let options = ReadOptions::default();
    let analysis = analysis::analyse(estate, &estate.inventory, &misses, &options);
    analysis::with_findings(
        estate,
        &estate.inventory,
        &misses,
        &options,
        0,
        |context, findings| {
            let offered = findings.iter().flat_map(|finding| {
                let offers = finding.fixes.iter();
                offers.map(move |offer| fix::plan(context, finding, &offer.remedy))
            });
            for fix in offered
                .chain([fix::migrate::plan(context, findings)])
                .flatten()
            {
                assert!(!preview::text(&fix.title, &fix.steps, &fix.notes).is_empty());
            }
        },
    );
    assert!(!render(estate, &analysis, Format::Text).is_empty());
    assert_eq!(
        Snapshot::take(estate, &analysis).stacks.len(),
        estate.stacks.len()
    );
    let report: Json = serde_json::from_str(&render(estate, &analysis, Format::Json)).unwrap();
    report["resources"].as_array().unwrap().len()
}

fn stored(stack: &Stack) -> usize {
    let resources = stack.resources.iter();
    resources
        .filter(|resource| resource.stored.is_some())
        .count()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn hcl_never_costs_a_stored_resource(which in 0..SCENARIOS.len(), file: Index, damage in damage(6)) {
        let mut sources = original(which).config.sources.clone();
        let files: Vec<_> = sources.keys().filter(|file| file.ends_with(".tf")).cloned().collect();
        let text = sources.get_mut(file.get(&files)).unwrap();
        *text = String::from_utf8_lossy(&damage.of_hcl(text)).into();
        let estate = loaded(which, original(which).inputs.clone(), &sources);
        prop_assert_eq!(stored(&estate.stacks[0]), stored(original(which)));
        prop_assert!(exercise(&estate) >= stored(original(which)));
    }

    #[test]
    fn state_is_refused_or_reported(which in 0..SCENARIOS.len(), damage in damage(12)) {
        if let Ok(state) = State::parse(&damage.of_json(&recorded(which, "terraform.tfstate"))) {
            let inputs = StackInputs { state, ..original(which).inputs.clone() };
            let estate = loaded(which, inputs, &original(which).config.sources);
            prop_assert!(exercise(&estate) >= stored(&estate.stacks[0]));
        }
    }

    #[test]
    fn plan_is_refused_or_reported(which in 0..PLANNED, damage in damage(24)) {
        if let Ok(plan) = Plan::parse(&damage.of_json(&recorded(which, "plan.json"))) {
            let inputs = StackInputs { plan: Some(plan), ..original(which).inputs.clone() };
            let estate = loaded(which, inputs, &original(which).config.sources);
            prop_assert!(exercise(&estate) >= stored(&estate.stacks[0]));
        }
    }

    #[test]
    fn snapshot_is_refused_or_reported(which in 0..SCENARIOS.len(), damage in damage(5)) {
        let packed = recording(SCENARIOS[which]);
        let mut plain = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
        let repacked = damage.of_bytes(packed.clone());
        let files = [damage.of_json(&plain), repacked];
        for snapshot in files.iter().filter(|file| **file != packed).flat_map(|file| Snapshot::parse(file)) {
            let estate = Arc::new(snapshot).open();
            prop_assert!(exercise(&estate) >= stored(&estate.stacks[0]));
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn journal_is_refused_or_saved_again(damage in damage(3)) {
        let bytes = std::fs::read(in_project("tests/fixtures/version-1.journal.json")).unwrap();
        if let Ok(journal) = Journal::parse(&damage.of_json(&bytes)) {
            let steps: Vec<_> = journal.entries.iter().map(|entry| entry.step.clone()).collect();
            prop_assert!(!preview::text(&journal.title, &steps, &journal.notes).is_empty());
            prop_assert!(journal.undoable().into_iter().chain(journal.next()).all(|index| index < steps.len()));
            prop_assert_eq!(journal.what_stays().is_some(), journal.barrier().is_some());
            let saved = serde_json::to_vec(&journal).unwrap();
            prop_assert_eq!(serde_json::to_vec(&Journal::parse(&saved).unwrap()).unwrap(), saved);
        }
    }
}
