//! `aws_lb_target_group`.

use driftscope_model::{Kind, Read, Value};
use driftscope_terraform::Resource;

use super::claims::{Claim, Claimant, Companion};
use super::lb_target_group_attachment::{is_registered, key};
use super::{
    Collection, ConsolePage, Live, Lookup, Member, Members, ResourceType, TrailCalls,
    elb_attributes, respell,
};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    defaults: &[
        ("deregistration_delay", "300"),
        ("slow_start", "0"),
        ("proxy_protocol_v2", "false"),
        ("lambda_multi_value_headers_enabled", "false"),
        ("target_type", "instance"),
        ("health_check.enabled", "true"),
        ("health_check.healthy_threshold", "3"),
        ("health_check.interval", "30"),
        ("health_check.port", "traffic-port"),
        ("health_check.protocol", "HTTP"),
        ("health_check.unhealthy_threshold", "3"),
        ("stickiness.cookie_duration", "86400"),
        ("stickiness.enabled", "true"),
        (
            "target_group_health.dns_failover.minimum_healthy_targets_count",
            "1",
        ),
        (
            "target_group_health.dns_failover.minimum_healthy_targets_percentage",
            "off",
        ),
        (
            "target_group_health.unhealthy_state_routing.minimum_healthy_targets_count",
            "1",
        ),
        (
            "target_group_health.unhealthy_state_routing.minimum_healthy_targets_percentage",
            "off",
        ),
        ("target_health_state.unhealthy_draining_interval", "0"),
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
    trail: TrailCalls {
        deleted: &["DeleteTargetGroup"],
        changed: &["ModifyTargetGroupAttributes"],
        by_attribute: &[
            ("target", &["RegisterTargets"]),
            ("health_check", &["ModifyTargetGroup"]),
        ],
        members_named_by: &["id"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("TargetGroup:targetGroupArn=", "id"),
    companions: &[Companion {
        names: &[
            "aws_autoscaling_attachment",
            "aws_autoscaling_traffic_source_attachment",
            "aws_autoscaling_group",
            "aws_ecs_service",
            "aws_ecs_task_set",
            "aws_spot_fleet_request",
        ],
        claims: controller_claims,
    }],
    ..ResourceType::plain("aws_lb_target_group", Kind::TargetGroup)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let arn = lookup.resource.id();
    let Some(group) = lookup.object()? else {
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
    if !protocol.starts_with("HTTP") {
        group.remove("protocol_version");
        // A cookie setting that is switched off is accepted, and ignored, where there are no cookies.
        group.update("stickiness", |sticky| {
            if sticky.block()["enabled"].boolean() == Some(false) {
                Vec::new().into()
            } else {
                sticky.clone()
            }
        });
    }
    if protocol != "GENEVE" {
        group.remove("target_failover");
    }
    if !matches!(protocol, "TCP" | "TLS") {
        group.remove("target_health_state");
    }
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

/// These register targets themselves. Each has had several arguments for its target groups, so all are searched.
fn controller_claims(controller: &Claimant) -> Vec<Claim> {
    let mut claims = Vec::new();
    controller.attributes.each_leaf("", &mut |_, leaf| {
        if leaf.text().contains(":targetgroup/") {
            claims.push(Claim::whole(leaf.text(), "target"));
        }
    });
    claims
}
