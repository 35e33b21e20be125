//! Which resources an event is about. A call names many things, and only the closest of them counts.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use driftscope_model::{Inventory, Reader, Scope, Value, secrets};
use driftscope_terraform::{Resource, Stack};
use jiff::Timestamp;

use super::event::{Event, Field, words};
use super::identity::{Identity, noun, spellings};
use super::verdict::Bearing;
use super::{bearings, in_its_region, rule_question};
use crate::network::Owner;
use crate::resources::trail::{self, TrailCalls};
use crate::topology::belongings;

/// How a name leads to a resource, the weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    /// It is of the object that the resource is a part of.
    Parent,
    Belonging,
    Own,
}

/// The greatest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    is_the_very_part: bool,
    is_called_for: bool,
    /// How many words of its type the action has,
    shared_words: usize,
    depth: Reverse<usize>,
    /// and, where it has any, how many it lacks. That tells a bucket from its policy.
    other_words: Reverse<usize>,
    tie: Tie,
}

/// The resources of one region, by the tokens of their names.
#[derive(Default)]
pub struct Subjects(HashMap<String, Vec<(Owner, Tie)>>);

fn key(name: &Value) -> String {
    secrets::conceal(name).to_string()
}

/// A value in an event, as one of the names that it may be.
struct Mention<'a> {
    field: &'a Field<'a>,
    key: String,
    /// It is an id or a whole ARN, which nothing else has.
    is_unique: bool,
}

/// A name may also be given as the end of an ARN.
fn mentions<'a>(field: &'a Field<'a>) -> impl Iterator<Item = Mention<'a>> {
    let text = field.value.text();
    let end = text.rsplit([':', '/']).next();
    let end = end.filter(|_| text.starts_with("arn:")).map(Value::from);
    [field.value.clone()]
        .into_iter()
        .chain(end)
        .map(move |name| Mention {
            field,
            key: key(&name),
            is_unique: secrets::is_aws_name(name.text()),
        })
}

/// Whether a file of ours lists the action among those of the type.
fn is_own_call(resource: &Resource, action: &str) -> bool {
    let calls = TrailCalls::of(resource);
    let by_attribute = calls.by_attribute.iter().map(|(_, calls)| *calls);
    let mut all = by_attribute.chain([calls.changed, calls.deleted]);
    all.any(|calls| calls.contains(&action))
}

fn removes(reader: &Reader, resource: &Resource, identity: &Identity, event: Event) -> bool {
    let calls = rule_question(resource, None)
        .map_or_else(|| trail::calls(resource, &[]), |question| question.calls());
    event.removes()
        && bearings(reader, resource, None, identity, calls, &[event])[0] >= Bearing::Sets
}

impl Subjects {
    /// For each region that keeps events of the stacks.
    pub fn of(stacks: &[Stack], inventory: &Inventory) -> BTreeMap<Scope, Self> {
        let (mut all, misses) = (BTreeMap::<Scope, Self>::new(), RefCell::default());
        for (stack, own) in stacks.iter().enumerate() {
            for (index, resource) in own.resources.iter().enumerate() {
                if resource.stored.is_none() || !resource.type_name().starts_with("aws_") {
                    continue;
                }
                let reader = Reader {
                    inventory,
                    scope: &resource.scope,
                    misses: &misses,
                };
                let scope = in_its_region(&reader, resource, |reader| reader.scope.clone());
                let owner = Owner {
                    stack,
                    resource: index,
                };
                all.entry(scope).or_default().add(&reader, owner, resource);
            }
        }
        all
    }

    fn add(&mut self, reader: &Reader, owner: Owner, resource: &Resource) {
        let mut file = |name: &Value, tie: Tie| {
            for spelling in spellings(name).iter().filter(|_| !name.is_blank()) {
                self.0.entry(key(spelling)).or_default().push((owner, tie));
            }
        };
        let identity = Identity::new(resource, &[]);
        let parents = TrailCalls::of(resource).filed_under;
        for name in identity.names() {
            let is_parent = identity.is_part() || parents.contains(&name.attribute);
            file(&name.value, if is_parent { Tie::Parent } else { Tie::Own });
        }
        if identity.is_read {
            for attribute in ["id", "arn"] {
                let name = &resource.state()[attribute];
                if secrets::is_aws_name(name.text()) {
                    file(name, Tie::Own);
                }
            }
        }
        for name in belongings::of(reader, resource) {
            file(&name.into(), Tie::Belonging);
        }
    }

