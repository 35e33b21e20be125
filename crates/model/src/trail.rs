//! A CloudTrail record, cut down to what attribution needs.
//!
//! A request can hold secrets, so its values become tokens, which can still be compared. Ids, ports and ranges stay.

use crate::{Map, Value, object, secrets};

/// Two of the ways by which a call comes.
pub const TERRAFORM: &str = "Terraform";
pub const AWS_ITSELF: &str = "AWS service";
/// Stands where CloudTrail itself has left a value out.
pub const WITHHELD: &str = "(withheld)";
const WITHHELD_BY_AWS: [&str; 3] = [
    "HIDDEN_DUE_TO_SECURITY_REASONS",
    "<sensitiveDataRemoved>",
    "****",
];
/// The services whose values are read through the SDK, and so are known not to be secret unless they are marked.
const READ_SERVICES: [&str; 3] = ["ec2", "elasticloadbalancing", "elasticache"];
/// The fields that say which rule, route or target of those services is meant.
const PLAIN_FIELDS: [&str; 12] = [
    "cidrip",
    "cidripv4",
    "cidripv6",
    "destinationcidrblock",
    "destinationipv6cidrblock",
    "fromport",
    "id",
    "ipprotocol",
    "port",
    "priority",
    "rulenumber",
    "toport",
];
/// The parts of a reply that say what the request did not.
const TELLING_REPLIES: [&str; 4] = [
    "revokedSecurityGroupRuleSet",
    "rules",
    "securityGroupRuleSet",
    "unknownIpPermissionSet",
];
/// The ways to spell one entry of a map as an object.
const PAIRS: [(&str, &str); 4] = [
    ("key", "value"),
    ("attribute", "value"),
    ("attributeName", "attributeValue"),
    ("parameterName", "parameterValue"),
];
const READS: [&str; 5] = ["BatchGet", "Describe", "Get", "List", "Lookup"];

/// The key of a region's latest writes.
pub const FIRST_PAGE: &str = "latest";
/// A longer number may be a code or an account rather than a setting.
const LARGEST_SETTING: f64 = 1e7;

/// What stays readable in a request.
#[derive(Clone, Copy)]
struct Kept {
    fields: &'static [&'static str],
    /// What becomes of any other value.
    rest: fn(&Value) -> Value,
}

impl Kept {
    fn in_no_field(self) -> Self {
        Self {
            fields: &[],
            ..self
        }
    }
}

/// A flag or a small number, also as text.
pub fn is_setting(value: &Value) -> bool {
    value.boolean().is_some() || value.number().is_some_and(|it| it.abs() < LARGEST_SETTING)
}

fn service_of(record: &Value) -> &str {
    let source = record["eventSource"].text();
    source.split('.').next().unwrap_or(source)
}

/// `None` for a read, or a call that failed.
pub fn event(record: &Value) -> Option<Value> {
    cut_down(record, secrets::conceal)
}

/// For the timeline: with the values that may be fit to show, and the ids in the reply. It must not be stored.
pub fn event_with_values(record: &Value) -> Option<Value> {
    let mut event = if READ_SERVICES.contains(&service_of(record)) {
        cut_down(record, Value::clone)?
    } else {
        cut_down(record, |leaf| {
            if is_setting(leaf) {
                leaf.clone()
            } else {
                secrets::conceal(leaf)
            }
        })?
    };
    let mut made = Map::new();
    record["responseElements"].each_leaf("", &mut |name, leaf| {
        if secrets::is_aws_name(leaf.text()) {
            made.entry(name.to_owned()).or_insert_with(|| leaf.clone());
        }
    });
    event.set("made", made);
    Some(event)
}

