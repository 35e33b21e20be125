//! Runs Terraform or OpenTofu. Only [`Terraform::apply`] and a locking plan write, and both need a [`WritePermit`].

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::permit::{Cancel, WritePermit};
use driftscope_model::text::shell_word;
use driftscope_terraform::Stack;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::hcl::config::LOCK_FILE;
use driftscope_terraform::variables::Given;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::backend_config::BackendSetting;
use crate::launcher::Launcher;
use crate::load::flags::{assignment_word, backend_word};
use crate::runner::gate::Cleared;
use crate::terraform_arguments::Arguments;
use crate::{disk, terragrunt};

#[derive(Clone)]
pub struct Terraform {
    programs: Vec<String>,
    launcher: Launcher,
    given: Vec<Given>,
    setup: Setup,
}

/// Who connects the directory to its backend.
#[derive(Clone)]
enum Setup {
    User,
    Terragrunt,
    Own(Arc<OwnInit>),
}

/// An `init` with backend settings, in a data directory of its own, so that the user's stays with its backend.
struct OwnInit {
    settings: Vec<BackendSetting>,
    users_data: PathBuf,
    data: OnceCell<TempDir>,
}

/// Terraform's diagnostics without their box.
pub(crate) fn diagnostics(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches(['│', '╷', '╵', ' ']))
        .filter(|line| !line.is_empty());
    // Source lines can hold secrets that were never seen in state.
    let is_source = |line: &&str| {
        line.split_once(':')
            .is_some_and(|(number, _)| number.parse::<u32>().is_ok())
    };
    // Terragrunt repeats the command, with the values of its variables.
    let is_command = |line: &&str| line.contains("Failed to execute");
    lines
        .filter(|line| !is_source(line) && !is_command(line))
        .take(30)
        .collect::<Vec<_>>()
        .join("\n")
}

impl Terraform {
    pub(crate) fn new(launcher: Launcher, config: &Config, given: &[Given]) -> Self {
        let environment = &launcher.environment;
        let uses_tofu = config.sources.iter().any(|(file, text)| {
            file.contains(".tofu") || file == LOCK_FILE && text.contains("opentofu.org")
        });
        let encrypts = config
            .root
            .blocks_of("terraform")
            .any(|terraform| terraform.body.block("encryption").is_some());
        let order = if uses_tofu || encrypts || environment.get("TF_ENCRYPTION").is_some() {
            ["tofu", "terraform"]
        } else {
            ["terraform", "tofu"]
        };
        let programs = match environment.get("DRIFTSCOPE_TERRAFORM") {
            Some(chosen) => vec![chosen.to_owned()],
            None => order.map(str::to_owned).to_vec(),
        };
        Self {
            programs,
            launcher,
            given: given.to_vec(),
            setup: Setup::User,
        }
    }

    pub(crate) fn through_terragrunt(launcher: Launcher, given: &[Given]) -> Self {
        Self {
            programs: vec![terragrunt::PROGRAM.to_owned()],
            launcher,
            given: given.to_vec(),
            setup: Setup::Terragrunt,
        }
    }

    pub(crate) fn with_backend(mut self, settings: &[BackendSetting], users_data: &Path) -> Self {
        if !settings.is_empty() {
            self.setup = Setup::Own(Arc::new(OwnInit {
                settings: settings.to_vec(),
                users_data: disk::real_path(users_data),
                data: OnceCell::new(),
            }));
        }
        self
    }

    pub fn program(&self) -> &str {
        self.programs
            .iter()
            .find(|program| self.launcher.finds(program))
            .unwrap_or(&self.programs[0])
    }

    /// The `-var` and `-var-file` arguments, with the values of `-var` left out: they may be secret.
    pub fn shown_variables(&self) -> Vec<String> {
        let shown = |given: &Given| match given {
            Given::Value(assignment) => format!(
                "-var={}=…",
                assignment.split('=').next().unwrap_or_default()
            ),
            file @ Given::File(_) => file.as_argument(),
        };
        self.given.iter().map(shown).collect()
    }

