//! Turns a question about one kind of object into calls, and the replies into plain values with Terraform's names.

/// A map from a list of `Key` and `Value` pairs.
macro_rules! pairs {
    ($list:expr) => {
        Value::from(
            $list
                .iter()
                .map(|pair| {
                    (
                        pair.key().unwrap_or("").to_owned(),
                        pair.value().unwrap_or("").into(),
                    )
                })
                .collect::<driftscope_model::Map>(),
        )
    };
}

mod cache;
mod checks;
mod compute;
mod container;
mod database;
mod elb;
mod endpoint;
mod file_system;
mod fleet;
mod function;
mod link;
mod network;
mod question;
mod template;
mod trail;
mod vpc;

use std::collections::{BTreeMap, BTreeSet};

use driftscope_model::inventory::Found;
use driftscope_model::kind::{Family, IdentityKind, NotFound};
use driftscope_model::{Value, object};

use self::question::Page;
pub use self::question::Question;
use super::Failure;

pub struct Listing {
    pub found: Found,
    /// Whether this is every object of its kind, and not only those asked for.
    pub whole: bool,
}

type Listed = Result<Listing, Failure>;

pub async fn read(question: Question<'_>) -> Listed {
    let outcome = match question.kind.family() {
        Family::Identity(IdentityKind::Caller) => Box::pin(caller(question)).await,
        Family::Compute(kind) => Box::pin(compute::read(kind, question)).await,
        Family::Check(kind) => Box::pin(checks::read(kind, question)).await,
        Family::Network(kind) => Box::pin(network::read(kind, question)).await,
        Family::Template(kind) => Box::pin(template::read(kind, question)).await,
        Family::Vpc(kind) => Box::pin(vpc::read(kind, question)).await,
        Family::Cache(kind) => Box::pin(cache::read(kind, question)).await,
        Family::Elb(kind) => Box::pin(elb::read(kind, question)).await,
        Family::Endpoint(kind) => Box::pin(endpoint::read(kind, question)).await,
        Family::Link(kind) => Box::pin(link::read(kind, question)).await,
        Family::Database(kind) => Box::pin(database::read(kind, question)).await,
        Family::Fleet(kind) => Box::pin(fleet::read(kind, question)).await,
        Family::Container(kind) => Box::pin(container::read(kind, question)).await,
        Family::Function(kind) => Box::pin(function::read(kind, question)).await,
        Family::FileSystem(kind) => Box::pin(file_system::read(kind, question)).await,
        Family::Trail(kind) => Box::pin(trail::read(kind, question)).await,
    };
    if !outcome.as_ref().is_err_and(Failure::is_not_found) {
        return outcome;
    }
    match question.kind.not_found() {
        NotFound::Fails => outcome,
        NotFound::Gone => some(Vec::new()),
        NotFound::SomeGone => {
            // Halving the batch finds out which.
            let mut found = Found::new();
            if question.keys.len() > 1 {
                for keys in question.keys.chunks(question.keys.len().div_ceil(2)) {
                    found.extend(Box::pin(read(Question { keys, ..question })).await?.found);
                }
            }
            Ok(Listing {
                found,
                whole: false,
            })
        }
    }
}

async fn caller(question: Question<'_>) -> Listed {
    let connection = question.connection;
    let caller = question
        .call(|| connection.sts.get_caller_identity().send())
        .await?;
    one(
        question.key(),
        object! { "account" => caller.account(), "arn" => caller.arn(), "region" => connection.region() },
    )
}

fn one(key: &str, value: impl Into<Value>) -> Listed {
    Ok(Listing {
        found: vec![(key.to_owned(), value.into())],
        whole: false,
    })
}

fn some(objects: Vec<Value>) -> Listed {
    Ok(Listing {
        found: objects
            .into_iter()
            .map(|object| (object["id"].text().to_owned(), object))
            .collect(),
        whole: false,
    })
}

fn every(objects: Vec<Value>) -> Listed {
    some(objects).map(|listing| Listing {
        whole: true,
        ..listing
    })
}

/// One list for each key, empty ones included.
fn grouped(keys: &[String], parent: &str, objects: Vec<Value>) -> Listed {
    let mut lists: BTreeMap<_, Vec<Value>> =
        keys.iter().map(|key| (key.clone(), Vec::new())).collect();
    for object in objects {
        lists
            .entry(object[parent].text().to_owned())
            .or_default()
            .push(object);
    }
    Ok(Listing {
        found: lists
            .into_iter()
            .map(|(key, list)| (key, list.into()))
            .collect(),
        whole: false,
    })
}

/// The text of an SDK enum.
fn word<T: AsRef<str>>(value: Option<&T>) -> Value {
    value.map(AsRef::as_ref).into()
}

/// The service that manages an object, if one does. An account can hide such objects from a listing that does not ask for them.
fn operator(operator: Option<&aws_sdk_ec2::types::OperatorResponse>) -> Value {
    let managing = operator.filter(|operator| operator.managed() == Some(true));
    managing
        .map(|operator| operator.principal().unwrap_or("AWS"))
        .into()
}

/// An optional structure as Terraform holds it: a list of one, or none.
fn block<T>(structure: Option<&T>, convert: impl Fn(&T) -> Value) -> Value {
    structure.into_iter().map(convert).collect()
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect()
}

/// The members that are there, sorted, since AWS's order varies.
fn names<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> Option<&'a str>) -> Value {
    items
        .iter()
        .filter_map(name)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}
