//! `aws_vpc_security_group_ingress_rule` and its egress twin.

use driftscope_model::Kind;

use super::{Live, ResourceType, TrailCalls, security_group, security_group_rule};

pub const INGRESS: ResourceType = ResourceType {
    live: |lookup| {
        Ok(lookup
            .child(Kind::Rules, "security_group_id")?
            .map(Live::of))
    },
    normalise: security_group_rule::normalise,
    defaults: &[("*", "")],
    replaces: &["security_group_id"],
    trail: security_group_rule::TYPE.trail,
    console: security_group_rule::TYPE.console,
    claims: security_group_rule::TYPE.claims,
    ..ResourceType::plain("aws_vpc_security_group_ingress_rule", Kind::Rules)
};

pub const EGRESS: ResourceType = ResourceType {
    name: "aws_vpc_security_group_egress_rule",
    trail: TrailCalls {
        changed: security_group::EGRESS_ACTIONS,
        ..INGRESS.trail
    },
    ..INGRESS
};
