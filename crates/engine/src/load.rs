//! Finds and loads stacks. One that is broken does not stop the others.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use driftscope_core::Estate;
use driftscope_core::ignore::Ignores;
use driftscope_core::snapshot::Snapshot;
use driftscope_model::cloud::Cloud;
use driftscope_model::permit::Mode;
use driftscope_model::{Inventory, Secrets};
use driftscope_terraform::hcl::{Config, Files};
use driftscope_terraform::stack::StackInputs;
use driftscope_terraform::state::Encrypted;
use driftscope_terraform::variables::Given;
use driftscope_terraform::{Environment, Plan, Stack, State, input, plan};
use futures::StreamExt;

use super::{Session, Site};
use crate::backend::{self, Backend};
use crate::disk::{self, Disk};
use crate::ignore_file;
use crate::runner::gate::GatedCloud;
use crate::storage::StateDirectory;
use crate::terraform_cli::Terraform;

#[derive(Clone)]
pub struct Options {
    pub directories: Vec<PathBuf>,
    pub recursive: bool,
    pub state: Option<String>,
    pub plan: Option<PathBuf>,
    /// A plan's JSON that was made just now, with its directory.
    pub made_plan: Option<(PathBuf, Arc<[u8]>)>,
    pub snapshot: Option<PathBuf>,
    pub workspace: Option<String>,
    pub given: Vec<Given>,
    pub ignore_file: Option<PathBuf>,
    pub environment: Environment,
    pub state_directory: StateDirectory,
    pub mode: Mode,
    pub who_budget: Duration,
    /// Overrides how long a fix watches target health.
    pub soak: Option<Duration>,
    pub profile: Option<String>,
    pub region: Option<String>,
    pub cloud: Arc<dyn Cloud>,
}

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

/// A path as given, or else within the stack's directory.
fn near(directory: &Path, path: &Path) -> PathBuf {
    if !path.exists() && directory.join(path).exists() {
        directory.join(path)
    } else {
        path.to_owned()
    }
}

