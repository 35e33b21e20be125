"""`lab nursery`: pays once for what every lab loads, and forks a lab for each request on standard input.

The first line lists the provider's types that Terraform is to know. Then `up SCENARIO` is answered as `lab up` answers, after a
line `pid N`, and `down N` is answered with `# gone`. At the end of the input, every lab that is left is stopped.
"""

import contextlib
import gc
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

from .gateway import Gateway
from .quick import Mirrors
from .workspace import HOME, Workspace, find_scenario


def _live(name: str, gateway: Gateway, mirrors: Mirrors) -> NoReturn:
    print(f"pid {os.getpid()}", flush=True)
    try:
        with tempfile.TemporaryDirectory(prefix="lab-") as directory:
            workspace = Workspace(Path(directory), find_scenario(name), gateway)
            if name != "empty":
                workspace.load(workspace.scenario / "recorded")
            mirrors.relock(workspace.directory, workspace.toolchain.name)
            workspace.stay_up(mirrors.variables(workspace.toolchain.name))
    except Exception:
        traceback.print_exc()
        print("# failed", flush=True)
    finally:
        os._exit(0)


def _stop(lab: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(lab, signal.SIGTERM)
    os.waitpid(lab, 0)


def serve() -> None:
    gateway, labs = Gateway(), set()
    gateway.warm_up()
    gc.freeze()  # so that no lab's collector walks, and so copies, the pages that they share
    with tempfile.TemporaryDirectory(prefix="lab-") as directory:
        mirrors = Mirrors(Path(directory), HOME, sys.stdin.readline())
        try:
            for line in sys.stdin:
                verb, argument = line.rstrip("\n").split(" ", 1)
                if verb == "up":
                    labs.add(os.fork() or _live(argument, gateway, mirrors))
                else:
                    labs.remove(int(argument))
                    _stop(int(argument))
                    print("# gone", flush=True)
        finally:
            for lab in labs:
                _stop(lab)
