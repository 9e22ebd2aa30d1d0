"""Builds captures of each shape, of any size."""

import subprocess
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from benchmarks import mixed_capture, side_by_side
from lab import containers, synthetic, traces
from lab.containers import Form
from lab.synthetic import Traffic

FOLDER = Path("build/benchmark")
PACKETS_PER_PART = 500_000


@cache
def mixed_hour(seed: int) -> np.ndarray:
    return traces.read(mixed_capture.built(seed=seed) / "mixed.pcap")


def mixed(seed: int) -> Traffic:
    """The same hour again and again."""
    for hour in count():
        for start in range(0, len(mixed_hour(seed)), PACKETS_PER_PART):
            part = mixed_hour(seed)[start : start + PACKETS_PER_PART].copy()
            part["time"] += hour * mixed_capture.HOUR
            yield part


def mixed_ipv6(seed: int) -> Traffic:
    for part in mixed(seed):
        four = traces.is_ipv4(part)
        for end in traces.ENDS:
            part[f"{end}_high"][four] = 0x20010DB8 << 32 | part[f"{end}_low"][four] >> 8 & 0xFFFFFF
        yield part


def seeded(make: Callable[[np.random.Generator], Traffic]) -> Callable[[int], Traffic]:
    return lambda seed: make(np.random.default_rng(seed))


class Shape(NamedTuple):
    traffic: Callable[[int], Traffic]
    form: Form = containers.HEADERS
    gzip: bool = False


SHAPES = {
    "mixed": Shape(mixed),
    "siege": Shape(side_by_side.siege),
    "public": Shape(side_by_side.public),
    "bulk": Shape(seeded(synthetic.bulk), Form(payload=True)),
    "short-flows": Shape(seeded(synthetic.short_flows)),
    "flood": Shape(seeded(synthetic.flood)),
    "scan": Shape(seeded(synthetic.scan)),
    "ipv6": Shape(mixed_ipv6),
    "tunnels": Shape(mixed, Form(tunnel=True)),
    "pcapng": Shape(mixed, Form(pcapng=True)),
    "gzip": Shape(mixed, gzip=True),
}


def first(traffic: Traffic, packets: int) -> Traffic:
    while packets > 0:
        yield (part := next(traffic)[:packets])
        packets -= len(part)


def built(name: str, packets: int, seed: int) -> Path:
    shape = SHAPES[name]
    path = FOLDER / f"{name}-{packets}-{seed}.{'pcapng' if shape.form.pcapng else 'pcap'}{'.gz' * shape.gzip}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with (
            partial.open("wb") as file,
            subprocess.Popen(["gzip" if shape.gzip else "cat"], stdin=subprocess.PIPE, stdout=file) as packer,
        ):
            containers.stream(first(shape.traffic(seed), packets), cast(BinaryIO, packer.stdin), shape.form)
        partial.rename(path)
    return path
