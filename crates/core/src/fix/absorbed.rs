//! The drift that an apply takes into state: what its preview listed, and what its plan holds beyond that.
//!
//! A refresh rewrites much that nobody changed: null becomes empty, and a parent learns of members that other
//! resources own. So both sides of a drift are brought to the spelling in which the preview compared them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::text::listed;
use driftscope_model::value::NULL;
use driftscope_model::{Inventory, Reader, Value, secrets};
use driftscope_terraform::hcl::Config;
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::state::Stored;
use driftscope_terraform::{Action, Plan, PlannedChange, Resource, Stack};

use crate::resources::claims::Claims;
use crate::resources::spelling::{Side, spell};
use crate::resources::{self, Collection, Lookup, Members, conventions};

/// Attributes that no reader gives, and that only echo other attributes or other resources.
const ECHOES: [(&str, &str); 6] = [
    ("aws_ebs_volume", "create_time"),
    ("aws_eip", "private_dns"),
    ("aws_eip", "public_dns"),
    (
        "aws_elasticache_replication_group",
        "node_group_configuration",
    ),
    ("aws_lb_target_group", "load_balancer_arns"),
    ("aws_network_interface", "private_dns_name"),
];

/// What a preview said of one resource's drift.
#[derive(Clone, Debug, PartialEq)]
pub enum Absorbed {
    Anything,
    Gone,
    Listed(Sighting),
}

/// An object as the preview saw it in AWS.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    /// The attributes that state has, if known. A newer provider adds others, and that is no drift.
    pub attributes: Option<BTreeSet<String>>,
    /// By path, the [canonical](Value::canonical) text of each value that state lacks; `None` for a secret.
    pub values: BTreeMap<String, Option<String>>,
    /// By collection, the texts of all its members, or the keys of those that hold a secret.
    pub members: BTreeMap<String, BTreeSet<String>>,
}

impl Sighting {
    pub fn see_members(&mut self, collection: &str, members: Members) {
        let seen = self.members.entry(collection.to_owned()).or_default();
        for (key, member) in members.by_key {
            if secrets::holds_token(&member.text) {
                seen.insert(secrets::without_tokens(&key));
            } else {
                seen.insert(member.text);
            }
        }
    }

    fn has_value(&self, path: &[String], value: &Value) -> bool {
        // A row stands for all below it where the preview saw a secret, or did not take blocks apart.
        (1..=path.len()).any(|depth| match self.values.get(&path[..depth].join(".")) {
            Some(Some(seen)) if depth == path.len() => *seen == value.canonical(),
            Some(_) => true,
            None => false,
        })
    }

    /// Whether each member that came or went had done so when the preview looked.
    fn has_members(&self, collection: &str, before: &Members, after: &Members) -> bool {
        let Some(seen) = self.members.get(collection) else {
            return texts(before) == texts(after);
        };
        let (old, new) = (texts(before), texts(after));
        let mut came = new.difference(&old);
        let mut went = old.difference(&new);
        came.all(|(key, text)| seen.contains(*text) || seen.contains(*key))
            && went.all(|(key, text)| after.by_key.contains_key(*key) || !seen.contains(*text))
    }
}

fn texts(members: &Members) -> BTreeSet<(&str, &str)> {
    let all = members.by_key.iter();
    all.map(|(key, member)| (key.as_str(), member.text.as_str()))
        .collect()
}

/// The objects of a plan, read with no code and no AWS.
pub(super) struct PlanReading {
    stack: Stack,
    claims: Claims,
}

impl PlanReading {
    pub fn new(plan: &Plan) -> Self {
        let mut objects = BTreeMap::new();
        for object in &plan.refreshed {
            objects.insert(
                (object.address.clone(), object.deposed.clone()),
                object.clone(),
            );
        }
        // What is gone still accounts for its echo in a parent.
        for change in plan
            .changes
            .iter()
            .chain(&plan.drift)
            .filter(|change| change.before.is_map())
        {
            let key = (change.address.clone(), change.deposed.clone());
            objects.entry(key).or_insert_with(|| Stored {
                address: change.address.clone(),
                deposed: change.deposed.clone(),
                attributes: change.before.clone(),
                ..Stored::default()
            });
        }
        let mut inputs = StackInputs::default();
        inputs.state.objects = objects.into_values().collect();
        let stack = Stack::restore(inputs, Config::default(), &BTreeMap::new());
        let claims = Claims::new(std::slice::from_ref(&stack));
        Self { stack, claims }
    }

