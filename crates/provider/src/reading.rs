//! Asks the provider what AWS has.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::{Value, object};
use driftscope_terraform::forecast::{Refreshed, SchemaOf, StoredObject};

use crate::messages::{RawState, ReadData, ReadResource, Upgrade};
use crate::worker::Worker;
use crate::{guard, wire};

const ROLE: &str = "aws_iam_role";
const TASK_DEFINITION: &str = "aws_ecs_task_definition";

/// State in the provider's current schema, and its private data.
pub async fn upgrade(worker: &Worker, stored: &StoredObject) -> Result<(Value, Vec<u8>)> {
    let type_name = &stored.type_name;
    let request = Upgrade {
        type_name: type_name.clone(),
        version: stored.schema_version,
        state: RawState {
            json: serde_json::to_vec(&stored.attributes)?,
        },
    };
    let schema = worker.schema(SchemaOf::Resource(type_name))?;
    let state = wire::decode(&schema.of, &worker.call(type_name, request).await?.state)?;
    ensure!(state.is_map(), "the provider cannot read its state");
    let private = BASE64_STANDARD.decode(&stored.private);
    Ok((
        state,
        private.context("its private data in state is damaged")?,
    ))
}

pub async fn refresh(worker: &Worker, stored: &StoredObject) -> Result<Refreshed> {
    let type_name = &stored.type_name;
    let (state, private) = upgrade(worker, stored).await?;
    if type_name == guard::PROFILE {
        return profile(worker, state, private).await;
    }
    let schema = worker.schema(SchemaOf::Resource(type_name))?;
    let request = ReadResource {
        type_name: type_name.clone(),
        state: wire::encode(&schema.of, &state),
        private,
    };
    let read = worker.call(type_name, request).await?;
    let live = wire::decode(&schema.of, &read.state)?;
    if live.is_null() && type_name == ROLE {
        ensure_role_is_unlisted(worker, state["name"].text()).await?;
    }
    if live.is_null() && type_name == TASK_DEFINITION {
        ensure_definition_is_retired(worker, &state["arn"]).await?;
    }
    Ok(Refreshed {
        state,
        live,
        private: read.private,
        unread: Vec::new(),
    })
}

pub async fn look_up(worker: &Worker, type_name: &str, arguments: &Value) -> Result<Value> {
    guard::ensure_harmless_lookup(type_name)?;
    let schema = worker.schema(SchemaOf::DataSource(type_name))?;
    let request = ReadData {
        type_name: type_name.to_owned(),
        config: wire::encode(&schema.of, &schema.of.conform_arguments(arguments)?),
    };
    let found = wire::decode(&schema.of, &worker.call(type_name, request).await?.state)?;
    ensure!(found.is_map(), "the provider found nothing");
    Ok(found)
}

/// By the data source of the same name, which has no tags, and to which a profile that is gone is an error.
async fn profile(worker: &Worker, state: Value, private: Vec<u8>) -> Result<Refreshed> {
    let found = look_up(
        worker,
        guard::PROFILE,
        &object! { "name" => &state["name"] },
    )
    .await?;
    let mut live = state.clone();
    live.set("path", &found["path"]);
    if !found["role_name"].same(&state["role"]) {
        live.set("role", found["role_name"].text());
    }
    Ok(Refreshed {
        state,
        live,
        private,
        unread: vec!["tags".to_owned()],
    })
}

/// IAM is eventually consistent, and so much hangs on a role that its absence is asked twice.
async fn ensure_role_is_unlisted(worker: &Worker, name: &str) -> Result<()> {
    let arguments = object! { "name_regex" => format!("^{}$", regex::escape(name)) };
    let listed = look_up(worker, "aws_iam_roles", &arguments).await;
    ensure!(
        !listed.is_ok_and(|listed| listed["names"].has(name)),
        "IAM lists the role, but does not find it when asked for it"
    );
    Ok(())
}

/// The provider takes every status 400 for "gone", and ECS gives that for a denial too. A deregistered one can still be read.
async fn ensure_definition_is_retired(worker: &Worker, arn: &Value) -> Result<()> {
    let found = look_up(
        worker,
        TASK_DEFINITION,
        &object! { "task_definition" => arn },
    )
    .await;
    let found = found.context("it is gone, or ecs:DescribeTaskDefinition is denied")?;
    ensure!(
        found["status"].text() != "ACTIVE",
        "ECS found it only when asked again"
    );
    Ok(())
}
