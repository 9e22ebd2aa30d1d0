"""Keeps the stages of an attack out of each other's neighbourhoods.

A scan fills the windows for many minutes, and the models would take all that its source does next for more of it.
Likewise, a flood or a run of guesses drowns the scan that follows. The models get a view of such rows as if they were
alone. The rows themselves stay as the sensor wrote them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vedette_contracts.classes import PORT_SCAN
from vedette_contracts.features import COLUMN, FEATURES, WINDOWS, Window
from vedette_processor.detector import Detector
from vedette_processor.detectors import DETECTORS
from vedette_runtime.kernels import inlined, kernel

STAGES = ORDINARY, DWELLS, PROBES, BESIDE_FLOOD, SWEEPS = range(5)


class Limits(NamedTuple):
    """The scan's detector sets and explains them."""

    scanned_ports: float
    scanned_targets: float
    most_exchanges: float
    dwelling: float
    dwelling_packets: float
    dwelling_times: float
    drowning: float
    ports_beside_flood: float
    swept_hosts: float


def columns(scope: str, *names: str) -> tuple[int, ...]:
    return tuple(COLUMN[f"{scope}_long_{name}"] for name in names)


FLOWS, TURNS, PORTS = *columns("service", "flows", "turns"), COLUMN["pair_long_ports"]
PACKETS, UNSOLICITED, NEARBY = (COLUMN[name] for name in ("service_short_packets", "unsolicited", "nearby_peers"))
FLOODED, PEERS_LATELY = COLUMN["beside_flood"], COLUMN["source_short_peers"]
TALKING_LATELY = COLUMN["source_short_talking_per_flows"]
ANSWERED, TALKING = columns("service", "answered_per_flows", "talking_per_flows")
PEERS, PORTS_PER_PEER = columns("source", "peers", "ports_per_peers")
PAIR, SOURCE = (
    columns(scope, "flows_per_ports", "answered_per_flows", "talking_per_flows") for scope in ("pair", "source")
)
ONE = len(FEATURES)


def stand_in(window: Window, scopes: tuple[str, ...]) -> int:
    """The column that a window would equal if the first of `scopes` were alone, or ONE; its own if none would."""
    if window.counter in ("ports", "peers"):
        return ONE
    per = "" if window.per in ("ports", "peers") else window.per
    alike = [
        Window(scope, span, window.counter, per).feature.name for scope in scopes for span in (window.range, "long")
    ]
    return next(COLUMN[name] for name in (*alike, window.counter, window.feature.name) if name in COLUMN)


def recipe(stage: int, window: Window) -> tuple[int, int, int]:
    """A window's column, and the two whose product it is in the view."""
    own = COLUMN[window.feature.name]
    if stage == BESIDE_FLOOD:  # as if its source were the destination's only peer
        return own, stand_in(window, ("pair", "service")) if window.scope == "destination" else own, ONE
    if stage == SWEEPS:  # as if its source had sent each peer what it sent this one
        is_ratio = window.scope == "source" and window.per not in ("", "peers")
        if window[:4] == ("source", "short", "flows", ""):
            return own, COLUMN["pair_short_flows"], PEERS_LATELY
        return own, stand_in(window, ("pair",)) if is_ratio else own, ONE
    if window[:3] == ("destination", "long", "peers"):  # how popular a server is owes nothing to its scanner
        return own, own, ONE
    # A probe is seen as if each port of the pair got what this one did.
    grows = stage == PROBES and window.scope != "service" and window.counter != "peers" and window.per in ("", "peers")
    return own, stand_in(window, ("service",)), COLUMN[f"pair_{window.range}_ports"] if grows else ONE


RECIPES = np.array([[recipe(stage, window) for window in WINDOWS] for stage in STAGES])


@inlined
def stands_out(row: np.ndarray, ports: float, scope: tuple[int, ...], limits: Limits) -> bool:
    """Whether the other ports of a wider scope were only probed, and this one was not."""
    flows = ports * row[scope[0]]
    others = flows - row[FLOWS]
    answered = flows * row[scope[1]] - row[FLOWS] * row[ANSWERED]
    talking = flows * row[scope[2]] - row[FLOWS] * row[TALKING]
    usual = limits.dwelling_times * others / (ports - 1)
    dwells = max(row[FLOWS], row[TURNS], row[PACKETS] * limits.dwelling / limits.dwelling_packets) >= usual
    return dwells and min(answered, talking) <= limits.most_exchanges * others


@inlined
def stage_of(row: np.ndarray, limits: Limits) -> int:
    targets, scanned = row[PEERS] * row[PORTS_PER_PEER], row[PORTS] >= limits.scanned_ports
    if row[UNSOLICITED]:
        pass
    elif row[FLOWS] + row[TURNS] < limits.dwelling and row[PACKETS] < limits.dwelling_packets:
        surplus = row[PORTS] * (row[PAIR[0]] - row[FLOWS])
        if scanned and not (row[ANSWERED] or row[TALKING]) and surplus >= limits.drowning:
            return PROBES
        sweeping = row[PEERS_LATELY] >= limits.swept_hosts and row[TALKING_LATELY] <= limits.most_exchanges
        if sweeping and not row[PAIR[2]] and row[SOURCE[2]]:  # the source's exchanges were with other hosts
            return SWEEPS
    elif (scanned and stands_out(row, row[PORTS], PAIR, limits)) or (
        targets >= limits.scanned_targets and row[NEARBY] > 0.5 and stands_out(row, targets, SOURCE, limits)
    ):
        return DWELLS
    return BESIDE_FLOOD if row[FLOODED] and row[PORTS] >= limits.ports_beside_flood else ORDINARY


@kernel
def find_stages(features: np.ndarray, limits: Limits, stages: np.ndarray) -> None:
    for line in range(len(features)):
        stages[line] = stage_of(features[line], limits)


@kernel
def rewrite(features: np.ndarray, stages: np.ndarray, recipes: np.ndarray, view: np.ndarray) -> None:
    for line in range(len(features)):
        row, steps = features[line], recipes[stages[line]]
        for step in range(len(steps) if stages[line] != ORDINARY else 0):
            own, first, second = steps[step, 0], steps[step, 1], steps[step, 2]
            view[line, own] = (1 if first == ONE else row[first]) * (1 if second == ONE else row[second])


def focused(features: np.ndarray, detectors: Mapping[str, Detector] = DETECTORS) -> np.ndarray:
    """The same array, if no row is a stage."""
    limits = Limits(*(float(getattr(detectors[PORT_SCAN], name)) for name in Limits._fields))
    find_stages(features, limits, stages := np.empty(len(features), np.uint8))
    if not stages.any():
        return features
    rewrite(features, stages, RECIPES, view := features.copy())
    return view
