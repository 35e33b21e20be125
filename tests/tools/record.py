"""Records the demo into assets/demo, and into tests/replies the AWS replies that `cargo test` replays."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from harness.lab import ROOT, SCENARIOS, Lab
from harness.proxy import Call, Proxy, Reply

DEMO = ROOT / "assets/demo"
REPLAYED = ["clean", "console-changes", "sg-swap"]


def record_demo(name: str) -> None:
    with Lab(name) as lab:
        plan = ["--plan", "plan.json"] if (lab.directory / "plan.json").exists() else []
        lab.run("snapshot", "--deep", *plan, "--output", DEMO / f"{name}.snapshot")
    (DEMO / f"{name}.snapshot").chmod(0o644)


def record_replies(name: str) -> None:
    """EC2 is asked without filters, so that one reply serves whichever ids a later run batches together."""
    replies: dict[str, str] = {}

    def keep(call: Call) -> Reply:
        plain = {key: value for key, value in call.parameters.items() if not key.startswith("Filter.")}
        batch = [key for key in plain if key.rpartition(".")[2].isdigit() and not key.startswith("LaunchTemplateVersion")]
        fixed = {key: value for key, value in plain.items() if key not in batch}
        # What can only be asked by id is stored id by id.
        for asked in [fixed | {key.rpartition(".")[0] + ".1": plain[key]} for key in batch] or [fixed]:
            question = "&".join(f"{key}={value}" for key, value in sorted(asked.items()))
            replies[f"{call.region} {question}"] = call.forward(urlencode(asked).encode())[2].decode()
        return call.forward()

    with Lab(name) as lab, Proxy(lab, keep):
        lab.audit("--deep")
        lab.audit("--deep", "--plan", "plan.json")
    packed = gzip.compress(json.dumps(replies, indent=0, sort_keys=True).encode(), mtime=0)
    (ROOT / f"tests/replies/{name}.json.gz").write_bytes(packed)


names = [line.partition(":")[0] for line in (DEMO / "index.txt").read_text().splitlines()]
assert set(names) == {path.name for path in SCENARIOS.iterdir()} - {"large"}, "assets/demo/index.txt must list every scenario"
with ThreadPoolExecutor(3) as pool:
    list(pool.map(record_replies, REPLAYED))
    list(pool.map(record_demo, names))
