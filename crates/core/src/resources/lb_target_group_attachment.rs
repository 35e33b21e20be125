//! `aws_lb_target_group_attachment`, which is found by its group, target and port.

use driftscope_model::{Kind, Read, Value};

use super::claims::{Claim, Claimant};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["target_group_arn", "target_id", "port", "availability_zone"],
    trail: TrailCalls {
        deleted: &["DeregisterTargets"],
        filed_under: &["target_group_arn"],
        named_by: &["target_id"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("TargetGroup:targetGroupArn=", "target_group_arn"),
    claims,
    ..ResourceType::plain("aws_lb_target_group_attachment", Kind::Targets)
};

pub fn key(id: &str, port: Option<i64>) -> String {
    port.filter(|port| *port != 0)
        .map_or_else(|| id.to_owned(), |port| format!("{id}:{port}"))
}

/// `unhealthy.draining` is a registered target that fails its checks.
pub fn is_registered(target: &Value) -> bool {
    target["state"].text() != "draining"
        && !matches!(
            target["reason"].text(),
            "Target.NotRegistered" | "Target.DeregistrationInProgress"
        )
}

pub fn is_healthy(target: &Value) -> bool {
    target["state"].text() == "healthy"
}

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let state = lookup.state();
    let arn = state["target_group_arn"].text();
    // Both are asked before giving up, so that one round fetches them.
    let targets = lookup.reader.list(Kind::Targets, arn);
    let group = lookup.reader.value(Kind::TargetGroup, arn);
    let port = if state["port"].is_blank() {
        &group?["port"]
    } else {
        &state["port"]
    };
    let is_it = |target: &Value| {
        target["id"] == state["target_id"]
            && (target["port"].is_null() || target["port"].same(port))
    };
    Ok(targets?
        .iter()
        .any(|target| is_it(target) && is_registered(target))
        .then(|| Live::of(state)))
}

fn claims(attachment: &Claimant) -> Vec<Claim> {
    let key = key(
        attachment.text("target_id"),
        attachment.attributes["port"].int(),
    );
    vec![Claim::member(
        attachment.text("target_group_arn"),
        "target",
        &key,
    )]
}
