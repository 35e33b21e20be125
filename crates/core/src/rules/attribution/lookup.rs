//! Which events to ask CloudTrail for. Many list no resource, so they are looked for by action as well.

use driftscope_model::{Gap, Kind, Read, Reader, Value, secrets};

use super::event::Event;
use super::identity::Identity;

/// Whether every lookup has its answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Whole,
    Partial,
}

/// The events under one name. A secret cannot be asked for, but a snapshot may have filed them under its token.
pub fn listed<'a>(reader: &Reader<'a>, name: &str) -> Read<&'a [Value]> {
    if secrets::holds_token(name) {
        return Ok(reader.peek(Kind::Events, name).map_or(&[], Value::items));
    }
    reader.list(Kind::Events, name)
}

/// In order of time, each once. The lookups by name go first, since the time budget may not last for all.
pub fn gather<'a>(
    reader: &Reader<'a>,
    identity: &Identity,
    calls: &[&str],
) -> Read<(Vec<Event<'a>>, Coverage)> {
    let names = identity.lookups().into_iter();
    let by_name: Vec<_> = names.map(|name| listed(reader, name.text())).collect();
    if by_name.iter().all(Result::is_err) {
        return Err(by_name
            .into_iter()
            .find_map(Result::err)
            .unwrap_or(Gap::Unread));
    }
    let filed = || by_name.iter().flatten().copied().flatten();
    let is_never_filed = |call: &&&str| !filed().any(|record| record["action"].text() == **call);
    let by_action = calls
        .iter()
        .filter(is_never_filed)
        .map(|call| (Kind::ActionEvents, *call));
    let by_region = (!identity.is_read).then_some((Kind::WriteEvents, "false"));
    let is_waiting = by_name.contains(&Err(Gap::Unread));
    let ask = |(kind, key)| match reader.peek(kind, key) {
        None if is_waiting => Err(Gap::Unread),
        _ => reader.list(kind, key),
    };
    let wider: Vec<_> = by_action.chain(by_region).map(ask).collect();

    let mut events = Vec::new();
    for (lists, is_filed) in [(&by_name, true), (&wider, false)] {
        // CloudTrail lists the newest first.
        for record in lists.iter().flatten().flat_map(|list| list.iter().rev()) {
            if let Ok(time) = record["time"].text().parse() {
                events.push(Event {
                    time,
                    record,
                    is_filed,
                });
            }
        }
    }
    events.retain(|event| identity.is_of_its_service(event));
    let coverage = if by_name.iter().chain(&wider).all(Result::is_ok) {
        Coverage::Whole
    } else {
        Coverage::Partial
    };
    Ok((distinct(events), coverage))
}

fn distinct(mut events: Vec<Event>) -> Vec<Event> {
    events.sort_by_key(|event| event.time);
    let mut kept: Vec<Event> = Vec::new();
    for event in events {
        let mut in_second = kept.iter().rev().take_while(|it| it.time == event.time);
        if !in_second.any(|other| other.record == event.record) {
            kept.push(event);
        }
    }
    kept
}
