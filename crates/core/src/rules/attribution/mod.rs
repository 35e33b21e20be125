//! Who changed it: the CloudTrail event that left what AWS has now, which need not be the latest.
//!
//! Each event gets a [`Bearing`] on the change, and `verdict` picks one. A wrong name is worse than none.

mod event;
mod gone;
mod group_rules;
mod identity;
mod lookup;
mod masking;
mod members;
#[cfg(test)]
mod stream;
pub mod subjects;
mod terms;
#[cfg(test)]
pub mod tests;
pub mod told;
mod values;
mod verdict;

use driftscope_model::{Kind, Read, Reader, Value, text, trail as trail_record};
use driftscope_terraform::Resource;
use jiff::Timestamp;
pub use masking::for_snapshot;
use serde::Serialize;

use self::event::Event;
use self::identity::Identity;
use self::lookup::{gather, listed};
use self::verdict::Bearing;
use crate::compare::Row;
use crate::resources::{route, trail, trail_generic, type_named};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Attribution {
    pub time: Timestamp,
    pub user: String,
    pub action: String,
    /// console, CLI, Terraform, SDK or AWS service.
    pub via: String,
    /// The event does not hold the change, or cannot be told from another person's.
    pub guess: bool,
}

impl Attribution {
    pub fn of(event: &Value) -> Option<Self> {
        let field = |name: &str| event[name].text().to_owned();
        Some(Self {
            time: field("time").parse().ok()?,
            user: field("user"),
            action: field("action"),
            via: field("via"),
            guess: false,
        })
    }

    pub fn is_terraform(&self) -> bool {
        self.via == trail_record::TERRAFORM
    }

    /// AWS made the call by itself, as when a fleet grows.
    pub fn is_automatic(&self) -> bool {
        self.via == trail_record::AWS_ITSELF
    }

    pub fn sentence(&self, now: Timestamp) -> String {
        let Self {
            time,
            user,
            action,
            via,
            guess,
        } = self;
        format!(
            "{}{user} called {action} ({via}) {}.",
            if *guess { "A guess: " } else { "" },
            text::age(*time, now)
        )
    }
}

/// The value that the row has moved away from. After a refresh, only the config still has it.
fn former(row: &Row) -> &Value {
    match row.wanted() {
        Some(wanted) if !row.has_moved() => wanted,
        _ => &row.state,
    }
}

/// Runs with a reader for the region that keeps the resource's events.
fn in_its_region<T>(reader: &Reader, resource: &Resource, read: impl FnOnce(&Reader) -> T) -> T {
    if type_named(resource.type_name()).is_some() {
        return read(reader);
    }
    let scope = &trail_generic::scope(resource);
    read(&Reader { scope, ..*reader })
}

type Judge<'a> = Box<dyn Fn(&Event) -> Bearing + 'a>;

/// What an event that names the resource did to the row.
fn judge_for<'a>(
    reader: &Reader<'a>,
    resource: &'a Resource,
    row: Option<&'a Row>,
    identity: &'a Identity,
) -> Judge<'a> {
    let state = resource.state();
    let kind = type_named(resource.type_name()).map(|known| known.kind);
    let member = row.and_then(|row| Some((row, row.path.last()?, &row.member.as_ref()?.1)));
    match (kind, member, row) {
        (Some(Kind::RouteTable), Some((_, key, live)), _) => {
            Box::new(move |event| members::route(event, key, live))
        }
        (Some(Kind::NetworkAcl), Some((row, key, live)), _) => {
            Box::new(move |event| members::acl_entry(event, row.attribute(), key, live))
        }
        (Some(Kind::TargetGroup), Some((_, _, live)), _) => {
            Box::new(move |event| members::target(event, &live["id"], &live["port"], live))
        }
        (Some(Kind::Listeners), Some((_, _, live)), _) => {
            Box::new(move |event| members::listener_rule(event, live))
        }
        (Some(_), Some(_), _) => Box::new(|_| Bearing::Might),
        (Some(Kind::Targets), _, None) => Box::new(move |event| {
            members::target(event, &state["target_id"], &state["port"], &Value::Null)
        }),
        _ if resource.type_name() == route::TYPE.name => {
            let table = reader.peek(Kind::RouteTable, state["route_table_id"].text());
            let key = route::destination(state);
            let live = table.and_then(|table| route::in_table(table, &key));
            Box::new(move |event| members::route(event, &key, live.unwrap_or(&Value::Null)))
        }
        (Some(Kind::Instance), _, Some(row)) if row.attribute() == "instance_state" => {
            let is_running = row
                .reality
                .as_ref()
                .is_some_and(|it| matches!(it.text(), "running" | "pending"));
            Box::new(move |event| {
                Bearing::Sets.or_contradicts(|| is_running == (event.action() == "StartInstances"))
            })
        }
        (Some(_), _, None) => Box::new(move |event| gone::by_listed_call(event, resource)),
        (None, _, None) => Box::new(move |event| gone::by_name_of_call(event, resource, identity)),
        (_, _, Some(row)) => {
            let question = values::Question::new(resource, row);
            Box::new(move |event| question.judge(event, identity))
        }
    }
}

