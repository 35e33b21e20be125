"""Holders of groups that need have no interface: launch templates, fleets, services, functions and databases."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from moto.autoscaling.models import FakeAutoScalingGroup
from moto.backends import get_backend
from moto.core.responses import ActionResult
from moto.ec2.responses import EC2Response
from moto.ecs.models import EC2ContainerServiceBackend, Service

from . import edition
from .knobs import knobs
from .request import ACCOUNT

Listing = Iterator[tuple[str, list[str]]]  # a holder, and its groups

# Service's ARN -> the reads that are left until its deployment has replaced the old tasks.
_deploying: dict[str, int] = {}


def _backend(service: str, region: str) -> Any:
    return get_backend(service)[ACCOUNT][region]


def _version_groups(version: Any) -> list[str]:
    in_interfaces = (group for one in version.data.get("NetworkInterfaces", []) for group in one.get("Groups", []))
    return [*version.data.get("SecurityGroupIds", []), *in_interfaces]


def _fleet_groups(fleet: FakeAutoScalingGroup) -> list[str]:
    return _version_groups(fleet.ec2_launch_template.get_version(fleet.launch_template_version))


def _task_groups(network: dict[str, Any] | None) -> list[str]:
    return (network or {}).get("awsvpcConfiguration", {}).get("securityGroups", [])


def listed(region: str) -> Listing:
    """Each under its type and its name."""
    ec2, rds = _backend("ec2", region), _backend("rds", region)
    for template in ec2.launch_templates.values():
        yield f"template {template.name}", _version_groups(template.latest_version())
        yield f"default {template.name}", _version_groups(template.default_version())
    for fleet in _backend("autoscaling", region).autoscaling_groups.values():
        if fleet.ec2_launch_template:
            yield f"fleet {fleet.name}", _fleet_groups(fleet)
    for service in _backend("ecs", region).services.values():
        yield f"service {service.name}", _task_groups(service.network_configuration)
    for function in _backend("lambda", region)._lambdas.latest():
        yield f"function {function.function_name}", (function._vpc_config or {}).get("SecurityGroupIds", [])
    for name, database in rds.databases.items():
        yield f"database {name}", database.vpc_security_group_ids
    for name, cluster in rds.clusters.items():
        yield f"cluster {name}", cluster.vpc_security_group_ids


def _inheriting(original: Callable) -> Callable:
    """A new version starts from its source's settings."""

    def create_version(self: EC2Response) -> ActionResult:
        result = original(self)
        if source := self._get_param("SourceVersion"):
            template = self.ec2_backend.get_launch_template(result.result["LaunchTemplateVersion"]["LaunchTemplateId"])
            data = template.latest_version().data
            data.update(deepcopy(template.get_version(source).data) | data)
        return result

    return create_version


def _launching_with_groups(original: Callable) -> Callable:
    """A fleet's new instances get the groups of the version that it names."""

    def launch(self: FakeAutoScalingGroup, *args: Any, **options: Any) -> None:
        earlier = len(self.instance_states)
        original(self, *args, **options)
        if edition.is_latest() and self.ec2_launch_template and (groups := _fleet_groups(self)):
            for state in self.instance_states[earlier:]:
                state.instance.nics[0]._group_set = list(map(self.ec2_backend.get_security_group_from_id, groups))

    return launch


def _finish(service: Service) -> None:
    _deploying.pop(service.arn, None)
    service.deployments = [service.deployments[0] | {"rolloutState": "COMPLETED", "failedTasks": 0}]


def _deploying_changes(original: Callable) -> Callable:
    """A change of network starts a deployment, and the old one stays until its tasks are replaced."""

    def update_service(self: EC2ContainerServiceBackend, properties: dict[str, Any]) -> Service:
        network = properties.get("network_configuration")
        service = original(self, properties)
        if network and service.deployments and edition.is_latest():
            old = service.deployments[-1]
            is_failing = knobs.tasks_need_group and knobs.tasks_need_group not in _task_groups(network)
            new = old | {"networkConfiguration": network, "status": "PRIMARY", "rolloutState": "IN_PROGRESS"}
            service.deployments = [new | {"failedTasks": 3 if is_failing else 0}, old | {"status": "ACTIVE"}]
            _deploying.pop(service.arn, None)
            if not is_failing:
                _deploying[service.arn] = knobs.deployment
                if not knobs.deployment:
                    _finish(service)
        return service

    return update_service


def _counting_reads(original: Callable) -> Callable:
    def describe_services(self: EC2ContainerServiceBackend, *args: Any, **options: Any) -> Any:
        for service in self.services.values():
            service.running_count, service.pending_count = service.desired_count, 0
        for service in [service for service in self.services.values() if service.arn in _deploying]:
            _deploying[service.arn] -= 1
            if _deploying[service.arn] < 0:
                _finish(service)
        return original(self, *args, **options)

    return describe_services


def install() -> None:
    fleet, ecs = FakeAutoScalingGroup, EC2ContainerServiceBackend
    EC2Response.create_launch_template_version = _inheriting(EC2Response.create_launch_template_version)
    fleet.replace_autoscaling_group_instances = _launching_with_groups(fleet.replace_autoscaling_group_instances)
    ecs.update_service = _deploying_changes(ecs.update_service)
    ecs.describe_services = _counting_reads(ecs.describe_services)
