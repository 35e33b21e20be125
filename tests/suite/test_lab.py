"""What the other tests take for granted about the lab."""

import gzip
import json
import re
import socket
from urllib.parse import urlsplit

from harness.proxy import Proxy

FIRST_READ = 4096  # the buffer of Go's HTTP client
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")  # each replay has its own


def first_read(url):
    body = "Action=DescribeSubnets&Version=2016-11-15"
    request = [
        "POST / HTTP/1.1",
        "Host: lab",
        "Authorization: AWS4-HMAC-SHA256 Credential=oncall/20260101/us-east-1/ec2/aws4_request",
        "Content-Type: application/x-www-form-urlencoded",
        "Accept-Encoding: gzip",
        f"Content-Length: {len(body)}",
    ]
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall("\r\n".join([*request, "", body]).encode())
        return connection.recv(FIRST_READ)


def test_a_long_reply_fits_the_first_read_of_a_provider(start):
    lab = start("stale-cache-nodes")
    with Proxy(lab, lambda call: call.forward()):
        replies = [first_read(lab.url), first_read(lab.env["AWS_ENDPOINT_URL"])]
    for reply in replies:
        document = gzip.decompress(reply.partition(b"\r\n\r\n")[2])
        assert len(document) > FIRST_READ
        assert document.rstrip().endswith(b"</DescribeSubnetsResponse>")


def test_a_quick_lab_plans_as_a_plain_one_does(start):
    def outcome(lab):
        changes = json.dumps(lab.init().plan()["resource_changes"], indent=1)
        asked = {(call["user"], call["region"], call["action"]) for call in lab.calls()}
        return TIME.sub("", changes).splitlines(), asked, lab.groups()

    assert outcome(start("console-changes")) == outcome(start("console-changes", is_quick=False))


def test_a_quick_lab_applies_a_recorded_plan(start):
    lab = start("clean").init()
    assert "Apply complete" in lab.shell("terraform", "apply", "plan.tfplan").stdout


def test_a_remembered_validation_still_refuses(start):
    lab = start("rotation").init()
    lab.terraform("validate")
    lab.edit("network.tf", "10.0.0.0/16", "10.0.0.0/99")
    for _ in range(2):
        assert "10.0.0.0/99" in lab.terraform("validate", status=1).stderr
