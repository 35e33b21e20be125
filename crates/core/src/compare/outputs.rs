//! Root outputs. Their config is what state's resources give; their reality, what AWS's would.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftscope_model::{Gap, Value, secrets};
use driftscope_terraform::eval::{Derivation, Origin};
use driftscope_terraform::{Resource, Stack};

use super::{Comparison, Equality, Row, Source, Status, Verdict, identical};

pub struct Output {
    pub name: String,
    pub comparison: Comparison,
    pub origin: Option<Arc<Origin>>,
    /// The indexes of the resources that it reads.
    pub sources: Vec<usize>,
}

/// State, with each attribute that AWS has moved taken from AWS.
pub fn refreshed(resource: &Resource, comparison: &Comparison) -> Value {
    if comparison.source != Source::Reader && comparison.live.attributes.is_map() {
        return comparison.live.attributes.clone();
    }
    let mut attributes = resource.state().clone();
    let rows = comparison.rows.iter();
    let moved = rows.filter(|row| row.path.len() == 1 && row.has_moved());
    for row in moved {
        attributes.set(row.attribute(), row.actual());
    }
    attributes
}

/// The indexes of the resources that an expression reads.
fn sources_of(stack: &Stack, origin: &Origin) -> BTreeSet<usize> {
    let mut sources = BTreeSet::new();
    for origin in origin.all() {
        if let Derivation::Read { resource, .. } = &origin.step {
            sources.extend(stack.indexes_within(resource));
        }
    }
    sources
}

fn is_sensitive(stack: &Stack, name: &str) -> bool {
    let stored = stack.inputs.state.outputs.get(name);
    let declared = stack.config.root.block(&format!("output.{name}"));
    stored.is_some_and(|output| output.sensitive)
        || secrets::is_secret_name(name)
        || declared.is_some_and(|output| output.body.literal("sensitive").is_true())
}

pub fn compare(stack: &Stack, resources: &[Comparison]) -> Vec<Output> {
    let by_state = stack.outputs(|_, resource| resource.state().clone());
    let by_reality = stack.outputs(|index, resource| refreshed(resource, &resources[index]));
    let stored = &stack.inputs.state.outputs;
    // With no HCL, a plan that changes nothing still shows what an output would be after a refresh.
    let is_quiet = !stack.config.exists()
        && stack
            .resources
            .iter()
            .all(|resource| !resource.action().writes());
    let quiet_plan = if is_quiet {
        stack.inputs.plan.as_ref()
    } else {
        None
    };
    let output = |name: &String| {
        let origin = by_state.get(name).map(|(_, origin)| origin.clone());
        let sources = origin
            .as_ref()
            .map(|origin| sources_of(stack, origin))
            .unwrap_or_default();
        let is_sensitive = is_sensitive(stack, name);
        let masked = |value: &Value| {
            if is_sensitive {
                secrets::conceal(value)
            } else {
                stack.secrets.scrub(value)
            }
        };
        let gaps: Vec<_> = sources
            .iter()
            .map(|index| &resources[*index])
            .filter(|source| source.gap.is_some())
            .collect();
        let is_unchecked = gaps.iter().any(|source| source.live.attributes.is_null());
        let planned = quiet_plan
            .and_then(|plan| plan.outputs.get(name))
            .map(|change| &change.after);
        let evaluated = by_reality
            .get(name)
            .map(|(value, _)| value)
            .filter(|value| !is_unchecked && !value.has_unknown());
        let mut row = Row {
            path: vec!["value".to_owned()],
            config: by_state.get(name).map(|(value, _)| masked(value)),
            state: stored
                .get(name)
                .map(|output| masked(&output.value))
                .unwrap_or_default(),
            reality: evaluated
                .or(planned)
                .filter(|value| !value.has_unknown())
                .map(masked),
            equality: Equality::Exact,
            ..Row::default()
        };
        if let Some(evaluated) = stack.inputs.evaluated_outputs.get(name) {
            (row.config, row.reality) = evaluated.clone();
        }
        // A source that was read only in part lends its state to the rest, so it can show drift but not rule it out.
        let partial = gaps.first().and_then(|source| source.gap.clone());
        row.reality = row
            .reality
            .filter(|reality| partial.is_none() || !identical(reality, &row.state));
        let (status, verdict) = match &row.reality {
            Some(reality) if identical(reality, &row.state) => (Status::InSync, Verdict::InSync),
            _ if !stored.contains_key(name) => (Status::Planned, Verdict::NotChecked),
            Some(_) => (Status::Drifted, Verdict::StaleState),
            None => (Status::NotChecked, Verdict::NotChecked),
        };
        row.verdict = verdict;
        let gap = (status == Status::NotChecked).then(|| {
            partial.unwrap_or_else(|| Gap::Failed("its expression cannot be evaluated".to_owned()))
        });
        let comparison = Comparison {
            status,
            rows: vec![row],
            gap,
            ..Comparison::default()
        };
        Output {
            name: name.clone(),
            comparison,
            origin,
            sources: sources.into_iter().collect(),
        }
    };
    by_state
        .keys()
        .chain(stored.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(output)
        .collect()
}
