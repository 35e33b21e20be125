//! Ties Terraform's side to AWS's: loads stacks, and fetches whatever a pure computation turns out to need.

pub mod analysis;
pub mod demo;
mod fetch;
pub mod ignore;
mod load;
#[cfg(test)]
mod pins;
pub mod snapshot;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;

pub use analysis::{Analysis, Wishes};
pub use fetch::Progress;
pub use load::Options;

use self::ignore::Ignores;
use self::snapshot::Snapshot;
use crate::aws::Aws;
use crate::fix::Fix;
use crate::model::inventory::Misses;
use crate::model::{Inventory, Read, Reader, Scope, Secrets};
use crate::permit::{Cancel, Mode};
use crate::rules::{Context, Finding};
use crate::terraform::Stack;
use crate::terraform::backend::{self, Backend};
use crate::terraform::cli::Terraform;

/// Where a stack lives, and the means to act on it. A snapshot has none.
#[derive(Clone)]
pub struct Site {
    pub directory: PathBuf,
    pub backend: Backend,
    pub terraform: Terraform,
    pub aws: Arc<Aws>,
    pub secrets: Arc<Secrets>,
    pub soak: Option<Duration>,
}

#[derive(Clone)]
pub struct Session {
    pub stacks: Arc<Vec<Stack>>,
    /// One for each stack.
    pub ignores: Vec<Ignores>,
    pub sites: Vec<Site>,
    /// The stacks that could not be loaded, and why.
    pub broken: Vec<(String, String)>,
    pub inventory: Inventory,
    pub mode: Mode,
    pub read_at: Timestamp,
    pub snapshot: Option<Arc<Snapshot>>,
    /// How long CloudTrail may take.
    pub who_budget: Duration,
}

impl Site {
    /// Answers from a fresh read of AWS.
    pub async fn look<T>(&self, scope: &Scope, question: impl Fn(&Reader) -> Read<T>) -> Result<T> {
        self.aws.forgive();
        let ask = |inventory: &Inventory, misses: &RefCell<Misses>| question(&Reader { inventory, scope, misses });
        Ok(fetch::settle(Some(self), &mut Inventory::default(), Duration::ZERO, ask, |_, _, _| {}).await?)
    }

    /// Other backends' locks cannot be seen; Terraform itself still respects them.
    pub async fn lock_holder(&self) -> Result<Option<String>> {
        Ok(match &self.backend {
            Backend::Local(state) => backend::local_lock_holder(state),
            Backend::S3(bucket) => self.aws.lock_in(bucket).await?.map(|record| backend::lock_holder(&record)),
            Backend::Pull(_) | Backend::StandardInput => None,
        })
    }
}

impl Session {
    /// The present, or in a snapshot the moment that it was taken.
    pub fn now(&self) -> Timestamp {
        if self.snapshot.is_some() { self.read_at } else { Timestamp::now() }
    }

    pub fn site(&self, stack: usize) -> Result<Site> {
        self.sites.get(stack).cloned().context("a snapshot has no directory to work in")
    }

    /// Runs the computation again and again, until AWS has answered all that it asks.
    pub async fn settle<T>(
        &mut self,
        compute: impl Fn(&Session, &Inventory, &RefCell<Misses>) -> T,
        on_round: impl FnMut(T, &Inventory, Progress),
    ) -> T {
        let mut inventory = self.inventory.clone();
        let compute = |inventory: &Inventory, misses: &RefCell<Misses>| compute(self, inventory, misses);
        let result = fetch::settle(self.sites.first(), &mut inventory, self.who_budget, compute, on_round).await;
        self.inventory = inventory;
        result
    }

    pub async fn analyse(&mut self, wishes: &Wishes) -> Analysis {
        self.settle(|session, inventory, misses| analysis::analyse(session, inventory, misses, wishes), |_, _, _| {}).await
    }

    /// Plans a fix from one stack's findings.
    pub async fn plan_fix(
        &mut self,
        stack: usize,
        wishes: &Wishes,
        plan: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> Result<Fix>,
    ) -> Result<Fix> {
        self.settle(
            |session, inventory, misses| analysis::with_findings(session, inventory, misses, wishes, stack, &plan),
            |_, _, _| {},
        )
        .await
    }

    /// The same stack with a plan made just now. It takes no lock and changes nothing.
    pub async fn with_new_plan(&self, options: &Options, stack: usize, cancel: &Cancel) -> Result<Session> {
        let site = self.site(stack)?;
        self.stacks[stack].material.variables.ensure_chosen()?;
        let folder = tempfile::tempdir()?;
        let json = site
            .terraform
            .plan(&[], &folder.path().join("plan"), None, cancel)
            .await
            .map_err(|error| anyhow::anyhow!(site.secrets.scrub_text(&format!("{error:#}"))))?;
        Options { plan: None, made_plan: Some((site.directory, json.into())), ..options.clone() }.load().await
    }
}
