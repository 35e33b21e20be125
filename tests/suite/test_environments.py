"""A repository with workspaces, a partial backend and Terragrunt units."""

import os
import re
import tomllib
from pathlib import Path

import pytest

from harness.lab import BINARY

GROUP = """variable "name" {}
variable "range" {}
variable "vpc_id" { default = null }

resource "aws_security_group" "api" {
  name   = var.name
  vpc_id = var.vpc_id
  tags   = { Team = "shop" }
}

resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.api.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = var.range
}
"""
NETWORK = """variable "range" {}

resource "aws_vpc" "this" {
  cidr_block = var.range
  tags       = { Team = "shop" }
}

output "vpc_id" { value = aws_vpc.this.id }
"""
TERRAGRUNT = """remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket         = "states"
    key            = "${path_relative_to_include()}/terraform.tfstate"
    region         = "us-east-1"
    use_path_style = true
    use_lockfile   = true
  }
}

generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = <<-EOT
    provider "aws" {
      default_tags {
        tags = { ManagedBy = "terragrunt" }
      }
    }
  EOT
}
"""
INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n'
UNITS = {
    "modules/network/main.tf": NETWORK,
    "modules/app/main.tf": GROUP,
    "live/root.hcl": TERRAGRUNT,
    "live/network/terragrunt.hcl": INCLUDE
    + 'terraform { source = "../../modules//network" }\ninputs = { range = "10.40.0.0/16" }\n',
    "live/app/terragrunt.hcl": INCLUDE
    + 'terraform { source = "../../modules//app" }\ndependency "network" { config_path = "../network" }\n'
    + 'inputs = { name = "app", range = "10.4.0.0/16", vpc_id = dependency.network.outputs.vpc_id }\n',
}
BUCKET = 'bucket = "states"\nregion = "us-east-1"\nuse_path_style = true\n'


def write(lab, files):
    for name, text in files.items():
        (lab.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.directory / name).write_text(text)


def variables(name, number):
    return f'name = "{name}"\nrange = "10.{number}.0.0/16"\n'


@pytest.fixture
def lab(start):
    lab = start("empty")
    lab.env["PATH"] += f":{os.environ['LAB_HOME']}/terragrunt/bin:{lab.home}/bin"
    lab.env["TG_TF_PATH"] = "terraform"
    (lab.home / "bin").mkdir()
    (lab.home / "bin/driftscope").symlink_to(Path(BINARY).resolve())
    lab.client("s3").create_bucket(Bucket="states")
    return lab


def apply_units(lab):
    write(lab, UNITS)
    for unit in ("network", "app"):
        lab.shell("terragrunt", "run", "--working-dir", f"live/{unit}", "--", "apply", "-auto-approve")


def printed_fixes(lab, *flags):
    """The title and the command of each fix in the text report."""
    return re.findall(r"^ +fix  (.*): (driftscope fix .*)$", lab.run("audit", "--no-who", *flags, status=2).stdout, re.M)


def group(lab, name):
    return lab.client("ec2").describe_security_groups(Filters=[{"Name": "group-name", "Values": [name]}])["SecurityGroups"][0]


def retag(lab, *ids):
    lab.client("ec2").create_tags(Resources=list(ids), Tags=[{"Key": "Team", "Value": "data"}])


