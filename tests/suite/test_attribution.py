"""Who changed it."""

import gzip
import json
import random

from harness.lab import SCENARIOS, finding, outcome

PAGES = ("changed-in-aws", "aws_elasticache_cluster.pages")


def test_the_event_that_explains_the_attribute_wins_over_a_later_one(start):
    lab = start("console-changes")
    deletion = [{"Key": "deletion_protection.enabled", "Value": "false"}]
    for _ in ("as recorded", "after an unrelated change"):
        report = lab.audit(who=True)
        balancer, pages = finding(report, "conflict", "aws_lb.public")["changed_by"], finding(report, *PAGES)["changed_by"]
        assert (balancer["user"], balancer["via"], balancer["guess"]) == ("oncall", "console", False)
        assert (pages["user"], pages["action"], pages["guess"]) == ("capacity-bot", "ModifyCacheCluster", False)
        lab.client("elbv2", "tidier").modify_load_balancer_attributes(
            LoadBalancerArn=lab.id("aws_lb.public"), Attributes=deletion
        )
        lab.client("elasticache", "tidier").modify_cache_cluster(CacheClusterId="pages", SnapshotRetentionLimit=0)


def test_a_session_is_named_once_its_event_arrives_though_it_lists_no_resource(start):
    lab = start("clean")
    group, role = lab.id("aws_security_group.admin"), "AWSReservedSSO_Admin_0a1b"
    rule = {"GroupId": group, "IpProtocol": "tcp", "FromPort": 3389, "ToPort": 3389, "CidrIp": "10.9.0.0/16"}
    lab.client("ec2", lab.assume(role, "night-shift@example.com")).authorize_security_group_ingress(**rule)
    assert outcome(lab.client("ec2", "too-late").authorize_security_group_ingress, **rule) == "InvalidPermission.Duplicate"

    def blamed():
        return finding(lab.audit(who=True), "changed-in-aws", "aws_security_group.admin")["changed_by"]

    lab.knobs(trail_unlisted=["ec2:*"], trail_delay_s=1800)
    assert blamed() is None
    lab.knobs(trail_delay_s=0)
    who = blamed()
    assert (who["user"], who["guess"]) == (f"{role}/night-shift@example.com", False)


def test_near_misses_are_not_named_and_a_snapshot_names_the_same_people(start):
    lab = start("clean")
    group, association = lab.id("aws_security_group.admin"), "aws_route_table_association.public[0]"
    rule = {"GroupId": group, "IpPermissions": [{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}]}
    other = lab.id("aws_security_group.cache")
    lab.knobs(trail_age_s=60)
    lab.client("ec2").authorize_security_group_ingress(**rule)
    lab.client("ec2").disassociate_route_table(AssociationId=lab.id(association))
    lab.client("ec2").create_tags(Resources=[lab.id("aws_vpc.main")], Tags=[{"Key": "Team", "Value": "orders"}])
    lab.knobs(trail_age_s=0)
    tidier = lab.client("ec2", "tidier")
    tidier.authorize_security_group_ingress(**rule | {"GroupId": other})
    tidier.revoke_security_group_ingress(**rule | {"GroupId": other})
    tidier.associate_route_table(RouteTableId=lab.id("aws_route_table.private"), SubnetId=lab.state()[association]["subnet_id"])

    lab.run("snapshot", "--output", "night.snapshot", "--who-timeout", "900")
    for report in (lab.audit(who=True), lab.audit("--snapshot", "night.snapshot", who=True)):
        blamed = {one["address"]: one["changed_by"] for one in report["findings"] if one["changed_by"]}
        people = {address: (who["user"], who["guess"]) for address, who in blamed.items()}
        assert people == dict.fromkeys(["aws_security_group.admin", association, "aws_vpc.main"], ("oncall", False))


