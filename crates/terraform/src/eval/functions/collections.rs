//! Functions on lists, sets and maps.

use std::collections::BTreeSet;

use driftscope_model::{Map, Value};

use super::{Computed, MOST_MEMBERS, is_planned, known, valid};
use crate::eval::Invalid;
use crate::eval::expression::{is_opaque, member};
use crate::eval::types::set_of;

/// The members of a list or a set.
fn items(value: &Value) -> Option<&[Value]> {
    value.is_list().then(|| value.items())
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && *value != "".into()
}

/// A text that is equal for equal values, which have no order of their own.
fn identity(value: &Value) -> String {
    format!("{value:?}")
}

pub fn coalesce(values: &[Value]) -> Computed {
    valid(values.iter().find(|value| is_filled(value)))
}

pub fn coalesce_list(lists: &[Value]) -> Computed {
    valid(
        lists
            .iter()
            .find(|list| is_opaque(list) || !list.items().is_empty()),
    )
}

pub fn element(list: &Value, index: &Value) -> Computed {
    let items = items(list)?;
    if is_opaque(index) {
        return None;
    }
    let wrapped = index
        .int()
        .and_then(|index| index.checked_rem_euclid(items.len() as i64));
    valid(wrapped.map(|index| &items[index as usize]))
}

pub fn lookup(arguments: &[Value]) -> Computed {
    match arguments {
        [Value::Null, ..] => Some(Err(Invalid)),
        [map, key] => Some(member(map, key)),
        [map, key, default] => known(member(map, key).unwrap_or_else(|Invalid| default.clone())),
        _ => None,
    }
}

pub fn one(list: &Value) -> Computed {
    match items(list)? {
        [] => known(Value::Null),
        [only] => known(only),
        _ => None,
    }
}

pub fn length(value: &Value) -> Computed {
    match value {
        Value::Null => Some(Err(Invalid)),
        Value::List(items) | Value::Set(items) => known(items.len()),
        Value::Map(map) if !is_planned(value) => known(map.len()),
        _ => known(value.scalar()?.chars().count()),
    }
}

pub fn chunks(list: &Value, size: &Value) -> Computed {
    let size = size.int().filter(|size| *size > 0)?;
    let chunks = list.items().chunks(size as usize).map(Value::from_iter);
    known(Value::from_iter(chunks))
}

fn members_of_all(lists: &[Value]) -> Option<Vec<Value>> {
    let mut members = Vec::new();
    for list in lists {
        members.extend_from_slice(items(list)?);
    }
    Some(members)
}

pub fn concat(lists: &[Value]) -> Computed {
    known(members_of_all(lists)?)
}

pub fn union(sets: &[Value]) -> Computed {
    known(set_of(members_of_all(sets)?))
}

pub fn flatten(items: &[Value]) -> Value {
    fn collect(items: &[Value], into: &mut Vec<Value>) {
        for item in items {
            if item.is_list() {
                collect(item.items(), into);
            } else {
                into.push(item.clone());
            }
        }
    }
    let mut flat = Vec::new();
    collect(items, &mut flat);
    // An unknown member may be a list itself, unless it is plainly an id.
    let may_be_list = |item: &Value| match item {
        Value::Unknown(text) => !text.ends_with(".id") && !text.ends_with(".arn"),
        _ => false,
    };
    if flat.iter().any(may_be_list) {
        Value::unknown("")
    } else {
        flat.into()
    }
}

pub fn keys(map: &Value) -> Computed {
    let Value::Map(map) = map else { return None };
    known(Value::from_iter(map.keys()))
}

pub fn values(map: &Value) -> Computed {
    let Value::Map(map) = map else { return None };
    known(Value::from_iter(map.values()))
}

pub fn merge(maps: &[Value]) -> Computed {
    let mut merged = Map::new();
    for map in maps {
        merged.extend(to_map(map)?.ok()?.entries().clone());
    }
    known(merged)
}

pub fn product(lists: &[Value]) -> Computed {
    let mut size = lists.len();
    for list in lists {
        size = size.checked_mul(items(list)?.len().max(1))?;
    }
    if size > MOST_MEMBERS {
        return None;
    }
    let mut rows: Vec<Vec<Value>> = vec![Vec::new()];
    for list in lists {
        let mut longer = Vec::new();
        for row in &rows {
            for item in list.items() {
                longer.push([&row[..], std::slice::from_ref(item)].concat());
            }
        }
        rows = longer;
    }
    known(Value::from_iter(rows))
}

pub fn slice(list: &Value, start: &Value, end: &Value) -> Computed {
    let start = usize::try_from(start.int()?).ok()?;
    let end = usize::try_from(end.int()?).ok()?;
    valid(list.items().get(start..end).map(Value::from_iter))
}

/// One unknown member could stand anywhere, so it leaves only the length known.
pub fn sort(items: &[Value]) -> Value {
    if items.len() > 1 && items.iter().any(is_opaque) {
        return vec![Value::unknown(""); items.len()].into();
    }
    let mut items = items.to_vec();
    items.sort_by_cached_key(Value::to_string);
    items.into()
}

pub fn to_list(value: &Value) -> Computed {
    if value.is_null() {
        return known(value);
    }
    known(items(value)?.to_vec())
}

pub fn to_set(value: &Value) -> Computed {
    if value.is_null() {
        return known(value);
    }
    known(set_of(items(value)?.to_vec()))
}

pub fn to_map(value: &Value) -> Computed {
    if value.is_null() || value.is_map() {
        known(value)
    } else {
        None
    }
}

pub fn zip(keys: &Value, values: &Value) -> Computed {
    let keys = items(keys)?;
    let values = items(values)?;
    if keys.len() != values.len() {
        return None;
    }
    let mut map = Map::new();
    for (key, value) in keys.iter().zip(values) {
        map.insert(key.scalar()?, value.clone());
    }
    known(map)
}

pub fn compact(items: &[Value]) -> Value {
    items.iter().filter(|item| is_filled(item)).collect()
}

pub fn contains(list: &Value, wanted: &Value) -> Computed {
    known(items(list)?.contains(wanted))
}

pub fn distinct(items: &[Value]) -> Value {
    let mut seen = BTreeSet::new();
    items
        .iter()
        .filter(|item| seen.insert(identity(item)))
        .collect()
}

pub fn index(list: &Value, wanted: &Value) -> Computed {
    valid(items(list)?.iter().position(|item| item == wanted))
}

/// Keys and values by turns, as Terraform took them before 0.15.
pub fn map(arguments: &[Value]) -> Computed {
    let mut map = Map::new();
    for pair in arguments.chunks(2) {
        map.insert(pair[0].scalar()?, pair.get(1)?.clone());
    }
    known(map)
}

/// The members of the first set that pass the test against each of the others.
fn select(sets: &[Value], test: fn(&BTreeSet<String>, &String) -> bool) -> Computed {
    let (first, others) = sets.split_first()?;
    let mut kept = items(first)?.to_vec();
    for other in others {
        let other = other.items().iter().map(identity).collect();
        kept.retain(|item| test(&other, &identity(item)));
    }
    known(set_of(kept))
}

pub fn intersection(sets: &[Value]) -> Computed {
    select(sets, |other, item| other.contains(item))
}

pub fn difference(sets: &[Value]) -> Computed {
    select(sets, |other, item| !other.contains(item))
}
