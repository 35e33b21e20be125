//! Fuzzes the readers with damaged copies of real files, and everything behind them with what they accept.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use driftscope_core::report::Format;
use driftscope_core::{Estate, ReadOptions, analysis};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::{Plan, Stack, State};
use driftscope_testkit::seeded;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value as Json, json};

use super::{open, render};

const SCENARIOS: [&str; 6] = [
    "sg-swap",
    "renames",
    "legacy-state",
    "target-group-cascade",
    "collisions",
    "combined",
];
static ESTATES: LazyLock<[Estate; 6]> = LazyLock::new(|| SCENARIOS.map(open));

fn recorded(scenario: &str, file: &str) -> Option<Json> {
    let path = format!("tests/lab/scenarios/{scenario}/recorded/workspace/{file}");
    Some(
        serde_json::from_slice(&std::fs::read(driftscope_testkit::in_project(&path)).ok()?)
            .unwrap(),
    )
}

/// Follows the picks down the document, and puts something else there.
fn damage(node: &mut Json, picks: &[Index], kind: &Index) {
    match (node, picks) {
        (Json::Array(items), [pick, rest @ ..]) if !items.is_empty() => {
            damage(pick.get_mut(items), rest, kind)
        }
        (Json::Object(map), [pick, rest @ ..]) if !map.is_empty() => {
            // Most of what matters is in the heaviest branch.
            let weighted: Vec<_> = map
                .iter()
                .flat_map(|(key, child)| vec![key; 1 + child.to_string().len() / 50])
                .collect();
            let key = (*pick.get(&weighted)).clone();
            damage(&mut map[&key], rest, kind);
        }
        (node, _) => {
            *node = kind
                .get(
                    json!([null, "", -1, 1e300, [], {}, [null, [1]], "é[\"."])
                        .as_array()
                        .unwrap(),
                )
                .clone()
        }
    }
}

fn exercise(
    base: &Estate,
    inputs: StackInputs,
    sources: driftscope_terraform::hcl::config::Sources,
) -> String {
    let stack = Stack::restore(inputs, Stack::parse_sources(sources, &[]), &BTreeMap::new());
    let estate = Estate {
        stacks: Arc::new(vec![stack]),
        ..base.clone()
    };
    let misses = RefCell::default();
    let read_options = ReadOptions::default();
    let analysis = analysis::analyse(&estate, &estate.inventory, &misses, &read_options);
    drop(analysis::with_findings(
        &estate,
        &estate.inventory,
        &misses,
        &read_options,
        0,
        driftscope_core::fix::migrate::plan,
    ));
    render(&estate, &analysis, Format::Json)
}

proptest! {
    #![proptest_config(seeded(100))]
    #[test]
    fn damaged_state_and_plans_are_refused_or_reported(
        which in 0..SCENARIOS.len(),
        damages in prop::collection::vec((any::<bool>(), prop::collection::vec(any::<Index>(), 4..9), any::<Index>()), 1..12),
    ) {
        let mut state = recorded(SCENARIOS[which], "terraform.tfstate").unwrap();
        let mut plan = recorded(SCENARIOS[which], "plan.json");
        for (in_plan, picks, kind) in &damages {
            match &mut plan {
                Some(plan) if *in_plan => damage(&mut plan["resource_changes"], picks, kind),
                _ => damage(&mut state, picks, kind),
            }
        }
        if let Ok(state) = State::parse(state.to_string().as_bytes()) {
            let plan = plan.and_then(|plan| Plan::parse(plan.to_string().as_bytes()).ok());
            let stack = &ESTATES[which].stacks[0];
            let inputs = StackInputs { state, plan, ..stack.inputs.clone() };
            let report = exercise(&ESTATES[which], inputs, stack.config.sources.clone());
            prop_assert!(serde_json::from_str::<Json>(&report).unwrap()["resources"].is_array());
        }
    }

    #[test]
    fn damaged_hcl_never_costs_a_stored_resource(
        which in 0..SCENARIOS.len(),
        damages in prop::collection::vec(any::<(Index, Index, Index)>(), 1..4),
    ) {
        let stack = &ESTATES[which].stacks[0];
        let mut sources = stack.config.sources.clone();
        let words = regex::Regex::new(r#""[^"\n]*"|[\w.]+"#).unwrap();
        let files: Vec<_> = sources.keys().filter(|file| file.ends_with(".tf")).cloned().collect();
        for (file, word, other) in &damages {
            let text = sources.get_mut(file.get(&files)).unwrap();
            let found: Vec<_> = words.find_iter(text).collect();
            let odd = ["null", "[]", "{}", "\"é\"", "count", "for_each", "dynamic", "lifecycle", "(1)", "\"${x}\"", ""];
            let replacements: Vec<_> = found.iter().step_by(4).map(|word| word.as_str()).chain(odd).collect();
            let word = word.get(&found);
            *text = format!("{}{}{}", &text[..word.start()], other.get(&replacements), &text[word.end()..]).into();
        }
        let report = exercise(&ESTATES[which], stack.inputs.clone(), sources);
        for resource in stack.resources.iter().filter(|resource| resource.stored.is_some()) {
            prop_assert!(report.contains(resource.id()));
        }
    }
}
