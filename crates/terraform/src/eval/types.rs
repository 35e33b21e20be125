//! Terraform's types, and the one type that several values are made to share.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::datum::{Datum, Keying, Listing};

/// Of types of different kinds, only so many are tried as the one for all.
const MOST_CANDIDATES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `any`, and the type of a bare `null`.
    Dynamic,
    /// One that Terraform knows and we do not. Nothing is converted to it, and nothing fails for it.
    Unsure,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<Vec<Type>>),
    Object(Arc<BTreeMap<Arc<str>, Type>>),
}

impl Type {
    pub fn list(member: Self) -> Self {
        Self::List(Arc::new(member))
    }

    pub fn set(member: Self) -> Self {
        Self::Set(Arc::new(member))
    }

    pub fn map(member: Self) -> Self {
        Self::Map(Arc::new(member))
    }

    pub fn tuple(members: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(Arc::new(members.into_iter().collect()))
    }

    pub fn object(fields: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        Self::Object(Arc::new(fields.into_iter().collect()))
    }

    pub fn of(datum: &Datum) -> Self {
        match datum {
            Datum::Null(own) => own.clone(),
            Datum::Bool(_) => Self::Bool,
            Datum::Number(_) => Self::Number,
            Datum::String(_) => Self::String,
            Datum::Items(Listing::Tuple, items) => Self::tuple(items.iter().map(Self::of)),
            Datum::Items(Listing::List(member), _) => Self::list(member.clone()),
            Datum::Items(Listing::Set(member), _) => Self::set(member.clone()),
            Datum::Items(Listing::Untyped, items) => match items.first().map(Self::of) {
                Some(first)
                    if first.is_primitive() && items.iter().all(|it| Self::of(it) == first) =>
                {
                    Self::list(first)
                }
                Some(_) | None => Self::Unsure,
            },
            Datum::Entries(Keying::Object, entries) => {
                Self::object(entries.iter().map(|(key, it)| (key.clone(), Self::of(it))))
            }
            Datum::Entries(Keying::Map(member), _) => Self::map(member.clone()),
            Datum::Entries(Keying::Untyped | Keying::Planned(_), _)
            | Datum::Unknown(_)
            | Datum::Secret(_) => Self::Unsure,
            Datum::Marked(_, inner) => Self::of(inner),
        }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Dynamic | Self::Unsure)
    }

    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::List(member) | Self::Set(member) | Self::Map(member) => vec![member],
            Self::Tuple(members) => members.iter().collect(),
            Self::Object(fields) => fields.values().collect(),
            Self::Dynamic | Self::Unsure | Self::Bool | Self::Number | Self::String => Vec::new(),
        }
    }

    pub fn any(&self, test: fn(&Self) -> bool) -> bool {
        test(self) || self.members().into_iter().any(|member| member.any(test))
    }

    pub fn has_unsure(&self) -> bool {
        self.any(|part| *part == Self::Unsure)
    }

    /// Whether some value of this type converts to the other.
    pub fn converts_to(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            _ if self.is_open() || wanted.is_open() => true,
            (Self::String, other) | (other, Self::String) => other.is_primitive(),
            (Self::List(own) | Self::Set(own), Self::List(member) | Self::Set(member))
            | (Self::Map(own), Self::Map(member)) => own.converts_to(member),
            (Self::Tuple(_), Self::List(member) | Self::Set(member))
            | (Self::Object(_), Self::Map(member)) => {
                let own = self.members();
                match **member {
                    Self::Dynamic if !own.is_empty() => {
                        let is_object = matches!(self, Self::Object(_));
                        unify(own.iter().copied()).is_some_and(|shared| {
                            is_object
                                || shared != Self::Dynamic
                                || own.iter().all(|it| it.is_open())
                        })
                    }
                    _ => own.iter().all(|own| own.converts_to(member)),
                }
            }
            (Self::Tuple(own), Self::Tuple(members)) => {
                own.len() == members.len()
                    && std::iter::zip(&**own, &**members).all(|(a, b)| a.converts_to(b))
            }
            (Self::Object(own), Self::Object(fields)) => fields
                .iter()
                .all(|(name, field)| own.get(name).is_some_and(|own| own.converts_to(field))),
            (Self::Map(own), Self::Object(fields)) => {
                fields.values().all(|field| own.converts_to(field))
            }
            _ => self == wanted,
        }
    }

    /// Lower for a type that is sooner taken as the one for all.
    fn rank(&self) -> (u8, usize) {
        let own = match self {
            Self::String | Self::List(_) | Self::Map(_) => 0,
            Self::Bool | Self::Number | Self::Tuple(_) | Self::Object(_) => 1,
            Self::Set(_) => 2,
            Self::Dynamic | Self::Unsure => 3,
        };
        let members = self.members().into_iter().map(Self::rank);
        (
            own,
            members.map(|(own, rest)| usize::from(own) + rest).sum(),
        )
    }
}

