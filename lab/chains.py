"""Attacks in stages: recordings that follow each other, moved to one attacker and one victim."""

from typing import NamedTuple

import numpy as np

from lab import traces
from vedette_contracts.incident import Incident
from vedette_contracts.records import SECOND

ATTACKER, VICTIM = "172.31.0.1", "172.31.0.2"


class Stage(NamedTuple):
    attack: str
    trace: np.ndarray


def stage(trace: np.ndarray, alone: list[Incident]) -> Stage | None:
    """If by itself it is one incident, from one IPv4 source."""
    if len(alone) != 1 or not (source := alone[0].source) or ":" in source:
        return None
    traces.rename(trace := trace.copy(), source, ATTACKER)
    traces.rename(trace, alone[0].main_destinations[0], VICTIM)
    return Stage(alone[0].attack, trace)


def chained(first: Stage, second: Stage, pause: float) -> np.ndarray:
    later = second.trace.copy()
    later["time"] += first.trace["time"].max() + round(pause * SECOND) - later["time"].min()
    return traces.merged(first.trace, later)
