"""Fits the consensus on the validation split."""

import numpy as np

from vedette_contracts.bundle import MEMBERS, NETWORK, Consensus
from vedette_processor.consensus import join

WEIGHTS = dict.fromkeys(MEMBERS, 1.0)
SCREEN_RECALL = 0.995
SCREEN_BOUNDS = (0.05, 0.5)
TEMPERATURES = np.geomspace(0.3, 3, 41)
CONFIDENCE = 0.8
SUPPORT = 3.5


def fit_consensus(votes: np.ndarray, labels: np.ndarray) -> Consensus:
    def surprise(temperature: float) -> float:
        return float(-np.log(join(votes, WEIGHTS, temperature)[np.arange(len(labels)), labels]).mean())

    temperature = min(TEMPERATURES, key=surprise)
    # The screen may lose almost none of the attack rows that the whole consensus would be sure of.
    sure = (labels > 0) & (1 - join(votes, WEIGHTS, temperature)[:, 0] >= CONFIDENCE)
    suspicion = 1 - votes[sure, MEMBERS.index(NETWORK), 0]
    screen = np.quantile(suspicion, 1 - SCREEN_RECALL) if sure.any() else 0
    return Consensus(
        screen=round(float(np.clip(screen, *SCREEN_BOUNDS)), 3),
        weights=WEIGHTS,
        temperature=round(float(temperature), 3),
        confidence=CONFIDENCE,
        support=SUPPORT,
    )
