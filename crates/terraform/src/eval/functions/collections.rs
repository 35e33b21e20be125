//! Functions on lists and maps.

use std::collections::{BTreeMap, HashSet};

use super::{all_of, exactly, known, strings};
use crate::eval::Computed;
use crate::eval::Failure::{self, Invalid};
use crate::eval::budget::Budget;
use crate::eval::convert::{convert, equal, identity};
use crate::eval::datum::{Datum, Fields, Keying, Listing, NULL};
use crate::eval::expression::member;
use crate::eval::marks::Secrecy;
use crate::eval::types::{Type, unify};

/// The members of a list, tuple or set, if it is known how many they are and in which order.
pub fn settled(value: &Datum) -> Result<&[Datum], Failure> {
    match value {
        Datum::Items(_, items) if items.len() > 1 && value.is_unsettled_set() => {
            Err(Failure::Unknown)
        }
        Datum::Items(_, items) => Ok(items),
        _ => Err(value.failure()),
    }
}

/// A list or a tuple.
fn indexed(value: &Datum) -> Result<(&Listing, &[Datum]), Failure> {
    match value {
        Datum::Items(Listing::Set(_), _) => Err(Invalid),
        Datum::Items(listing, items) => Ok((listing, items)),
        _ => Err(value.failure()),
    }
}

fn keyed(value: &Datum) -> Result<(&Keying, &Fields), Failure> {
    match value {
        Datum::Entries(keying, entries) if !value.is_planned() => Ok((keying, entries)),
        _ => Err(value.failure()),
    }
}

/// The value converted to a list: the type of its members, and those.
pub fn list_of(value: &Datum, member: Type) -> Result<(Type, Vec<Datum>), Failure> {
    match convert(value, &Type::list(member))? {
        Datum::Items(Listing::List(member), items) => {
            Ok((member, std::sync::Arc::unwrap_or_clone(items)))
        }
        other => Err(other.failure()),
    }
}

/// Whether any member is the one that decides. Null counts as false.
fn has_flag(list: &Datum, deciding: &Datum) -> Result<bool, Failure> {
    let (_, flags) = list_of(list, Type::Bool)?;
    let flags = flags.iter().map(|flag| {
        if flag.is_null() {
            Ok(false)
        } else {
            flag.boolean()
        }
    });
    any_holds(flags.map(|flag| Ok(flag? == deciding.boolean()?)))
}

fn any_holds(tests: impl Iterator<Item = Result<bool, Failure>>) -> Result<bool, Failure> {
    let mut outcome = Ok(false);
    for test in tests {
        if test == Ok(true) {
            return test;
        }
        outcome = outcome.and(test);
    }
    outcome
}

pub fn all_true(list: &Datum) -> Computed {
    known(!has_flag(list, &false.into())?)
}

pub fn any_true(list: &Datum) -> Computed {
    known(has_flag(list, &true.into())?)
}

pub fn chunks(list: &Datum, size: &Datum) -> Computed {
    let (member, items) = list_of(list, Type::Dynamic)?;
    let size = Some(size.count()?)
        .filter(|size| *size > 0)
        .unwrap_or(usize::MAX);
    let chunks = items
        .chunks(size)
        .map(|chunk| Datum::listed(Listing::List(member.clone()), chunk));
    Ok(Datum::listed(
        Listing::List(Type::list(member.clone())),
        chunks,
    ))
}

pub fn coalesce(values: &[Datum]) -> Computed {
    let types: Vec<_> = values.iter().map(Type::of).collect();
    let shared = unify(&types).ok_or(Invalid)?;
    let is_empty =
        |value: &&Datum| value.is_null() || matches!(value, Datum::String(text) if text.is_empty());
    let first = values
        .iter()
        .find(|value| !is_empty(value))
        .ok_or(Invalid)?;
    match convert(first, &shared) {
        Err(_) if types.iter().any(Type::has_unsure) => known(first),
        converted => converted,
    }
}

pub fn coalesce_list(lists: &[Datum]) -> Computed {
    for list in lists.iter().take_while(|list| !list.is_opaque()) {
        if !matches!(
            list,
            Datum::Null(Type::List(_) | Type::Tuple(_) | Type::Unsure)
        ) {
            indexed(list)?;
        }
    }
    let first = lists
        .iter()
        .find(|list| list.is_opaque() || !list.items().is_empty());
    first.cloned().ok_or(Invalid)
}

pub fn compact(list: &Datum) -> Computed {
    let (_, texts) = list_of(list, Type::String)?;
    Ok(Datum::strings(
        texts.iter().filter(|text| !text.text().is_empty()),
    ))
}