    /// All that comes before `plan` in a command that is shown.
    pub(crate) fn shown_program(&self) -> String {
        let mut words = self.launcher.shown_environment();
        words.push(shell_word(self.program()));
        let directory = disk::real_path(&self.launcher.directory)
            .display()
            .to_string();
        if matches!(self.setup, Setup::Terragrunt) {
            let directory = shell_word(&directory);
            words.push(format!(
                "run --working-dir {directory} --tf-forward-stdout --"
            ));
        } else if self.launcher.directory != Path::new(".") {
            words.push(shell_word(&format!("-chdir={directory}")));
        }
        words.join(" ")
    }

    /// What must be run by hand before the commands that are shown.
    pub(crate) fn shown_init(&self) -> Option<String> {
        let Setup::Own(own) = &self.setup else {
            return None;
        };
        let words = own
            .settings
            .iter()
            .map(|setting| backend_word("-backend-config=", setting));
        let words = words.collect::<Vec<_>>().join(" ");
        Some(format!(
            "{} init -reconfigure {words}",
            self.shown_program()
        ))
    }

    /// Gives the variables of a shown command their values again, or a stand-in for a secret.
    pub(crate) fn with_values(&self, command: &str, stack: &Stack) -> String {
        let mut command = command.to_owned();
        for (given, shown) in self.given.iter().zip(self.shown_variables()) {
            if let Given::Value(assignment) = given {
                let word = assignment_word(Some(stack), "-var=", assignment);
                command = command.replacen(&shell_word(&shown), &word, 1);
            }
        }
        command
    }

    fn command(&self, program: &str, arguments: &[impl AsRef<str>]) -> Command {
        let mut command = match &self.setup {
            Setup::User => self.launcher.command(program),
            Setup::Own(own) => {
                let mut command = self.launcher.command(program);
                command.envs(own.data.get().map(|data| ("TF_DATA_DIR", data.path())));
                command
            }
            Setup::Terragrunt => {
                let mut command = self.launcher.terragrunt();
                command.args(["run", "--"]);
                command
            }
        };
        // Only a plan takes variables: other commands refuse them, and so may the apply of a saved plan.
        if arguments[0].as_ref() != "plan" {
            for name in ["TF_CLI_ARGS", "TF_CLI_ARGS_apply"] {
                if let Ok(ambient) = Arguments::in_variable(&self.launcher.environment, name) {
                    command.env(name, shell_words::join(ambient.rest));
                }
            }
        }
        command.args(arguments.iter().map(AsRef::as_ref));
        command
    }

    /// Runs `init` once, if backend settings were given. It shares the user's providers and modules.
    async fn connect(&self) -> Result<()> {
        let Setup::Own(own) = &self.setup else {
            return Ok(());
        };
        let init = async || {
            let data = crate::storage::private_temporary_directory()?;
            let mut arguments = vec!["init".to_owned(), "-no-color".to_owned()];
            for shared in ["providers", "modules"] {
                if own.users_data.join(shared).is_dir() {
                    std::os::unix::fs::symlink(
                        own.users_data.join(shared),
                        data.path().join(shared),
                    )?;
                    // It would record this directory's path in the user's list of modules.
                    arguments.extend((shared == "modules").then(|| "-get=false".to_owned()));
                }
            }
            let settings = own.settings.iter();
            arguments.extend(settings.map(|setting| format!("-backend-config={}", setting.text())));
            let program = self.program();
            log::debug!("run {program} init");
            let mut command = self.command(program, &arguments);
            let output = command
                .env("TF_DATA_DIR", data.path())
                .kill_on_drop(true)
                .output()
                .await;
            let output = output.with_context(|| format!("cannot run {program}"))?;
            ensure!(
                output.status.success(),
                "`{program} init` failed:\n{}",
                diagnostics(&output.stderr)
            );
            Ok(data)
        };
        own.data.get_or_try_init(init).await.map(drop)
    }

