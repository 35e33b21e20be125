//! What standalone resources own on other objects. A parent's copy of such a member is only a mirror.

use std::collections::{HashMap, HashSet};

use driftscope_model::Value;
use driftscope_terraform::{Resource, Stack};

use super::{TYPES, ec2_tag};

/// The key of a claim on a whole attribute or collection.
pub const ALL: &str = "*";

pub struct Claim {
    parent: String,
    attribute: &'static str,
    key: String,
}

/// A resource that may make claims, with either its state or its arguments.
pub struct Claimant<'a> {
    pub stack: &'a Stack,
    pub resource: &'a Resource,
    pub attributes: &'a Value,
}

pub type MakeClaims = fn(&Claimant) -> Vec<Claim>;

/// Types that have no reader, and own a part of a type that has one.
pub struct Companion {
    pub names: &'static [&'static str],
    pub claims: MakeClaims,
}

/// The claims on one attribute of one object.
#[derive(Default)]
struct Claimed {
    keys: HashSet<String>,
    /// The indexes of the stacks that make them.
    stacks: HashSet<usize>,
}

/// Claims by parent id, then attribute.
#[derive(Default)]
pub struct Claims(HashMap<String, HashMap<&'static str, Claimed>>);

impl Claim {
    pub fn member(parent: &str, attribute: &'static str, key: &str) -> Self {
        Self {
            parent: parent.to_owned(),
            attribute,
            key: key.to_owned(),
        }
    }

    pub fn whole(parent: &str, attribute: &'static str) -> Self {
        Self::member(parent, attribute, ALL)
    }
}

impl Claimant<'_> {
    pub fn text(&self, attribute: &str) -> &str {
        self.attributes[attribute].text()
    }
}

/// Each type's name, with how it makes its claims.
fn claiming_types() -> Vec<(&'static str, MakeClaims)> {
    let mut types: Vec<_> = TYPES
        .iter()
        .map(|known| (known.name, known.claims))
        .collect();
    let companions = TYPES.iter().flat_map(|known| known.companions);
    for companion in companions.chain([&ec2_tag::COMPANION]) {
        types.extend(companion.names.iter().map(|name| (*name, companion.claims)));
    }
    types
}

impl Claims {
    pub fn new(stacks: &[Stack]) -> Self {
        let mut claims = Self::default();
        for (type_name, make) in claiming_types() {
            for (index, stack) in stacks.iter().enumerate() {
                for resource in stack.of_type(type_name) {
                    for attributes in [resource.state(), resource.arguments()] {
                        if attributes.is_map() {
                            claims.add(
                                index,
                                make(&Claimant {
                                    stack,
                                    resource,
                                    attributes,
                                }),
                            );
                        }
                    }
                }
            }
        }
        claims
    }

    fn add(&mut self, stack: usize, claims: Vec<Claim>) {
        for claim in claims.into_iter().filter(|claim| !claim.parent.is_empty()) {
            let attributes = self.0.entry(claim.parent).or_default();
            let claimed = attributes.entry(claim.attribute).or_default();
            claimed.keys.insert(claim.key);
            claimed.stacks.insert(stack);
        }
    }

    fn on(&self, parent: &str, name: &str) -> Option<&Claimed> {
        self.0.get(parent)?.get(name)
    }

    pub fn any_on(&self, parent: &str) -> bool {
        self.0.contains_key(parent)
    }

    pub fn covers(&self, parent: &str, name: &str, key: &str) -> bool {
        self.on(parent, name)
            .is_some_and(|claimed| claimed.keys.contains(key) || claimed.keys.contains(ALL))
    }

    /// Whether the stack manages any member of the collection.
    pub fn has_some(&self, parent: &str, name: &str, stack: usize) -> bool {
        self.on(parent, name)
            .is_some_and(|claimed| claimed.stacks.contains(&stack))
    }
}
