//! `driftscope.toml`, which names a repository's environments.

mod draft;
pub(crate) mod labels;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use driftscope_model::text::printable;
use serde::Deserialize;

pub use self::draft::{Written, init};
use crate::disk;

pub const NAME: &str = "driftscope.toml";
const LARGEST: u64 = 1 << 20;

/// One `[env.NAME]`. Its paths are relative to the file.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Declared {
    pub dir: PathBuf,
    pub workspace: Option<String>,
    /// An empty list is a choice too.
    pub var_files: Option<Vec<String>>,
    pub backend_config: Vec<String>,
    pub profile: Option<String>,
    pub read_only: bool,
    /// With none, its name tells.
    pub production: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    env: BTreeMap<String, Declared>,
}

pub(crate) struct Environments {
    /// The directory that holds the file.
    pub root: PathBuf,
    pub declared: BTreeMap<String, Declared>,
}

/// The parser's own message quotes the line, which may hold a backend's secret.
fn parse(text: &str) -> Result<BTreeMap<String, Declared>> {
    let document: Document = toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.get(..start).unwrap_or(text).matches('\n').count() + 1;
        let message = error.message();
        match message.rsplit_once("\", expected ") {
            Some((_, expected)) => anyhow!("line {line}: expected {expected}"),
            None => anyhow!("line {line}: {message}"),
        }
    })?;
    for (name, declared) in &document.env {
        ensure!(
            !name.is_empty() && !name.starts_with('-') && printable(name) == *name,
            "{name:?} cannot be given to --env; choose another name"
        );
        ensure!(
            declared.workspace.as_deref() != Some("") && declared.profile.as_deref() != Some(""),
            "the workspace or profile of {name} is empty; leave it out"
        );
    }
    Ok(document.env)
}

/// Whether the name of an environment, workspace or directory is one that people give to production.
pub fn names_production(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    has(&["prod", "production", "prd"]) && !has(&["non", "pre"])
}

/// Each environment of the nearest file, with whether it is production. A file that cannot be used fails the load too.
pub fn nearby() -> BTreeMap<String, bool> {
    let file = Environments::above(Path::new(".")).ok().flatten();
    let declared = file.into_iter().flat_map(|file| file.declared);
    let rate = |(name, declared): (String, Declared)| {
        let is_production = declared
            .production
            .unwrap_or_else(|| names_production(&name));
        (name, is_production)
    };
    declared.map(rate).collect()
}

impl Environments {
    /// The nearest file, in the directory or above it.
    pub fn above(directory: &Path) -> Result<Option<Self>> {
        let start = disk::real_path(directory);
        let Some(root) = start.ancestors().find(|root| root.join(NAME).is_file()) else {
            return Ok(None);
        };
        let file = root.join(NAME);
        let declared = disk::read_text(&file, LARGEST)
            .and_then(|text| parse(&text))
            .with_context(|| format!("cannot use {}", disk::from_here(&file).display()))?;
        Ok(Some(Self {
            root: root.to_owned(),
            declared,
        }))
    }

    pub fn here() -> Result<Self> {
        let found = Self::above(Path::new("."))?.with_context(|| {
            format!("there is no {NAME} here or above; `driftscope init` writes one")
        })?;
        ensure!(
            !found.declared.is_empty(),
            "{NAME} names no environment; add an [env.NAME] table"
        );
        Ok(found)
    }

    pub fn names(&self) -> String {
        let names: Vec<_> = self.declared.keys().map(String::as_str).collect();
        names.join(", ")
    }

    pub fn named(&self, name: &str) -> Result<&Declared> {
        self.declared
            .get(name)
            .with_context(|| format!("{NAME} has no environment {name}; it has {}", self.names()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_refused_with_its_line_and_without_its_value() {
        for (text, words) in [
            (
                "[env.a]\n\nvar_file = []",
                "line 3: unknown field `var_file`",
            ),
            ("# a\r\n[envs.a]\r\n", "line 2: unknown field `envs`"),
            (
                "[env.a]\nbackend_config = \"token=canary\"",
                "line 2: expected a sequence",
            ),
            ("[env.a]\nread_only = 1", "line 2: invalid type"),
            ("[env.a]\n[env.a]", "line 2: duplicate key"),
            ("[env.a]\nbackend_config = [\"token=canary", "line 2"),
            ("[env.\"\\u001b\"]", "cannot be given to --env"),
            ("[env.a]\nworkspace = \"\"", "is empty"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(
                error.contains(words) && !error.contains("canary"),
                "{error}"
            );
        }
        assert_eq!(parse("[env.a]").unwrap()["a"], Declared::default());
    }
}
