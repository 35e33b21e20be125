//! Types that have no ARN. A stack of only these does not say which account it lives in.

use driftscope_model::Kind;
use driftscope_terraform::Resource;

/// Each with the attributes that name what it hangs on.
const WITHOUT_ARN: &[(&str, &[(&str, Kind)])] = &[
    (
        "aws_eip",
        &[
            ("instance", Kind::Instance),
            ("network_interface", Kind::Interface),
        ],
    ),
    ("aws_eip_association", &[("allocation_id", Kind::ElasticIp)]),
    (
        "aws_lb_target_group_attachment",
        &[("target_group_arn", Kind::TargetGroup)],
    ),
    ("aws_nat_gateway", &[("subnet_id", Kind::Subnet)]),
    (
        "aws_network_interface_sg_attachment",
        &[
            ("network_interface_id", Kind::Interface),
            ("security_group_id", Kind::Group),
        ],
    ),
    ("aws_route", &[("route_table_id", Kind::RouteTable)]),
    (
        "aws_route_table_association",
        &[
            ("route_table_id", Kind::RouteTable),
            ("subnet_id", Kind::Subnet),
        ],
    ),
    (
        "aws_security_group_rule",
        &[
            ("security_group_id", Kind::Rules),
            ("security_group_id", Kind::Group),
        ],
    ),
    (
        "aws_volume_attachment",
        &[("volume_id", Kind::Volume), ("instance_id", Kind::Instance)],
    ),
];

/// The objects whose presence shows that the account is the resource's. `None` for a type that has an ARN.
pub fn anchors(resource: &Resource) -> Option<Vec<(Kind, &str)>> {
    let (_, attributes) = WITHOUT_ARN
        .iter()
        .find(|(name, _)| *name == resource.type_name())?;
    let anchor = |(name, kind): &(&str, Kind)| Some((*kind, resource.state()[*name].some_text()?));
    Some(attributes.iter().filter_map(anchor).collect())
}