pub fn concat(lists: &[Datum]) -> Computed {
    let listings = all_of(lists, |list| Ok(indexed(list)?.0.clone()))?;
    let joined =
        |listing, lists: &[Datum]| Ok(Datum::listed(listing, lists.iter().flat_map(Datum::items)));
    if lists.is_empty() {
        return Err(Invalid);
    }
    if listings.contains(&Listing::Tuple) {
        return joined(Listing::Tuple, lists);
    }
    let types: Vec<_> = lists.iter().map(Type::of).collect();
    match &unify(&types) {
        _ if listings.contains(&Listing::Untyped) => joined(Listing::Untyped, lists),
        Some(shared @ Type::List(member)) => {
            let converted = all_of(lists, |list| convert(list, shared))?;
            convert(
                &joined(Listing::Tuple, &converted)?,
                &Type::List(member.clone()),
            )
        }
        Some(_) => joined(Listing::Untyped, lists),
        None => joined(Listing::Tuple, lists),
    }
}

/// Whether each member equals the wanted value.
fn matches<'a>(
    items: &'a [Datum],
    wanted: &'a Datum,
    budget: &mut Budget,
) -> Result<impl Iterator<Item = Result<bool, Failure>> + use<'a>, Failure> {
    if wanted.is_null() {
        return Err(Invalid);
    }
    let size = budget.weigh([wanted])?;
    budget.read(size.saturating_mul(items.len()))?;
    Ok(items.iter().map(move |item| equal(item, wanted)))
}

pub fn contains(arguments: &[Datum], budget: &mut Budget) -> Computed {
    match exactly(arguments)? {
        [Datum::Items(_, items), wanted] => known(any_holds(matches(items, wanted, budget)?)?),
        [other, _] => Err(other.failure()),
    }
}

pub fn index(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let [list, wanted] = exactly(arguments)?;
    for (index, is_equal) in matches(indexed(list)?.1, wanted, budget)?.enumerate() {
        if is_equal? {
            return known(index);
        }
    }
    Err(Invalid)
}

pub fn distinct(list: &Datum) -> Computed {
    let (member, mut items) = list_of(list, Type::Dynamic)?;
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(identity(item)));
    Ok(Datum::listed(Listing::List(member), items))
}

pub fn element(list: &Datum, index: &Datum) -> Computed {
    let (_, items) = indexed(list)?;
    let wrapped = index.int()?.checked_rem_euclid(items.len() as i64);
    known(&items[wrapped.ok_or(Invalid)? as usize])
}

pub fn flatten(list: &Datum) -> Computed {
    fn collect(list: &Datum, secrecy: &mut Secrecy, into: &mut Vec<Datum>) -> Result<(), Failure> {
        let are_flat = matches!(list, Datum::Items(Listing::List(own) | Listing::Set(own), _) if own.is_primitive());
        for item in settled(list)? {
            match Secrecy::Plain.open(item) {
                Datum::Items(..) => collect(&secrecy.open(item), secrecy, into)?,
                // An unknown member may be a list itself, unless it is plainly an id.
                Datum::Unknown(text)
                    if !are_flat && !text.ends_with(".id") && !text.ends_with(".arn") =>
                {
                    return Err(Failure::Unknown);
                }
                _ => into.push(item.clone()),
            }
        }
        Ok(())
    }
    let (mut secrecy, mut flat) = (Secrecy::Plain, Vec::new());
    collect(list, &mut secrecy, &mut flat)?;
    Ok(secrecy.close(Datum::tuple(flat)))
}

pub fn keys(map: &Datum) -> Computed {
    let (keying, entries) = keyed(map)?;
    Ok(match keying {
        Keying::Object => Datum::tuple(entries.keys()),
        Keying::Map(_) | Keying::Untyped | Keying::Planned(_) => Datum::strings(entries.keys()),
    })
}

pub fn values(map: &Datum) -> Computed {
    let (keying, entries) = keyed(map)?;
    let listing = match keying {
        Keying::Object => Listing::Tuple,
        Keying::Map(member) => Listing::List(member.clone()),
        Keying::Untyped | Keying::Planned(_) => Listing::Untyped,
    };
    Ok(Datum::listed(listing, entries.values()))
}

pub fn length(arguments: &[Datum], budget: &mut Budget) -> Computed {
    match exactly(arguments)? {
        [Datum::String(text)] => {
            budget.read(4 * text.len())?;
            known(strings::letters(text).count())
        }
        [map @ Datum::Entries(..)] => known(keyed(map)?.1.len()),
        [list] => {
            if let Datum::Items(Listing::Set(_), _) = list {
                budget.weigh([list])?;
            }
            known(settled(list)?.len())
        }
    }
}

pub fn lookup(arguments: &[Datum], budget: &mut Budget) -> Computed {
    let ([map, key] | [map, key, _]) = arguments else {
        return Err(Invalid);
    };
    if !matches!(map, Datum::Entries(..) | Datum::Unknown(_)) {
        return Err(map.failure());
    }
    let key = Datum::String(key.string()?);
    let default = match (map, arguments.get(2)) {
        (Datum::Entries(Keying::Map(member), _), Some(default)) => {
            budget.weigh([default])?;
            Some(convert(default, member)?)
        }
        (_, default) => default.cloned(),
    };
    match member(map, &key) {
        Err(Invalid) => default.ok_or(Invalid),
        found => found,
    }
}

