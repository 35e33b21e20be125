//! The functions that read a file. Each file is read and parsed once.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::Value;

use super::{Computed, known};
use crate::eval::{Evaluator, Frame, Trail};
use crate::hcl::{self, Expr};

#[derive(Clone, Copy)]
pub(super) enum FileUse {
    Verbatim,
    Base64,
    Template,
}

#[derive(Default)]
pub struct FileCache {
    listings: HashMap<String, Vec<String>>,
    texts: HashMap<String, Option<Arc<str>>>,
    templates: HashMap<String, Option<Arc<Expr>>>,
}

impl Evaluator<'_> {
    /// Only regular files are listed. A pipe or a device, which could be waited on for ever, is never opened.
    fn is_listed(&mut self, path: &str) -> bool {
        let (directory, name) = match path.rsplit_once('/') {
            Some(("", name)) => ("/", name),
            split => split.unwrap_or(("", path)),
        };
        let listing = self.file_cache.listings.entry(directory.to_owned());
        let names = listing.or_insert_with(|| {
            let names = self.inputs.files.list(directory);
            self.budget.spend(100 * names.len());
            names
        });
        names
            .binary_search_by(|listed| listed.as_str().cmp(name))
            .is_ok()
    }

    fn text_of(&mut self, path: &str) -> Option<Arc<str>> {
        if let Some(text) = self.file_cache.texts.get(path) {
            return text.clone();
        }
        self.budget.spend(1000)?;
        let text = self
            .is_listed(path)
            .then(|| self.inputs.files.read(path).ok())
            .flatten();
        self.file_cache.texts.insert(path.to_owned(), text.clone());
        self.budget.make(text.as_ref()?.len())?;
        text
    }

    pub(super) fn read_file(
        &mut self,
        usage: FileUse,
        arguments: &[Value],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Computed {
        let path = arguments.first()?.some_text()?;
        let text = self.text_of(path)?;
        match usage {
            FileUse::Verbatim => known(Value::String(text)),
            FileUse::Base64 => known(BASE64_STANDARD.encode(&*text)),
            FileUse::Template => {
                let cached = self.file_cache.templates.entry(path.to_owned());
                let parse = || {
                    self.budget.spend(4 * text.len())?;
                    hcl::parse_template(&text).map(Arc::new)
                };
                let template = cached.or_insert_with(parse).clone()?;
                let mut inner = Frame::of(frame.scope, "".into());
                for (name, value) in arguments.get(1)?.entries() {
                    inner
                        .bindings
                        .push((name.clone(), value.clone(), Trail::new()));
                }
                known(self.evaluate(&template, &inner, trail).ok()?)
            }
        }
    }
}
