"""One call as CloudTrail records it. Each service has its own spelling, and EC2 has two."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from botocore.model import Shape
from moto.sts.models import sts_backends

from .request import ACCOUNT, Reply, Request

HIDDEN = "HIDDEN_DUE_TO_SECURITY_REASONS"
RESOURCE_ID = re.compile(r"(?:i|sg|eni|vol|vpc|subnet|rtb|acl|igw|eipalloc)-[0-9a-f]{8,17}|arn:aws:\S+")
NAMING_FIELD = re.compile(r"name|\w+(?:Name|Names|Identifier|Url)|cacheClusterId|replicationGroupId|hostedZoneId")

RENAMED = {
    "s3:PutPublicAccessBlock": "PutBucketPublicAccessBlock",
    "s3:DeletePublicAccessBlock": "DeleteBucketPublicAccessBlock",
    "s3:PutBucketLifecycleConfiguration": "PutBucketLifecycle",
}
LAMBDA_VERSIONS = {
    **dict.fromkeys(["UpdateFunctionCode", "UpdateFunctionConfiguration", "AddPermission", "RemovePermission"], "20150331v2"),
    **dict.fromkeys(["TagResource", "UntagResource"], "20170331v2"),
    **dict.fromkeys(["PutFunctionConcurrency", "DeleteFunctionConcurrency"], "20171031"),
    "PublishLayerVersion": "20181031",
}
SOURCES = {"application-autoscaling": "autoscaling"}

# EC2's newer calls are recorded as they were sent, within `ActionRequest`.
EC2_WRAPPED = re.compile(
    r"ModifySecurityGroupRules|UpdateSecurityGroupRuleDesc|ModifyVolume$|LaunchTemplate|NatGateway|VpcEndpoint|TransitGateway"
    r"|IamInstanceProfile|ModifyInstance(Metadata|Credit)"
)
# The older ones keep the names of the SOAP API: a list's, and its items'.
EC2_LISTS = {
    "Groups": ("groupSet", "groupId"),
    "InstanceIds": ("instancesSet", "instanceId"),
    "Resources": ("resourcesSet", "resourceId"),
    "SecurityGroupIds": ("groupSet", "groupId"),
    "SecurityGroupRuleIds": ("securityGroupRuleIds", "securityGroupRuleId"),
    "Tags": ("tagSet", ""),
    "TagSpecifications": ("tagSpecificationSet", ""),
    "UserIdGroupPairs": ("groups", ""),
}


def _lowered(name: str) -> str:
    return name[0].lower() + name[1:]


def _scalar(text: str) -> Any:
    return json.loads(text) if re.fullmatch(r"true|false|-?[1-9]\d{0,8}|0", text) else text


def _plain(value: Any, shape: Shape) -> Any:
    """Most services. What their models call sensitive is left out."""
    is_sensitive = shape.metadata.get("sensitive")
    if shape.type_name == "structure":
        members = ((name, shape.members[name]) for name in value if name in shape.members)
        kept = (
            (name, inner)
            for name, inner in members
            if inner.type_name != "blob" and not (inner.type_name == "map" and inner.metadata.get("sensitive"))
        )
        return {_lowered(name): _plain(value[name], inner) for name, inner in kept}
    if shape.type_name == "list":
        return [_plain(item, shape.member) for item in value]
    return HIDDEN if is_sensitive else value


def _older_ec2(value: Any, shape: Shape) -> Any:
    if shape.type_name == "list":
        return {"items": [_older_ec2(item, shape.member) for item in value]} if value else {}
    if shape.type_name != "structure":
        return value
    fields = {}
    for name, inner in shape.members.items():
        if name == "UserData" and name in value:
            fields["userData"] = "<sensitiveDataRemoved>"
        elif name in value:
            own, item = EC2_LISTS.get(name, (_lowered(name), ""))
            is_bare = item and inner.member.type_name == "string"
            fields[own] = {"items": [{item: one} for one in value[name]]} if is_bare else _older_ec2(value[name], inner)
        elif shape.name == "IpPermission" and inner.type_name == "list":
            fields[EC2_LISTS.get(name, (_lowered(name),))[0]] = {}
    return fields


def _newer_ec2(parameters: dict[str, str]) -> Any:
    """A list of one is its item alone."""

    def listed(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if not all(key.isdigit() for key in node):
            return {key: listed(inner) for key, inner in node.items()}
        items = [
            {"tag": int(key), **(listed(item) if isinstance(item, dict) else {"content": item})} for key, item in node.items()
        ]
        return items if len(items) > 1 else items[0]

    tree: dict[str, Any] = {}
    for name, text in parameters.items():
        *parents, last = name.split(".")
        place = tree
        for step in parents:
            place = place.setdefault(step, {})
        place[last] = "<sensitiveDataRemoved>" if last == "UserData" else _scalar(text)
    return listed({name: inner for name, inner in tree.items() if name not in ("Action", "Version")})


def _ec2_reply(value: Any, shape: Shape) -> Any:
    if shape.type_name == "list":
        return {"items": [_ec2_reply(item, shape.member) for item in value]} if value else {}
    if shape.type_name != "structure":
        return value
    members = (
        (inner.serialization.get("name", name), value[name], inner) for name, inner in shape.members.items() if name in value
    )
    return {"_return" if name == "return" else name: _ec2_reply(held, inner) for name, held, inner in members}


def _s3(given: dict[str, Any]) -> dict[str, Any]:
    """S3 keeps the capitals of its XML, and unpacks a policy."""
    fields = {name: value for name, value in given.items() if isinstance(value, dict)} | {"bucketName": given.get("Bucket")}
    if "Tagging" in given:
        tags = given["Tagging"]["TagSet"]
        fields["Tagging"] = {"TagSet": {"Tag": tags[0] if len(tags) == 1 else tags}}
    return fields | ({"bucketPolicy": json.loads(given["Policy"])} if "Policy" in given else {})


def _request_parameters(request: Request) -> Any:
    service, shape = request.scope[2], request.operation and request.operation.input_shape
    if service == "ec2" and EC2_WRAPPED.search(request.action):
        return {f"{request.action}Request": _newer_ec2(request.parameters)}
    if not shape:
        return None
    if service == "s3":
        return _s3(request.input)
    if service != "ec2":
        return _plain(request.input, shape)
    fields = _older_ec2(request.input, shape)
    if "NetworkAclEntry" in request.action and "protocol" in fields:
        fields["aclProtocol"] = fields.pop("protocol")
    return fields


def _response_elements(request: Request, output: dict[str, Any]) -> Any:
    service, shape = request.scope[2], request.operation and request.operation.output_shape
    if service != "ec2":
        return (_plain(output, shape) or None) if shape and service != "s3" else None
    fields = _ec2_reply(output, shape) if shape else {"_return": True}
    for rule in fields.get("securityGroupRuleSet", {}).get("items", []):
        if "referencedGroupInfo" in rule:
            rule["referencedGroupInfo"] = {key: rule["referencedGroupInfo"].get(key) for key in ("groupId", "userId")}
    return {f"{request.action}Response": fields} if EC2_WRAPPED.search(request.action) else fields


def _identity(key: str) -> dict[str, Any]:
    common = {"accountId": ACCOUNT, "accessKeyId": key}
    session = sts_backends[ACCOUNT]["aws"].get_assumed_role_from_access_key(key)
    if not session:
        return {"type": "IAMUser", "userName": key, "arn": f"arn:aws:iam::{ACCOUNT}:user/{key}", **common}
    issuer = {"type": "Role", "arn": session.role_arn, "userName": session.role_arn.rpartition("/")[2]}
    return {"type": "AssumedRole", "arn": session.arn, "sessionContext": {"sessionIssuer": issuer}, **common}


def make(request: Request, reply: Reply, time: float) -> dict[str, Any]:
    key, _, service = request.scope
    name = RENAMED.get(f"{service}:{request.action}", request.action)
    record = {
        "eventVersion": "1.10",
        "eventTime": datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "eventSource": f"{SOURCES.get(service, service)}.amazonaws.com",
        "eventName": name + (LAMBDA_VERSIONS.get(name, "20150331") if service == "lambda" else ""),
        "userAgent": request.headers.get("user-agent", ""),
        "userIdentity": _identity(key),
        "requestParameters": _request_parameters(request),
        "responseElements": None,
        "readOnly": False,
        "managementEvent": True,
    }
    output = request.output(reply)
    if reply[0] < 300:
        return record | {"responseElements": _response_elements(request, output)}
    return record | {"errorCode": ("Client." if service == "ec2" else "") + str(output.get("Error", {}).get("Code"))}


def _texts(tree: Any) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict | list):
        for inner in tree.values() if isinstance(tree, dict) else tree:
            yield from _texts(inner)


def resources(record: dict[str, Any]) -> list[str]:
    """All that the call names, and what it made. EC2's newer calls list nothing."""
    given = record["requestParameters"] or {}
    if f"{record['eventName']}Request" in given:
        return []
    made = record["responseElements"] if record["eventName"].startswith(("Create", "Run", "Allocate")) else None
    names = [text for text in _texts([given, made]) if RESOURCE_ID.fullmatch(text)]
    names += _texts([value for field, value in given.items() if NAMING_FIELD.fullmatch(field)])
    return list(dict.fromkeys(names))
