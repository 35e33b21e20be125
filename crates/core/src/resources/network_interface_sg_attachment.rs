//! `aws_network_interface_sg_attachment`.

use driftscope_model::{Kind, Read};

use super::{Live, Lookup, ResourceType};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["network_interface_id", "security_group_id"],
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
