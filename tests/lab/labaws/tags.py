"""Tags that the provider reads and moto drops: those of scaling targets, and those that a bucket is created with."""

import json
from collections import defaultdict
from typing import Any

import xmltodict
from moto.applicationautoscaling.responses import ApplicationAutoScalingResponse as Api
from moto.s3.responses import S3Response

_tags: dict[str, dict[str, str]] = defaultdict(dict)


def install() -> None:
    register, put_bucket = Api.register_scalable_target, S3Response._bucket_response_put

    def put_tagged_bucket(self: S3Response, *args: Any) -> Any:
        reply = put_bucket(self, *args)
        if b"<CreateBucketConfiguration" in self.raw_body and b"<Tag>" in self.raw_body:
            given = xmltodict.parse(self.raw_body, force_list=["Tag"])["CreateBucketConfiguration"]["Tags"]["Tag"]
            self.backend.put_bucket_tagging(self.bucket_name, {tag["Key"]: tag["Value"] or "" for tag in given})
        return reply

    def register_scalable_target(self: Api) -> str:
        reply = register(self)
        _tags[json.loads(reply)["ScalableTargetARN"]].update(self._get_param("Tags") or {})
        return reply

    def tag_resource(self: Api) -> str:
        _tags[self._get_param("ResourceARN")].update(self._get_param("Tags"))
        return "{}"

    def untag_resource(self: Api) -> str:
        for key in self._get_param("TagKeys"):
            _tags[self._get_param("ResourceARN")].pop(key, None)
        return "{}"

    S3Response._bucket_response_put = put_tagged_bucket
    Api.register_scalable_target, Api.tag_resource, Api.untag_resource = register_scalable_target, tag_resource, untag_resource
    Api.list_tags_for_resource = lambda self: json.dumps({"Tags": _tags[self._get_param("ResourceARN")]})
