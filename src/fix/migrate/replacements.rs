//! Routes for what really is replaced while in use: targets, target groups and cache parameter groups.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};

use super::Migration;
use crate::fix::code::{lifecycle, mend};
use crate::fix::consent::Risk;
use crate::model::Kind;
use crate::model::text::listed;
use crate::terraform::{Action, Resource};
use crate::topology::{self, graph::route_name};

const ATTACHMENT: &str = "aws_lb_target_group_attachment";

pub(super) fn route(migration: &mut Migration) -> Result<()> {
    let stack = migration.context().stack;
    let replaced = |kind: &str| stack.of_type(kind).filter(|resource| migration.action(resource).replaces()).collect::<Vec<_>>();
    let (instances, target_groups, parameter_groups) =
        (replaced("aws_instance"), replaced("aws_lb_target_group"), replaced("aws_elasticache_parameter_group"));
    let no_route = |resource: &Resource| format!("there is no safe route for {}, so nothing was changed", resource.label);
    for instance in instances {
        target(migration, instance);
    }
    for group in target_groups {
        target_group(migration, group).with_context(|| no_route(group))?;
    }
    for group in parameter_groups {
        parameter_group(migration, group).with_context(|| no_route(group))?;
    }
    for attachment in stack
        .of_type(ATTACHMENT)
        .filter(|attachment| migration.action(attachment) == Action::DeleteThenCreate)
        .collect::<Vec<_>>()
    {
        let group =
            migration.context().reader(attachment).value(Kind::TargetGroup, attachment.state()["target_group_arn"].text())?;
        if !migration.handled.contains(&attachment.label) && !group["balancers"].is_blank() {
            let lost = Risk::Downtime(format!("the target of {} until it is registered again", attachment.label));
            migration.due.entry(attachment.label.clone()).or_default().risks.push(lost);
        }
    }
    Ok(())
}

fn attachments<'a>(migration: &Migration<'a>, field: &str, resource: &Resource) -> Vec<&'a Resource> {
    let all = migration.context().stack.of_type(ATTACHMENT);
    let names_it =
        |attachment: &&Resource| ["id", "private_ip"].iter().any(|own| attachment.state()[field] == resource.state()[*own]);
    all.filter(names_it).filter(|attachment| migration.action(attachment).replaces()).collect()
}

/// The new instance is registered before the old one goes.
fn target(migration: &mut Migration, instance: &Resource) {
    const WHY: &str = "Otherwise the apply deregisters the old target before the new one exists.";
    let is_pinned = ["private_ip", "network_interface", "primary_network_interface"].iter().any(|name| instance.sets(name));
    for attachment in attachments(migration, "target_id", instance) {
        // Terraform passes the order on from the attachment to the instance, and to all else that it depends on.
        let edited = if is_pinned {
            Err(anyhow::anyhow!("its fixed address cannot exist twice"))
        } else {
            lifecycle::create_before_destroy(&mut migration.draft, attachment, WHY)
        };
        migration.route(instance);
        let lost = edited
            .err()
            .map(|why| Risk::Downtime(format!("the target {} until its successor is up, because {why}", instance.label)));
        migration.route(attachment).risks.extend(lost);
    }
}

/// Lets the successor exist beside the old one.
fn side_by_side(migration: &mut Migration, resource: &Resource, longest_name: usize) -> Result<()> {
    if resource.sets("name") && resource.change.as_ref().is_some_and(|change| !change.changes("name")) {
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

fn target_group(migration: &mut Migration, group: &Resource) -> Result<()> {
    let context = migration.context();
    let forwarders = topology::forwarders_to(&context.reader(group), group.id())?;
    if forwarders.is_empty() && migration.action(group) == Action::DeleteThenCreate {
        return Ok(());
    }
    side_by_side(migration, group, 32)?;
    let attachments = attachments(migration, "target_group_arn", group);
    for attachment in &attachments {
        lifecycle::create_before_destroy(
            &mut migration.draft,
            attachment,
            "The old group keeps its targets until no traffic goes to it.",
        )?;
        migration.route(attachment);
    }
    for live in forwarders {
        let forwarder = context.stack.owner_of(live["id"].text()).filter(|owner| context.action(owner).writes());
        let forwarder =
            forwarder.with_context(|| format!("{} forwards to it, and the plan does not change that", route_name(live)))?;
        let beside: BTreeSet<_> = attachments
            .iter()
            .filter(|attachment| attachment.address.modules == forwarder.address.modules)
            .map(|attachment| attachment.address.local_name())
            .collect();
        if beside.is_empty() {
            let lost = Risk::Downtime(format!("requests through {} until the new group has targets", forwarder.label));
            migration.route_for(forwarder, &[]).risks.push(lost);
        } else {
            mend::depend_on(
                &mut migration.draft,
                forwarder,
                &beside.into_iter().collect::<Vec<_>>(),
                "Traffic then moves only once the new group has its targets.",
            )?;
            migration.route_for(forwarder, &[]);
        }
    }
    Ok(())
}

fn parameter_group(migration: &mut Migration, group: &Resource) -> Result<()> {
    let stack = migration.context().stack;
    let caches =
        ["aws_elasticache_cluster", "aws_elasticache_replication_group"].into_iter().flat_map(|kind| stack.of_type(kind));
    let users: Vec<_> = caches.filter(|cache| cache.state()["parameter_group_name"].text() == group.id()).collect();
    let in_use = migration
        .context()
        .reader(group)
        .all(Kind::CacheCluster)?
        .into_iter()
        .filter(|cluster| cluster["parameter_group_name"].text() == group.id());
    for cluster in in_use {
        let name = cluster["replication_group_id"].some_text().unwrap_or(cluster["id"].text());
        let follows = |cache: &&Resource| {
            cache.id() == name && cache.origin("parameter_group_name").is_some_and(|origin| origin.reads(&group.address))
        };
        ensure!(users.iter().any(follows), "the cache {name} uses it, and its code does not refer to the group's resource");
    }
    if !users.is_empty() {
        side_by_side(migration, group, 255)?;
    }
    for cache in users {
        let is_queued = cache
            .change
            .as_ref()
            .is_some_and(|change| change.changes("engine_version") && !change.after["apply_immediately"].is_true());
        ensure!(
            !is_queued,
            "{} would stay on the old group until its maintenance window; keep the old group in the code until then",
            cache.label
        );
        migration
            .route_for(cache, &["parameter_group_name", "engine_version", "apply_immediately"])
            .expected
            .updates
            .insert("parameter_group_name".to_owned());
    }
    Ok(())
}

/// What gap the routes leave.
pub(super) fn traffic(migration: &Migration) -> String {
    let attachments = migration.context().stack.of_type(ATTACHMENT).filter(|attachment| migration.action(attachment).replaces());
    let labels: Vec<_> = attachments.map(|attachment| &attachment.label).collect();
    let lost: Vec<_> =
        migration.due.values().flat_map(|due| &due.risks).filter(|risk| matches!(risk, Risk::Downtime(_))).collect();
    match labels.is_empty() {
        _ if !lost.is_empty() => format!("It {}.", listed(lost.iter().map(|risk| risk.describe()))),
        true => "None that driftscope can see.".to_owned(),
        false => format!(
            "A target stays registered throughout ({}), but Terraform does not wait for health checks: requests can fail until the new target has started and passes them.",
            listed(labels)
        ),
    }
}
