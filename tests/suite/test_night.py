"""An incident from the alarm to a healthy stack: health, the timeline and the situation."""

import json
import os
import random
import signal

import pytest

from harness.terminal import ENTER, explore

GROUP = "aws_lb_target_group.api"
RULE = "aws_vpc_security_group_ingress_rule.cache_from_web"
RANDOM_INPUTS = int(os.environ.get("RANDOM_INPUTS", 1500))


def health(report):
    return {one["address"]: one["health"]["status"] for one in report["resources"] if one["health"]}


def timeline(lab, *arguments, **options):
    return json.loads(lab.run("timeline", "--format", "json", *arguments, **options).stdout)


@pytest.mark.parametrize("size", [pytest.param((80, 24), marks=pytest.mark.core), (160, 45)], ids=["80x24", "160x45"])
def test_three_keys_answer_each_question_and_one_run_ends_the_night(start, size):
    lab = start("night").init()
    with explore(lab, "--who-timeout", "900", size=size) as terminal:
        terminal.read_out(
            "1 down",
            f"{GROUP} is down",
            "codes: [404]",
            "from /health to /ready in AWS by release",
            "aws_db_instance.orders (tcp 5432) at aws_network_acl.data by netops",
            f"aws_instance.web[1] → aws_elasticache_cluster.sessions (tcp 6379) at {RULE} by cleanup-job",
            "keeps ingress tcp 6379 from 10.0.10.0/24",
        )
        terminal.send("t").read_out("oncall aws_security_group.cache AuthorizeSecurityGroupIngress").close_overlay("Timeline")
        terminal.send("fG" + ENTER).read_out("1. Restore", "2. Set the health check", "3. Delete the ingress", "4. Revoke")
        assert lab.writes() == []
        terminal.send(ENTER).expect("Type").send(lab.directory.name + ENTER).read_out("is done", "the findings are gone")
        terminal.close_overlay("as one run").read_out("Nothing is seen to be down", "The next apply changes nothing")
        terminal.send(f":save {lab.home}/night.md{ENTER}").expect("Saved")
    actions = [call["action"].partition(":")[2] for call in lab.writes()]
    assert actions == [
        "AuthorizeSecurityGroupIngress",
        "ModifyTargetGroup",
        "DeleteNetworkAclEntry",
        "RevokeSecurityGroupIngress",
    ]
    report = lab.audit(status=0)
    assert (report["findings"], set(health(report).values())) == ([], {"healthy"})
    lab.terraform("plan", "-detailed-exitcode")
    assert "Fix 4 findings as one run" in (lab.home / "night.md").read_text().partition("What was done")[2]


def test_read_only_previews_the_run_and_refuses_it(start):
    lab = start("night")
    before = lab.files()
    with explore(lab, "--read-only", "--no-who") as terminal:
        terminal.expect("READ-ONLY", "before you apply").send("Fxxxf").expect("as one run").send(ENTER).expect("Running is off")
    assert (lab.writes(), lab.files()) == ([], before)


def test_health_changes_no_exit_code_and_the_watch_shows_it(start):
    lab = start("clean")
    group = 'module.service["web"].aws_lb_target_group.this'
    targets = [lab.id(f'module.service["web"].aws_instance.this[{index}]') for index in (0, 1)]
    assert set(health(lab.audit(status=0)).values()) == {"healthy"}
    with explore(lab, "--watch", "1", "--no-who", size=(80, 24)) as terminal:
        terminal.expect("Resources")
        lab.knobs(unhealthy=targets[:1])
        terminal.read_out("Situation", "1 of 2 targets healthy", "*new")
        lab.knobs(unhealthy=targets)
        terminal.read_out("1 down", f"{group} is down", "Request timed out")
    assert health(lab.audit(status=0))[group] == "down"
    lab.knobs(deny=["ec2:DescribeInstanceStatus"])
    report = lab.audit(status=0)
    assert "aws_instance.bastion" not in health(report) and "ec2:DescribeInstanceStatus" in str(report["notices"])


