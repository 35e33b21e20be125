//! Terraform addresses, such as `module.service["api.v1"].aws_instance.this[0]`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    #[default]
    None,
    Index(u64),
    Name(String),
}

/// It is stored as Terraform writes it, so its fields are free to change.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub modules: Vec<(String, Key)>,
    pub is_data: bool,
    pub type_name: String,
    pub name: String,
    pub key: Key,
}

impl From<&Value> for Key {
    fn from(value: &Value) -> Self {
        match value {
            Value::Number(index) => Self::Index(*index as u64),
            Value::String(name) => Self::Name(name.to_string()),
            _ => Self::None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", super::text::hcl_string(name)),
        }
    }
}

/// Splits `a.b["c.d"].e[0]` into names with their keys.
pub fn steps(mut text: &str) -> Option<Vec<(String, Key)>> {
    let mut steps = Vec::new();
    while !text.is_empty() {
        let (name, mut rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        let mut key = Key::None;
        if let Some(inner) = rest.strip_prefix('[') {
            let mut literal = serde_json::Deserializer::from_str(inner).into_iter::<Value>();
            key = match Key::from(&literal.next()?.ok()?) {
                Key::Name(name) => Key::Name(name.replace("$${", "${").replace("%%{", "%{")),
                key => key,
            };
            rest = inner[literal.byte_offset()..].strip_prefix(']')?;
        }
        steps.push((name.to_owned(), key));
        text = if rest.is_empty() {
            rest
        } else {
            rest.strip_prefix('.')?
        };
    }
    Some(steps)
}

/// Writes a module path with a trailing dot, or nothing for the root.
pub fn module_prefix(modules: &[(String, Key)]) -> String {
    modules
        .iter()
        .map(|(name, key)| format!("module.{name}{key}."))
        .collect()
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let all = steps(text)?;
        let mut address = Self::default();
        let mut rest = all.as_slice();
        loop {
            match rest {
                [(word, _), call, tail @ ..] if word == "module" && !tail.is_empty() => {
                    address.modules.push(call.clone());
                    rest = tail;
                }
                [(word, _), tail @ ..] if word == "data" && tail.len() == 2 => {
                    address.is_data = true;
                    rest = tail;
                }
                [(type_name, Key::None), (name, key)] if type_name != "module" => {
                    return Some(Self {
                        type_name: type_name.clone(),
                        name: name.clone(),
                        key: key.clone(),
                        ..address
                    });
                }
                _ => return None,
            }
        }
    }

    /// The address within its module, without its key.
    pub fn local_name(&self) -> String {
        format!(
            "{}{}.{}",
            if self.is_data { "data." } else { "" },
            self.type_name,
            self.name
        )
    }

    /// The address of the block, which all its instances in all instances of its module share.
    pub fn block(&self) -> String {
        self.modules
            .iter()
            .map(|(name, _)| format!("module.{name}."))
            .collect::<String>()
            + &self.local_name()
    }

    pub fn without_key(&self) -> String {
        module_prefix(&self.modules) + &self.local_name()
    }
}

/// Whether `address` is `prefix`, one of its instances, or inside it.
pub fn is_within(address: &str, prefix: &str) -> bool {
    prefix.is_empty()
        || address
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.without_key(), self.key)
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a resource address"))
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use driftscope_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    fn key() -> impl Strategy<Value = Key> {
        prop_oneof![
            Just(Key::None),
            (0..99u64).prop_map(Key::Index),
            r#"[a.\]\["\\é {\n]{0,6}"#.prop_map(Key::Name)
        ]
    }

    proptest! {
        #![proptest_config(seeded(300))]
        #[test]
        fn addresses_read_back(modules in prop::collection::vec(("module|data|a", key()), 0..3), is_data: bool, key in key()) {
            let address = Address { modules, is_data, type_name: "aws_lb".into(), name: "module".into(), key };
            prop_assert_eq!(Address::parse(&address.to_string()), Some(address));
        }
    }
}
