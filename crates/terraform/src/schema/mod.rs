//! What a provider says of the shape of a type, and what follows for its values.
//!
//! Snapshots store these types, so their serialised names do not change.

mod conform;
mod propose;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use driftscope_model::Value;
use serde::{Deserialize, Serialize};

pub use self::conform::sorted_set;
pub use self::propose::keep_ignored;
use crate::state::Path;

/// A nested block is an object, or a collection of objects, in a field whose role is [`Role::Block`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    #[serde(rename = "string")]
    String,
    #[serde(rename = "number")]
    Number,
    #[serde(rename = "bool")]
    Bool,
    #[serde(rename = "dynamic")]
    Dynamic,
    #[serde(rename = "list")]
    List(Box<Type>),
    #[serde(rename = "set")]
    Set(Box<Type>),
    #[serde(rename = "map")]
    Map(Box<Type>),
    #[serde(rename = "object")]
    Object(BTreeMap<String, Field>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    #[serde(rename = "type")]
    pub of: Type,
    #[serde(rename = "role")]
    pub role: Role,
    #[serde(rename = "sensitive", default)]
    pub is_sensitive: bool,
}

/// Who gives a field its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The code, or else the provider's default.
    #[serde(rename = "argument")]
    Argument,
    /// The code, or else AWS.
    #[serde(rename = "chosen")]
    Chosen,
    #[serde(rename = "read_only")]
    ReadOnly,
    /// The code, and state never holds it.
    #[serde(rename = "write_only")]
    WriteOnly,
    #[serde(rename = "block")]
    Block,
}

#[derive(Clone, Debug)]
pub struct Schema {
    pub version: i64,
    pub of: Type,
}

static NO_FIELDS: BTreeMap<String, Field> = BTreeMap::new();

impl Type {
    pub fn fields(&self) -> &BTreeMap<String, Field> {
        match self {
            Self::Object(fields) => fields,
            _ => &NO_FIELDS,
        }
    }

    pub fn member(&self) -> Option<&Type> {
        match self {
            Self::List(member) | Self::Set(member) | Self::Map(member) => Some(member),
            Self::String | Self::Number | Self::Bool | Self::Dynamic | Self::Object(_) => None,
        }
    }

    /// Sets have no order and lists have one. Null is "" and any empty collection, but neither `false` nor 0.
    pub fn same(&self, a: &Value, b: &Value) -> bool {
        a == b || self.normal(a) == self.normal(b)
    }

    /// A text that is equal for values that are [`same`](Self::same), and empty for nothing.
    pub fn normal(&self, value: &Value) -> String {
        let joined = |parts: Vec<String>| {
            if parts.is_empty() {
                String::new()
            } else {
                format!("({})", parts.join(","))
            }
        };
        match self {
            Self::List(member) | Self::Set(member) if value.is_list() => {
                let items = value.items().iter();
                let mut members: Vec<_> = items.map(|item| member.normal(item)).collect();
                if matches!(self, Self::Set(_)) {
                    members.sort();
                }
                joined(members)
            }
            Self::Map(member) if value.is_map() => {
                let present = value.entries().iter().filter(|(_, it)| !it.is_null());
                let entries = present.map(|(key, it)| format!("{key:?}={}", member.normal(it)));
                joined(entries.collect())
            }
            Self::Object(fields) if value.is_map() => {
                let mut filled = Vec::new();
                for (name, field) in fields {
                    let text = field.of.normal(&value[name.as_str()]);
                    if !text.is_empty() {
                        filled.push(format!("{name}={text}"));
                    }
                }
                joined(filled)
            }
            _ if value.is_null() || *value == Value::from("") => String::new(),
            _ => format!("{:?}", value.scalar().unwrap_or(format!("{value:?}"))),
        }
    }

    /// The paths in this value that the schema calls sensitive.
    pub fn sensitive_paths(&self, value: &Value) -> Vec<Path> {
        let mut paths = Vec::new();
        let mut below = |step: String, inner: Vec<Path>| {
            for rest in inner {
                paths.push([vec![step.clone()], rest].concat());
            }
        };
        for (name, field) in self.fields() {
            let part = &value[name.as_str()];
            if part.is_null() {
                continue;
            }
            if field.is_sensitive || field.role == Role::WriteOnly {
                below(name.clone(), vec![Path::new()]);
            } else {
                below(name.clone(), field.of.sensitive_paths(part));
            }
        }
        if let Some(member @ Self::Object(_)) = self.member() {
            for (index, item) in value.items().iter().enumerate() {
                below(index.to_string(), member.sensitive_paths(item));
            }
            for (key, item) in value.entries() {
                below(key.clone(), member.sensitive_paths(item));
            }
        }
        paths
    }
}