fn cut_down(record: &Value, rest: fn(&Value) -> Value) -> Option<Value> {
    let action = record["eventName"].some_text()?;
    let reply = &record["responseElements"];
    let is_read = READS.iter().any(|verb| action.starts_with(verb));
    if record["readOnly"].boolean().unwrap_or(is_read)
        || !record["errorCode"].is_null()
        || reply["_return"].boolean() == Some(false)
    {
        return None;
    }
    let service = service_of(record);
    let fields: &[&str] = if service.is_empty() || READ_SERVICES.contains(&service) {
        &PLAIN_FIELDS
    } else {
        &[]
    };
    let plain = Kept { fields, rest };
    let mut told = reply.entries().clone();
    told.retain(|name, _| TELLING_REPLIES.contains(&name.as_str()));
    let request = &record["requestParameters"];
    let wrapped = request.entries().get(&format!("{action}Request"));
    Some(object! {
        "time" => record["eventTime"].some_text()?,
        "action" => action,
        "service" => service,
        "user" => user(&record["userIdentity"]).unwrap_or_else(|| "someone unknown".to_owned()),
        "via" => tool(record),
        "request" => digest("", &nested(wrapped.unwrap_or(request)), plain),
        "reply" => digest("", &told.into(), plain),
    })
}

/// Without the API's version, which Lambda and CloudFront append.
pub fn bare_action(action: &str) -> &str {
    action.find("20").map_or(action, |at| &action[..at])
}

/// CloudTrail capitalises a field in one call and not in the next.
pub fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut entries = object.entries().iter();
    let found = entries.find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

/// The values in a JSON document such as a policy, which no two programs space alike.
pub fn document(text: &str) -> Option<Value> {
    let is_document = text.trim_start().starts_with(['{', '[']);
    let parsed: Value = is_document.then(|| serde_json::from_str(text).ok())??;
    let mut leaves = Vec::new();
    parsed.each_leaf("", &mut |_, leaf| leaves.push(leaf.clone()));
    Some(leaves.into())
}

fn user(identity: &Value) -> Option<String> {
    let name = match identity["type"].text() {
        // The role, then the session's name, which under SSO is the person.
        "AssumedRole" => Some(identity["arn"].text().split_once(":assumed-role/")?.1),
        "Root" => Some("root"),
        _ => ["userName", "invokedBy", "arn"]
            .iter()
            .find_map(|key| identity[*key].some_text())
            .or(identity["onBehalfOf"]["userId"].some_text()),
    };
    name.map(str::to_owned)
}

fn tool(record: &Value) -> &'static str {
    let agent = record["userAgent"].text().to_lowercase();
    if agent.contains("terraform") || agent.contains("opentofu") {
        TERRAFORM
    } else if agent.contains("console.")
        || agent.trim_start_matches('[').starts_with("mozilla")
        || record["sessionCredentialFromConsole"].is_true()
    {
        "console"
    } else if agent.trim_start_matches('[').starts_with("aws-cli") {
        "CLI"
    } else if agent.ends_with(".amazonaws.com")
        || record["userIdentity"]["invokedBy"].some_text().is_some()
    {
        AWS_ITSELF
    } else {
        "SDK"
    }
}

/// Parameters that were recorded as they were sent, such as `Tag.1.Key`, as a tree.
fn nested(request: &Value) -> Value {
    let mut tree = Value::from(Map::new());
    for (name, value) in request.entries() {
        let mut place = &mut tree;
        for step in name.split('.') {
            place = place.entries_mut().entry(step.to_owned()).or_default();
        }
        *place = value.clone();
    }
    tree
}

fn digest(name: &str, value: &Value, plain: Kept) -> Value {
    let entries = value.entries();
    let lowered = name.to_lowercase();
    let is_wrapper = |key: &String| matches!(key.as_str(), "items" | "member");
    if !entries.is_empty() && entries.keys().all(|key| key.parse::<u32>().is_ok()) {
        return digest(name, &entries.values().collect(), plain);
    }
    if let (1, Some((key, inner))) = (entries.len(), entries.first_key_value())
        && is_wrapper(key)
    {
        return digest(name, inner, plain);
    }
    match value {
        Value::List(keys) if matches!(lowered.as_str(), "tagkeys" | "tagkey") => {
            let entry = |key: &Value| (key.to_string(), Value::Null);
            keys.iter().map(entry).collect::<Map>().into()
        }
        Value::List(items) => items.iter().map(|item| digest(name, item, plain)).collect(),
        Value::Map(_) => fields(value, plain),
        leaf if WITHHELD_BY_AWS.contains(&leaf.text()) => WITHHELD.into(),
        leaf if lowered == "userdata" => secrets::user_data_token(leaf.text()),
        leaf if plain.fields.contains(&lowered.as_str()) || secrets::is_aws_name(leaf.text()) => {
            leaf.clone()
        }
        leaf => match document(leaf.text()) {
            Some(values) => digest("", &values, plain.in_no_field()),
            None => (plain.rest)(leaf),
        },
    }
}

