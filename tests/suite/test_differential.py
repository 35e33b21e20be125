"""Seeded random changes to every type with a reader: `audit --deep` must agree with Terraform's own refresh."""

import json
import random

import pytest

WEB, API = 'module.service["web"]', 'module.service["api.v1"]'

# Terraform repeats a standalone resource's object inside its parent, and driftscope reports it once, on its owner.
ECHOES = {
    "aws_security_group": {"ingress", "egress"},
    "aws_route_table": {"route"},
    "aws_instance": {"ebs_block_device", "security_groups", "volume_tags"},
}
DRIFT = {"changed-in-aws", "conflict", "stale-state", "deleted-in-aws", "undoes-controller", "pending-maintenance"}


def changes(lab, chance):
    """Address -> the ways to change it in the console."""
    state, pick = lab.state(), chance.choice
    ec2, elb, cache = lab.client("ec2"), lab.client("elbv2"), lab.client("elasticache")
    ids = {address: attributes["id"] for address, attributes in state.items()}
    word = f"w{chance.randrange(1000)}"
    tags = [{"Key": pick(["Owner", "Name", "Team"]), "Value": word}]

    def tag(address):
        if "elasticache" in address:
            return lambda: cache.add_tags_to_resource(ResourceName=state[address]["arn"], Tags=tags)
        if ids[address].startswith("arn:"):
            return lambda: elb.add_tags(ResourceArns=[ids[address]], Tags=tags)
        return lambda: ec2.create_tags(Resources=[ids[address]], Tags=tags)

    def instance(address, **change):
        return lambda: ec2.modify_instance_attribute(InstanceId=ids[address], **change)

    def balancer(key, value):
        attributes = [{"Key": key, "Value": value}]
        return lambda: elb.modify_load_balancer_attributes(LoadBalancerArn=ids["aws_lb.public"], Attributes=attributes)

    def group(key, value):
        return lambda: elb.modify_target_group_attributes(TargetGroupArn=ids[targets], Attributes=[{"Key": key, "Value": value}])

    def permission(port, cidr):
        return [{"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": cidr}]}]

    def fixed(status):
        return [{"Type": "fixed-response", "FixedResponseConfig": {"ContentType": "text/plain", "StatusCode": status}}]

    server, targets, rule = f"{WEB}.aws_instance.this[0]", f"{API}.aws_lb_target_group.this", f"{API}.aws_lb_listener_rule.this"
    ingress, egress = f"{WEB}.aws_vpc_security_group_ingress_rule.edge", f"{API}.aws_vpc_security_group_egress_rule.all"
    admin, volume, management = (
        ids["aws_security_group.admin"],
        ids["aws_ebs_volume.logs"],
        ids["aws_network_interface.management"],
    )
    spare = ec2.create_security_group(GroupName=word, Description=word, VpcId=ids["aws_vpc.main"])["GroupId"]
    ways = {
        server: [
            instance(server, InstanceType={"Value": pick(["t3.large", "t3.nano"])}),
            instance(server, Groups=[spare]),
            instance(server, SourceDestCheck={"Value": False}),
            instance(server, DisableApiTermination={"Value": True}),
            instance(server, DisableApiStop={"Value": True}),
            lambda: ec2.modify_instance_metadata_options(InstanceId=ids[server], HttpPutResponseHopLimit=5),
            lambda: ec2.modify_volume(VolumeId=state[server]["root_block_device"][0]["volume_id"], Size=chance.randrange(20, 90)),
        ],
        "aws_instance.bastion": [instance("aws_instance.bastion", UserData={"Value": word.encode()})],
        "aws_security_group.admin": [
            lambda: ec2.authorize_security_group_ingress(GroupId=admin, IpPermissions=permission(80, "10.9.0.0/16")),
            lambda: ec2.revoke_security_group_ingress(GroupId=admin, IpPermissions=permission(22, "192.0.2.0/24")),
        ],
        "aws_security_group_rule.memcached": [
            lambda: ec2.revoke_security_group_ingress(
                GroupId=ids["aws_security_group.cache"],
                IpPermissions=permission(11211, "10.0.10.0/24") + permission(11211, "10.0.11.0/24"),
            )
        ],
        ingress: [
            lambda: ec2.revoke_security_group_ingress(
                GroupId=state[ingress]["security_group_id"], SecurityGroupRuleIds=[ids[ingress]]
            )
        ],
        egress: [
            lambda: ec2.revoke_security_group_egress(
                GroupId=state[egress]["security_group_id"], SecurityGroupRuleIds=[ids[egress]]
            )
        ],
        "aws_network_interface.management": [
            lambda: ec2.modify_network_interface_attribute(NetworkInterfaceId=management, Description={"Value": word}),
            lambda: ec2.modify_network_interface_attribute(NetworkInterfaceId=management, SourceDestCheck={"Value": False}),
            lambda: ec2.modify_network_interface_attribute(NetworkInterfaceId=management, Groups=[spare]),
        ],
        "aws_network_interface_sg_attachment.shared": [
            lambda: ec2.modify_network_interface_attribute(NetworkInterfaceId=ids["aws_network_interface.shared"], Groups=[spare])
        ],
        "aws_ebs_volume.logs": [
            lambda: ec2.modify_volume(VolumeId=volume, Size=chance.randrange(30, 90)),
            lambda: ec2.modify_volume(VolumeId=volume, VolumeType="gp2"),
        ],
        "aws_volume_attachment.logs": [
            lambda: ec2.detach_volume(VolumeId=volume, InstanceId=ids["aws_instance.bastion"], Device="/dev/sdf")
        ],
        "aws_eip.nat": [],
        "aws_launch_template.workers": [
            lambda: ec2.create_launch_template_version(
                LaunchTemplateId=ids["aws_launch_template.workers"],
                LaunchTemplateData={
                    "ImageId": "ami-12c6146b",
                    "InstanceType": "m5.large",
                    "SecurityGroupIds": [pick([admin, spare])],
                },
            )
        ],
        "aws_vpc.main": [lambda: ec2.modify_vpc_attribute(VpcId=ids["aws_vpc.main"], EnableDnsHostnames={"Value": False})],
        "aws_subnet.public[1]": [
            lambda: ec2.modify_subnet_attribute(SubnetId=ids["aws_subnet.public[1]"], MapPublicIpOnLaunch={"Value": False})
        ],
        "aws_internet_gateway.main": [],
        "aws_nat_gateway.main": [],
        "aws_route_table.public": [
            lambda: ec2.create_route(
                RouteTableId=ids["aws_route_table.public"],
                DestinationCidrBlock="192.0.2.0/24",
                NatGatewayId=ids["aws_nat_gateway.main"],
            ),
            lambda: ec2.delete_route(RouteTableId=ids["aws_route_table.public"], DestinationCidrBlock="0.0.0.0/0"),
        ],
        "aws_route.nat": [
            lambda: ec2.replace_route(
                RouteTableId=ids["aws_route_table.private"],
                DestinationCidrBlock="0.0.0.0/0",
                GatewayId=ids["aws_internet_gateway.main"],
            )
        ],
        "aws_route_table_association.public[0]": [
            lambda: ec2.disassociate_route_table(AssociationId=ids["aws_route_table_association.public[0]"])
        ],
        "aws_elasticache_cluster.pages": [
            lambda: cache.modify_cache_cluster(CacheClusterId="pages", NumCacheNodes=pick([3, 5]), ApplyImmediately=True),
            lambda: cache.modify_cache_cluster(CacheClusterId="pages", SecurityGroupIds=[spare]),
            lambda: cache.modify_cache_cluster(CacheClusterId="pages", PreferredMaintenanceWindow="tue:01:00-tue:02:00"),
        ],
        "aws_elasticache_replication_group.sessions": [
            lambda: cache.modify_replication_group(ReplicationGroupId="sessions", ReplicationGroupDescription=word),
            lambda: cache.modify_replication_group(ReplicationGroupId="sessions", SecurityGroupIds=[spare]),
            lambda: cache.modify_replication_group(
                ReplicationGroupId="sessions", CacheNodeType="cache.m5.large", ApplyImmediately=True
            ),
        ],
        "aws_elasticache_subnet_group.main": [],
        "aws_elasticache_parameter_group.redis": [
            lambda: cache.modify_cache_parameter_group(
                CacheParameterGroupName="shop-redis7",
                ParameterNameValues=[{"ParameterName": pick(["maxmemory-policy", "timeout"]), "ParameterValue": "300"}],
            )
        ],
        "aws_lb.public": [
            balancer("idle_timeout.timeout_seconds", str(chance.randrange(200, 900))),
            balancer("deletion_protection.enabled", "true"),
            balancer("routing.http2.enabled", "false"),
            balancer("routing.http.drop_invalid_header_fields.enabled", "true"),
            lambda: elb.set_security_groups(LoadBalancerArn=ids["aws_lb.public"], SecurityGroups=[spare]),
        ],
        "aws_lb_listener.http": [
            lambda: elb.modify_listener(ListenerArn=ids["aws_lb_listener.http"], Port=8081),
            lambda: elb.modify_listener(ListenerArn=ids["aws_lb_listener.http"], DefaultActions=fixed("503")),
        ],
        rule: [
            lambda: elb.set_rule_priorities(RulePriorities=[{"RuleArn": ids[rule], "Priority": 77}]),
            lambda: elb.modify_rule(RuleArn=ids[rule], Actions=fixed("410")),
            lambda: elb.modify_rule(
                RuleArn=ids[rule], Conditions=[{"Field": "path-pattern", "PathPatternConfig": {"Values": [f"/{word}"]}}]
            ),
        ],
        targets: [
            lambda: elb.modify_target_group(TargetGroupArn=ids[targets], HealthCheckPath=f"/{word}"),
            lambda: elb.modify_target_group(TargetGroupArn=ids[targets], HealthyThresholdCount=7),
            group("deregistration_delay.timeout_seconds", "7"),
            group("slow_start.duration_seconds", "45"),
            group("stickiness.enabled", "true"),
        ],
        f"{WEB}.aws_lb_target_group_attachment.this[1]": [
            lambda: elb.deregister_targets(
                TargetGroupArn=ids[f"{WEB}.aws_lb_target_group.this"], Targets=[{"Id": ids[f"{WEB}.aws_instance.this[1]"]}]
            )
        ],
    }
    untagged = (ingress, egress, "aws_instance.bastion")
    return {
        address: own + [tag(address)] * ("tags" in state[address] and address not in untagged) for address, own in ways.items()
    }


