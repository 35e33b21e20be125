//! Three-way rows and verdicts. It knows no particular type, and does no I/O.

mod attributes;
mod members;
pub mod outputs;
mod row;
#[cfg(test)]
mod tests;

use driftscope_model::{Gap, Kind, Map, Read, Reader, Value};
use driftscope_terraform::{Action, Resource};
pub use row::{Row, Verdict};
use serde::Serialize;

use self::attributes::Sides;
use crate::resources::claims::{self, Claims};
use crate::resources::{self, Live, Lookup, ResourceType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InSync,
    Drifted,
    Missing,
    Planned,
    #[default]
    NotChecked,
}

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub status: Status,
    pub rows: Vec<Row>,
    /// As AWS has it, before any respelling.
    pub live: Live,
    /// Why it was not checked, or only in part.
    pub gap: Option<Gap>,
    /// Reality is what the plan's refresh saw.
    pub from_plan: bool,
}

impl Comparison {
    pub fn differences(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.verdict.is_difference())
    }

    fn settle(mut self) -> Self {
        self.rows.sort_by_key(|row| row.verdict.rank());
        self.rows.shrink_to_fit();
        if self.status == Status::InSync && self.differences().next().is_some() {
            self.status = Status::Drifted;
        } else if self.status == Status::InSync && self.gap.is_some() {
            self.status = Status::NotChecked;
        }
        self
    }
}

/// Who the scope's credentials are.
pub fn caller<'a>(reader: &Reader<'a>) -> Read<&'a Value> {
    reader.value(Kind::Caller, "self")
}

/// Fails unless the credentials are known to belong to the resource's account.
pub fn check_account(reader: &Reader, resource: &Resource) -> Read<()> {
    let Some(account) = &resource.account else {
        return Ok(());
    };
    match caller(reader)?["account"].text() {
        own if own == account => Ok(()),
        other => Err(Gap::Failed(format!(
            "it is in account {account}, but the credentials are for {other}; use --profile"
        ))),
    }
}

pub fn compare(lookup: &Lookup, claims: &Claims, stack: usize) -> Comparison {
    let resource = lookup.resource;
    let Some(known) = resources::type_named(resource.type_name()) else {
        return compare_by_plan(lookup);
    };
    let found = match resource.stored {
        None => Ok(None),
        Some(_) => {
            let (account, found) = (
                check_account(&lookup.reader, resource),
                (known.live)(lookup),
            );
            // An EC2 or ELB id is found only in its own account, but caches are named alike in many.
            let speaks_for_itself =
                matches!(found, Ok(Some(_))) && known.kind.service() != "elasticache";
            if speaks_for_itself {
                found
            } else {
                account.and(found)
            }
        }
    };
    let (status, live, gap) = match found {
        Ok(Some(live)) => (Status::InSync, live.clone(), live.gap),
        Ok(None) if resource.stored.is_none() => (Status::Planned, Live::default(), None),
        Ok(None) => (Status::Missing, Live::default(), None),
        Err(gap) => (Status::NotChecked, Live::default(), Some(gap)),
    };
    let mut comparison = Comparison {
        status,
        gap,
        ..Comparison::default()
    };
    let spelled = |value: &Value, side| spell(value, side, resource, Some(known), claims);
    let change = resource.change.as_ref();
    let sides = Sides {
        config: spelled(resource.arguments(), Side::Config),
        planned: change
            .map(|change| spelled(&change.after, Side::Planned))
            .unwrap_or_default(),
        refreshed: change
            .map(|change| spelled(&change.before, Side::Stored))
            .unwrap_or_default(),
        state: spelled(resource.state(), Side::Stored),
        live: spelled(&live.attributes, Side::Live),
        pending: spelled(&live.pending, Side::Live),
    };
    // An attribute that a failed read left out must not pass for one that AWS never gives back.
    let is_whole = status == Status::InSync && comparison.gap.is_none();
    comparison.rows = attributes::rows(&sides, resource, Some(known), is_whole);
    comparison
        .rows
        .retain(|row| !live.outdated.iter().any(|path| row.path.starts_with(path)));
    comparison.rows.extend(
        live.unread
            .iter()
            .filter(|name| sides.state[**name].is_blank())
            .map(|name| Row::unread(name)),
    );
    for collection in known.collections {
        let found = (status == Status::InSync).then(|| (collection.live)(lookup));
        let found = found.and_then(|found| found.map_err(|gap| comparison.gap = Some(gap)).ok());
        comparison.rows.extend(members::rows(
            collection,
            lookup,
            found.as_ref(),
            claims,
            stack,
        ));
    }
    Comparison { live, ..comparison }.settle()
}

