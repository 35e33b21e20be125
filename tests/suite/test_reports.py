"""What is handed to someone else: reports, the ignore file, and the list of unmanaged objects."""

import json
import os
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import jsonschema

from harness.lab import BINARY, codes, finding, fix_id

HOSTILE = '<img src=x onerror=alert(1)>[a](b)|`${file("x")}`$(touch owned)\'\u009b31m\u202e'


def test_sarif_is_valid_and_points_at_lines(start):
    lab = start("console-changes")
    sarif = json.loads(lab.run("audit", "--no-who", "--format", "sarif", status=2).stdout)
    jsonschema.validate(sarif, json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text()))
    [conflict] = [result for result in sarif["runs"][0]["results"] if result["ruleId"] == "conflict"]
    place = conflict["locations"][0]["physicalLocation"]
    lines = (lab.directory / place["artifactLocation"]["uri"]).read_text().splitlines()
    assert "idle_timeout" in lines[place["region"]["startLine"] - 1]


def test_hostile_tags_stay_text(start):
    lab = start("clean")
    ec2, vpc = lab.client("ec2"), lab.id("aws_vpc.main")
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Name", "Value": HOSTILE}, {"Key": "<b>${key}", "Value": "1"}])
    outputs = {
        form: lab.run("audit", "--no-who", "--format", form, status=2).stdout
        for form in ("text", "json", "markdown", "sarif", "html")
    }
    assert all("onerror" in text and not set(text) & set("\x1b\u009b\u202e") for text in outputs.values())
    assert "<img" not in outputs["markdown"].replace("\\<", "") and "[a](b)" not in outputs["markdown"]
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(outputs["html"])
    assert not tags & {"img", "script", "link"}

    drift = finding(json.loads(outputs["json"]), "changed-in-aws", "aws_vpc.main")
    lab.run("fix", fix_id(drift, "Adopt AWS"), "--yes")
    lab.init().terraform("plan", "-detailed-exitcode", "-target=aws_vpc.main")


def test_the_ignore_file(start):
    lab = start("console-changes")
    everything = codes(lab.audit())
    (lab.directory / ".driftscope-ignore.toml").write_text("""
        [[ignore]]
        address = "aws_vpc.*"
        attribute = "tags"
        reason = "Finance tags these"
        [[ignore]]
        address = "aws_lb.public"
        code = "conflict"
        reason = "Hotfix"
        expires = 2020-01-31
        [[ignore]]
        address = "aws_lb.gone"
        reason = "Old"
    """)
    report = lab.audit()
    assert everything - codes(report) == {("changed-in-aws", "aws_vpc.main"), ("changed-in-aws", "aws_vpc.standby")}
    assert [one["reason"] for one in report["ignored"]] == ["Finance tags these"] * 2
    assert "expired on 2020-01-31" in str(report["notices"]) and "aws_lb.gone matches nothing" in str(report["notices"])
    shown = lab.run("audit", "--no-who", "--show-ignored", status=2).stdout
    assert "2 ignored" in shown and "Finance tags these" in shown


def test_unmanaged_leaves_out_defaults_and_what_services_own(start):
    assert start("clean").audit("--unmanaged")["unmanaged"] == []
    found = start("console-changes").audit("--unmanaged")["unmanaged"]
    assert [(one["type"], one["name"]) for one in found] == [("aws_security_group", "hotfix")]


def test_watch_marks_what_is_new(start):
    lab = start("rotation")
    command = [BINARY, "audit", "--no-who", "--watch", "1"]
    with subprocess.Popen(command, cwd=lab.directory, env=lab.env, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("0 errors, 0 warnings") for line in process.stdout)
        lab.client("ec2").create_tags(Resources=[lab.id("aws_vpc.main")], Tags=[{"Key": "New", "Value": "1"}])
        lines = [process.stdout.readline(), process.stdout.readline()]
        process.kill()
    assert lines[0].startswith("NEW at") and "aws_vpc.main" in lines[1]
