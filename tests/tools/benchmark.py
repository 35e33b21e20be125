"""Measures speed and how it grows. docs/performance.md has the method.

lab           driftscope beside `terraform plan -refresh-only`, on the lab's `large`
paths         `paths` and `reach` beside an audit, on `large`
provider      driftscope beside `terraform plan`, on the lab's `whole-stack`
findings      an audit of N and of 10 N findings, for several kinds of finding
rotation      `rotate --dry-run` of a group that admits itself, with N and with 10 N holders
environments  `audit --all` of 20 environments of 100 resources, beside one stack of the same 2,000
"""

import argparse
import gzip
import json
import os
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness.lab import BINARY, Lab
from harness.terminal import Terminal
from tools import repository, synthetic

RUNS = 5
MOST_GROWTH = 12  # times the cost, for ten times the size
MOST_OVERHEAD = 1.5  # times the cost, for the same resources in many environments
AUDIT = [BINARY, "audit", "--format", "json"]
IDS = re.compile(r"\b(?!ami-)([a-z]{1,8}-|[a-z0-9]/)[0-9a-f]([0-9a-f]{7,16})\b")
NAMES = re.compile(r"\b(service(?=-)|main\b)")  # caches and their subnet group have names for ids


def tree_memory(process: int) -> int:
    """Peak resident KiB of a process and its descendants, summed."""
    try:
        own = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1])
        children = [
            child for task in Path(f"/proc/{process}/task").iterdir() for child in (task / "children").read_text().split()
        ]
    except (OSError, TypeError):  # it has just ended
        return 0
    return own + sum(tree_memory(int(child)) for child in children)


def measure(lab: Lab, command: list) -> tuple[float, float, int]:
    """Seconds, MB and calls."""
    lab.forget_calls()
    began, peak = time.monotonic(), 0
    process = subprocess.Popen(command, cwd=lab.directory, env=lab.env, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, tree_memory(process.pid))
        time.sleep(0.005 if command[0] == BINARY else 0.2)
    assert process.returncode in (0, 2), command
    return time.monotonic() - began, peak * 1024 / 1e6, len(lab.calls())


def median(lab: Lab, command: list) -> list[float]:
    return [statistics.median(column) for column in zip(*(measure(lab, command) for _ in range(RUNS)), strict=True)]


def multiplied(snapshot: dict[str, Any], copies: int) -> bytes:
    """One stack that calls the configuration as a module several times, each with objects of its own."""

    def copy(value: Any, number: int) -> Any:
        text = IDS.sub(lambda found: f"{found[1]}{number}{found[2]}", json.dumps(value))
        return json.loads(NAMES.sub(rf"\g<0>{number}", text))

    grown = json.loads(json.dumps(snapshot))
    [stack] = grown["stacks"]
    state, main = stack["material"]["state"], stack["sources"]["main.tf"]
    calls = "".join(f'module "copy{number}" {{\n  source = "./copy{number}"\n}}\n' for number in range(copies))
    stack["sources"] = {"main.tf": calls} | {f"copy{number}/main.tf": copy(main, number) for number in range(copies)}
    state["objects"] = [
        one | {"address": f"module.copy{number}.{one['address']}"}
        for number in range(copies)
        for one in copy(state["objects"], number)
    ]
    for _, shelves in grown["inventory"]:
        for shelf in shelves.values():
            parts = [copy(shelf, number) for number in range(copies)]
            shelf["items"] = {key: item for part in parts for key, item in part["items"].items()}
            shelf["answered"] = {by: [key for part in parts for key in part["answered"][by]] for by in shelf["answered"]}
    return gzip.compress(json.dumps(grown).encode())


def first_frames(lab: Lab, drift: str) -> list[float]:
    lab.forget_calls()
    began, times = time.monotonic(), []
    with Terminal(env=lab.env, directory=lab.directory) as terminal:
        for text in ("Situation", drift):
            terminal.expect(text)
            times.append(time.monotonic() - began)
    return times


def median_frames(lab: Lab, drift: str) -> list[float]:
    return [statistics.median(column) for column in zip(*(first_frames(lab, drift) for _ in range(RUNS)), strict=True)]


def keys(lab: Lab, snapshot: Path) -> tuple[list[float], int]:
    """Milliseconds from each key to the first byte of its frame, which is written whole; and bytes written when idle."""
    with Terminal("--snapshot", str(snapshot), env=lab.env, directory=lab.directory, size=(160, 45)) as terminal:
        terminal.expect("taken").settle()
        times = []
        for key in "Sjjj\rFjOxxtP1jjjjjkkk\x04\x06\x15Gnnndd-=/\x15service[15\r++/\x158001\r:svc15\r" * 3:
            began = time.monotonic()
            terminal.send(key)
            if terminal.is_readable(0.5):
                times.append((time.monotonic() - began) * 1000)
            terminal.settle()
        before = len(terminal.output)
        terminal.read(5)
        return times, len(terminal.output) - before


