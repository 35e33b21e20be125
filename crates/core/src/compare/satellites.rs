//! Tells when a value of a type with no reader is only a copy of what a separate resource owns, as a role's policies are.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use driftscope_model::Value;
use driftscope_terraform::{Resource, Stack};

/// The attributes by which one resource names another.
const HANDLES: [&str; 5] = ["id", "arn", "name", "identifier", "url"];

pub(super) struct Satellites<'a> {
    stack: &'a Stack,
    /// The resources whose state has each text as an attribute, or in one that is a list.
    naming: OnceCell<HashMap<&'a str, Vec<&'a Resource>>>,
}

/// Its texts and numbers. JSON is taken apart, since AWS respells it.
fn add_leaves(value: &Value, leaves: &mut BTreeSet<String>) {
    value.each_leaf(
        "",
        &mut |_, leaf| match serde_json::from_str::<Value>(leaf.text()) {
            Ok(document) if document.is_map() || document.is_list() => {
                add_leaves(&document, leaves)
            }
            _ if leaf.is_blank() => {}
            _ => drop(leaves.insert(leaf.to_string())),
        },
    );
}

/// `aws_s3_bucket_cors_configuration` is named for the `cors_rule` of `aws_s3_bucket`.
fn is_named_for(satellite: &Resource, parent: &Resource, attribute: &str) -> bool {
    let part = satellite.type_name().strip_prefix(parent.type_name());
    let Some(part) = part.and_then(|part| part.strip_prefix('_')) else {
        return false;
    };
    let stem = |name: &str| {
        name.split('_')
            .next()
            .unwrap_or(name)
            .replace("acceleration", "accelerate")
    };
    stem(part) == stem(attribute) || (part, attribute) == ("acl", "grant")
}

impl<'a> Satellites<'a> {
    pub fn of(stack: &'a Stack) -> Self {
        Self {
            stack,
            naming: OnceCell::new(),
        }
    }

    fn naming(&self, parent: &Resource) -> Vec<&'a Resource> {
        let index = self.naming.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for resource in &self.stack.resources {
                for value in resource.state().children() {
                    for text in value.some_text().into_iter().chain(value.texts()) {
                        index.entry(text).or_default().push(resource);
                    }
                }
            }
            index
        });
        let handles = HANDLES
            .iter()
            .filter_map(|name| parent.state()[*name].some_text());
        let naming = handles.filter_map(|handle| index.get(handle)).flatten();
        naming
            .copied()
            .filter(|other| other.label != parent.label)
            .collect()
    }

    /// Whether other resources account for all that has moved in the attribute.
    pub fn own(&self, parent: &Resource, attribute: &str, state: &Value, live: &Value) -> bool {
        let satellites = self.naming(parent);
        let mut theirs = BTreeSet::new();
        for satellite in &satellites {
            add_leaves(satellite.state(), &mut theirs);
            if let Some(opinion) = &satellite.opinion {
                add_leaves(&opinion.live, &mut theirs);
            }
        }
        let [before, after] = [state, live].map(|side| {
            let mut leaves = BTreeSet::new();
            add_leaves(side, &mut leaves);
            leaves
        });
        let is_theirs = !theirs.is_empty()
            && before != after
            && before
                .symmetric_difference(&after)
                .all(|leaf| theirs.contains(leaf));
        // In a set of names, each member has an owner of its own.
        let has_members = live.texts().next().is_some();
        is_theirs
            || !has_members
                && satellites
                    .iter()
                    .any(|it| is_named_for(it, parent, attribute))
    }
}
