"""The same resources in one account, both as one stack and as the workspaces of a repository."""

import json
from pathlib import Path
from typing import Any

from harness.lab import Lab

SUBNETS, GROUPS = 39, 60  # with their VPC, 100 resources
ROOT = """variable "sites" {
  type = set(string)
}

module "site" {
  source   = "./site"
  for_each = var.sites
  name     = each.key
}
"""
SITE = f"""variable "name" {{}}

resource "aws_vpc" "this" {{
  cidr_block = "10.0.0.0/16"
}}

resource "aws_subnet" "this" {{
  count      = {SUBNETS}
  vpc_id     = aws_vpc.this.id
  cidr_block = cidrsubnet("10.0.0.0/16", 8, count.index)
}}

resource "aws_security_group" "this" {{
  count  = {GROUPS}
  vpc_id = aws_vpc.this.id
  name   = "${{var.name}}-${{count.index}}"

  egress {{
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }}
}}
"""


def create(ec2: Any, site: str) -> list[dict[str, Any]]:
    """Returns the site's resources as state has them. One of them has drifted."""

    def stored(kind: str, instances: list[dict[str, Any]]) -> dict[str, Any]:
        shared = {"region": "us-east-1", "tags": {}, "tags_all": {}}
        keys = [{}] if kind == "aws_vpc" else [{"index_key": index} for index in range(len(instances))]
        return {
            "module": f'module.site["{site}"]',
            "mode": "managed",
            "type": kind,
            "name": "this",
            "provider": 'provider["registry.terraform.io/hashicorp/aws"]',
            "instances": [key | {"attributes": one | shared} for key, one in zip(keys, instances, strict=True)],
        }

    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnets, groups = [], []
    for block in (f"10.0.{index}.0/24" for index in range(SUBNETS)):
        subnet = ec2.create_subnet(VpcId=vpc, CidrBlock=block)["Subnet"]
        subnets.append({"id": subnet["SubnetId"], "vpc_id": vpc, "cidr_block": block})
    everywhere = {"protocol": "-1", "from_port": 0, "to_port": 0, "cidr_blocks": ["0.0.0.0/0"]}
    for name in (f"{site}-{index}" for index in range(GROUPS)):
        group = ec2.create_security_group(VpcId=vpc, GroupName=name, Description="Managed by Terraform")["GroupId"]
        groups.append({"id": group, "vpc_id": vpc, "name": name, "ingress": [], "egress": [everywhere]})
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Team", "Value": "data"}])
    return [
        stored("aws_vpc", [{"id": vpc, "cidr_block": "10.0.0.0/16"}]),
        stored("aws_subnet", subnets),
        stored("aws_security_group", groups),
    ]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def build(lab: Lab, environments: int) -> None:
    """Makes the directories `whole` and `split`."""

    def state(resources: list[dict[str, Any]]) -> str:
        return json.dumps({"version": 4, "terraform_version": "1.15.5", "serial": 1, "resources": resources})

    ec2, whole, split = lab.client("ec2"), lab.directory / "whole", lab.directory / "split"
    sites = {f"site{number}": create(ec2, f"site{number}") for number in range(environments)}
    for root in (whole, split):
        write(root / "main.tf", ROOT)
        write(root / "site/main.tf", SITE)
    write(whole / "terraform.tfvars", f"sites = {json.dumps(list(sites))}\n")
    write(whole / "terraform.tfstate", state([resource for resources in sites.values() for resource in resources]))
    for site, resources in sites.items():
        write(split / f"{site}.tfvars", f'sites = ["{site}"]\n')
        write(split / f"terraform.tfstate.d/{site}/terraform.tfstate", state(resources))
    lab.run("--chdir", "split", "init")
