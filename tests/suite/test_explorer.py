"""The real binary in a pseudo-terminal, against the lab."""

import json

from harness.terminal import ENTER, explore


def test_an_investigation(start):
    lab = start("console-changes")
    with explore(lab, "--who-timeout", "900", size=(80, 24)) as terminal:
        terminal.expect("Situation", "123456789012")
        terminal.select(lab.state()["aws_lb.public"]["dns_name"]).expect(
            "CONFIG", "STATE", "REALITY", "aws_lb.public", "idle_timeout", "│ 300", "│ 120", "│ 600", "[conflict]"
        )
        terminal.send("w").expect("Who changed", "oncall", "ModifyLoadBalancerAttributes").close_overlay("Who changed")
        terminal.send("g").expect("What holds", "listener", "healthy").close_overlay("What holds")
        terminal.send("o").expect("console.aws.amazon.com").close_overlay("AWS console")
        terminal.send("i").expect("Ignore which").send(ENTER).expect("Reason").send(f"Hotfix{ENTER}").expect("1 finding ignored")
        terminal.select("bastion").expect("Unread").send(ENTER).until(lambda: "Unread" not in terminal.text, "the costly reads")
        assert terminal.send("q").wait() == 0 and terminal.is_restored()
    assert 'reason = "Hotfix"' in (lab.directory / ".driftscope-ignore.toml").read_text()
    assert lab.writes() == []


def test_who_is_asked_again_after_a_failure(start):
    lab = start("clean")
    timeout = [{"Key": "idle_timeout.timeout_seconds", "Value": "600"}]
    lab.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=lab.id("aws_lb.public"), Attributes=timeout)
    lab.knobs(deny=["cloudtrail:*"])
    with explore(lab, "--who-timeout", "900") as terminal:
        terminal.expect("UTC").select(lab.state()["aws_lb.public"]["dns_name"]).expect("[changed-in-aws]")
        terminal.send("w").expect("Who changed things is not known").close_overlay("Who changed aws_lb")
        lab.knobs(deny=[])
        terminal.send("w").expect("oncall", "ModifyLoadBalancerAttributes")


def test_a_rotation_by_keys_alone(start):
    lab = start("rotation")
    lab.knobs(settle_s=0.2)
    old, new = lab.id("aws_security_group.old"), lab.id("aws_security_group.new")
    with explore(lab, "--soak", "1") as terminal:
        terminal.expect("read ", "UTC").select("aws_security_group.old").send("f").choose("to new")
        terminal.expect("Attach", "create-launch-template-version").send(ENTER).expect("It can cut traffic")
        terminal.send(f"y{ENTER}").expect("nothing was changed")
        assert lab.writes() == []
        terminal.send(ENTER).expect("It can cut traffic").send(lab.directory.name + ENTER).expect("is done")
    assert {frozenset(history[-1]) for history in lab.timeline().values() if old in history[0]} == {frozenset([new])}


def test_a_risk_that_comes_after_the_preview_takes_the_name_again(start):
    lab = start("rotation")
    lab.knobs(settle_s=0)
    https = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "10.0.0.0/16"}
    with explore(lab, "--soak", "0") as terminal:
        terminal.expect("read ", "UTC").select("aws_security_group.old").send("f").choose("to new").expect("Attach")
        lab.client("ec2").revoke_security_group_ingress(GroupId=lab.id("aws_security_group.new"), **https)
        terminal.send(ENTER).expect("It can cut traffic").send(lab.directory.name + ENTER).expect("Stopped", "tcp 443")
        terminal.send(ENTER).expect("accepts the risks above").send(lab.directory.name + ENTER).expect("is done")


def test_a_node_refresh_by_keys_alone(start):
    lab = start("stale-cache-nodes").init()
    with explore(lab) as terminal:
        terminal.expect("read ", "UTC").select("output.session_nodes").expect("stale-output").send("f").choose(
            "Refresh the state"
        )
        terminal.expect("terraform plan").send(ENTER).expect("Type y").send(f"y{ENTER}").expect("the finding is gone")
    assert len(json.loads(lab.terraform("output", "-json").stdout)["session_nodes"]["value"]) == 4


def test_a_walkthrough_with_one_step_done_by_hand(start):
    lab = start("sg-forces-replacement").init()
    with explore(lab, "migrate") as terminal:
        terminal.expect("Step 1 of 2", "needless destroys: 1 of 1 left").send("b").expect("does not have the edit yet")
        lab.edit("main.tf", "security_groups = [", "vpc_security_group_ids = [")
        for _ in range(2):
            lab.edit("main.tf", "].name,", "].id,")
        terminal.send("b").expect("Step 2 of 2", "0 of 1 left").send(ENTER).expect("Type")
        terminal.send(f"{lab.directory.name}{ENTER}").expect("is done")
    lab.terraform("plan", "-detailed-exitcode")


def test_read_only_previews_and_says_why_keys_are_off(start):
    lab = start("console-changes")
    before = lab.files()
    with explore(lab, "--read-only", "--no-who") as terminal:
        terminal.expect("READ-ONLY", "UTC").select("aws_lb.public").send("i").expect("Ignoring is off")
        terminal.send("f").choose("Revert").expect("modify-load-balancer-attributes").send(ENTER).expect("Running is off")
    assert (lab.writes(), lab.files()) == ([], before)


def test_the_keyboard_works_with_state_on_standard_input(start):
    lab = start("console-changes")
    with explore(lab, "--state", "-", "--no-who", stdin=lab.directory / "terraform.tfstate") as terminal:
        terminal.expect("UTC").select("aws_lb.public").expect("600")
        assert terminal.send("q").wait() == 0


def test_a_hanging_aws_does_not_freeze_the_screen(start):
    lab = start("console-changes")
    lab.knobs(hang=["*"])
    with explore(lab, "--aws-timeout", "100") as terminal:
        terminal.expect("reading 0/").select("aws_lb.public").expect("Reading AWS", "CONFIG")
        terminal.send("2G").expect("xff_header")
        assert terminal.send("q").wait() == 0


def test_watch_marks_what_is_new_and_the_editor_gets_the_line(start):
    lab = start("rotation")
    lab.env["VISUAL"] = f"sh -c 'echo \"$@\" > {lab.home}/edited' editor"
    with explore(lab, "--watch", "1", "--no-who") as terminal:
        terminal.expect("UTC")
        lab.client("ec2").create_tags(Resources=[lab.id("aws_vpc.main")], Tags=[{"Key": "New", "Value": "1"}])
        terminal.expect("*new", "tags.New").send("e").until((lab.home / "edited").exists, "the editor").settle()
        terminal.send("?").expect("Help")
    assert (lab.home / "edited").read_text().strip().endswith("network.tf")


def test_a_run_that_was_rolled_back_does_not_go_on(start):
    lab = start("rotation")
    lab.knobs(settle_s=0)
    with explore(lab, "--soak", "600") as terminal:
        terminal.expect("read ", "UTC").select("aws_security_group.old").send("f").choose("to new").expect("Attach")
        terminal.send(ENTER).expect("It can cut traffic").send(lab.directory.name + ENTER).expect("watching for")
        lab.knobs(unhealthy=[lab.id("aws_instance.web")])
        terminal.expect("was rolled back")
        lab.forget_calls()
        terminal.send(ENTER).until(lambda: "Step " not in terminal.text, "the checklist to close")
    assert lab.writes() == []
