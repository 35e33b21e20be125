//! `aws_lb`.

use driftscope_model::{Kind, Read, Value, object};
use driftscope_terraform::Resource;

use super::claims::{Claim, Claimant};
use super::{
    ConsolePage, Live, Lookup, ResourceType, TrailCalls, eip, elb_attributes, key_by, whole_block,
};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    computed: &["dns_name", "zone_id", "vpc_id"],
    mirrors: &["subnet_mapping"],
    defaults: &[
        ("client_keep_alive", "3600"),
        ("desync_mitigation_mode", "defensive"),
        ("drop_invalid_header_fields", "false"),
        ("enable_cross_zone_load_balancing", "false"),
        ("enable_deletion_protection", "false"),
        ("enable_http2", "true"),
        ("enable_tls_version_and_cipher_suite_headers", "false"),
        ("enable_waf_fail_open", "false"),
        ("enable_xff_client_port", "false"),
        ("enable_zonal_shift", "false"),
        ("idle_timeout", "60"),
        ("preserve_host_header", "false"),
        ("xff_header_processing_mode", "append"),
    ],
    replaces: &["name", "name_prefix", "internal", "load_balancer_type"],
    group_argument: Some("security_groups"),
    trail: TrailCalls {
        deleted: &["DeleteLoadBalancer"],
        changed: &["ModifyLoadBalancerAttributes", "SetIpAddressType"],
        by_attribute: &[
            ("security_groups", &["SetSecurityGroups"]),
            ("subnets", &["SetSubnets"]),
            ("subnet_mapping", &["SetSubnets"]),
        ],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("LoadBalancer:loadBalancerArn=", "id"),
    claims,
    ..ResourceType::plain("aws_lb", Kind::Balancer)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let arn = lookup.resource.id();
    let Some(balancer) = lookup.object()? else {
        return Ok(None);
    };
    let mut live = Live::of(balancer).with_tags(lookup, Kind::BalancerTags, arn);
    if let Some(attributes) = live.part(lookup.reader.value(Kind::BalancerAttributes, arn)) {
        elb_attributes::add(
            &mut live,
            Kind::BalancerAttributes,
            balancer["load_balancer_type"].text(),
            attributes,
        );
    }
    Ok(Some(live))
}

fn normalise(balancer: &mut Value, _: &Resource) {
    key_by(balancer, "subnet_mapping", "subnet_id", whole_block);
    // Where logs would go does not matter while they are off.
    for logs in ["access_logs", "connection_logs", "health_check_logs"] {
        balancer.update(logs, |block| {
            if block.block()["enabled"].is_blank() {
                whole_block(&object! { "enabled" => false })
            } else {
                block.clone()
            }
        });
    }
}

fn claims(balancer: &Claimant) -> Vec<Claim> {
    let mappings = balancer.attributes["subnet_mapping"].blocks();
    mappings
        .iter()
        .flat_map(|mapping| eip::claims_of_user(mapping["allocation_id"].text()))
        .collect()
}
