//! Whether a request holds an attribute's new value. AWS and Terraform name most things with the same words.

use driftscope_model::{Kind, Value, object, secrets, trail};
use driftscope_terraform::Resource;

use super::event::{Event, Field, is_same, words};
use super::identity::Identity;
use super::verdict::Bearing;
use crate::compare::Row;
use crate::resources::{conventions, elb_attributes, type_named};

/// Words that one side adds to a name and the other does not.
const FILLER: [&str; 18] = [
    "arn",
    "config",
    "configuration",
    "count",
    "day",
    "document",
    "enable",
    "enabled",
    "id",
    "in",
    "name",
    "new",
    "period",
    "preferred",
    "resource",
    "second",
    "set",
    "value",
];

fn telling_words(name: &str) -> Vec<String> {
    let mut all = words(name);
    all.retain(|word| !FILLER.contains(&word.as_str()) && word.parse::<u32>().is_err());
    all
}

/// The words of the last step that has any, so that `stickiness.enabled` reads as `stickiness`.
fn last_words<S: AsRef<str>>(path: &[S]) -> Vec<String> {
    let mut steps = path.iter().rev().map(|step| telling_words(step.as_ref()));
    steps.find(|found| !found.is_empty()).unwrap_or_default()
}

/// `max` is `maximum`.
fn has_word(all: &[String], word: &str) -> bool {
    let is_short_for = |short: &str, long: &str| short.len() >= 3 && long.starts_with(short);
    all.iter()
        .any(|own| own == word || is_short_for(own, word) || is_short_for(word, own))
}

/// The plain values within one, those of a JSON document included.
fn leaves(value: &Value) -> Vec<Value> {
    let mut found = Vec::new();
    value.each_leaf("", &mut |_, leaf| match trail::document(leaf.text()) {
        Some(values) => found.extend_from_slice(values.items()),
        None => found.push(leaf.clone()),
    });
    found.retain(|leaf| leaf.is_secret() || leaf.scalar().is_some_and(|text| !text.is_empty()));
    found
}

fn is_among(all: &[Value], wanted: &Value) -> bool {
    all.iter().any(|value| is_same(value, wanted))
}

pub struct Question<'a> {
    resource: &'a Resource,
    row: &'a Row,
    /// The key of a tag, a parameter or an ELB attribute, which a request spells exactly.
    keys: Vec<String>,
    now: Vec<Value>,
    before: Vec<Value>,
}

impl<'a> Question<'a> {
    pub fn new(resource: &'a Resource, row: &'a Row) -> Self {
        let mut keys = Vec::new();
        if let [.., map, key] = &row.path[..]
            && (conventions::holds_tags(map) || map == "parameter" && key != "value")
        {
            keys.push(key.clone());
        }
        let kind = match type_named(resource.type_name()).map(|known| known.kind) {
            Some(Kind::Balancer) => Some(Kind::BalancerAttributes),
            Some(Kind::TargetGroup) => Some(Kind::TargetGroupAttributes),
            _ => None,
        };
        for cookie in ["lb_cookie", "app_cookie"] {
            let attributes = object! { "stickiness.type" => cookie };
            keys.extend(
                kind.and_then(|kind| elb_attributes::key_for(kind, &row.label(), &attributes)),
            );
        }
        Self {
            resource,
            row,
            keys,
            now: leaves(row.actual()),
            before: leaves(super::former(row)),
        }
    }

    pub fn judge(&self, event: &Event, identity: &Identity) -> Bearing {
        let mut request = identity.own_part(event.request());
        // To edit a record, a batch may delete it with its old values and create it again.
        request.update("changeBatch", |batch| {
            let changes = batch["changes"].items().iter();
            let kept = changes.filter(|change| !is_same(&change["action"], &"DELETE".into()));
            object! { "changes" => kept.collect::<Value>() }
        });
        let mut fields = Field::all(&request);
        if !self.keys.is_empty() {
            return self.on_key(event, &fields);
        }
        fields.retain(|field| !identity.is_named_by(field));
        let like: Vec<_> = fields.iter().filter(|field| self.is_like(field)).collect();
        if like
            .iter()
            .any(|field| field.value.text() == trail::WITHHELD)
        {
            return Bearing::Touches;
        }
        if like.iter().any(|field| !field.is_withheld()) {
            return self.on_values(event, &like);
        }
        let own = last_words(&self.row.path);
        let is_in_action = own
            .iter()
            .all(|word| has_word(&words(event.action()), word));
        let is_withheld = |field: &Field| {
            field.is_withheld() && last_words(&field.path) == telling_words(self.row.attribute())
        };
        if event.action().starts_with("Disassociate") && self.now.is_empty() && identity.is_read {
            Bearing::Sets
        } else if is_in_action && !own.is_empty() {
            Bearing::Touches
        } else if like.is_empty() && !fields.iter().any(is_withheld) && self.sets_others(&fields) {
            Bearing::Unrelated
        } else {
            Bearing::Might
        }
    }

