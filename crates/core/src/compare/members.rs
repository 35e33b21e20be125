//! Rules, routes and targets, member by member. Only the HCL proves who owns one: a refresh copies them all to the parent.

use std::collections::BTreeSet;

use driftscope_model::Value;

use super::{Row, Verdict};
use crate::resources::claims::Claims;
use crate::resources::{Collection, Lookup, Member, Members};

pub(super) fn rows(
    collection: &Collection,
    lookup: &Lookup,
    live: Option<&Members>,
    claims: &Claims,
    stack: usize,
) -> Vec<Row> {
    let resource = lookup.resource;
    let name = collection.name;
    let inline = |attributes: &Value| {
        collection
            .inline
            .map(|read| read(&attributes[name], lookup))
    };
    // With no HCL, a plan that changes the collection shows that the config sets it.
    let plan_sets = resource.declared.is_none()
        && resource
            .change
            .as_ref()
            .is_some_and(|change| change.after.is_map() && change.changes(name));
    let is_ignored = resource.ignores(&[name]);
    let config = if !resource.sets(name) && !plan_sets {
        None
    } else if is_ignored {
        inline(resource.arguments())
    } else {
        inline(&resource.wanted())
    };
    let state = inline(resource.state()).unwrap_or_default();
    let sides = || config.iter().chain([&state]).chain(live);
    let keys: BTreeSet<_> = sides().flat_map(|side| side.by_key.keys()).collect();

    let row = |key: &String| {
        let member = |side: Option<&Members>| side.and_then(|side| side.by_key.get(key)).cloned();
        let (wanted, stored, actual) =
            (member(config.as_ref()), member(Some(&state)), member(live));
        let alias = actual.as_ref().and_then(|member| member.alias.as_ref());
        if wanted.is_none()
            && std::iter::once(key)
                .chain(alias)
                .any(|key| claims.covers(resource.id(), name, key))
        {
            return None;
        }
        let text =
            |member: &Option<Member>| Value::from(member.as_ref().map(|member| &member.text));
        let mut row = Row {
            path: vec![name.to_owned(), key.clone()],
            state: text(&stored),
            reality: live.map(|_| text(&actual)),
            ..Row::default()
        };
        row.config = config.as_ref().map(|config| {
            if config.partial && wanted.is_none() {
                Value::unknown(name)
            } else {
                text(&wanted)
            }
        });
        let knows_owners = resource.declared.is_some() || collection.inline.is_none();
        row.verdict = match &row.reality {
            None => Verdict::NotChecked,
            Some(_) if state.partial && stored.is_none() => Verdict::NotChecked,
            Some(reality) if config.is_some() || !knows_owners => {
                Verdict::of(row.config.as_ref(), &row.state, reality)
            }
            Some(_) if actual.is_none() => return None,
            Some(_) => Verdict::Stray {
                managed: claims.has_some(resource.id(), name, stack),
            },
        };
        if row.verdict.is_difference() && is_ignored {
            row.verdict = Verdict::Ignored;
        }
        let data = |member: Option<Member>| member.map(|member| member.data).unwrap_or_default();
        row.member = Some(Box::new((data(wanted), data(actual))));
        Some(row)
    };
    keys.into_iter().filter_map(row).collect()
}
