//! The flags that a printed command needs to reach the same stack.

use std::path::Path;

use driftscope_model::secrets::is_secret_name;
use driftscope_model::text::shell_word;
use driftscope_terraform::Stack;
use driftscope_terraform::stack::Flags;
use driftscope_terraform::variables::Given;

use super::target::Target;
use super::{Options, ProviderUse, near};
use crate::backend_config::BackendSetting;
use crate::disk;

/// One shell word, in which a shell variable of the same name stands for the value. Unset, it stops the command.
fn from_shell(prefix: &str, name: &str) -> String {
    let variable: String = (name.chars())
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    format!(
        "{}\"${{{variable}:?}}\"",
        shell_word(&format!("{prefix}{name}="))
    )
}

/// `NAME=VALUE` after the prefix, as one shell word. The value is there only if nothing suggests a secret.
pub fn assignment_word(stack: Option<&Stack>, prefix: &str, assignment: &str) -> String {
    let (name, text) = assignment.split_once('=').unwrap_or((assignment, ""));
    let Some(stack) = stack else {
        return from_shell(prefix, name);
    };
    let declared = stack.config.root.block(&format!("variable.{name}"));
    let is_plain = declared.is_some_and(|variable| {
        let marks = ["sensitive", "ephemeral"].map(|mark| variable.body.attribute(mark));
        (marks.iter().flatten())
            .all(|mark| mark.value.literal().and_then(|value| value.boolean()) == Some(false))
    });
    let value = stack.inputs.variables.values.get(name);
    let is_secret = is_secret_name(name)
        || stack.secrets.occurs_in(text)
        || value.is_none_or(|value| value.has_secret() || value.has_unknown());
    if is_plain && !is_secret {
        shell_word(&format!("{prefix}{assignment}"))
    } else {
        from_shell(prefix, name)
    }
}

pub fn backend_word(prefix: &str, setting: &BackendSetting) -> String {
    match setting.secret_key() {
        Some(key) => from_shell(prefix, key),
        None => shell_word(&format!("{prefix}{}", setting.text())),
    }
}

/// A value that starts with a dash would be taken for a flag.
fn flag(name: &str, word: &str) -> String {
    let is_dashed = word.trim_start_matches('\'').starts_with('-') && word != "-";
    format!("--{name}{}{word}", if is_dashed { '=' } else { ' ' })
}

impl Options {
    pub(crate) fn flags(&self, target: &Target, stack: Option<&Stack>) -> Flags {
        let moves = target.environment.is_none() && target.directory != Path::new(".");
        let directory = target
            .directory
            .strip_prefix(".")
            .unwrap_or(&target.directory);
        let entered = match (&self.entered, moves) {
            (Some(entered), true) => Some(entered.join(directory)),
            (None, true) => Some(directory.to_owned()),
            (entered, false) => entered.clone(),
        };
        let path = |path: &Path| {
            let found = near(&target.directory, path);
            let path = if moves && found.exists() {
                disk::relative(&target.directory, &found)
            } else {
                path.to_owned()
            };
            path.display().to_string()
        };
        // Another workspace may be selected by the time that the command is run.
        let selected = Some(target.workspace_in(self))
            .filter(|name| name != "default" && target.environment.is_none());
        let plain = [
            ("chdir", entered.map(|path| path.display().to_string())),
            ("env", target.environment.clone()),
            ("workspace", self.workspace.clone().or(selected)),
            ("state", self.state.as_deref().map(Path::new).map(path)),
            ("plan", self.plan.as_deref().map(path)),
            ("ignore-file", self.ignore_file.as_deref().map(path)),
            ("profile", self.profile.clone()),
            ("region", self.region.clone()),
        ];
        let mut flags: Vec<_> = (plain.into_iter())
            .filter_map(|(name, value)| Some(flag(name, &shell_word(&value?))))
            .collect();
        for setting in self.backend_config_in(&target.directory) {
            flags.push(flag("backend-config", &backend_word("", &setting)));
        }
        for given in self.given_in(&target.directory) {
            flags.push(match given {
                Given::File(file) => flag("var-file", &shell_word(&file)),
                Given::Value(assignment) => flag("var", &assignment_word(stack, "", &assignment)),
            });
        }
        if matches!(self.provider, ProviderUse::Off) {
            flags.push("--no-provider".to_owned());
        }
        Flags(flags)
    }
}
