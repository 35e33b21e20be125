//! `aws_network_interface`.

use driftscope_model::{Kind, Read, Value, object};

use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    computed: &["private_dns_name"],
    mirrors: &["attachment", "private_ip_list", "ipv6_address_list"],
    defaults: &[("source_dest_check", "true"), ("description", "")],
    replaces: &["subnet_id", "interface_type"],
    group_argument: Some("security_groups"),
    trail: TrailCalls {
        deleted: &["DeleteNetworkInterface"],
        changed: &[
            "ModifyNetworkInterfaceAttribute",
            "AssignPrivateIpAddresses",
            "UnassignPrivateIpAddresses",
        ],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::ec2("NetworkInterface:networkInterfaceId=", "id"),
    ..ResourceType::plain("aws_network_interface", Kind::Interface)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    Ok(lookup.object()?.map(|interface| {
        let mut live = Live::of(interface);
        let attachment = |instance| object! { "instance" => instance, "device_index" => &interface["device_index"] };
        live.set("attachment", interface["instance_id"].some_text().into_iter().map(attachment).collect::<Value>());
        live
    }))
}
