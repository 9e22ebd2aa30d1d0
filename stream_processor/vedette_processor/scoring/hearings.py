"""Spares the network and the ensemble most rows of whatever has long been busy.

A fair sample of such rows decides as well as all of them would. The rest have no verdict: they can add to
the counts of the case that they fit, but neither begin, open nor name one.
"""

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import inlined, kernel

# About this many rows of a backlog are heard, and never fewer than one in MOST_SPARED.
SAMPLE, MOST_SPARED = 16, 32
HEARD_LATELY = 4  # in the short window
SEVERAL_PORTS = SEVERAL_ROUNDS = 3.5


def both(name: str) -> tuple[int, int]:
    return COLUMN[name.format("long")], COLUMN[name.format("short")]


FLOWS, PAIR_FLOWS = both("service_{}_flows"), both("pair_{}_flows")
TARGETS, CLIENTS = both("source_{}_peers"), both("destination_{}_peers")
ANSWERED, REQUESTS, PORTS = COLUMN["answered"], COLUMN["turns"], COLUMN["pair_long_ports"]
PAIR_ANSWERED, SOURCE_ANSWERED = (COLUMN[f"{scope}_long_answered_per_flows"] for scope in ("pair", "source"))
ANSWERING = COLUMN["destination_long_answered_per_flows"]
LEAVING, SOURCE_TALKING = COLUMN["source_short_flows"], COLUMN["source_short_talking_per_flows"]
ARRIVING, TALKING = COLUMN["destination_short_flows"], COLUMN["destination_long_talking_per_flows"]


@inlined
def earlier(row: np.ndarray, windows: tuple[int, int]) -> float:
    """What a long window holds beyond its short one is seconds old. It counts only if no surge outweighs it."""
    beyond = row[windows[0]] - row[windows[1]]
    return beyond if beyond >= row[windows[1]] / 2 else 0


@inlined
def older(row: np.ndarray, windows: tuple[int, int]) -> float:
    """What is slow costs little, and must be heard every few seconds."""
    return min(earlier(row, windows), row[windows[1]] * SAMPLE / HEARD_LATELY)


@inlined
def backlog(row: np.ndarray) -> float:
    """How many flows like this row's have gone before. An exchange is like those of its own service only."""
    own = older(row, FLOWS)
    if row[ANSWERED] and row[REQUESTS]:
        return own
    if row[PORTS] >= SEVERAL_PORTS:
        return max(own, older(row, PAIR_FLOWS) * (1 - row[PAIR_ANSWERED]))
    # A crowd or a sweep that goes round the same hosts has as many in its short window as in its long one.
    rounds = earlier(row, FLOWS)
    crowd = max(older(row, CLIENTS), (rounds >= 1) * row[ARRIVING]) * max(1 - row[TALKING], 1 - row[ANSWERING])
    again = rounds >= SEVERAL_ROUNDS
    sweep = max(older(row, TARGETS) * (1 - row[SOURCE_ANSWERED]), again * row[LEAVING] * (1 - row[SOURCE_TALKING]))
    return max(own, crowd, sweep)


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
