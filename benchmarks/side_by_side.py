"""Traffic that keeps the models and the tracker busy: many recordings at once, each between other hosts."""

from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

import numpy as np

from lab import effects, traces
from lab.augment import lab_originals, on_another_network
from lab.synthetic import START, Traffic
from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN
from vedette_contracts.policy import PRIVATE, span_of
from vedette_contracts.records import IPV4_PREFIX, SECOND

PUBLIC = Path("../shared/data/captures/manifest.csv")
MINUTE = 60 * SECOND
# Attacks last from one to ten minutes, so about fifty are under way at any time.
ATTACKS_A_MINUTE, SHORTEST, LONGEST, MOST_PACKETS = 10, MINUTE, 10 * MINUTE, 100_000
NETWORKS = 2000
# All the public captures begin within each period. One that is longer is cut at an hour.
PERIOD, HOUR = 10 * MINUTE, 60 * MINUTE


def overlaid(periods: Iterator[list[np.ndarray]], period: int) -> Traffic:
    """Each list of traces begins in its own period, and may run on through later ones."""
    waiting: list[np.ndarray] = []
    for number, begun in enumerate(periods, 1):
        waiting += begun
        cuts = [np.searchsorted(trace["time"], START + number * period) for trace in waiting]
        yield traces.merged(*(trace[:cut] for trace, cut in zip(waiting, cuts, strict=True)))
        waiting = [trace[cut:] for trace, cut in zip(waiting, cuts, strict=True) if cut < len(trace)]


def beginning_at(trace: np.ndarray, time: int, longest: int) -> np.ndarray:
    trace = effects.slowed(trace, 1)
    trace["time"] += time - trace["time"][0]
    return trace[trace["time"] < time + longest]


def siege(seed: int) -> Traffic:
    """The lab's held-out attacks, class after class. Each is played again until its time is up."""
    rng, originals = np.random.default_rng(seed), lab_originals("evaluate")
    classes = cycle(sorted({one.label for one in originals} - {BENIGN}))
    networks = cycle(range(1, NETWORKS + 1))

    def attack(minute: int) -> np.ndarray:
        label, lasting = next(classes), int(rng.integers(SHORTEST, LONGEST))
        kin = [one for one in originals if one.label == label]
        trace = on_another_network(kin[rng.integers(len(kin))], rng)
        times = min(lasting // max(np.ptp(trace["time"]), 1), MOST_PACKETS // len(trace))
        trace = effects.repeated(trace, max(times, 1), rng)
        traces.relocate(trace, next(networks))
        return beginning_at(trace, START + minute * MINUTE + int(rng.integers(MINUTE)), lasting)

    return overlaid(([attack(minute) for _ in range(ATTACKS_A_MINUTE)] for minute in count()), MINUTE)


def with_new_inside(trace: np.ndarray, numbers: Iterator[int]) -> np.ndarray:
    """Each private /24 or /64 becomes one that nothing has used yet. Outside servers stay, and so are shared."""
    spans = [(first >> 64, first % 2**64, last >> 64, last % 2**64) for first, last in map(span_of, PRIVATE)]
    high, low = (np.concatenate([trace[f"{end}_{half}"] for end in traces.ENDS]) for half in ("high", "low"))
    inside, halves = np.zeros(len(low), bool), (high.view(np.uint64), low.view(np.uint64))
    for first_high, first_low, last_high, last_low in spans:
        inside |= (
            (halves[0] >= first_high) & (halves[0] <= last_high) & (halves[1] >= first_low) & (halves[1] <= last_low)
        )
    four = (high == 0) & (low >> 32 == IPV4_PREFIX >> 32)
    old, places = np.unique(np.where(four, low >> 8, high)[inside], return_inverse=True)
    new = np.fromiter(numbers, np.int64, len(old))[places]
    low[inside] = np.where(four[inside], IPV4_PREFIX | 10 << 24 | new % 2**16 << 8 | low[inside] & 255, low[inside])
    high[inside] = np.where(four[inside], 0, (-3 << 56) + new)
    for end, highs, lows in zip(traces.ENDS, np.split(high, 2), np.split(low, 2), strict=True):
        trace[f"{end}_high"], trace[f"{end}_low"] = highs, lows
    return trace


def public(seed: int) -> Traffic:
    """Other people's benign captures, again and again."""
    rng, numbers = np.random.default_rng(seed), count()
    benign = [traces.read(entry.path) for entry in manifest.read(PUBLIC) if entry.label == BENIGN]

    def placed(trace: np.ndarray, period: int) -> np.ndarray:
        return with_new_inside(beginning_at(trace, START + period * PERIOD + int(rng.integers(PERIOD)), HOUR), numbers)

    return overlaid(([placed(trace, period) for trace in benign if len(trace)] for period in count()), PERIOD)
