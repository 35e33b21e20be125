//! `aws_route_table`.

use driftscope_model::{Kind, Read, Value};

use super::claims::{Claim, Claimant, Companion};
use super::route::{destination, target};
use super::{Collection, ConsolePage, Lookup, Member, Members, ResourceType, TrailCalls};

pub const TYPE: ResourceType = ResourceType {
    replaces: &["vpc_id"],
    collections: &[Collection {
        name: "route",
        inline: Some(inline),
        live,
    }],
    trail: TrailCalls {
        deleted: &["DeleteRouteTable"],
        changed: &["CreateRoute", "ReplaceRoute", "DeleteRoute"],
        members_named_by: &["destination_cidr_block", "cidr_block"],
        ..TrailCalls::NONE
    },
    console: |_| ConsolePage::vpc("RouteTableDetails:RouteTableId=", "id"),
    companions: &[Companion {
        names: &["aws_vpn_gateway_route_propagation"],
        claims: propagation_claims,
    }],
    ..ResourceType::plain("aws_route_table", Kind::RouteTable)
};

pub const DEFAULT: ResourceType = ResourceType {
    name: "aws_default_route_table",
    companions: &[],
    ..TYPE
};

fn member(route: &Value, lookup: &Lookup) -> (String, Member) {
    // Old providers take an instance, for which AWS reports its interface as well.
    let names_instances = lookup.resource.arguments()["route"]
        .blocks()
        .iter()
        .any(|wanted| !wanted["instance_id"].is_blank());
    let via = route["instance_id"]
        .some_text()
        .filter(|_| names_instances)
        .unwrap_or(target(route).text());
    (
        destination(route),
        Member {
            text: format!("{} via {via}", destination(route)),
            alias: None,
            data: route.clone(),
        },
    )
}

fn inline(routes: &Value, lookup: &Lookup) -> Members {
    let known = routes.blocks().iter().filter(|route| {
        !destination(route).is_empty() && !matches!(target(route).text(), "" | "local")
    });
    let partial = routes.is_unknown()
        || routes
            .blocks()
            .iter()
            .any(|route| destination(route).is_empty() || target(route).text().is_empty());
    Members {
        partial,
        ..known.map(|route| member(route, lookup)).collect()
    }
}

/// Leaves out the routes that AWS or another service keeps.
fn live(lookup: &Lookup) -> Read<Members> {
    let table = lookup
        .reader
        .value(Kind::RouteTable, lookup.resource.id())?;
    let is_kept_by_aws = |route: &Value| {
        matches!(route["gateway_id"].text(), "local" | "VpcLattice")
            || matches!(
                route["origin"].text(),
                "EnableVgwRoutePropagation" | "Advertisement"
            )
            || !route["destination_prefix_list_id"].is_blank()
                && !route["vpc_endpoint_id"].is_blank()
            || !route["instance_owner_id"].is_blank()
                && !table["owner_id"].is_blank()
                && route["instance_owner_id"] != table["owner_id"]
    };
    Ok(table["routes"]
        .items()
        .iter()
        .filter(|route| !is_kept_by_aws(route))
        .map(|route| member(route, lookup))
        .collect())
}

fn propagation_claims(propagation: &Claimant) -> Vec<Claim> {
    let gateway = propagation.text("vpn_gateway_id");
    vec![Claim::member(
        propagation.text("route_table_id"),
        "propagating_vgws",
        gateway,
    )]
}
