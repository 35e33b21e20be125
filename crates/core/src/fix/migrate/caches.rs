//! A cache resize, followed through its maintenance window to fresh outputs. `apply_immediately` is never set.

use driftscope_terraform::{Action, Resource};

use super::Migration;
use crate::fix::{Operation, Step, refresh};
use crate::resources::type_named;
use crate::rules::{InMigration, Remedy};
use crate::topology::holders;
use crate::views::Cache;

pub(super) struct Resize<'a> {
    pub cache: &'a Resource,
    /// AWS has it already, and waits for the window.
    pub queued: bool,
    immediate: bool,
}

const SIZES: [&str; 6] = [
    "num_cache_nodes",
    "node_type",
    "engine_version",
    "num_cache_clusters",
    "num_node_groups",
    "replicas_per_node_group",
];

pub(super) fn find<'a>(migration: &mut Migration<'a>) -> Vec<Resize<'a>> {
    let context = migration.context();
    let mut found = Vec::new();
    for cache in [
        "aws_elasticache_cluster",
        "aws_elasticache_replication_group",
    ]
    .into_iter()
    .flat_map(|kind| context.stack.of_type(kind))
    {
        let Some(change) = context
            .change(cache)
            .filter(|change| change.action == Action::Update)
        else {
            continue;
        };
        let changed: Vec<_> = change.changed_attributes().collect();
        // Undoing a resize that someone made in AWS is not what the code was edited for.
        let is_edit =
            |name: &&str| SIZES.contains(name) && !change.after[*name].same(&cache.state()[*name]);
        let is_pending = |name: &&str| {
            context.comparison(cache).rows.iter().any(|row| {
                row.attribute() == *name
                    && row
                        .pending
                        .as_ref()
                        .zip(row.wanted())
                        .is_some_and(|(pending, wanted)| pending.same(wanted))
            })
        };
        if changed.iter().any(|name| is_edit(name) || is_pending(name)) {
            let immediate = Cache(&change.after).apply_immediately();
            migration.route_for(
                cache,
                &[
                    &SIZES[..],
                    &[
                        "apply_immediately",
                        "preferred_availability_zones",
                        "parameter_group_name",
                    ],
                ]
                .concat(),
            );
            found.push(Resize {
                cache,
                queued: !immediate && changed.iter().all(is_pending),
                immediate,
            });
        }
    }
    found.sort_by_key(|resize| !resize.immediate);
    found
}

/// Refreshes the resources, which takes in what the steps before have done to them and to what they depend on.
fn refresh(migration: &mut Migration, addresses: &[String]) {
    let context = migration.context();
    let has_acted = !migration.draft.steps.is_empty();
    refresh::draft_after(&mut migration.draft, addresses, |resource| {
        // A group or a table echoes the members that other resources have got meanwhile.
        let has_members =
            type_named(resource.type_name()).is_some_and(|known| !known.collections.is_empty());
        migration.handled.contains(&resource.label)
            || has_acted && (has_members || context.action(resource).writes())
    });
}

pub(super) fn follow(migration: &mut Migration, resizes: &[Resize]) {
    let stale = migration
        .findings
        .iter()
        .filter(|finding| finding.rule.in_migration == InMigration::RefreshesAfter)
        .flat_map(|finding| &finding.remedies);
    for remedy in stale {
        if let Remedy::Refresh(addresses) = remedy
            && addresses
                .iter()
                .all(|address| !migration.due.contains_key(address))
        {
            refresh(migration, addresses);
        }
    }
    for Resize {
        cache, immediate, ..
    } in resizes
    {
        let Some(holder) = holders::holder_of(cache) else {
            continue;
        };
        let window = Cache(migration.context().live(cache)).maintenance_window();
        let title = if *immediate {
            format!("Wait until {} has its new size", cache.label)
        } else {
            format!(
                "Wait for the maintenance window of {}, {window} UTC",
                cache.label
            )
        };
        let commands = Vec::from_iter(migration.draft.wait_command(&cache.scope, &holder));
        let why =
            "Until the change has happened, outputs cannot be fresh and the plan cannot be empty.";
        let traffic =
            "Clients reconnect as nodes change, and Memcached nodes start empty.".to_owned();
        migration.draft.push(Step {
            commands,
            traffic,
            ..Step::new(
                title,
                why,
                Operation::AwaitCache {
                    scope: cache.scope.clone(),
                    cache: holder,
                },
            )
        });
        refresh(migration, std::slice::from_ref(&cache.label));
        migration.due.remove(&cache.label);
    }
}
