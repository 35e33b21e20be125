"""The lab disagrees with its callers the way that AWS would."""

import jmespath
import pytest

from harness.lab import Lab, outcome

PRIVATE_LINK = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"


@pytest.fixture(scope="module")
def shared():
    with Lab("every-type", is_quick=True) as lab:
        yield lab


@pytest.fixture
def lab(shared):
    shared.calm().knobs(felt_by="console*", unhealthy=[])
    return shared


def new_group(lab, name):
    return lab.client("ec2").create_security_group(GroupName=name, Description=name)["GroupId"]


def new_target_group(lab, name, protocol="TCP", port=80):
    vpc = lab.client("ec2").describe_vpcs()["Vpcs"][0]["VpcId"]
    made = lab.client("elbv2").create_target_group(Name=name, Protocol=protocol, Port=port, VpcId=vpc, TargetType="ip")
    return made["TargetGroups"][0]["TargetGroupArn"]


FILTERS = [
    ("instances", "Reservations[].Instances[]", {"instance-id": "InstanceId", "vpc-id": "VpcId"}),
    ("volumes", "Volumes", {"volume-id": "VolumeId"}),
    ("security_groups", "SecurityGroups", {"group-id": "GroupId", "vpc-id": "VpcId"}),
    ("security_group_rules", "SecurityGroupRules", {"group-id": "GroupId"}),
    ("network_interfaces", "NetworkInterfaces", {"network-interface-id": "NetworkInterfaceId", "group-id": "Groups[].GroupId"}),
    ("network_interfaces", "NetworkInterfaces", {"vpc-id": "VpcId", "subnet-id": "SubnetId"}),
    ("addresses", "Addresses", {"allocation-id": "AllocationId"}),
    ("vpcs", "Vpcs", {"vpc-id": "VpcId"}),
    ("subnets", "Subnets", {"subnet-id": "SubnetId", "vpc-id": "VpcId"}),
    ("internet_gateways", "InternetGateways", {"internet-gateway-id": "InternetGatewayId"}),
    ("nat_gateways", "NatGateways", {"nat-gateway-id": "NatGatewayId", "vpc-id": "VpcId"}),
    ("route_tables", "RouteTables", {"route-table-id": "RouteTableId", "vpc-id": "VpcId"}),
    ("volumes_modifications", "VolumesModifications", {"volume-id": "VolumeId"}),
]


def test_the_values_of_every_filter_that_we_send_are_alternatives(lab):
    ec2 = lab.client("ec2")
    ec2.modify_volume(VolumeId=ec2.describe_volumes()["Volumes"][0]["VolumeId"], Size=500)
    for noun, listing, filters in FILTERS:
        describe = getattr(ec2, f"describe_{noun}")
        everything = jmespath.search(listing, describe())
        for name, field in filters.items():
            held = [set(jmespath.search(f"[{field}][]", found)) for found in everything]
            used = sorted(set().union(*held))
            unused = used[0].rpartition("-")[0] + "-" + "0" * 17
            for values in ([used[0], unused], [unused, *used[-2:]], [unused, unused[:-1] + "1"]):
                found = jmespath.search(listing, describe(Filters=[{"Name": name, "Values": values}]))
                assert len(found) == sum(bool(own & set(values)) for own in held), (noun, name, values)


def test_calls_in_every_protocol_have_their_own_names(lab):
    lab.forget_calls()
    watch, functions, s3 = (lab.client(service, "readonly") for service in ("cloudwatch", "lambda", "s3"))
    assert [outcome(watch.describe_alarms), outcome(functions.list_functions), outcome(s3.list_buckets)] == ["ok"] * 3
    assert outcome(watch.delete_alarms, AlarmNames=["a"]).startswith("AccessDenied")
    assert outcome(functions.delete_function, FunctionName="a") == "AccessDeniedException"
    assert [(call["action"], call["mutates"]) for call in lab.calls()] == [
        ("monitoring:DescribeAlarms", False),
        ("lambda:ListFunctions", False),
        ("s3:ListBuckets", False),
        ("monitoring:DeleteAlarms", True),
        ("lambda:DeleteFunction", True),
    ]


def test_the_provider_reads_buckets_alarms_and_scaling_targets_with_no_write(start):
    lab = start("empty")
    (lab.directory / "main.tf").write_text("""
        provider "aws" { s3_use_path_style = true }
        resource "aws_s3_bucket" "a" {
          bucket = "receipts"
          tags   = { Team = "shop" }
        }
        resource "aws_cloudwatch_dashboard" "a" {
          dashboard_name = "shop"
          dashboard_body = jsonencode({ widgets = [] })
        }
        resource "aws_appautoscaling_target" "a" {
          service_namespace  = "dynamodb"
          resource_id        = "table/orders"
          scalable_dimension = "dynamodb:table:ReadCapacityUnits"
          min_capacity       = 1
          max_capacity       = 2
          tags               = { Team = "shop" }
        }
    """)
    lab.init().terraform("apply", "-auto-approve")
    lab.forget_calls()
    lab.terraform("plan", "-detailed-exitcode", env={"AWS_ACCESS_KEY_ID": "readonly"})
    assert lab.writes() == []
    assert {"monitoring:GetDashboard", "s3:ListTagsForResource"} <= {call["action"] for call in lab.calls()}


