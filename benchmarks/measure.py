"""Runs a command and reads its cost from the kernel, children included."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

VEDETTE = str(Path(sys.executable).with_name("vedette"))


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    finished: bool = True

    def __str__(self) -> str:
        return f"{'over ' * (not self.finished)}{self.cpu:.{2 if self.cpu < 10 else 1}f}"


def measure(command: Sequence[object], most_seconds: int = 3600) -> Cost:
    """GNU time starts the command, because a child forked from here would inherit this process's peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "-q", "-o", report.name, "-f", "%U %S %M", "timeout", "-k", "20", str(most_seconds)]
        started = time.perf_counter()
        done = subprocess.run([*timed, *map(str, command)], capture_output=True, text=True)
        wall = time.perf_counter() - started
        if done.returncode and wall < most_seconds:
            raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
        user, system, kilobytes = map(float, report.read().split())
    return Cost(user + system, wall, kilobytes * 1024 / 1e6, wall < most_seconds)


def median_cost(costs: Iterable[Cost]) -> Cost:
    ordered = sorted(costs)
    return ordered[len(ordered) // 2]


def warm(path: Path) -> Path:
    """Read it into the page cache, so that whoever goes first pays no more than the others."""
    with path.open("rb", buffering=0) as file:
        room = bytearray(1 << 20)
        while file.readinto(room):
            pass
    return path


def show_row(*cells: object, heading: bool = False) -> None:
    """Markdown, as the docs have it."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if heading:
        print("|---" + "|--:" * (len(cells) - 1) + "|")


def verdict(targets: dict[str, bool]) -> None:
    print("", *(f"{'met' if met else 'MISSED'}: {target}" for target, met in targets.items()), sep="\n")
    raise SystemExit(not all(targets.values()))
