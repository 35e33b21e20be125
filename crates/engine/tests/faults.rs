//! Each read fails in turn: never a false finding, a false "in sync" or a silent gap.

pub mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use driftscope_core::analysis::analyse;
use driftscope_core::compare::Status;
use driftscope_core::{Analysis, Estate, resources};
use driftscope_engine::{Consulting, Session};
use driftscope_model::{Inventory, Kind};
use support::Scenario;
use support::fake_cloud::ReadFault;
use support::reverting::deep;

/// An audit with no fault, and for each kind that it reads, what it knew just before it first did.
async fn whole_audit(
    scenario: &Scenario,
    loaded: &Session,
) -> (Analysis, BTreeMap<Kind, Inventory>) {
    let mut rounds = Vec::new();
    let compute =
        |estate: &_, inventory: &_, misses: &_| analyse(estate, inventory, misses, &deep());
    let note = |_, known: &Estate, _| {
        rounds.push((
            scenario.cloud.account().reads.len(),
            known.inventory.clone(),
        ))
    };
    let whole = loaded
        .clone()
        .settle(Consulting::Nobody, compute, note)
        .await;
    let mut known_before = BTreeMap::new();
    for (position, kind) in scenario.cloud.account().reads.iter().enumerate() {
        let (_, known) = rounds.iter().rfind(|(made, _)| *made <= position).unwrap();
        known_before.entry(*kind).or_insert_with(|| known.clone());
    }
    (whole, known_before)
}

fn codes(analysis: &Analysis) -> BTreeSet<(&str, &str)> {
    let findings = analysis.findings.iter();
    findings
        .map(|finding| (finding.rule.code, &*finding.address))
        .collect()
}

fn assert_honest(loaded: &Session, whole: &Analysis, fault: ReadFault, partial: &Analysis) {
    let gaps = partial.incomplete.iter().chain(&partial.unchecked);
    let reasons: BTreeSet<_> = gaps
        .map(|gap| &gap.why)
        .chain(&partial.unexamined)
        .collect();
    assert_eq!(reasons, [&fault.message()].into());
    // A stack that declares no ACL reads them only for its paths.
    let has_acl = loaded.estate.stacks[0]
        .of_type("aws_network_acl")
        .next()
        .is_some();
    let is_dispensable = fault.kind.is_optional() || fault.kind == Kind::NetworkAcl && !has_acl;
    assert_eq!(partial.incomplete.is_empty(), is_dispensable, "{fault:?}");
    let invented = &codes(partial) - &codes(whole);
    assert!(invented.is_empty(), "{invented:?}");
    assert!(partial.resources_with(Status::InSync) > 0);
    assert_eq!(partial.entries.len(), whole.entries.len());
    for (entry, truth) in partial.entries.iter().zip(&whole.entries) {
        let address = &entry.address;
        let status = entry.comparison.status;
        assert_eq!(address, &truth.address);
        assert!(
            entry.health.is_none() || entry.health == truth.health,
            "{address}"
        );
        assert!(
            [truth.comparison.status, Status::NotChecked].contains(&status),
            "{address} is {status:?}"
        );
        let is_of_that_kind = entry.resource.is_some_and(|index| {
            let resource = &loaded.estate.stacks[entry.stack].resources[index];
            resources::type_named(resource.type_name())
                .is_some_and(|known| known.kind == fault.kind)
        });
        if is_of_that_kind || entry.comparison.gap != truth.comparison.gap {
            assert!(
                ![Status::InSync, Status::Missing].contains(&status),
                "{address} is {status:?}"
            );
        }
    }
}

/// Above the SDK, a denial, a throttle, an outage and a dropped or hung connection differ only in words and in time.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn fail_each_read(name: &str) {
    let scenario = Scenario::with_plan(name);
    let loaded = scenario.workflow().load().await.unwrap();
    let (whole, known_before) = whole_audit(&scenario, &loaded).await;
    assert!(whole.incomplete.is_empty(), "{:?}", whole.incomplete);
    assert!(known_before.len() > 25);
    for (kind, known) in known_before {
        for after in [Duration::ZERO, Duration::from_secs(12)] {
            let fault = ReadFault { kind, after };
            println!("{name}: {fault:?}");
            scenario.cloud.account().read_fault = Some(fault);
            // The rounds before the first read of the kind are the same with the fault and without it.
            let mut session = loaded.clone();
            session.estate.inventory = known.clone();
            assert_honest(&loaded, &whole, fault, &session.analyse(&deep()).await);
        }
    }
    assert!(scenario.cloud.account().writes.is_empty());
}

#[test]
fn a_fault_on_each_read() {
    std::thread::scope(|threads| {
        for name in ["every-type", "console-changes"] {
            threads.spawn(|| fail_each_read(name));
        }
    });
}