    /// The top-level attributes whose drift the sighting does not have. It gives no values: a fresh plan is not masked.
    pub fn unseen(&self, drift: &PlannedChange, seen: &Sighting) -> BTreeSet<String> {
        let Some(resource) = self.stack.resource(&label(drift)) else {
            return drift.touched_attributes().map(str::to_owned).collect();
        };
        let known = resources::type_named(resource.type_name());
        let spelled = |side| spell(side, Side::Stored, resource, known, &self.claims);
        let mut walk = DriftWalk {
            seen,
            computed: known.map_or(&[], |known| known.computed),
            path: Vec::new(),
            unseen: BTreeSet::new(),
        };
        walk.value(&spelled(&drift.before), &spelled(&drift.after));
        if let Some(stored) = &seen.attributes {
            walk.unseen.retain(|name| stored.contains(name));
        }
        for collection in known.iter().flat_map(|known| known.collections) {
            let before = self.members(resource, collection, &drift.before);
            let after = self.members(resource, collection, &drift.after);
            if !seen.has_members(collection.name, &before, &after) {
                walk.unseen.insert(collection.name.to_owned());
            }
        }
        walk.unseen
            .retain(|name| !ECHOES.contains(&(resource.type_name(), name)));
        walk.unseen
    }

    fn members(&self, resource: &Resource, collection: &Collection, side: &Value) -> Members {
        let lookup = Lookup {
            stack: &self.stack,
            resource,
            reader: Reader {
                inventory: &Inventory::default(),
                scope: &resource.scope,
                misses: &RefCell::default(),
            },
            deep: false,
        };
        let read = collection.inline;
        read.map(|read| read(&side[collection.name], &lookup))
            .unwrap_or_default()
    }
}

/// Walks both sides of a drift down to single values, by the paths that rows have.
struct DriftWalk<'a> {
    seen: &'a Sighting,
    computed: &'a [&'a str],
    path: Vec<String>,
    unseen: BTreeSet<String>,
}

impl DriftWalk<'_> {
    fn below(&mut self, step: String, before: &Value, after: &Value) {
        self.path.push(step);
        self.value(before, after);
        self.path.pop();
    }

    fn value(&mut self, before: &Value, after: &Value) {
        // Nobody can set a read-only attribute, so it is no evidence of a change.
        if before == after || self.computed.contains(&self.path.join(".").as_str()) {
            return;
        }
        if before
            .items()
            .iter()
            .chain(after.items())
            .any(Value::is_map)
        {
            let count = before.items().len().max(after.items().len());
            for index in 0..count {
                let before = before.items().get(index).unwrap_or(&NULL);
                let after = after.items().get(index).unwrap_or(&NULL);
                if index == 0 {
                    self.value(before, after);
                } else {
                    self.below(index.to_string(), before, after);
                }
            }
        } else if before.is_map() || after.is_map() {
            let keys: BTreeSet<_> = before
                .entries()
                .keys()
                .chain(after.entries().keys())
                .collect();
            for key in keys {
                self.below(key.clone(), &before[key.as_str()], &after[key.as_str()]);
            }
        } else if !self.is_noise(before, after) && !self.seen.has_value(&self.path, after) {
            self.unseen.extend(self.path.first().cloned());
        }
    }

    fn is_noise(&self, before: &Value, after: &Value) -> bool {
        let is_tag = self
            .path
            .iter()
            .rev()
            .skip(1)
            .any(|step| conventions::holds_tags(step));
        // The texts "false" and "0" count as blank, but a provider does not make them up.
        let has_text = |side: &Value| side.any(&|part| part.some_text().is_some());
        !is_tag && before.same(after) && has_text(before) == has_text(after)
    }
}

pub(super) fn label(change: &PlannedChange) -> String {
    match &change.deposed {
        Some(key) => format!("{} (deposed {key})", change.address),
        None => change.address.to_string(),
    }
}

/// The plan's drift that is not among what was shown.
pub(super) fn unlisted(shown: &BTreeMap<String, Absorbed>, plan: &Plan) -> Vec<String> {
    let reading = PlanReading::new(plan);
    let nothing = Sighting::default();
    let mut found = Vec::new();
    for drift in plan.drift.iter().filter(|drift| !drift.address.is_data) {
        let label = label(drift);
        let moved = || shown.get(&drift.previous_address.as_ref()?.to_string());
        let seen = match shown.get(&label).or_else(moved) {
            Some(Absorbed::Anything) => continue,
            Some(Absorbed::Gone) if drift.action == Action::Delete => continue,
            Some(Absorbed::Listed(seen)) => seen,
            Some(Absorbed::Gone) | None => &nothing,
        };
        if drift.action == Action::Delete {
            found.push(format!("{label} is gone"));
            continue;
        }
        let unseen = reading.unseen(drift, seen);
        if !unseen.is_empty() {
            found.push(format!("{label} ({})", listed(unseen)));
        }
    }
    found
}
