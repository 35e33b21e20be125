//! A cache cluster that is in no replication group.

use driftscope_model::{Inventory, Kind, Read, Reader, Scope};
use driftscope_terraform::{Resource, Stack};

use super::{HealthSignal, HeldGroups, HolderKind, Holding, cache, rehearse_interfaces, set};
use crate::views::{CacheCluster, InAws, Interface};

const TYPE: &str = "aws_elasticache_cluster";

pub struct CacheClusters;

impl HolderKind for CacheClusters {
    fn claim<'a>(
        &self,
        reader: &Reader<'a>,
        interfaces: &[Interface<'a>],
    ) -> Read<Vec<(Interface<'a>, String)>> {
        let all = cache::clusters_of(reader, interfaces)?.into_iter();
        let alone = all.filter(|(_, cluster)| cluster.replication_group_id().is_none());
        Ok(alone
            .map(|(interface, cluster)| (interface, cluster.id().to_owned()))
            .collect())
    }

    fn describe(&self, holding: &Holding) -> String {
        format!("cache cluster {}", holding.holder.id)
    }

    fn owner<'a>(&self, stack: &'a Stack, holding: &Holding) -> Option<&'a Resource> {
        stack.owner_of_type(TYPE, &holding.holder.id)
    }

    fn id_of<'a>(&self, resource: &'a Resource) -> Option<&'a str> {
        (resource.type_name() == TYPE).then(|| resource.id())
    }

    fn groups(&self, reader: &Reader, id: &str) -> Read<Option<HeldGroups>> {
        Ok(cache::groups_of(CacheCluster::get(reader, id)?.as_slice()))
    }

    /// Nothing in AWS tells whether clients still reach a cache.
    fn health(&self, _: &Reader, holdings: &[&Holding]) -> Read<Vec<HealthSignal>> {
        Ok(vec![HealthSignal::default(); holdings.len()])
    }

    fn command(&self, id: &str, groups: &str) -> String {
        format!(
            "elasticache modify-cache-cluster --cache-cluster-id {id} --no-apply-immediately --security-group-ids {groups}"
        )
    }

    fn wait_command(&self, id: &str) -> Option<String> {
        Some(format!(
            "elasticache wait cache-cluster-available --cache-cluster-id {id}"
        ))
    }

    fn rehearse(&self, inventory: &mut Inventory, scope: &Scope, id: &str, groups: &[String]) {
        rehearse_interfaces(self, inventory, scope, id, groups);
        set(
            inventory,
            scope,
            (Kind::CacheCluster, id),
            "security_group_ids",
            groups,
        );
    }
}
