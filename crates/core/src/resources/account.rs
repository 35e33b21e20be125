//! Resources whose state has no ARN, or one with no account in it. A stack of only these does not say which account it lives in.

use driftscope_model::Kind;
use driftscope_terraform::Resource;

const GROUP: &[(&str, Kind)] = &[
    ("security_group_id", Kind::Rules),
    ("security_group_id", Kind::Group),
];
/// For any other type. The provider makes up most of EC2's ARNs, and `skip_requesting_account_id` leaves them blank.
const NETWORK: &[(&str, Kind)] = &[("vpc_id", Kind::Vpc), ("subnet_id", Kind::Subnet)];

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
    ("aws_security_group_rule", GROUP),
    ("aws_vpc_security_group_egress_rule", GROUP),
    ("aws_vpc_security_group_ingress_rule", GROUP),
    (
        "aws_volume_attachment",
        &[("volume_id", Kind::Volume), ("instance_id", Kind::Instance)],
    ),
];

/// The objects whose presence shows that the account is the resource's. `None` where an ARN tells.
pub fn anchors(resource: &Resource) -> Option<Vec<(Kind, &str)>> {
    let listed = WITHOUT_ARN
        .iter()
        .find(|(name, _)| *name == resource.type_name());
    let is_blank = resource.account.is_none() && resource.state().entries().contains_key("arn");
    let attributes = listed
        .map(|(_, own)| *own)
        .or(is_blank.then_some(NETWORK))?;
    let anchor = |(name, kind): &(&str, Kind)| Some((*kind, resource.state()[*name].some_text()?));
    Some(attributes.iter().filter_map(anchor).collect())
}
