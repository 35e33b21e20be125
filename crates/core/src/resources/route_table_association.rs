//! `aws_route_table_association`. Moving a subnet to another table gives its association a new id, so it reads as gone.

use driftscope_model::{Kind, Read};

use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    live,
    replaces: &["subnet_id", "gateway_id"],
    trail: TrailCalls {
        deleted: &["DisassociateRouteTable", "ReplaceRouteTableAssociation"],
        filed_under: &["route_table_id"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("RouteTableDetails:RouteTableId=", "route_table_id"),
    ..ResourceType::plain("aws_route_table_association", Kind::RouteTable)
};

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let table = lookup
        .reader
        .value(Kind::RouteTable, lookup.state()["route_table_id"].text())?;
    let mut associations = table["associations"]
        .items()
        .iter()
        .filter(|association| association["state"].text() != "disassociated");
    Ok(associations
        .find(|association| association["id"].text() == lookup.resource.id())
        .map(Live::of))
}
