//! What a resource that is to be created says about the object that it may stand for.

use std::collections::HashMap;

use driftscope_model::Value;
use driftscope_terraform::Resource;

use crate::resources;

/// For each new address that is known to take over just one object, the resource that has the object.
pub(super) type Predecessors<'a> = HashMap<&'a str, &'a Resource>;

/// Attributes with their values in canonical form, in which a blank is "".
pub(super) type Facts<'a> = Vec<(&'a str, String)>;

/// Arguments that single an object out, where they cannot change in place.
const NAMES: [&str; 4] = ["name", "cluster_id", "replication_group_id", "cidr_block"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Likeness {
    /// Tags and other changeable arguments count too.
    Exact,
    /// An edit in place may come with the move.
    Rough,
}

#[derive(Default)]
pub(super) struct Description<'a> {
    /// The old object must agree with all of these.
    pub required: Facts<'a>,
    /// It may differ in these, but one that agrees is evidence.
    hints: Facts<'a>,
}

impl<'a> Description<'a> {
    /// `after` holds the attributes that the resource is planned to have.
    pub fn of(
        new: &Resource,
        after: &'a Value,
        predecessors: &Predecessors,
        likeness: Likeness,
    ) -> Option<Self> {
        let fixed = resources::type_named(new.type_name()).map_or(&[][..], |known| known.replaces);
        let is_named = NAMES
            .iter()
            .any(|name| fixed.contains(name) && after[*name].some_text().is_some());
        let is_exact = likeness == Likeness::Exact;
        let mut description = Self::default();
        for (name, value) in after.entries() {
            let name = name.as_str();
            let is_fixed = fixed.contains(&name);
            if value.has_unknown() {
                let identifies = is_fixed && new.sets(name);
                match after_moves(&new.arguments()[name], predecessors) {
                    Some(value) if identifies || is_exact => {
                        description.required.push((name, value.canonical()))
                    }
                    Some(value) => description.hints.push((name, value.canonical())),
                    None if identifies => return None,
                    None => {}
                }
                continue;
            }
            let is_given = new.sets(name) || new.declared.is_none() && !value.is_null();
            let is_plain = is_given && !value.any(&Value::is_map) && !name.starts_with("tags");
            if is_fixed && !value.is_null()
                || is_plain && !is_named
                || is_exact && new.sets(name) && (is_plain || name == "tags")
            {
                description.required.push((name, value.canonical()));
            }
        }
        Some(description)
    }

    /// The sets of facts that each prove a match. Agreeing only on blanks proves nothing.
    pub fn proofs(&self) -> Vec<Facts<'a>> {
        let is_filled = |(_, value): &&(&str, String)| !value.is_empty();
        if self.required.iter().any(|fact| is_filled(&fact)) {
            return vec![self.required.clone()];
        }
        let with_required =
            |hint: &(&'a str, String)| self.required.iter().chain([hint]).cloned().collect();
        self.hints
            .iter()
            .filter(is_filled)
            .map(with_required)
            .collect()
    }
}

/// What an unknown value comes to, if it is an attribute of a resource that is itself just moving.
fn after_moves<'a>(value: &Value, predecessors: &Predecessors<'a>) -> Option<&'a Value> {
    let Value::Unknown(reference) = value else {
        return None;
    };
    let (address, attribute) = reference.rsplit_once('.')?;
    Some(&predecessors.get(address)?.state()[attribute])
}