def configurable(lab):
    schemas = json.loads(lab.shell("terraform", "providers", "schema", "-json").stdout)["provider_schemas"]
    return {
        kind: {name for name, about in schema["block"]["attributes"].items() if about.get("optional") or about.get("required")}
        | set(schema["block"].get("block_types", {}))
        for kind, schema in next(iter(schemas.values()))["resource_schemas"].items()
    }


def refreshed_by_terraform(lab):
    names, found = configurable(lab), set()
    for drift in lab.plan("-refresh-only").get("resource_drift", []):
        address, before, after = drift["address"], drift["change"]["before"], drift["change"]["after"]
        if after is None:
            found.add((address, "(gone)"))
            continue
        moved = {name for name in names[drift["type"]] if (before.get(name) or None) != (after.get(name) or None)}
        found |= {(address, name.removesuffix("_all")) for name in moved}
    return found


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.core), 1, 2, 3])
def test_audit_agrees_with_a_refresh(start, seed):
    lab, chance = start("every-type").init(), random.Random(seed)
    lab.knobs(settle_s=0)
    lab.terraform("apply", "-refresh-only", "-auto-approve")
    ways, state = changes(lab, chance), lab.state()
    for own in ways.values():
        for change in chance.sample(own, chance.randint(1, len(own))):
            change()

    found = set()
    for one in lab.audit("--deep", status=2)["findings"]:
        if one["code"] in DRIFT:
            found |= {(one["address"], row["path"].split(".")[0]) for row in one["attributes"]} or {(one["address"], "(gone)")}
    expected = refreshed_by_terraform(lab)

    def is_echo(address, name):
        kind = next(part for part in address.split(".") if part.startswith("aws_"))
        return name in ECHOES.get(kind, ()) and (address not in ways or kind == "aws_instance") and address in state

    assert found == {pair for pair in expected if not is_echo(*pair)}
    assert {address for address, _ in found} >= set(ways)
