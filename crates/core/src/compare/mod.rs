//! Three-way rows and verdicts. It knows no particular type, and does no I/O.

pub mod absence;
mod attributes;
pub mod coverage;
mod equality;
mod members;
pub mod outputs;
mod row;
#[cfg(test)]
mod tests;
pub mod unevaluated;

use std::collections::HashSet;

use driftscope_model::{Address, Gap, Kind, Read, Reader, Value};
use driftscope_terraform::{Action, Resource, Stack};
pub use equality::{Equality, identical};
pub use row::{Row, Verdict};
use serde::Serialize;

use self::attributes::Sides;
use crate::resources::claims::Claims;
use crate::resources::spelling::{Side, spell};
use crate::resources::{self, Live, Lookup, ResourceType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InSync,
    Drifted,
    Missing,
    /// The next apply creates it, or changes it although no value is seen to differ.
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

/// Compares the resources of one stack.
pub struct Comparer<'a> {
    claims: &'a Claims,
    /// The stack's index among those that made the claims.
    index: usize,
    /// What the plan's refresh did not find.
    gone: HashSet<&'a Address>,
}

impl<'a> Comparer<'a> {
    pub fn new(stack: &'a Stack, index: usize, claims: &'a Claims) -> Self {
        let drift = stack.inputs.plan.iter().flat_map(|plan| &plan.drift);
        let deleted = drift.filter(|change| change.action == Action::Delete);
        Self {
            claims,
            index,
            gone: deleted.map(|change| &change.address).collect(),
        }
    }

    pub fn compare(&self, lookup: &Lookup) -> Comparison {
        let type_name = lookup.resource.type_name();
        match resources::type_named(type_name) {
            Some(known) if lookup.reader.inventory.predates(known.kind) => {
                compare_by_plan(lookup.resource, &self.gone, Gap::Unread)
            }
            Some(known) => compare_with_aws(lookup, known, self.claims, self.index),
            None => {
                let why = format!("there is no reader for {type_name}; give a plan to compare it");
                compare_by_plan(lookup.resource, &self.gone, Gap::Failed(why))
            }
        }
    }
}

/// The object in AWS. Its absence counts only in the right account.
fn find(lookup: &Lookup, known: &ResourceType) -> Read<Option<Live>> {
    if lookup.resource.stored.is_none() {
        return Ok(None);
    }
    let account = check_account(&lookup.reader, lookup.resource);
    let found = (known.live)(lookup);
    if matches!(found, Ok(Some(_))) && known.kind.api().has_unique_ids() {
        return found;
    }
    account.and(found)
}

fn compare_with_aws(
    lookup: &Lookup,
    known: &ResourceType,
    claims: &Claims,
    stack: usize,
) -> Comparison {
    let resource = lookup.resource;
    let (status, live, gap) = match find(lookup, known) {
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
        // An attribute that a failed read left out must not pass for one that AWS never gives back.
        is_whole: status == Status::InSync && comparison.gap.is_none(),
    };
    comparison.rows = attributes::rows(&sides, resource, Some(known));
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
        let mut found = None;
        if status == Status::InSync {
            match (collection.live)(lookup) {
                Ok(members) => found = Some(members),
                Err(gap) => comparison.gap = Some(gap),
            }
        }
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

/// Reality is what the plan's refresh saw. Without one, `gap` says why it was not checked.
fn compare_by_plan(resource: &Resource, gone: &HashSet<&Address>, gap: Gap) -> Comparison {
    let change = resource.change.as_ref();
    let refreshed = change
        .map(|change| change.before.clone())
        .filter(Value::is_map);
    let status = match (&resource.stored, &refreshed) {
        (None, _) => Status::Planned,
        (Some(stored), _) if gone.contains(&stored.address) => Status::Missing,
        (_, Some(_)) => Status::InSync,
        (_, None) => Status::NotChecked,
    };
    let spelled = |value: &Value, side| spell(value, side, resource, None, &Claims::default());
    let refreshed = match refreshed {
        Some(refreshed) if status == Status::InSync => refreshed,
        _ => Value::Null,
    };
    let sides = Sides {
        config: spelled(resource.arguments(), Side::Config),
        planned: change
            .map(|change| spelled(&change.after, Side::Planned))
            .unwrap_or_default(),
        refreshed: spelled(&refreshed, Side::Stored),
        state: spelled(resource.state(), Side::Stored),
        live: spelled(&refreshed, Side::Stored),
        pending: Value::Null,
        is_whole: status == Status::InSync,
    };
    Comparison {
        status,
        rows: attributes::rows(&sides, resource, None),
        live: Live {
            attributes: refreshed,
            ..Live::default()
        },
        gap: (status == Status::NotChecked).then_some(gap),
        from_plan: matches!(status, Status::InSync | Status::Missing),
    }
    .settle()
}
