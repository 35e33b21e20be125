//! Conversion between types, equality, and the order of a set.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt::Write;

use super::Computed;
use super::Failure::{self, Invalid};
use super::datum::{Datum, Keying, Listing};
use super::marks::Secrecy;
use super::types::{Type, unify};

pub fn convert(datum: &Datum, wanted: &Type) -> Computed {
    match (datum, wanted) {
        (Datum::Unknown(_) | Datum::Secret(_), _) | (_, Type::Dynamic | Type::Unsure) => {
            Ok(datum.clone())
        }
        (Datum::Marked(secrecy, inner), _) => Ok(secrecy.close(convert(inner, wanted)?)),
        (Datum::Null(own), _) if own.converts_to(wanted) => Ok(Datum::Null(filled(wanted, own))),
        (_, Type::String) => Ok(Datum::String(datum.string()?)),
        (_, Type::Number) => Ok(datum.number()?.into()),
        (_, Type::Bool) => Ok(datum.boolean()?.into()),
        (Datum::Items(Listing::List(own), _), Type::List(member))
        | (Datum::Items(Listing::Set(own), _), Type::Set(member))
        | (Datum::Entries(Keying::Map(own), _), Type::Map(member))
            if own == &**member || member.is_open() =>
        {
            Ok(datum.clone())
        }
        (Datum::Items(_, items), Type::List(_)) if items.len() > 1 && datum.is_unsettled_set() => {
            Err(Failure::Unknown)
        }
        (Datum::Items(..), Type::List(member)) => {
            let (member, items) = uniform(datum, wanted, member)?;
            Ok(Datum::listed(Listing::List(member), items))
        }
        (Datum::Items(..), Type::Set(member)) => {
            // A set has one mark for all its members.
            let mut secrecy = Secrecy::Plain;
            let (member, items) = uniform(&secrecy.open_all(datum), wanted, member)?;
            Ok(secrecy.close(set_of(member, items)))
        }
        (Datum::Items(Listing::Tuple | Listing::Untyped, items), Type::Tuple(members))
            if items.len() == members.len() =>
        {
            let items = std::iter::zip(&**items, &**members).map(|(item, it)| convert(item, it));
            Ok(Datum::tuple(items.collect::<Result<Vec<_>, _>>()?))
        }
        (Datum::Entries(_, entries), Type::Map(member)) if !datum.is_planned() => {
            let (member, values) = uniform(datum, wanted, member)?;
            Ok(Datum::keyed(
                Keying::Map(member),
                entries.keys().cloned().zip(values),
            ))
        }
        (Datum::Entries(..), Type::Object(fields)) => {
            let mut converted = Vec::new();
            for (name, field) in fields.iter() {
                converted.push((name.clone(), convert(&entry(datum, name)?, field)?));
            }
            Ok(Datum::object(converted))
        }
        _ => Err(datum.failure()),
    }
}

pub fn entry(collection: &Datum, key: &str) -> Computed {
    match (collection.entries().get(key), collection) {
        (Some(value), _) => Ok(value.clone()),
        (None, Datum::Entries(Keying::Planned(address), _)) => {
            Ok(Datum::unknown(&format!("{address}.{key}")))
        }
        (None, _) => Err(Invalid),
    }
}

/// The wanted type, with what it leaves open taken from the value's own.
fn filled(wanted: &Type, own: &Type) -> Type {
    let member = |member: &Type| match unify(own.members()) {
        Some(own) => filled(member, &own),
        None => member.clone(),
    };
    match (wanted, own) {
        (Type::Dynamic, _) => own.clone(),
        (Type::List(inner), _) => Type::list(member(inner)),
        (Type::Set(inner), _) => Type::set(member(inner)),
        (Type::Map(inner), _) => Type::map(member(inner)),
        (Type::Tuple(members), Type::Tuple(own)) => {
            Type::tuple(std::iter::zip(&**members, &**own).map(|(a, b)| filled(a, b)))
        }
        (Type::Object(fields), Type::Object(own)) => Type::object(
            fields
                .iter()
                .map(|(name, it)| (name.clone(), filled(it, own.get(name).unwrap_or(it)))),
        ),
        _ => wanted.clone(),
    }
}

/// The members of a collection, converted to the one type that they then have.
fn uniform(collection: &Datum, into: &Type, wanted: &Type) -> Result<(Type, Vec<Datum>), Failure> {
    let all_to = |items: &[Datum], wanted: &Type| -> Result<Vec<_>, _> {
        items.iter().map(|item| convert(item, wanted)).collect()
    };
    let items: Vec<_> = collection.children().cloned().collect();
    if items.is_empty() {
        let own = match collection {
            Datum::Items(Listing::List(own) | Listing::Set(own), _)
            | Datum::Entries(Keying::Map(own), _) => own,
            Datum::Items(Listing::Untyped, _) | Datum::Entries(Keying::Untyped, _) => &Type::Unsure,
            _ => &Type::Dynamic,
        };
        let member = if wanted.is_open() { own } else { wanted };
        return own
            .converts_to(wanted)
            .then(|| (member.clone(), items))
            .ok_or(Invalid);
    }
    let mut items = all_to(&items, wanted)?;
    if !wanted.any(Type::is_open) {
        return Ok((wanted.clone(), items));
    }
    let types: Vec<_> = items.iter().map(Type::of).collect();
    let shared = unify(&types).ok_or(Invalid)?;
    let is_mixed = shared == Type::Dynamic && !types.iter().all(Type::is_open);
    if is_mixed && matches!(collection, Datum::Items(Listing::Tuple, _)) {
        return Err(Invalid);
    }
    if types.iter().any(Type::has_unsure) {
        return Ok(match all_to(&items, &shared) {
            Ok(converted) => (shared, converted),
            Err(_) => (Type::Unsure, items),
        });
    }
    items = all_to(&items, &shared)?;
    if matches!(into, Type::List(_) | Type::Map(_))
        && shared != Type::Dynamic
        && shared.any(Type::is_open)
    {
        // Converting has settled some of what was open, so the members get a second chance.
        let types: Vec<_> = items.iter().map(Type::of).collect();
        items = all_to(&items, &unify(&types).ok_or(Invalid)?)?;
    }
    // A bare null inside a member leaves that part unconverted, and then the members must agree by themselves.
    let mut types = items.iter().map(Type::of).filter(|it| *it != Type::Dynamic);
    let shared = types.next().unwrap_or(Type::Dynamic);
    if types.any(|other| other != shared) {
        return Err(Invalid);
    }
    let items = all_to(&items, &shared)?;
    Ok((shared, items))
}

