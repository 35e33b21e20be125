"""What the command line says and does when things change under a run. The gate's cases are in crates/engine/tests."""

import shutil

from harness.lab import finding, fix_id

OLD, NEW = "aws_security_group.old", "aws_security_group.new"
ROTATE = ["rotate", "--from", OLD, "--to", NEW, "--yes", "--soak", "0"]
HTTPS = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "10.0.0.0/16"}


def test_resume_and_undo_judge_again_before_their_first_write(start):
    lab = start("rotation")
    ec2, before = lab.client("ec2"), lab.groups()
    lab.knobs(settle_s=0, deny=["elasticloadbalancing:SetSecurityGroups"])
    lab.run(*ROTATE, status=1)
    lab.knobs(deny=[])
    ec2.revoke_security_group_ingress(GroupId=lab.id(NEW), **HTTPS)
    lab.forget_calls()
    refused = lab.run("resume", "--yes", "--soak", "0", status=1)
    assert "--allow-downtime" in refused.stderr and "Nothing is lost" not in refused.stdout
    assert lab.writes() == []
    lab.run("resume", "--yes", "--soak", "0", "--allow-downtime")

    ec2.authorize_security_group_ingress(GroupId=lab.id(NEW), **HTTPS)
    ec2.revoke_security_group_ingress(GroupId=lab.id(OLD), **HTTPS)
    lab.forget_calls()
    assert "tcp 443" in lab.run("undo", "--yes", status=1).stderr
    assert lab.writes() == []
    ec2.authorize_security_group_ingress(GroupId=lab.id(OLD), **HTTPS)
    lab.run("undo", "--yes")
    assert lab.groups() == before


def test_an_interrupt_after_the_plan_stops_the_run(start):
    lab = start("renames").init()
    wrapper, before = lab.home / "terraform-then-interrupt", lab.files()
    program = lab.env.get("DRIFTSCOPE_TERRAFORM") or shutil.which("terraform", path=lab.env["PATH"])
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = show ] && kill -INT $PPID\nexec "{program}" "$@"\n')
    wrapper.chmod(0o755)
    assert "interrupted" in lab.run("migrate", "--yes", status=1, env={"DRIFTSCOPE_TERRAFORM": str(wrapper)}).stderr
    assert lab.files() == before


def test_a_line_break_in_a_tag_starts_no_line(start):
    lab = start("rotation")
    lab.client("ec2").create_tags(Resources=[lab.id(OLD)], Tags=[{"Key": "a\n::error::b", "Value": "c"}])
    done = lab.run("fix", fix_id(finding(lab.audit(), "changed-in-aws", OLD), "Revert"), "--yes")
    assert r"a\n::error::b" in done.stderr and "\n::error::" not in done.stdout + done.stderr
