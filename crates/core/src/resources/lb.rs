//! `aws_lb`.

use driftscope_model::{Kind, Read, Value, object};
use driftscope_terraform::Resource;

use super::{
    ConsolePage, Edit, Live, Lookup, ResourceType, TrailCalls, eip, elb_attributes, key_by,
    whole_block,
};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise,
    computed: &["dns_name", "zone_id", "vpc_id"],
    mirrors: &["subnet_mapping"],
    defaults: &[
        ("access_logs.prefix", ""),
        ("client_keep_alive", "3600"),
        ("connection_logs.prefix", ""),
        ("customer_owned_ipv4_pool", ""),
        ("desync_mitigation_mode", "defensive"),
        ("dns_record_client_routing_policy", "any_availability_zone"),
        ("drop_invalid_header_fields", "false"),
        ("enable_cross_zone_load_balancing", "false"),
        ("enable_deletion_protection", "false"),
        ("enable_http2", "true"),
        ("enable_tls_version_and_cipher_suite_headers", "false"),
        ("enable_waf_fail_open", "false"),
        ("enable_xff_client_port", "false"),
        ("enable_zonal_shift", "false"),
        ("health_check_logs.prefix", ""),
        ("idle_timeout", "60"),
        ("load_balancer_type", "application"),
        ("preserve_host_header", "false"),
        ("xff_header_processing_mode", "append"),
    ],
    replaces: &[
        "name",
        "name_prefix",
        "internal",
        "load_balancer_type",
        "customer_owned_ipv4_pool",
    ],
    replaces_if,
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
    claims: eip::claims_within,
    ..ResourceType::plain("aws_lb", Kind::Balancer)
};

fn replaces_if(edit: &Edit) -> bool {
    let (present, wanted) = (edit.present, edit.wanted);
    let mappings = edit.object["subnet_mapping"].blocks();
    let asked = &edit.resource.arguments()["subnet_mapping"];
    let kept = || kept_mappings(mappings, asked.blocks());
    match (edit.object["load_balancer_type"].text(), edit.path[0]) {
        (_, "subnet_mapping") if asked.has_unknown() => false,
        ("application", "subnet_mapping") => kept() < mappings.len().min(asked.blocks().len()),
        ("network", "subnet_mapping") => kept() < mappings.len(),
        ("network", "subnets") => wanted.items().len() <= present.items().len(),
        ("network", "security_groups") => present.is_blank() || wanted.is_blank(),
        ("network", "secondary_ips_auto_assigned_per_subnet") => wanted.int() < present.int(),
        _ => false,
    }
}

/// How many of the mappings stay just as they are.
fn kept_mappings(present: &[Value], wanted: &[Value]) -> usize {
    let fields = [
        "subnet_id",
        "allocation_id",
        "private_ipv4_address",
        "ipv6_address",
    ];
    let is_like = |a: &Value, b: &Value| fields.iter().all(|field| a[*field].same(&b[*field]));
    let stays = |mapping: &&Value| wanted.iter().any(|other| is_like(mapping, other));
    present.iter().filter(stays).count()
}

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
