"""Keeps the stages of an attack out of each other's neighbourhoods.

A scan fills the windows for many minutes, and the models would take all that its source does next for more of it.
Likewise, a flood or a run of guesses drowns the scan that follows. Such rows are described as if they were alone.
"""

import numpy as np

from vedette_contracts.features import COLUMN, FEATURES, WINDOWS, Window
from vedette_runtime.kernels import inlined, kernel

# A scanner has tried this many ports of its target, or of a subnet, and had an exchange on few of them.
SCANNED_PORTS, SCANNED_TARGETS, MOST_EXCHANGES = 10, 20, 0.25
# It dwells on a service with this many flows and turns, or packets, and several times what each other port got.
DWELLING, DWELLING_PACKETS, SEVERAL_TIMES = 6, 100, 3
# A probe is drowned when its pair has this many more flows than if each port had got the same.
DROWNING = 40
ORDINARY, DWELLS, PROBES = range(3)


def columns(scope: str, *names: str) -> tuple[int, ...]:
    return tuple(COLUMN[f"{scope}_long_{name}"] for name in names)


FLOWS, TURNS, PORTS = *columns("service", "flows", "turns"), COLUMN["pair_long_ports"]
PACKETS, UNSOLICITED, NEARBY = (COLUMN[name] for name in ("service_short_packets", "unsolicited", "nearby_peers"))
ANSWERED, TALKING = columns("service", "answered_per_flows", "talking_per_flows")
PEERS, PORTS_PER_PEER = columns("source", "peers", "ports_per_peers")
PAIR, SOURCE = (
    columns(scope, "flows_per_ports", "answered_per_flows", "talking_per_flows") for scope in ("pair", "source")
)
ONE = len(FEATURES)
WINDOW_COLUMNS = [COLUMN[window.feature.name] for window in WINDOWS]


def stand_in(window: Window) -> int:
    """The column that a window would equal if the service were alone, or ONE."""
    if window == Window("destination", "long", "peers"):  # how popular a server is owes nothing to its scanner
        return COLUMN[window.feature.name]
    if window.counter in ("ports", "peers"):
        return ONE
    per = "" if window.per in ("ports", "peers") else window.per
    alike = [Window("service", span, window.counter, per).feature.name for span in (window.range, "long")]
    return next(COLUMN[name] for name in (*alike, window.counter) if name in COLUMN)


def ports_behind(window: Window) -> int:
    """The column by which a window would grow if each port of the pair got what this one did, or ONE."""
    grows = window.scope != "service" and window.counter != "peers" and window.per in ("", "peers")
    return COLUMN[f"pair_{window.range}_ports"] if grows else ONE


STAND_INS, PORTS_BEHIND = ([column_of(window) for window in WINDOWS] for column_of in (stand_in, ports_behind))


@inlined
def stands_out(row: np.ndarray, ports: float, scope: tuple[int, ...]) -> bool:
    """Whether the other ports of a wider scope were only probed, and this one was not."""
    flows = ports * row[scope[0]]
    others = flows - row[FLOWS]
    answered = flows * row[scope[1]] - row[FLOWS] * row[ANSWERED]
    talking = flows * row[scope[2]] - row[FLOWS] * row[TALKING]
    usual = SEVERAL_TIMES * others / (ports - 1)
    dwells = max(row[FLOWS], row[TURNS], row[PACKETS] * DWELLING / DWELLING_PACKETS) >= usual
    return dwells and min(answered, talking) <= MOST_EXCHANGES * others


@kernel
def find_stages(features: np.ndarray, stages: np.ndarray) -> None:
    for line in range(len(features)):
        row, stage = features[line], ORDINARY
        targets = row[PEERS] * row[PORTS_PER_PEER]
        if row[UNSOLICITED]:
            pass
        elif row[FLOWS] + row[TURNS] < DWELLING and row[PACKETS] < DWELLING_PACKETS:
            surplus = row[PORTS] * (row[PAIR[0]] - row[FLOWS])
            if row[PORTS] >= SCANNED_PORTS and not (row[ANSWERED] or row[TALKING]) and surplus >= DROWNING:
                stage = PROBES
        elif (row[PORTS] >= SCANNED_PORTS and stands_out(row, row[PORTS], PAIR)) or (
            targets >= SCANNED_TARGETS and row[NEARBY] > 0.5 and stands_out(row, targets, SOURCE)
        ):
            stage = DWELLS
        stages[line] = stage


def focused(features: np.ndarray) -> np.ndarray:
    find_stages(features, stages := np.empty(len(features), np.uint8))
    if not len(found := np.flatnonzero(stages)):
        return features
    features, seen = features.copy(), np.column_stack([features[found], np.ones(len(found), np.float32)])
    growth = np.where(stages[found, None] == PROBES, seen[:, PORTS_BEHIND], 1)
    features[found[:, None], WINDOW_COLUMNS] = seen[:, STAND_INS] * growth
    return features
