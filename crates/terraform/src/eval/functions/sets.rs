//! Functions on sets.

use std::collections::HashSet;

use super::collections::settled;
use super::{MOST_MEMBERS, all_of};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::budget::{self, Budget};
use crate::eval::convert::{convert, identity, set_of};
use crate::eval::datum::{Datum, Listing};
use crate::eval::marks::Secrecy;
use crate::eval::types::{Type, unify};
use crate::eval::{Computed, Limit};

/// The arguments as sets with one type of member, and that type.
fn alike(arguments: &[Datum]) -> Result<(Type, Vec<Datum>), Failure> {
    let sets = all_of(arguments, |set| convert(set, &Type::set(Type::Dynamic)))?;
    let mut types = Vec::new();
    for set in &sets {
        match set {
            Datum::Items(Listing::Set(Type::Dynamic), items) if items.is_empty() => {}
            Datum::Items(Listing::Set(member), _) => types.push(member),
            _ => return Err(set.failure()),
        }
    }
    let member = match (&sets[..], &types[..]) {
        ([], _) => return Err(Invalid),
        (_, []) => Type::Dynamic,
        _ => unify(types).ok_or(Invalid)?,
    };
    let wanted = Type::set(member.clone());
    let sets = all_of(&sets, |set| convert(set, &wanted))?;
    // Where the shared type leaves a part open, the sets must agree by themselves.
    let differs = |set: &Datum| !member.has_unsure() && Type::of(set) != Type::of(&sets[0]);
    if sets.iter().any(differs) {
        return Err(Invalid);
    }
    Ok((member, sets))
}

pub fn union(arguments: &[Datum]) -> Computed {
    let (member, sets) = alike(arguments)?;
    Ok(set_of(member, sets.iter().flat_map(Datum::items).cloned()))
}

/// The members of the first set that pass the test against each of the others.
fn select(arguments: &[Datum], test: fn(&HashSet<String>, &String) -> bool) -> Computed {
    let (member, sets) = alike(arguments)?;
    let mut kept = sets[0].items().to_vec();
    for other in &sets[1..] {
        let other = other.items().iter().map(identity).collect();
        kept.retain(|item| test(&other, &identity(item)));
    }
    Ok(Datum::listed(Listing::Set(member), kept))
}

pub fn intersection(sets: &[Datum]) -> Computed {
    select(sets, |other, item| other.contains(item))
}

pub fn difference(set: &Datum, taken: &Datum) -> Computed {
    select(&[set.clone(), taken.clone()], |other, item| {
        !other.contains(item)
    })
}

/// A list, unless any factor is a set.
pub fn product(factors: &[Datum], budget: &mut Budget) -> Computed {
    let mut size = factors.len();
    let mut columns = Vec::new();
    for factor in factors {
        let items = settled(factor)?;
        size = size.saturating_mul(items.len().max(1));
        let member = match factor {
            Datum::Items(Listing::List(member) | Listing::Set(member), _) => member.clone(),
            _ if items.is_empty() => Type::Dynamic,
            _ => unify(&Vec::from_iter(items.iter().map(Type::of))).ok_or(Invalid)?,
        };
        columns.push((all_of(items, |item| convert(item, &member))?, member));
    }
    if factors.len() < 2 {
        return Err(Invalid);
    }
    if size > MOST_MEMBERS {
        return Err(Past(Limit::Members));
    }
    let mut rows = vec![Vec::new()];
    for (items, _) in &columns {
        budget.make(
            budget::MEMBER * rows.len() * items.len() * (1 + rows.first().map_or(0, Vec::len)),
        )?;
        let longer = |row: &Vec<Datum>| {
            Vec::from_iter(
                items
                    .iter()
                    .map(|item| [row, std::slice::from_ref(item)].concat()),
            )
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    let row = Type::tuple(columns.into_iter().map(|(_, member)| member));
    let rows = Datum::tuple(rows.into_iter().map(Datum::tuple));
    budget.weigh([&rows])?;
    if factors
        .iter()
        .any(|factor| matches!(factor, Datum::Items(Listing::Set(_), _)))
    {
        let mut secrecy = Secrecy::Plain;
        let rows = secrecy.open_all(&rows);
        return Ok(secrecy.close(set_of(row, rows.items().iter().cloned())));
    }
    Ok(Datum::listed(Listing::List(row), rows.items()))
}
