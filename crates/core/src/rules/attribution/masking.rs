//! What a snapshot keeps of the events. Its tokens cannot be made again, so it must hold them the way that it holds the rest.

use std::collections::{HashMap, HashSet};

use driftscope_model::{Inventory, Kind, Value, secrets, trail};

use super::event::Event;
use super::identity::Identity;
use crate::resources::knows_secrets_of;
use crate::{Analysis, Estate};

/// Puts back the values that the snapshot shows anyway, and hides the names that it does not.
pub fn for_snapshot(estate: &Estate, analysis: &Analysis, inventory: &mut Inventory) {
    let mut shown = HashMap::new();
    let mut hidden = HashSet::new();
    let mut identities = Vec::new();
    let drifted = analysis.entries.iter().filter(|it| !it.findings.is_empty());
    for entry in drifted {
        let Some(index) = entry.resource else {
            continue;
        };
        let resource = &estate.stacks[entry.stack].resources[index];
        let state = resource.state();
        identities.push(Identity::new(resource, &[]));
        if !knows_secrets_of(resource.type_name()) {
            let identity = Identity::new(resource, &[]);
            let names = identity.lookups().into_iter().map(Value::text);
            let is_shown =
                |name: &str| secrets::is_aws_name(name) || state["arn"].text().ends_with(name);
            hidden.extend(names.filter(|name| !is_shown(name)).map(str::to_owned));
            continue;
        }
        let mut values = vec![state];
        for row in entry.comparison.rows.iter().filter(|row| !row.has_secret()) {
            values.extend([&row.state, row.actual()]);
            values.extend(row.member.as_ref().map(|member| &member.1));
        }
        for value in values {
            value.each_leaf("", &mut |_, leaf| {
                if leaf.scalar().is_some() {
                    shown.insert(secrets::conceal(leaf).to_string(), leaf);
                }
            });
        }
    }
    let reveal = |event: &Value| {
        let is_read = trail::READ_SERVICES.contains(&event["service"].text());
        event.map_leaves(&|_, leaf| {
            let plain = shown
                .get(leaf.text())
                .filter(|_| is_read && leaf.is_secret());
            plain.map(|plain| (*plain).clone())
        })
    };
    // Most of a region's writes are none of this stack's business.
    let is_ours = |record: &&Value| {
        let event = Event {
            time: estate.read_at,
            record,
            is_filed: false,
        };
        identities
            .iter()
            .any(|it| !it.is_read && it.is_of_its_service(&event) && it.is_named_in(&event))
    };
    let tables = inventory.tables().filter(|(_, kind, _)| kind.is_trail());
    let tables: Vec<_> = tables
        .map(|(scope, kind, _)| (scope.clone(), kind))
        .collect();
    for (scope, kind) in tables {
        let table = inventory.table_mut(&scope, kind);
        for events in table.items.values_mut() {
            let kept = events
                .items()
                .iter()
                .filter(|record| kind != Kind::WriteEvents || is_ours(record));
            *events = kept.map(reveal).collect();
        }
        for name in hidden.iter().filter(|_| kind == Kind::Events) {
            let events = table.forget(name);
            table
                .items
                .extend(events.map(|events| (secrets::token(name).to_string(), events)));
        }
    }
}
