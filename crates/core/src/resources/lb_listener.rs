//! `aws_lb_listener`.

use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::{
    Collection, ConsolePage, Live, Lookup, Member, Members, ResourceType, TrailCalls, actions,
    elb_attributes, lb_listener_rule, respell,
};
use crate::views::Object;

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    synonyms: actions::SYNONYMS,
    defaults: &[
        ("alpn_policy", ""),
        ("certificate_arn", ""),
        ("default_action.fixed_response.message_body", ""),
        ("default_action.redirect.host", "#{host}"),
        ("default_action.redirect.path", "/#{path}"),
        ("default_action.redirect.port", "#{port}"),
        ("default_action.redirect.protocol", "#{protocol}"),
        ("default_action.redirect.query", "#{query}"),
        (
            "mutual_authentication.ignore_client_certificate_expiry",
            "false",
        ),
    ],
    replaces: &["load_balancer_arn"],
    collections: &[Collection {
        name: "rule",
        inline: None,
        live: rules,
    }],
    trail: TrailCalls {
        deleted: &["DeleteListener"],
        changed: &["ModifyListener", "ModifyListenerAttributes"],
        by_attribute: &[("rule", &["CreateRule"])],
        members_named_by: &["priority"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("ELBListenerV2:listenerArn=", "id"),
    ..ResourceType::plain("aws_lb_listener", Kind::Listeners)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let arn = lookup.resource.id();
    let Some(listener) = lookup.child(Kind::Listeners, "load_balancer_arn")? else {
        return Ok(None);
    };
    let mut live = Live::of(listener).with_tags(lookup, Kind::BalancerTags, arn);
    live.set(
        "default_action",
        actions::complete(listener, "default_action"),
    );
    // Providers before 5.73 have no listener attributes.
    if lookup
        .state()
        .entries()
        .contains_key("tcp_idle_timeout_seconds")
        && !matches!(listener["protocol"].text(), "UDP" | "TLS")
    {
        let attributes = live.part(lookup.reader.value(Kind::ListenerAttributes, arn));
        for (key, value) in attributes.into_iter().flat_map(Value::entries) {
            live.set(&key.replace('.', "_"), elb_attributes::typed(value));
        }
    }
    Ok(Some(live))
}

fn normalise(listener: &mut Value, _: &Resource) {
    respell(listener, &["protocol"], str::to_uppercase);
    listener.update("default_action", actions::normalise);
    listener.update("alpn_policy", |policy| {
        if policy.text() == "None" {
            "".into()
        } else {
            policy.clone()
        }
    });
    listener.update("mutual_authentication", |mutual| {
        if mutual.block()["mode"].text() == "off" {
            Vec::new().into()
        } else {
            mutual.clone()
        }
    });
}

fn rules(lookup: &Lookup) -> Read<Members> {
    if !lookup.resource.id().contains(":listener/app/") {
        return Ok(Members::default());
    }
    let member = |rule: &Value| {
        let text = format!(
            "priority {}: {} → {}",
            rule["priority"],
            lb_listener_rule::conditions(&rule["condition"]),
            actions::describe(&rule["action"])
        );
        (
            rule["id"].to_string(),
            Member {
                text,
                alias: rule["priority"].scalar(),
                data: rule.clone(),
            },
        )
    };
    Ok(lookup
        .reader
        .list(Kind::ListenerRules, lookup.resource.id())?
        .iter()
        .filter(|rule| !Object(rule).is_default())
        .map(member)
        .collect())
}
