//! Which call took a whole object away.

use driftscope_model::Value;
use driftscope_terraform::Resource;

use super::event::{Event, words};
use super::identity::Identity;
use super::verdict::Bearing;
use crate::resources::trail::TrailCalls;

/// For a type that lists its deleting calls.
pub fn by_listed_call(event: &Event, resource: &Resource) -> Bearing {
    let state = resource.state();
    let named_by = TrailCalls::of(resource).named_by;
    let is_given = |name: &&str| event.holds(&state[*name]);
    let is_itself = if named_by.is_empty() {
        event.holds(&state["id"]) || event.holds(&state["name"])
    } else {
        named_by.iter().all(is_given)
    };
    if event.action().starts_with("Modify") {
        // The call replaces an interface's groups, and so removes the attachment of any that it leaves out.
        let is_group = |part: &Value| part.text().starts_with("sg-");
        if event.request().any(&is_group) {
            Bearing::Sets.or_contradicts(|| !is_itself)
        } else {
            Bearing::Unrelated
        }
    } else if !is_itself {
        Bearing::Unrelated
    } else if event.action().starts_with("Terminate") {
        Bearing::Sets
    } else {
        Bearing::Made
    }
}

/// For any other type, the call must be named after it: `DeleteRetentionPolicy` does not delete a log group.
pub fn by_name_of_call(event: &Event, resource: &Resource, identity: &Identity) -> Bearing {
    if event.action() == "ChangeResourceRecordSets" {
        let own = identity.own_part(event.request());
        let has = |verb: &str| super::event::holds(&own, &verb.into());
        return Bearing::Made.or_contradicts(|| has("DELETE") && !has("CREATE") && !has("UPSERT"));
    }
    let own = words(resource.type_name());
    let all = words(event.bare_action());
    let is_scheduled = all.last().is_some_and(|word| word == "deletion");
    let nouns = &all[all.len().min(1)..all.len() - usize::from(is_scheduled && all.len() > 1)];
    let is_about_it = nouns.iter().all(|noun| own.contains(noun));
    match all.first().map_or("", String::as_str) {
        _ if !is_about_it => Bearing::Unrelated,
        "schedule" if is_scheduled => Bearing::Sets,
        "delete" | "deregister" | "release" | "terminate" => Bearing::Sets,
        _ if event.removes() && identity.is_part() => Bearing::Sets,
        "add" | "attach" | "create" | "put" | "register" => Bearing::Contradicts,
        _ => Bearing::Unrelated,
    }
}
