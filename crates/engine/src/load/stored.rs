//! Reads a stack's state and plan.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use driftscope_terraform::hcl::Config;
use driftscope_terraform::state::Encrypted;
use driftscope_terraform::{Plan, State, input, plan};

use super::{Options, near};
use crate::backend::Backend;
use crate::{Site, disk};

/// Standard input can be read once, and a refresh needs it again.
fn standard_input() -> Result<Vec<u8>> {
    static BYTES: OnceLock<Result<Vec<u8>, String>> = OnceLock::new();
    BYTES
        .get_or_init(|| {
            input::read_limited(std::io::stdin(), input::LARGEST_FILE)
                .map_err(|error| error.to_string())
        })
        .clone()
        .map_err(anyhow::Error::msg)
}

impl Options {
    /// Whether loading takes something from standard input, which then cannot wait for the screen.
    pub fn read_standard_input(&self) -> Result<()> {
        if self.state.as_deref() == Some("-") || self.plan.as_deref() == Some(Path::new("-")) {
            standard_input().context("cannot read standard input")?;
        }
        Ok(())
    }

    pub(super) async fn state(
        &self,
        site: &Site,
        source: &Backend,
        config: &Config,
    ) -> Result<State> {
        let bytes = match source {
            Backend::Local(file) if !file.exists() && self.state.is_some() => {
                bail!("there is no such file")
            }
            Backend::Local(file) if !file.exists() && !config.exists() => {
                bail!(
                    "there is no such file, and no Terraform configuration here. Go to a Terraform directory, use --state, or try `driftscope demo`"
                )
            }
            Backend::Local(file) if !file.exists() => {
                bail!(
                    "there is no such file. Check the workspace, run `terraform init` if the state is remote, or use --state"
                )
            }
            Backend::Local(file) => disk::read_file(file, input::LARGEST_FILE)?,
            Backend::S3(bucket) => self.cloud.state_in(bucket, input::LARGEST_FILE).await?,
            Backend::Pull(_) => site.terraform.pull_state().await?,
            Backend::StandardInput => standard_input()?,
        };
        match State::parse(&bytes) {
            Err(encrypted) if self.state.is_none() && encrypted.is::<Encrypted>() => State::parse(
                &site
                    .terraform
                    .pull_state()
                    .await
                    .map_err(|failure| anyhow!("{encrypted}. Trying that gave: {failure}"))?,
            ),
            parsed => parsed,
        }
    }

    pub(super) async fn plan(&self, site: &Site) -> Result<Option<Plan>> {
        if let Some((_, json)) = self
            .made_plan
            .as_ref()
            .filter(|(home, _)| *home == site.home)
        {
            return Plan::parse(json).map(Some);
        }
        let Some(file) = self
            .plan
            .as_ref()
            .map(|file| near(&site.home.directory, file))
        else {
            return Ok(None);
        };
        let read = async {
            let bytes = if file == Path::new("-") {
                standard_input()?
            } else {
                disk::read_file(&file, input::LARGEST_FILE)?
            };
            if !plan::is_binary(&bytes) {
                return Plan::parse(&bytes);
            }
            let json = site.terraform.show(&file).await.context("a binary plan needs the Terraform that made it and `terraform init`; or give the output of `terraform show -json`")?;
            Ok(Plan {
                made_from: plan::state_of_binary(&bytes),
                ..Plan::parse(&json)?
            })
        };
        read.await
            .map(Some)
            .with_context(|| format!("cannot use the plan {}", file.display()))
    }
}
