"""Targets that warm up, fail their checks and drain."""

from collections import defaultdict
from typing import Any

from moto.elbv2.models import ELBv2Backend, FakeHealthStatus, FakeTargetGroup

from .knobs import knobs

# Target group -> target id -> the reads of its health that are left until it has warmed up or drained.
_in_transit: dict[str, dict[str, int]] = defaultdict(dict)


def count_read(group: str) -> bool:
    """Says whether a target has now arrived or left."""
    before = _in_transit[group]
    _in_transit[group] = {target: left - 1 for target, left in before.items() if left > 1}
    return len(_in_transit[group]) < len(before)


def settle() -> None:
    _in_transit.clear()


def _start(group: FakeTargetGroup, targets: list[dict[str, Any]], reads: int) -> None:
    for target in targets:
        _in_transit[group.arn].pop(target["Id"], None)
        if reads:
            _in_transit[group.arn][target["Id"]] = reads


def _draining(group: FakeTargetGroup) -> list[dict[str, Any]]:
    return [target for name, target in group.deregistered_targets.items() if name in _in_transit[group.arn]]


def _serves(ec2: Any, target: str, path: str | None) -> bool:
    """An instance with the tag `Serves` answers on that path alone."""
    return ec2.tags.get(target, {}).get("Serves", path) == path


def install() -> None:
    register, deregister = FakeTargetGroup.register, FakeTargetGroup.deregister
    health_for, describe = FakeTargetGroup.health_for, ELBv2Backend.describe_target_health

    def warm_up(self: FakeTargetGroup, targets: list[dict[str, Any]]) -> None:
        new = [target for target in targets if target["Id"] not in self.targets]
        register(self, targets)
        _start(self, new, knobs.warm_up)

    def drain(self: FakeTargetGroup, targets: list[dict[str, Any]]) -> None:
        leaving = {target["Id"] for target in _draining(self)}
        targets = [target for target in targets if target["Id"] not in leaving]
        deregister(self, targets)
        _start(self, targets, knobs.drain)

    def health(self: FakeTargetGroup, target: dict[str, Any], ec2: Any) -> FakeHealthStatus:
        found, name = health_for(self, target, ec2), target["Id"]
        if any(name == leaving["Id"] for leaving in _draining(self)):
            state = "draining", "Target.DeregistrationInProgress", "Target deregistration is in progress"
        elif found.status != "healthy":
            return found
        elif name in _in_transit[self.arn]:
            state = "initial", "Elb.InitialHealthChecking", "Initial health checks in progress"
        elif not _serves(ec2, name, self.health_check_path):
            state = "unhealthy", "Target.ResponseCodeMismatch", "Health checks failed with these codes: [404]"
        elif name not in knobs.unhealthy:
            return found
        elif self.attributes.get("target_health_state.unhealthy.connection_termination.enabled") == "false":
            state = "unhealthy.draining", "Target.FailedHealthChecks", "Health checks failed"
        else:
            state = "unhealthy", "Target.Timeout", "Request timed out"
        found.status, found.reason, found.description = state
        return found

    def describe_target_health(self: ELBv2Backend, arn: str, targets: list[dict[str, Any]]) -> list[FakeHealthStatus]:
        found = describe(self, arn, targets)
        leaving = [] if targets else _draining(self.target_groups[arn])
        return found + (describe(self, arn, leaving) if leaving else [])

    FakeTargetGroup.register, FakeTargetGroup.deregister, FakeTargetGroup.health_for = warm_up, drain, health
    ELBv2Backend.describe_target_health = describe_target_health
