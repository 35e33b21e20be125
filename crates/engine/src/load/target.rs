//! Which stacks the flags and `driftscope.toml` ask for, before any of them is loaded.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use driftscope_model::permit::Mode;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::variables::Given;

use super::survey::{self, Sort};
use super::{Options, Selection};
use crate::backend_config::{BackendSetting, Backends};
use crate::environments::{Declared, Environments};
use crate::runs::Home;
use crate::{backend, disk, terragrunt};

/// What one stack is loaded with. Its files are relative to its directory.
#[derive(Clone, Default)]
pub struct Target {
    /// Its name in `driftscope.toml`.
    pub environment: Option<String>,
    pub directory: PathBuf,
    /// With none, it is the one that Terraform would use.
    pub workspace: Option<String>,
    pub given: Vec<Given>,
    pub backend_config: Vec<BackendSetting>,
    /// From the file, where no flag outranks it.
    pub profile: Option<String>,
    pub is_read_only: bool,
    /// The file's other environments in the same directory.
    pub neighbours: Vec<Target>,
    /// By its real path, each variable file that the file names, with the environments that load it.
    pub loaders: Arc<BTreeMap<PathBuf, Vec<String>>>,
}

/// As in Terraform, a file is looked for beside the configuration first.
fn located(directory: &Path, file: &str) -> String {
    if !directory.join(file).exists() && Path::new(file).exists() {
        let path = std::path::absolute(file).unwrap_or_default();
        path.display().to_string()
    } else {
        file.to_owned()
    }
}

impl Target {
    fn declared(root: &Path, name: &str, declared: &Declared) -> Self {
        let directory = root.join(&declared.dir);
        let within = |file: &str| {
            disk::relative(&directory, &root.join(file))
                .display()
                .to_string()
        };
        let given = match declared.var_files.as_deref() {
            Some([]) => vec![Given::none()],
            files => (files.unwrap_or_default().iter())
                .map(|file| Given::File(within(file)))
                .collect(),
        };
        Self {
            environment: Some(name.to_owned()),
            // An environment must not follow `terraform workspace select`.
            workspace: Some(
                declared
                    .workspace
                    .as_deref()
                    .unwrap_or("default")
                    .to_owned(),
            ),
            given,
            backend_config: (declared.backend_config.iter())
                .map(|text| BackendSetting::parse(text, within))
                .collect(),
            profile: declared.profile.clone(),
            is_read_only: declared.read_only,
            directory: disk::from_here(&directory),
            ..Self::default()
        }
    }

    fn all_of(file: &Environments) -> Vec<Self> {
        let mut loaders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, declared) in &file.declared {
            for loaded in declared.var_files.iter().flatten() {
                let path = disk::real_path(&file.root.join(loaded));
                loaders.entry(path).or_default().push(name.clone());
            }
        }
        let loaders = Arc::new(loaders);
        let target = |(name, declared): (&String, _)| Self {
            loaders: loaders.clone(),
            ..Self::declared(&file.root, name, declared)
        };
        file.declared.iter().map(target).collect()
    }

    fn with_flags(mut self, options: &Options, declared: &[Self]) -> Self {
        let own = disk::from_here(&self.directory);
        if let Some(any) = declared.first() {
            self.loaders = any.loaders.clone();
        }
        let is_neighbour =
            |other: &&Self| other.directory == own && other.environment != self.environment;
        self.neighbours = declared.iter().filter(is_neighbour).cloned().collect();
        self.workspace = options.workspace.clone().or(self.workspace);
        self.profile = self.profile.filter(|_| options.profile.is_none());
        self.given.extend(options.given_in(&self.directory));
        self.backend_config
            .extend(options.backend_config_in(&self.directory));
        self
    }

    pub fn is_unit(&self) -> bool {
        terragrunt::is_unit(&self.directory)
    }

    pub fn asked_workspace<'a>(&'a self, options: &'a Options) -> Option<&'a str> {
        self.workspace
            .as_deref()
            .or(options.environment.get("TF_WORKSPACE"))
    }

    /// Where its runs are filed. It needs no state, AWS or Terragrunt.
    pub fn home(&self, options: &Options) -> Result<Home> {
        let workspace = self.workspace_in(options);
        let state = if self.backend_config.is_empty() {
            None
        } else {
            Some(self.state_identity(options)?)
        };
        Ok(Home {
            directory: self.directory.clone(),
            workspace,
            state,
        })
    }

    pub fn workspace_in(&self, options: &Options) -> String {
        backend::workspace(
            &options.disk(&self.directory),
            self.asked_workspace(options),
        )
    }

    pub fn state_identity(&self, options: &Options) -> Result<String> {
        let disk = options.disk(&self.directory);
        let backends = Backends::new(&disk, &Config::load(&disk), &self.backend_config)?;
        Ok(backends.identity(&self.workspace_in(options)))
    }

    /// Whether the neighbour is this very state, or may be.
    pub fn is_same_state(&self, neighbour: &Self, options: &Options) -> bool {
        let is_told_apart = || match (
            self.state_identity(options),
            neighbour.state_identity(options),
        ) {
            (Ok(own), Ok(other)) => own != other,
            _ => false,
        };
        self.workspace_in(options) == neighbour.workspace_in(options)
            && (self.backend_config == neighbour.backend_config || !is_told_apart())
    }

    /// `read_only` holds for a state however it is reached.
    fn is_protected(&self, options: &Options) -> bool {
        let protects = |other: &Self| other.is_read_only && self.is_same_state(other, options);
        self.is_read_only || self.neighbours.iter().any(protects)
    }
}

