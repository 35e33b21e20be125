"""The evaluator against Terraform and OpenTofu themselves."""

import subprocess

import pytest

from harness.lab import ROOT, codes

GROUPS = """
provider "aws" {
  region = "us-east-1"
}

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

resource "aws_security_group" "partner" {
  for_each = yamldecode(file("settings.yaml")).partners
  name     = each.key
  tags = {
    Code    = filebase64sha256("code/app.zip")
    Files   = join(" ", fileset(path.module, "**/*.zip"))
    Folder  = basename(path.cwd)
    Missing = try(file("none"), fileexists("none"))
    Share   = 1 / 3
  }

  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = [each.value]
  }
}
"""


@pytest.mark.core
def test_the_console_gives_the_evaluators_answers(start):
    """The Rust tests that need the lab's programs: every function, the recorded answers, and 5,000 random expressions."""
    command = ["cargo", "test", "--locked", "--test", "language", "--", "--ignored"]
    done = subprocess.run(command, cwd=ROOT, env=start("empty").env, capture_output=True, text=True)
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout + done.stderr


def test_settings_in_files_are_compared(start):
    lab = start("empty")
    (lab.directory / "main.tf").write_text(GROUPS)
    (lab.directory / "settings.yaml").write_text("partners:\n  payments: 192.0.2.0/24\n  search: 198.51.100.0/24\n")
    (lab.directory / "code").mkdir()
    (lab.directory / "code/app.zip").write_bytes(b"PK\xff\xfe")
    lab.init().terraform("apply", "-auto-approve")
    report = lab.audit("--fail-on", "note", status=0)
    assert [resource["status"] for resource in report["resources"]] == ["in_sync"] * 2

    (lab.directory / "settings.yaml").write_text("partners:\n  payments: 0.0.0.0/0\n")
    report = lab.audit("--fail-on", "note", status=2)
    assert {address for _, address in codes(report)} == {
        f'aws_security_group.partner["{name}"]' for name in ("payments", "search")
    }
