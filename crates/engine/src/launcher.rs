//! Starts Terraform and Terragrunt in a stack's directory, with its workspace and identity.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;

use driftscope_model::text::shell_word;
use driftscope_terraform::Environment;
use tokio::process::Command;

use crate::{ChildIdentity, terragrunt};

/// Where, and as whom, a stack's programs are run.
#[derive(Clone, Default)]
pub(crate) struct Launcher {
    pub directory: PathBuf,
    pub environment: Environment,
    pub workspace: Option<String>,
    pub identity: ChildIdentity,
}

impl Launcher {
    pub fn finds(&self, program: &str) -> bool {
        let path = self.environment.get("PATH").unwrap_or_default();
        program.contains('/')
            || std::env::split_paths(path).any(|folder| folder.join(program).is_file())
    }

    /// What a shell must be told to run a program as this does.
    pub fn shown_environment(&self) -> Vec<String> {
        let rivals = self.identity.removed.iter();
        let rivals = rivals.filter(|name| self.environment.get(name).is_some());
        let mut words: Vec<_> = rivals.map(|name| format!("-u {name}")).collect();
        if !words.is_empty() {
            words.insert(0, "env".to_owned());
        }
        let workspace = self.workspace.clone().map(|name| ("TF_WORKSPACE", name));
        for (name, value) in self.identity.set.iter().chain(&workspace) {
            words.push(format!("{name}={}", shell_word(value)));
        }
        words
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // Its own process group keeps Ctrl-C from reaching it twice, which would make it quit uncleanly.
        command
            .current_dir(&self.directory)
            .stdin(Stdio::null())
            .process_group(0)
            .envs(self.environment.with_prefix(""))
            .env("TF_IN_AUTOMATION", "1")
            .env("TF_INPUT", "0")
            .envs(self.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
        self.identity.apply(&mut command);
        command
    }

    /// All the variables that a program gets.
    pub fn whole_environment(&self) -> BTreeMap<String, String> {
        let command = self.command("");
        let set = command.as_std().get_envs();
        set.filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), value?.to_str()?.to_owned()))
        })
        .collect()
    }

    pub fn terragrunt(&self) -> Command {
        let mut command = self.command(terragrunt::PROGRAM);
        let chosen = self.environment.get("DRIFTSCOPE_TERRAFORM");
        command
            .envs(terragrunt::SETTINGS)
            .envs(chosen.map(|program| ("TG_TF_PATH", program)));
        command
    }
}
