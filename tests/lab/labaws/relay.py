"""Stands between Terraform and the real provider, and repeats the provider's answers to questions that it has had before.

Those are the schemas, which are most of what a short Terraform command costs, and validation by a provider that is not yet
configured. The schemas lose the types that SHARED/types does not list. Every other call goes, byte for byte, to a provider of
this relay's own. It starts when it is first needed, with the environment that Terraform gave.

Run as `relay.py PROVIDER SCHEMAS SHARED PARENT`, by the launcher that quick.py writes, and ends if that parent does.
It imports nothing of the lab, to start quickly.
"""

import contextlib
import functools
import hashlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

SCHEMA = "/tfplugin5.Provider/GetSchema"
IDENTITIES = "/tfplugin5.Provider/GetResourceIdentitySchemas"
VALIDATIONS = ("/tfplugin5.Provider/PrepareProviderConfig", "/tfplugin5.Provider/Validate")
CONFIGURE = "/tfplugin5.Provider/Configure"
SHUTDOWN = "/plugin.GRPCController/Shutdown"
# Field numbers in the reply to SCHEMA. The maps are of resources, data sources, ephemeral resources, lists and actions.
MAPS_BY_TYPE, DIAGNOSTICS, CAPABILITIES = (2, 3, 8, 9, 11), 4, 6
SCHEMA_CALL_IS_OPTIONAL = b"\x10\x01"  # among the capabilities
UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts there, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, content and whole encoding of each field of a protobuf message that holds only strings and messages."""
    start = 0
    while start < len(message):
        tag, at = varint(message, start)
        assert tag & 7 == 2, f"field {tag >> 3} is no string or message"
        length, at = varint(message, at)
        yield tag >> 3, message[at : at + length], message[start : at + length]
        start = at + length


def pruned(schema: bytes, types: set[bytes]) -> bytes:
    kept = []
    for number, content, encoded in fields(schema):
        assert number != DIAGNOSTICS, content
        if number not in MAPS_BY_TYPE or next(fields(content))[1] in types:
            kept.append(encoded)
    return b"".join(kept)


class Relay(grpc.GenericRpcHandler):
    def __init__(self, binary: str, schemas: str, shared: str) -> None:
        self.binary, self.schemas, self.shared = binary, schemas, shared
        self.is_configured = False
        self.process: subprocess.Popen | None = None
        self.channel: grpc.Channel | None = None
        self.starting, self.ended = threading.Lock(), threading.Event()

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        if details.method == SHUTDOWN:
            return grpc.unary_unary_rpc_method_handler(lambda *_: self.ended.set() or b"")
        if details.method.startswith("/tfplugin5."):
            # On the wire, a single reply is a stream of one.
            return grpc.unary_stream_rpc_method_handler(functools.partial(self.answer, details.method))
        return None  # the plugin system's side channels, which Terraform does without

    def answer(self, method: str, request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        self.is_configured |= method == CONFIGURE
        try:
            if method in (SCHEMA, IDENTITIES) or (method.startswith(VALIDATIONS) and not self.is_configured):
                yield self.remembered(method, request)
            else:
                yield from self.provider().unary_stream(method)(request)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())

    def file(self, method: str, request: bytes = b"") -> str:
        """Schemas are kept from one run of the suite to the next. Validations are too many for that."""
        if method in (SCHEMA, IDENTITIES):
            return f"{self.schemas}.{method.rpartition('/')[2]}"
        return f"{self.shared}/{hashlib.sha256((self.binary + method).encode() + request).hexdigest()}"

    def remembered(self, method: str, request: bytes = b"") -> bytes:
        path = self.file(method, request)
        if not os.path.exists(path):
            reply = self.provider().unary_unary(method)(request)
            if method == SCHEMA:
                with open(f"{self.shared}/types", "rb") as types:
                    reply = pruned(reply, set(types.read().split()))
            with open(draft := f"{path}.{threading.get_native_id()}", "wb") as file:
                file.write(reply)
            os.replace(draft, path)
        with open(path, "rb") as file:
            return file.read()

    def provider(self) -> grpc.Channel:
        with self.starting:
            if self.channel is None:
                self.process = subprocess.Popen([self.binary], stdout=subprocess.PIPE, text=True)
                _, _, network, address, *_ = self.process.stdout.readline().split("|")
                self.channel = grpc.insecure_channel(f"{network}:{address}", [*UNLIMITED, ("grpc.enable_http_proxy", 0)])
                if os.path.exists(self.file(SCHEMA)) and self.must_be_asked_for_its_schema():
                    self.channel.unary_unary(SCHEMA)(b"")
            return self.channel

    def must_be_asked_for_its_schema(self) -> bool:
        """An old provider sets itself up in that call."""
        capabilities = [content for number, content, _ in fields(self.remembered(SCHEMA)) if number == CAPABILITIES]
        return SCHEMA_CALL_IS_OPTIONAL not in b"".join(capabilities)


def main() -> None:
    relay, terraform = Relay(*sys.argv[1:4]), int(sys.argv[4])
    socket = f"{relay.shared}/relay{os.getpid()}"
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # as the provider does: Terraform tells it when to stop
    server = grpc.server(ThreadPoolExecutor(256), [relay], options=[*UNLIMITED, ("grpc.http2.max_ping_strikes", 0)])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|5|unix|{socket}|grpc|", flush=True)
    while not relay.ended.wait(0.5) and os.getppid() == terraform:
        pass
    if relay.process:
        relay.process.kill()
        relay.process.wait()
    with contextlib.suppress(FileNotFoundError):
        os.unlink(socket)
    server.stop(1).wait()
    os._exit(0)


if __name__ == "__main__":
    main()
