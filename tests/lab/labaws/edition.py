"""Which shapes a write leaves behind.

A recording's state holds what the lab answered when it was made. So each write is journalled with the lab's edition, and a mend
that changes an id or a recorded value applies only to writes of a later one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

FIRST, LATEST = 1, 2

active = LATEST


def is_latest() -> bool:
    return active == LATEST


@contextmanager
def of(number: int) -> Iterator[None]:
    global active
    active = number
    try:
        yield
    finally:
        active = LATEST
