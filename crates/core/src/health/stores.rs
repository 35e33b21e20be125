//! Caches and databases, by the statuses that AWS documents. Any other status is not judged.

use driftscope_model::inventory::all_of;
use driftscope_model::text::listed;
use driftscope_model::{Read, Reader};
use driftscope_terraform::{Resource, Stack};

use super::{Condition, Health};
use crate::views::{CacheCluster, Database, DatabaseCluster, InAws, Rds, ReplicationGroup};

fn of_cache(status: &str) -> Option<Condition> {
    Some(match status {
        "available" | "modifying" | "snapshotting" => Condition::Healthy,
        "creating" | "rebooting cluster nodes" | "rebooting cache cluster nodes" => {
            Condition::Degraded
        }
        "create-failed" | "deleted" | "deleting" | "incompatible-network" | "restore-failed" => {
            Condition::Down
        }
        _ => return None,
    })
}

fn of_database(status: &str) -> Option<Condition> {
    Some(match status {
        "available"
        | "backing-up"
        | "configuring-enhanced-monitoring"
        | "configuring-iam-database-auth"
        | "configuring-log-exports"
        | "modifying"
        | "resetting-master-credentials"
        | "storage-config-upgrade"
        | "storage-initialization"
        | "storage-optimization" => Condition::Healthy,
        "backtracking" | "creating" | "failing-over" | "maintenance" | "promoting"
        | "rebooting" | "renaming" | "starting" | "upgrading" => Condition::Degraded,
        "deleting"
        | "failed"
        | "inaccessible-encryption-credentials"
        | "inaccessible-encryption-credentials-recoverable"
        | "incompatible-create"
        | "incompatible-network"
        | "incompatible-option-group"
        | "incompatible-parameters"
        | "incompatible-restore"
        | "insufficient-capacity"
        | "restore-error"
        | "stopped"
        | "stopping"
        | "storage-full" => Condition::Down,
        _ => return None,
    })
}

type Judge = fn(&str) -> Option<Condition>;

fn by_status(judge: Judge, status: &str) -> Option<Health> {
    Some(judge(status)?.because(format!("its status is {status}")))
}

/// A cluster is as ill as its own status says, degraded by any member, and down with the last.
fn with_members(judge: Judge, status: &str, members: &[(&str, &str)]) -> Option<Health> {
    let mut health = by_status(judge, status)?;
    let is_ailing = |(_, status): &&(&str, &str)| judge(status) > Some(Condition::Healthy);
    let ailing: Vec<_> = members.iter().filter(is_ailing).collect();
    if !ailing.is_empty() {
        let is_down = |(_, status): &(&str, &str)| judge(status) == Some(Condition::Down);
        health.status = health.status.max(if members.iter().all(is_down) {
            Condition::Down
        } else {
            Condition::Degraded
        });
        let told = ailing
            .iter()
            .map(|(name, status)| format!("{name} is {status}"));
        health.detail += &format!("; {}", listed(told));
    }
    Some(health)
}

pub(super) fn cache(reader: &Reader, _: &Stack, resource: &Resource) -> Read<Option<Health>> {
    Ok(CacheCluster::get(reader, resource.id())?.and_then(|it| by_status(of_cache, it.status())))
}

pub(super) fn replication_group(
    reader: &Reader,
    _: &Stack,
    resource: &Resource,
) -> Read<Option<Health>> {
    let Some(group) = ReplicationGroup::get(reader, resource.id())? else {
        return Ok(None);
    };
    let members = group.member_clusters().into_iter();
    let members = all_of(members.map(|id| CacheCluster::get(reader, id)))?;
    let members = members.into_iter().flatten();
    let members: Vec<_> = members.map(|it| (it.id(), it.status())).collect();
    Ok(with_members(of_cache, group.status(), &members))
}

pub(super) fn database(reader: &Reader, _: &Stack, resource: &Resource) -> Read<Option<Health>> {
    let found = Database::get(reader, resource.state()["arn"].text())?;
    Ok(found.and_then(|it| by_status(of_database, Rds(it.0).status())))
}

pub(super) fn database_cluster(
    reader: &Reader,
    _: &Stack,
    resource: &Resource,
) -> Read<Option<Health>> {
    let Some(cluster) = DatabaseCluster::get(reader, resource.state()["arn"].text())? else {
        return Ok(None);
    };
    let members: Vec<_> = (Database::all(reader)?.into_iter())
        .filter(|it| it.cluster() == Some(cluster.name()))
        .map(|it| (Rds(it.0).name(), Rds(it.0).status()))
        .collect();
    Ok(with_members(of_database, Rds(cluster.0).status(), &members))
}
