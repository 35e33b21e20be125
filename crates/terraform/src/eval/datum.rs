//! A value while it is evaluated. Unlike a [`Value`], it has Terraform's types and exact numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftscope_model::{Map, Value};

use super::Failure::{self, Invalid};
use super::marks::{self, Secrecy};
use super::number::Number;
use super::types::Type;
use crate::exact;

pub type Fields = BTreeMap<Arc<str>, Datum>;

static NO_FIELDS: Fields = Fields::new();
pub const NULL: Datum = Datum::Null(Type::Dynamic);

#[derive(Clone, Debug)]
pub enum Datum {
    Null(Type),
    Bool(bool),
    Number(Number),
    /// Always composed (NFC).
    String(Arc<str>),
    Items(Listing, Arc<Vec<Datum>>),
    Entries(Keying, Arc<Fields>),
    /// Holds the expression or reference that could not be evaluated, once that is known.
    Unknown(Arc<str>),
    /// The token of a secret that was masked.
    Secret(Arc<str>),
    Marked(Secrecy, Arc<Datum>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Listing {
    Tuple,
    List(Type),
    /// In Terraform's order, and without repeats among the members that are known.
    Set(Type),
    /// From state or a plan, which do not tell the three apart.
    Untyped,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Keying {
    Object,
    Map(Type),
    /// From state or a plan, which do not tell the two apart.
    Untyped,
    /// The arguments of the object with this address, which does not exist yet. Its other attributes are unknown.
    Planned(Arc<str>),
}

/// Whether a [`Value`] has the types that its shape suggests.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Written,
    Stored,
}

/// Text as Terraform holds it.
pub fn composed(text: &str) -> Arc<str> {
    exact::composed(text).into()
}

impl Datum {
    pub fn unknown(text: &str) -> Self {
        Self::Unknown(text.into())
    }

    pub fn listed(listing: Listing, items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::Items(
            listing,
            Arc::new(items.into_iter().map(Into::into).collect()),
        )
    }

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::listed(Listing::Tuple, items)
    }

    pub fn strings(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::listed(Listing::List(Type::String), items)
    }

    pub fn keyed(keying: Keying, entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        Self::Entries(keying, Arc::new(entries.into_iter().collect()))
    }

    pub fn object<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::keyed(Keying::Object, entries)
    }

    /// The text of a string, else "".
    pub fn text(&self) -> &str {
        match self {
            Self::String(text) => text,
            _ => "",
        }
    }

    /// The value converted to a string.
    pub fn string(&self) -> Result<Arc<str>, Failure> {
        match self {
            Self::String(text) => Ok(text.clone()),
            Self::Number(number) => Ok(number.to_string().into()),
            Self::Bool(flag) => Ok(flag.to_string().into()),
            _ => Err(self.failure()),
        }
    }

    /// The value converted to a number.
    pub fn number(&self) -> Result<Number, Failure> {
        match self {
            Self::Number(number) => Ok(number.clone()),
            Self::String(text) => Number::parse(text),
            _ => Err(self.failure()),
        }
    }

    pub fn int(&self) -> Result<i64, Failure> {
        self.number()?.int().ok_or(Invalid)
    }

    pub fn count(&self) -> Result<usize, Failure> {
        self.int()?.try_into().or(Err(Invalid))
    }

    /// The value converted to a boolean.
    pub fn boolean(&self) -> Result<bool, Failure> {
        match (self, self.text()) {
            (Self::Bool(flag), _) => Ok(*flag),
            (_, "true" | "1") => Ok(true),
            (_, "false" | "0") => Ok(false),
            _ => Err(self.failure()),
        }
    }

