//! Turns a question about one kind of object into calls, and the replies into plain values with Terraform's names.

/// Follows a listing through its pages and converts each item.
macro_rules! pages {
    ($connection:expr, $action:literal, $request:expr, $set_token:ident, $next_token:ident, $items:ident, $convert:expr) => {{
        let (request, mut items, mut token, mut seen) = (
            $request,
            Vec::new(),
            None::<String>,
            std::collections::HashSet::new(),
        );
        loop {
            let page = $connection
                .call($action, || request.clone().$set_token(token.clone()).send())
                .await?;
            items.extend(page.$items().iter().map($convert));
            token = page
                .$next_token()
                .filter(|token| !token.is_empty())
                .map(str::to_owned);
            match &token {
                None => break items,
                Some(token) if seen.insert(token.clone()) && seen.len() < 100_000 => {}
                Some(_) => {
                    return Err(Failure::local(concat!(
                        $action,
                        " returns pages without end"
                    )));
                }
            }
        }
    }};
}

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
mod compute;
mod elb;
mod network;
mod template;
mod trail;

use driftscope_model::inventory::Found;
use driftscope_model::{By, Kind, Value, object};

use super::Failure;
use super::connection::Connection;

pub struct Listing {
    pub found: Found,
    /// Whether this is every object of its kind, and not only those asked for.
    pub whole: bool,
}

type Listed = Result<Listing, Failure>;

pub async fn read(connection: &Connection, kind: Kind, by: By, keys: &[String]) -> Listed {
    use Kind::*;
    let key = keys.first().map_or("", String::as_str);
    let outcome = match kind {
        Caller => {
            let caller = connection
                .call("sts:GetCallerIdentity", || {
                    connection.sts.get_caller_identity().send()
                })
                .await?;
            one(
                key,
                object! { "account" => caller.account(), "arn" => caller.arn(), "region" => connection.region() },
            )
        }
        Instance | InstanceAttribute | CpuCredits | Volume | VolumeChanges => {
            Box::pin(compute::read(connection, kind, by, keys)).await
        }
        Template | TemplateVersion => Box::pin(template::read(connection, kind, key)).await,
        Events | ActionEvents => Box::pin(trail::read(connection, kind, key)).await,
        _ if kind.service() == "ec2" => Box::pin(network::read(connection, kind, by, keys)).await,
        _ if kind.service() == "elasticache" => Box::pin(cache::read(connection, kind, key)).await,
        _ => Box::pin(elb::read(connection, kind, by, keys)).await,
    };
    match outcome {
        // ElastiCache says "not found" for the tags of a cluster that is only busy.
        Err(failure) if failure.is_not_found() && kind.batch_size() == 1 && kind != CacheTags => {
            some(Vec::new())
        }
        // One object that has gone fails its whole batch.
        Err(failure) if failure.is_not_found() && matches!(kind, BalancerTags | CpuCredits) => {
            let mut found = Found::new();
            for half in keys
                .chunks(keys.len().div_ceil(2))
                .filter(|_| keys.len() > 1)
            {
                found.extend(Box::pin(read(connection, kind, by, half)).await?.found);
            }
            Ok(Listing {
                found,
                whole: false,
            })
        }
        outcome => outcome,
    }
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
    let mut lists: std::collections::BTreeMap<_, Vec<Value>> =
        keys.iter().map(|key| (key.clone(), Vec::new())).collect();
    objects.into_iter().for_each(|object| {
        lists
            .entry(object[parent].text().to_owned())
            .or_default()
            .push(object)
    });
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
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// EC2's filter for a question. Unlike a list of ids, a filter does not fail on one that has gone.
fn filters(by: By, id_filter: &str, keys: &[String]) -> Option<Vec<aws_sdk_ec2::types::Filter>> {
    let name = match by {
        By::All => return None,
        By::Id => id_filter,
        By::Vpc => "vpc-id",
        By::Subnet => "subnet-id",
        By::Group => "group-id",
    };
    Some(vec![
        aws_sdk_ec2::types::Filter::builder()
            .name(name)
            .set_values(Some(keys.to_vec()))
            .build(),
    ])
}