/// The stacks to load.
pub struct Targets {
    pub all: Vec<Target>,
    /// The directories that may have a state and are left out, each with the reason.
    pub left_out: Vec<(PathBuf, &'static str)>,
}

impl Options {
    pub(super) fn given_in(&self, directory: &Path) -> Vec<Given> {
        let locate = |given: &Given| match given {
            Given::File(file) => Given::File(located(directory, file)),
            Given::Value(_) => given.clone(),
        };
        self.given.iter().map(locate).collect()
    }

    pub(super) fn backend_config_in(&self, directory: &Path) -> Vec<BackendSetting> {
        let parse = |text: &String| BackendSetting::parse(text, |file| located(directory, file));
        self.backend_config.iter().map(parse).collect()
    }

    fn targets_in_directories(&self) -> Result<Targets> {
        let here = [PathBuf::from(".")];
        let asked = if self.directories.is_empty() {
            &here[..]
        } else {
            &self.directories
        };
        let found = asked.iter().flat_map(|directory| {
            if self.recursive {
                survey::beneath(self, directory, &BTreeSet::new())
            } else {
                vec![(directory.clone(), Sort::Root)]
            }
        });
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        let mut left_out = Vec::new();
        for (directory, sort) in
            found.filter(|(directory, _)| seen.insert(disk::real_path(directory)))
        {
            if let Sort::Unloadable(why) = sort {
                left_out.push((directory, why));
                continue;
            }
            let declared = Environments::above(&directory)?.map(|file| Target::all_of(&file));
            let target = Target {
                directory,
                ..Target::default()
            };
            all.push(target.with_flags(self, &declared.unwrap_or_default()));
        }
        ensure!(
            !all.is_empty(),
            "no directory here has Terraform state or a backend"
        );
        Ok(Targets { all, left_out })
    }

    fn targets_in_file(&self) -> Result<Targets> {
        ensure!(
            self.directories.is_empty() && !self.recursive,
            "--env and --all take their directories from driftscope.toml, so they go with no DIR and no --recursive"
        );
        let file = Environments::here()?;
        let declared = Target::all_of(&file);
        let mut left_out = Vec::new();
        let chosen = if let Selection::Named(name) = &self.selection {
            vec![Target::declared(&file.root, name, file.named(name)?)]
        } else {
            let known = declared
                .iter()
                .map(|target| disk::real_path(&target.directory));
            for (directory, sort) in survey::beneath(self, &file.root, &known.collect()) {
                left_out.push(match sort {
                    Sort::Root | Sort::Unit => (directory, "driftscope.toml does not name it"),
                    Sort::Unloadable(why) => (directory, why),
                });
            }
            declared.clone()
        };
        let all = chosen
            .into_iter()
            .map(|target| target.with_flags(self, &declared));
        Ok(Targets {
            all: all.collect(),
            left_out,
        })
    }

    pub(crate) fn targets(&self) -> Result<Targets> {
        let targets = match self.selection {
            Selection::Directories => self.targets_in_directories()?,
            Selection::Named(_) | Selection::All => self.targets_in_file()?,
        };
        ensure!(
            targets.all.len() == 1 || self.state.is_none() && self.plan.is_none(),
            "--state and --plan belong to one stack, and {} were named",
            targets.all.len()
        );
        Ok(targets)
    }

    /// Where the first stack's runs are filed.
    pub(crate) fn home(&self) -> Result<Home> {
        self.targets()?.all[0].home(self)
    }

    pub(super) fn mode_for(&self, targets: &[Target]) -> Mode {
        if self.mode == Mode::ReadWrite && targets.iter().any(|target| target.is_protected(self)) {
            Mode::ReadOnly("read_only in driftscope.toml")
        } else {
            self.mode
        }
    }

    /// The mode, once `driftscope.toml` has had its say.
    pub fn permitted_mode(&self) -> Result<Mode> {
        if self.mode != Mode::ReadWrite {
            return Ok(self.mode);
        }
        Ok(self.mode_for(&self.targets()?.all))
    }
}
