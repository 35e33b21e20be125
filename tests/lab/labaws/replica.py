"""The account as it was at one moment. A fork keeps all of it, so it can answer any read."""

import os
from collections.abc import Callable
from multiprocessing import Pipe

from .request import Reply, Request


class Replica:
    def __init__(self, ask: Callable[[Request], Reply]) -> None:
        self._pipe, theirs = Pipe()
        self._pid = os.fork()
        if self._pid:
            theirs.close()
            return
        try:
            os.close(1)
            os.closerange(3, theirs.fileno())  # or the lab's sockets and pipes would outlive it
            os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            while True:  # until the lab closes its end, or ends
                theirs.send(ask(Request(*theirs.recv())))
        finally:
            os._exit(0)

    def ask(self, request: Request) -> Reply:
        self._pipe.send((request.method, request.path, request.headers, request.body))
        return self._pipe.recv()

    def close(self) -> None:
        self._pipe.close()
        os.waitpid(self._pid, 0)
