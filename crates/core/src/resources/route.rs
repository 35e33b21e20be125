//! `aws_route`, which is found by its table and destination.

use driftscope_model::network::canonical_range;
use driftscope_model::{Kind, Read, Value};

use super::claims::{Claim, Claimant};
use super::{ConsolePage, Live, Lookup, ResourceType, TrailCalls, respell};

pub const TYPE: ResourceType = ResourceType {
    live,
    normalise: |route, _| {
        respell(
            route,
            &["destination_cidr_block", "destination_ipv6_cidr_block"],
            canonical_range,
        )
    },
    computed: &["origin", "state", "instance_owner_id"],
    mirrors: &["instance_id"],
    defaults: &[("*", "")],
    replaces: &[
        "route_table_id",
        "destination_cidr_block",
        "destination_ipv6_cidr_block",
        "destination_prefix_list_id",
    ],
    trail: TrailCalls {
        deleted: &["DeleteRoute"],
        changed: &["CreateRoute", "ReplaceRoute", "DeleteRoute"],
        filed_under: &["route_table_id"],
        named_by: &["destination_cidr_block"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("RouteTableDetails:RouteTableId=", "route_table_id"),
    claims,
    ..ResourceType::plain("aws_route", Kind::RouteTable)
};

/// A route to an instance carries its interface too, so the interface comes first.
pub const TARGETS: [&str; 11] = [
    "gateway_id",
    "nat_gateway_id",
    "network_interface_id",
    "transit_gateway_id",
    "vpc_peering_connection_id",
    "vpc_endpoint_id",
    "egress_only_gateway_id",
    "carrier_gateway_id",
    "local_gateway_id",
    "core_network_arn",
    "instance_id",
];

/// Of a live route, an `aws_route` or an inline `route`.
pub fn destination(route: &Value) -> String {
    let names = [
        "destination_cidr_block",
        "destination_ipv6_cidr_block",
        "destination_prefix_list_id",
        "cidr_block",
        "ipv6_cidr_block",
    ];
    names
        .iter()
        .find_map(|name| route[*name].some_text())
        .map(canonical_range)
        .unwrap_or_default()
}

pub fn target(route: &Value) -> &Value {
    TARGETS
        .iter()
        .map(|name| &route[*name])
        .find(|target| !target.is_blank())
        .unwrap_or(&Value::Null)
}

pub fn in_table<'a>(table: &'a Value, wanted: &str) -> Option<&'a Value> {
    table["routes"].items().iter().find(|route| {
        destination(route) == wanted && route["origin"].text() != "EnableVgwRoutePropagation"
    })
}

fn live(lookup: &Lookup) -> Read<Option<Live>> {
    let table = lookup
        .reader
        .value(Kind::RouteTable, lookup.state()["route_table_id"].text())?;
    Ok(in_table(table, &destination(lookup.state())).map(|route| {
        let mut live = Live::of(route);
        live.set("route_table_id", &table["id"]);
        live
    }))
}

fn claims(route: &Claimant) -> Vec<Claim> {
    let destination = destination(route.attributes);
    vec![Claim::member(
        route.text("route_table_id"),
        "route",
        &destination,
    )]
}