def test_several_people_change_the_same_group_routes_and_tags(start):
    """Who made each change is worked out from what the account holds before and after it."""
    lab, draw = start("clean"), random.Random(1)
    ec2, group, table = lab.client("ec2"), lab.id("aws_security_group.admin"), lab.id("aws_route_table.public")
    targets = [{"GatewayId": lab.id("aws_internet_gateway.main")}, {"NatGatewayId": lab.id("aws_nat_gateway.main")}]

    def rules():
        listed = ec2.describe_security_group_rules(Filters=[{"Name": "group-id", "Values": [group]}])["SecurityGroupRules"]
        return {rule["SecurityGroupRuleId"]: rule for rule in listed if not rule["IsEgress"] and "CidrIpv4" in rule}

    def view():
        [held] = ec2.describe_route_tables(RouteTableIds=[table])["RouteTables"]
        seen = {f"tcp {rule['ToPort']} from {rule['CidrIpv4']}": "" for rule in rules().values()}
        seen |= {f"{route.get('DestinationCidrBlock')} via": route for route in held["Routes"]}
        return seen | {f"tags.{tag['Key']}": tag["Value"] for tag in held["Tags"]}

    def change(own):
        port, block = draw.choice([22, 443, 5432]), draw.choice(["10.8.0.0/16", "10.9.0.0/16"])
        ports, old = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port}, draw.choice([*rules(), "sgr-00000000"])
        edit = {"SecurityGroupRuleId": old, "SecurityGroupRule": ports | {"CidrIpv4": block}}
        route, key = (
            {"RouteTableId": table, "DestinationCidrBlock": block.replace("10.", "172.", 1)},
            draw.choice(["Cost", "Team"]),
        )
        calls = [
            (own.revoke_security_group_ingress, {"GroupId": group, "SecurityGroupRuleIds": [old]}),
            (own.create_route, route | draw.choice(targets)),
            (own.create_tags, {"Resources": [table], "Tags": [{"Key": key, "Value": str(draw.randrange(100))}]}),
        ]
        if f"tcp {port} from {block}" not in view():
            calls += [(own.authorize_security_group_ingress, {"GroupId": group, "CidrIp": block, **ports})] * 2
            calls.append((own.modify_security_group_rules, {"GroupId": group, "SecurityGroupRules": [edit]}))
        if f"{route['DestinationCidrBlock']} via" in view():
            calls[1] = (own.delete_route, route)
        call, parameters = draw.choice(calls)
        outcome(call, **parameters)

    authors, people = {}, {name: lab.client("ec2", name) for name in ("oncall", "dba", "network", "release")}
    for step in range(45):
        lab.knobs(trail_age_s=1800 - 30 * step)
        person, before = draw.choice(list(people)), view()
        change(people[person])
        after = view()
        authors |= {place: (step, person) for place in before | after if before.get(place) != after.get(place)}
        if step % 15 == 14:
            blamed = [one for one in lab.audit(who=True)["findings"] if one["attributes"]]
            assert {one["address"] for one in blamed} == {"aws_security_group.admin", "aws_route_table.public"}
            for one in blamed:
                _, latest = max(author for place, author in authors.items() if place in json.dumps(one["attributes"]))
                assert (one["changed_by"]["user"], one["changed_by"]["guess"]) == (latest, False), one


def test_types_that_the_provider_reads_are_attributed_also_from_a_snapshot(start):
    lab = start("whole-stack").init()
    lab.client("autoscaling", "tidier").update_auto_scaling_group(AutoScalingGroupName="orders-hosts", MaxSize=13)
    lab.run("snapshot", "--output", "night.snapshot", "--who-timeout", "900")
    assert b"canary-secret" not in gzip.decompress((lab.directory / "night.snapshot").read_bytes())
    report = lab.audit("--snapshot", "night.snapshot", who=True)

    changed = json.loads((SCENARIOS / "whole-stack/expected.json").read_text())["changed"]
    # These calls do not show the value.
    unclear = [
        "aws_cloudwatch_event_rule.nightly",
        "aws_cloudwatch_log_group.api",
        "aws_lambda_function.worker",
        "aws_ssm_parameter.webhook_token",
    ]
    expected = {address: ("oncall", address in unclear) for address in changed} | {
        "aws_autoscaling_group.hosts": ("tidier", False)
    }
    blamed = {one["address"]: one["changed_by"] for one in report["findings"] if one["changed_by"]}
    assert {address: (who["user"], who["guess"]) for address, who in blamed.items()} == expected


def test_a_denial_or_a_hang_costs_only_the_attribution(start):
    lab = start("console-changes")
    expected = lab.audit()["findings"]
    for knob in ("deny", "hang"):
        lab.knobs(**{"deny": [], knob: ["cloudtrail:*"]})
        report = json.loads(lab.run("audit", "--format", "json", "--who-timeout", "3", status=2).stdout)
        assert (report["findings"], report["incomplete"]) == (expected, [])
        assert "Who changed things is not known" in str(report["notices"])
