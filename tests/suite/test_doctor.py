"""`doctor` with the real provider. Each denial of a reader's call is in tests/binary/doctor.rs."""

import re

from harness.proxy import Proxy

PATIENCE = ["--aws-timeout", "120", "--who-timeout", "120"]


def test_compare_finds_what_only_a_reader_is_told(start):
    lab = start("console-changes").init()
    lab.forget_calls()
    report = lab.run("doctor", "--compare", *PATIENCE, status=2).stdout
    # The lab gives a NAT gateway no availability mode, and without one the provider reads none of its addresses.
    assert re.findall(r"≠ compare +(\S+)", report) == ["aws_nat_gateway.main"], report
    assert lab.writes() == []

    def plant(call):
        status, headers, body = call.forward()
        # The provider names its volumes, and the reader filters for them.
        if call.action == "DescribeVolumes" and "Filter.1.Name" in call.parameters:
            body = re.sub(rb"<size>\d+", b"<size>777", body)
        return status, headers, body

    with Proxy(lab, plant):
        planted = lab.run("doctor", "--compare", *PATIENCE, status=2).stdout
    lines = [line.strip() for line in planted.splitlines() if "the reader has" in line and line not in report]
    assert lines, planted
    assert all("size: the reader has 777, the provider " in line for line in lines), planted


def test_a_permission_that_only_the_provider_needs_is_named(start):
    lab = start("sg-forces-replacement")
    assert "· provider" in lab.run("doctor", *PATIENCE).stdout
    lab.init().knobs(deny=["ec2:DescribeInstanceTypes"])
    report = lab.run("doctor", *PATIENCE, status=3).stdout
    assert report.count("✖") == 1, report
    assert "DescribeInstanceTypes" in report.partition("✖ provider")[2]