/// The type that values of all these types are converted to when they stand in one place.
pub fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut seen = HashSet::new();
    let mut types: Vec<_> = types.into_iter().filter(|it| seen.insert(*it)).collect();
    if let [only] = types[..] {
        return Some(only.clone());
    }
    if seen.contains(&Type::Unsure) {
        // Whatever it is, a number beside a string becomes a string.
        types.retain(|it| !it.is_open());
        let are_primitive = types.iter().all(|it| it.is_primitive());
        let shared = are_primitive.then(|| unify(types)).flatten();
        return Some(shared.unwrap_or(Type::Unsure));
    }
    let shared = unify_distinct(&types);
    shared.or_else(|| {
        types
            .iter()
            .any(|it| it.has_unsure())
            .then_some(Type::Unsure)
    })
}

fn unify_distinct(types: &[&Type]) -> Option<Type> {
    let count = |test: fn(&Type) -> bool| types.iter().filter(|it| test(it)).count();
    let lists = count(|it| matches!(it, Type::List(_)));
    let sets = count(|it| matches!(it, Type::Set(_)));
    let maps = count(|it| matches!(it, Type::Map(_)));
    let tuples = count(|it| matches!(it, Type::Tuple(_)));
    let objects = count(|it| matches!(it, Type::Object(_)));
    let typed = types.len() - count(|it| *it == Type::Dynamic);
    let first = types.first()?;
    if [lists, sets, maps, tuples, objects].contains(&typed) {
        return match first {
            _ if typed < types.len() => Some(Type::Dynamic),
            Type::List(_) => collection(types, Type::list),
            Type::Set(_) => collection(types, Type::set),
            Type::Map(_) => collection(types, Type::map),
            Type::Tuple(_) => structure(types, Type::list),
            _ => structure(types, Type::map),
        };
    }
    let gathered = if lists + tuples == typed {
        with_structures_gathered(types, Type::list)
    } else if maps + objects == typed {
        with_structures_gathered(types, Type::map)
    } else if tuples > 0 && objects > 0 {
        return None;
    } else {
        None
    };
    gathered.or_else(|| {
        let mut candidates = types.to_vec();
        candidates.sort_by_cached_key(|candidate| candidate.rank());
        let mut candidates = candidates.into_iter().take(MOST_CANDIDATES);
        candidates
            .find(|candidate| suits_all(candidate, types))
            .cloned()
    })
}

fn suits_all(candidate: &Type, types: &[&Type]) -> bool {
    types.iter().all(|own| own.converts_to(candidate))
}

fn collection(types: &[&Type], wrap: fn(Type) -> Type) -> Option<Type> {
    let shared = wrap(unify(types.iter().flat_map(|it| it.members()))?);
    suits_all(&shared, types).then_some(shared)
}

/// Tuples of one length, or objects with the same names, are unified member by member. Others become a collection.
fn structure(types: &[&Type], wrap: fn(Type) -> Type) -> Option<Type> {
    let first = types.first()?;
    let is_alike = |other: &&Type| match (first, other) {
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        _ => first.members().len() == other.members().len(),
    };
    if !types.iter().all(is_alike) {
        return collection(types, wrap);
    }
    let rows: Vec<_> = types.iter().map(|it| it.members()).collect();
    let columns = (0..rows[0].len()).map(|column| unify(rows.iter().map(|row| row[column])));
    let members: Vec<_> = columns.collect::<Option<_>>()?;
    let shared = match first {
        Type::Object(fields) => Type::object(fields.keys().cloned().zip(members)),
        _ => Type::tuple(members),
    };
    if suits_all(&shared, types) {
        Some(shared)
    } else {
        collection(types, wrap)
    }
}

fn with_structures_gathered(types: &[&Type], wrap: fn(Type) -> Type) -> Option<Type> {
    let (structures, others): (Vec<&Type>, Vec<&Type>) = types
        .iter()
        .partition(|it| matches!(it, Type::Tuple(_) | Type::Object(_)));
    let gathered = collection(&structures, wrap)?;
    unify(others.into_iter().chain([&gathered])).filter(|shared| *shared != Type::Dynamic)
}
