"""Logins that take TLS, or Terraform's word. The rest are in tests/binary/logins.rs."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Refusing(BaseHTTPRequestHandler):
    """A denial shows that the handshake succeeded."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b"<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def private_authority(tmp_path):
    """A loopback URL, and the bundle without which it is not trusted."""
    key, bundle = tmp_path / "key.pem", tmp_path / "bundle.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*request.split(), *extensions.split(), "-keyout", key, "-out", bundle], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bundle, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", str(bundle)
        server.shutdown()


def test_a_ca_bundle_is_trusted(start, private_authority):
    url, bundle = private_authority
    lab = start("sg-swap")

    def gaps(**env):
        return str(lab.audit(env={"AWS_ENDPOINT_URL_ELASTICACHE": url, **env}, status=(2, 3))["incomplete"])

    assert "cannot reach AWS" in gaps(AWS_CA_BUNDLE=None)
    assert "access denied: elasticache:" in gaps(AWS_CA_BUNDLE=bundle)


def test_terraform_and_driftscope_act_as_the_profile(start):
    lab = start("sg-forces-replacement").init()
    (lab.home / "aws-credentials").write_text("[shop]\naws_access_key_id = from-profile\naws_secret_access_key = lab\n")
    lab.forget_calls()
    lab.run("migrate", "--dry-run", "--profile", "shop", status=None)
    assert "ec2:DescribeInstanceTypes" in {call["action"] for call in lab.calls()}, "only the provider makes this call"
    assert {call["user"] for call in lab.calls()} == {"from-profile"}
