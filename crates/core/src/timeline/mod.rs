//! Every write to the loaded stacks and to what hangs on them, from CloudTrail.

mod lines;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use driftscope_model::inventory::Misses;
use driftscope_model::{Gap, Inventory, Kind, Map, Reader, Value, object, trail};
use jiff::{SignedDuration, Timestamp};

pub use self::lines::{Folding, Line};
use crate::compare::Comparison;
use crate::network::Owner;
use crate::resources::knows_secrets_of;
use crate::rules::attribution::Attribution;
use crate::rules::attribution::subjects::Subjects;
use crate::rules::attribution::told::{Candour, Known};
use crate::{Analysis, Estate, topology};

/// As far as CloudTrail's lookups go.
const LONGEST: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How far back the explorer and a snapshot look.
pub const USUAL: SignedDuration = SignedDuration::from_hours(24);
/// CloudTrail may take this long to deliver an event.
const LAG: SignedDuration = SignedDuration::from_mins(20);

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub by: Attribution,
    /// Each a stack and an address. There is at least one.
    pub subjects: Vec<(usize, String)>,
    pub values: Map,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// The latest first.
    pub changes: Vec<Change>,
    pub since: Timestamp,
    pub until: Timestamp,
    /// From here on it has every write. That is `since`, unless a gap says why not.
    pub reach: Timestamp,
    pub gaps: BTreeSet<String>,
    /// More is being read.
    pub is_growing: bool,
}

/// How far to look back, as people write it.
pub fn span(text: &str) -> Result<SignedDuration, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.parse::<jiff::Span>().ok();
    span.and_then(|span| span.to_duration(days).ok())
        .filter(|span| span.is_positive() && *span <= LONGEST)
        .ok_or_else(|| "expected up to 90 days, written as 90m, 12h or 7d".to_owned())
}

/// Where the values of events go.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Screen,
    Snapshot,
}

struct Teller<'a> {
    estate: &'a Estate,
    comparisons: HashMap<Owner, &'a Comparison>,
    audience: Audience,
}

impl<'a> Teller<'a> {
    fn new(estate: &'a Estate, analysis: &'a Analysis, audience: Audience) -> Self {
        let comparisons = analysis.entries.iter().filter_map(|entry| {
            let owner = Owner {
                stack: entry.stack,
                resource: entry.resource?,
            };
            Some((owner, &entry.comparison))
        });
        Self {
            estate,
            comparisons: comparisons.collect(),
            audience,
        }
    }

    /// `None` for an event that is about none of the stacks.
    fn change(&self, reader: &Reader, subjects: &Subjects, record: &Value) -> Option<Change> {
        let by = Attribution::of(record)?;
        if record["subjects"].is_list() {
            return stored_change(by, record, self.estate.stacks.len());
        }
        let stacks = &self.estate.stacks;
        let owners = subjects.named_in(reader, stacks, record);
        let stack = &stacks[owners.first()?.stack];
        let resource = |owner: &Owner| &stacks[owner.stack].resources[owner.resource];
        let mut known = Known::default();
        for owner in &owners {
            known.learn(resource(owner), self.comparisons.get(owner).copied());
        }
        let is_opaque = |owner: &Owner| !knows_secrets_of(resource(owner).type_name());
        let candour = if self.audience == Audience::Snapshot && owners.iter().any(is_opaque) {
            known.forget_values();
            // As elsewhere in a snapshot, numbers stay only where the provider's schema has vouched for them.
            if owners.iter().all(|it| resource(it).opinion.is_some()) {
                Candour::Settings
            } else {
                Candour::Nothing
            }
        } else if by.is_terraform() {
            // It may have written a secret that the code has since dropped.
            Candour::Settings
        } else {
            Candour::Everything
        };
        let mut values = known.values(record, candour);
        for value in values.values_mut() {
            *value = topology::with_own_names(reader, stack, value.text()).into();
        }
        let named = |owner: &Owner| (owner.stack, resource(owner).label.clone());
        Some(Change {
            by,
            subjects: owners.iter().map(named).collect(),
            values,
        })
    }
}

fn stored_change(by: Attribution, record: &Value, stacks: usize) -> Option<Change> {
    let subject = |stored: &Value| {
        let stack = usize::try_from(stored["stack"].int()?).ok()?;
        (stack < stacks).then(|| (stack, stored["address"].text().to_owned()))
    };
    let subjects: Vec<_> = record["subjects"]
        .items()
        .iter()
        .filter_map(subject)
        .collect();
    (!subjects.is_empty()).then(|| Change {
        by,
        subjects,
        values: record["values"].entries().clone(),
    })
}

fn stored(change: Change) -> Value {
    let subject =
        |(stack, address): (usize, String)| object! { "stack" => stack, "address" => address };
    object! {
        "time" => change.by.time.to_string(),
        "user" => change.by.user,
        "action" => change.by.action,
        "via" => change.by.via,
        "subjects" => change.subjects.into_iter().map(subject).collect::<Value>(),
        "values" => change.values,
    }
}

