//! Ties Terraform's side to AWS's: loads stacks, and fetches whatever a pure computation turns out to need.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use driftscope_core::fix::journal::Journal;
use driftscope_core::network::{Blueprint, Network};
use driftscope_core::rules::{Context, Finding};
use driftscope_core::timeline::Timeline;
use driftscope_core::{Analysis, Estate, ReadOptions, analysis};
use driftscope_model::inventory::Misses;
use driftscope_model::permit::{Cancel, Mode};
use driftscope_model::{Inventory, Read, Reader, Scope, Secrets};
use driftscope_terraform::{Environment, Stack};
use jiff::Timestamp;

use crate::backend::{self, Backend};
use crate::consultation::Consultation;
use crate::runner::gate::GatedCloud;
use crate::runs::{Home, Runs};
use crate::storage::StateDirectory;
use crate::terraform_cli::Terraform;
use crate::{Consulting, Options, fetch, ignore_file};

/// Where a stack lives, and the means to act on it. A snapshot has none.
#[derive(Clone)]
pub struct Site {
    /// Where its code is edited.
    pub directory: PathBuf,
    /// Where Terraform runs and keeps its providers. For a Terragrunt unit, that is a copy.
    pub disk: crate::disk::Disk,
    pub(crate) home: Home,
    /// Where the state was read from.
    pub backend: Backend,
    /// Where Terraform keeps it, if `--state` has named another place.
    pub own_backend: Option<Backend>,
    pub terraform: Terraform,
    pub(crate) cloud: GatedCloud,
    /// `None` where there is no provider to ask.
    pub(crate) consultation: Option<Consultation>,
    pub secrets: Arc<Secrets>,
    pub ignore_file: PathBuf,
    pub soak: Option<Duration>,
    pub state_directory: StateDirectory,
    pub environment: Environment,
}

#[derive(Clone)]
pub struct Session {
    pub estate: Estate,
    /// One for each stack, or none for a snapshot.
    pub sites: Vec<Site>,
    pub mode: Mode,
    /// How long CloudTrail may take.
    pub who_budget: Duration,
}

impl Site {
    pub(crate) fn runs(&self) -> Result<Runs> {
        Runs::of(&self.state_directory, &self.home)
    }

    /// Answers from a fresh read of AWS.
    pub async fn look<T>(&self, scope: &Scope, question: impl Fn(&Reader) -> Read<T>) -> Result<T> {
        let ask = |inventory: &Inventory, misses: &RefCell<Misses>| {
            question(&Reader {
                inventory,
                scope,
                misses,
            })
        };
        Ok(self.read_afresh(ask).await?)
    }

    pub(crate) async fn read_afresh<T>(
        &self,
        compute: impl Fn(&Inventory, &RefCell<Misses>) -> T,
    ) -> T {
        self.cloud.reset_breakers();
        fetch::settle(self, compute).await
    }

    pub async fn lock_holder(&self) -> Result<Option<String>> {
        self.lock_holder_in(&self.backend).await
    }

    /// A copy of the state is never locked, so before a write the directory's own backend is asked too.
    pub(crate) async fn any_lock_holder(&self) -> Result<Option<String>> {
        match (self.lock_holder().await?, &self.own_backend) {
            (None, Some(own)) => self.lock_holder_in(own).await,
            (holder, _) => Ok(holder),
        }
    }

    /// Other backends' locks cannot be seen; Terraform itself still respects them.
    async fn lock_holder_in(&self, backend: &Backend) -> Result<Option<String>> {
        Ok(match backend {
            Backend::Local(state) => backend::local_lock_holder(state),
            Backend::S3(bucket) => self
                .cloud
                .lock_in(bucket)
                .await?
                .map(|record| backend::lock_holder(&record)),
            Backend::Pull(_) | Backend::StandardInput => None,
        })
    }
}

