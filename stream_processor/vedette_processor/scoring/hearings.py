"""Spares the network and the ensemble most rows of whatever has long been busy.

A fair sample of such rows decides as well as all of them would. The rest get a class from the cheapest model: they can
add to an incident's counts, but neither open nor name one.
"""

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import inlined, kernel

# About this many rows of a backlog are heard, and never fewer than one in MOST_SPARED.
SAMPLE, MOST_SPARED = 32, 16
SEVERAL_PORTS = 3.5


def both(name: str) -> tuple[int, int]:
    return COLUMN[name.format("long")], COLUMN[name.format("short")]


FLOWS, TURNS, PAIR_FLOWS = both("service_{}_flows"), both("service_{}_turns"), both("pair_{}_flows")
TARGETS, CLIENTS = both("source_{}_peers"), both("destination_{}_peers")
ANSWERED, REQUESTS, PORTS = COLUMN["answered"], COLUMN["turns"], COLUMN["pair_long_ports"]
PAIR_ANSWERED, SOURCE_ANSWERED = (COLUMN[f"{scope}_long_answered_per_flows"] for scope in ("pair", "source"))
ARRIVING, TALKING = COLUMN["destination_short_flows"], COLUMN["destination_long_talking_per_flows"]


@inlined
def older(row: np.ndarray, windows: tuple[int, int]) -> float:
    """What a long window holds beyond its short one is seconds old. It counts only if no surge outweighs it."""
    earlier = row[windows[0]] - row[windows[1]]
    return earlier if earlier >= row[windows[1]] / 2 else 0


@inlined
def backlog(row: np.ndarray) -> float:
    """How much has gone before that was like this row. An exchange is like those of its own service only."""
    own = max(older(row, FLOWS), older(row, TURNS))
    if row[ANSWERED] and row[REQUESTS]:
        return own
    if row[PORTS] >= SEVERAL_PORTS:
        return max(own, older(row, PAIR_FLOWS) * (1 - row[PAIR_ANSWERED]))
    crowd = max(older(row, CLIENTS), row[ARRIVING] if own >= 1 else 0) * (1 - row[TALKING])
    return max(own, crowd, older(row, TARGETS) * (1 - row[SOURCE_ANSWERED]))


@kernel
def draw_lots(rows: np.ndarray, view: np.ndarray, stands_for: np.ndarray) -> None:
    for line in range(len(rows)):
        one_in, samples = 1, backlog(view[line]) / SAMPLE
        while 2 * one_in <= min(samples, MOST_SPARED):
            one_in *= 2
        stands_for[line] = one_in
        if one_in > 1:
            row = rows[line]
            if mix(mix(mix(row.start, row.end), row.client_low), row.server_low + row.server_port) >> 8 & one_in - 1:
                stands_for[line] = 0


def hearings(rows: np.ndarray, view: np.ndarray) -> np.ndarray:
    """How many rows each one stands for; 0 if it is spared. The row alone decides, so every worker chooses alike."""
    draw_lots(rows, view, stands_for := np.empty(len(rows), np.float32))
    return stands_for
