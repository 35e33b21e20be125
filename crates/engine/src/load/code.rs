//! Where a stack's code is read, run and edited. For a Terragrunt unit these are three places.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use driftscope_model::text::digest;
use driftscope_terraform::hcl::{Config, Files};
use driftscope_terraform::stack::OtherEnvironment;
use driftscope_terraform::variables::Given;
use driftscope_terraform::{AmbientAccess, Environment, Stack};

use super::Options;
use super::target::Target;
use crate::backend_config::{BackendSetting, Backends};
use crate::disk::{self, Disk};
use crate::launcher::Launcher;
use crate::terraform_arguments::{Arguments, ambient_variables};
use crate::terraform_cli::Terraform;
use crate::terragrunt::{self, Unit};
use crate::{ChildIdentity, backend};

/// A root module as Terraform would see it.
pub struct Code {
    pub disk: Disk,
    pub environment: Environment,
    /// Every `-var` and `-var-file` that a plan would get.
    pub given: Vec<Given>,
    pub workspace: String,
    pub backends: Backends,
    pub terraform: Terraform,
    /// The environment that Terraform would give its provider.
    pub provider_variables: BTreeMap<String, String>,
    pub notices: Vec<String>,
    unit: Option<Unit>,
}

impl Code {
    pub async fn open(options: &Options, target: &Target) -> Result<(Self, Config)> {
        let directory = &target.directory;
        ensure!(
            directory.is_dir(),
            "{} is not a directory{}",
            directory.display(),
            match target.environment {
                Some(_) => "; mend `dir` in driftscope.toml",
                None => ", nor a command; see `driftscope --help`",
            }
        );
        let profile = options.profile.as_deref().or(target.profile.as_deref());
        let mut launcher = Launcher {
            directory: directory.clone(),
            environment: options.environment.clone(),
            workspace: target.workspace.clone(),
            identity: ChildIdentity::of(profile, options.region.as_deref()),
        };
        let mut notices = Vec::new();
        let mut unit = None;
        if target.is_unit() && options.state.is_some() && !launcher.finds(terragrunt::PROGRAM) {
            notices.push(
                "terragrunt is not on the PATH, so this unit's code and inputs are not read."
                    .to_owned(),
            );
        } else if target.is_unit() {
            ensure!(
                target.backend_config.is_empty(),
                "Terragrunt sets up this unit's backend, so it takes no backend settings"
            );
            unit = Some(Unit::open(&launcher).await?);
        }
        let (disk, environment) = match &unit {
            Some(unit) => (unit.disk.clone(), unit.environment.clone()),
            None => (options.disk(directory), options.environment.clone()),
        };
        let provider_variables = match &unit {
            // Terragrunt was started as the right identity, and may have added the keys of its `iam_role`.
            Some(_) => (environment.with_prefix(""))
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            None => launcher.whole_environment(),
        };
        let config = Config::load(&disk);
        let asked = target
            .workspace
            .as_deref()
            .or(environment.get("TF_WORKSPACE"));
        let workspace = backend::workspace(&disk, asked);
        let mut given = ambient_variables(&environment)?;
        let mut own = target.given.clone();
        let mut access = AmbientAccess::default();
        let settings = backend_settings(target, &disk, &environment)?;
        let terraform = if let Some(unit) = &unit {
            // Terragrunt has chosen the files, and runs Terraform elsewhere.
            given.extend([Given::none()].into_iter().chain(unit.given.clone()));
            for given in &mut own {
                if let Given::File(file) = given {
                    *file = disk::real_path(&directory.join(&*file))
                        .display()
                        .to_string();
                }
            }
            access = unit.access.clone();
            notices.extend(unit.notices.clone());
            Terraform::through_terragrunt(launcher, &own)
        } else {
            launcher.workspace =
                (launcher.workspace).or(Some(workspace.clone()).filter(|name| name != "default"));
            Terraform::new(launcher, &config, &own).with_backend(&settings, &disk.data)
        };
        given.extend(own);
        let mut backends = Backends::new(&disk, &config, &settings)?;
        access.profile = access.profile.or(target.profile.clone());
        backends.access = access;
        let code = Self {
            disk,
            environment,
            given,
            workspace,
            backends,
            terraform,
            provider_variables,
            notices,
            unit,
        };
        Ok((code, config))
    }

    /// Where its files are written by hand, or else where they can be read.
    pub fn directory(&self) -> PathBuf {
        match &self.unit {
            Some(unit) => (unit.source.clone()).unwrap_or_else(|| disk::from_here(&self.disk.root)),
            None => self.disk.root.clone(),
        }
    }

    /// Marks the files that an edit must leave alone, and has a run watch the real ones.
    pub fn mark_copies(&self, target: &Target, stack: &mut Stack) {
        if self.unit.is_none() && !terragrunt::is_working_copy(&self.disk.root) {
            return;
        }
        let source = self.unit.as_ref().and_then(|unit| unit.source.as_ref());
        let digest_in = |directory: &Path, file: &str| {
            let text = Disk::new(directory, &self.environment).read(file).ok()?;
            Some(digest(text.as_bytes()))
        };
        let directory = self.directory();
        for (file, loaded) in std::mem::take(&mut stack.digests) {
            let written = digest_in(&directory, &file);
            let is_generated = (self.unit.iter()).any(|unit| unit.generated.contains(&file));
            if source.is_none() || is_generated || written.as_ref() != Some(&loaded) {
                let is_in_unit = digest_in(&target.directory, &file) == Some(loaded);
                let place = if is_in_unit {
                    &target.directory
                } else {
                    &self.disk.root
                };
                let path = disk::from_here(&place.join(&file));
                stack.setting.copies.insert(file.clone(), path);
            }
            stack.digests.extend(written.map(|written| (file, written)));
        }
        for file in terragrunt::FILES.map(|file| disk::real_path(&target.directory.join(file))) {
            let file = file.display().to_string();
            let written = digest_in(&directory, &file);
            stack.digests.extend(written.map(|written| (file, written)));
        }
        let given = self.unit.iter().flat_map(|unit| &unit.given);
        for file in given.filter_map(Given::file) {
            if !disk::real_path(&directory.join(file))
                .starts_with(disk::real_path(&target.directory))
            {
                let sharers = vec!["any other unit that loads it".to_owned()];
                stack.setting.shared_files.insert(file.to_owned(), sharers);
            }
        }
        let is_own = source
            .is_some_and(|source| disk::real_path(source) == disk::real_path(&target.directory));
        match source {
            None => stack.config.mark_downloaded(),
            Some(source) if !is_own => stack.setting.others.push(OtherEnvironment {
                name: format!("any other unit whose source is {}", source.display()),
                workspace: self.workspace.clone(),
            }),
            Some(_) => {}
        }
    }
}

/// A directory that is not initialised would get the settings in `TF_CLI_ARGS_init`.
fn backend_settings(
    target: &Target,
    disk: &Disk,
    environment: &Environment,
) -> Result<Vec<BackendSetting>> {
    if target.backend_config.is_empty() && disk.data.join("terraform.tfstate").exists() {
        return Ok(Vec::new());
    }
    let ambient = Arguments::in_variable(environment, "TF_CLI_ARGS_init")?.backend_config;
    let ambient = ambient
        .iter()
        .map(|text| BackendSetting::parse(text, str::to_owned));
    Ok(ambient.chain(target.backend_config.clone()).collect())
}
