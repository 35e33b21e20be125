//! Terraform's sensitivity mark, which follows a value through all that is computed from it.
//!
//! Marks do not leave the evaluator: what it hands out is a bare value, and the paths at which that was marked.

use std::sync::Arc;

use driftscope_model::{Value, secrets};

use super::datum::Datum;
use crate::hcl::Block;
use crate::state::Path;

/// Whether a result takes the mark of what went into it, and which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    Plain,
    /// Secret to us, by its name or its place. Terraform may have no mark on it.
    Presumed,
    Sensitive,
    Ephemeral,
}

impl Secrecy {
    /// What the declaration of a variable or an output says.
    pub(super) fn declared_by(block: &Block) -> Self {
        if block.body.literal("ephemeral").is_true() {
            Self::Ephemeral
        } else if block.body.literal("sensitive").is_true() {
            Self::Sensitive
        } else {
            Self::Plain
        }
    }

    /// Takes the mark off the value itself, and remembers it. Its members keep theirs.
    pub(super) fn open(&mut self, datum: &Datum) -> Datum {
        let Datum::Marked(secrecy, inner) = datum else {
            return datum.clone();
        };
        *self = (*self).max(*secrecy);
        (**inner).clone()
    }

    /// Takes every mark off, and remembers if there was one.
    pub(super) fn open_all(&mut self, datum: &Datum) -> Datum {
        let opened = datum.rewritten(&mut |part| {
            matches!(part, Datum::Marked(..)).then(|| {
                let inner = self.open(part);
                self.open_all(&inner)
            })
        });
        opened.unwrap_or_else(|| datum.clone())
    }

    /// Takes the marks that Terraform has anywhere in the value, and leaves them there.
    pub(super) fn inherit_from_any(&mut self, datum: &Datum) {
        self.inherit(datum);
        for child in datum.children() {
            self.inherit_from_any(child);
        }
    }

    /// Takes the mark that Terraform has on the value itself.
    pub(super) fn inherit(&mut self, datum: &Datum) {
        if let Datum::Marked(secrecy @ (Self::Sensitive | Self::Ephemeral), _) = datum {
            *self = (*self).max(*secrecy);
        }
    }

    pub(super) fn close(self, datum: Datum) -> Datum {
        match datum {
            _ if self == Self::Plain || datum.is_null() || datum.is_opaque() => datum,
            Datum::Marked(secrecy, inner) => Datum::Marked(secrecy.max(self), inner),
            _ => Datum::Marked(self, Arc::new(datum)),
        }
    }
}

/// Whether a variable or an output is secret, by its declaration or its name.
pub fn is_sensitive(block: &Block) -> bool {
    Secrecy::declared_by(block) != Secrecy::Plain || secrets::is_secret_name(block.label(0))
}

/// Marks the strings that `is_secret` accepts.
pub(super) fn mark_texts(datum: Datum, mut is_secret: impl FnMut(&Arc<str>) -> bool) -> Datum {
    let marked = datum.rewritten(&mut |part| match part {
        Datum::String(text) if is_secret(text) && can_tell(&part.export()) => {
            Some(Secrecy::Presumed.close(part.clone()))
        }
        _ => None,
    });
    marked.unwrap_or(datum)
}

fn can_tell(leaf: &Value) -> bool {
    !leaf.is_blank() && !secrets::is_aws_name(leaf.text())
}

/// What is absent, unknown or masked already has nothing to give away.
pub fn mark(value: Value) -> Value {
    match value {
        Value::Null | Value::Unknown(_) | Value::Secret(_) | Value::Marked(_) => value,
        _ => Value::Marked(Arc::new(value)),
    }
}

pub fn bare(value: &Value) -> Value {
    value.map_leaves(&|_, leaf| match leaf {
        Value::Marked(inner) => Some(bare(inner)),
        _ => None,
    })
}

pub fn mark_paths(value: &Value, paths: &[Path]) -> Value {
    let mut marked = value.clone();
    for path in paths {
        if let Some(slot) = marked.at_mut(path) {
            *slot = mark(slot.clone());
        }
    }
    marked
}

/// Marks what is secret in any object of the type, whatever its state says.
pub fn mark_attributes(type_name: &str, object: &Value) -> Value {
    let names = secrets::secret_attributes(type_name, object);
    let paths: Vec<Path> = names.iter().map(|name| vec![(*name).to_owned()]).collect();
    mark_paths(object, &paths).map_leaves(&|key, leaf| {
        let is_secret = matches!(leaf, Value::String(_)) && secrets::is_secret_name(key);
        (is_secret && can_tell(leaf)).then(|| mark(leaf.clone()))
    })
}

/// The paths of the outermost parts that `wanted` accepts.
pub fn paths_where(value: &Value, wanted: &impl Fn(&Value) -> bool) -> Vec<Path> {
    if wanted(value) {
        return vec![Path::new()];
    }
    let mut paths = Vec::new();
    for (index, item) in value.items().iter().enumerate() {
        for rest in paths_where(item, wanted) {
            paths.push([vec![index.to_string()], rest].concat());
        }
    }
    for (key, entry) in value.entries() {
        for rest in paths_where(entry, wanted) {
            paths.push([vec![key.clone()], rest].concat());
        }
    }
    paths
}

/// The bare value, and where it was marked.
pub fn split(value: &Value) -> (Value, Vec<Path>) {
    let paths = paths_where(value, &|part| matches!(part, Value::Marked(_)));
    (bare(value), paths)
}