fn root_modules(options: &Options, directory: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let files = options.disk(directory);
    let has_terraform = files.list("").iter().any(|name| {
        driftscope_terraform::hcl::config::is_config_file(name) || name == "terraform.tfstate"
    });
    if has_terraform && backend::is_root_module(&files, &Config::load(&files)) {
        found.push(directory.to_owned());
    }
    let entries = std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let is_skipped = |name: &str| {
        name.starts_with('.') || matches!(name, "node_modules" | "terraform.tfstate.d")
    };
    let mut children: Vec<_> = entries
        .filter(|entry| depth < 16 && !is_skipped(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    children.sort();
    for child in &children {
        root_modules(options, child, depth + 1, found);
    }
}

/// As in Terraform, a variables file is looked for beside the configuration first.
fn located(directory: &Path, given: &Given) -> Given {
    match given {
        Given::File(file) if !directory.join(file).exists() && Path::new(file).exists() => {
            Given::File(
                std::path::absolute(file)
                    .unwrap_or_default()
                    .display()
                    .to_string(),
            )
        }
        given => given.clone(),
    }
}

/// How a stack is named: by its folder when it is alone, and by its path among others.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Folder,
    Path,
}

fn stack_name(directory: &Path, workspace: &str, naming: Naming) -> String {
    let path = directory.strip_prefix(".").unwrap_or(directory);
    let name = if naming == Naming::Folder || path.as_os_str().is_empty() {
        let full = directory.canonicalize().unwrap_or_default();
        full.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    } else {
        path.display().to_string()
    };
    if workspace == "default" {
        name
    } else {
        format!("{name}/{workspace}")
    }
}

impl Options {
    /// The current directory, read-only, with an empty environment and nowhere to keep journals.
    pub fn new(cloud: Arc<dyn Cloud>) -> Self {
        Self {
            directories: Vec::new(),
            recursive: false,
            state: None,
            plan: None,
            made_plan: None,
            snapshot: None,
            workspace: None,
            given: Vec::new(),
            ignore_file: None,
            environment: Environment::default(),
            state_directory: StateDirectory::default(),
            mode: Mode::ReadOnly("the command"),
            who_budget: Duration::ZERO,
            soak: None,
            profile: None,
            region: None,
            cloud,
        }
    }

    pub(crate) fn disk(&self, directory: &Path) -> Disk {
        Disk::new(directory, &self.environment)
    }

    pub(crate) fn asked_workspace(&self) -> Option<&str> {
        self.workspace
            .as_deref()
            .or(self.environment.get("TF_WORKSPACE"))
    }

    /// Whether loading takes something from standard input, which then cannot wait for the screen.
    pub fn read_standard_input(&self) -> Result<()> {
        if self.state.as_deref() == Some("-") || self.plan.as_deref() == Some(Path::new("-")) {
            standard_input().context("cannot read standard input")?;
        }
        Ok(())
    }

    fn stack_directories(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let here = [PathBuf::from(".")];
        for directory in if self.directories.is_empty() {
            &here[..]
        } else {
            &self.directories
        } {
            if self.recursive {
                root_modules(self, directory, 0, &mut found)
            } else {
                found.push(directory.clone())
            }
        }
        let mut seen = std::collections::HashSet::new();
        found.retain(|directory| {
            seen.insert(
                directory
                    .canonicalize()
                    .unwrap_or_else(|_| directory.clone()),
            )
        });
        ensure!(
            !found.is_empty(),
            "no directory here has Terraform state or a backend"
        );
        ensure!(
            found.len() == 1 || self.state.is_none() && self.plan.is_none(),
            "--state and --plan belong to one stack, and {} were named",
            found.len()
        );
        Ok(found)
    }

    pub async fn load(&self) -> Result<Session> {
        if let Some(file) = &self.snapshot {
            let snapshot = disk::read_file(file, input::LARGEST_FILE)
                .and_then(|bytes| Snapshot::parse(&bytes))
                .with_context(|| format!("cannot open the snapshot {}", file.display()))?;
            return Ok(Session::recorded(Arc::new(snapshot).open(), self.mode));
        }
        let directories = self.stack_directories()?;
        let is_alone = directories.len() == 1;
        let naming = if is_alone {
            Naming::Folder
        } else {
            Naming::Path
        };
        let loading: Vec<_> = directories
            .iter()
            .map(|directory| self.load_stack(directory, naming))
            .collect();
        let loaded: Vec<_> = futures::stream::iter(loading).buffered(4).collect().await;
        let mut stacks = Vec::new();
        let mut sites = Vec::new();
        let mut ignores = Vec::new();
        let mut broken = Vec::new();
        let mut secrets = Secrets::default();
        for (directory, outcome) in directories.iter().zip(loaded) {
            match outcome {
                Ok((stack, site, own)) => {
                    secrets.absorb(&stack.secrets);
                    stacks.push(stack);
                    sites.push(site);
                    ignores.push(own);
                }
                Err(error) if is_alone => return Err(error),
                Err(error) => broken.push((directory.display().to_string(), format!("{error:#}"))),
            }
        }
        ensure!(
            !stacks.is_empty(),
            "no stack could be loaded:{}",
            broken
                .iter()
                .map(|(name, why)| format!("\n  {name}: {why}"))
                .collect::<String>()
        );
        let secrets = Arc::new(secrets.sealed());
        for site in &mut sites {
            site.secrets = secrets.clone();
        }
        // One stack's secret may stand unmarked in another's state.
        if !is_alone {
            for stack in &mut stacks {
                stack.scrub(&secrets);
            }
        }
        for access in stacks.iter().flat_map(Stack::accesses) {
            self.cloud.introduce(access);
        }
        self.cloud.reset_breakers();
        let estate = Estate {
            stacks: stacks.into(),
            ignores,
            broken,
            inventory: Inventory::default(),
            read_at: jiff::Timestamp::now(),
            snapshot: None,
        };
        Ok(Session {
            estate,
            sites,
            mode: self.mode,
            who_budget: self.who_budget,
        })
    }

    async fn load_stack(&self, directory: &Path, naming: Naming) -> Result<(Stack, Site, Ignores)> {
        ensure!(
            directory.is_dir(),
            "{} is not a directory, nor a command; see `driftscope --help`",
            directory.display()
        );
        let disk = self.disk(directory);
        let config = Config::load(&disk);
        let workspace = backend::workspace(&disk, self.asked_workspace());
        let given: Vec<_> = self
            .given
            .iter()
            .map(|given| located(directory, given))
            .collect();
        let terraform = Terraform::new(directory, &config, &given, self);
        let own = Backend::discover(&disk, &config, &workspace);
        let source = match self.state.as_deref().map(Backend::named) {
            Some(Backend::Local(file)) => Backend::Local(near(directory, &file)),
            named => named.unwrap_or_else(|| own.clone()),
        };
        let backend = if matches!(source, Backend::StandardInput) {
            own.clone()
        } else {
            source.clone()
        };
        let site = Site {
            directory: directory.to_owned(),
            backend,
            own_backend: self.state.is_some().then_some(own),
            terraform,
            cloud: GatedCloud::new(self.cloud.clone()),
            secrets: Arc::default(),
            ignore_file: self
                .ignore_file
                .clone()
                .unwrap_or_else(|| directory.join(ignore_file::NAME)),
            soak: self.soak,
            state_directory: self.state_directory.clone(),
            environment: self.environment.clone(),
        };

        let (state, plan, lock) = tokio::join!(
            self.state(&site, &source, &config),
            self.plan(&site),
            site.lock_holder()
        );
        let state = state.with_context(|| format!("cannot read the state in {source}"))?;
        let mut notices = Vec::new();
        match &lock {
            Ok(None) => {}
            Ok(Some(holder)) => notices.push(format!(
                "The state is locked by {holder}. An apply in flight looks like drift."
            )),
            Err(error) => notices.push(format!(
                "Whether the state is locked is not known: {error}."
            )),
        }
        if state.objects.is_empty() {
            notices.push(format!(
                "The state in {source} holds no resources. Is {workspace} the right workspace?"
            ));
        }
        let inputs = StackInputs {
            name: stack_name(directory, &workspace, naming),
            workspace,
            source: source.to_string(),
            state,
            plan: plan?,
            region: self.region.clone(),
            lock: lock.unwrap_or_default(),
            notices,
            ..StackInputs::default()
        };
        let mut stack = Stack::load(
            inputs,
            &disk,
            &self.environment,
            config,
            &given,
            driftscope_core::resources::knows_secrets_of,
        )?;
        stack.directory = Some(directory.to_owned());
        stack.program = site.terraform.program().to_owned();
        stack.plan_options = site.terraform.shown_variables();
        let has_ignores = self.ignore_file.is_some() || site.ignore_file.exists();
        let ignores = if has_ignores {
            ignore_file::read(&site.ignore_file)?
        } else {
            Ignores::default()
        };
        Ok((stack, site, ignores))
    }

    async fn state(&self, site: &Site, source: &Backend, config: &Config) -> Result<State> {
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

    async fn plan(&self, site: &Site) -> Result<Option<Plan>> {
        if let Some((_, json)) = self
            .made_plan
            .as_ref()
            .filter(|(directory, _)| *directory == site.directory)
        {
            return Plan::parse(json).map(Some);
        }
        let Some(file) = self.plan.as_ref().map(|file| near(&site.directory, file)) else {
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
