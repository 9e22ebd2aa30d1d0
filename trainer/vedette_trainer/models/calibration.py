"""Fits the consensus on the validation split."""

from itertools import product

import numpy as np

from vedette_contracts.bundle import CORE, FLOW_ONLY, NETWORK, Consensus
from vedette_processor.detectors import THRESHOLDS
from vedette_processor.scoring.consensus import THRESHOLD_WEIGHT, Votes, join

WEIGHTS = dict.fromkeys(CORE, 1.0) | dict.fromkeys(THRESHOLDS, THRESHOLD_WEIGHT)
FLOW_ONLY_WEIGHTS = (0, 0.05, 0.2, 0.5)
# A flow-only member gets a weight only if it cuts the log loss by this share.
LEAST_GAIN = 0.01
SCREEN_RECALL = 0.995
SCREEN_BOUNDS = (0.05, 0.1)
TEMPERATURES = np.geomspace(0.4, 2.5, 17)
CONFIDENCE = 0.7
SUPPORT = 3.5


def log_loss(votes: Votes, labels: np.ndarray, weights: dict[str, float], temperature: float) -> float:
    return float(-np.log(join(votes, weights, temperature)[np.arange(len(labels)), labels].clip(1e-4)).mean())


def fit_consensus(votes: Votes, labels: np.ndarray) -> Consensus:
    def tempered(weights: dict[str, float]) -> float:
        return float(min(TEMPERATURES, key=lambda temperature: log_loss(votes, labels, weights, temperature)))

    plain = tempered(WEIGHTS)
    choices = [WEIGHTS | dict(zip(FLOW_ONLY, pair, strict=True)) for pair in product(FLOW_ONLY_WEIGHTS, repeat=2)]
    weights = min(
        choices,
        key=lambda one: log_loss(votes, labels, one, plain) * (1 + LEAST_GAIN) ** sum(one[m] > 0 for m in FLOW_ONLY),
    )
    temperature = tempered(weights)
    # The first stage may lose almost none of the attack rows that the whole consensus would be sure of.
    sure = (labels > 0) & (1 - join(votes, weights, temperature)[:, 0] >= CONFIDENCE)
    screen = np.quantile(1 - votes[NETWORK][sure, 0], 1 - SCREEN_RECALL) if sure.any() else 0
    return Consensus(
        screen=round(float(np.clip(screen, *SCREEN_BOUNDS)), 3),
        weights={voter: weight for voter, weight in weights.items() if weight},
        limits={name: threshold.limit for name, (_, threshold) in THRESHOLDS.items()},
        temperature=round(temperature, 3),
        confidence=CONFIDENCE,
        support=SUPPORT,
    )
