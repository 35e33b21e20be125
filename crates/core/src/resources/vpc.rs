//! `aws_vpc`.

use driftscope_model::{Kind, Read, Value};

use super::claims::{Claim, Claimant, Companion};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    computed: &["dhcp_options_id", "ipv6_association_id"],
    mirrors: &["ipv6_cidr_block_network_border_group"],
    defaults: &[
        ("assign_generated_ipv6_cidr_block", "false"),
        ("enable_dns_support", "true"),
        ("instance_tenancy", "default"),
    ],
    replaces: &["cidr_block"],
    replaces_if: |edit| edit.path == ["instance_tenancy"] && edit.wanted.text() != "default",
    trail: TrailCalls {
        deleted: &["DeleteVpc"],
        changed: &["ModifyVpcAttribute"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("VpcDetails:VpcId=", "id"),
    companions: &[Companion {
        names: &["aws_vpc_ipv6_cidr_block_association"],
        claims: association_claims,
    }],
    ..ResourceType::plain("aws_vpc", Kind::Vpc)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let Some(vpc) = lookup.object()? else {
        return Ok(None);
    };
    let mut live = Live::of(vpc);
    for name in [
        "enable_dns_support",
        "enable_dns_hostnames",
        "enable_network_address_usage_metrics",
    ] {
        // Old providers do not know them all.
        if lookup.state().entries().contains_key(name)
            && let Some(flag) = live.part(lookup.reader.value(
                Kind::VpcAttribute,
                &format!("{}/{name}", lookup.resource.id()),
            ))
        {
            live.set(name, flag);
        }
    }
    let blocks = vpc["ipv6_blocks"].items();
    let block = blocks
        .iter()
        .find(|block| block["id"] == lookup.state()["ipv6_association_id"])
        .or(blocks.first())
        .unwrap_or(&Value::Null);
    live.set("ipv6_association_id", block["id"].text());
    live.set("ipv6_cidr_block", block["cidr_block"].text());
    live.set(
        "ipv6_cidr_block_network_border_group",
        block["border_group"].text(),
    );
    live.set(
        "assign_generated_ipv6_cidr_block",
        block["pool"].text() == "Amazon",
    );
    Ok(Some(live))
}

fn association_claims(association: &Claimant) -> Vec<Claim> {
    let vpc = association.text("vpc_id");
    vec![
        Claim::whole(vpc, "ipv6_cidr_block"),
        Claim::whole(vpc, "assign_generated_ipv6_cidr_block"),
    ]
}