/// For a type with no reader, reality is what the plan's refresh saw.
fn compare_by_plan(lookup: &Lookup) -> Comparison {
    let resource = lookup.resource;
    let stored_as = resource.stored.as_ref().map(|stored| &stored.address);
    let mut drift = lookup.stack.inputs.plan.iter().flat_map(|plan| &plan.drift);
    let is_gone =
        drift.any(|change| change.action == Action::Delete && Some(&change.address) == stored_as);
    let change = resource.change.as_ref();
    let refreshed = change
        .map(|change| change.before.clone())
        .filter(Value::is_map);
    let status = match (&resource.stored, &refreshed) {
        (None, _) => Status::Planned,
        _ if is_gone => Status::Missing,
        (_, Some(_)) => Status::InSync,
        (_, None) => Status::NotChecked,
    };
    let spelled = |value: &Value, side| spell(value, side, resource, None, &Claims::default());
    let refreshed = refreshed
        .filter(|_| status == Status::InSync)
        .unwrap_or_default();
    let sides = Sides {
        config: spelled(resource.arguments(), Side::Config),
        planned: change
            .map(|change| spelled(&change.after, Side::Planned))
            .unwrap_or_default(),
        refreshed: spelled(&refreshed, Side::Stored),
        state: spelled(resource.state(), Side::Stored),
        live: spelled(&refreshed, Side::Stored)
            .map_leaves(&|_, leaf| leaf.is_null().then(|| "".into())),
        pending: Value::Null,
    };
    Comparison {
        status,
        rows: attributes::rows(&sides, resource, None, status == Status::InSync),
        live: Live {
            attributes: refreshed,
            ..Live::default()
        },
        gap: (status == Status::NotChecked).then(|| {
            Gap::Failed(format!(
                "there is no reader for {}; give a plan to compare it",
                resource.type_name()
            ))
        }),
        from_plan: matches!(status, Status::InSync | Status::Missing),
    }
    .settle()
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Config,
    Planned,
    Stored,
    Live,
}

/// One side in the common spelling: all tags under `tags`, and nothing that another resource owns.
fn spell(
    original: &Value,
    side: Side,
    resource: &Resource,
    known: Option<&ResourceType>,
    claims: &Claims,
) -> Value {
    let mut value = original.clone();
    if !value.is_map() {
        return value;
    }
    let has_tags = [resource.state(), resource.arguments()]
        .iter()
        .any(|side| side.entries().contains_key("tags") || side["tags_all"].is_map());
    let all = value.remove("tags_all").filter(Value::is_map);
    if has_tags && resource.type_name().starts_with("aws_") {
        let (own, defaults) = (original["tags"].block(), &resource.provider.default_tags);
        // Providers before 3.38 have no default tags, and no `tags_all`.
        let tags = match (side, all) {
            (Side::Planned, _) if own.has_unknown() => Value::unknown(""),
            (Side::Planned | Side::Stored, Some(all)) => all,
            (Side::Config | Side::Planned, _) if own.is_unknown() || !defaults.is_map() => {
                Value::unknown("tags")
            }
            (Side::Config | Side::Planned, _) => defaults
                .entries()
                .clone()
                .into_iter()
                .chain(own.entries().clone())
                .collect::<Map>()
                .into(),
            (Side::Stored, None) => own.entries().clone().into(),
            (Side::Live, _) => own.clone(),
        };
        value.set("tags", tags);
        value.update("tags", |tags| {
            without(tags, |key| resource.provider.ignores_tag(key))
        });
    }
    let Some(known) = known else { return value };
    (known.normalise)(&mut value, resource);
    known
        .collections
        .iter()
        .for_each(|collection| drop(value.remove(collection.name)));
    known
        .mirrors
        .iter()
        .filter(|name| !resource.sets(name) && resource.stored.is_some())
        .for_each(|name| drop(value.remove(name)));
    let interface = resource.state()["primary_network_interface_id"].text();
    for parent in [resource.id(), interface]
        .into_iter()
        .filter(|parent| claims.any_on(parent))
    {
        for (name, attribute) in value.entries().clone() {
            let is_configured = |key: &str| {
                resource.arguments()[name.as_str()]
                    .any(&|part| part.text() == key || part.entries().contains_key(key))
            };
            if claims.covers(parent, &name, claims::ALL) && !resource.sets(&name) {
                value.remove(&name);
            } else {
                value.set(
                    &name,
                    without(&attribute, |key| {
                        claims.covers(parent, &name, key) && !is_configured(key)
                    }),
                );
            }
        }
    }
    value
}

/// A map without some keys, or a list without some texts.
fn without(value: &Value, unwanted: impl Fn(&str) -> bool) -> Value {
    match value {
        Value::Map(map) => map
            .iter()
            .filter(|(key, _)| !unwanted(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Map>()
            .into(),
        Value::List(items) | Value::Set(items) => items
            .iter()
            .filter(|item| !item.some_text().is_some_and(&unwanted))
            .collect(),
        other => other.clone(),
    }
}
