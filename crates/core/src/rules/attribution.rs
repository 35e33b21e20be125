//! Who changed it: the CloudTrail event that can explain the attribute, which need not be the latest.

use driftscope_model::{Kind, Read, Reader, Value, text};
use driftscope_terraform::Resource;
use jiff::Timestamp;
use serde::Serialize;

use crate::compare::Row;
use crate::resources::elb_attributes;
use crate::resources::trail::{self, TrailCalls};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Attribution {
    pub time: Timestamp,
    pub user: String,
    pub action: String,
    /// console, CLI, Terraform, SDK or AWS service.
    pub via: String,
    /// The event is of the right kind, but does not plainly name the attribute.
    pub guess: bool,
}

impl Attribution {
    fn of(event: &Value) -> Option<Self> {
        let field = |name: &str| event[name].text().to_owned();
        Some(Self {
            time: field("time").parse().ok()?,
            user: field("user"),
            action: field("action"),
            via: field("via"),
            guess: false,
        })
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

fn squeezed(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_lowercase()
}

/// Whether the request plainly names the attribute or member.
fn mentions(event: &Value, resource: &Resource, row: Option<&Row>) -> bool {
    let has = |term: &str| event["terms"].has(&term.to_lowercase());
    let details = |object: &Value, names: &[&str]| {
        names
            .iter()
            .filter_map(|name| object[*name].scalar())
            .filter(|text| !matches!(text.as_str(), "" | "-1"))
            .all(|text| has(&text))
    };
    let Some(row) = row else {
        return has(resource.id()) || details(resource.state(), TrailCalls::of(resource).named_by);
    };
    if let Some(member) = &row.member {
        let data = if member.1.is_null() {
            &member.0
        } else {
            &member.1
        };
        return has(data["id"].text()) || details(data, TrailCalls::of(resource).members_named_by);
    }
    let last = row.path.last().map_or("", String::as_str);
    if matches!(row.attribute(), "tags" | "parameter") {
        return has(last);
    }
    let mut keys = [Kind::BalancerAttributes, Kind::TargetGroupAttributes]
        .into_iter()
        .filter_map(|kind| elb_attributes::key_for(kind, &row.label(), &Value::Null));
    let word = match row.attribute() {
        "vpc_security_group_ids" | "security_groups" | "security_group_ids" => "group".to_owned(),
        "default_action" | "action" | "condition" => squeezed(row.attribute()),
        _ => squeezed(
            last.trim_start_matches("volume_")
                .trim_start_matches("enable_"),
        ),
    };
    keys.any(|key| has(&key))
        || event["terms"].texts().any(|term| {
            !term.starts_with("arn:")
                && !term.starts_with("replicationgroup")
                && squeezed(term).contains(&word)
        })
}

/// Asks CloudTrail as little as it can: by resource, and by action only if that explains nothing.
///
/// With no row, it explains why the object has gone.
pub fn explain(
    reader: &Reader,
    resource: &Resource,
    row: Option<&Row>,
) -> Read<Option<Attribution>> {
    let actions = match row {
        Some(row) => trail::calls_changing(resource, row.attribute()),
        None => TrailCalls::of(resource).deleted,
    };
    if actions.is_empty() {
        return Ok(None);
    }
    let names = trail::names(resource, row.map(Row::attribute));
    let by_name = names.iter().map(|name| (Kind::Events, *name));
    let by_action = actions
        .iter()
        .take(2)
        .map(|action| (Kind::ActionEvents, *action));
    // Terraform's own call is what set the value that has drifted, unless it came from another stack.
    let is_terraform = |event: &Value| event["via"].text() == "Terraform";
    let mut candidates: Vec<&Value> = Vec::new();
    for (kind, key) in by_name.chain(by_action) {
        let is_about_it = |event: &Value| {
            kind == Kind::Events
                || names
                    .iter()
                    .any(|name| event["terms"].has(&name.to_lowercase()))
        };
        // CloudTrail lists the newest first, and of equal times the last wins here.
        let events = reader.list(kind, key)?.iter().rev();
        candidates.extend(
            events.filter(|event| actions.contains(&event["action"].text()) && is_about_it(event)),
        );
        let latest = candidates
            .iter()
            .filter(|event| mentions(event, resource, row))
            .filter_map(|event| Some((Attribution::of(event)?, !is_terraform(event))))
            .max_by_key(|(found, is_sure)| (found.time, *is_sure));
        if let Some((found, true)) = latest {
            return Ok(Some(found));
        }
    }
    let latest = candidates
        .into_iter()
        .filter(|event| !is_terraform(event) || mentions(event, resource, row))
        .filter_map(Attribution::of)
        .max_by_key(|found| found.time);
    Ok(latest.map(|found| Attribution {
        guess: true,
        ..found
    }))
}

/// Asks CloudTrail for every change to the resource.
pub fn read_history(reader: &Reader, resource: &Resource) -> Vec<Attribution> {
    let names = trail::names(resource, None).into_iter();
    let events = names.filter_map(|name| reader.list(Kind::Events, name).ok());
    events.flatten().filter_map(Attribution::of).collect()
}

/// The changes to the resource that are at hand already. It causes no read.
pub fn known_history(reader: &Reader, resource: &Resource) -> Vec<Attribution> {
    let names = trail::names(resource, None).into_iter();
    let events = names.filter_map(|name| reader.peek(Kind::Events, name));
    events
        .flat_map(Value::items)
        .filter_map(Attribution::of)
        .collect()
}
