"""Who changed it."""

import json

from harness.lab import finding
from harness.proxy import Proxy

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


def test_events_in_cloudtrails_nested_shape(start):
    lab = start("clean")
    ec2, group = lab.client("ec2"), lab.id("aws_security_group.admin")
    ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="tcp", FromPort=3389, ToPort=3389, CidrIp="10.9.0.0/16")

    def event(minute, session, port, **more):
        permission = {"ipProtocol": "tcp", "fromPort": port, "toPort": port, "ipRanges": {"items": [{"cidrIp": "10.9.0.0/16"}]}}
        detail = {
            "eventTime": f"2026-01-01T03:{minute}:00Z",
            "eventName": "AuthorizeSecurityGroupIngress",
            "userAgent": "aws-cli/2.17.0",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": f"arn:aws:sts::123456789012:assumed-role/Admin/{session}",
                "sessionContext": {"sessionIssuer": {"type": "Role", "userName": "Admin"}},
            },
            "requestParameters": {"groupId": group, "ipPermissions": {"items": [permission]}},
        }
        return {"EventName": detail["eventName"], "CloudTrailEvent": json.dumps(detail | more)}

    events = [
        event(30, "denied", 3389, errorCode="UnauthorizedOperation"),
        event(20, "other-port", 80),
        event(10, "night-shift", 3389),
    ]

    def trail(call):
        if call.action != "LookupEvents":
            return call.forward()
        # With no Resources list, a lookup by resource finds nothing.
        found = events if b"AuthorizeSecurityGroupIngress" in call.body else []
        return 200, {"Content-Type": "application/x-amz-json-1.1"}, json.dumps({"Events": found}).encode()

    def blamed():
        who = finding(lab.audit(who=True), "changed-in-aws", "aws_security_group.admin")["changed_by"]
        return who["user"], who["via"], who["guess"]

    with Proxy(lab, trail):
        assert blamed() == ("Admin/night-shift", "CLI", False)
        events.pop()
        assert blamed() == ("Admin/other-port", "CLI", True)


def test_a_denial_or_a_hang_costs_only_the_attribution(start):
    lab = start("console-changes")
    expected = lab.audit()["findings"]
    for knob in ("deny", "hang"):
        lab.knobs(**{"deny": [], knob: ["cloudtrail:*"]})
        report = json.loads(lab.run("audit", "--format", "json", "--who-timeout", "3", status=2).stdout)
        assert (report["findings"], report["incomplete"]) == (expected, [])
        assert "Who changed things is not known" in str(report["notices"])