pub fn match_keys(values: &Datum, keys: &Datum, wanted: &Datum) -> Computed {
    let (member, values) = list_of(values, Type::Dynamic)?;
    let types = [
        list_of(keys, Type::Dynamic)?.0,
        list_of(wanted, Type::Dynamic)?.0,
    ];
    let shared = unify(&types).ok_or(Invalid)?;
    let (_, keys) = list_of(keys, shared.clone())?;
    let wanted: HashSet<_> = list_of(wanted, shared)?.1.iter().map(identity).collect();
    if keys.len() != values.len() {
        return Err(Invalid);
    }
    let kept = values
        .into_iter()
        .zip(keys)
        .filter(|(_, key)| wanted.contains(&identity(key)));
    Ok(Datum::listed(
        Listing::List(member),
        kept.map(|(value, _)| value),
    ))
}

pub fn merge(maps: &[Datum]) -> Computed {
    let mut merged = Fields::new();
    let mut keyings = Vec::new();
    // Terraform checks no type after a bare null.
    let mut is_checked = true;
    for map in maps {
        keyings.push(match map {
            Datum::Null(Type::Map(member)) => Keying::Map((**member).clone()),
            Datum::Null(Type::Unsure) => Keying::Untyped,
            Datum::Null(Type::Object(_) | Type::Dynamic) => Keying::Object,
            Datum::Null(_) | Datum::Items(..) if !is_checked && map.items().is_empty() => {
                Keying::Object
            }
            _ => keyed(map)?.0.clone(),
        });
        is_checked &= !matches!(map, Datum::Null(Type::Dynamic));
        merged.extend(
            map.entries()
                .iter()
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }
    keyings.dedup();
    let keying = match &keyings[..] {
        [shared] => shared.clone(),
        _ if keyings.contains(&Keying::Untyped) && !keyings.contains(&Keying::Object) => {
            Keying::Untyped
        }
        _ => Keying::Object,
    };
    Ok(Datum::Entries(keying, merged.into()))
}

pub fn one(list: &Datum) -> Computed {
    match (settled(list)?, list) {
        ([], Datum::Items(Listing::List(member) | Listing::Set(member), _)) => {
            Ok(Datum::Null(member.clone()))
        }
        ([], _) => Ok(NULL),
        ([only], _) => known(only),
        _ => Err(Invalid),
    }
}

pub fn reverse(list: &Datum) -> Computed {
    let listing = match list {
        Datum::Items(Listing::Set(member), _) => Listing::List(member.clone()),
        _ => indexed(list)?.0.clone(),
    };
    Ok(Datum::listed(listing, settled(list)?.iter().rev()))
}

pub fn slice(list: &Datum, start: &Datum, end: &Datum) -> Computed {
    let (listing, items) = indexed(list)?;
    let taken = items.get(start.count()?..end.count()?).ok_or(Invalid)?;
    Ok(Datum::listed(listing.clone(), taken))
}

/// One unknown member could stand anywhere, so it leaves only the length known.
pub fn sort(list: &Datum) -> Computed {
    let (_, mut texts) = list_of(list, Type::String)?;
    if texts.iter().any(Datum::is_null) {
        return Err(Invalid);
    }
    if texts.len() > 1 && texts.iter().any(Datum::is_opaque) {
        texts.fill(Datum::unknown(""));
    }
    texts.sort_by(|a, b| a.text().cmp(b.text()));
    Ok(Datum::strings(texts))
}

pub fn transpose(map: &Datum) -> Computed {
    let lists = Type::list(Type::String);
    let map = convert(map, &Type::map(lists.clone()))?;
    let mut turned = BTreeMap::<_, Vec<_>>::new();
    for (key, list) in keyed(&map)?.1 {
        for text in settled(list)? {
            turned.entry(text.string()?).or_default().push(key);
        }
    }
    let entries = turned
        .into_iter()
        .map(|(text, keys)| (text, Datum::strings(keys)));
    Ok(Datum::keyed(Keying::Map(lists), entries))
}

pub fn zip(keys: &Datum, values: &Datum) -> Computed {
    let mut secrecy = Secrecy::Plain;
    let keys = all_of(
        &list_of(&secrecy.open_all(keys), Type::String)?.1,
        Datum::string,
    )?;
    let (listing, values) = indexed(values)?;
    if keys.len() != values.len() {
        return Err(Invalid);
    }
    let keying = match listing {
        Listing::Tuple => Keying::Object,
        Listing::List(member) | Listing::Set(member) => Keying::Map(member.clone()),
        Listing::Untyped => Keying::Untyped,
    };
    Ok(secrecy.close(Datum::keyed(
        keying,
        keys.into_iter().zip(values.iter().cloned()),
    )))
}

pub fn list(items: &[Datum]) -> Computed {
    convert(&Datum::tuple(items), &Type::list(Type::Dynamic))
}

/// Keys and values by turns.
pub fn map(arguments: &[Datum]) -> Computed {
    let mut entries = Fields::new();
    for pair in arguments.chunks(2) {
        let [key, value] = exactly(pair)?;
        entries.insert(key.string()?, value.clone());
    }
    convert(&Datum::object(entries), &Type::map(Type::Dynamic))
}
