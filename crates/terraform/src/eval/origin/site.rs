//! What tracing a value finds: where it is written, and where it could be set.

use std::rc::Rc;

use driftscope_model::Value;

use crate::hcl::{Expr, Place, Span};

#[derive(Default)]
pub struct Trace {
    /// The line that the user wrote for the value, if there is one.
    pub place: Option<Place>,
    /// Where an edit would change the value, the most natural first. Others may read these too.
    pub sites: Vec<Site>,
    /// Why the value cannot be changed where it is written.
    pub hindrance: Option<Hindrance>,
}

pub enum Hindrance {
    Computed(Place),
    Downloaded(Place),
    /// Configuration in JSON has no spans.
    Json(Place),
    DefaultTag(Place),
    /// A root variable that no file sets.
    Given(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Hcl,
    Yaml,
    Json,
}

/// How a site is reached from the argument.
#[derive(Clone, PartialEq)]
pub enum Route {
    /// It is in the argument itself, within nothing but lists and objects.
    Direct,
    Indirect,
    /// The workspace's name selects it, by a key or a condition. These are the keys beside it.
    WorkspaceKey(Rc<[String]>),
    /// The workspace's name selects its file.
    WorkspaceFile,
}

#[derive(Clone)]
pub struct Site {
    /// Of the literal, the entry, or what would get the new key.
    pub place: Place,
    pub notation: Notation,
    pub slot: Slot,
    pub route: Route,
}

#[derive(Clone)]
pub enum Slot {
    /// A literal or a list, which may be only a part of the list that was traced.
    Written { expression: Expr, value: Value },
    /// The pair of an object that holds the value.
    Entry(Pair),
    /// A key that is not there. The value is at `path` within `default`, which stands in for the key now.
    Vacant {
        holder: Holder,
        name: String,
        default: Value,
        path: Vec<String>,
    },
}

#[derive(Clone)]
pub struct Pair {
    pub key: Span,
    pub value: Span,
    pub previous_value: Option<Span>,
    pub next_key: Option<Span>,
}

#[derive(Clone)]
pub enum Holder {
    Block {
        has_attributes: bool,
    },
    Object {
        last: Option<Pair>,
    },
    /// The variable file of this environment. The site's place is the variable's declaration.
    VariableFile,
}

impl Pair {
    pub(super) fn at(pairs: &[(Expr, Expr)], index: usize) -> Self {
        let (key, value) = &pairs[index];
        Self {
            key: key.span.clone(),
            value: value.span.clone(),
            previous_value: pairs[..index].last().map(|(_, value)| value.span.clone()),
            next_key: pairs.get(index + 1).map(|(key, _)| key.span.clone()),
        }
    }
}

impl Holder {
    pub fn of_object(pairs: &[(Expr, Expr)]) -> Self {
        let last = pairs.len().checked_sub(1);
        Self::Object {
            last: last.map(|last| Pair::at(pairs, last)),
        }
    }
}

impl Notation {
    pub fn of_variable_file(file: &str) -> Self {
        if file.ends_with(".json") {
            Self::Json
        } else {
            Self::Hcl
        }
    }
}
