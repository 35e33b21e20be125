//! Tells a value that only the apply can know from one that could not be evaluated here.
//!
//! A provider takes any unknown for a change, so it must be shown only the first sort.

use std::collections::BTreeSet;

use driftscope_model::{Address, Value, address};

use crate::eval::{Declared, Derivation, Origin, is_known_at_apply};
use crate::schema::Type;

/// Whether Terraform's own plan would not know the argument either. `deferred` holds data sources.
fn awaits_apply(origin: &Origin, deferred: &BTreeSet<String>) -> bool {
    let is_awaited = |part: &Origin| match &part.step {
        Derivation::Call(name) => is_known_at_apply(name),
        Derivation::Read { resource, .. } => {
            Address::parse(resource).is_some_and(|read| !read.is_data)
                || deferred.iter().any(|it| address::is_within(it, resource))
        }
        _ => false,
    };
    let mut awaits = false;
    for part in origin.all().into_iter().filter(|part| part.unknown) {
        let below = part.all();
        if below[1..].iter().any(|inner| inner.unknown) {
            continue;
        }
        // An object that is yet to be created is known as a whole, and unknown in the field that is taken from it.
        let is_field_of_object = |inner: &&Origin| {
            matches!(
                inner.step,
                Derivation::Read {
                    attribute: None,
                    ..
                }
            ) && is_awaited(inner)
        };
        let is_call = matches!(part.step, Derivation::Call(_));
        if !is_awaited(part) && (is_call || !below.iter().any(is_field_of_object)) {
            return false;
        }
        awaits = true;
    }
    awaits
}

/// The arguments that hold an unknown which a plan would know.
pub(super) fn unevaluated<'a>(
    declared: &'a Declared,
    deferred: &BTreeSet<String>,
) -> Vec<&'a String> {
    let is_awaited = |name: &String| {
        let origin = declared.origins.get(name);
        origin.is_some_and(|origin| awaits_apply(origin, deferred))
    };
    let arguments = declared.arguments.entries().iter();
    arguments
        .filter(|(name, value)| value.has_unknown() && !is_awaited(name))
        .map(|(name, _)| name)
        .collect()
}

/// The arguments in the provider's shape. Where one could not be evaluated, state's value stands in for it.
pub(super) fn config_of(
    declared: &Declared,
    of: &Type,
    state: &Value,
    deferred: &BTreeSet<String>,
) -> anyhow::Result<Value> {
    let mut arguments = declared.arguments.clone();
    if state.is_map() {
        for name in unevaluated(declared, deferred) {
            if let Some(field) = of.fields().get(name) {
                arguments.set(name, field.of.as_written(&state[name.as_str()]));
            }
        }
    }
    of.conform_arguments(&arguments)
}
