//! Where state names no account, an object is gone only if something shows that the right account was asked.

use std::collections::HashSet;

use driftscope_model::{Gap, Read, Reader};
use driftscope_terraform::{Action, Resource, Stack};

use super::{Comparison, Source, Status};
use crate::resources::{account, type_named};

/// Turns each absence that the wrong credentials would explain into "not checked", unless the plan drops it anyway.
pub fn doubt<'a>(
    stack: &'a Stack,
    comparisons: &mut [Comparison],
    reader: impl Fn(&'a Resource) -> Reader<'a>,
) {
    let mut proven = HashSet::new();
    for (resource, comparison) in stack.resources.iter().zip(&*comparisons) {
        let is_unique =
            type_named(resource.type_name()).is_some_and(|known| known.kind.api().has_unique_ids());
        if is_unique && comparison.source == Source::Reader && comparison.live.attributes.is_map() {
            proven.insert(&resource.scope);
        }
    }
    for (resource, comparison) in stack.resources.iter().zip(comparisons) {
        if comparison.status == Status::Missing
            && comparison.source == Source::Reader
            && resource.action() != Action::Delete
            && resource.account.is_none()
            && !proven.contains(&resource.scope)
            && let Err(gap) = check_anchors(stack, resource, &reader(resource))
        {
            comparison.status = Status::NotChecked;
            comparison.gap = Some(gap);
        }
    }
}

fn check_anchors(stack: &Stack, resource: &Resource, reader: &Reader) -> Read<()> {
    let Some(anchors) = account::anchors(resource) else {
        return Ok(());
    };
    let answers_for_it = |id: &str| {
        let owner = stack.owner_of(id);
        owner.is_some_and(|owner| account::anchors(owner).is_none())
    };
    if anchors.iter().any(|(_, id)| answers_for_it(id)) {
        return Ok(());
    }
    for (kind, id) in anchors {
        if !reader.value(kind, id)?.is_blank() {
            return Ok(());
        }
    }
    Err(Gap::Failed(
        "the state names no account, and nothing that it has or refers to is in this one; check --profile".to_owned(),
    ))
}
