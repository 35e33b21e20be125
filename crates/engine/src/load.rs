//! Finds and loads stacks. One that is broken does not stop the others.

mod around;
mod checkup;
mod code;
pub(crate) mod flags;
mod provider;
mod stored;
pub(crate) mod survey;
mod target;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use driftscope_core::Estate;
use driftscope_core::ignore::Ignores;
use driftscope_core::snapshot::Snapshot;
use driftscope_model::cloud::Cloud;
use driftscope_model::permit::Mode;
use driftscope_model::{Inventory, Secrets};
use driftscope_terraform::forecast::Plugins;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::stack::{StackInputs, Unmasked};
use driftscope_terraform::variables::Given;
use driftscope_terraform::{Environment, Stack, input};
use futures::StreamExt;

use self::around::Workspaces;
use self::code::Code;
use self::target::Target;
use super::{Session, Site};
use crate::backend::Backend;
use crate::disk::{self, Disk};
use crate::environments::{self, Environments};
use crate::ignore_file;
use crate::runner::gate::GatedCloud;
use crate::runs::Home;
use crate::storage::StateDirectory;

const STACKS_AT_ONCE: usize = 8;

/// Where the stacks to load are named.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection {
    #[default]
    Directories,
    /// One environment of `driftscope.toml`.
    Named(String),
    All,
}

/// Whether the stack's own provider may be started.
#[derive(Clone, Default)]
pub enum ProviderUse {
    Allowed(Arc<dyn Plugins>),
    #[default]
    Off,
}

#[derive(Clone)]
pub struct Options {
    pub directories: Vec<PathBuf>,
    pub recursive: bool,
    pub selection: Selection,
    /// `--chdir`, which has been followed already. Printed commands repeat it.
    pub entered: Option<PathBuf>,
    /// Each a file or `KEY=VALUE`.
    pub backend_config: Vec<String>,
    pub provider: ProviderUse,
    pub state: Option<String>,
    pub plan: Option<PathBuf>,
    /// A plan's JSON that was made just now, with its stack.
    pub made_plan: Option<(Home, Arc<[u8]>)>,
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

/// A path as given, or else within the stack's directory.
fn near(directory: &Path, path: &Path) -> PathBuf {
    if !path.exists() && directory.join(path).exists() {
        directory.join(path)
    } else {
        path.to_owned()
    }
}

/// How a stack is named: by its folder when it is alone, and by its path among others.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Folder,
    Path,
}

/// How far one target got. Its code tells which states are beside it, even if its own cannot be read.
type Attempt = (Option<Code>, Result<(Stack, Site, Ignores)>);