fn rule_question<'a>(
    resource: &'a Resource,
    row: Option<&'a Row>,
) -> Option<group_rules::Question<'a>> {
    let member = row.and_then(|row| Some((row, &row.member.as_ref()?.1)));
    match (type_named(resource.type_name())?.kind, member) {
        (Kind::Group, Some((row, live))) => {
            Some(group_rules::Question::of_member(resource, row, live))
        }
        (Kind::Rules, _) if row.is_none_or(|row| row.attribute() != "tags") => {
            Some(group_rules::Question::of_resource(resource, row))
        }
        _ => None,
    }
}

fn bearings(
    reader: &Reader,
    resource: &Resource,
    row: Option<&Row>,
    identity: &Identity,
    calls: &[&str],
    events: &[Event],
) -> Vec<Bearing> {
    let of_rules = rule_question(resource, row).map(|question| question.judge(reader, events));
    let judge = judge_for(reader, resource, row, identity);
    let bearing = |(index, event): (usize, &Event)| {
        if identity.is_read && !calls.contains(&event.action()) {
            Bearing::Unrelated
        } else if event.has_only_terms() {
            let mut names = identity.lookups().into_iter();
            if event.is_filed || names.any(|name| terms::has(event, name.text())) {
                return terms::judge(event, resource, row);
            }
            Bearing::Unrelated
        } else if let Some(all) = &of_rules {
            all[index]
        } else if identity.is_named_in(event) {
            judge(event)
        } else if event.is_filed && !identity.is_passed_over(event) {
            judge(event).clamp(Bearing::Unrelated, Bearing::Might)
        } else {
            Bearing::Unrelated
        }
    };
    events.iter().enumerate().map(bearing).collect()
}

/// With no row, it explains why the object has gone.
pub fn explain(
    reader: &Reader,
    resource: &Resource,
    row: Option<&Row>,
) -> Read<Option<Attribution>> {
    // What waits for a maintenance window was asked for with the value that is to come.
    let waiting = row.filter(|row| row.pending.is_some() && !row.has_moved());
    let waiting = waiting.map(|row| Row {
        reality: row.pending.clone(),
        ..row.clone()
    });
    let row = waiting.as_ref().or(row);
    let path = row.map_or(&[][..], |row| &row.path);
    let identity = Identity::new(resource, path);
    let calls = match rule_question(resource, row) {
        Some(question) => question.calls(),
        None => trail::calls(resource, path),
    };
    if identity.lookups().is_empty() || identity.is_read && calls.is_empty() {
        return Ok(None);
    }
    in_its_region(reader, resource, |reader| {
        let (events, coverage) = gather(reader, &identity, calls)?;
        let bearings = bearings(reader, resource, row, &identity, calls, &events);
        let verdict = verdict::decide(events.into_iter().zip(bearings).collect(), coverage);
        let verdict = verdict.filter(|it| identity.is_read || !it.event.is_terraform());
        Ok(verdict.and_then(|verdict| {
            Some(Attribution {
                guess: !verdict.is_sure,
                ..Attribution::of(verdict.event.record)?
            })
        }))
    })
}

fn history(
    reader: &Reader,
    resource: &Resource,
    list: impl for<'r> Fn(&Reader<'r>, &str) -> Option<&'r [Value]>,
) -> Vec<Attribution> {
    let identity = Identity::new(resource, &[]);
    in_its_region(reader, resource, |reader| {
        let lists = identity.lookups().into_iter();
        let records = lists.filter_map(|name| list(reader, name.text())).flatten();
        let mut found = Vec::new();
        for record in records {
            let is_own =
                identity.is_read || trail_generic::is_served_by(resource, record["service"].text());
            let change = Attribution::of(record).filter(|it| is_own && !found.contains(it));
            found.extend(change);
        }
        found
    })
}

/// Asks CloudTrail for every change to the resource.
pub fn read_history(reader: &Reader, resource: &Resource) -> Vec<Attribution> {
    history(reader, resource, |reader, name| listed(reader, name).ok())
}

/// The changes to the resource that are at hand already. It causes no read.
pub fn known_history(reader: &Reader, resource: &Resource) -> Vec<Attribution> {
    history(reader, resource, |reader, name| {
        reader.peek(Kind::Events, name).map(Value::items)
    })
}
