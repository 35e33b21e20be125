"""Checks a reply against botocore's model of it: names, types and the values of enumerations."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from botocore.model import Shape

from .request import Request

# Those that the product reads with its own SDK.
CHECKED = ("ec2", "elasticloadbalancing", "elasticache", "sts")
PATTERNS = {"boolean": "true|false", "integer": r"-?\d+", "long": r"-?\d+", "timestamp": r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)"}
# AWS strays from its own enumerations in these values, and in the case of letters.
UNMODELLED = {"AttachmentStatus": ["available"]}
ENVELOPE = ("requestId", "ResponseMetadata")


def _name(node: ElementTree.Element) -> str:
    return node.tag.rpartition("}")[2]


def _misfits(node: ElementTree.Element, shape: Shape, path: str) -> Iterator[str]:
    if shape.type_name == "list":
        for item in node:
            if _name(item) != shape.member.serialization.get("name", "member"):
                yield f"{path} has an item named {_name(item)}"
            yield from _misfits(item, shape.member, path)
    elif shape.type_name == "structure":
        members = {inner.serialization.get("name", name): inner for name, inner in shape.members.items()}
        for child in node:
            if _name(child) in members:
                yield from _misfits(child, members[_name(child)], f"{path}.{_name(child)}")
            elif _name(child) not in ENVELOPE:
                yield f"{path} has no {_name(child)}"
    elif allowed := shape.metadata.get("enum"):
        if (node.text or "").lower() not in map(str.lower, [*allowed, *UNMODELLED.get(shape.name, [])]):
            yield f"{path} cannot be {node.text!r}"
    elif not re.fullmatch(PATTERNS.get(shape.type_name, "(?s).*"), node.text or ""):
        yield f"{path} is no {shape.type_name}: {node.text!r}"


def misfits(request: Request, payload: bytes) -> Iterator[str]:
    if shape := request.operation.output_shape:
        root = ElementTree.fromstring(payload)
        result = next((child for child in root if _name(child) == f"{request.action}Result"), root)
        yield from _misfits(result, shape, request.action)
