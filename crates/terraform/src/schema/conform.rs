//! Gives a value the exact shape of a type, as Terraform does before it hands the value to a provider.

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::{Map, Value};

use super::{Field, Role, Type};

/// The members in one order and each once, so that equal sets are equal values.
pub fn sorted_set(mut members: Vec<Value>) -> Value {
    members.sort_by_cached_key(|member| serde_json::to_string(member).unwrap_or_default());
    members.dedup_by(|a, b| a == b && !a.has_unknown());
    members.into()
}

impl Field {
    fn conform(&self, value: &Value) -> Result<Value> {
        if self.role != Role::Block {
            return self.of.conform(value);
        }
        for name in value.blocks().iter().flat_map(|it| it.entries().keys()) {
            let block = self.of.member().unwrap_or(&self.of);
            ensure!(block.fields().contains_key(name), "it has no {name}");
        }
        if value.is_null() && self.of.member().is_some() {
            return self.of.conform(&Vec::new().into());
        }
        self.of.conform(value)
    }
}

impl Type {
    /// A resource's or a provider's arguments, with every field present. One that the schema lacks is an error.
    pub fn conform_arguments(&self, arguments: &Value) -> Result<Value> {
        for name in arguments.entries().keys() {
            ensure!(
                self.fields().contains_key(name),
                "this version of the provider has no argument {name}"
            );
        }
        self.conform(&arguments.entries().clone().into())
    }

    /// The errors name places and never values, which may be secret.
    pub fn conform(&self, value: &Value) -> Result<Value> {
        if value.is_null() {
            return Ok(Value::Null);
        }
        if value.is_unknown() {
            return Ok(Value::unknown(""));
        }
        Ok(match self {
            Self::Dynamic => value.clone(),
            Self::String => value.scalar().context("it is not a string")?.into(),
            Self::Number => value.number().context("it is not a number")?.into(),
            Self::Bool => match value.text() {
                "1" => true.into(),
                "0" => false.into(),
                _ => value.boolean().context("it is not true or false")?.into(),
            },
            Self::List(member) | Self::Set(member) => {
                ensure!(value.is_list() || value.is_map(), "it is not a list");
                let members = value.blocks().iter().map(|item| member.conform(item));
                let members = members.collect::<Result<Vec<_>>>()?;
                if matches!(self, Self::Set(_)) {
                    sorted_set(members)
                } else {
                    members.into()
                }
            }
            Self::Map(member) => {
                ensure!(value.is_map() || value.is_list(), "it is not a map");
                let mut entries = Map::new();
                for (key, entry) in value.block().entries() {
                    entries.insert(key.clone(), member.conform(entry)?);
                }
                entries.into()
            }
            Self::Object(fields) => {
                let object = value.block();
                if object.is_null() {
                    return Ok(Value::Null);
                }
                if !object.is_map() {
                    bail!("it is not an object");
                }
                let mut entries = Map::new();
                for (name, field) in fields {
                    let part = field.conform(&object[name.as_str()]);
                    entries.insert(name.clone(), part.with_context(|| name.clone())?);
                }
                entries.into()
            }
        })
    }

    /// What code would say that asks for this stored value: all of it but what only AWS sets.
    pub fn as_written(&self, stored: &Value) -> Value {
        match self {
            Self::Object(fields) if stored.is_map() => {
                let written = |(name, field): (&String, &Field)| {
                    let part = match field.role {
                        Role::ReadOnly | Role::WriteOnly => Value::Null,
                        Role::Argument | Role::Chosen | Role::Block => {
                            field.of.as_written(&stored[name.as_str()])
                        }
                    };
                    (name.clone(), part)
                };
                fields.iter().map(written).collect::<Map>().into()
            }
            Self::List(member) | Self::Set(member) if stored.is_list() => {
                let items = stored.items().iter();
                items.map(|item| member.as_written(item)).collect()
            }
            _ => stored.clone(),
        }
    }
}
