//! What a snapshot keeps of the events. Its tokens cannot be made again, so it must hold them the way that it holds the rest.

use std::collections::{HashMap, HashSet};

use driftscope_model::{Inventory, Kind, Value, secrets, trail};

use super::event::Event;
use super::identity::{Identity, spellings};
use crate::resources::knows_secrets_of;
use crate::{Analysis, Estate};

/// The verbs of Route 53's batches.
const VERBS: [&str; 3] = ["CREATE", "DELETE", "UPSERT"];

/// The plain values within one, by their tokens, in each way that a request may spell them.
fn add_plain(value: &Value, shown: &mut HashMap<String, Value>) {
    value.each_leaf("", &mut |_, leaf| {
        if let Some(values) = trail::document(leaf.text()) {
            add_plain(&values, shown);
        } else if leaf.scalar().is_some() {
            for spelling in spellings(leaf) {
                shown.insert(secrets::conceal(&spelling).to_string(), spelling);
            }
        }
    });
}

/// Puts back the values that the snapshot shows anyway, and hides the names that it does not.
///
/// `opaque` are the objects of the types with no file, as the snapshot has them.
pub fn for_snapshot(
    estate: &Estate,
    analysis: &Analysis,
    opaque: &Value,
    inventory: &mut Inventory,
) {
    let mut shown = HashMap::new();
    add_plain(&VERBS.into_iter().collect(), &mut shown);
    add_plain(opaque, &mut shown);
    let mut hidden = HashSet::new();
    let mut identities = Vec::new();
    let drifted = analysis.entries.iter().filter(|it| !it.findings.is_empty());
    for entry in drifted {
        let Some(resource) = entry.resource_in(estate) else {
            continue;
        };
        let state = resource.state();
        let identity = Identity::new(resource, &[]);
        if knows_secrets_of(resource.type_name()) {
            add_plain(state, &mut shown);
            for row in entry.comparison.rows.iter().filter(|row| !row.has_secret()) {
                let live = row.member.as_ref().map(|member| &member.1);
                let values = [&row.state, row.actual()]
                    .into_iter()
                    .chain(live)
                    .chain(&row.pending);
                add_plain(&values.collect(), &mut shown);
            }
        } else {
            let is_shown = |name: &str| {
                shown.contains_key(secrets::token(name).text())
                    || state["arn"].text().ends_with(name)
            };
            let names = identity.lookups().into_iter().map(Value::text);
            hidden.extend(names.filter(|name| !is_shown(name)).map(str::to_owned));
        }
        identities.push(identity);
    }
    // A secret may equal a value that is shown, and must not be given away by it.
    for resource in estate.stacks.iter().flat_map(|stack| &stack.resources) {
        resource.state().each_leaf("", &mut |_, leaf| {
            if leaf.is_secret() {
                shown.remove(leaf.text());
            }
        });
    }
    let reveal = |event: &Value| {
        event.map_leaves(&|_, leaf| shown.get(leaf.text()).filter(|_| leaf.is_secret()).cloned())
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
    // The timeline keeps its own.
    let tables = inventory.tables();
    let tables = tables.filter(|(_, kind, _)| kind.is_trail() && *kind != Kind::WritePage);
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
