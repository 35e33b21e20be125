//! Finds the resources whose code changes them although nothing is seen to differ, as when a line was deleted.
//!
//! Only the provider knows its defaults. Asking it about each of a thousand alike objects would be slow, so objects
//! are sorted by what could make a difference, and one of each sort is asked about.

use std::collections::BTreeSet;

use driftscope_model::Value;
use sha2::{Digest, Sha256};

use crate::schema::{Role, Type};

/// The last words of the arguments on which a provider's defaults depend.
const SWITCHES: [&str; 4] = ["type", "engine", "protocol", "mode"];

#[derive(Default)]
pub(super) struct Build {
    traits: BTreeSet<String>,
    /// It holds a value of this object alone, which may be secret.
    is_personal: bool,
}

/// Whether state has all that is written.
fn covers(of: &Type, stored: &Value, written: &Value) -> bool {
    if of.fields().is_empty() {
        return of.same(stored, written);
    }
    of.fields().iter().all(|(name, field)| {
        let part = &written[name.as_str()];
        part.is_null() || field.role == Role::Block || field.of.same(&stored[name.as_str()], part)
    })
}

impl Build {
    pub fn of(of: &Type, stored: &Value, config: &Value) -> Self {
        let mut build = Self::default();
        build.object("", of, stored, config);
        build
    }

    pub fn key(&self, type_name: &str) -> String {
        let traits = Vec::from_iter(self.traits.iter().map(String::as_str)).join("\n");
        format!("{type_name} {}", hex::encode(Sha256::digest(traits)))
    }

    pub fn is_memorable(&self) -> bool {
        !self.is_personal
    }

    fn object(&mut self, path: &str, of: &Type, stored: &Value, config: &Value) {
        for (name, field) in of.fields() {
            let (held, written) = (&stored[name.as_str()], &config[name.as_str()]);
            let path = format!("{path}.{name}");
            match field.role {
                Role::ReadOnly | Role::WriteOnly => {}
                Role::Chosen if written.is_null() => {}
                Role::Block if written.children().next().is_none() => {
                    let count = held.blocks().len().min(1);
                    self.traits.insert(format!("{path} unset, {count} held"));
                }
                Role::Argument if written.is_null() => {
                    self.is_personal |= field.is_sensitive && !held.is_blank();
                    let held = field.of.normal(held);
                    self.traits.insert(format!("{path} unset, {held} held"));
                }
                Role::Argument | Role::Chosen | Role::Block => {
                    if name
                        .rsplit('_')
                        .next()
                        .is_some_and(|word| SWITCHES.contains(&word))
                    {
                        self.traits.insert(format!("{path} is {written}"));
                    }
                    self.written(&path, &field.of, held, written);
                }
            }
        }
    }

    fn written(&mut self, path: &str, of: &Type, held: &Value, written: &Value) {
        self.traits.insert(path.to_owned());
        let is_paired = held.items().len() == written.items().len() && !written.is_unknown();
        match (of, of.member()) {
            (Type::Object(_), _) if written.is_map() => self.object(path, of, held, written),
            (Type::List(_), Some(block @ Type::Object(_))) if is_paired => {
                for (old, new) in held.items().iter().zip(written.items()) {
                    self.object(path, block, old, new);
                }
            }
            (Type::Set(_), Some(block @ Type::Object(_))) if is_paired => {
                for new in written.items() {
                    let old = held.items().iter().find(|old| covers(block, old, new));
                    self.object(path, block, old.unwrap_or(&Value::Null), new);
                }
            }
            _ if of.same(held, written) => {}
            _ => {
                self.is_personal = true;
                let (held, written) = (of.normal(held), of.normal(written));
                self.traits.insert(format!("{path} {held} to {written}"));
            }
        }
    }
}
