//! One value type for config, state, plan and AWS. Clones are cheap.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub type Map = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(Arc<str>),
    List(Arc<Vec<Value>>),
    /// Only the evaluator makes these: state and plans write sets as lists.
    Set(Arc<Vec<Value>>),
    Map(Arc<Map>),
    /// Holds the expression or reference that could not be evaluated.
    Unknown(Arc<str>),
    /// Holds a token that is equal for equal secrets and tells nothing else.
    Secret(Arc<str>),
    /// A sensitive value in clear, while it is evaluated. It is neither shown nor stored.
    Marked(Arc<Value>),
}

pub static NULL: Value = Value::Null;
static NO_ENTRIES: Map = Map::new();

/// Builds a [`Value::Map`].
#[macro_export]
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::Value::from($crate::Map::from([$(($key.to_string(), $crate::Value::from($value))),*]))
    };
}

impl Value {
    pub fn unknown(text: &str) -> Self {
        Self::Unknown(text.into())
    }

    /// The text of a string or the token of a secret, else "".
    pub fn text(&self) -> &str {
        match self {
            Self::String(text) | Self::Secret(text) => text,
            _ => "",
        }
    }

    pub fn some_text(&self) -> Option<&str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    /// A string, number or boolean as Terraform would write it into a string.
    pub fn scalar(&self) -> Option<String> {
        match self {
            Self::String(_) | Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::String(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    pub fn int(&self) -> Option<i64> {
        self.number()
            .filter(|number| number.fract() == 0.0)
            .map(|number| number as i64)
    }

    pub fn boolean(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::String(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        self.boolean() == Some(true)
    }

    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) | Self::Set(items) => items,
            _ => &[],
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Self::some_text)
    }

    pub fn has(&self, text: &str) -> bool {
        self.texts().any(|item| item == text)
    }

    pub fn entries(&self) -> &Map {
        match self {
            Self::Map(map) => map,
            _ => &NO_ENTRIES,
        }
    }

    /// The entries to change. Anything but a map becomes an empty map first.
    pub fn entries_mut(&mut self) -> &mut Map {
        if !self.is_map() {
            *self = Map::new().into();
        }
        match self {
            Self::Map(map) => Arc::make_mut(map),
            _ => unreachable!("made a map above"),
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.entries_mut().insert(key.to_owned(), value.into());
    }

    /// Rewrites the entry, if it is there and known.
    pub fn update(&mut self, key: &str, change: impl FnOnce(&Value) -> Value) {
        if !matches!(self[key], Self::Null | Self::Unknown(_)) {
            let changed = change(&self[key]);
            self.set(key, changed);
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        // A shared map is copied only if it changes.
        if !self.entries().contains_key(key) {
            return None;
        }
        self.entries_mut().remove(key)
    }

    /// A nested block, which state holds as a list of one and JSON config may hold as a map.
    pub fn block(&self) -> &Value {
        self.items()
            .first()
            .unwrap_or(if self.is_list() { &NULL } else { self })
    }

    pub fn blocks(&self) -> &[Value] {
        if self.is_map() {
            std::slice::from_ref(self)
        } else {
            self.items()
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let items = match self {
            Self::Marked(inner) => std::slice::from_ref(&**inner),
            _ => self.items(),
        };
        items.iter().chain(self.entries().values())
    }

    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    pub fn has_unknown(&self) -> bool {
        self.any(&Self::is_unknown)
    }

    pub fn has_secret(&self) -> bool {
        self.any(&Self::is_secret)
    }

    /// Providers write "nothing" as null, "", 0, false or an empty collection, by version and by accident.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(flag) => !flag,
            Self::Number(number) => *number == 0.0,
            Self::String(text) => matches!(&**text, "" | "0" | "false"),
            Self::Unknown(_) | Self::Secret(_) => false,
            _ => self.children().all(Self::is_blank),
        }
    }

    /// Equality as the provider sees it: order, scalar types and the kinds of blank do not count.
    pub fn same(&self, other: &Value) -> bool {
        self == other || self.canonical() == other.canonical()
    }

    /// A text that is equal for values that are [`same`](Self::same).
    pub fn canonical(&self) -> String {
        match self {
            _ if self.is_blank() => String::new(),
            Self::List(items) | Self::Set(items) => {
                let mut members: Vec<_> = items.iter().map(Self::canonical).collect();
                members.sort();
                format!("[{}]", members.join("\0"))
            }
            Self::Map(map) => {
                let filled = map.iter().filter(|(_, value)| !value.is_blank());
                format!(
                    "{{{}}}",
                    filled
                        .map(|(key, value)| format!("{key}={}", value.canonical()))
                        .collect::<Vec<_>>()
                        .join("\0")
                )
            }
            // A fraction too long for a float is kept as text, and a provider rounds it.
            Self::String(text) if text.len() > 17 && text.contains('.') => self
                .number()
                .map_or_else(|| text.to_string(), |number| number.to_string()),
            _ => self.to_string(),
        }
    }

    /// Replaces the leaves for which `change` has an answer, given the nearest key. Untouched branches stay shared.
    pub fn map_leaves(&self, change: &impl Fn(&str, &Value) -> Option<Value>) -> Value {
        self.changed_leaves("", change)
            .unwrap_or_else(|| self.clone())
    }

    fn changed_leaves(
        &self,
        key: &str,
        change: &impl Fn(&str, &Value) -> Option<Value>,
    ) -> Option<Value> {
        match self {
            Self::List(items) | Self::Set(items) => {
                let mut copy: Option<Vec<Value>> = None;
                for (index, item) in items.iter().enumerate() {
                    if let Some(changed) = item.changed_leaves(key, change) {
                        copy.get_or_insert_with(|| items.to_vec())[index] = changed;
                    }
                }
                copy.map(|items| match self {
                    Self::Set(_) => Self::Set(items.into()),
                    _ => items.into(),
                })
            }
            Self::Map(map) => {
                let mut copy: Option<Value> = None;
                for (key, value) in map.iter() {
                    if let Some(changed) = value.changed_leaves(key, change) {
                        copy.get_or_insert_with(|| self.clone()).set(key, changed);
                    }
                }
                copy
            }
            leaf => change(key, leaf),
        }
    }

    pub fn each_leaf<'a>(&'a self, key: &'a str, visit: &mut impl FnMut(&'a str, &'a Value)) {
        match self {
            Self::List(items) | Self::Set(items) => {
                for item in items.iter() {
                    item.each_leaf(key, visit);
                }
            }
            Self::Map(map) => {
                for (key, value) in map.iter() {
                    value.each_leaf(key, visit);
                }
            }
            leaf => visit(key, leaf),
        }
    }

    /// Follows map keys and list positions.
    pub fn at(&self, path: &[String]) -> &Value {
        path.iter()
            .fold(self, |value, step| match step.parse::<usize>() {
                Ok(index) if value.is_list() => value.items().get(index).unwrap_or(&NULL),
                _ => &value[step.as_str()],
            })
    }

    pub fn at_mut(&mut self, path: &[String]) -> Option<&mut Value> {
        path.iter().try_fold(self, |value, step| match value {
            Self::List(items) | Self::Set(items) => {
                Arc::make_mut(items).get_mut(step.parse::<usize>().ok()?)
            }
            Self::Map(map) => Arc::make_mut(map).get_mut(step),
            _ => None,
        })
    }

    /// JSON for reports: secrets and unknowns become plain words.
    pub fn to_report(&self) -> serde_json::Value {
        let plain = self.map_leaves(&|_, leaf| match leaf {
            Self::Secret(_) => Some("(sensitive)".into()),
            Self::Unknown(_) => Some(leaf.to_string().into()),
            _ => None,
        });
        serde_json::to_value(plain).unwrap_or_default()
    }
}

impl std::ops::Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.entries().get(key).unwrap_or(&NULL)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::String(text) | Self::Secret(text) => f.write_str(text),
            Self::Marked(_) => f.write_str("(sensitive)"),
            Self::Unknown(text) if text.is_empty() => f.write_str("(known after apply)"),
            Self::Unknown(text) => write!(f, "(unknown: {text})"),
            Self::List(items) | Self::Set(items) => {
                write!(
                    f,
                    "[{}]",
                    items
                        .iter()
                        .map(Value::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Self::Map(map) => {
                let filled = map.iter().filter(|(_, value)| !value.is_blank());
                write!(
                    f,
                    "{{{}}}",
                    filled
                        .map(|(key, value)| format!("{key} = {value}"))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => |$name:ident| $value:expr;)*) => {
        $(impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        })*
    };
}

value_from! {
    bool => |flag| Self::Bool(flag);
    f64 => |number| Self::Number(number);
    i32 => |number| Self::Number(number.into());
    i64 => |number| Self::Number(number as f64);
    usize => |number| Self::Number(number as f64);
    &str => |text| Self::String(text.into());
    String => |text| Self::String(text.into());
    &String => |text| text.as_str().into();
    &[String] => |texts| texts.iter().collect();
    &Value => |value| value.clone();
    Vec<Value> => |items| Self::List(Arc::new(items));
    Map => |map| Self::Map(Arc::new(map));
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

/// JSON has no unknowns or secrets, so each is stored as a map with this one key.
const UNKNOWN_TAG: &str = "$unknown";
const SECRET_TAG: &str = "$secret";

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
                serializer.serialize_i64(*number as i64)
            }
            Self::Number(number) => serializer.serialize_f64(*number),
            Self::String(text) => serializer.serialize_str(text),
            Self::List(items) | Self::Set(items) => items.serialize(serializer),
            Self::Map(map) => map.serialize(serializer),
            Self::Unknown(text) => serializer.collect_map([(UNKNOWN_TAG, text)]),
            Self::Secret(token) => serializer.collect_map([(SECRET_TAG, token)]),
            Self::Marked(_) => serializer.collect_map([(UNKNOWN_TAG, "sensitive")]),
        }
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let map: Map =
            std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>()?;
        if map.len() != 1 {
            return Ok(map.into());
        }
        Ok(match map.first_key_value() {
            Some((key, Value::String(token))) if key == SECRET_TAG => Value::Secret(token.clone()),
            Some((key, Value::String(text))) if key == UNKNOWN_TAG => Value::Unknown(text.clone()),
            _ => map.into(),
        })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}
