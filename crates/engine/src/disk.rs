//! Reads the user's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use driftscope_terraform::Environment;
use driftscope_terraform::hcl::Files;
use driftscope_terraform::hcl::config::MANIFEST;
use driftscope_terraform::input::{self, read_limited};

const LARGEST_SOURCE: u64 = 32 << 20;

/// The files of a root module.
#[derive(Clone)]
pub struct Disk {
    pub root: PathBuf,
    /// Terraform's working data, which `TF_DATA_DIR` moves.
    pub data: PathBuf,
}

pub fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > limit {
            bail!("it is larger than the limit of {} MiB", limit >> 20);
        }
        read_limited(file, limit)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_file(path, limit)?;
    Ok(input::decode(&bytes)
        .with_context(|| format!("cannot read {}", path.display()))?
        .into_owned())
}

impl Disk {
    pub fn new(root: &Path, environment: &Environment) -> Self {
        Self {
            root: root.to_owned(),
            data: root.join(environment.get("TF_DATA_DIR").unwrap_or(".terraform")),
        }
    }
}

impl Files for Disk {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        let path = if file == MANIFEST {
            self.data.join("modules/modules.json")
        } else {
            self.root.join(file)
        };
        let bytes = read_file(&path, LARGEST_SOURCE).map_err(|error| format!("{error:#}"))?;
        input::decode_verbatim(&bytes)
            .map(Arc::from)
            .map_err(|error| format!("cannot read {file}: {error}"))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join(directory))
            .into_iter()
            .flatten()
            .flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        let mut names: Vec<_> = files
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }
}
