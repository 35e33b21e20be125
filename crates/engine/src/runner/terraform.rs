//! The steps that run Terraform. Only a saved plan that passed its check and the gate is ever applied.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_core::fix::gate::Apply;
use driftscope_core::fix::journal::Standing;
use driftscope_core::fix::step::Stage;
use driftscope_model::text::listed;
use driftscope_terraform::{Action, Plan, State};

use super::{Ending, Runner};
use crate::storage;

fn is_refresh_only(options: &[String]) -> bool {
    options.iter().any(|option| option == "-refresh-only")
}

/// Whether applying the plan would change anything, in AWS or in state.
fn has_work(plan: &Plan, options: &[String]) -> bool {
    let changes = plan.changes.iter().any(|change| {
        !matches!(change.action, Action::NoOp | Action::Read)
            || change.importing.is_some()
            || change.previous_address.is_some()
    });
    changes
        || plan
            .outputs
            .values()
            .any(|output| output.action != Action::NoOp)
        || is_refresh_only(options) && !plan.drift.is_empty()
}

fn check_drift(stage: &Stage, plan: &Plan) -> Result<()> {
    let unlisted = stage.unlisted_drift(plan);
    ensure!(
        unlisted.is_empty(),
        "the plan would take drift into state that the preview did not list, so it was not applied: {}. \
         Audit again and choose the fix anew; with --plan, its preview lists all that Terraform sees",
        unlisted.join("; ")
    );
    Ok(())
}

impl Runner {
    fn file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.runs.directory(&self.journal.id);
        storage::create_private_directory(&folder)?;
        Ok(folder.join(name))
    }

    async fn plan(&self, options: &[String], file: &Path) -> Result<Plan> {
        self.say(format!(
            "{} plan {}",
            self.site.terraform.program(),
            options.join(" ")
        ));
        let plan = Plan::parse(
            &self
                .site
                .terraform
                .plan(options, file, Some(&self.permit), &self.cancel)
                .await?,
        )?;
        ensure!(!plan.errored, "Terraform could not complete the plan");
        Ok(plan)
    }

    /// The state that Terraform itself would act on, which must be the one that the run was planned for.
    async fn pull(&self) -> Result<(Vec<u8>, State)> {
        let bytes = self.site.terraform.pull_state().await?;
        let state =
            State::parse(&bytes).context("cannot read the state that Terraform uses here")?;
        ensure!(
            state.lineage == self.journal.lineage || self.journal.lineage.is_empty(),
            "Terraform uses another state here than the one that was loaded"
        );
        Ok((bytes, state))
    }

    async fn prepare(&self) -> Result<()> {
        let began = &self.journal.variables;
        let now = self.site.terraform.shown_variables();
        ensure!(
            *began == now,
            "this run began with the variables [{}], and now has [{}]; give the same again",
            began.join(" "),
            now.join(" ")
        );
        self.check_files()?;
        self.check_state_lock().await
    }

    async fn bind(&mut self, stage: &Stage) -> Result<()> {
        if !stage.binds.is_empty() {
            let (_, state) = self.pull().await?;
            for (symbol, address) in &stage.binds {
                self.journal.bindings.insert(
                    symbol.clone(),
                    state
                        .id_of(address)
                        .with_context(|| format!("{address} is not in state"))?
                        .to_owned(),
                );
            }
        }
        Ok(())
    }

    pub(super) async fn apply(&mut self, index: usize, stage: &Stage) -> Result<Ending> {
        let file = self.file(&format!("step-{}.tfplan", index + 1))?;
        let outcome = self.apply_from(index, stage, &file).await;
        // A plan holds every secret in clear, and is of no use once it is applied or refused.
        let _ = std::fs::remove_file(file);
        outcome
    }

    async fn apply_from(&mut self, index: usize, stage: &Stage, file: &Path) -> Result<Ending> {
        self.prepare().await?;
        let mut chosen = None;
        let mut surprises = Vec::new();
        for (position, options) in stage.attempts.iter().enumerate() {
            let plan = self.plan(options, file).await?;
            surprises = stage.surprises(&plan);
            let only_outputs = is_refresh_only(options)
                && plan.drift.is_empty()
                && position + 1 < stage.attempts.len();
            if surprises.is_empty() && !only_outputs {
                // Earlier steps may have done all of it through AWS, and state must still learn of that.
                let is_unrecorded = plan
                    .drift
                    .iter()
                    .any(|drift| stage.expected.contains_key(&drift.address.to_string()));
                let is_needed = has_work(&plan, options) || stage.settles && is_unrecorded;
                if is_needed {
                    check_drift(stage, &plan)?;
                }
                chosen = Some((options, plan, is_needed));
                break;
            }
        }
        let Some((options, plan, has_work_to_do)) = chosen else {
            bail!(
                "the plan holds changes that this step does not expect, so it was not applied: {}",
                surprises.join("; ")
            )
        };
        if has_work_to_do {
            let (bytes, state) = self.pull().await?;
            let backup = self.file(&format!("serial-{}.tfstate", state.serial))?;
            storage::write_atomically(&backup, &bytes, 0o600)?;
            self.say(format!("state backed up to {}", backup.display()));
            let cleared = self.clear(index, &plan).await?;
            self.check_files()?;
            self.journal.entries[index].before = format!(
                "state serial {}, backed up in {}",
                state.serial,
                backup.display()
            )
            .into();
            self.mark(index, Standing::Started)?;
            // Terraform prints outputs at the end, and those can hold secrets that are new.
            let in_outputs = std::sync::atomic::AtomicBool::new(false);
            let progress = |line: &str| {
                if !in_outputs.fetch_or(line == "Outputs:", std::sync::atomic::Ordering::Relaxed)
                    && !matches!(line, "" | "Outputs:")
                {
                    self.say(line);
                }
            };
            self.site
                .terraform
                .apply(file, &self.permit, cleared, &self.cancel, &progress)
                .await?;
            let (_, state) = self.pull().await?;
            let effects =
                Apply::effects(&self.stacks[self.stack], &plan, &state, &self.site.secrets);
            let entry = &mut self.journal.entries[index];
            entry.after = format!("state serial {}", state.serial).into();
            entry.effects.extend(effects);
        }
        self.bind(stage).await?;
        if stage.settles && has_work_to_do {
            let plan = self.plan(options, file).await?;
            let left = plan
                .changes
                .iter()
                .filter(|change| change.action.writes())
                .map(|change| format!("{} {}", change.action, change.address));
            ensure!(
                !has_work(&plan, options),
                "the apply succeeded, but the next plan is not empty: {}",
                listed(left.chain(["see `driftscope audit`".to_owned()]))
            );
        }
        let was_started = self.journal.entries[index].standing == Standing::Started;
        Ok(Ending::Reached(if was_started {
            Standing::Done
        } else {
            Standing::AlreadySo
        }))
    }

    pub(super) async fn verify_stage(&mut self, index: usize, stage: &Stage) -> Result<()> {
        self.prepare().await?;
        let file = self.file(&format!("step-{}.tfplan", index + 1))?;
        let options = stage.attempts.first().cloned().unwrap_or_default();
        let plan = self.plan(&options, &file).await;
        let _ = std::fs::remove_file(file);
        ensure!(!has_work(&plan?, &options), "its plan still holds changes");
        self.bind(stage).await
    }
}
