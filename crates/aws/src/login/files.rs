//! The files that a login is read from.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use driftscope_model::access::Access;
use driftscope_model::cloud::Failure;
use regex::{Captures, Regex};

use super::{refusal, variable};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^~(/|$)|\$\{(\w+)\}|\$(\w+)").expect("a valid pattern"));

/// A path as Terraform finds it: with `~` and variables filled in, from the directory in which it runs.
pub fn locate(access: &Access, path: &str) -> PathBuf {
    let filled = VARIABLE.replace_all(path, |found: &Captures| {
        match found.get(2).or(found.get(3)) {
            Some(name) => variable(name.as_str()).unwrap_or_default(),
            None => variable("HOME").unwrap_or_default() + "/",
        }
    });
    access.directory.join(&*filled)
}

fn text_in(path: &Path) -> std::io::Result<String> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn unreadable(what: &str, path: &Path, error: impl std::fmt::Display) -> Failure {
    refusal(format!("cannot read {what} {}: {error}", path.display()))
}

pub fn read(what: &str, path: &Path) -> Result<String, Failure> {
    text_in(path).map_err(|error| unreadable(what, path, error))
}

/// Who chose the profile.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// The block or `--profile`. It outranks all that the environment offers.
    Named,
    Environment,
    Default,
}

/// AWS's config and credentials files.
pub struct Profiles {
    pub files: EnvConfigFiles,
    pub selected: String,
    pub choice: Choice,
    paths: Vec<PathBuf>,
    parsed: Result<ProfileSet, String>,
}

impl Profiles {
    pub async fn load(access: &Access, named: Option<&String>) -> Result<Self, Failure> {
        let inherited = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let (selected, choice) = match (named, inherited) {
            (Some(name), _) => (name.clone(), Choice::Named),
            (None, Some(name)) => (name, Choice::Environment),
            (None, None) => ("default".to_owned(), Choice::Default),
        };
        let kinds = [
            (
                EnvConfigFileKind::Config,
                &access.config_files,
                variable("AWS_CONFIG_FILE").unwrap_or("~/.aws/config".to_owned()),
            ),
            (
                EnvConfigFileKind::Credentials,
                &access.credentials_files,
                variable("AWS_SHARED_CREDENTIALS_FILE").unwrap_or("~/.aws/credentials".to_owned()),
            ),
        ];
        let mut files = EnvConfigFiles::builder();
        let mut paths = Vec::new();
        for (kind, own, usual) in kinds {
            let mut found: Vec<_> = own.iter().map(|path| locate(access, path)).collect();
            if found.is_empty() {
                found.push(locate(&Access::default(), &usual));
            }
            for path in found {
                let text = match text_in(&path) {
                    // Terraform passes over a file that it cannot open, too.
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::NotFound
                                | ErrorKind::NotADirectory
                                | ErrorKind::PermissionDenied
                        ) =>
                    {
                        String::new()
                    }
                    text => {
                        text.map_err(|error| unreadable("the AWS settings in", &path, error))?
                    }
                };
                files = files.with_contents(kind, text);
                paths.push(path);
            }
        }
        let files = files.build();
        let (system, environment) = Default::default();
        let name = Some(selected.clone().into());
        let parsed = aws_config::profile::load(&system, &environment, &files, name).await;
        let places = || driftscope_model::text::listed(paths.iter().map(|path| path.display()));
        // The parser's own words would quote the line, which may hold a key.
        let parsed = parsed.map_err(|_| format!("one of {} is not in AWS's format", places()));
        Ok(Self {
            files,
            selected,
            choice,
            parsed,
            paths,
        })
    }

    /// The profile, if somebody chose it.
    pub fn name(&self) -> Option<&str> {
        (self.choice != Choice::Default).then_some(&self.selected)
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.parsed.as_ref().ok()?.get(name)
    }

    /// Left to itself, the SDK would go on from a misspelt profile to the machine's own role.
    pub fn ensure_usable(&self) -> Result<(), Failure> {
        let parsed = self.parsed.as_ref().map_err(refusal)?;
        match self.name() {
            Some(name) if parsed.get_profile(name).is_none() => Err(refusal(format!(
                "there is no profile {name} in {}",
                driftscope_model::text::listed(self.paths.iter().map(|path| path.display()))
            ))),
            _ => Ok(()),
        }
    }
}
