"""Faults as the real SDK meets them: never a false finding, a false "in sync" or a silent gap.

Each fault on each read is in crates/engine/tests/faults.rs.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.lab import codes
from harness.proxy import Proxy

OPTIONS = ["--deep", "--plan", "plan.json"]
ONE_READ_A_SERVICE = [
    "ec2:DescribeSecurityGroupRules",
    "elasticache:DescribeCacheClusters",
    "elasticloadbalancing:DescribeTargetHealth",
    "sts:GetCallerIdentity",
]


def statuses(report):
    return {one["address"]: one["status"] for one in report["resources"] + report["outputs"]}


def assert_gaps_are_named(lab, whole, reads, fault):
    replies = {}  # nothing changes the account, and the lab would work each one out anew for each signer

    # Each run signs with the name of the read that is to fail, so that they can run side by side.
    def hook(call):
        if call.user != call.name.replace(":", "-"):
            asked = (call.region, call.body)
            return replies.get(asked) or replies.setdefault(asked, call.forward())
        return call.hang() if fault == "hang" else None if fault == "dropped" else call.refusal(fault)

    def audit(read):
        patience = ["--aws-timeout", "5" if fault == "hang" else "60"]
        return lab.audit(*OPTIONS, *patience, env={"AWS_ACCESS_KEY_ID": read.replace(":", "-")}, status=(2, 3))

    with Proxy(lab, hook), ThreadPoolExecutor(4) as pool:
        reports = dict(zip(reads, pool.map(audit, reads), strict=True))
    for read, report in reports.items():
        assert report["incomplete"], read
        # A dropped connection is reported as the network's fault, once for all the reads that it cost.
        assert ("cannot reach AWS" if fault == "dropped" else read) in str(report["incomplete"]), read
        assert codes(report) <= codes(whole), read
        assert all(status in (statuses(whole)[address], "not_checked") for address, status in statuses(report).items()), read
        assert "in_sync" in statuses(report).values(), read


def test_each_denied_read_is_named_by_the_action_that_was_sent(start):
    lab = start("every-type")
    whole = lab.audit(*OPTIONS)
    reads = sorted({call["action"] for call in lab.calls()})
    assert len(reads) > 25
    # Only health needs this one, and health changes no exit code.
    reads.remove("ec2:DescribeInstanceStatus")
    assert_gaps_are_named(lab, whole, reads, "denied")


@pytest.mark.parametrize("fault", ["denied", "unavailable", "throttled", "hang", "dropped"])
def test_a_fault_on_a_read_of_each_service(start, fault):
    lab = start("console-changes")
    whole = lab.audit(*OPTIONS)
    assert {call["action"].partition(":")[0] for call in lab.calls()} == {read.partition(":")[0] for read in ONE_READ_A_SERVICE}
    assert_gaps_are_named(lab, whole, ONE_READ_A_SERVICE, fault)


def test_one_item_pages_change_nothing(start):
    lab = start("console-changes")
    whole = lab.audit(*OPTIONS)
    lab.knobs(page_cap=1)
    assert lab.audit(*OPTIONS) == whole
    assert any("NextToken" in call["parameters"] or "Marker" in call["parameters"] for call in lab.calls())


def test_a_large_stack_is_read_in_bulk_under_rate_limits(start):
    lab = start("large")
    lab.knobs(throttle=True)
    report = lab.audit("--aws-timeout", "300", who=True, status=2)
    assert {address for _, address in codes(report)} == {f"aws_instance.service[{index}]" for index in (7, 150, 299)}
    assert report["incomplete"] == []
    assert len(lab.calls()) <= 130
