//! What a stack was evaluated from, before masking. Only with that can an edit's effect on a secret be seen.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use driftscope_model::Map;

use crate::hcl::{Config, Files, Module, Node, Sources, Whereabouts};
use crate::variables::Variables;

/// What is made from a larger archive is unknown when an edit is evaluated.
const LARGEST_KEPT: usize = 1 << 20;

pub(super) struct Original {
    pub root: Arc<Module>,
    pub sources: Sources,
    pub variables: Map,
    pub read: ReadFiles,
}

/// What functions such as `file` have read.
#[derive(Clone, Default)]
pub(super) struct ReadFiles {
    pub texts: Sources,
    bytes: BTreeMap<String, Arc<[u8]>>,
    nodes: BTreeMap<String, Node>,
    whereabouts: Whereabouts,
    /// What is taken to be at a path that was never looked at.
    pub unseen: Option<Node>,
}

/// Passes reads on, and keeps their answers.
pub(super) struct Recorder<'a> {
    files: &'a dyn Files,
    read: RefCell<ReadFiles>,
}

/// One name for a file, however the code spells its path.
pub(crate) fn plain_path(path: &str) -> String {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => {
                plain.pop();
            }
            _ => plain.push(part),
        }
    }
    plain.to_string_lossy().replace('\\', "/")
}

impl ReadFiles {
    /// The files that hold settings. Others, such as an archive, may be rewritten by an apply.
    pub fn documents(&self) -> impl Iterator<Item = (&String, &Arc<str>)> {
        let is_document = |file: &str| {
            [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| file.ends_with(end))
        };
        self.texts.iter().filter(move |(file, _)| is_document(file))
    }
}

impl<'a> Recorder<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self {
            files,
            read: RefCell::new(ReadFiles {
                whereabouts: files.whereabouts(),
                ..ReadFiles::default()
            }),
        }
    }

    pub fn has_read(&self, file: &str) -> bool {
        let read = self.read.borrow();
        read.texts.contains_key(file) || read.bytes.contains_key(file)
    }

    pub fn into_original(self, config: &Config, variables: &Variables) -> Original {
        Original {
            root: config.root.clone(),
            sources: config.sources.clone(),
            variables: variables.values.clone(),
            read: self.read.into_inner(),
        }
    }
}

// A method that is not passed on would change what the configuration evaluates to.
#[deny(clippy::missing_trait_methods)]
impl Files for Recorder<'_> {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        let text = self.files.read(file)?;
        let texts = &mut self.read.borrow_mut().texts;
        texts.insert(plain_path(file), text.clone());
        Ok(text)
    }

    fn list(&self, directory: &str) -> Vec<String> {
        self.files.list(directory)
    }

    fn bytes(&self, file: &str) -> Result<Arc<[u8]>, String> {
        let bytes = self.files.bytes(file)?;
        if bytes.len() <= LARGEST_KEPT {
            let kept = &mut self.read.borrow_mut().bytes;
            kept.insert(plain_path(file), bytes.clone());
        }
        Ok(bytes)
    }

    fn look(&self, path: &str) -> Option<Node> {
        let node = self.files.look(path)?;
        let nodes = &mut self.read.borrow_mut().nodes;
        nodes.insert(plain_path(path), node.clone());
        Some(node)
    }

    fn whereabouts(&self) -> Whereabouts {
        self.read.borrow().whereabouts.clone()
    }
}

impl Files for ReadFiles {
    fn read(&self, file: &str) -> Result<Arc<str>, String> {
        self.texts.read(&plain_path(file))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        self.texts.list(&plain_path(directory))
    }

    /// A text comes first, since that is what an edit changes.
    fn bytes(&self, file: &str) -> Result<Arc<[u8]>, String> {
        let kept = |why| self.bytes.get(&plain_path(file)).cloned().ok_or(why);
        self.read(file).map(Arc::from).or_else(kept)
    }

    fn look(&self, path: &str) -> Option<Node> {
        let node = self.nodes.get(&plain_path(path));
        node.or(self.unseen.as_ref()).cloned()
    }

    fn whereabouts(&self) -> Whereabouts {
        self.whereabouts.clone()
    }
}
