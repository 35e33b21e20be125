//! `aws_eip_association`. Moving the address gives its association a new id.

use driftscope_model::{Kind, Read, object};

use super::{Live, Lookup, ResourceType, TrailCalls, eip};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &[
        "allocation_id",
        "instance_id",
        "network_interface_id",
        "private_ip_address",
        "public_ip",
    ],
    trail: TrailCalls {
        deleted: &["DisassociateAddress", "AssociateAddress"],
        ..TrailCalls::NONE
    },
    claims: |association| eip::claims_of_user(association.text("allocation_id")),
    ..ResourceType::plain("aws_eip_association", Kind::ElasticIp)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let address = lookup
        .reader
        .get(Kind::ElasticIp, lookup.state()["allocation_id"].text())?;
    Ok(address
        .filter(|address| address["association_id"].text() == lookup.resource.id())
        .map(|address| {
            Live::of(&object! {
                "allocation_id" => &address["id"],
                "instance_id" => &address["instance"],
                "network_interface_id" => &address["network_interface"],
                "private_ip_address" => &address["private_ip"],
                "public_ip" => &address["public_ip"],
            })
        }))
}
