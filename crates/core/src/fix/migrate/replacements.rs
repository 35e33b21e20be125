//! Routes for what really is replaced while in use: targets, target groups and cache parameter groups.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use driftscope_model::address::is_within;
use driftscope_model::text::listed;
use driftscope_terraform::graph::dependencies;
use driftscope_terraform::{Action, Resource, Stack};

use super::Migration;
use crate::fix::code::{lifecycle, mend};
use crate::fix::consent::Risk;
use crate::fix::gate::Harm;
use crate::resources::instance::{ADDRESSES, all_addresses};
use crate::topology;
use crate::views::{Cache, CacheCluster, InAws, TargetAttachment, TargetGroup};

const ATTACHMENT: &str = "aws_lb_target_group_attachment";
const LONGEST_TARGET_GROUP_NAME: usize = 32;
const LONGEST_PARAMETER_GROUP_NAME: usize = 255;

/// By block: a listener or rule, and what its one `depends_on` must name.
type Waits<'a> = BTreeMap<String, (&'a Resource, BTreeSet<String>)>;

pub(super) fn route(migration: &mut Migration) -> Result<()> {
    let stack = migration.context().stack;
    let replaced = |kind: &str| {
        stack
            .of_type(kind)
            .filter(|resource| migration.action(resource).replaces())
            .collect::<Vec<_>>()
    };
    let instances = replaced("aws_instance");
    let target_groups = replaced("aws_lb_target_group");
    let parameter_groups = replaced("aws_elasticache_parameter_group");
    let no_route = |resource: &Resource| {
        format!(
            "there is no safe route for {}, so nothing was changed",
            resource.label
        )
    };
    for instance in instances {
        target(migration, instance);
    }
    let mut waits = Waits::new();
    for group in target_groups {
        target_group(migration, group, &mut waits).with_context(|| no_route(group))?;
    }
    for (forwarder, names) in waits.into_values() {
        let why = "Traffic then moves only once the new group has its targets.";
        mend::depend_on(&mut migration.draft, forwarder, &Vec::from_iter(names), why)
            .with_context(|| no_route(forwarder))?;
    }
    for group in parameter_groups {
        parameter_group(migration, group).with_context(|| no_route(group))?;
    }
    for attachment in stack.of_type(ATTACHMENT) {
        if migration.action(attachment) == Action::DeleteThenCreate {
            reregistration(migration, attachment)?;
        }
    }
    Ok(())
}

/// With no route, the target is deregistered before it is registered again.
fn reregistration(migration: &mut Migration, attachment: &Resource) -> Result<()> {
    let arn = TargetAttachment(attachment.state()).target_group_arn();
    let group = TargetGroup::get(&migration.context().reader(attachment), arn)?;
    let is_in_use = group.is_some_and(|group| !group.balancers().is_empty());
    let label = &attachment.label;
    if is_in_use && !migration.handled.contains(label) {
        let lost = format!("the target of {label} until it is registered again");
        let due = migration.due.entry(label.clone()).or_default();
        due.risks.push(losing_target(attachment, lost));
    }
    Ok(())
}

fn losing_target(attachment: &Resource, words: String) -> Risk {
    let harm = Harm::LastTarget(TargetAttachment(attachment.state()).target());
    Risk::Traffic { harm, words }
}

fn replaced_attachments<'a>(
    migration: &Migration<'a>,
    matches: impl Fn(TargetAttachment) -> bool,
) -> Vec<&'a Resource> {
    let all = migration.context().stack.of_type(ATTACHMENT);
    all.filter(|attachment| matches(TargetAttachment(attachment.state())))
        .filter(|attachment| migration.action(attachment).replaces())
        .collect()
}

/// The new instance is registered before the old one goes.
fn target(migration: &mut Migration, instance: &Resource) {
    const WHY: &str = "Otherwise the apply deregisters the old target before the new one exists.";
    let mut pins = ADDRESSES
        .iter()
        .chain(&["network_interface", "primary_network_interface"]);
    let is_pinned = pins.any(|name| !instance.arguments()[*name].is_blank());
    let names: Vec<_> = all_addresses(instance.state())
        .chain([instance.id()])
        .collect();
    for attachment in replaced_attachments(migration, |own| names.contains(&own.target_id())) {
        // Terraform passes the order on from the attachment to the instance, and to all else that it depends on.
        let edited = if is_pinned {
            Err(anyhow::anyhow!("its fixed address cannot exist twice"))
        } else {
            lifecycle::create_before_destroy(&mut migration.draft, attachment, WHY)
        };
        migration.route(instance);
        let lost = edited.err().map(|why| {
            let label = &instance.label;
            let lost = format!("the target {label} until its successor is up, because {why}");
            losing_target(attachment, lost)
        });
        migration.route(attachment).risks.extend(lost);
    }
}

/// Lets the successor exist beside the old one.
fn side_by_side(migration: &mut Migration, resource: &Resource, longest_name: usize) -> Result<()> {
    if resource.sets("name")
        && resource
            .change
            .as_ref()
            .is_some_and(|change| !change.changes("name"))
    {
        mend::new_name(&mut migration.draft, resource, longest_name)?;
    }
    lifecycle::create_before_destroy(
        &mut migration.draft,
        resource,
        "Its users can then move to the new one before the old one is deleted.",
    )?;
    migration.route(resource);
    Ok(())
}

