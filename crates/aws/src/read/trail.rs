//! CloudTrail's record of changes, cut down to what attribution needs. Request values can be secret and are dropped.

use std::collections::BTreeSet;

use aws_sdk_cloudtrail::types::{LookupAttribute, LookupAttributeKey};
use driftscope_model::kind::TrailKind;
use driftscope_model::{Value, object, secrets};

use super::{Failure, Listed, Question, one};

/// At two calls a second, older events cost more time than they are worth.
const MOST_PAGES: usize = 3;

pub async fn read(kind: TrailKind, question: Question<'_>) -> Listed {
    let key = question.key();
    let by = match kind {
        TrailKind::Events => LookupAttributeKey::ResourceName,
        TrailKind::ActionEvents => LookupAttributeKey::EventName,
    };
    let attribute = LookupAttribute::builder()
        .attribute_key(by)
        .attribute_value(key)
        .build()
        .map_err(|error| Failure::local(error.to_string()))?;
    let request = question
        .connection
        .trail
        .lookup_events()
        .lookup_attributes(attribute)
        .max_results(50);
    let mut events = Vec::new();
    let mut token = None;
    for _ in 0..MOST_PAGES {
        let page = question
            .call(|| request.clone().set_next_token(token.clone()).send())
            .await?;
        let details = page
            .events()
            .iter()
            .filter_map(|event| serde_json::from_str(event.cloud_trail_event()?).ok());
        events.extend(details.filter_map(|detail| event(&detail)));
        token = page.next_token().map(str::to_owned);
        if token.is_none() {
            break;
        }
    }
    one(key, events)
}

fn user(identity: &Value) -> Option<String> {
    match identity["type"].text() {
        // The role, then the session's name, which under SSO is the person.
        "AssumedRole" => identity["arn"]
            .text()
            .split_once(":assumed-role/")
            .map(|(_, role)| role.to_owned()),
        "Root" => Some("root".to_owned()),
        _ => ["userName", "invokedBy", "arn"]
            .iter()
            .find_map(|key| identity[*key].some_text())
            .map(str::to_owned),
    }
}

fn tool(detail: &Value) -> &'static str {
    let agent = detail["userAgent"].text().to_lowercase();
    if agent.contains("terraform") || agent.contains("opentofu") {
        "Terraform"
    } else if agent.contains("console.")
        || agent.starts_with("mozilla")
        || detail["sessionCredentialFromConsole"].is_true()
    {
        "console"
    } else if agent.starts_with("aws-cli") {
        "CLI"
    } else if agent.ends_with(".amazonaws.com")
        || detail["userIdentity"]["invokedBy"].some_text().is_some()
    {
        "AWS service"
    } else {
        "SDK"
    }
}

/// Field names, and the values that name something rather than set it.
fn terms(key: &str, value: &Value, into: &mut BTreeSet<String>) {
    let key = key.to_lowercase();
    into.extend(
        key.split('.')
            .filter(|part| part.parse::<u32>().is_err() && !part.is_empty())
            .map(str::to_owned),
    );
    for (key, value) in value.entries() {
        terms(key, value, into);
    }
    for item in value.items() {
        terms(&key, item, into);
    }
    let field = key
        .rsplit('.')
        .find(|part| part.parse::<u32>().is_err())
        .unwrap_or("");
    let names = [
        "id",
        "ids",
        "arn",
        "arns",
        "key",
        "keys",
        "name",
        "port",
        "cidrip",
        "cidripv6",
        "cidrblock",
        "priority",
        "attribute",
    ];
    let text = value.scalar().filter(|text| {
        names.iter().any(|ending| field.ends_with(ending)) || secrets::is_aws_name(text)
    });
    into.extend(
        text.filter(|text| text.len() <= 300)
            .map(|text| text.to_lowercase()),
    );
}

/// `None` for a read or a call that failed.
fn event(detail: &Value) -> Option<Value> {
    if detail["readOnly"].is_true() || !detail["errorCode"].is_null() {
        return None;
    }
    let mut mentioned = BTreeSet::new();
    terms("", &detail["requestParameters"], &mut mentioned);
    Some(object! {
        "time" => detail["eventTime"].some_text()?,
        "action" => detail["eventName"].some_text()?,
        "user" => user(&detail["userIdentity"]).unwrap_or_else(|| "someone unknown".to_owned()),
        "via" => tool(detail),
        "terms" => mentioned.iter().collect::<Value>(),
    })
}
