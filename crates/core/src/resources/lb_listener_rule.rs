//! `aws_lb_listener_rule`.

use driftscope_model::{Kind, Map, Read, Value};
use driftscope_terraform::Resource;

use super::claims::{Claim, Claimant};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls, actions, key_by, whole_block};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    synonyms: actions::SYNONYMS,
    defaults: &[
        ("action.authenticate_cognito.scope", "openid"),
        (
            "action.authenticate_cognito.session_cookie_name",
            "AWSELBAuthSessionCookie",
        ),
        ("action.authenticate_cognito.session_timeout", "604800"),
        ("action.authenticate_oidc.scope", "openid"),
        (
            "action.authenticate_oidc.session_cookie_name",
            "AWSELBAuthSessionCookie",
        ),
        ("action.authenticate_oidc.session_timeout", "604800"),
        ("action.fixed_response.message_body", ""),
        ("action.redirect.host", "#{host}"),
        ("action.redirect.path", "/#{path}"),
        ("action.redirect.port", "#{port}"),
        ("action.redirect.protocol", "#{protocol}"),
        ("action.redirect.query", "#{query}"),
        ("transform", ""),
    ],
    replaces: &["listener_arn"],
    trail: TrailCalls {
        deleted: &["DeleteRule"],
        changed: &["ModifyRule", "SetRulePriorities"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("ELBListenerV2:listenerArn=", "listener_arn"),
    claims,
    ..ResourceType::plain("aws_lb_listener_rule", Kind::ListenerRules)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    Ok(lookup
        .child(Kind::ListenerRules, "listener_arn")?
        .map(|rule| {
            let mut live =
                Live::of(rule).with_tags(lookup, Kind::BalancerTags, lookup.resource.id());
            live.set("action", actions::complete(rule, "action"));
            live
        }))
}

fn normalise(rule: &mut Value, _: &Resource) {
    rule.update("action", actions::normalise);
    rule.update("condition", conditions);
    key_by(rule, "transform", "type", whole_block);
}

/// Conditions have no order, so they become a map from what is matched to the values that match.
pub(super) fn conditions(blocks: &Value) -> Value {
    if blocks.has_unknown() {
        return Value::unknown("");
    }
    let mut matched = Map::new();
    let mut add = |name: String, values: &[Value]| {
        if !values.is_empty() {
            let slot = matched.entry(name).or_default();
            *slot = slot.items().iter().chain(values).collect();
        }
    };
    for condition in blocks.blocks() {
        // Providers before 3 also have `field` and `values`.
        if let Some(field) = condition["field"]
            .some_text()
            .map(|field| field.replace('-', "_"))
            .filter(|field| condition[field.as_str()].is_blank())
        {
            add(field, condition["values"].items());
        }
        for (field, settings) in condition
            .entries()
            .iter()
            .flat_map(|(field, blocks)| blocks.blocks().iter().map(move |block| (field, block)))
        {
            let name = settings["http_header_name"]
                .some_text()
                .map_or_else(|| field.clone(), |header| format!("{field} {header}"));
            if field == "query_string" {
                add(
                    name,
                    &[format!("{}={}", settings["key"].text(), settings["value"]).into()],
                );
            } else {
                add(format!("{name} regex"), settings["regex_values"].items());
                add(name, settings["values"].items());
            }
        }
    }
    matched.into()
}

fn claims(rule: &Claimant) -> Vec<Claim> {
    // One that is about to be imported has no id yet.
    let key = if rule.resource.stored.is_none() && rule.resource.handed_over {
        rule.attributes["priority"].to_string()
    } else {
        rule.text("id").to_owned()
    };
    vec![Claim::member(rule.text("listener_arn"), "rule", &key)]
}
