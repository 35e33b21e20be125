//! Each read fails in turn: never a false finding, a false "in sync" or a silent gap.

pub mod support;

use std::collections::BTreeSet;
use std::time::Duration;

use driftscope_core::compare::Status;
use driftscope_core::{Analysis, ReadOptions, resources};
use driftscope_engine::Session;
use support::Scenario;
use support::fake_cloud::ReadFault;

async fn audit(loaded: &Session) -> Analysis {
    let deep = ReadOptions {
        deep: true,
        ..ReadOptions::default()
    };
    loaded.clone().analyse(&deep).await
}

fn codes(analysis: &Analysis) -> BTreeSet<(&str, &str)> {
    let findings = analysis.findings.iter();
    findings
        .map(|finding| (finding.rule.code, &*finding.address))
        .collect()
}

fn assert_honest(loaded: &Session, whole: &Analysis, fault: ReadFault, partial: &Analysis) {
    let reasons: BTreeSet<_> = partial
        .incomplete
        .iter()
        .map(|gap| gap.why.clone())
        .collect();
    assert_eq!(reasons, [fault.message()].into());
    let invented = &codes(partial) - &codes(whole);
    assert!(invented.is_empty(), "{invented:?}");
    assert!(partial.resources_with(Status::InSync) > 0);
    assert_eq!(partial.entries.len(), whole.entries.len());
    for (entry, truth) in partial.entries.iter().zip(&whole.entries) {
        let address = &entry.address;
        let status = entry.comparison.status;
        assert_eq!(address, &truth.address);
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
    let whole = audit(&loaded).await;
    assert!(whole.incomplete.is_empty(), "{:?}", whole.incomplete);
    let kinds: BTreeSet<_> = scenario.cloud.account().reads.iter().copied().collect();
    assert!(kinds.len() > 25);
    for kind in kinds {
        for after in [Duration::ZERO, Duration::from_secs(12)] {
            let fault = ReadFault { kind, after };
            println!("{name}: {fault:?}");
            scenario.cloud.account().read_fault = Some(fault);
            assert_honest(&loaded, &whole, fault, &audit(&loaded).await);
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
