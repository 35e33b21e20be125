//! Reads the user's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use driftscope_terraform::Environment;
use driftscope_terraform::hcl::Files;
use driftscope_terraform::hcl::config::{LOCK_FILE, MANIFEST};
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

/// For a file that the user did not name, where a pipe or a device would be waited on for ever.
pub fn read_regular(path: &Path) -> Result<Vec<u8>> {
    if !path.is_file() {
        bail!("cannot read {}: it is not a regular file", path.display());
    }
    read_file(path, LARGEST_SOURCE)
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
        let bytes = match file {
            MANIFEST => read_regular(&self.data.join("modules/modules.json")),
            LOCK_FILE => read_regular(&self.root.join(file)),
            // `--var-file` may name a pipe. Other files are read only if `list` has them.
            _ => read_file(&self.root.join(file), LARGEST_SOURCE),
        };
        let bytes = bytes.map_err(|error| format!("{error:#}"))?;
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