fn target_group<'a>(
    migration: &mut Migration<'a>,
    group: &Resource,
    waits: &mut Waits<'a>,
) -> Result<()> {
    let context = migration.context();
    let forwarders = topology::forwarders(&context.reader(group), group.id())?;
    if forwarders.is_empty() && migration.action(group) == Action::DeleteThenCreate {
        return Ok(());
    }
    side_by_side(migration, group, LONGEST_TARGET_GROUP_NAME)?;
    let attachments = replaced_attachments(migration, |own| own.target_group_arn() == group.id());
    for attachment in &attachments {
        lifecycle::create_before_destroy(
            &mut migration.draft,
            attachment,
            "The old group keeps its targets until no traffic goes to it.",
        )?;
        migration.route(attachment);
    }
    for live in forwarders {
        let forwarder = context
            .stack
            .owner_of(live.id())
            .filter(|owner| context.action(owner).writes());
        let forwarder = forwarder.with_context(|| {
            format!(
                "{} forwards to it, and the plan does not change that",
                live.describe()
            )
        })?;
        let awaited = dependencies(&context.stack.config, [&forwarder.address]);
        let is_awaited = attachments
            .iter()
            .any(|attachment| awaited.contains(&attachment.address.block()));
        let others = attachments
            .iter()
            .filter(|attachment| !awaited.contains(&attachment.address.block()));
        let names: BTreeSet<_> = others
            .filter_map(|attachment| name_to_wait_for(context.stack, forwarder, attachment))
            .collect();
        if !names.is_empty() {
            waits
                .entry(forwarder.address.block())
                .or_insert((forwarder, BTreeSet::new()))
                .1
                .extend(names.clone());
        }
        let due = migration.route_for(forwarder, &[]);
        if names.is_empty() && !is_awaited {
            due.risks.push(Risk::Downtime(format!(
                "requests through {} until the new group has targets",
                forwarder.label
            )));
        }
    }
    Ok(())
}

/// How the forwarder's `depends_on` can name the attachment or its module, if that makes no cycle.
fn name_to_wait_for(stack: &Stack, forwarder: &Resource, attachment: &Resource) -> Option<String> {
    let below = attachment
        .address
        .modules
        .strip_prefix(&forwarder.address.modules[..])?;
    let name = below.first().map_or_else(
        || attachment.address.local_name(),
        |(call, _)| format!("module.{call}"),
    );
    let whole = forwarder
        .address
        .block()
        .strip_suffix(&forwarder.address.local_name())?
        .to_owned()
        + &name;
    let named = stack
        .resources
        .iter()
        .map(|other| &other.address)
        .filter(|other| is_within(&other.block(), &whole));
    (!dependencies(&stack.config, named).contains(&forwarder.address.block())).then_some(name)
}

fn parameter_group(migration: &mut Migration, group: &Resource) -> Result<()> {
    let stack = migration.context().stack;
    let caches = [
        "aws_elasticache_cluster",
        "aws_elasticache_replication_group",
    ]
    .into_iter()
    .flat_map(|kind| stack.of_type(kind));
    let users: Vec<_> = caches
        .filter(|cache| CacheCluster(cache.state()).parameter_group_name() == group.id())
        .collect();
    let clusters = CacheCluster::all(&migration.context().reader(group))?.into_iter();
    for cluster in clusters.filter(|cluster| cluster.parameter_group_name() == group.id()) {
        let name = cluster.replication_group_id().unwrap_or(cluster.id());
        let follows = |cache: &&Resource| {
            cache.id() == name
                && cache
                    .origin("parameter_group_name")
                    .is_some_and(|origin| origin.reads(&group.address))
        };
        ensure!(
            users.iter().any(follows),
            "the cache {name} uses it, and its code does not refer to the group's resource"
        );
    }
    if !users.is_empty() {
        side_by_side(migration, group, LONGEST_PARAMETER_GROUP_NAME)?;
    }
    for cache in users {
        let is_queued = cache.change.as_ref().is_some_and(|change| {
            change.changes("engine_version") && !Cache(&change.after).apply_immediately()
        });
        ensure!(
            !is_queued,
            "{} would stay on the old group until its maintenance window; keep the old group in the code until then",
            cache.label
        );
        migration
            .route_for(
                cache,
                &[
                    "parameter_group_name",
                    "engine_version",
                    "apply_immediately",
                ],
            )
            .expected
            .updates
            .insert("parameter_group_name".to_owned());
    }
    Ok(())
}

/// What gap the routes leave.
pub(super) fn traffic(migration: &Migration) -> String {
    let attachments = replaced_attachments(migration, |_| true);
    let lost: Vec<_> = migration
        .due
        .values()
        .flat_map(|due| &due.risks)
        .filter(|risk| risk.is_loss())
        .collect();
    if !lost.is_empty() {
        format!("It {}.", listed(lost.iter().map(|risk| risk.describe())))
    } else if attachments.is_empty() {
        "None that driftscope can see.".to_owned()
    } else {
        format!(
            "A target stays registered throughout ({}), but Terraform does not wait for health checks: requests can fail until the new target has started and passes them.",
            listed(attachments.iter().map(|attachment| &attachment.label))
        )
    }
}
