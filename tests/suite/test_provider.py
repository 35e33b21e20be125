"""Every type through the stack's own provider, with no plan. Terraform's plan is the judge."""

import json
import os
import random
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from harness.lab import BINARY, SCENARIOS, codes, finding, fix_id
from harness.proxy import Proxy
from harness.whole_stack import console_changes

EXPECTED = set(json.loads((SCENARIOS / "whole-stack/expected.json").read_text())["changed"])
PLANNED = sorted(path.parents[2].name for path in SCENARIOS.glob("*/recorded/workspace/plan.json"))
QUIET = ["clean", "idioms", "every-type"]

# Where the prediction is not the recorded plan's, and why.
EXCEPTIONS = {
    "rare-traps": {
        'aws_lb_target_group_attachment.green["spare"]': "it was deregistered after the plan was made",
        "terraform_data.release": "it is not of the AWS provider",
    },
    "idioms": {"aws_iam_role.servers": "a plan alone cannot tell its copy of an attachment from drift, and has a note"},
}


def alarms(report):
    return {found["address"] for found in report["findings"] if found["severity"] != "note"}


def with_status(report, status):
    return {resource["address"]: resource["reason"] for resource in report["resources"] if resource["status"] == status}


def foreseen(report):
    return {
        resource["address"]: (change["actions"], sorted(change["replace_paths"]))
        for resource in report["resources"]
        if (change := resource.get("next_apply")) and resource["type"].startswith("aws_")
    }


def planned(plan):
    return {
        entry["address"] + (f" (deposed {entry['deposed']})" if "deposed" in entry else ""): (
            entry["change"]["actions"],
            sorted([str(step) for step in path] for path in entry["change"].get("replace_paths", [])),
        )
        for entry in plan.get("resource_changes", [])
        if entry["type"].startswith("aws_") and entry["change"]["actions"] not in (["no-op"], ["read"], ["forget"])
    }


