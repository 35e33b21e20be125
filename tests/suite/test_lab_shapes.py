"""What is made in the lab looks as it would on AWS. No test may leave a reply that does not fit botocore's models."""

import io
import ipaddress
import json
import zipfile
from types import SimpleNamespace

import pytest

from harness.lab import Lab, outcome


@pytest.fixture(scope="module")
def shared():
    with Lab("empty", is_quick=True) as lab:
        yield lab


@pytest.fixture
def net(shared):
    """A new VPC with two subnets and a group."""
    ec2 = shared.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    zones = enumerate(("us-east-1a", "us-east-1b"))
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{n}.0/24", AvailabilityZone=zone)["Subnet"]["SubnetId"] for n, zone in zones
    ]
    group = ec2.create_security_group(GroupName="own", Description="own", VpcId=vpc)["GroupId"]
    in_vpc = [{"Name": "vpc-id", "Values": [vpc]}]

    def interfaces():
        return ec2.describe_network_interfaces(Filters=in_vpc)["NetworkInterfaces"]

    yield SimpleNamespace(lab=shared, ec2=ec2, vpc=vpc, subnets=subnets, group=group, filters=in_vpc, interfaces=interfaces)
    assert shared.control("GET", "misfits") == []


def test_other_services_keep_interfaces_that_hold_their_groups(net):
    rds, functions, ecs = (net.lab.client(service) for service in ("rds", "lambda", "ecs"))
    rds.create_db_subnet_group(DBSubnetGroupName="db", DBSubnetGroupDescription="db", SubnetIds=net.subnets)
    database = {"DBInstanceClass": "db.t3.micro", "Engine": "postgres", "DBSubnetGroupName": "db"}
    rds.create_db_instance(DBInstanceIdentifier="db", VpcSecurityGroupIds=[net.group], **database)
    role = net.lab.client("iam").create_role(RoleName="code", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("main.py", "")
    placed = {"SubnetIds": net.subnets[:1], "SecurityGroupIds": [net.group]}
    function = {"Role": role, "Runtime": "python3.12", "Handler": "main.run", "Code": {"ZipFile": code.getvalue()}}
    functions.create_function(FunctionName="job", VpcConfig=placed, **function)
    ecs.create_cluster(clusterName="default")
    ecs.register_task_definition(
        family="api", networkMode="awsvpc", containerDefinitions=[{"name": "a", "image": "a", "memory": 64}]
    )
    network = {"awsvpcConfiguration": {"subnets": net.subnets, "securityGroups": [net.group]}}
    ecs.create_service(serviceName="api", taskDefinition="api", desiredCount=1, networkConfiguration=network)
    endpoint = net.ec2.create_vpc_endpoint(
        VpcId=net.vpc, VpcEndpointType="Interface", ServiceName="com.amazonaws.us-east-1.ssm", **placed
    )

    found = net.interfaces()
    assert sorted(one["Description"][:12] for one in found) == ["AWS Lambda V", "RDSNetworkIn", "VPC Endpoint", "arn:aws:ecs:"]
    for one in found:
        assert [group["GroupId"] for group in one["Groups"]] == [net.group]
        assert ipaddress.ip_address(one["PrivateIpAddress"]) in ipaddress.ip_network("10.0.0.0/24")
        change = {"NetworkInterfaceId": one["NetworkInterfaceId"], "Groups": [net.group]}
        assert outcome(net.ec2.modify_network_interface_attribute, **change) == "AuthFailure"
    assert outcome(net.ec2.delete_security_group, GroupId=net.group) == "DependencyViolation"

    rds.delete_db_instance(DBInstanceIdentifier="db", SkipFinalSnapshot=True)
    functions.delete_function(FunctionName="job")
    ecs.update_service(service="api", desiredCount=0)
    net.ec2.delete_vpc_endpoints(VpcEndpointIds=[endpoint["VpcEndpoint"]["VpcEndpointId"]])
    assert outcome(net.ec2.delete_security_group, GroupId=net.group) == "ok"


def test_a_route_outlives_its_nat_gateway_as_a_black_hole(net):
    address = net.ec2.allocate_address(Domain="vpc")
    assert ipaddress.ip_address(address["PublicIp"]).is_global
    nat = net.ec2.create_nat_gateway(SubnetId=net.subnets[0], AllocationId=address["AllocationId"])["NatGateway"]["NatGatewayId"]
    [own] = net.interfaces()
    assert (own["Description"], own.get("Groups", []), own["PrivateIpAddress"][:7]) == (
        f"Interface for NAT Gateway {nat}",
        [],
        "10.0.0.",
    )
    table, other = (net.ec2.create_route_table(VpcId=net.vpc)["RouteTable"]["RouteTableId"] for _ in range(2))
    net.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat)
    net.ec2.delete_nat_gateway(NatGatewayId=nat)
    routes = net.ec2.describe_route_tables(RouteTableIds=[table])["RouteTables"][0]["Routes"]
    assert ([route["State"] for route in routes], net.interfaces()) == (["active", "blackhole"], [])
    tries = [outcome(net.ec2.associate_route_table, RouteTableId=one, SubnetId=net.subnets[0]) for one in (table, other)]
    assert tries == ["ok", "Resource.AlreadyAssociated"]