/// `{key: K, value: V}` becomes `{K: V}`, as other services write it.
fn fields(object: &Value, plain: Kept) -> Value {
    let pair = PAIRS
        .iter()
        .find(|(key, _)| field(object, key).some_text().is_some());
    let mut kept = Map::new();
    for (name, inner) in object.entries() {
        let is_of_pair = |(key, value): &(&str, &str)| {
            [key, value].iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        if !pair.is_some_and(is_of_pair) {
            // The keys of a map of tags are the user's, and no fields.
            let is_tags = name.eq_ignore_ascii_case("tags");
            kept.insert(
                name.clone(),
                digest(
                    name,
                    inner,
                    if is_tags { plain.in_no_field() } else { plain },
                ),
            );
        }
    }
    if let Some((key, value)) = pair {
        let value = digest("", field(object, value), plain.in_no_field());
        kept.insert(field(object, key).to_string(), value);
    }
    kept.into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn digested(service: &str, more: Json) -> Option<Value> {
        let mut record: Value = serde_json::from_value(more).unwrap();
        record.set("eventTime", "2026-01-01T00:00:00Z");
        record.set("eventSource", format!("{service}.amazonaws.com"));
        let action = record["eventName"].some_text().unwrap_or("Put").to_owned();
        record.set("eventName", action);
        event(&record)
    }

    #[test]
    fn reads_and_failures_are_no_events() {
        assert!(digested("ec2", json!({})).is_some());
        for more in [
            json!({ "readOnly": true }),
            json!({ "eventName": "DescribeVpcs" }),
            json!({ "errorCode": "Client.DryRunOperation" }),
            json!({ "responseElements": { "_return": false } }),
        ] {
            assert_eq!(digested("ec2", more), None);
        }
    }

    #[test]
    fn no_value_that_could_be_secret_is_kept() {
        let request = json!({
            "name": "canary", "id": "canary", "privateKey": "canary", "port": 987_654_321,
            "tags": [{ "key": "Owner", "value": "canary" }], "policy": r#"{"canary": ["canary"]}"#,
        });
        let more =
            json!({ "requestParameters": request, "responseElements": { "token": "canary" } });
        let kept = serde_json::to_string(&digested("ssm", more)).unwrap();
        assert!(
            !kept.contains("canary") && !kept.contains("987654321"),
            "{kept}"
        );
        assert!(kept.contains("Owner"));
    }

    #[test]
    fn flat_and_nested_parameters_read_alike() {
        let request = |parameters| {
            digested("ec2", json!({ "requestParameters": parameters })).unwrap()["request"].clone()
        };
        let nested = request(json!({ "tag": { "items": [{ "key": "a", "value": "1" }] } }));
        assert_eq!(
            request(json!({ "tag.1.Key": "a", "tag.1.Value": "1" })),
            nested
        );
        assert_eq!(nested["tag"].items()[0]["a"], secrets::token("1"));
    }

    #[test]
    fn each_sort_of_caller_has_a_name() {
        let sso = "AWSReservedSSO_Admin_0123456789abcdef/oncall@example.com";
        let session = format!("arn:aws:sts::123456789012:assumed-role/{sso}");
        for (identity, name) in [
            (json!({ "type": "AssumedRole", "arn": session }), sso),
            (json!({ "type": "IAMUser", "userName": "oncall" }), "oncall"),
            (json!({ "type": "Root" }), "root"),
            (
                json!({ "invokedBy": "ecs.amazonaws.com" }),
                "ecs.amazonaws.com",
            ),
            (
                json!({ "onBehalfOf": { "userId": "5448-4d1c" } }),
                "5448-4d1c",
            ),
            (json!(null), "someone unknown"),
        ] {
            let event = digested("ec2", json!({ "userIdentity": identity })).unwrap();
            assert_eq!(event["user"].text(), name);
        }
    }
}
