"""A request as AWS would understand it, and the replies that the lab gives without asking moto."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from botocore.awsrequest import HeadersDict
from botocore.exceptions import UnknownServiceError
from botocore.parsers import create_parser
from moto.core import cbor
from moto.core.model import OperationModel
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.request import Request as MotoRequest
from moto.core.request import determine_request_protocol
from moto.core.routing import NotFound, get_service_router

from .wire import is_read

ACCOUNT = "123456789012"
# The name in a signature -> botocore's, where they differ.
MODELS = {
    "elasticfilesystem": "efs",
    "elasticloadbalancing": "elbv2",
    "monitoring": "cloudwatch",
    "states": "stepfunctions",
    "tagging": "resourcegroupstaggingapi",
}
# Services that sign with another's name, told apart by the start of the path.
MODELS_BY_PATH = {
    ("s3", "/v20180820/"): "s3control",
    ("apigateway", "/v2/"): "apigatewayv2",
    ("ses", "/v2/"): "sesv2",
    ("es", "/2021-01-01/"): "opensearch",
}

Reply = tuple[int, dict[str, str], bytes]


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    body: bytes

    @cached_property
    def scope(self) -> tuple[str, str, str]:
        """The access key, region and service that signed the request."""
        found = re.search(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/", self.headers.get("authorization", ""))
        if found:
            return found.groups()
        return "anonymous", "us-east-1", "sts" if self.parameters.get("Action", "").startswith("AssumeRole") else "s3"

    @cached_property
    def parameters(self) -> dict[str, str]:
        is_form = "x-www-form-urlencoded" in self.headers.get("content-type", "")
        return dict(parse_qsl(self.body.decode(errors="replace"))) if is_form else {}

    @cached_property
    def action(self) -> str:
        named = self.parameters.get("Action") or self.headers.get("x-amz-target", "").rpartition(".")[2]
        return named or (self.operation.name if self.operation else self.method.capitalize() + "Object")

    @property
    def is_read(self) -> bool:
        return is_read(self.action)

    @property
    def mutates(self) -> bool:
        return not self.is_read and self.parameters.get("DryRun") != "true"

    def matches(self, globs: list[str]) -> bool:
        return any(fnmatch(f"{self.scope[2]}:{self.action}", glob) for glob in globs)

    @property
    def model(self) -> str:
        service = self.scope[2]
        if service == "elasticloadbalancing" and self.parameters.get("Version") == "2012-06-01":
            return "elb"
        by_path = (model for (name, start), model in MODELS_BY_PATH.items() if name == service and self.path.startswith(start))
        return next(by_path, MODELS.get(service, service))

    @cached_property
    def _routed(self) -> tuple[MotoRequest, OperationModel | None, dict[str, Any]]:
        request = MotoRequest.from_primitives(self.method, f"http://localhost{self.path}", self.headers, self.body)
        try:
            return request, *get_service_router(self.model).match(request)
        except (NotFound, NotImplementedError, UnknownServiceError):
            return request, None, {}

    @property
    def operation(self) -> OperationModel | None:
        return self._routed[1]

    @property
    def protocol(self) -> str:
        return determine_request_protocol(self.operation.service_model, self._routed[0])

    @cached_property
    def input(self) -> dict[str, Any]:
        """The parameters as a boto3 caller would have written them, whatever the protocol."""
        request, operation, in_path = self._routed
        if operation is None:
            return {}
        parts = {"method": self.method, "values": request.values, "headers": request.headers, "body": self.body}
        return PROTOCOL_PARSERS[self.protocol](operation).parse(parts | {"url_path": request.path, "url_params": in_path})

    def output(self, reply: Reply) -> dict[str, Any]:
        """The reply as a boto3 caller would have got it."""
        if self.operation is None:
            return {}
        parts = {"status_code": reply[0], "headers": HeadersDict(reply[1]), "body": reply[2]}
        return create_parser(self.protocol).parse(parts, self.operation.output_shape)


def json_reply(status: int, value: Any) -> Reply:
    return status, {"Content-Type": "application/x-amz-json-1.1"}, json.dumps(value).encode()


def refusal(request: Request, status: int, code: str, message: str) -> Reply:
    """An error in the request's own protocol."""
    service = request.scope[2]
    if "smithy-protocol" in request.headers:
        headers = {"Content-Type": "application/cbor", "smithy-protocol": "rpc-v2-cbor"}
        return status, headers, cbor.dumps({"__type": code, "message": message})
    if "x-amz-target" in request.headers:
        return json_reply(400 if status == 403 else status, {"__type": code + "Exception", "Message": message})
    if request.operation and request.operation.service_model.protocol == "rest-json":
        headers = {"Content-Type": "application/json", "x-amzn-ErrorType": code + "Exception"}
        return status, headers, json.dumps({"Message": message}).encode()
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    envelopes = {"ec2": "<Response><Errors>{}</Errors><RequestID>lab</RequestID></Response>", "s3": "{}"}
    body = envelopes.get(service, "<ErrorResponse>{}<RequestId>lab</RequestId></ErrorResponse>").format(error)
    return status, {"Content-Type": "text/xml"}, body.encode()


def denied(request: Request) -> Reply:
    user, _, service = request.scope
    code = "UnauthorizedOperation" if service == "ec2" else "AccessDenied"
    return refusal(request, 403, code, f"User {user} is not authorized to perform: {service}:{request.action}")


def unavailable(request: Request) -> Reply:
    code = "Unavailable" if request.scope[2] == "ec2" else "ServiceUnavailable"
    return refusal(request, 503, code, "The service is unavailable.")


def throttled(request: Request) -> Reply:
    status, code = (503, "RequestLimitExceeded") if request.scope[2] == "ec2" else (400, "Throttling")
    return refusal(request, status, code, "Rate exceeded")
