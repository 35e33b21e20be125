"""The interfaces that other services keep in a VPC. After a write to one of them, EC2 is brought in line with what it has."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from moto.backends import get_backend
from moto.ec2.utils import random_private_ip

from .request import ACCOUNT, Request


@dataclass
class Wanted:
    subnet: str
    groups: list[str]
    description: str
    requester: str
    kind: str = "interface"
    made_by_moto: str | None = None


Listing = Iterator[tuple[str, Wanted]]  # each with a key that stays the same while the interface does


def _backend(service: str, region: str) -> Any:
    return get_backend(service)[ACCOUNT][region]


def _databases(region: str) -> Listing:
    for database in _backend("rds", region).databases.values():
        subnet_group = getattr(database, "db_subnet_group", None)
        subnets = subnet_group._subnets if subnet_group else list(_backend("ec2", region).get_default_subnets().values())
        for subnet in subnets[: 2 if database.multi_az else 1]:
            wanted = Wanted(subnet.id, database.vpc_security_group_ids, "RDSNetworkInterface", "amazon-rds")
            yield f"{database.db_instance_identifier} {subnet.id}", wanted


def _functions(region: str) -> Listing:
    """Functions with the same subnet and groups share an interface, which is named after the first."""
    for function in _backend("lambda", region)._lambdas.latest():
        config = function._vpc_config or {}
        groups = sorted(config.get("SecurityGroupIds", []))
        for subnet in config.get("SubnetIds", []):
            description = f"AWS Lambda VPC ENI-{function.function_name}"
            yield f"{subnet} {groups}", Wanted(subnet, groups, description, f"awslambda_{ACCOUNT}", "lambda")


def _tasks(region: str) -> Listing:
    """A service has as many tasks as it wants, and a change to its network replaces them at once."""

    def task(key: str, network: dict[str, Any], number: int, made_by_moto: str | None = None) -> tuple[str, Wanted]:
        subnet, groups = network["subnets"][number % len(network["subnets"])], network.get("securityGroups", [])
        key = f"{key} {number} {subnet} {groups}"
        attachment = f"arn:aws:ecs:{region}:{ACCOUNT}:attachment/{uuid5(NAMESPACE_URL, key)}"
        return key, Wanted(subnet, groups, attachment, "amazon-ecs", made_by_moto=made_by_moto)

    ecs = _backend("ecs", region)
    for key, service in ecs.services.items():
        if service.status == "ACTIVE" and (network := service.network_configuration.get("awsvpcConfiguration")):
            yield from (task(key, network, number) for number in range(service.desired_count or 0))
    for running in (one for cluster in ecs.tasks.values() for one in cluster.values() if one.desired_status != "STOPPED"):
        for attachment in running.attachments:
            made = next(detail["value"] for detail in attachment["details"] if detail["name"] == "networkInterfaceId")
            yield task(running.task_arn, running.network_configuration["awsvpcConfiguration"], 0, made)


def _endpoints(region: str) -> Listing:
    ec2 = _backend("ec2", region)
    for endpoint in ec2.vpc_end_points.values():
        groups = endpoint.security_group_ids or [ec2.get_default_security_group(endpoint.vpc_id).id]
        for name in endpoint.network_interface_ids if endpoint.state != "deleted" else []:
            description = f"VPC Endpoint Interface {endpoint.id}"
            yield name, Wanted(ec2.enis[name].subnet.id, groups, description, "727180483921", "vpc_endpoint", name)


def _nat_gateways(region: str) -> Listing:
    for nat in _backend("ec2", region).nat_gateways.values():
        if nat.state != "deleted":
            yield (
                nat.id,
                Wanted(nat.subnet_id, [], f"Interface for NAT Gateway {nat.id}", "130541447523", "natGateway", nat._eni.id),
            )


def _transit_attachments(region: str) -> Listing:
    for attachment in _backend("ec2", region).transit_gateway_attachments.values():
        for subnet in getattr(attachment, "subnet_ids", []) if attachment.state != "deleted" else []:
            description = f"Network Interface for Transit Gateway Attachment {attachment.id}"
            yield f"{attachment.id} {subnet}", Wanted(subnet, [], description, "amazon-tgw", "transit_gateway")


OWNERS: dict[str, Callable[[str], Listing]] = {
    "rds:*DB*": _databases,
    "lambda:*Function*": _functions,
    "ecs:*": _tasks,
    "ec2:*VpcEndpoint*": _endpoints,
    "ec2:*NatGateway": _nat_gateways,
    "ec2:*TransitGatewayVpcAttachment": _transit_attachments,
}

_held: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)


def _take_over(ec2: Any, wanted: Wanted) -> Any:
    if not wanted.made_by_moto:
        return ec2.create_network_interface(wanted.subnet, None, description=wanted.description)
    interface = ec2.enis[wanted.made_by_moto]
    interface.description = wanted.description
    return interface


def _move_into_subnet(ec2: Any, interface: Any) -> None:
    interface.private_ip_address = random_private_ip(interface.subnet.cidr_block)
    interface.private_ip_addresses = [{"Primary": True, "PrivateIpAddress": interface.private_ip_address}]
    for nat in (nat for nat in ec2.nat_gateways.values() if nat._eni is interface):
        nat.address_set[0]["privateIp"] = interface.private_ip_address


def _release(ec2: Any, interface: Any) -> None:
    for address in [address for address in ec2.addresses if address.eni is interface]:
        ec2.disassociate_address(association_id=address.association_id)
    ec2.enis.pop(interface.id, None)


def after_write(request: Request, reply: bytes) -> None:
    region = request.scope[1]
    for owner in (glob for glob in OWNERS if request.matches([glob])):
        ec2, held = _backend("ec2", region), _held[region, owner]
        listed = dict(reversed(list(OWNERS[owner](region))))
        for key in held.keys() - listed.keys():
            _release(ec2, held.pop(key))
        for key, wanted in listed.items():
            if key not in held:
                held[key] = _take_over(ec2, wanted)
                # One that a recording made keeps the address that its state has.
                if wanted.made_by_moto and wanted.made_by_moto.encode() in reply:
                    _move_into_subnet(ec2, held[key])
            interface = held[key]
            interface._group_set = list(filter(None, map(ec2.get_security_group_from_id, wanted.groups)))
            interface.interface_type, interface.requester_id, interface.status = wanted.kind, wanted.requester, "in-use"
            interface.requester_managed = wanted.kind != "lambda"