def test_an_acl_is_sorted_and_ends_in_a_deny(net):
    acl = net.ec2.create_network_acl(VpcId=net.vpc)["NetworkAcl"]["NetworkAclId"]
    entry = {
        "Egress": False,
        "Protocol": "-1",
        "RuleAction": "allow",
        "CidrBlock": "10.0.0.0/8",
        "PortRange": {"From": 0, "To": 0},
    }
    for number in (200, 100):
        net.ec2.create_network_acl_entry(NetworkAclId=acl, RuleNumber=number, **entry)
    entries = net.ec2.describe_network_acls(NetworkAclIds=[acl])["NetworkAcls"][0]["Entries"]
    assert [(one["RuleNumber"], "PortRange" in one) for one in entries if not one["Egress"]] == [
        (100, False),
        (200, False),
        (32767, False),
    ]
    assert outcome(net.ec2.describe_network_acls, NetworkAclIds=["acl-00000000"]) == "InvalidNetworkAclID.NotFound"


def test_a_network_balancer_is_named_and_addressed_as_one(net):
    elb = net.lab.client("elbv2")
    [made] = elb.create_load_balancer(Name="edge", Type="network", Subnets=net.subnets, Tags=[{"Key": "a", "Value": "b"}])[
        "LoadBalancers"
    ]
    assert (made["Scheme"], made["LoadBalancerArn"].split("/")[1]) == ("internet-facing", "net")
    assert elb.describe_tags(ResourceArns=[made["LoadBalancerArn"]])["TagDescriptions"][0]["Tags"] == [{"Key": "a", "Value": "b"}]
    shown = [(one["Description"][:12], one["InterfaceType"], "Association" in one) for one in net.interfaces()]
    assert shown == [("ELB net/edge", "network_load_balancer", True)] * 2


def test_a_rule_keeps_its_description_and_is_revoked_without_it(net):
    ports = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22}

    def call(method, **description):
        return method(GroupId=net.group, IpPermissions=[ports | {"UserIdGroupPairs": [{"GroupId": net.group, **description}]}])

    [rule] = call(net.ec2.authorize_security_group_ingress, Description="first")["SecurityGroupRules"]
    call(net.ec2.update_security_group_rule_descriptions_ingress, Description="second")
    [revoked] = call(net.ec2.revoke_security_group_ingress)["RevokedSecurityGroupRules"]
    assert (rule["Description"], revoked["Description"]) == ("first", "second")
    assert revoked["SecurityGroupRuleId"] == rule["SecurityGroupRuleId"]


def test_a_shared_vpc_is_another_accounts_but_our_groups_in_it_are_ours(net):
    net.lab.knobs(shared_vpcs=[net.vpc])
    groups = net.ec2.describe_security_groups(Filters=net.filters)["SecurityGroups"]
    assert {group["GroupName"]: group["OwnerId"] for group in groups} == {"default": "210987654321", "own": "123456789012"}
    assert {subnet["OwnerId"] for subnet in net.ec2.describe_subnets(Filters=net.filters)["Subnets"]} == {"210987654321"}


