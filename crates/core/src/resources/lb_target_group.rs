//! `aws_lb_target_group`.

use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::lb_target_group_attachment::{is_registered, key};
use super::{Collection, Live, Lookup, Member, Members, ResourceType, elb_attributes, respell};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    defaults: &[
        ("deregistration_delay", "300"),
        ("slow_start", "0"),
        ("proxy_protocol_v2", "false"),
        ("lambda_multi_value_headers_enabled", "false"),
    ],
    replaces: &[
        "name",
        "name_prefix",
        "port",
        "protocol",
        "protocol_version",
        "vpc_id",
        "target_type",
        "ip_address_type",
    ],
    collections: &[Collection {
        name: "target",
        inline: None,
        live: targets,
    }],
    ..ResourceType::plain("aws_lb_target_group", Kind::TargetGroup)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let (arn, Some(group)) = (lookup.resource.id(), lookup.object()?) else {
        return Ok(None);
    };
    let mut live = Live::of(group).with_tags(lookup, Kind::BalancerTags, arn);
    if let Some(attributes) = live.part(lookup.reader.value(Kind::TargetGroupAttributes, arn)) {
        elb_attributes::add(
            &mut live,
            Kind::TargetGroupAttributes,
            group["target_type"].text(),
            attributes,
        );
    }
    Ok(Some(live))
}

fn normalise(group: &mut Value, resource: &Resource) {
    respell(group, &["protocol", "protocol_version"], str::to_uppercase);
    let protocol = resource.state()["protocol"].text();
    let mut unused = Vec::new();
    if !protocol.starts_with("HTTP") {
        unused.push("protocol_version");
        // A cookie setting that is switched off is accepted, and ignored, where there are no cookies.
        group.update("stickiness", |sticky| {
            if sticky.block()["enabled"].boolean() == Some(false) {
                Vec::new().into()
            } else {
                sticky.clone()
            }
        });
    }
    unused.extend((protocol != "GENEVE").then_some("target_failover"));
    unused.extend((!matches!(protocol, "TCP" | "TLS")).then_some("target_health_state"));
    unused.into_iter().for_each(|name| drop(group.remove(name)));
    group.update("health_check", |checks| {
        let mut check = checks.block().clone();
        respell(&mut check, &["protocol"], str::to_uppercase);
        if check.is_null() {
            checks.clone()
        } else {
            vec![check].into()
        }
    });
}

fn targets(lookup: &Lookup) -> Read<Members> {
    let member = |target: &Value| {
        let (id, port) = (target["id"].text(), target["port"].int());
        let alias = (port == lookup.state()["port"].int()).then(|| key(id, None));
        (
            key(id, port),
            Member {
                text: key(id, port),
                alias,
                data: target.clone(),
            },
        )
    };
    Ok(lookup
        .reader
        .list(Kind::Targets, lookup.resource.id())?
        .iter()
        .filter(|target| is_registered(target))
        .map(member)
        .collect())
}
