"""Each fault on each read in turn: never a false finding, a false "in sync" or a silent gap."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.lab import codes
from harness.proxy import Proxy

OPTIONS = ["--deep", "--plan", "plan.json"]


def statuses(report):
    return {one["address"]: one["status"] for one in report["resources"] + report["outputs"]}


@pytest.mark.parametrize("fault", ["denied", "unavailable", "throttled", "hang", "dropped"])
@pytest.mark.parametrize("scenario", ["every-type", "console-changes"])
def test_a_fault_on_each_read(start, scenario, fault):
    lab = start(scenario)
    whole = lab.audit(*OPTIONS)
    reads = sorted({call["action"] for call in lab.calls()})
    assert len(reads) > 25

    # Each run signs with the name of the read that is to fail, so that they can run side by side.
    def hook(call):
        if call.user != call.name.replace(":", "-"):
            return call.forward()
        return call.hang() if fault == "hang" else None if fault == "dropped" else call.refusal(fault)

    def audit(read):
        patience = ["--aws-timeout", "5" if fault == "hang" else "60"]
        return lab.audit(*OPTIONS, *patience, env={"AWS_ACCESS_KEY_ID": read.replace(":", "-")}, status=(2, 3))

    with Proxy(lab, hook), ThreadPoolExecutor(4) as pool:
        reports = dict(zip(reads, pool.map(audit, reads), strict=True))
    for read, report in reports.items():
        assert report["incomplete"], read
        assert fault == "dropped" or read in str(report["incomplete"])
        assert codes(report) <= codes(whole), read
        assert all(status in (statuses(whole)[address], "not_checked") for address, status in statuses(report).items()), read
        assert "in_sync" in statuses(report).values(), read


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