def test_a_sharded_valkey_cache_joins_a_global_datastore(net):
    cache, far = net.lab.client("elasticache"), net.lab.client("elasticache", region="us-west-2")
    cache.create_cache_subnet_group(CacheSubnetGroupName="own", CacheSubnetGroupDescription="own", SubnetIds=net.subnets)
    named = {"ReplicationGroupId": "carts", "ReplicationGroupDescription": "carts"}
    layout = {"Engine": "valkey", "CacheNodeType": "cache.r7g.large", "NumNodeGroups": 2, "ReplicasPerNodeGroup": 1}
    group = cache.create_replication_group(CacheSubnetGroupName="own", **named, **layout)["ReplicationGroup"]
    assert group["MemberClusters"] == ["carts-0001-001", "carts-0001-002", "carts-0002-001", "carts-0002-002"]
    assert [shard["Slots"] for shard in group["NodeGroups"]] == ["0-8191", "8192-16383"]
    assert {one["SubnetId"] for one in net.interfaces()} == set(net.subnets)

    made = cache.create_global_replication_group(GlobalReplicationGroupIdSuffix="carts", PrimaryReplicationGroupId="carts")
    datastore = {"GlobalReplicationGroupId": made["GlobalReplicationGroup"]["GlobalReplicationGroupId"]}
    far.create_replication_group(**named, **datastore)
    bigger = {"CacheNodeType": "cache.r7g.xlarge", "ApplyImmediately": True}
    assert outcome(far.modify_replication_group, ReplicationGroupId="carts", **bigger) == "InvalidParameterValue"
    cache.modify_global_replication_group(**datastore, **bigger)
    [second] = far.describe_replication_groups()["ReplicationGroups"]
    assert (second["Engine"], second["CacheNodeType"], len(second["NodeGroups"])) == ("valkey", "cache.r7g.xlarge", 2)
    assert second["GlobalReplicationGroupInfo"]["GlobalReplicationGroupMemberRole"] == "SECONDARY"


def records(lab, key, value, region="us-east-1"):
    found = lab.client("cloudtrail", region=region).lookup_events(
        LookupAttributes=[{"AttributeKey": key, "AttributeValue": value}]
    )
    return [json.loads(event["CloudTrailEvent"]) for event in found["Events"]]


def test_cloudtrail_nests_and_names_a_revoked_rule_only_in_its_response(net):
    ec2 = net.lab.client("ec2", net.lab.assume("aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_0a1b", "oncall@example.com"))
    ports = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22}
    made = ec2.authorize_security_group_ingress(
        GroupId=net.group, IpPermissions=[ports | {"IpRanges": [{"CidrIp": "10.1.0.0/16"}]}]
    )
    rule = made["SecurityGroupRules"][0]["SecurityGroupRuleId"]
    edit = {"SecurityGroupRuleId": rule, "SecurityGroupRule": ports | {"CidrIpv4": "10.2.0.0/16"}}
    ec2.modify_security_group_rules(GroupId=net.group, SecurityGroupRules=[edit])
    ec2.revoke_security_group_ingress(GroupId=net.group, SecurityGroupRuleIds=[rule])
    assert outcome(net.lab.client("ec2", "readonly").delete_security_group, GroupId=net.group) != "ok"

    denied, revoked, authorized, _created = records(net.lab, "ResourceName", net.group)
    assert denied["errorCode"] == "Client.UnauthorizedOperation"
    assert authorized["userIdentity"]["arn"].endswith(":assumed-role/AWSReservedSSO_Admin_0a1b/oncall@example.com")
    assert authorized["requestParameters"]["ipPermissions"]["items"][0]["ipRanges"] == {"items": [{"cidrIp": "10.1.0.0/16"}]}
    assert revoked["requestParameters"]["securityGroupRuleIds"] == {"items": [{"securityGroupRuleId": rule}]}
    assert revoked["responseElements"]["revokedSecurityGroupRuleSet"]["items"][0]["cidrIpv4"] == "10.2.0.0/16"
    [unlisted] = records(net.lab, "EventName", "ModifySecurityGroupRules")
    assert unlisted["requestParameters"]["ModifySecurityGroupRulesRequest"]["SecurityGroupRule"] == {"tag": 1, **edit}


def test_cloudtrail_keeps_global_events_in_one_region_and_gives_them_out_late(shared):
    shared.client("iam", region="eu-west-1").create_role(RoleName="late", AssumeRolePolicyDocument="{}")
    assert [len(records(shared, "ResourceName", "late", region)) for region in ("us-east-1", "eu-west-1")] == [1, 0]
    shared.knobs(trail_delay_s=900)
    assert records(shared, "ResourceName", "late") == []
    shared.knobs(trail_delay_s=0)
