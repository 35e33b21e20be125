//! Terraform's sensitivity mark, which follows a value through all that is computed from it.
//!
//! Marks do not leave the evaluator: what it hands out is a bare value, and the paths at which that was marked.

use std::sync::Arc;

use driftscope_model::{Value, secrets};

use crate::state::Path;

/// Whether a result takes the mark of what went into it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Secrecy {
    #[default]
    Plain,
    Sensitive,
}

impl Secrecy {
    /// Takes the mark off the value itself, and remembers it. Its members keep theirs.
    pub fn open(&mut self, value: &Value) -> Value {
        let Value::Marked(inner) = value else {
            return value.clone();
        };
        *self = Self::Sensitive;
        (**inner).clone()
    }

    /// Takes every mark off, and remembers if there was one.
    pub fn open_all(&mut self, value: &Value) -> Value {
        if has_mark(value) {
            *self = Self::Sensitive;
        }
        bare(value)
    }

    pub fn close(self, value: Value) -> Value {
        match self {
            Self::Plain => value,
            Self::Sensitive => mark(value),
        }
    }
}

/// What is absent, unknown or masked already has nothing to give away.
pub fn mark(value: Value) -> Value {
    match value {
        Value::Null | Value::Unknown(_) | Value::Secret(_) | Value::Marked(_) => value,
        _ => Value::Marked(Arc::new(value)),
    }
}

pub fn has_mark(value: &Value) -> bool {
    value.any(&|part| matches!(part, Value::Marked(_)))
}

pub fn bare(value: &Value) -> Value {
    value.map_leaves(&|_, leaf| match leaf {
        Value::Marked(inner) => Some(bare(inner)),
        _ => None,
    })
}

/// Marks the strings and numbers that `is_secret` accepts, given their nearest key.
pub fn mark_leaves(value: &Value, is_secret: impl Fn(&str, &Value) -> bool) -> Value {
    value.map_leaves(&|key, leaf| {
        let can_tell = matches!(leaf, Value::String(_) | Value::Number(_))
            && !leaf.is_blank()
            && is_secret(key, leaf)
            && !secrets::is_aws_name(leaf.text());
        can_tell.then(|| mark(leaf.clone()))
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
    mark_leaves(&mark_paths(object, &paths), |key, leaf| {
        leaf.some_text().is_some() && secrets::is_secret_name(key)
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
