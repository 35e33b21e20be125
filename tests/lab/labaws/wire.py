"""What the lab shares with the tests' proxy: which calls are reads, and a reply as the bytes of one write.

Provider 5's SDK can close its socket once it has the headers, if its own writing thread is slow to finish, and it does not retry.
What came with the headers in its first read (4 KB) is safe. So the two are never sent apart, and Go's offer of gzip is taken.
"""

import gzip
from http import HTTPStatus

READS = ("Describe", "List", "Get", "Lookup", "Head", "Search", "Query", "Scan", "BatchGet", "BatchDescribe", "AssumeRole")


def is_read(action: str) -> bool:
    return action.startswith(READS)


def encode(status: int, headers: dict[str, str], payload: bytes, *, compress: bool = False, is_head: bool = False) -> bytes:
    fields = {name.lower(): value for name, value in headers.items()}
    if compress:
        payload, fields["content-encoding"] = gzip.compress(payload), "gzip"
    if not is_head:
        fields["content-length"] = str(len(payload))
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + payload
