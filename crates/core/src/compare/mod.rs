//! Three-way rows and verdicts. It knows no particular type, and does no I/O.

pub mod absence;
mod attributes;
mod by_schema;
pub mod coverage;
mod equality;
mod members;
pub mod outputs;
mod parts;
#[cfg(test)]
mod provider_tests;
mod row;
mod satellites;
mod second_opinion;
#[cfg(test)]
mod tests;
pub mod unevaluated;

use std::collections::HashSet;

use driftscope_model::{Address, Gap, Kind, Read, Reader, Value};
use driftscope_terraform::forecast::{Forecast, Sighting};
use driftscope_terraform::{Action, Resource, Stack};
pub use equality::{Equality, identical};
pub use parts::Part;
pub use row::{Row, Verdict};
use serde::Serialize;

use self::attributes::Sides;
use self::satellites::Satellites;
use self::second_opinion::SecondOpinion;
use crate::resources::claims::Claims;
use crate::resources::spelling::{Side, spell};
use crate::resources::{self, Live, Lookup, ResourceType, conventions};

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
    pub source: Source,
}

/// Where reality came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// One of driftscope's own readers.
    Reader,
    Provider,
    /// The given plan's refresh.
    Plan,
    #[default]
    Nowhere,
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
    forecast: Option<&'a Forecast>,
    satellites: Satellites<'a>,
}

impl<'a> Comparer<'a> {
    pub fn new(stack: &'a Stack, index: usize, claims: &'a Claims) -> Self {
        let drift = stack.inputs.plan.iter().flat_map(|plan| &plan.drift);
        let deleted = drift.filter(|change| change.action == Action::Delete);
        Self {
            claims,
            index,
            gone: deleted.map(|change| &change.address).collect(),
            forecast: stack.inputs.forecast.as_ref(),
            satellites: Satellites::of(stack),
        }
    }

    pub fn compare(&self, lookup: &Lookup) -> Comparison {
        let resource = lookup.resource;
        match resources::type_named(resource.type_name()) {
            Some(known) if lookup.reader.inventory.predates(known.kind) => {
                compare_by_plan(resource, &self.gone, Gap::Unread)
            }
            Some(known) => {
                let read = compare_with_aws(lookup, known, self.claims, self.index);
                let is_in_doubt =
                    read.status == Status::Missing && !conventions::is_taken_on_trust(known.name);
                let found = is_in_doubt.then(|| self.by_provider(resource));
                found
                    .flatten()
                    .filter(|it| it.status != Status::Missing)
                    .unwrap_or(read)
            }
            None => self.by_provider(resource).unwrap_or_else(|| {
                compare_by_plan(resource, &self.gone, self.silence_on(resource))
            }),
        }
    }

    fn by_provider(&self, resource: &Resource) -> Option<Comparison> {
        let of = self.forecast?.schemas.get(&resource.address.type_name)?;
        by_schema::compare(resource, resource.opinion.as_ref()?, of, &self.satellites)
    }

    /// Why the provider has said nothing of a type with no reader.
    fn silence_on(&self, resource: &Resource) -> Gap {
        let type_name = resource.type_name();
        let Some(forecast) = self.forecast.filter(|_| type_name.starts_with("aws_")) else {
            return Gap::Failed(format!(
                "there is no reader for {type_name}; give a plan to compare it"
            ));
        };
        match (
            &forecast.absence,
            resource.opinion.as_ref().map(|it| &it.sighting),
        ) {
            (Some(why), _) | (None, Some(Sighting::Failed(why))) => Gap::Failed(why.clone()),
            (None, Some(Sighting::Found | Sighting::Gone | Sighting::Unborn) | None) => Gap::Unread,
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
        source: match status {
            Status::InSync | Status::Drifted | Status::Missing => Source::Reader,
            Status::Planned | Status::NotChecked => Source::Nowhere,
        },
        ..Comparison::default()
    };
    let spelled = |value: &Value, side| spell(value, side, resource, Some(known), claims);
    let change = resource.change.as_ref();
    let mut sides = Sides {
        config: spelled(resource.arguments(), Side::Config),
        planned: spelled(&resource.planned(), Side::Planned),
        refreshed: change
            .map(|change| spelled(&change.before, Side::Stored))
            .unwrap_or_default(),
        state: spelled(resource.state(), Side::Stored),
        live: spelled(&live.attributes, Side::Live),
        pending: spelled(&live.pending, Side::Live),
        // An attribute that a failed read left out must not pass for one that AWS never gives back.
        is_whole: status == Status::InSync && comparison.gap.is_none(),
    };
    let second = SecondOpinion::of(resource, |value| spelled(value, Side::Stored));
    if let Some(second) = &second {
        second.complete(&mut sides.live);
    }
    comparison.rows = attributes::rows(&sides, resource, Some(known));
    if let Some(second) = &second {
        for row in &mut comparison.rows {
            second.overrule(row, known);
        }
    }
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
        source: match status {
            Status::InSync | Status::Drifted | Status::Missing => Source::Plan,
            Status::Planned | Status::NotChecked => Source::Nowhere,
        },
    }
    .settle()
}