    /// Tries the other program too, since each reads only its own plans and encrypted state.
    async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut failure = None;
        for program in self
            .programs
            .iter()
            .filter(|program| self.launcher.finds(program))
        {
            log::debug!("run {program} {}", arguments.join(" "));
            let output = self
                .command(program, arguments)
                .kill_on_drop(true)
                .output()
                .await
                .with_context(|| format!("cannot run {program}"))?;
            if output.status.success() {
                return Ok(output.stdout);
            }
            failure.get_or_insert(format!(
                "`{program} {}` failed:\n{}",
                arguments.join(" "),
                diagnostics(&output.stderr)
            ));
        }
        bail!(failure.unwrap_or_else(|| "neither terraform nor tofu is on the PATH".to_owned()))
    }

    pub async fn pull_state(&self) -> Result<Vec<u8>> {
        self.connect().await?;
        self.output(&["state", "pull"]).await
    }

    pub(crate) async fn workspaces(&self) -> Result<Vec<String>> {
        self.connect().await?;
        let listed = self.output(&["workspace", "list"]).await?;
        let listed = String::from_utf8_lossy(&listed);
        let names = listed
            .lines()
            .filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        Ok(names.map(str::to_owned).collect())
    }

    pub async fn show(&self, plan: &Path) -> Result<Vec<u8>> {
        self.output(&[
            "show",
            "-json",
            "-no-color",
            &std::path::absolute(plan)?.to_string_lossy(),
        ])
        .await
    }

    /// Saves a plan and returns its JSON. Without a permit it takes no lock, since a lock is a write.
    pub async fn plan(
        &self,
        options: &[String],
        file: &Path,
        permit: Option<&WritePermit>,
        cancel: &Cancel,
    ) -> Result<Vec<u8>> {
        let mut arguments = vec![
            "plan".to_owned(),
            "-no-color".to_owned(),
            format!("-out={}", file.display()),
        ];
        if permit.is_none() {
            arguments.push("-lock=false".to_owned());
        }
        arguments.extend(
            options
                .iter()
                .cloned()
                .chain(self.given.iter().map(Given::as_argument)),
        );
        // Terraform keeps the mode of a file that is there, so the plan is private from its first byte.
        crate::storage::private_file()
            .open(file)
            .with_context(|| format!("cannot write {}", file.display()))?;
        self.stream(&arguments, cancel, &|_| {}).await?;
        crate::storage::make_private(file)?;
        self.show(file).await
    }

    pub async fn apply(
        &self,
        file: &Path,
        _: &WritePermit,
        _: Cleared,
        cancel: &Cancel,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        let arguments = [
            "apply",
            "-no-color",
            "-compact-warnings",
            &file.to_string_lossy(),
        ]
        .map(str::to_owned);
        self.stream(&arguments, cancel, progress).await
    }

    /// On cancel, Terraform gets one interrupt and the time that it needs to save state and release its lock.
    async fn stream(
        &self,
        arguments: &[String],
        cancel: &Cancel,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        self.connect().await?;
        ensure!(!cancel.is_set(), "interrupted");
        let program = self.program();
        log::debug!("run {program} {}", arguments[0]);
        // A file, not a pipe: if driftscope is killed, a broken pipe must not kill an apply halfway.
        let log = tempfile::NamedTempFile::new()?;
        let errors = tempfile::NamedTempFile::new()?;
        let child = self
            .command(program, arguments)
            .stdout(log.reopen()?)
            .stderr(errors.reopen()?)
            .spawn();
        let mut child = child.with_context(|| {
            format!("cannot run {program}; install it, or name it in DRIFTSCOPE_TERRAFORM")
        })?;
        let mut reader = BufReader::new(log.reopen()?);
        let mut line = Vec::new();
        let mut interrupted = false;
        let status = loop {
            let ended =
                tokio::time::timeout(std::time::Duration::from_millis(100), child.wait()).await;
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                progress(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end());
            }
            if let Ok(status) = ended {
                break status?;
            }
            let process = child
                .id()
                .and_then(|id| rustix::process::Pid::from_raw(id as i32));
            if let Some(process) = process
                && cancel.is_set()
                && !interrupted
            {
                interrupted = true;
                rustix::process::kill_process(process, rustix::process::Signal::INT)?;
            }
        };
        if interrupted && !status.success() {
            bail!("interrupted; {program} stopped cleanly");
        }
        if !status.success() {
            bail!(
                "`{program} {}` failed:\n{}",
                arguments[0],
                diagnostics(&std::fs::read(errors.path())?)
            );
        }
        Ok(())
    }
}
