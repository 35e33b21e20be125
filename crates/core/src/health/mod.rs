//! Whether a resource serves now, in AWS's own words. It is not drift, and no exit code depends on it.

mod balancing;
mod compute;
mod stores;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;

use driftscope_model::inventory::Misses;
use driftscope_model::{Read, Reader, secrets};
use driftscope_terraform::{Resource, Stack};
use serde::Serialize;

use crate::compare::{Comparison, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Healthy,
    Degraded,
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Health {
    pub status: Condition,
    pub detail: String,
    /// The ids of the parts whose health this only passes on.
    #[serde(skip)]
    pub owed_to: Vec<String>,
}

/// `None` where AWS does not tell, or it is not meant to serve.
type Check = fn(&Reader, &Stack, &Resource) -> Read<Option<Health>>;

impl Condition {
    pub fn name(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
            Self::Down => "down",
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Healthy => "↑",
            Self::Degraded => "◒",
            Self::Down => "↓",
        }
    }

    fn because(self, detail: impl Into<String>) -> Health {
        Health {
            status: self,
            detail: secrets::without_tokens(&detail.into()),
            owed_to: Vec::new(),
        }
    }

    /// Of something that needs `wanted` parts and has `well`.
    fn by_count(well: usize, wanted: usize) -> Self {
        match well {
            0 => Self::Down,
            _ if well < wanted => Self::Degraded,
            _ => Self::Healthy,
        }
    }
}

impl Health {
    pub fn is_ailing(&self) -> bool {
        self.status > Condition::Healthy
    }
}

fn check_for(type_name: &str) -> Option<Check> {
    Some(match type_name {
        "aws_lb_target_group" => balancing::target_group,
        "aws_lb" => balancing::balancer,
        "aws_instance" => compute::instance,
        "aws_autoscaling_group" => compute::fleet,
        "aws_ecs_service" => compute::service,
        "aws_elasticache_cluster" => stores::cache,
        "aws_elasticache_replication_group" => stores::replication_group,
        "aws_db_instance"
        | "aws_rds_cluster_instance"
        | "aws_docdb_cluster_instance"
        | "aws_neptune_cluster_instance" => stores::database,
        "aws_rds_cluster" | "aws_docdb_cluster" | "aws_neptune_cluster" => stores::database_cluster,
        _ => return None,
    })
}

/// Asks its own questions, so that one which fails leaves the audit complete.
#[derive(Default)]
pub struct Examination(RefCell<Misses>);

impl Examination {
    pub fn of(
        &self,
        reader: &Reader,
        stack: &Stack,
        resource: &Resource,
        comparison: &Comparison,
    ) -> Option<Health> {
        let check = check_for(resource.type_name())?;
        if resource.stored.is_none() || resource.is_deposed() {
            return None;
        }
        if comparison.status == Status::Missing {
            return (!resource.dropped).then(|| Condition::Down.because("it is gone from AWS"));
        }
        // Another account may have something of the same name.
        crate::compare::check_account(reader, resource).ok()?;
        let misses = &self.0;
        check(&Reader { misses, ..*reader }, stack, resource).ok()?
    }

    /// Asks for what it lacked, and says why the rest will not come, unless the audit says so already.
    pub fn pass_on(self, reader_misses: &mut Misses) -> BTreeSet<String> {
        let Misses { unread, failed, .. } = self.0.into_inner();
        reader_misses.unread.extend(unread);
        let own = failed.difference(&reader_misses.failed);
        own.map(|(_, _, why)| why.clone()).collect()
    }
}
