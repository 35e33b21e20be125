//! What counts as the same value.

use driftscope_model::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Equality {
    /// For types whose spellings are known: order and the kinds of blank do not count.
    #[default]
    Loose,
    /// Like `Loose`, where `false` and 0 are values and not blanks.
    Spelled,
    /// For two values that Terraform wrote, where any difference but a refresh's noise is real.
    Exact,
    /// Like `Exact`, for the value under a map's key. There null is a missing key, which "" is not.
    Entry,
}

impl Equality {
    pub fn holds(self, a: &Value, b: &Value) -> bool {
        match self {
            Self::Loose => a.same(b),
            Self::Spelled => spelled_out(a).same(&spelled_out(b)),
            Self::Exact => identical(a, b),
            Self::Entry => identical_entries(present(a), present(b)),
        }
    }
}

/// Keeps `false` and `0` from counting as blank.
pub(super) fn spelled_out(value: &Value) -> Value {
    value
        .scalar()
        .filter(|text| !text.is_empty())
        .map_or_else(|| value.clone(), |text| format!("={text}").into())
}

fn present(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

/// A refresh turns many a null into an empty text or collection.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::List(_) | Value::Set(_) | Value::Map(_) => value.children().next().is_none(),
        Value::Bool(_)
        | Value::Number(_)
        | Value::Unknown(_)
        | Value::Secret(_)
        | Value::Marked(_) => false,
    }
}

/// The order of a list counts, and `false`, 0, "" and a missing key all differ. Null is any empty value.
pub fn identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Null, other) | (other, Value::Null) => is_empty(other),
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| identical(a, b))
        }
        // The evaluator and Terraform need not write a set in the same order.
        (Value::Set(_) | Value::List(_), Value::Set(_) | Value::List(_)) => {
            identical(&sorted(a), &sorted(b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let mut keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
            keys.all(|key| identical_entries(a.get(key), b.get(key)))
        }
        // Terraform converts scalars to a common type, which the evaluator does not track.
        _ => a == b || a.scalar().is_some() && a.scalar() == b.scalar(),
    }
}

fn identical_entries(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => identical(a, b),
        // A newer provider adds its attributes to every block, as null or as an empty collection.
        (Some(only), None) | (None, Some(only)) => is_empty(only) && only.scalar().is_none(),
        (None, None) => true,
    }
}

fn sorted(set: &Value) -> Value {
    let mut members = set.items().to_vec();
    members.sort_by_cached_key(|member| (member.canonical(), member.to_string()));
    members.into()
}