def beside_terraform(lab: Lab, options: argparse.Namespace) -> None:
    print(f"{os.cpu_count()} cores, shared with the lab")
    lab.knobs(latency_ms=30, throttle=True)
    measure(lab, AUDIT)
    print("audit with no provider installed: {:.2f} s, {:.0f} MB, {} calls".format(*median(lab, AUDIT)))
    measure(lab.init(), AUDIT)
    seconds, memory, calls = median(lab, AUDIT)
    print(
        f"audit: {seconds:.2f} s, {memory:.0f} MB, {calls} calls, {sum(call['status'] != 200 for call in lab.calls())} throttled"
    )
    frame, drift = median_frames(lab, "on aws_instance")
    print(f"first frame: {frame * 1000:.0f} ms; first drifted instance: {drift * 1000:.0f} ms")

    lab.run("snapshot", "--output", lab.home / "large")
    recorded, figures = json.loads(gzip.decompress((lab.home / "large").read_bytes())), []
    for copies in (1, 10):
        file = lab.home / f"large-{copies}"
        file.write_bytes(multiplied(recorded, copies))
        report = lab.audit("--snapshot", file, status=2)
        assert (len(report["resources"]), len(report["findings"]), report["incomplete"]) == (1000 * copies, 6 * copies, [])
        figures.append(median(lab, [*AUDIT, "--snapshot", file]))
        print(f"snapshot of {copies},000: {figures[-1][0]:.2f} s, {figures[-1][1]:.0f} MB")
    print(f"growth: {figures[1][0] / figures[0][0]:.1f} times the time, {figures[1][1] / figures[0][1]:.1f} times the memory")
    times, idle = keys(lab, file)
    print(f"key to frame at 10,000: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms; idle: {idle} bytes")

    if not options.no_terraform:
        refresh = ["terraform", "plan", "-refresh-only"]
        measure(lab, refresh)
        theirs = measure(lab, refresh)
        print(f"terraform: {theirs[0]:.0f} s, {theirs[1]:.0f} MB, {theirs[2]} calls")
        print(f"driftscope is {theirs[0] / seconds:.1f} times faster, in {memory / theirs[1]:.1%} of the memory")


