//! A provider's schemas: asked for once for each build, and decoded type by type.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use driftscope_terraform::forecast::{Launch, SchemaOf};
use driftscope_terraform::schema::{Field, Role, Schema, Type};
use prost::Message;
use serde_json::Value as Json;

use crate::cache::Cache;
use crate::messages::{AllSchemas, Attribute, Block, GetSchemas, Nesting, OneSchema};
use crate::package::Binary;
use crate::process::{Process, ensure_no_error};

pub struct Schemas {
    encoded: AllSchemas,
    decoded: Mutex<HashMap<String, Option<Arc<Schema>>>>,
}

impl Schemas {
    pub async fn of(
        binary: &Binary,
        launch: &Launch,
        cache: &Cache,
        patience: Duration,
    ) -> Result<Self> {
        let key = format!("schemas {}", binary.checksum);
        let cached = cache
            .read(&key)
            .and_then(|it| AllSchemas::decode(&it[..]).ok());
        let encoded = match cached.filter(|all| !all.resources.is_empty()) {
            Some(encoded) => encoded,
            None => {
                let process = Process::start(binary, launch, patience).await?;
                let encoded = process.set_up(GetSchemas {}, patience).await?;
                ensure_no_error(&encoded).context("the provider gave no schema")?;
                cache.write(&key, &encoded.encode_to_vec());
                encoded
            }
        };
        Ok(Self {
            encoded,
            decoded: Mutex::default(),
        })
    }

    /// An old provider sets itself up in that call.
    pub fn must_be_asked_for(&self) -> bool {
        !self.encoded.capabilities.works_without_schema_call
    }

    /// `None` too for a schema with a shape that is not known here.
    pub fn get(&self, of: SchemaOf) -> Option<Arc<Schema>> {
        let (key, encoded) = match of {
            SchemaOf::Provider => (String::new(), &self.encoded.provider),
            SchemaOf::Resource(name) => (name.to_owned(), self.encoded.resources.get(name)?),
            SchemaOf::DataSource(name) => {
                (format!("data.{name}"), self.encoded.data_sources.get(name)?)
            }
        };
        let decode = || {
            let OneSchema { version, block } = OneSchema::decode(&encoded[..]).ok()?;
            let of = block_type(&block)?;
            Some(Arc::new(Schema { version, of }))
        };
        let mut decoded = self.decoded.lock().unwrap_or_else(PoisonError::into_inner);
        decoded.entry(key).or_insert_with(decode).clone()
    }
}

fn plain(of: Type, role: Role) -> Field {
    Field {
        of,
        role,
        is_sensitive: false,
    }
}

fn role_of(attribute: &Attribute) -> Role {
    match (attribute.is_computed, attribute.is_optional) {
        _ if attribute.is_write_only => Role::WriteOnly,
        (true, true) => Role::Chosen,
        (true, false) => Role::ReadOnly,
        (false, _) => Role::Argument,
    }
}

fn block_type(block: &Block) -> Option<Type> {
    let mut fields = BTreeMap::new();
    for attribute in &block.attributes {
        let field = Field {
            of: spelled_type(&serde_json::from_slice(&attribute.type_json).ok()?)?,
            role: role_of(attribute),
            is_sensitive: attribute.is_sensitive,
        };
        fields.insert(attribute.name.clone(), field);
    }
    for nested in &block.blocks {
        let object = block_type(&nested.block)?;
        let of = match Nesting::try_from(nested.nesting).ok()? {
            Nesting::Single | Nesting::Group => object,
            Nesting::List => Type::List(object.into()),
            Nesting::Set => Type::Set(object.into()),
            Nesting::Map => Type::Map(object.into()),
        };
        fields.insert(nested.name.clone(), plain(of, Role::Block));
    }
    Some(Type::Object(fields))
}

/// From JSON such as `"bool"` or `["set", "string"]`.
fn spelled_type(spelled: &Json) -> Option<Type> {
    let member = || spelled_type(&spelled[1]).map(Box::new);
    Some(match spelled.as_str().or(spelled[0].as_str())? {
        "string" => Type::String,
        "number" => Type::Number,
        "bool" => Type::Bool,
        "dynamic" => Type::Dynamic,
        "list" => Type::List(member()?),
        "set" => Type::Set(member()?),
        "map" => Type::Map(member()?),
        "object" => {
            let mut fields = BTreeMap::new();
            for (name, inner) in spelled[1].as_object()? {
                fields.insert(name.clone(), plain(spelled_type(inner)?, Role::Argument));
            }
            Type::Object(fields)
        }
        _ => return None,
    })
}