@pytest.mark.core
def test_the_timeline_has_each_write_once_whether_it_left_drift_or_not(start):
    lab = start("night")
    member = lab.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"][0]["Instances"][0]["InstanceId"]
    lab.knobs(trail_age_s=3 * 3600)
    lab.client("ec2", "early").reboot_instances(InstanceIds=[member])
    lab.knobs(trail_age_s=60)
    lab.client("rds", "dba").modify_db_instance(DBInstanceIdentifier="orders", MasterUserPassword="canary-secret-by-hand")
    lab.client("ec2", "stranger").create_vpc(CidrBlock="10.9.0.0/16")
    assert [(one["user"], one["address"]) for one in timeline(lab)["events"]] == [
        ("dba", "aws_db_instance.orders"),
        ("oncall", "aws_lb.shop"),
        ("oncall", "aws_lb.shop"),
        ("release", GROUP),
        ("netops", "aws_network_acl.data"),
        ("oncall", "aws_security_group.cache"),
        ("cleanup-job", RULE),
        ("terraform-ci", None),
    ]
    [early] = timeline(lab, "--since", "4h", "--user", "early")["events"]
    assert early["address"] == "aws_autoscaling_group.workers"
    text = lab.run("timeline", "--resource", "aws_lb.shop", "--user", "oncall").stdout
    assert "idle_timeout.timeout_seconds=300" in text and "Looked back to" in text and len(text.splitlines()) == 3
    lab.knobs(deny=["cloudtrail:*"])
    assert "LookupEvents" in timeline(lab, status=3)["incomplete"][0]


def test_another_environment_keeps_the_place_and_both_stand_side_by_side(start):
    lab = start("empty")
    code = (
        'variable "team" {}\n\nresource "aws_vpc" "main" {\n  cidr_block = "10.0.0.0/16"\n  tags       = { Team = var.team }\n}\n'
    )
    (lab.directory / "main.tf").write_text(code)
    lab.init()
    declared = ""
    for name in ("dev", "live"):
        (lab.directory / f"{name}.tfvars").write_text(f'team = "team-{name}"\n')
        lab.terraform("workspace", "new", name)
        lab.terraform("apply", "-auto-approve", f"-var-file={name}.tfvars")
        declared += f'[env.{name}]\nworkspace = "{name}"\nvar_files = ["{name}.tfvars"]\n'
    (lab.directory / "driftscope.toml").write_text(
        declared + 'read_only = true\nproduction = true\n[env.lost]\ndir = "nowhere"\n'
    )
    with explore(lab, "--env", "live", "--no-who") as terminal:
        terminal.expect("PRODUCTION", "READ-ONLY", "UTC").select("aws_vpc.main").expect("team-live")
        terminal.send("V").expect("│ team-dev", "│ team-live", "lost could not be loaded").close_overlay("in AWS at")
        terminal.send(f":env lost{ENTER}").expect("Refused", "PRODUCTION").close_overlay("Refused")
        terminal.send(f":env dev{ENTER}").expect("aws_vpc.main", "team-dev", "UTC")
        assert not any(text in terminal.text for text in ("PRODUCTION", "READ-ONLY", "team-live"))
        terminal.send(f":env live{ENTER}").expect("READ-ONLY", "team-live")


def random_input(luck, keys):
    column, row = luck.randint(1, 170), luck.randint(1, 50)
    # Two escapes are one press of Escape, whatever follows.
    choices = [luck.choice(keys), ENTER, "\x1b\x1b", f"\x1b[<{luck.choice([0, 64, 65])};{column};{row}M", (column, row)]
    return luck.choices(choices, weights=[40, 6, 8, 4, 1])[0]


@pytest.mark.parametrize(("flags", "consent"), [(["--read-only"], ""), ([], "yi")], ids=["read-only", "without-consent"])
def test_random_input_writes_nothing(start, flags, consent):
    """Where it may write, the keys with which a person agrees to that are left out."""
    lab = start("night")
    lab.env["VISUAL"] = "true"
    luck, before, left = random.Random(7), lab.files(), RANDOM_INPUTS
    keys = [key for key in [*map(chr, range(32, 127)), *"\t\x02\x04\x06\x15fffFFStx"] if key not in "q" + consent]
    while left > 0:
        with explore(lab, *flags) as terminal:
            terminal.expect("before you apply")
            # The command line can quit and suspend.
            while left > 0 and terminal.process.poll() is None:
                terminal.process.send_signal(signal.SIGCONT)
                given, left = random_input(luck, keys), left - 1
                terminal.send(given) if isinstance(given, str) else terminal.resize(*given)
                terminal.drain()
            assert terminal.process.poll() in (None, 0)
    assert (lab.writes(), lab.files()) == ([], before)
