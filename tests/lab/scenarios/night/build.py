"""A shop after a night with three faults. There is no plan, as there is none at 3 a.m."""


def build(lab):
    lab.configure("config")
    lab.apply()

    def id_of(address):
        return lab.attributes(address)["id"]

    # Web loses the cache, and a hotfix lets one of its two subnets back in.
    cache = id_of("aws_security_group.cache")
    lab.console("ec2", "cleanup-job").revoke_security_group_ingress(
        GroupId=cache, SecurityGroupRuleIds=[id_of("aws_vpc_security_group_ingress_rule.cache_from_web")]
    )
    lab.console("ec2", "oncall").authorize_security_group_ingress(
        GroupId=cache,
        IpPermissions=[{"IpProtocol": "tcp", "FromPort": 6379, "ToPort": 6379, "IpRanges": [{"CidrIp": "10.0.10.0/24"}]}],
    )

    # A deny goes in before the rule that lets the database be reached.
    lab.console("ec2", "netops").create_network_acl_entry(
        NetworkAclId=id_of("aws_network_acl.data"),
        RuleNumber=90,
        Egress=False,
        RuleAction="deny",
        Protocol="6",
        CidrBlock="10.0.0.0/16",
        PortRange={"From": 5432, "To": 5432},
    )

    # The API's only target does not serve the new path of its health check.
    lab.console("elbv2", "release").modify_target_group(TargetGroupArn=id_of("aws_lb_target_group.api"), HealthCheckPath="/ready")

    # A change that was put back, which only the timeline shows.
    for seconds in ("300", "60"):
        lab.console("elbv2", "oncall").modify_load_balancer_attributes(
            LoadBalancerArn=id_of("aws_lb.shop"), Attributes=[{"Key": "idle_timeout.timeout_seconds", "Value": seconds}]
        )