impl Session {
    /// A snapshot or a demo, for which nothing more can be read.
    pub fn recorded(estate: Estate, mode: Mode) -> Self {
        Self {
            estate,
            sites: Vec::new(),
            mode,
            who_budget: Duration::ZERO,
        }
    }

    /// Adds the finding to its stack's ignore file.
    pub fn ignore(&mut self, finding: &Finding, reason: &str) -> Result<()> {
        let permit = self.mode.permit()?;
        let file = self.site(finding.stack)?.ignore_file;
        self.estate.ignores[finding.stack] = ignore_file::add(&file, finding, reason, &permit)?;
        Ok(())
    }

    /// The present, or in a snapshot the moment that it was taken.
    pub fn now(&self) -> Timestamp {
        if self.estate.snapshot.is_some() {
            self.estate.read_at
        } else {
            Timestamp::now()
        }
    }

    pub fn site(&self, stack: usize) -> Result<Site> {
        self.sites
            .get(stack)
            .cloned()
            .context("a snapshot has no directory to work in")
    }

    pub async fn analyse(&mut self, read_options: &ReadOptions) -> Analysis {
        self.settle(
            Consulting::Everyone,
            |estate, inventory, misses| analysis::analyse(estate, inventory, misses, read_options),
            |_, _, _| {},
        )
        .await
    }

    /// Puts a question about paths, and reads what it needs beyond the analysis.
    pub async fn ask_network<T>(
        &mut self,
        blueprint: &Blueprint,
        question: impl Fn(&Network, &[Stack]) -> T,
    ) -> T {
        self.settle(
            Consulting::Nobody,
            |estate, inventory, misses| {
                Network::ask(blueprint, inventory, misses, |network| {
                    question(network, &estate.stacks)
                })
            },
            |_, _, _| {},
        )
        .await
    }

    /// Reads CloudTrail back to that time, or as far as its time budget goes. `on_round` gets what it has so far.
    pub async fn timeline(
        &mut self,
        analysis: &Analysis,
        since: Timestamp,
        mut on_round: impl FnMut(Timeline),
    ) -> Timeline {
        self.settle(
            Consulting::Nobody,
            |estate, _, misses| Timeline::of(estate, analysis, misses, since),
            |timeline, _, _| on_round(timeline),
        )
        .await
    }

    /// The stacks' runs that began since then, the earliest first.
    pub fn runs_since(&self, since: Timestamp) -> Vec<Journal> {
        let kept = self.sites.iter().filter_map(|site| site.runs().ok());
        let mut runs: Vec<_> = kept.flat_map(|runs| runs.history().journals).collect();
        runs.retain(|journal| journal.started >= since);
        runs.sort_by_key(|journal| journal.started);
        runs
    }

    /// Plans a fix from one stack's findings.
    pub(crate) async fn plan_fix<T>(
        &mut self,
        stack: usize,
        consulting: Consulting,
        read_options: &ReadOptions,
        plan: impl for<'a> Fn(&'a Context<'a>, &'a [Finding]) -> Result<T>,
    ) -> Result<T> {
        self.settle(
            consulting,
            |estate, inventory, misses| {
                analysis::with_findings(estate, inventory, misses, read_options, stack, &plan)
            },
            |_, _, _| {},
        )
        .await
    }

    /// The same stack with a plan made just now. It takes no lock and changes nothing.
    pub(crate) async fn with_new_plan(
        &self,
        options: &Options,
        stack: usize,
        cancel: &Cancel,
    ) -> Result<Session> {
        let site = self.site(stack)?;
        self.estate.stacks[stack].inputs.variables.ensure_chosen()?;
        let folder = crate::storage::private_temporary_directory()?;
        let json = site
            .terraform
            .plan(&[], &folder.path().join("plan"), None, cancel)
            .await
            .map_err(|error| anyhow::anyhow!(site.secrets.scrub_text(&format!("{error:#}"))))?;
        Options {
            plan: None,
            made_plan: Some((site.home, json.into())),
            ..options.clone()
        }
        .load()
        .await
    }
}
