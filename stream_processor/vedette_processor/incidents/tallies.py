"""The few values that most of a case's rows have. Each entry is a value's two halves and its weight, heaviest first."""

import numpy as np

from vedette_processor.incidents.cases import TALLIED
from vedette_runtime.kernels import Record, inlined, stage

HIGH, LOW, WEIGHT = range(3)
DOMINANT = 0.9


@stage
def tally(entries: np.ndarray, high: int, low: int, weight: int) -> bool:
    """Return whether the value now leads. A new one takes the last place, so no weight is ever too high."""
    place = 0
    while place < TALLIED - 1 and (entries[place, HIGH] != high or entries[place, LOW] != low):
        place += 1
    if entries[place, HIGH] == high and entries[place, LOW] == low:
        weight += entries[place, WEIGHT]
    while place and entries[place - 1, WEIGHT] < weight:
        for part in range(3):
            entries[place, part] = entries[place - 1, part]
        place -= 1
    entries[place, HIGH], entries[place, LOW], entries[place, WEIGHT] = high, low, weight
    return place == 0


@inlined
def has_value(entries: np.ndarray, low: int) -> bool:
    found = False
    for place in range(TALLIED):
        found |= entries[place, LOW] == low and entries[place, WEIGHT] > 0
    return found


@inlined
def is_dominated(case: Record, which: int) -> bool:
    return case.tallies[which, 0, WEIGHT] >= DOMINANT * case.tallied


def dominant(case: np.void, which: int) -> list[int] | None:
    """The halves of the value that nearly all rows have."""
    *value, weight = case["tallies"][which, 0].tolist()
    return value if weight >= DOMINANT * int(case["tallied"]) else None
