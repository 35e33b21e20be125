//! Functions on lists, sets and maps. They differ in how much of their input must be known.

use std::collections::BTreeSet;

use driftscope_model::{Map, Value};

use super::expression::{PLANNED, is_opaque, member, unknown};
use super::types::set_of;
use super::{Evaluated, Invalid, LARGEST_COUNT};

fn is_planned(value: &Value) -> bool {
    value.entries().contains_key(PLANNED)
}

/// Those that take one part of their input and never walk the rest.
pub fn pick(name: &str, arguments: &[Value]) -> Option<Evaluated> {
    Some(match (name, arguments) {
        ("sensitive" | "nonsensitive" | "ephemeralasnull", [value]) => Ok(value.clone()),
        ("length", [Value::List(items)]) => Ok(items.len().into()),
        ("length", [map @ Value::Map(entries)]) if !is_planned(map) => Ok(entries.len().into()),
        ("lookup", [Value::Null, ..]) => Err(Invalid),
        ("lookup", [map, key]) => member(map, key),
        ("lookup", [map, key, default]) => member(map, key).or_else(|Invalid| Ok(default.clone())),
        ("element", [Value::List(items) | Value::Set(items), index]) if !is_opaque(index) => index
            .int()
            .and_then(|index| index.checked_rem_euclid(items.len() as i64))
            .map(|index| items[index as usize].clone())
            .ok_or(Invalid),
        ("one", [list]) if list.is_list() && list.items().len() <= 1 => Ok(list.block().clone()),
        ("coalesce", _) => arguments
            .iter()
            .find(|value| !value.is_null() && **value != "".into())
            .cloned()
            .ok_or(Invalid),
        ("coalescelist", _) => arguments
            .iter()
            .find(|list| is_opaque(list) || !list.items().is_empty())
            .cloned()
            .ok_or(Invalid),
        _ => return None,
    })
}

fn flatten(value: &Value, into: &mut Vec<Value>) {
    if value.is_list() {
        for item in value.items() {
            flatten(item, into);
        }
    } else {
        into.push(value.clone());
    }
}

/// One unknown member could stand anywhere, so it leaves only the length known.
fn sorted(items: &[Value]) -> Value {
    if items.len() > 1 && items.iter().any(is_opaque) {
        return vec![Value::unknown(""); items.len()].into();
    }
    let mut items = items.to_vec();
    items.sort_by_cached_key(Value::to_string);
    items.into()
}

/// `None` when it would be too large.
fn product(lists: &[Value]) -> Option<Value> {
    let size = lists.iter().try_fold(lists.len(), |size, list| {
        size.checked_mul(list.items().len().max(1))
    })?;
    if size > 10 * LARGEST_COUNT {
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
    Some(rows.into_iter().collect())
}

/// Those that move members about, so that an unknown member leaves the others known.
pub fn rearrange(name: &str, arguments: &[Value]) -> Option<Evaluated> {
    if arguments.iter().any(is_planned) {
        return Some(unknown());
    }
    let lists = arguments.iter().all(Value::is_list);
    let members = || arguments.iter().flat_map(Value::items).cloned();
    Some(Ok(match (name, arguments) {
        ("concat" | "tolist", _) if lists => members().collect(),
        ("toset" | "setunion", _) if lists => set_of(members()),
        ("sort", [list]) if lists => sorted(list.items()),
        ("reverse", [list]) if lists => list.items().iter().rev().collect(),
        ("flatten", [list]) if lists => {
            let mut flat = Vec::new();
            flatten(list, &mut flat);
            // An unknown member may be a list itself, unless it is plainly an id.
            let may_be_list = |item: &Value| matches!(item, Value::Unknown(text) if !text.ends_with(".id") && !text.ends_with(".arn"));
            if flat.iter().any(may_be_list) {
                Value::unknown("")
            } else {
                flat.into()
            }
        }
        ("list", _) => arguments.iter().collect(),
        ("merge", _) if arguments.iter().all(|map| map.is_map() || map.is_null()) => arguments
            .iter()
            .flat_map(|map| map.entries().clone())
            .collect::<Map>()
            .into(),
        ("tomap", [map]) if map.is_map() => map.clone(),
        ("tolist" | "toset" | "tomap", [Value::Null]) => Value::Null,
        ("keys", [Value::Map(map)]) => map.keys().collect(),
        ("values", [Value::Map(map)]) => map.values().collect(),
        ("zipmap", [keys, values]) if lists && keys.items().len() == values.items().len() => {
            let pairs = keys
                .items()
                .iter()
                .zip(values.items())
                .map(|(key, value)| Some((key.scalar()?, value.clone())));
            pairs.collect::<Option<Map>>()?.into()
        }
        ("slice", [list, start, end]) => {
            let range = usize::try_from(start.int()?).ok()?..usize::try_from(end.int()?).ok()?;
            return Some(list.items().get(range).map(Value::from_iter).ok_or(Invalid));
        }
        ("chunklist", [list, size]) => list
            .items()
            .chunks(size.int().filter(|size| *size > 0)? as usize)
            .map(Value::from_iter)
            .collect(),
        ("setproduct", _) if lists => product(arguments)?,
        _ => return None,
    }))
}

/// Those that look at every member. One unknown member makes the whole result unknown, which is how changes hide.
pub fn inspect(name: &str, arguments: &[Value]) -> Option<Evaluated> {
    let identity = |value: &Value| format!("{value:?}");
    let identities = |list: &Value| list.items().iter().map(identity).collect::<BTreeSet<_>>();
    let (first, rest) = arguments.split_first()?;
    let items = first.items().iter();
    Some(Ok(match (name, rest) {
        ("length", []) if first.is_null() => return Some(Err(Invalid)),
        _ if !first.is_list() => return None,
        ("length", []) => items.len().into(),
        ("compact", []) => items
            .filter(|item| !item.is_null() && **item != "".into())
            .collect(),
        ("distinct", []) => {
            let mut seen = BTreeSet::new();
            items.filter(|item| seen.insert(identity(item))).collect()
        }
        ("contains", [wanted]) => first.items().contains(wanted).into(),
        ("index", [wanted]) => {
            return Some(
                first
                    .items()
                    .iter()
                    .position(|item| item == wanted)
                    .map(Value::from)
                    .ok_or(Invalid),
            );
        }
        ("alltrue", []) => first.items().iter().all(Value::is_true).into(),
        ("anytrue", []) => first.items().iter().any(Value::is_true).into(),
        ("setsubtract" | "setintersection", others) => {
            let others: Vec<_> = others.iter().map(identities).collect();
            set_of(
                items
                    .filter(|item| {
                        others.iter().all(|other| {
                            other.contains(&identity(item)) == (name == "setintersection")
                        })
                    })
                    .cloned(),
            )
        }
        _ => return None,
    }))
}
