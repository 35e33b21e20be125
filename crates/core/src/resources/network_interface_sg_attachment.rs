//! `aws_network_interface_sg_attachment`.

use driftscope_model::{Kind, Read};

use super::claims::{Claim, Claimant};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["network_interface_id", "security_group_id"],
    trail: TrailCalls {
        deleted: &["ModifyNetworkInterfaceAttribute"],
        filed_under: &["network_interface_id"],
        named_by: &["security_group_id"],
        ..TrailCalls::NONE
    },
    console: |_| {
        ConsolePage::ec2(
            "NetworkInterface:networkInterfaceId=",
            "network_interface_id",
        )
    },
    claims,
    ..ResourceType::plain("aws_network_interface_sg_attachment", Kind::Interface)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let state = lookup.state();
    let interface = lookup
        .reader
        .value(Kind::Interface, state["network_interface_id"].text())?;
    Ok(interface["security_groups"]
        .has(state["security_group_id"].text())
        .then(|| Live::of(state)))
}

/// The group shows on the interface, and on the instance whose primary interface that is.
fn claims(attachment: &Claimant) -> Vec<Claim> {
    let interface = attachment.text("network_interface_id");
    let group = attachment.text("security_group_id");
    vec![
        Claim::member(interface, "security_groups", group),
        Claim::member(interface, "vpc_security_group_ids", group),
    ]
}