/// A region's writes back to `since`. With a gap, also the time from which on they are all there.
fn writes<'a>(
    reader: &Reader<'a>,
    since: Timestamp,
    until: Timestamp,
) -> (Vec<&'a Value>, Option<(Timestamp, Gap)>) {
    let (mut records, mut reach, mut key) = (Vec::new(), until, trail::FIRST_PAGE);
    let mut seen = BTreeSet::new();
    while seen.insert(key) {
        let page = match reader.value(Kind::WritePage, key) {
            Ok(page) => page,
            Err(gap) => return (records, Some((reach, gap))),
        };
        records.extend(page["events"].items());
        reach = page["oldest"].text().parse().unwrap_or(reach);
        match page["next"].some_text() {
            Some(next) if reach >= since => key = next,
            _ => break,
        }
    }
    (records, None)
}

/// The events that were looked up for findings, each once.
fn looked_up<'a>(reader: &Reader<'a>) -> Vec<&'a Value> {
    let kinds = [Kind::Events, Kind::ActionEvents, Kind::WriteEvents].into_iter();
    let tables = kinds.filter_map(|kind| reader.inventory.table(reader.scope, kind));
    let mut records: Vec<_> = (tables.flat_map(|table| table.items.values()))
        .flat_map(Value::items)
        .collect();
    let mut seen = BTreeSet::new();
    records.retain(|record| seen.insert(record.canonical()));
    records
}

impl Timeline {
    pub fn of(
        estate: &Estate,
        analysis: &Analysis,
        misses: &RefCell<Misses>,
        since: Timestamp,
    ) -> Self {
        let inventory = &estate.inventory;
        let teller = Teller::new(estate, analysis, Audience::Screen);
        let mut timeline = Self {
            changes: Vec::new(),
            since,
            until: estate.read_at,
            reach: since,
            gaps: BTreeSet::new(),
            is_growing: false,
        };
        for (scope, subjects) in &Subjects::of(&estate.stacks, inventory) {
            let reader = Reader {
                inventory,
                scope,
                misses,
            };
            let change = |record: &Value| teller.change(&reader, subjects, record);
            let (records, gap) = writes(&reader, since, estate.read_at);
            let changes = &mut timeline.changes;
            changes.extend(records.into_iter().filter_map(change));
            if let Some((reach, gap)) = gap {
                let earlier = looked_up(&reader).into_iter().filter_map(change);
                changes.extend(earlier.filter(|it| it.by.time < reach));
                timeline.reach = timeline.reach.max(reach);
                timeline.is_growing |= gap == Gap::Unread && !inventory.is_recording();
                timeline.gaps.insert(match gap {
                    Gap::Unread if inventory.is_recording() => {
                        "the snapshot has no more".to_owned()
                    }
                    Gap::Unread => "CloudTrail is still being read".to_owned(),
                    Gap::Failed(why) => why,
                });
            }
        }
        timeline.changes.retain(|change| change.by.time >= since);
        timeline
            .changes
            .sort_by_key(|it| std::cmp::Reverse(it.by.time));
        timeline
    }

    pub fn has_failed(&self) -> bool {
        !self.gaps.is_empty() && !self.is_growing
    }

    /// From when a later read must look, to go on from this one.
    pub fn resumes_at(&self) -> Timestamp {
        self.until
            .saturating_sub(LAG)
            .unwrap_or(self.since)
            .max(self.since)
    }

    /// This one, made from [`Self::resumes_at`] of the earlier, with what that has before.
    pub fn after(mut self, earlier: &Self) -> Self {
        let from = self.reach;
        self.changes.retain(|change| change.by.time >= from);
        let before = earlier.changes.iter().filter(|it| it.by.time < from);
        self.changes.extend(before.cloned());
        self.since = earlier.since;
        if self.gaps.is_empty() {
            (self.reach, self.gaps) = (earlier.reach, earlier.gaps.clone());
        }
        self
    }
}

/// Keeps only the stacks' own events, as the timeline tells them. Their requests may hold secrets.
pub fn for_snapshot(estate: &Estate, analysis: &Analysis, masked: &mut Inventory) {
    let inventory = &estate.inventory;
    let teller = Teller::new(estate, analysis, Audience::Snapshot);
    let mut all = Subjects::of(&estate.stacks, inventory);
    for (scope, _, table) in inventory.tables().filter(|it| it.1 == Kind::WritePage) {
        let reader = Reader {
            inventory,
            scope,
            misses: &RefCell::default(),
        };
        let subjects = all.remove(scope).unwrap_or_default();
        for (key, page) in &table.items {
            let records = page["events"].items().iter();
            let changes = records.filter_map(|record| teller.change(&reader, &subjects, record));
            let mut page = page.clone();
            page.set("events", changes.map(stored).collect::<Value>());
            let pages = &mut masked.table_mut(scope, Kind::WritePage).items;
            pages.insert(key.clone(), page);
        }
    }
}
