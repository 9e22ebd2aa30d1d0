"""Runs a command and reads its cost from the kernel, children included."""

import subprocess
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(command: list[str]) -> Cost:
    """GNU time starts the command, because a child forked from here would inherit this process's peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        started = time.perf_counter()
        done = subprocess.run(["time", "-o", report.name, "-f", "%U %S %M", *command], capture_output=True, text=True)
        wall = time.perf_counter() - started
        if done.returncode:
            raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
        user, system, kilobytes = map(float, report.read().split())
    return Cost(user + system, wall, kilobytes * 1024 / 1e6)


def median_cost(costs: list[Cost]) -> Cost:
    return sorted(costs)[len(costs) // 2]


def verdict(targets: dict[str, bool]) -> None:
    print("", *(f"{'met' if met else 'MISSED'}: {target}" for target, met in targets.items()), sep="\n")
    raise SystemExit(not all(targets.values()))