fn stack_name(target: &Target, workspace: &str, naming: Naming) -> String {
    let directory = &target.directory;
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

/// For a directory that could not be loaded as it is, though it may be as one of the environments.
fn with_hint(target: &Target, error: anyhow::Error) -> anyhow::Error {
    if target.environment.is_some() || target.is_unit() {
        return error;
    }
    match Environments::above(&target.directory) {
        Ok(Some(file)) if !file.declared.is_empty() => anyhow!(
            "{error:#}\nChoose with --env among the environments of {}: {}",
            environments::NAME,
            file.names()
        ),
        _ => error,
    }
}

impl Options {
    /// The current directory, read-only, with an empty environment and nowhere to keep journals.
    pub fn new(cloud: Arc<dyn Cloud>) -> Self {
        Self {
            directories: Vec::new(),
            recursive: false,
            selection: Selection::default(),
            entered: None,
            backend_config: Vec::new(),
            provider: ProviderUse::default(),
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

    /// The same for other environments. Fails where a flag belongs to the stack that it was given for.
    pub fn selecting(&self, selection: Selection) -> Result<Self> {
        let flags = [
            (self.snapshot.is_some(), "--snapshot"),
            (self.state.is_some(), "--state"),
            (self.plan.is_some(), "--plan"),
            (self.workspace.is_some(), "--workspace"),
            (!self.given.is_empty(), "--var or --var-file"),
            (!self.backend_config.is_empty(), "--backend-config"),
        ];
        if let Some((_, flag)) = flags.into_iter().find(|(is_given, _)| *is_given) {
            anyhow::bail!("{flag} was given for this stack, and would hold for the others too");
        }
        Ok(Self {
            directories: Vec::new(),
            recursive: false,
            selection,
            ..self.clone()
        })
    }

    pub(crate) fn disk(&self, directory: &Path) -> Disk {
        Disk::new(directory, &self.environment)
    }

    pub async fn load(&self) -> Result<Session> {
        if let Some(file) = &self.snapshot {
            let snapshot = disk::read_file(file, input::LARGEST_FILE)
                .and_then(|bytes| Snapshot::parse(&bytes))
                .with_context(|| format!("cannot open the snapshot {}", file.display()))?;
            return Ok(Session::recorded(Arc::new(snapshot).open(), self.mode));
        }
        let targets = self.targets()?;
        let is_alone = targets.all.len() == 1;
        let naming = if is_alone {
            Naming::Folder
        } else {
            Naming::Path
        };
        let loading: Vec<_> = (targets.all.iter())
            .map(|target| self.attempt(target, naming))
            .collect();
        let loading = futures::stream::iter(loading).buffered(STACKS_AT_ONCE);
        let (codes, loaded): (Vec<_>, Vec<_>) = loading.unzip().await;
        let opened: Vec<_> = (targets.all.iter().zip(&codes))
            .filter_map(|(target, code)| Some((target, code.as_ref()?)))
            .collect();
        let workspaces = Workspaces::list(self, &opened).await;
        let passed_over = if self.is_sweep() {
            workspaces.unchecked(self, &opened, &targets.left_out)
        } else {
            Vec::new()
        };
        let mut stacks = Vec::new();
        let mut sites = Vec::new();
        let mut ignores = Vec::new();
        let mut broken = Vec::new();
        let mut secrets = Secrets::default();
        for ((target, code), outcome) in targets.all.iter().zip(&codes).zip(loaded) {
            match outcome {
                Ok((mut stack, site, own)) => {
                    if let Some(code) = code {
                        workspaces.introduce(self, target, code, &mut stack);
                    }
                    secrets.absorb(&stack.secrets);
                    stacks.push(stack);
                    sites.push(site);
                    ignores.push(own);
                }
                Err(error) if is_alone && passed_over.is_empty() => {
                    return Err(with_hint(target, error));
                }
                Err(error) => {
                    let name = target.environment.clone();
                    let name = name.unwrap_or_else(|| target.directory.display().to_string());
                    broken.push((name, format!("{error:#}")));
                }
            }
        }
        ensure!(
            !stacks.is_empty(),
            "no stack could be loaded:{}",
            broken
                .iter()
                .map(|(name, why)| (name, why))
                .chain(passed_over.iter().map(|gap| (&gap.what, &gap.why)))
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
            passed_over,
            inventory: Inventory::default(),
            read_at: jiff::Timestamp::now(),
            snapshot: None,
        };
        Ok(Session {
            estate,
            sites,
            mode: self.mode_for(&targets.all),
            who_budget: self.who_budget,
        })
    }

    async fn attempt(&self, target: &Target, naming: Naming) -> Attempt {
        match Code::open(self, target).await {
            Ok((code, config)) => {
                let loaded = self.load_stack(target, &code, config, naming).await;
                (Some(code), loaded)
            }
            Err(error) => (None, Err(error)),
        }
    }

    /// The site, and where its state is to be read.
    fn site(&self, target: &Target, code: &Code) -> Result<(Site, Backend)> {
        let directory = &target.directory;
        let own = code.backends.of(&code.workspace);
        let source = match self.state.as_deref().map(Backend::named) {
            Some(Backend::Local(file)) => Backend::Local(near(directory, &file)),
            Some(named) => code.backends.with_access(named),
            None => own.clone(),
        };
        let backend = if matches!(source, Backend::StandardInput) {
            own.clone()
        } else {
            source.clone()
        };
        let site = Site {
            directory: code.directory(),
            disk: code.disk.clone(),
            home: target.home(self)?,
            backend,
            own_backend: self.state.is_some().then_some(own),
            terraform: code.terraform.clone(),
            cloud: GatedCloud::new(self.cloud.clone()),
            consultation: None,
            secrets: Arc::default(),
            ignore_file: self
                .ignore_file
                .clone()
                .unwrap_or_else(|| directory.join(ignore_file::NAME)),
            soak: self.soak,
            state_directory: self.state_directory.clone(),
            environment: code.environment.clone(),
        };
        Ok((site, source))
    }

    async fn load_stack(
        &self,
        target: &Target,
        code: &Code,
        config: Config,
        naming: Naming,
    ) -> Result<(Stack, Site, Ignores)> {
        ensure!(
            self.state.is_some() || !code.backends.is_partial(),
            "the s3 backend does not say where its state is; give the rest with --backend-config, or run `terraform init`"
        );
        let (mut site, source) = self.site(target, code)?;
        let workspace = code.workspace.clone();
        let (state, plan, lock) = tokio::join!(
            self.state(&site, &source, &config),
            self.plan(&site),
            site.lock_holder()
        );
        let state = state.with_context(|| format!("cannot read the state in {source}"))?;
        let mut notices = code.notices.clone();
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
            name: match (&target.environment, &self.workspace) {
                (Some(name), None) => name.clone(),
                (Some(name), Some(workspace)) => format!("{name}/{workspace}"),
                (None, _) => stack_name(target, &workspace, naming),
            },
            ambient_access: code.backends.access.clone(),
            workspace,
            source: source.to_string(),
            state,
            plan: plan?,
            region: self.region.clone(),
            lock: lock.unwrap_or_default(),
            notices,
            ..StackInputs::default()
        };
        let mut stack = Unmasked::new(inputs, &code.disk, &code.environment, config, &code.given)?;
        site.consultation = self.consultation(code, &mut stack);
        let mut stack = Stack::mask(
            stack,
            &code.disk,
            driftscope_core::resources::knows_secrets_of,
        );
        stack.directory = Some(site.directory.clone());
        code.mark_copies(target, &mut stack);
        stack.setting.flags = self.flags(target, Some(&stack));
        stack.program = site.terraform.shown_program();
        stack.plan_options = site.terraform.shown_variables();
        let has_ignores = self.ignore_file.is_some() || site.ignore_file.exists();
        let ignores = if has_ignores {
            ignore_file::read(&site.ignore_file)?
        } else {
            Ignores::default()
        };
        Ok((stack, site, ignores))
    }
}
