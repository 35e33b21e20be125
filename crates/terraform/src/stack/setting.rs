//! How a loaded stack stands in its repository. A snapshot keeps none of this.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// The commands that work on one stack, and so need its flags.
const COMMANDS: [&str; 7] = [
    "audit", "fix", "journal", "migrate", "resume", "rotate", "undo",
];

/// Another state that is made from the same root module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OtherEnvironment {
    /// For a sentence: `environment staging`, `workspace blue`.
    pub name: String,
    /// If it is this stack's too, `terraform.workspace` cannot tell the two apart.
    pub workspace: String,
}

/// The flags that lead driftscope to a stack from where it was run, as a shell takes them.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Vec<String>);

#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub flags: Flags,
    /// From `driftscope.toml`, the backend's workspaces and Terragrunt.
    pub others: Vec<OtherEnvironment>,
    /// The variable files that others load too, each with their names for a sentence.
    pub shared_files: BTreeMap<String, Vec<String>>,
    /// The files that Terragrunt generates, downloads or lays over the source, each with where it can be read. They
    /// are not in the stack's directory, and are never edited.
    pub copies: BTreeMap<String, PathBuf>,
}

impl Flags {
    /// A whole command, from words such as `fix 3fa9c1d2e4`.
    pub fn command(&self, words: &str) -> String {
        let flags: String = self.0.iter().map(|flag| format!(" {flag}")).collect();
        format!("driftscope {words}{flags}")
    }

    /// Adds the flags to each command that a message quotes in backticks.
    pub fn complete(&self, message: &str) -> String {
        let mut parts = message.split("`driftscope ");
        let mut completed = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let quoted = part.split_once('`').filter(|(words, _)| {
                COMMANDS.contains(&words.split(' ').next().unwrap_or_default())
            });
            completed += &match quoted {
                Some((words, rest)) => format!("`{}`{rest}", self.command(words)),
                None => format!("`driftscope {part}"),
            };
        }
        completed
    }

    pub fn complete_error(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!(self.complete(&format!("{error:#}")))
    }
}

impl Setting {
    pub fn ensure_editable(&self, file: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.copies.contains_key(file),
            "Terragrunt puts {file} in place, so it is not edited; change it where it comes from"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_work_on_a_stack_get_its_flags() {
        let message = "`driftscope resume 7` goes on, `driftscope undo 7` back; see `driftscope explain`, `driftscope fix";
        assert_eq!(Flags::default().complete(message), message);
        assert_eq!(
            Flags(vec!["--env prod".to_owned()]).complete(message),
            "`driftscope resume 7 --env prod` goes on, `driftscope undo 7 --env prod` back; see `driftscope explain`, `driftscope fix"
        );
    }
}
