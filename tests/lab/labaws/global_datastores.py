"""ElastiCache's global datastores: replication groups in several regions, with one size and version for them all."""

from typing import Any

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult
from moto.elasticache.responses import ElastiCacheResponse

from .elasticache import ACTUAL_VERSION, Record, regions

SHARED = ("CacheNodeType", "Engine", "EngineVersion", "TransitEncryptionEnabled", "AtRestEncryptionEnabled")

_datastores: dict[str, Record] = {}


def _datastore(api: Any) -> Record:
    name = api._get_param("GlobalReplicationGroupId")
    if name not in _datastores:
        raise ServiceException("GlobalReplicationGroupNotFoundFault", f"{name} not found.")
    return _datastores[name]


def _join(api: Any, datastore: Record, group: Record, role: str) -> None:
    name = datastore["GlobalReplicationGroupId"]
    group["GlobalReplicationGroupInfo"] = {"GlobalReplicationGroupId": name, "GlobalReplicationGroupMemberRole": role}
    member = {"ReplicationGroupId": group["ReplicationGroupId"], "ReplicationGroupRegion": api.region, "Role": role}
    datastore["Members"].append(member | {"AutomaticFailover": group["AutomaticFailover"], "Status": "associated"})
    _spread(api, datastore)


def _spread(api: Any, datastore: Record) -> None:
    for member in datastore["Members"]:
        store = regions[api.current_account, member["ReplicationGroupRegion"]]
        group = store.groups[member["ReplicationGroupId"]]
        for record in (group, *(store.clusters[name] for name in group["MemberClusters"])):
            record.update({key: datastore[key] for key in SHARED})


def _leave(api: Any, datastore: Record, member: Record) -> None:
    datastore["Members"].remove(member)
    del regions[api.current_account, member["ReplicationGroupRegion"]].groups[member["ReplicationGroupId"]][
        "GlobalReplicationGroupInfo"
    ]


def create_global_replication_group(self: Any) -> ActionResult:
    group = self.store.groups[self._get_param("PrimaryReplicationGroupId")]
    name = "ldgnf-" + self._get_param("GlobalReplicationGroupIdSuffix")
    first = self.store.clusters[group["MemberClusters"][0]]
    _datastores[name] = {key: first[key] for key in (*SHARED, "AuthTokenEnabled")} | {
        "GlobalReplicationGroupId": name,
        "GlobalReplicationGroupDescription": self._get_param("GlobalReplicationGroupDescription") or " ",
        "ARN": f"arn:aws:elasticache::{self.current_account}:globalreplicationgroup:{name}",
        "Status": "available",
        "ClusterEnabled": group["ClusterEnabled"],
        "Members": [],
    }
    _join(self, _datastores[name], group, "PRIMARY")
    return ActionResult({"GlobalReplicationGroup": _datastores[name]})


def describe_global_replication_groups(self: Any) -> ActionResult:
    found = [_datastore(self)] if self._get_param("GlobalReplicationGroupId") else list(_datastores.values())
    return ActionResult({"GlobalReplicationGroups": found})


def modify_global_replication_group(self: Any) -> ActionResult:
    datastore = _datastore(self)
    datastore.update(self._given("CacheNodeType", "Engine", "EngineVersion", "GlobalReplicationGroupDescription"))
    datastore["EngineVersion"] = ACTUAL_VERSION.get(datastore["EngineVersion"], datastore["EngineVersion"])
    _spread(self, datastore)
    return ActionResult({"GlobalReplicationGroup": datastore})


def disassociate_global_replication_group(self: Any) -> ActionResult:
    datastore = _datastore(self)
    named = self._given("ReplicationGroupId", "ReplicationGroupRegion").items()
    _leave(self, datastore, next(member for member in datastore["Members"] if named <= member.items()))
    return ActionResult({"GlobalReplicationGroup": datastore})


def delete_global_replication_group(self: Any) -> ActionResult:
    datastore = _datastore(self)
    if len(datastore["Members"]) > 1:
        raise ServiceException("InvalidGlobalReplicationGroupState", "The global datastore still has secondaries.")
    _leave(self, datastore, datastore["Members"][0])
    return ActionResult({"GlobalReplicationGroup": _datastores.pop(datastore["GlobalReplicationGroupId"])})


def install() -> None:
    create, modify = ElastiCacheResponse.create_replication_group, ElastiCacheResponse.modify_replication_group

    def create_replication_group(self: Any) -> ActionResult:
        datastore = self._get_param("GlobalReplicationGroupId") and _datastore(self)
        if datastore:
            primary = datastore["Members"][0]
            shards = regions[self.current_account, primary["ReplicationGroupRegion"]].groups[primary["ReplicationGroupId"]][
                "NodeGroups"
            ]
            self._get_params().update({key: datastore[key] for key in SHARED}, NumNodeGroups=len(shards))
        result = create(self)
        if datastore:
            _join(self, datastore, self._group(), "SECONDARY")
        return result

    def modify_replication_group(self: Any) -> ActionResult:
        if "GlobalReplicationGroupInfo" in self._group() and self._given("CacheNodeType", "Engine", "EngineVersion"):
            raise ServiceException("InvalidParameterValue", "Modify the global datastore, not its member.")
        return modify(self)

    for answer in (
        create_replication_group,
        modify_replication_group,
        create_global_replication_group,
        describe_global_replication_groups,
        modify_global_replication_group,
        disassociate_global_replication_group,
        delete_global_replication_group,
    ):
        setattr(ElastiCacheResponse, answer.__name__, answer)