    fn on_key(&self, event: &Event, fields: &[Field]) -> Bearing {
        let is_tag = self
            .row
            .path
            .iter()
            .any(|step| conventions::holds_tags(step));
        let is_in_map = |field: &Field| {
            let mut steps = field.path.iter().flat_map(|step| words(step));
            field.path.len() > 1 && (!is_tag || steps.any(|word| word == "tag"))
        };
        let is_key =
            |field: &&Field| self.keys.iter().any(|key| key == field.name()) && is_in_map(field);
        let named: Vec<_> = fields.iter().filter(is_key).collect();
        let now = self.row.actual();
        if named.is_empty() {
            // Some calls clear the whole map, and S3 replaces it.
            let is_entry = |field: &Field| is_in_map(field) && !field.is_withheld();
            let is_for_map = !is_tag
                || words(event.action())
                    .iter()
                    .any(|word| word.starts_with("tag"));
            let clears = event.removes() && !fields.iter().any(is_entry)
                || event.action() == "PutBucketTagging";
            return if now.is_null() && is_for_map && clears {
                Bearing::Touches
            } else {
                Bearing::Unrelated
            };
        }
        if event.removes() {
            return Bearing::Sets.or_contradicts(|| now.is_null());
        }
        if named.iter().any(|field| field.is_withheld()) {
            return Bearing::Touches;
        }
        let is_as_now = |field: &&Field| {
            let given = leaves(field.value);
            given.len() == self.now.len() && given.iter().all(|leaf| is_among(&self.now, leaf))
        };
        Bearing::Sets.or_contradicts(|| !now.is_null() && named.iter().any(is_as_now))
    }

    /// The prefix of the ids that the attribute holds, such as `sg-`. It finds them under any name.
    fn id_prefix(&self) -> Option<&str> {
        let first = self.now.iter().chain(&self.before).next()?.text();
        let prefix = &first[..=first.find('-')?];
        let is_id = secrets::is_aws_name(first) && first.len() >= prefix.len() + 8;
        (is_id && !first.contains(':') && first.matches('-').count() == 1).then_some(prefix)
    }

    fn is_like(&self, field: &Field) -> bool {
        if let Some(prefix) = self.id_prefix() {
            return field.value.text().starts_with(prefix);
        }
        let theirs: Vec<_> = field.path.iter().flat_map(|step| words(step)).collect();
        let mut own = last_words(&self.row.path);
        // A volume's size is only `size` in a call that is about the volume.
        own.retain(|word| word != "volume");
        let is_bare = |field: &Field| {
            let last = self.row.path.last().map(|step| words(step));
            last == Some(words(field.name()))
        };
        if own.is_empty() {
            is_bare(field)
        } else {
            own.iter().all(|word| has_word(&theirs, word))
        }
    }

    /// Whether the field's name says nothing that the attribute's and the type's do not.
    fn is_exactly(&self, field: &Field) -> bool {
        let mut own: Vec<_> = self.row.path.iter().flat_map(|step| words(step)).collect();
        own.extend(words(self.resource.type_name()));
        let is_own =
            |word: &String| has_word(&own, word) || own.iter().any(|it| it.ends_with(word));
        self.id_prefix().is_some() || last_words(&field.path).iter().all(is_own)
    }

    fn on_values(&self, event: &Event, like: &[&Field]) -> Bearing {
        let exact: Vec<_> = like.iter().filter(|field| self.is_exactly(field)).collect();
        let is_single = !self.row.actual().is_list() && self.now.len() <= 1;
        let given: Vec<_> = if is_single && !exact.is_empty() {
            exact.iter().map(|field| field.value.clone()).collect()
        } else {
            like.iter().map(|field| field.value.clone()).collect()
        };
        let keys: Vec<Value> = like.iter().map(|field| field.name().into()).collect();
        let is_given = |leaf: &Value| is_among(&given, leaf) || !is_single && is_among(&keys, leaf);
        let (added, kept): (Vec<_>, Vec<_>) =
            (self.now.iter().cloned()).partition(|leaf| !is_among(&self.before, leaf));
        let mut lost = self.before.clone();
        lost.retain(|leaf| !is_among(&self.now, leaf));
        if event.removes() {
            return match lost.iter().filter(|leaf| is_given(leaf)).count() {
                0 => Bearing::Might,
                count if count == lost.len() && added.is_empty() => Bearing::Sets,
                _ => Bearing::Touches,
            };
        }
        let mut values = given.clone();
        values.retain(|value| !leaves(value).is_empty());
        let is_as_now = match (added.is_empty(), lost.is_empty()) {
            _ if self.now.is_empty() => values.iter().all(Value::is_blank),
            // Only the order has changed.
            (true, true) if !is_single && self.row.has_moved() => {
                values.len() == kept.len() && values.iter().zip(&kept).all(|(a, b)| is_same(a, b))
            }
            (true, _) => kept.iter().all(is_given),
            (false, _) => added.iter().all(is_given),
        };
        let is_flat = self.row.actual().items().iter().all(|it| !it.is_map());
        let has_more = !is_single
            && self.row.actual().is_list()
            && is_flat
            && exact
                .iter()
                .any(|field| !field.value.is_blank() && !is_among(&self.now, field.value));
        let keeps_lost = !is_single && lost.iter().any(is_given);
        let is_spelled_once = |leaf: &Value| {
            leaf.number().is_some() || leaf.boolean().is_some() || secrets::is_aws_name(leaf.text())
        };
        if is_as_now && !has_more && !keeps_lost {
            Bearing::Sets
        } else if exact.is_empty() {
            Bearing::Might
        } else if self.now.iter().all(is_spelled_once) || lost.iter().any(is_given) && !is_as_now {
            Bearing::Contradicts
        } else {
            Bearing::Differs
        }
    }

    /// Whether the call plainly is about other attributes of the resource.
    fn sets_others(&self, fields: &[Field]) -> bool {
        let names = self.resource.state().entries().keys();
        let names =
            names.filter(|name| *name != self.row.attribute() && *name != "apply_immediately");
        let others: Vec<_> = names.map(|name| telling_words(name)).collect();
        let is_other = |field: &Field| {
            let mut steps = field.path.iter().map(|step| telling_words(step));
            !field.is_withheld() && steps.any(|step| !step.is_empty() && others.contains(&step))
        };
        fields.iter().any(is_other)
    }
}
