//! One event, and how to find things in its request.

use driftscope_model::{Value, secrets, trail};
use heck::ToSnakeCase;
use jiff::Timestamp;

const REMOVING: [&str; 11] = [
    "delete",
    "deregister",
    "detach",
    "disassociate",
    "release",
    "remove",
    "reset",
    "revoke",
    "terminate",
    "unassign",
    "untag",
];

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub time: Timestamp,
    pub record: &'a Value,
    /// CloudTrail lists it under one of the resource's names.
    pub is_filed: bool,
}

/// A value in a request, with the names of the fields that lead to it.
pub struct Field<'a> {
    pub path: Vec<&'a str>,
    pub value: &'a Value,
}

impl<'a> Event<'a> {
    pub fn action(&self) -> &'a str {
        self.record["action"].text()
    }

    pub fn bare_action(&self) -> &'a str {
        trail::bare_action(self.action())
    }

    pub fn user(&self) -> &'a str {
        self.record["user"].text()
    }

    pub fn is_terraform(&self) -> bool {
        self.record["via"].text() == trail::TERRAFORM
    }

    /// It comes from an older snapshot.
    pub fn has_only_terms(&self) -> bool {
        !self.record["terms"].is_null()
    }

    pub fn removes(&self) -> bool {
        let verb = words(self.action()).into_iter().next();
        verb.is_some_and(|verb| REMOVING.contains(&verb.as_str()))
    }

    pub fn request(&self) -> &'a Value {
        &self.record["request"]
    }

    pub fn given(&self, name: &str) -> &'a Value {
        trail::field(self.request(), name)
    }

    pub fn holds(&self, wanted: &Value) -> bool {
        holds(self.request(), wanted)
    }
}

impl<'a> Field<'a> {
    /// Every leaf. An empty object counts as one, since that is how CloudTrail withholds some.
    pub fn all(tree: &'a Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::collect(tree, &mut Vec::new(), &mut found);
        found
    }

    fn collect(value: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<Self>) {
        if value.children().next().is_none() {
            let path = path.clone();
            found.push(Self { path, value });
        }
        for item in value.items() {
            Self::collect(item, path, found);
        }
        for (name, inner) in value.entries() {
            path.push(name);
            Self::collect(inner, path, found);
            path.pop();
        }
    }

    pub fn name(&self) -> &'a str {
        self.path.last().copied().unwrap_or("")
    }

    pub fn is_withheld(&self) -> bool {
        self.value.is_map() || self.value.text() == trail::WITHHELD
    }
}

/// Whether two plain values are equal, when either may be a token.
pub fn is_same(one: &Value, other: &Value) -> bool {
    let token = |value: &Value| secrets::conceal(value).to_string();
    let is_plain = |value: &Value| value.is_secret() || value.scalar().is_some();
    is_plain(one) && is_plain(other) && token(one) == token(other)
}

pub fn holds(tree: &Value, wanted: &Value) -> bool {
    tree.any(&|part| is_same(part, wanted))
}

/// The items of a list that CloudTrail writes bare when it has only one.
pub fn each(list: &Value) -> &[Value] {
    match list {
        Value::List(items) => items,
        _ if list.is_blank() => &[],
        _ => std::slice::from_ref(list),
    }
}

/// The words of a name in any style, in the singular. CloudTrail writes `DBInstance` as `dBInstance`.
pub fn words(name: &str) -> Vec<String> {
    let mut letters = name.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    let snake = first.chain(letters).collect::<String>().to_snake_case();
    let singular = |word: &str| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.trim_end_matches('s').to_owned(),
    };
    let all = snake.split('_').map(singular);
    all.filter(|word| !word.is_empty()).collect()
}
