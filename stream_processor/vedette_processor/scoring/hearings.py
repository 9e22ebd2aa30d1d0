"""Spares the ensemble most rows of an attack that has long been under way.

Such a row can add to an incident's counts, but only rows that the ensemble has heard can open or name one.
"""

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_processor.detector import Key
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import kernel

SURE = 0.97
# What a long window holds beyond its short one is more than a few seconds old.
LEAST_BACKLOG = 100
ONE_IN = 16
BACKLOGS = {
    Key.SOURCE: ("pair_{}_flows", "source_{}_peers"),
    Key.PAIR: ("service_{}_flows", "service_{}_turns"),
    Key.DESTINATION: ("service_{}_flows", "destination_{}_peers"),
}


def backlog_columns(keys: list[Key]) -> np.ndarray:
    """For each class, by its key: the long and short columns of two windows."""
    return np.array(
        [[[COLUMN[one.format(span)] for span in ("long", "short")] for one in BACKLOGS[key]] for key in keys]
    )


@kernel
def choose(rows: np.ndarray, view: np.ndarray, votes: np.ndarray, backlogs: np.ndarray, stands_for: np.ndarray) -> None:
    for line in range(len(rows)):
        row, stands_for[line] = rows[line], 1
        for attack in range(len(backlogs)):
            if votes[line, attack + 1] >= SURE:
                first, second = backlogs[attack, 0], backlogs[attack, 1]
                backlog = max(
                    view[line, first[0]] - view[line, first[1]], view[line, second[0]] - view[line, second[1]]
                )
                if backlog >= LEAST_BACKLOG:
                    lot = mix(mix(mix(row.start, row.end), row.client_low), row.server_low + row.server_port)
                    stands_for[line] = 0 if lot >> 8 & (ONE_IN - 1) else ONE_IN


def hearings(rows: np.ndarray, view: np.ndarray, votes: np.ndarray, backlogs: np.ndarray) -> np.ndarray:
    """How many rows each one's hearing stands for. It depends on the row alone, so every worker chooses alike."""
    choose(rows, view, votes, backlogs, stands_for := np.empty(len(rows), np.float32))
    return stands_for