    /// Several only where the call treats them alike, as one for tags does.
    pub fn named_in(&self, reader: &Reader, stacks: &[Stack], record: &Value) -> Vec<Owner> {
        let event = Event {
            time: Timestamp::UNIX_EPOCH,
            record,
            is_filed: false,
        };
        let action = words(event.bare_action()).concat();
        let is_in_action = |field: &Field| {
            let noun = noun(field.name());
            !noun.is_empty() && action.ends_with(&noun)
        };
        // What a call made is in its reply, among much else.
        let mut fields = Field::all(&record["made"]);
        fields.retain(is_in_action);
        fields.extend(Field::all(event.request()));
        let mut closest: BTreeMap<Owner, Closeness> = BTreeMap::new();
        for mention in fields.iter().flat_map(mentions) {
            for &(owner, tie) in self.0.get(&mention.key).into_iter().flatten() {
                let resource = &stacks[owner.stack].resources[owner.resource];
                let Some(mut closeness) = weigh(reader, resource, tie, event, &mention) else {
                    continue;
                };
                closeness.is_called_for |= is_in_action(mention.field);
                let best = closest.entry(owner).or_insert(closeness);
                *best = closeness.max(*best);
            }
        }
        let best = closest.values().max().copied();
        closest.retain(|_, closeness| Some(*closeness) == best);
        closest.into_keys().collect()
    }
}

/// `None` if the field only happens to hold one of the resource's names.
fn weigh(
    reader: &Reader,
    resource: &Resource,
    tie: Tie,
    event: Event,
    &Mention {
        field, is_unique, ..
    }: &Mention,
) -> Option<Closeness> {
    let identity = Identity::new(resource, &[]);
    let is_own_call = is_own_call(resource, event.action());
    let is_of_service = match crate::resources::type_named(resource.type_name()) {
        Some(known) => known.kind.service() == event.record["service"].text(),
        None => identity.is_of_its_service(&event),
    };
    let is_the_very_part = match tie {
        Tie::Parent if identity.is_read => {
            is_own_call && removes(reader, resource, &identity, event)
        }
        // A rule's own id says more than its group's.
        Tie::Own => is_unique && is_own_call && !TrailCalls::of(resource).filed_under.is_empty(),
        Tie::Parent | Tie::Belonging => false,
    };
    let is_meant = match tie {
        // It stands in for a parent that another state owns.
        Tie::Parent if identity.is_read => is_own_call,
        Tie::Parent => is_of_service && identity.is_named_in(&event),
        Tie::Own if identity.is_read => {
            is_unique || is_of_service && identity.is_named_by(field) && is_naming(field)
        }
        Tie::Own => is_unique || is_of_service && identity.is_named_in(&event),
        Tie::Belonging => is_unique || is_of_service && is_naming(field),
    };
    let action = words(event.bare_action()).concat();
    let mut own_words = words(resource.type_name());
    own_words.retain(|_| !identity.is_read);
    // A call that links two objects, such as `AttachRolePolicy`, is about both.
    let noun = noun(field.name());
    let is_linked = !identity.is_read && !noun.is_empty() && action.contains(&noun);
    let shared_words = own_words.iter().filter(|it| action.contains(*it)).count();
    is_meant.then_some(Closeness {
        shared_words,
        other_words: Reverse(if shared_words == 0 {
            0
        } else {
            own_words.len() - shared_words
        }),
        is_the_very_part,
        is_called_for: is_own_call && tie != Tie::Parent || is_linked,
        depth: Reverse(field.path.len()),
        tie,
    })
}

/// A tag called `Name` names nothing, so it must be a field of the call itself.
fn is_naming(field: &Field) -> bool {
    field.path.len() == 1
}
