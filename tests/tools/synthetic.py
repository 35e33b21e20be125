"""Snapshots of any size, written without a lab, for measuring how cost grows."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

ACCOUNT, REGION, VPC = "123456789012", "us-east-1", "vpc-1"
# What AWS has of these kinds is all in the snapshot, even if that is nothing.
KINDS = ("caller", "instance", "group", "rules", "interface", "subnet", "vpc", "volume", "template")
KINDS += ("balancer", "target_group", "cache_cluster", "replication_group")
UNKNOWN = {"$unknown": ""}


class Stack:
    """A configuration, with its state, its plan and what AWS has."""

    def __init__(self, terraform: str = "1.15.5") -> None:
        self.terraform = terraform
        self.blocks: list[str] = []
        self.objects: list[Json] = []
        self.changes: list[Json] = []
        self.aws: dict[str, Json] = defaultdict(dict)
        self.aws["caller"]["self"] = {"account": ACCOUNT, "arn": f"arn:aws:iam::{ACCOUNT}:user/benchmark", "region": REGION}

    def declare(self, address: str, *lines: str) -> None:
        kind, name = address.split(".")
        self.blocks.append(f'resource "{kind}" "{name}" {{\n' + "".join(f"  {line}\n" for line in lines) + "}\n")

    def store(self, address: str, attributes: Json) -> Json:
        attributes = attributes | {"region": REGION, "owner_id": ACCOUNT}
        self.objects.append({"address": address, "provider": "aws", "attributes": attributes})
        return attributes

    def group(self, name: str, *lines: str) -> str:
        group = {"id": f"sg-{len(self.aws['group']):08x}", "name": name, "vpc_id": VPC}
        self.declare(f"aws_security_group.{name}", f'name = "{name}"', *lines)
        self.store(f"aws_security_group.{name}", group)
        self.aws["group"][group["id"]] = group
        self.aws["rules"][group["id"]] = []
        return group["id"]

    def admit(self, group: str, **peer: str) -> None:
        """Adds a rule in AWS alone."""
        rule = {"id": f"sgr-{group[3:]}", "security_group_id": group, "direction": "ingress", "ip_protocol": "tcp"}
        self.aws["rules"][group].append(rule | {"from_port": 5432, "to_port": 5432} | peer)

    def instance(self, number: int, group: str, *lines: str, **attributes: Any) -> Json:
        """Returns its state."""
        instance, interface, address = f"i-{number:08x}", f"eni-{number:08x}", f"10.0.{number // 250}.{number % 250 + 4}"
        known = {"id": instance, "vpc_security_group_ids": [group], "primary_network_interface_id": interface} | attributes
        names = [self.aws["group"][group]["name"]]
        self.aws["instance"][instance] = known | {"vpc_id": VPC, "group_names": names, "instance_state": "running"}
        self.aws["interface"][interface] = {
            "id": interface,
            "instance_id": instance,
            "instance_owner_id": ACCOUNT,
            "device_index": 0,
            "interface_type": "interface",
            "vpc_id": VPC,
            "security_groups": [group],
            "private_ip": address,
            "private_ips": [address],
        }
        self.declare(f"aws_instance.n{number}", *lines)
        return self.store(f"aws_instance.n{number}", known)

    def plan_a_group(self) -> None:
        self.declare("aws_security_group.new", 'name = "new"')
        self.changes.append({"address": "aws_security_group.new", "action": "create", "after": {"id": UNKNOWN, "name": "new"}})

    def snapshot(self) -> bytes:
        material: Json = {"name": "benchmark", "workspace": "default"}
        material["state"] = {"terraform_version": self.terraform, "objects": self.objects}
        if self.changes:
            material["plan"] = {"terraform_version": self.terraform, "changes": self.changes, "refreshed": self.objects}
        tables = {kind: {"items": self.aws[kind], "answered": {"all": [""]}} for kind in KINDS}
        stack = {"material": material, "sources": {"main.tf": "\n".join(self.blocks)}, "arguments": {}}
        inventory = [[{"access": "", "region": REGION}, tables]]
        return json.dumps(
            {"format_version": 1, "taken": "2026-01-01T00:00:00Z", "stacks": [stack], "inventory": inventory}
        ).encode()


def retagged(stack: Stack, number: int, team: str) -> None:
    subnet = {"id": f"subnet-{number:08x}", "vpc_id": VPC}
    stack.declare(f"aws_subnet.n{number}", f"tags = {{ Team = {team} }}")
    stack.store(f"aws_subnet.n{number}", subnet | {"tags": {"Team": "shop"}, "tags_all": {"Team": "shop"}})
    stack.aws["subnet"][subnet["id"]] = subnet | {"tags": {"Team": "data"}}


def drifted_literals(count: int) -> Stack:
    stack = Stack()
    for number in range(count):
        retagged(stack, number, '"shop"')
    return stack


def drifted_variables(count: int) -> Stack:
    stack = Stack()
    for number in range(count):
        stack.blocks.append(f'variable "team{number}" {{\n  default = "shop"\n}}\n')
        retagged(stack, number, f"var.team{number}")
    return stack


def stray_rules(count: int) -> Stack:
    stack = Stack()
    for number in range(count):
        stack.admit(stack.group(f"n{number}"), cidr_ipv4="10.0.0.0/8")
    return stack


def names_for_ids(count: int) -> Stack:
    stack = Stack()
    group = stack.group("web")
    for number in range(count):
        stack.instance(number, group, "vpc_security_group_ids = [aws_security_group.web.name]")
    return stack


def hidden_changes(count: int) -> Stack:
    stack = Stack()
    group = stack.group("web")
    stack.plan_a_group()
    for number in range(count):
        state = stack.instance(number, group, "vpc_security_group_ids = compact([aws_security_group.new.id])")
        stack.changes.append({"address": f"aws_instance.n{number}", "action": "no_op", "before": state, "after": state})
    return stack


def unknowns_through_try(count: int) -> Stack:
    stack = Stack(terraform="1.3.9")
    group = stack.group("web")
    stack.plan_a_group()
    stack.blocks.append('locals {\n  app = { ami = "ami-1", group = aws_security_group.new.id }\n}\n')
    for number in range(count):
        state = stack.instance(number, group, "ami = try(local.app.ami, null)", ami="ami-1")
        change = {"action": "delete_then_create", "before": state, "after": state | {"ami": UNKNOWN}, "replace_paths": [["ami"]]}
        stack.changes.append({"address": f"aws_instance.n{number}"} | change)
    return stack


def self_admitting_group(holders: int) -> Stack:
    """Every holder of `old` may reach every other. `new` has no rules."""
    stack = Stack()
    old = stack.group("old")
    stack.group("new")
    stack.admit(old, referenced_security_group_id=old)
    for number in range(holders):
        stack.instance(number, old, "vpc_security_group_ids = [aws_security_group.old.id]")
    return stack


# Each makes one finding a block, which must offer the fix that is named. The last three are proved by evaluation.
FINDINGS: list[tuple[Callable[[int], Stack], str]] = [
    (drifted_literals, "Adopt AWS's value"),
    (drifted_variables, "Adopt AWS's value"),
    (stray_rules, "Adopt it with an import block"),
    (names_for_ids, "Use vpc_security_group_ids"),
    (hidden_changes, "Remove the call"),
    (unknowns_through_try, "Write lookup()"),
]