def test_reads_lag_go_back_and_settle(lab):
    ec2 = lab.client("ec2")

    def sightings(name, seed):
        lab.knobs(lag=4, seed=seed)
        asked = [{"Name": "group-id", "Values": [new_group(lab, name)]}]
        return "".join(str(len(ec2.describe_security_groups(Filters=asked)["SecurityGroups"])) for _ in range(6))

    seen = [sightings(f"lagging-{seed}", seed) for seed in range(5)]
    assert all("10" in one and one.endswith("011") for one in seen), seen
    assert len(set(seen)) > 1
    assert sightings("again", 0) == seen[0]
    lab.knobs(felt_by="aws-sdk-rust*")
    assert sightings("unfelt", 0) == "111111"


def test_driftscope_feels_it(start):
    lab = start("rotation").rough()
    new_group(lab, "new")
    for _ in range(3):
        lab.audit()
    assert any(call["stale"] for call in lab.calls())


def test_a_new_group_is_not_found_at_first(lab):
    lab.knobs(unseen_group=2)
    rule = {"GroupId": new_group(lab, "unseen"), "IpProtocol": "tcp", "FromPort": 1, "ToPort": 1, "CidrIp": "10.0.0.0/8"}
    tries = [outcome(lab.client("ec2").authorize_security_group_ingress, **rule) for _ in range(3)]
    assert tries == ["InvalidGroup.NotFound", "InvalidGroup.NotFound", "ok"]


def test_writes_are_throttled_and_reads_are_not(lab):
    ec2, group = lab.client("ec2"), new_group(lab, "throttled")
    lab.knobs(throttle_writes=5)
    assert outcome(ec2.describe_vpcs) == "ok"
    assert [outcome(ec2.delete_security_group, GroupId=group) for _ in range(6)] == ["RequestLimitExceeded"] * 5 + ["ok"]


def test_targets_warm_up_fail_and_drain(lab):
    elb, group, targets = lab.client("elbv2"), new_target_group(lab, "slow"), [{"Id": "172.31.0.9"}]

    def states(reads):
        replies = (elb.describe_target_health(TargetGroupArn=group) for _ in range(reads))
        return [jmespath.search("TargetHealthDescriptions[0].TargetHealth.State", reply) for reply in replies]

    lab.knobs(warm_up=2, drain=2)
    elb.register_targets(TargetGroupArn=group, Targets=targets)
    assert states(3) == ["initial", "initial", "healthy"]
    lab.knobs(unhealthy=["172.31.0.9"])
    assert states(1) == ["unhealthy"]
    keep_open = {"Key": "target_health_state.unhealthy.connection_termination.enabled", "Value": "false"}
    elb.modify_target_group_attributes(TargetGroupArn=group, Attributes=[keep_open])
    assert states(1) == ["unhealthy.draining"]
    elb.deregister_targets(TargetGroupArn=group, Targets=targets)
    assert states(3) == ["draining", "draining", None]


def test_a_cache_withholds_its_tags_after_they_change(lab):
    cache = lab.client("elasticache")
    arn = cache.describe_replication_groups()["ReplicationGroups"][0]["ARN"]
    lab.knobs(busy_cache=2)
    cache.add_tags_to_resource(ResourceName=arn, Tags=[{"Key": "a", "Value": "b"}])
    tries = [outcome(cache.list_tags_for_resource, ResourceName=arn) for _ in range(3)]
    assert tries == ["InvalidReplicationGroupState", "InvalidReplicationGroupState", "ok"]


def test_attributes_that_belong_together_are_refused_alone(lab):
    elb = lab.client("elbv2")
    balancer = {"LoadBalancerArn": elb.describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"]}
    gateway = {"TargetGroupArn": new_target_group(lab, "appliances", "GENEVE", 6081)}
    web = {"TargetGroupArn": new_target_group(lab, "sticky", "HTTP")}
    for owner, pair in [
        (balancer, {"access_logs.s3.enabled": "true", "access_logs.s3.bucket": "logs"}),
        (gateway, {"target_failover.on_unhealthy": "rebalance", "target_failover.on_deregistration": "rebalance"}),
        (web, {"stickiness.type": "app_cookie", "stickiness.app_cookie.cookie_name": "session"}),
    ]:
        modify = elb.modify_load_balancer_attributes if owner is balancer else elb.modify_target_group_attributes
        both = [{"Key": key, "Value": value} for key, value in pair.items()]
        assert outcome(modify, Attributes=both[:1], **owner) in ("ValidationError", "InvalidConfigurationRequest")
        assert outcome(modify, Attributes=both, **owner) == "ok"


def test_setting_groups_resets_the_private_link_setting(lab):
    elb, groups = lab.client("elbv2"), [new_group(lab, "linked")]
    subnet = lab.client("ec2").describe_subnets(Filters=[{"Name": "default-for-az", "Values": ["true"]}])["Subnets"][0]
    made = elb.create_load_balancer(Name="linked", Type="network", Subnets=[subnet["SubnetId"]], SecurityGroups=groups)
    arn = made["LoadBalancers"][0]["LoadBalancerArn"]
    for sent, expected in (({PRIVATE_LINK: "off"}, "off"), ({}, "on")):
        elb.set_security_groups(LoadBalancerArn=arn, SecurityGroups=groups, **sent)
        assert elb.describe_load_balancers(LoadBalancerArns=[arn])["LoadBalancers"][0][PRIVATE_LINK] == expected
