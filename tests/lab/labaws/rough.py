"""An AWS that takes its time. Each delay is counted in calls and drawn from the seed, so a test neither sleeps nor varies."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch
from random import Random

from .knobs import knobs
from .replica import Replica
from .request import Reply, Request, refusal, throttled

LAGGING = ("ec2", "elasticloadbalancing", "elasticache")
OLDEST = 3  # a stale read misses at most this many writes
NO_SUCH_GROUP = {
    "ec2": "InvalidGroup.NotFound",
    "elasticloadbalancing": "InvalidSecurityGroup",
    "elasticache": "InvalidParameterValue",
}
BUSY_CACHE = {"cluster": (404, "CacheClusterNotFound"), "replicationgroup": (400, "InvalidReplicationGroupState")}


def is_felt(request: Request) -> bool:
    return fnmatch(request.headers.get("user-agent", ""), knobs.felt_by)


@dataclass
class Past:
    """The account just before one write."""

    replica: Replica
    number: int
    region: str
    reads: Counter[str] = field(default_factory=Counter)

    def answers(self, action: str) -> bool:
        """Of an action's next `lag` reads the last is stale and an earlier one is not, so they always go back."""
        self.reads[action] += 1
        draw = Random(f"{knobs.seed} {self.number} {action}")
        earlier = [draw.random() < 0.5 for _ in range(knobs.lag - 1)]
        if earlier:
            earlier[draw.randrange(len(earlier))] = False
        return self.reads[action] <= knobs.lag and [*earlier, True][self.reads[action] - 1]


class Rough:
    def __init__(self, ask: Callable[[Request], Reply]) -> None:
        self._ask = ask
        self._pasts: list[Past] = []
        self._writes = 0
        self._throttles: dict[bytes, int] = {}  # refusals to come, for each write that has been tried and not done
        self._tried = 0
        self._unseen: Counter[str] = Counter()  # the same for each new group
        self._busy: Counter[str] = Counter()  # and for each cache

    def reset(self) -> None:
        for past in self._pasts:
            past.replica.close()
        self.__init__(self._ask)

    def refuse(self, request: Request) -> Reply | None:
        if not is_felt(request) or request.scope[2] not in LAGGING:
            return None
        return self._throttle(request) or self._miss_group(request) or self._withhold_tags(request)

    def stale(self, request: Request) -> Reply | None:
        _, region, service = request.scope
        if not (request.is_read and service in LAGGING and is_felt(request)):
            return None
        willing = [past for past in self._pasts if past.region == region and past.answers(f"{service}:{request.action}")]
        return willing[0].replica.ask(request) if willing else None

    def write(self, request: Request, carry_out: Callable[[], Reply]) -> Reply:
        replica = Replica(self._ask) if knobs.lag and request.scope[2] in LAGGING else None
        reply = carry_out()
        if reply[0] >= 300:
            if replica:
                replica.close()
            return reply
        self._writes += 1
        if replica:
            self._pasts.append(Past(replica, self._writes, request.scope[1]))
            if len(self._pasts) > OLDEST:
                self._pasts.pop(0).replica.close()
        if request.matches(["ec2:CreateSecurityGroup"]):
            self._unseen[re.search(r"<groupId>(.+?)<", reply[2].decode())[1]] = knobs.unseen_group
        if request.matches(["elasticache:AddTagsToResource", "elasticache:RemoveTagsFromResource"]):
            self._busy[request.parameters["ResourceName"]] = knobs.busy_cache
        self._throttles.pop(request.body, None)
        return reply

    def _throttle(self, request: Request) -> Reply | None:
        if not (knobs.throttle_writes and request.mutates):
            return None
        if request.body not in self._throttles:
            is_unlucky = Random(f"{knobs.seed} {self._tried}").random() < 1 / 3
            self._throttles[request.body] = int(is_unlucky) if self._tried else knobs.throttle_writes
            self._tried += 1
        if not self._throttles[request.body]:
            return None
        self._throttles[request.body] -= 1
        return throttled(request)

    def _miss_group(self, request: Request) -> Reply | None:
        """A filter never fails. It finds nothing, which `lag` provides."""
        named = (value for name, value in request.parameters.items() if not name.startswith("Filter."))
        group = next((value for value in named if self._unseen[value]), None)
        if group is None:
            return None
        self._unseen[group] -= 1
        return refusal(request, 400, NO_SUCH_GROUP[request.scope[2]], f"The security group '{group}' does not exist")

    def _withhold_tags(self, request: Request) -> Reply | None:
        arn = request.parameters.get("ResourceName", "")
        if not self._busy[arn] or arn.split(":")[5] not in BUSY_CACHE:
            return None
        self._busy[arn] -= 1
        return refusal(request, *BUSY_CACHE[arn.split(":")[5]], "The cache is not in the available state.")
