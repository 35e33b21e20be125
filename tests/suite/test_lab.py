"""What the other tests take for granted about the lab."""

import gzip
import socket
from urllib.parse import urlsplit

from harness.proxy import Proxy

FIRST_READ = 4096  # the buffer of Go's HTTP client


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