def spent() -> float:
    """The CPU seconds of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def on_snapshot(stack: synthetic.Stack, arguments: list[str], runs: int) -> tuple[float, str]:
    """The least CPU seconds that the command takes, and what it prints."""

    # A snapshot needs no AWS. The endpoint is a port of our own that refuses every call.
    with tempfile.TemporaryDirectory() as home, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        file = Path(home, "snapshot")
        file.write_bytes(stack.snapshot())
        env = {"HOME": home, "AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        times = []
        for _ in range(runs):
            began = spent()
            done = subprocess.run([BINARY, *arguments, "--snapshot", file], cwd=home, env=env, capture_output=True, text=True)
            times.append(spent() - began)
            assert done.returncode in (0, 2), done.stderr
    return min(times), done.stdout


def print_growth(name: str, size: int, small: float, large: float) -> None:
    verdict = "" if large <= small * MOST_GROWTH else f", past the target of {MOST_GROWTH}"
    print(f"{name}: {size:,} in {small:.2f} CPU s, {size * 10:,} in {large:.2f}: {large / small:.1f} times{verdict}", flush=True)


def findings(options: argparse.Namespace) -> None:
    for make, fix in synthetic.FINDINGS:
        times = []
        for count in (options.findings, options.findings * 10):
            seconds, report = on_snapshot(make(count), ["audit", "--format", "json"], options.runs)
            titles = [offer["title"] for found in json.loads(report)["findings"] for offer in found["fixes"]]
            assert sum(title.startswith(fix) for title in titles) == count, f"{make.__name__} offers {set(titles)}"
            times.append(seconds)
        print_growth(make.__name__.replace("_", " "), options.findings, *times)


def rotation(options: argparse.Namespace) -> None:
    for flags in ([], ["--cover"]):
        times = []
        for holders in (options.holders, options.holders * 10):
            command = ["rotate", "--from", "old", "--to", "new", "--dry-run", *flags]
            seconds, preview = on_snapshot(synthetic.self_admitting_group(holders), command, options.runs)
            assert preview.count("modify-network-interface-attribute") == 2 * holders, preview[:2000]
            times.append(seconds)
        print_growth(" ".join(["rotate", *flags]), options.holders, *times)


def environments(options: argparse.Namespace) -> None:
    with Lab("empty") as lab:
        repository.build(lab, environments=20)
        lab.knobs(latency_ms=30)
        figures = []
        for name, flags in (("one stack", ["--chdir", "whole"]), ("20 environments", ["--chdir", "split", "--all"])):
            runs = []
            for _ in range(options.runs + 1):  # the first fills the lab's reply cache
                lab.forget_calls()
                began, cpu = time.monotonic(), spent()
                report = lab.audit(*flags, status=2)
                runs.append((time.monotonic() - began, spent() - cpu))
                found = (len(report["resources"]), len(report["findings"]), report["incomplete"])
                assert found == (2000, 20, []), found
            figures.append([min(column) for column in zip(*runs[1:], strict=True)])
            print(f"{name}: {figures[-1][0]:.2f} s, {figures[-1][1]:.2f} CPU s, {len(lab.calls())} calls", flush=True)
        wall, cpu = (split / whole for whole, split in zip(*figures, strict=True))
        verdict = "" if max(wall, cpu) <= MOST_OVERHEAD else f", past the target of {MOST_OVERHEAD}"
        print(f"environments: {wall:.2f} times the time, {cpu:.2f} times the CPU{verdict}")


def large_lab(options: argparse.Namespace) -> None:
    with Lab("large") as lab:
        beside_terraform(lab, options)


def paths(_: argparse.Namespace) -> None:
    """`paths` and `reach` begin with an audit. No group of `large` has egress, so it is measured again after all got some."""
    audit, listing = [*AUDIT, "--no-who"], [BINARY, "paths", "--format", "json"]
    with Lab("large") as lab:
        lab.knobs(latency_ms=30, throttle=True)
        measure(lab, listing)
        for command in (audit, listing):
            print("{}: {:.2f} s, {:.0f} MB, {} calls".format(command[1], *median(lab, command)), flush=True)
        lab.knobs(latency_ms=0, throttle=False)
        ec2, anywhere = lab.client("ec2"), [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
        paths_of_snapshots(lab)
        for group in ec2.describe_security_groups(Filters=[{"Name": "group-name", "Values": ["service-*"]}])["SecurityGroups"]:
            ec2.authorize_security_group_egress(GroupId=group["GroupId"], IpPermissions=anywhere)
        print("with egress:")
        paths_of_snapshots(lab)


def paths_of_snapshots(lab: Lab) -> None:
    file = lab.home / "large"
    lab.run("snapshot", "--no-who", "--output", file)
    recorded = json.loads(gzip.decompress(file.read_bytes()))
    ends = [f"module.copy0.aws_instance.service[{index}]" for index in (0, 1)]
    for copies in (1, 10):
        file.write_bytes(multiplied(recorded, copies))
        for command in (["audit", "--no-who"], ["paths"], ["reach", *ends, "--port", "8001", "--no-who"]):
            began = spent()
            memory = measure(lab, [BINARY, *command, "--format", "json", "--snapshot", file])[1]
            print(f"{command[0]} of a snapshot of {copies},000: {spent() - began:.2f} CPU s, {memory:.0f} MB", flush=True)


def whole_stack(_: argparse.Namespace) -> None:
    with Lab("whole-stack") as lab:
        lab.init().knobs(latency_ms=30, throttle=True)
        audit, plan = [*AUDIT, "--no-who"], ["terraform", "plan"]
        commands = {"first audit": audit, "first plan": plan}
        for name, command in commands.items():
            print("{}: {:.2f} s, {:.0f} MB, {} calls".format(name, *measure(lab, command)))
        ours, theirs = median(lab, audit), median(lab, plan)
        for name, figures in {"audit": ours, "audit with attribution": median(lab, AUDIT), "plan": theirs}.items():
            print("{}: {:.2f} s, {:.0f} MB, {} calls".format(name, *figures))
        print(f"driftscope is {theirs[0] / ours[0]:.1f} times faster, in {ours[1] / theirs[1]:.1%} of the memory")
        print(f"first drift that the provider finds: {median_frames(lab, 'on aws_autoscaling')[1]:.2f} s")


def main() -> None:
    sections = {
        "lab": large_lab,
        "paths": paths,
        "provider": whole_stack,
        "findings": findings,
        "rotation": rotation,
        "environments": environments,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--no-terraform", action="store_true", help="leave Terraform out of `lab`")
    parser.add_argument("--findings", type=int, default=200, metavar="N")
    parser.add_argument("--holders", type=int, default=100, metavar="N")
    parser.add_argument("--runs", type=int, default=3, help="how often each generated input is measured")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for name in options.sections or sections:
        sections[name](options)


if __name__ == "__main__":
    main()
