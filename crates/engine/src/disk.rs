//! Reads the user's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use driftscope_terraform::Environment;
use driftscope_terraform::hcl::config::{LOCK_FILE, MANIFEST};
use driftscope_terraform::hcl::{Files, Node, Sources, Whereabouts};
use driftscope_terraform::input::{self, read_limited};

const LARGEST_SOURCE: u64 = 32 << 20;
/// Of a file that is only hashed or encoded, such as a function's code.
const LARGEST_ARTIFACT: u64 = 256 << 20;

/// The files of a root module.
#[derive(Clone)]
pub struct Disk {
    pub root: PathBuf,
    /// Terraform's working data, which `TF_DATA_DIR` moves.
    pub data: PathBuf,
    /// Files that Terraform will find in the root, and that are not there yet.
    pub added: Sources,
    home: Option<String>,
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

/// The names of a directory's folders, sorted. Links are not followed.
pub(crate) fn folders(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// Absolute, and with the links among its directories followed. A file keeps its name, and need not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !path.is_dir() => real_path(parent).join(name),
        _ => path.canonicalize().unwrap_or(path),
    }
}

/// The way from a directory to a path.
pub(crate) fn relative(directory: &Path, path: &Path) -> PathBuf {
    let (from, to) = (real_path(directory), real_path(path));
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    let way: PathBuf = up.chain(to.iter().skip(shared)).collect();
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    }
}

pub(crate) fn from_here(path: &Path) -> PathBuf {
    relative(Path::new("."), path)
}

impl Disk {
    pub fn new(root: &Path, environment: &Environment) -> Self {
        Self {
            root: root.to_owned(),
            data: root.join(environment.get("TF_DATA_DIR").unwrap_or(".terraform")),
            added: Sources::new(),
            home: environment.get("HOME").map(str::to_owned),
        }
    }
}

impl Files for Disk {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        if let Some(text) = self.added.get(file) {
            return Ok(text.clone());
        }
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
        names.extend(self.added.list(directory));
        names.sort();
        names.dedup();
        names
    }

    fn bytes(&self, file: &str) -> Result<Arc<[u8]>, String> {
        let bytes = read_file(&self.root.join(file), LARGEST_ARTIFACT);
        bytes.map(Arc::from).map_err(|error| format!("{error:#}"))
    }

    fn look(&self, path: &str) -> Option<Node> {
        let path = self.root.join(path);
        Some(match path.metadata() {
            Ok(found) if found.is_file() => Node::File,
            Ok(found) if found.is_dir() => {
                let names = path
                    .read_dir()
                    .ok()?
                    .map(|entry| entry.ok()?.file_name().into_string().ok());
                Node::Folder(names.collect::<Option<_>>()?)
            }
            Ok(_) => Node::Special,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Node::Missing,
            Err(_) => return None,
        })
    }

    fn whereabouts(&self) -> Whereabouts {
        let root = self.root.join(".").canonicalize().ok();
        Whereabouts {
            root: root.and_then(|root| root.into_os_string().into_string().ok()),
            home: self.home.clone(),
        }
    }
}