def providers_in(lab):
    """The provider processes that run in the lab's directory."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve() == lab.directory.resolve() and "terraform-provider" in os.readlink(process / "exe"):
                found.append(int(process.name))
        except OSError:  # it has ended
            continue
    return found


def wait_until_no_provider(lab):
    for process in providers_in(lab):
        subprocess.run(["tail", f"--pid={process}", "-s", "0.05", "-f", "/dev/null"], timeout=60, check=True)


def assert_harmless(lab, report):
    deleted = {found["address"] for found in report["findings"] if found["code"] == "deleted-in-aws"}
    assert deleted <= {"aws_cloudwatch_metric_alarm.backlog"}
    assert alarms(report) <= EXPECTED
    assert lab.writes() == []
    wait_until_no_provider(lab)


@pytest.fixture
def stack(start):
    lab = start("whole-stack").init()
    lab.forget_calls()
    return lab


@pytest.mark.core
def test_the_whole_stack_is_checked_and_its_snapshot_needs_no_provider(stack):
    before = stack.files()
    report = stack.audit("--require-all", status=2)
    assert alarms(report) == EXPECTED
    assert set(with_status(report, "drifted")) | set(with_status(report, "missing")) == EXPECTED
    assert (with_status(report, "not_checked"), report["incomplete"]) == ({}, [])
    assert "Allow s3:* on *" in finding(report, "changed-in-aws", "aws_iam_policy.receipts")["summary"]
    assert foreseen(report)["aws_lambda_permission.nightly"] == (["delete", "create"], [["source_arn"]])
    assert stack.files() == before

    stack.run("snapshot", "--output", stack.home / "snapshot")
    assert (
        b"canary-secret"
        not in subprocess.run(["gzip", "-dc"], input=(stack.home / "snapshot").read_bytes(), capture_output=True).stdout
    )
    assert_harmless(stack, report)
    shutil.rmtree(stack.directory / ".terraform")
    recorded = stack.audit("--snapshot", stack.home / "snapshot", status=2)
    assert [found["id"] for found in recorded["findings"]] == [found["id"] for found in report["findings"]]
    assert foreseen(recorded) == foreseen(report)


@pytest.mark.parametrize("scenario", [name for name in PLANNED if name != "large"])
def test_the_next_apply_is_foreseen_as_the_recorded_plan_has_it(start, scenario):
    lab = start(scenario).init()
    report = lab.audit()
    ours, theirs = foreseen(report), planned(json.loads((lab.directory / "plan.json").read_text()))
    differing = {address: (ours.get(address), theirs.get(address)) for address in ours | theirs}
    differing = {address: both for address, both in differing.items() if both[0] != both[1]}
    # The reports are of types with no reader, whose echoes a plan alone cannot tell from drift.
    alone = [] if scenario.endswith("reports") else ["--no-provider"]
    lost = codes(lab.audit("--plan", "plan.json", *alone)) ^ codes(report)
    assert set(differing) | {address for _, address in lost} == set(EXCEPTIONS.get(scenario, {})), (differing, lost)
    assert not [found for found in report["findings"] if found.get("predicted")]
    if scenario in QUIET:
        assert alarms(report) == set()


@pytest.mark.parametrize("seed", [1])
def test_random_console_changes_agree_with_terraform(stack, seed):
    stack.terraform("apply", "-auto-approve")
    chance = random.Random(seed)
    ways = console_changes(stack, chance)
    changed = chance.sample(sorted(ways), len(ways) - 3)
    assert len({address.partition(".")[0] for address in changed}) >= 25
    for address in changed:
        chance.choice(ways[address])()
    report, theirs = stack.audit(status=2), planned(stack.plan())
    assert set(changed) <= set(theirs)
    assert foreseen(report) == theirs
    assert set(changed) <= alarms(report) <= set(theirs)


def test_with_no_provider_each_type_says_why_it_was_not_checked(start):
    lab = start("whole-stack")
    assert "terraform init" in with_status(lab.audit(), "not_checked")["aws_db_instance.main"]
    report = lab.init().audit("--no-provider", "--fail-on", "error", status=(0, 2))
    assert "--no-provider" in with_status(report, "not_checked")["aws_db_instance.main"]
    assert report["incomplete"] == []


def test_a_binary_that_the_lock_file_does_not_name_is_not_run(stack):
    assert alarms(stack.audit(status=2)) == EXPECTED
    [package] = stack.directory.glob(".terraform/providers/*/hashicorp/aws/*/*")
    [name] = [file.name for file in package.iterdir()]
    package.unlink()
    package.mkdir()
    (package / name).write_text(f"#!/bin/sh\ntouch {stack.home}/ran\n")
    (package / name).chmod(0o755)
    report = stack.audit()
    assert "does not match the lock file" in with_status(report, "not_checked")["aws_db_instance.main"]
    assert not (stack.home / "ran").exists()
    assert_harmless(stack, report)


def test_a_denied_or_silent_service_leaves_the_rest_checked(stack):
    stack.knobs(deny=["iam:*"], hang=["rds:*"])
    report = stack.audit("--aws-timeout", "8", status=2)
    unchecked = with_status(report, "not_checked")
    assert "AccessDenied" in unchecked["aws_iam_policy.receipts"]
    assert "timed out" in unchecked["aws_db_instance.main"]
    assert alarms(report) == EXPECTED - {"aws_iam_policy.receipts", "aws_db_instance.main"}
    assert report["incomplete"] == []
    assert_harmless(stack, report)


def test_a_role_that_iam_does_not_find_is_neither_deleted_nor_detached(stack):
    def hook(call):
        if call.name != "iam:GetRole":
            return call.forward()
        return 404, {"Content-Type": "text/xml"}, b"<ErrorResponse><Error><Code>NoSuchEntity</Code></Error></ErrorResponse>"

    with Proxy(stack, hook):
        report = stack.audit(status=2)
    assert "aws_iam_role.host" in with_status(report, "not_checked")
    assert "aws_iam_instance_profile.host" in with_status(report, "in_sync")
    assert_harmless(stack, report)


def signalling(lab, number, is_due):
    """Sends the provider the signal in the middle of each call that is due."""

    def hook(call):
        if call.is_providers and is_due(call):
            for process in providers_in(lab):
                os.kill(process, number)
        return call.forward()

    return Proxy(lab, hook)


def test_a_crash_is_survived_and_one_that_recurs_costs_only_its_own_type(stack):
    once = threading.Lock()
    with signalling(stack, signal.SIGKILL, lambda call: call.service == "iam" and once.acquire(blocking=False)):
        report = stack.audit(status=2)
    assert once.locked()
    assert (alarms(report), with_status(report, "not_checked")) == (EXPECTED, {})
    with signalling(stack, signal.SIGKILL, lambda call: call.name == "rds:DescribeDBInstances"):
        report = stack.audit(status=2)
    assert with_status(report, "not_checked") == {"aws_db_instance.main": "the provider crashes on aws_db_instance"}
    assert_harmless(stack, report)


def test_a_provider_that_hangs_is_given_up(stack):
    with signalling(stack, signal.SIGSTOP, lambda call: call.service == "rds"):
        report = stack.audit("--aws-timeout", "5")
    assert "timed out" in with_status(report, "not_checked")["aws_db_instance.main"]
    assert_harmless(stack, report)


def test_no_provider_outlives_a_killed_driftscope(stack):
    is_reading = threading.Event()

    def hook(call):
        if call.service != "rds" or not call.is_providers:
            return call.forward()
        is_reading.set()
        return call.hang()

    with Proxy(stack, hook):
        command = [BINARY, "audit", "--aws-timeout", "600"]
        audit = subprocess.Popen(command, cwd=stack.directory, env=stack.env, stdout=subprocess.DEVNULL)
        assert is_reading.wait(600)
        assert len(providers_in(stack)) == 1
        audit.kill()
        audit.wait()
        wait_until_no_provider(stack)


def test_changes_are_attributed_reverted_adopted_and_ignored(stack):
    queue, function, permission = "aws_sqs_queue.exports", "aws_lambda_function.report", "aws_lambda_permission.nightly"
    fleet, rule, alarm = "aws_autoscaling_group.hosts", "aws_cloudwatch_event_rule.nightly", "aws_cloudwatch_metric_alarm.backlog"
    report = stack.audit(who=True, status=2)
    for address in (queue, fleet, "aws_iam_policy.receipts", "aws_db_instance.main"):
        assert finding(report, "changed-in-aws", address)["changed_by"]["user"] == "oncall"

    def fix(address, title, *flags, code="changed-in-aws", status=0):
        return stack.run("fix", fix_id(finding(report, code, address), title), "--yes", *flags, status=status)

    fix(queue, "Revert")
    assert [call["action"] for call in stack.writes()] == ["sqs:SetQueueAttributes"]
    fix(fleet, "Adopt")
    fix(rule, "ignore_changes")
    fix(alarm, "Revert", code="deleted-in-aws")
    fix(function, "Revert")
    report = stack.audit(status=2)
    stack.forget_calls()
    assert f"--allow-destroy {permission}" in fix(permission, "Revert", status=1).stderr
    assert stack.writes() == []
    fix(permission, "Revert", "--allow-destroy", permission)
    left = EXPECTED - {queue, function, permission, fleet, rule, alarm}
    assert alarms(stack.audit(status=2)) == set(planned(stack.plan())) == left


def test_a_tag_with_two_owners_is_foreseen_and_settles_once_it_is_ignored(start):
    lab = start("empty")
    owners = {"tagged": 'tags = { Name = "a" }', "bare": ""}
    blocks = (
        f'resource "aws_vpc" "{name}" {{\n  cidr_block = "10.0.0.0/16"\n  {tags}\n}}\n'
        f'resource "aws_ec2_tag" "{name}" {{\n  resource_id = aws_vpc.{name}.id\n  key = "Team"\n  value = "data"\n}}\n'
        for name, tags in owners.items()
    )
    (lab.directory / "main.tf").write_text("".join(blocks))
    lab.init().terraform("apply", "-auto-approve")
    report = lab.audit(status=2)
    assert codes(report) == {("two-owners", f"aws_vpc.{name}") for name in owners}
    assert foreseen(report) == planned(lab.plan()) != {}
    for name in owners:
        lab.run("fix", fix_id(finding(lab.audit(), "two-owners", f"aws_vpc.{name}"), "ignore_changes"), "--yes")
    assert (alarms(lab.audit(status=0)), planned(lab.plan())) == (set(), {})


def test_a_task_definition_is_gone_when_deregistered_and_not_when_denied(start):
    lab = start("every-holder").init()
    address = "aws_ecs_task_definition.api"

    def status():
        return next(one["status"] for one in lab.audit()["resources"] if one["address"] == address)

    lab.knobs(deny=["ecs:DescribeTaskDefinition"])
    assert status() == "not_checked"
    lab.knobs(deny=[])
    lab.client("ecs").deregister_task_definition(taskDefinition=lab.state()[address]["arn"])
    assert status() == "missing"