/// The members have this type and no marks.
pub fn set_of(member: Type, items: impl IntoIterator<Item = Datum>) -> Datum {
    let mut seen = HashSet::new();
    let mut keyed: Vec<_> = items
        .into_iter()
        .filter(|item| !item.is_wholly_known() || seen.insert(identity(item)))
        .map(|item| (spelled(&item, Spelling::Order), item))
        .collect();
    let place = |item: &Datum| match item {
        Datum::Bool(_) => 0,
        Datum::Number(_) => 1,
        Datum::String(_) => 2,
        Datum::Items(..) | Datum::Entries(..) | Datum::Marked(..) => 3,
        Datum::Unknown(_) | Datum::Secret(_) => 4,
        Datum::Null(_) => 5,
    };
    keyed.sort_by(|(a_key, a), (b_key, b)| match (a, b) {
        (Datum::String(a), Datum::String(b)) => a.cmp(b),
        (Datum::Number(a), Datum::Number(b)) => a.compare(b),
        _ if a.is_opaque() && b.is_opaque() => Ordering::Equal,
        _ => (place(a), a_key).cmp(&(place(b), b_key)),
    });
    Datum::listed(
        Listing::Set(member),
        keyed.into_iter().map(|(_, item)| item),
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// The text by which Terraform sorts the members of a set that are collections.
    Order,
    Identity,
}

/// A text that is equal for known values with equal contents, whatever kinds of collection hold them.
pub fn identity(datum: &Datum) -> String {
    spelled(datum, Spelling::Identity)
}

fn spelled(datum: &Datum, spelling: Spelling) -> String {
    let mut text = String::new();
    spell(datum, spelling, &mut text);
    text
}

fn quote(text: &str, into: &mut String) {
    into.push('"');
    for character in text.chars() {
        let _ = match character {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(into, "{}", character.escape_default()),
            '\0'..' ' | '\x7f' => write!(into, "\\x{:02x}", u32::from(character)),
            _ => into.write_char(character),
        };
    }
    into.push('"');
}

fn spell(datum: &Datum, spelling: Spelling, into: &mut String) {
    let is_identity = spelling == Spelling::Identity;
    let brackets = match datum {
        Datum::Null(_) => return into.push('~'),
        Datum::Unknown(_) | Datum::Secret(_) => return into.push('?'),
        Datum::Bool(flag) => return into.push(if *flag { 'T' } else { 'F' }),
        Datum::String(text) => return quote(text, into),
        Datum::Marked(_, inner) => return spell(inner, spelling, into),
        Datum::Number(number) if is_identity => return into.push_str(&number.identity()),
        Datum::Number(number) => {
            return into.extend([number.sign(), &number.exact_digits().general(Some(10))]);
        }
        Datum::Items(Listing::Tuple, _) | Datum::Entries(Keying::Object, _) if !is_identity => {
            ['<', '>']
        }
        Datum::Items(..) => ['[', ']'],
        Datum::Entries(..) => ['{', '}'],
    };
    into.push(brackets[0]);
    let mut keys = datum.entries().keys().filter(|_| brackets[0] == '{');
    for child in datum.children() {
        if let Some(key) = keys.next() {
            quote(key, into);
            into.push(':');
        }
        spell(child, spelling, into);
        into.push(';');
    }
    into.push(brackets[1]);
}

/// `==`, for values without marks.
pub fn equal(a: &Datum, b: &Datum) -> Result<bool, Failure> {
    match (a, b) {
        (Datum::String(a), Datum::String(b)) => return Ok(a == b),
        (Datum::Number(a), Datum::Number(b)) => return Ok(a.equals(b)),
        _ if a.is_opaque() || b.is_opaque() => return Err(Failure::Unknown),
        _ if a.is_null() || b.is_null() => return Ok(a.is_null() && b.is_null()),
        _ if !a.is_wholly_known() || !b.is_wholly_known() => return Err(Failure::Unknown),
        _ if identity(a) != identity(b) => return Ok(false),
        _ => {}
    }
    // With the same contents the types decide, and state does not tell them.
    let is_untyped = |part: &Datum| matches!(part, Datum::Items(Listing::Untyped, _));
    let types = [a, b].map(Type::of);
    if a.any(&is_untyped) || b.any(&is_untyped) || types.iter().any(Type::has_unsure) {
        return Err(Failure::Unknown);
    }
    Ok(types[0] == types[1])
}
