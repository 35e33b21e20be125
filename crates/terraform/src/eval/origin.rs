//! Where a value came from: the variables, locals, functions and resources that went into it.

mod blocks;
mod calls;
mod follow;
mod names;
pub(crate) mod probe;
pub mod site;
pub mod tracer;

use std::collections::HashSet;
use std::sync::Arc;

use driftscope_model::{Address, address};

use super::datum::Datum;
use crate::hcl::Span;

#[derive(Clone, Debug, PartialEq)]
pub enum Derivation {
    Argument,
    /// A string written in the source.
    Literal,
    /// `var.x`, `local.x` or `module.m.x`.
    Named {
        name: String,
        sensitive: bool,
    },
    Call(String),
    /// The `if` of a `for`.
    Filter,
    Field(String),
    /// An address with or without its key, and the attribute if one is named.
    Read {
        resource: String,
        attribute: Option<String>,
    },
}

#[derive(Debug)]
pub struct Origin {
    pub step: Derivation,
    pub file: Arc<str>,
    pub span: Span,
    /// Whether the value is unknown as a whole.
    pub unknown: bool,
    pub parts: Vec<Arc<Origin>>,
}

impl Origin {
    pub(super) fn new(
        step: Derivation,
        file: &Arc<str>,
        span: &Span,
        value: &Datum,
        mut parts: Vec<Arc<Origin>>,
    ) -> Arc<Self> {
        let mut seen = HashSet::new();
        parts.retain(|part| seen.insert(Arc::as_ptr(part)));
        Arc::new(Self {
            step,
            file: file.clone(),
            span: span.clone(),
            unknown: value.is_unknown(),
            parts,
        })
    }

    /// This origin and all that went into it, each once.
    pub fn all(&self) -> Vec<&Origin> {
        let mut all = vec![self];
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(origin) = all.get(next) {
            all.extend(
                origin
                    .parts
                    .iter()
                    .filter(|part| seen.insert(Arc::as_ptr(part)))
                    .map(Arc::as_ref),
            );
            next += 1;
        }
        all
    }

    /// The way from here to the first origin that `wanted` accepts. Ways through unknown values come first.
    pub fn way_to(&self, wanted: &impl Fn(&Origin) -> bool) -> Option<Vec<&Origin>> {
        fn search<'a>(
            origin: &'a Origin,
            wanted: &impl Fn(&Origin) -> bool,
            seen: &mut HashSet<*const Origin>,
        ) -> Option<Vec<&'a Origin>> {
            if wanted(origin) {
                return Some(vec![origin]);
            }
            let (unknown, known): (Vec<_>, Vec<_>) =
                origin.parts.iter().partition(|part| part.unknown);
            let mut parts = unknown.into_iter().chain(known);
            let rest = parts.find_map(|part| {
                if !seen.insert(Arc::as_ptr(part)) {
                    return None;
                }
                search(part, wanted, seen)
            })?;
            Some([vec![origin], rest].concat())
        }
        search(self, wanted, &mut HashSet::new())
    }

    pub fn is_read_of(&self, read: &Address) -> bool {
        matches!(&self.step, Derivation::Read { resource, .. } if address::is_within(&read.to_string(), resource))
    }

    pub fn reads(&self, resource: &Address) -> bool {
        self.all().iter().any(|origin| origin.is_read_of(resource))
    }

    /// Whether the attribute is read by name, or the whole object is and a field of that name is taken later.
    pub fn reads_attribute(&self, resource: &Address, name: &str) -> bool {
        let all = self.all();
        let taken_later = || {
            all.iter()
                .any(|origin| matches!(&origin.step, Derivation::Field(field) if field == name))
        };
        all.iter()
            .filter(|origin| origin.is_read_of(resource))
            .any(|origin| match &origin.step {
                Derivation::Read {
                    attribute: Some(attribute),
                    ..
                } => attribute == name,
                _ => taken_later(),
            })
    }

    pub fn is_sensitive(&self) -> bool {
        self.all().iter().any(|origin| match &origin.step {
            Derivation::Named { sensitive, .. } => *sensitive,
            step => *step == Derivation::Call("sensitive".to_owned()),
        })
    }

    pub fn calls(&self, function: &str) -> bool {
        matches!(&self.step, Derivation::Call(name) if name == function)
    }

    /// How this step reads in a chain, if it is worth a word.
    pub fn label(&self) -> Option<String> {
        match &self.step {
            Derivation::Named { name, .. } => Some(name.clone()),
            Derivation::Call(name) => Some(format!("{name}()")),
            Derivation::Filter => Some("for … if".to_owned()),
            Derivation::Read {
                resource,
                attribute: Some(attribute),
            } => Some(format!("{resource}.{attribute}")),
            Derivation::Read {
                resource,
                attribute: None,
            } => Some(resource.clone()),
            Derivation::Argument | Derivation::Literal | Derivation::Field(_) => None,
        }
    }
}
