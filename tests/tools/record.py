"""Records each scenario as a snapshot, and into tests/replies the AWS replies that `cargo test` replays."""

import gzip
import json
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from harness.lab import ROOT, SCENARIOS, Lab
from harness.proxy import Call, Proxy, Reply

DEMO = ROOT / "assets/demo"
DEMOS = [line.partition(":")[0] for line in (DEMO / "index.txt").read_text().splitlines()]
REPLAYED = ["clean", "console-changes", "sg-swap"]
THROUGH_THE_PROVIDER = ["night", "whole-stack"]
BATCHED = ("InstanceId.", "ResourceArns.")


def record_snapshot(name: str) -> None:
    """Only what the demo lists is built into the binary."""
    file = (DEMO if name in DEMOS else ROOT / "tests/recordings") / f"{name}.snapshot"
    with Lab(name) as lab:
        plan = ["--plan", "plan.json"] if (lab.directory / "plan.json").exists() else []
        if name in THROUGH_THE_PROVIDER:
            lab.init()
        lab.run("snapshot", "--deep", *plan, "--output", file)
    file.chmod(0o644)


def record_replies(name: str) -> None:
    """Which ids share a call varies from run to run, so each reply is made to hold them all."""
    replies: dict[str, str] = {}
    batches: dict[str, set[str]] = defaultdict(set)
    turn = threading.Lock()

    def keep(call: Call) -> Reply:
        if not call.parameters:
            reply = call.forward()
            replies[f"{call.region} {call.path} {call.body.decode()}"] = reply[2].decode()
            return reply
        batch = [key for key in call.parameters if key.startswith(BATCHED)]
        asked = {
            key: value for key, value in call.parameters.items() if not key.startswith(("Filter.", "IncludeManaged", *BATCHED))
        }
        question = f"{call.region} " + "&".join(f"{key}={value}" for key, value in sorted(asked.items()))
        with turn:
            batches[question] |= {call.parameters[key] for key in batch}
            asked |= {f"{batch[0].rpartition('.')[0]}.{n}": one for n, one in enumerate(sorted(batches[question]), 1)}
            replies[question] = call.forward(urlencode(asked).encode())[2].decode()
        return call.forward()

    with Lab(name) as lab, Proxy(lab, keep):
        lab.audit("--deep")
        lab.audit("--deep", "--plan", "plan.json")
    packed = gzip.compress(json.dumps(replies, indent=0, sort_keys=True).encode(), mtime=0)
    (ROOT / f"tests/replies/{name}.json.gz").write_bytes(packed)


names = sys.argv[1:] or sorted(path.name for path in SCENARIOS.iterdir() if path.name != "large")
with ThreadPoolExecutor(3) as pool:
    list(pool.map(record_replies, sorted({*REPLAYED} & {*names})))
    list(pool.map(record_snapshot, names))
