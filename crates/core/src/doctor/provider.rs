//! Whether the stack's provider works, and whether it sees what our readers see.

use std::cell::RefCell;
use std::collections::BTreeMap;

use driftscope_model::inventory::Misses;
use driftscope_model::text::{count, listed};
use driftscope_model::{Inventory, Reader};
use driftscope_terraform::forecast::{Opinion, Sighting};
use driftscope_terraform::{Resource, Stack};

use super::{Check, Standing};
use crate::compare::{Comparer, Row, Status, Verdict};
use crate::resources::claims::Claims;
use crate::resources::{Lookup, has_reader};

const SAMPLE_OF_EACH_TYPE: usize = 3;

/// How much of a stack is read both ways.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// Just enough to see that the provider reads.
    Brief,
    Comparing,
}

fn sample(stack: &Stack, depth: Depth) -> Vec<&Resource> {
    let mut seen: BTreeMap<_, usize> = BTreeMap::new();
    let stored = stack.resources.iter().filter(|it| it.stored.is_some());
    let chosen = stored.filter(|resource| {
        let before = seen.entry(resource.type_name()).or_default();
        *before += 1;
        *before <= SAMPLE_OF_EACH_TYPE && has_reader(resource.type_name())
    });
    match depth {
        Depth::Brief => chosen.take(1).collect(),
        Depth::Comparing => chosen.collect(),
    }
}

/// For a stack whose provider is installed. It reads every type that has no reader, as an audit would.
pub fn provider(
    stacks: &[Stack],
    depth: Depth,
    inventory: &Inventory,
    misses: &RefCell<Misses>,
) -> Vec<Check> {
    let stack = &stacks[0];
    if let Some(why) = stack
        .inputs
        .forecast
        .iter()
        .find_map(|it| it.absence.as_ref())
    {
        return vec![Standing::Fails.of("provider", why)];
    }
    let sample = sample(stack, depth);
    let doubts = sample.iter().map(|resource| (0, resource.label.clone()));
    misses.borrow_mut().doubts.extend(doubts);
    let mut checks = sightings(stack);
    if depth == Depth::Comparing {
        checks.extend(agreement(stacks, &sample, inventory, misses));
    }
    checks
}

fn sightings(stack: &Stack) -> Vec<Check> {
    let mut read = 0;
    let mut failures: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for resource in &stack.resources {
        match resource.opinion.as_ref().map(|opinion| &opinion.sighting) {
            Some(Sighting::Found | Sighting::Gone) => read += 1,
            Some(Sighting::Failed(why)) => failures.entry(why).or_default().push(&resource.label),
            Some(Sighting::Unborn) | None => {}
        }
    }
    let mut checks = Vec::new();
    if read > 0 {
        checks.push(Standing::Works.of("provider", format!("read {}", count(read, "resource"))));
    } else if failures.is_empty() {
        checks.push(Standing::NotTried.of("provider", "there is nothing for it to read"));
    }
    for (why, labels) in failures {
        checks.push(Standing::Fails.of("provider", format!("{}\n{why}", listed(labels))));
    }
    checks
}

fn agreement(
    stacks: &[Stack],
    sample: &[&Resource],
    inventory: &Inventory,
    misses: &RefCell<Misses>,
) -> Vec<Check> {
    let stack = &stacks[0];
    let claims = Claims::new(stacks);
    let comparer = Comparer::new(stack, 0, &claims);
    let mut checks = Vec::new();
    let mut agreed = 0;
    for resource in sample {
        let Some(opinion) = &resource.opinion else {
            continue;
        };
        let Some(as_seen) = as_seen_by(resource, opinion) else {
            continue;
        };
        let reader = Reader {
            inventory,
            scope: &resource.scope,
            misses,
        };
        let ours = comparer.compare(&Lookup {
            stack,
            resource: &as_seen,
            reader,
            deep: true,
        });
        let lines = match (ours.status, opinion.sighting == Sighting::Found) {
            (Status::Missing, true) => vec!["only the provider finds it".to_owned()],
            (Status::InSync | Status::Drifted, false) => {
                vec!["only the reader finds it".to_owned()]
            }
            (Status::Missing | Status::NotChecked | Status::Planned, false) => Vec::new(),
            (Status::InSync | Status::Drifted | Status::NotChecked | Status::Planned, true) => {
                let rows = ours.rows.iter();
                rows.filter_map(|row| disagreement(row, opinion)).collect()
            }
        };
        let label = &resource.label;
        if !lines.is_empty() {
            checks
                .push(Standing::Disagrees.of("compare", format!("{label}\n{}", lines.join("\n"))));
        } else if let Some(gap) = &ours.gap {
            checks.push(Standing::Fails.of("compare", format!("{label}: {gap}")));
        } else {
            agreed += 1;
        }
    }
    let standing = match agreed {
        0 => Standing::NotTried,
        _ => Standing::Works,
    };
    let summary = format!(
        "the readers and the provider agree on {agreed} of {}",
        count(sample.len(), "resource")
    );
    checks.insert(0, standing.of("compare", summary));
    checks
}

