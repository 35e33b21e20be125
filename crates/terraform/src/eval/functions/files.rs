//! The functions that read files and render templates. Each file is read and parsed once.

use std::collections::HashMap;
use std::sync::Arc;

use globset::GlobBuilder;

use super::paths::cleaned;
use super::{exactly, known};
use crate::eval::Failure::{self, Invalid, Past};
use crate::eval::convert::set_of;
use crate::eval::datum::{Datum, composed};
use crate::eval::types::Type;
use crate::eval::{Computed, Evaluator, Frame, Limit, Trail};
use crate::hcl::{self, Expr, Node};

const STEPS_IN_A_LOOK: usize = 1000;
/// Links can lead round in a circle.
const DEEPEST_FOLDER: usize = 32;
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

type Cache<T> = HashMap<String, Result<T, Failure>>;

#[derive(Default)]
pub struct FileCache {
    nodes: Cache<Node>,
    texts: Cache<Arc<str>>,
    bytes: Cache<Arc<[u8]>>,
    templates: HashMap<Arc<str>, Option<Arc<Expr>>>,
}

impl Evaluator<'_> {
    fn remembered<T: Clone>(
        &mut self,
        path: &str,
        cache: fn(&mut FileCache) -> &mut Cache<T>,
        find: impl FnOnce(&mut Self, &str) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let path = cleaned(&self.expanded(path)?);
        if let Some(found) = cache(&mut self.file_cache).get(&path) {
            return found.clone();
        }
        self.budget.spend(STEPS_IN_A_LOOK)?;
        self.budget.make(path.len())?;
        let found = find(self, &path);
        cache(&mut self.file_cache).insert(path, found.clone());
        found
    }

    fn node_at(&mut self, path: &str) -> Result<Node, Failure> {
        self.remembered(
            path,
            |cache| &mut cache.nodes,
            |this, path| this.inputs.files.look(path).ok_or(Failure::Unknown),
        )
    }

    /// A pipe or a device, which could be waited on for ever, is never opened.
    fn ensure_regular(&mut self, path: &str) -> Result<(), Failure> {
        match self.node_at(path)? {
            Node::File => Ok(()),
            Node::Missing | Node::Folder(_) => Err(Invalid),
            Node::Special => Err(Failure::Unknown),
        }
    }

    fn text_of(&mut self, path: &str) -> Result<Arc<str>, Failure> {
        self.remembered(
            path,
            |cache| &mut cache.texts,
            |this, path| {
                this.ensure_regular(path)?;
                let text = this.inputs.files.read(path).or(Err(Failure::Unknown))?;
                this.budget.make(text.len())?;
                Ok(composed(&text))
            },
        )
    }

    pub(super) fn bytes_of(&mut self, path: &str) -> Result<Arc<[u8]>, Failure> {
        let bytes = self.remembered(
            path,
            |cache| &mut cache.bytes,
            |this, path| {
                this.ensure_regular(path)?;
                let bytes = this.inputs.files.bytes(path).or(Err(Failure::Unknown))?;
                this.budget.make(bytes.len()).map(|()| bytes)
            },
        )?;
        self.budget.read(bytes.len()).map(|()| bytes)
    }

    fn render(&mut self, text: Arc<str>, variables: &Datum, trail: &mut Trail) -> Computed {
        let Datum::Entries(_, entries) = variables else {
            return Err(variables.failure());
        };
        self.budget.read(text.len())?;
        if !self.file_cache.templates.contains_key(&text) {
            self.budget.spend(4 * text.len())?;
            let template = hcl::parse_template(&text).map(Arc::new);
            self.file_cache.templates.insert(text.clone(), template);
        }
        let template = self.file_cache.templates[&text]
            .clone()
            .ok_or(Failure::Unknown)?;
        let mut frame = Frame::of(0, "".into());
        let bindings = entries
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone(), Trail::new()));
        frame.bindings.extend(bindings);
        self.evaluate(&template, &frame, trail)
    }

    /// Adds the paths of the files up to so many folders below `base`, from `prefix` on.
    fn walk(
        &mut self,
        base: &str,
        prefix: &str,
        depth: usize,
        found: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let Node::Folder(names) = self.node_at(&format!("{base}/{prefix}"))? else {
            return Ok(());
        };
        if prefix.matches('/').count() > DEEPEST_FOLDER {
            return Err(Past(Limit::Folders));
        }
        for name in names.iter() {
            let path = format!("{prefix}{name}");
            self.budget.spend(20)?;
            match self.node_at(&format!("{base}/{path}"))? {
                Node::File => found.push(path),
                Node::Folder(_) if depth > 0 => {
                    self.walk(base, &format!("{path}/"), depth - 1, found)?
                }
                Node::Folder(_) | Node::Missing | Node::Special => {}
            }
        }
        Ok(())
    }
}

pub fn text(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [path] = exactly(arguments)?;
    Ok(Datum::String(evaluator.text_of(&path.string()?)?))
}

pub fn exists(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [path] = exactly(arguments)?;
    match evaluator.node_at(&path.string()?)? {
        Node::File => known(true),
        Node::Missing => known(false),
        Node::Folder(_) | Node::Special => Err(Invalid),
    }
}

pub fn matching(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [base, pattern] = exactly(arguments)?;
    let (base, pattern) = (
        cleaned(&base.string()?),
        cleaned(pattern.string()?.trim_start_matches('/')),
    );
    evaluator
        .budget
        .spend(STEPS_IN_A_LOOK * (10 + pattern.len()))?;
    let is_open = |part: &str| part.matches('{').count() != part.matches('}').count();
    if !pattern.contains('\\') && pattern.split('/').any(is_open) {
        return Err(Invalid);
    }
    let mut builder = GlobBuilder::new(&pattern);
    let glob = builder
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    // Terraform takes the folder for a part of the pattern.
    let (Ok(glob), false) = (glob, base.contains(WILDCARDS) || base.starts_with('~')) else {
        return Err(Failure::Unknown);
    };
    let matcher = globset::GlobSet::builder()
        .add(glob)
        .build()
        .or(Err(Failure::Unknown))?;
    let plain = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
    let (prefix, rest) = pattern.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
    let depth = if rest.contains("**") {
        usize::MAX
    } else {
        rest.matches('/').count()
    };
    let mut found = Vec::new();
    evaluator.walk(&base, prefix, depth, &mut found)?;
    // The matcher counts bytes, where Terraform counts characters.
    if pattern.contains(['?', '[']) && !found.iter().all(|path| path.is_ascii()) {
        return Err(Failure::Unknown);
    }
    found.retain(|path| matcher.is_match(path));
    Ok(set_of(Type::String, found.into_iter().map(Datum::from)))
}

pub fn template_file(
    evaluator: &mut Evaluator,
    arguments: &[Datum],
    trail: &mut Trail,
) -> Computed {
    let [path, variables] = exactly(arguments)?;
    let text = evaluator.text_of(&path.string()?)?;
    evaluator.render(text, variables, trail)
}

pub fn template_string(
    evaluator: &mut Evaluator,
    arguments: &[Datum],
    trail: &mut Trail,
) -> Computed {
    let [text, variables] = exactly(arguments)?;
    let rendered = evaluator.render(text.string()?, variables, trail)?;
    Ok(Datum::String(rendered.string()?))
}
