//! Tells the parts of an update that someone asked for from those that only follow another resource's change.

use driftscope_terraform::eval::Derivation;
use driftscope_terraform::{Action, PlannedChange, Resource};

use crate::rules::Context;

/// The attributes that the resource's update in place changes for their own sake.
pub(super) fn own_changes<'a>(context: &'a Context, resource: &'a Resource) -> Vec<&'a str> {
    let Some(change) = context
        .change(resource)
        .filter(|change| change.action == Action::Update)
    else {
        return Vec::new();
    };
    let (mut own, mut recomputed) = (Vec::new(), Vec::new());
    let mut has_follower = false;
    for name in change.touched_attributes() {
        let is_set = resource.sets(name) || name == "tags_all" && !change.changes("tags");
        if change.edits(name) {
            own.push(name);
        } else if !is_set {
            recomputed.push(name);
        } else if follows(context, resource, change, name) {
            has_follower = true;
        } else {
            own.push(name);
        }
    }
    if own.is_empty() && !has_follower {
        recomputed
    } else {
        own
    }
}

/// Whether the argument is unknown only because what it has named all along gets a new id or value.
fn follows(context: &Context, resource: &Resource, change: &PlannedChange, name: &str) -> bool {
    let (before, wanted) = (&change.before[name], &resource.arguments()[name]);
    // One unknown member hides a whole set in the plan, but not in the code.
    if wanted.is_list()
        && (wanted.items().len() != before.items().len()
            || wanted.texts().any(|member| !before.has(member)))
    {
        return false;
    }
    let stack = context.stack;
    let mut has_source = false;
    for origin in resource.origin(name).iter().flat_map(|origin| origin.all()) {
        let Derivation::Read {
            resource: read,
            attribute,
        } = &origin.step
        else {
            continue;
        };
        for index in stack.indexes_within(read) {
            let source = &stack.resources[index];
            if !context.action(source).writes() {
                continue;
            }
            let old = context
                .moved_from(source)
                .filter(|_| source.stored.is_none());
            let old = old.unwrap_or(source).state();
            let names = attribute.iter().map(String::as_str).chain(["id", "arn"]);
            let mut values = names.filter_map(|name| old[name].some_text());
            has_source |= values.any(|value| before.any(&|part| part.text() == value));
        }
    }
    has_source
}