/// The resource with no code, and the provider's reading for its state. What has "drifted" from that is a disagreement.
fn as_seen_by(resource: &Resource, opinion: &Opinion) -> Option<Resource> {
    let mut stored = resource.stored.clone()?;
    match opinion.sighting {
        Sighting::Found => stored.attributes = opinion.live.clone(),
        Sighting::Gone => {}
        Sighting::Failed(_) | Sighting::Unborn => return None,
    }
    Some(Resource {
        stored: Some(stored),
        declared: None,
        change: None,
        is_foreseen: false,
        opinion: None,
        ..resource.clone()
    })
}

fn disagreement(row: &Row, opinion: &Opinion) -> Option<String> {
    let is_read = !opinion.unread.iter().any(|name| name == row.attribute());
    let differs = matches!(row.verdict, Verdict::ChangedInAws | Verdict::Moved);
    (is_read && differs).then(|| {
        let (name, ours, theirs) = (row.label(), row.actual(), &row.state);
        format!("{name}: the reader has {ours}, the provider {theirs}")
    })
}

#[cfg(test)]
mod tests {
    use driftscope_model::Kind;
    use serde_json::json;

    use super::*;
    use crate::kit::{Scenario, Seen, value};

    fn volume() -> Scenario {
        let code = "provider \"aws\" { region = \"us-east-1\" }\nresource \"aws_ebs_volume\" \"data\" { size = 10 }";
        let arn = format!("arn:aws:ec2:us-east-1:{}:volume/vol-1", crate::kit::ACCOUNT);
        Scenario::new(code)
            .applied("aws_ebs_volume.data", json!({ "id": "vol-1", "arn": arn }))
            .with_provider()
    }

    /// What did not work.
    fn trouble(scenario: &Scenario) -> Vec<(Standing, String)> {
        let checks = scenario.settle(|estate, misses| {
            provider(&estate.stacks, Depth::Comparing, &estate.inventory, misses)
        });
        let bad = checks
            .into_iter()
            .filter(|it| it.standing > Standing::NotTried);
        bad.map(|check| (check.standing, check.detail)).collect()
    }

    #[test]
    fn drift_that_both_see_is_no_disagreement() {
        let grown = volume().aws(Kind::Volume, json!({ "id": "vol-1", "size": 20 }));
        let line = "aws_ebs_volume.data\nsize: the reader has 20, the provider 10";
        assert_eq!(trouble(&grown), [(Standing::Disagrees, line.to_owned())]);
        let seen = Seen::With(value(json!({ "size": 20 })));
        assert_eq!(trouble(&grown.provider_sees("vol-1", seen)), []);
    }

    #[test]
    fn an_object_that_only_one_finds_is_a_disagreement() {
        let lost = volume().deleted(Kind::Volume, "vol-1");
        assert!(trouble(&lost)[0].1.ends_with("only the provider finds it"));
        assert_eq!(trouble(&lost.provider_sees("vol-1", Seen::Gone)), []);
    }

    #[test]
    fn a_read_that_fails_is_no_agreement() {
        assert_eq!(
            trouble(&volume().denied(Kind::Volume))[0].0,
            Standing::Fails
        );
    }
}