def test_after_init_every_environment_is_audited_and_fixed_as_printed(lab):
    write(lab, {"stacks/shop/main.tf": GROUP, "stacks/pay roll/main.tf": GROUP + 'terraform {\n  backend "s3" {}\n}\n'})
    lab.shell("terraform", "-chdir=stacks/shop", "init")
    for number, name in enumerate(["prod", "staging"]):
        write(lab, {f"stacks/shop/env/{name}.tfvars": variables(f"shop-{name}", number)})
        lab.shell("terraform", "-chdir=stacks/shop", "workspace", "new", name)
        lab.shell("terraform", "-chdir=stacks/shop", "apply", "-auto-approve", f"-var-file=env/{name}.tfvars")
        write(lab, {f"stacks/pay roll/{name}.tfvars": variables(f"pay-roll-{name}", number + 2)})
        write(lab, {f"stacks/pay roll/{name}.s3.tfbackend": f'{BUCKET}key = "pay/{name}"\n'})
        lab.shell("terraform", "-chdir=stacks/pay roll", "init", "-reconfigure", f"-backend-config={name}.s3.tfbackend")
        lab.shell("terraform", "-chdir=stacks/pay roll", "apply", "-auto-approve", f"-var-file={name}.tfvars")
    apply_units(lab)
    pointer = (lab.directory / "stacks/pay roll/.terraform/terraform.tfstate").read_bytes()

    lab.run("init")
    names = ["app", "network", "pay-roll-prod", "pay-roll-staging", "shop-prod", "shop-staging"]
    assert sorted(tomllib.loads((lab.directory / "driftscope.toml").read_text())["env"]) == names
    groups = {name: group(lab, name) for name in names if name != "network"}
    retag(lab, groups["app"]["VpcId"], *(one["GroupId"] for one in groups.values()))
    # Restoring a rule takes Terraform. Both directories were last used for staging.
    revoked = ["app", "pay-roll-prod", "shop-prod"]
    for name in revoked:
        lab.client("ec2").revoke_security_group_ingress(
            GroupId=groups[name]["GroupId"], IpPermissions=groups[name]["IpPermissions"]
        )

    lab.forget_calls()
    report = lab.audit("--all", status=2)
    assert lab.writes() == []
    assert sorted(one["stack"] for one in report["findings"]) == sorted(names + revoked)
    assert len({one["id"] for one in report["findings"]}) == len(report["findings"])
    assert (report["incomplete"], report["notices"], report.get("unevaluated")) == ([], [], None)

    fixes = printed_fixes(lab, "--all")
    for _, command in fixes:
        lab.shell("sh", "-c", f"{command} --dry-run")
    # A targeted apply of a rule would take its group's drift along, so the groups go first.
    repairs = [command for verb in ("Revert", "Restore") for title, command in fixes if title.startswith(verb)]
    assert len(repairs) == len(report["findings"]), fixes
    for command in repairs:
        assert "the finding is gone" in lab.shell("sh", "-c", f"{command} --yes").stdout
    assert lab.audit("--all", status=0)["findings"] == []
    assert (lab.directory / "stacks/pay roll/.terraform/terraform.tfstate").read_bytes() == pointer
    runs = {name: lab.run("journal", "--env", name).stdout.count("  done  ") for name in names}
    assert runs == {name: 1 + (name in revoked) for name in names}


def test_a_unit_is_edited_and_migrated_at_its_source(lab):
    apply_units(lab)
    retag(lab, group(lab, "app")["GroupId"])
    assert "modules/app/main.tf:" in lab.run("audit", "--no-who", "live/app", status=2).stdout
    [adopt] = [command for title, command in printed_fixes(lab, "--recursive") if title.startswith("Adopt")]
    assert "the finding is gone" in lab.shell("sh", "-c", f"{adopt} --yes --apply-rest").stdout
    assert 'Team = "data"' in (lab.directory / "modules/app/main.tf").read_text()

    lab.edit("modules/app/main.tf", '"https"', '"web"')
    lab.forget_calls()
    runbook = lab.run("migrate", "live/app", "--dry-run").stdout
    assert "terragrunt run --working-dir" in runbook and lab.writes() == []
    lab.run("migrate", "live/app", "--yes", "--apply-rest")
    assert "moved {" in (lab.directory / "modules/app/main.tf").read_text()
    assert {call["action"] for call in lab.writes()} == {"s3:PutObject", "s3:DeleteObject"}  # the state and its lock
    lab.shell("terragrunt", "run", "--working-dir", "live/app", "--", "plan", "-detailed-exitcode")


def test_an_audit_never_has_terragrunt_create_a_backend(lab):
    write(lab, UNITS | {"live/root.hcl": TERRAGRUNT.replace('"states"', '"absent"')})
    lab.forget_calls()
    refused = lab.run("audit", "--recursive", status=1, env={"TG_BACKEND_BOOTSTRAP": "true"}).stderr
    assert "live/app" in refused and "live/network" in refused
    assert lab.writes() == []
    lab.shell(
        "terragrunt",
        "run",
        "--working-dir",
        "live/network",
        "--",
        "init",
        env={"TG_BACKEND_BOOTSTRAP": "true", "TG_NON_INTERACTIVE": "true"},
        status=None,
    )
    assert "s3:CreateBucket" in [call["action"] for call in lab.writes()]


def test_each_environment_has_its_own_credentials(lab):
    write(lab, {"main.tf": NETWORK, "terraform.tfvars": 'range = "10.0.0.0/16"\n'})
    lab.init().terraform("apply", "-auto-approve")
    write(lab, {"driftscope.toml": '[env.shop]\nprofile = "shop"\n'})
    profiles = "".join(f"[{name}]\naws_access_key_id = {name}\naws_secret_access_key = lab\n" for name in ("shop", "other"))
    (lab.home / "aws-credentials").write_text(profiles)
    for flags, user in [(["--all"], "shop"), (["--env", "shop", "--profile", "other"], "other")]:
        lab.forget_calls()
        lab.audit(*flags, status=0)
        assert {call["user"] for call in lab.calls()} == {user}
    lab.forget_calls()
    lab.run("migrate", "--env", "shop", "--dry-run")
    assert {call["user"] for call in lab.calls()} == {"shop"}
    lab.run("snapshot", "--all", "--output", lab.home / "saved")
    assert [one["status"] for one in lab.audit("--snapshot", lab.home / "saved", status=0)["resources"]] == ["in_sync"]