    /// What comes of using the value as something that it is not.
    pub fn failure(&self) -> Failure {
        if self.is_opaque() || self.is_planned() || matches!(self, Self::Marked(..)) {
            Failure::Unknown
        } else {
            Invalid
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::Items(_, items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> &Fields {
        match self {
            Self::Entries(_, entries) => entries,
            _ => &NO_FIELDS,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// Whether nothing can be computed from the value. Secrets are masked by the time outputs are evaluated.
    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::Secret(_))
    }

    pub fn is_planned(&self) -> bool {
        matches!(self, Self::Entries(Keying::Planned(_), _))
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.any(&|part| part.is_opaque() || part.is_planned())
    }

    /// A set whose unknown members may turn out equal, and could stand anywhere.
    pub fn is_unsettled_set(&self) -> bool {
        matches!(self, Self::Items(Listing::Set(_), _)) && !self.is_wholly_known()
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let items = match self {
            Self::Marked(_, inner) => std::slice::from_ref(&**inner),
            _ => self.items(),
        };
        items.iter().chain(self.entries().values())
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            _ if test(self) => true,
            Self::Items(..) | Self::Entries(..) | Self::Marked(..) => {
                self.children().any(|child| child.any(test))
            }
            _ => false,
        }
    }

    /// Replaces the outermost parts for which `change` has an answer. `None` if there is none. Marks hide what is under them.
    pub fn rewritten(&self, change: &mut impl FnMut(&Self) -> Option<Self>) -> Option<Self> {
        if let Some(changed) = change(self) {
            return Some(changed);
        }
        match self {
            Self::Items(listing, items) => {
                let mut copy: Option<Vec<Self>> = None;
                for (index, item) in items.iter().enumerate() {
                    if let Some(changed) = item.rewritten(change) {
                        copy.get_or_insert_with(|| items.to_vec())[index] = changed;
                    }
                }
                Some(Self::Items(listing.clone(), copy?.into()))
            }
            Self::Entries(keying, entries) => {
                let mut copy: Option<Fields> = None;
                for (key, value) in entries.iter() {
                    if let Some(changed) = value.rewritten(change) {
                        let copy = copy.get_or_insert_with(|| (**entries).clone());
                        copy.insert(key.clone(), changed);
                    }
                }
                Some(Self::Entries(keying.clone(), copy?.into()))
            }
            _ => None,
        }
    }

    pub fn import(value: &Value, source: Source) -> Self {
        let (null, listing, keying) = match source {
            Source::Written => (NULL, Listing::Tuple, Keying::Object),
            Source::Stored => (Self::Null(Type::Unsure), Listing::Untyped, Keying::Untyped),
        };
        match value {
            Value::Null => null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(float) => {
                Number::from_printed(*float).map_or_else(|_| Self::unknown(""), Self::Number)
            }
            Value::String(text) if text.is_ascii() => Self::String(text.clone()),
            Value::String(text) => Self::String(composed(text)),
            Value::List(items) | Value::Set(items) => {
                Self::listed(listing, items.iter().map(|item| Self::import(item, source)))
            }
            Value::Map(map) => {
                let entry =
                    |(key, value): (&String, _)| (composed(key), Self::import(value, source));
                Self::keyed(keying, map.iter().map(entry))
            }
            Value::Unknown(text) => Self::Unknown(text.clone()),
            Value::Secret(token) => Self::Secret(token.clone()),
            Value::Marked(inner) => Secrecy::Presumed.close(Self::import(inner, source)),
        }
    }

    /// The value with its marks. A number that a float would print otherwise keeps its digits, as text.
    pub fn export(&self) -> Value {
        match self {
            Self::Null(_) => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) if number.is_small() => Value::Number(number.float()),
            Self::Number(number) => exact::number(&number.to_string()),
            Self::String(text) => Value::String(text.clone()),
            Self::Items(Listing::Set(_), items) => {
                Value::Set(Vec::from_iter(items.iter().map(Self::export)).into())
            }
            Self::Items(_, items) => items.iter().map(Self::export).collect(),
            Self::Entries(Keying::Planned(address), _) => Value::Unknown(address.clone()),
            Self::Entries(_, entries) => {
                let entry = |(key, value): (&Arc<str>, &Self)| (key.to_string(), value.export());
                Map::from_iter(entries.iter().map(entry)).into()
            }
            // With no text it would read "known after apply", which only a plan can tell.
            Self::Unknown(text) if text.is_empty() => Value::unknown("not evaluated"),
            Self::Unknown(text) => Value::Unknown(text.clone()),
            Self::Secret(token) => Value::Secret(token.clone()),
            Self::Marked(_, inner) => marks::mark(inner.export()),
        }
    }

    pub fn export_bare(&self) -> Value {
        marks::bare(&self.export())
    }
}

macro_rules! datum_from {
    ($($source:ty => |$name:ident| $datum:expr;)*) => {
        $(impl From<$source> for Datum {
            fn from($name: $source) -> Self {
                $datum
            }
        })*
    };
}

datum_from! {
    bool => |flag| Self::Bool(flag);
    usize => |count| Self::Number(count.into());
    Number => |number| Self::Number(number);
    &str => |text| Self::String(composed(text));
    String => |text| text.as_str().into();
    &Arc<str> => |key| Self::String(key.clone());
    &Datum => |datum| datum.clone();
}
