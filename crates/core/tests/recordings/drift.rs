//! A refresh's check on real plans: what the provider rewrites by itself must not stop it.

use std::cell::RefCell;
use std::sync::Arc;

use driftscope_core::fix::{self, Operation};
use driftscope_core::{ReadOptions, analysis};
use driftscope_testkit::recording_names;

use super::open;

/// The drift in the recording's plan that a refresh of everything, previewed without that plan, does not list.
fn unlisted(name: &str) -> Vec<String> {
    let mut snapshot = open(name).snapshot.as_deref().unwrap().clone();
    let Some(plan) = snapshot.stacks[0].inputs.plan.take() else {
        return Vec::new();
    };
    let estate = Arc::new(snapshot).open();
    let (misses, options) = (RefCell::default(), ReadOptions::default());
    analysis::with_findings(
        &estate,
        &estate.inventory,
        &misses,
        &options,
        0,
        |context, _| {
            let all = context.stack.resources.iter();
            let all: Vec<_> = all.map(|resource| resource.label.clone()).collect();
            let mut draft = fix::Draft::new(context);
            fix::refresh::draft(&mut draft, &all);
            let Operation::Terraform(stage) = &draft.steps[0].action else {
                panic!("{:?}", draft.steps);
            };
            stage.unlisted_drift(&plan)
        },
    )
}

#[test]
fn noise_and_echoes_are_no_unlisted_drift() {
    let mut found = Vec::new();
    for name in recording_names() {
        found.extend(
            unlisted(&name)
                .into_iter()
                .map(|drift| format!("{name}: {drift}")),
        );
    }
    let expected = [
        // The provider takes a rule for gone as soon as one of its ranges is.
        "collisions: aws_security_group_rule.half_removed is gone",
        // The emulator gives it the root disk as one more.
        "rare-traps: aws_instance.detached_from (ebs_block_device)",
    ];
    assert_eq!(found, expected);
}
