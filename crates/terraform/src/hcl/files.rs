//! Where configuration, and the files that it reads, come from.

use std::collections::BTreeMap;
use std::sync::Arc;

pub type Sources = BTreeMap<String, Arc<str>>;

/// What is at a path, with links followed.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Missing,
    File,
    /// With the names of all that is in it.
    Folder(Arc<[String]>),
    /// A pipe or a device.
    Special,
}

/// The absolute paths that Terraform would see, where they are known.
#[derive(Clone, Debug, Default)]
pub struct Whereabouts {
    pub root: Option<String>,
    pub home: Option<String>,
}

/// Paths are relative to the root module. The provided methods suit a source that has only some files, as text.
pub trait Files {
    fn read(&self, file: &str) -> Result<Arc<str>, String>;

    /// The names of the files in a directory, sorted.
    fn list(&self, directory: &str) -> Vec<String>;

    fn bytes(&self, file: &str) -> Result<Arc<[u8]>, String> {
        self.read(file).map(Arc::from)
    }

    /// `None` if that cannot be told.
    fn look(&self, path: &str) -> Option<Node> {
        self.read(path).ok().map(|_| Node::File)
    }

    fn whereabouts(&self) -> Whereabouts {
        Whereabouts::default()
    }
}

impl Files for Sources {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        self.get(file)
            .cloned()
            .ok_or_else(|| format!("{file} is not at hand"))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let split = self
            .keys()
            .map(|file| file.rsplit_once('/').unwrap_or(("", file)));
        split
            .filter(|(parent, _)| *parent == directory)
            .map(|(_, name)| name.to_owned())
            .collect()
    }
}
