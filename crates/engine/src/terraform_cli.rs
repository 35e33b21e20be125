//! Runs Terraform or OpenTofu. Only [`Terraform::apply`] and a locking plan write, and both need a [`WritePermit`].

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use driftscope_model::permit::{Cancel, WritePermit};
use driftscope_terraform::Environment;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::hcl::config::LOCK_FILE;
use driftscope_terraform::variables::Given;
use tokio::process::Command;

use crate::{ChildIdentity, Options};

#[derive(Clone)]
pub struct Terraform {
    programs: Vec<String>,
    directory: PathBuf,
    workspace: Option<String>,
    given: Vec<Given>,
    identity: ChildIdentity,
    environment: Environment,
}

/// Terraform's diagnostics without their box.
fn diagnostics(output: &[u8]) -> String {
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
    lines
        .filter(|line| !is_source(line))
        .take(30)
        .collect::<Vec<_>>()
        .join("\n")
}

impl Terraform {
    pub fn new(directory: &Path, config: &Config, given: &[Given], options: &Options) -> Self {
        let environment = options.environment.clone();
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
            directory: directory.to_owned(),
            workspace: options.workspace.clone(),
            given: given.to_vec(),
            identity: ChildIdentity::of(options.profile.as_deref(), options.region.as_deref()),
            environment,
        }
    }

    fn is_installed(&self, program: &str) -> bool {
        let path = self.environment.get("PATH").unwrap_or_default();
        program.contains('/')
            || std::env::split_paths(path).any(|folder| folder.join(program).is_file())
    }

    pub fn program(&self) -> &str {
        self.programs
            .iter()
            .find(|program| self.is_installed(program))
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

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // Its own process group keeps Ctrl-C from reaching it twice, which would make it quit uncleanly.
        command
            .current_dir(&self.directory)
            .stdin(Stdio::null())
            .process_group(0)
            .envs(self.environment.with_prefix(""))
            .env("TF_IN_AUTOMATION", "1")
            .env("TF_INPUT", "0");
        command.envs(self.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
        self.identity.apply(&mut command);
        command
    }

    /// Tries the other program too, since each reads only its own plans and encrypted state.
    async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut failure = None;
        for program in self
            .programs
            .iter()
            .filter(|program| self.is_installed(program))
        {
            log::debug!("run {program} {}", arguments.join(" "));
            let output = self
                .command(program)
                .args(arguments)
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
        self.output(&["state", "pull"]).await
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
        ensure!(!cancel.is_set(), "interrupted");
        let program = self.program();
        log::debug!("run {program} {}", arguments[0]);
        // A file, not a pipe: if driftscope is killed, a broken pipe must not kill an apply halfway.
        let log = tempfile::NamedTempFile::new()?;
        let errors = tempfile::NamedTempFile::new()?;
        let child = self
            .command(program)
            .args(arguments)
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
