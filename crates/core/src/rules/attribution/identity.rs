//! Whether an event is about the resource. Being listed under its name is not enough: a call lists all that it names.

use driftscope_model::{Value, secrets};
use driftscope_terraform::Resource;

use super::event::{Event, Field, is_same, words};
use crate::resources::trail::{self, Name};
use crate::resources::{trail_generic, type_named};

const NAMING_WORDS: [&str; 6] = ["arn", "id", "identifier", "name", "resource", "url"];

pub struct Identity<'a> {
    resource: &'a Resource,
    /// Its type has a file of ours, which lists its calls.
    pub is_read: bool,
    /// A request about it has one of these,
    any: Vec<Name>,
    /// and all of these.
    all: Vec<Name>,
}

pub fn noun(name: &str) -> String {
    let mut all = words(name);
    all.retain(|word| !NAMING_WORDS.contains(&word.as_str()));
    all.concat()
}

impl<'a> Identity<'a> {
    /// For a change at this path, or with none to the whole object.
    pub fn new(resource: &'a Resource, path: &[String]) -> Self {
        let is_read = type_named(resource.type_name()).is_some();
        let (any, all) = if is_read {
            (trail::names(resource, path), Vec::new())
        } else {
            trail_generic::names(resource)
        };
        Self {
            resource,
            is_read,
            any,
            all,
        }
    }

    /// What to ask CloudTrail for.
    pub fn lookups(&self) -> Vec<&Value> {
        let mut found = Vec::new();
        for name in self.any.iter().filter(|name| name.is_listed) {
            if !found.contains(&&name.value) {
                found.push(&name.value);
            }
        }
        found
    }

    pub fn names(&self) -> &[Name] {
        &self.any
    }

    /// It exists only within another object, from which it can be detached or removed.
    pub fn is_part(&self) -> bool {
        !self.all.is_empty()
    }

    /// Names such as `orders` are shared across services.
    pub fn is_of_its_service(&self, event: &Event) -> bool {
        self.is_read || trail_generic::is_served_by(self.resource, event.record["service"].text())
    }

    pub fn is_named_in(&self, event: &Event) -> bool {
        let fields = Field::all(event.request());
        let is_given = |name: &Name| fields.iter().any(|field| self.spells(field, name));
        let has_part = |name: &Name| {
            fields
                .iter()
                .any(|field| is_spelling(field.value, &name.value))
        };
        self.any.iter().any(is_given) && self.all.iter().all(has_part)
    }

    /// Whether the request names another object in the place where it would name this one.
    pub fn is_passed_over(&self, event: &Event) -> bool {
        let fields = Field::all(event.request());
        let is_given = |name: &Name| {
            fields
                .iter()
                .any(|field| is_spelling(field.value, &name.value))
        };
        !self.is_read && self.any.iter().any(is_given) && !self.is_named_in(event)
    }

    pub fn is_named_by(&self, field: &Field) -> bool {
        let mut names = self.any.iter().chain(&self.all);
        names.any(|name| self.spells(field, name))
    }

    /// A role and an instance profile may share a name, so the field must be one for this sort of object.
    fn spells(&self, field: &Field, name: &Name) -> bool {
        if !is_spelling(field.value, &name.value) {
            return false;
        }
        let (theirs, own) = (noun(field.name()), noun(name.attribute));
        secrets::is_aws_name(name.value.text())
            || name.value.text().contains("://")
            || words(self.resource.type_name()).concat().ends_with(&theirs)
            || !own.is_empty() && (theirs.ends_with(&own) || own.starts_with(&theirs))
    }

    /// The request without the entries of a batch that are about other objects.
    pub fn own_part(&self, tree: &Value) -> Value {
        let weight = |item: &Value| {
            let names = self.any.iter().chain(&self.all);
            let is_in = |name: &&Name| item.any(&|part| is_spelling(part, &name.value));
            names.filter(is_in).count()
        };
        match tree {
            Value::List(items) if items.iter().all(Value::is_map) => {
                let most = items.iter().map(weight).max();
                let own = items.iter().filter(|item| Some(weight(item)) == most);
                own.map(|item| self.own_part(item)).collect()
            }
            Value::Map(map) => {
                let entry = |(key, inner): (&String, _)| (key.clone(), self.own_part(inner));
                map.iter()
                    .map(entry)
                    .collect::<driftscope_model::Map>()
                    .into()
            }
            _ => tree.clone(),
        }
    }
}

/// Route 53 may add a dot or a path to a name.
pub fn spellings(name: &Value) -> [Value; 3] {
    [
        name.clone(),
        format!("{name}.").into(),
        format!("/hostedzone/{name}").into(),
    ]
}

/// A name may also be given as an ARN that ends in it, or the other way round.
fn is_spelling(given: &Value, name: &Value) -> bool {
    let ends_arn = |arn: &Value, end: &Value| {
        let last = arn.text().rsplit([':', '/']).next().unwrap_or("");
        arn.text().starts_with("arn:") && is_same(&last.into(), end)
    };
    spellings(name)
        .iter()
        .any(|spelling| is_same(given, spelling))
        || ends_arn(given, name)
        || ends_arn(name, given)
}
