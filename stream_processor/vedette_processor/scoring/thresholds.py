"""The detectors' thresholds, as voters."""

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_processor.detectors import THRESHOLDS
from vedette_processor.scoring.consensus import row_sums

# A threshold says that a row is an attack. Its own class decides only if the models have no view.
OWN_CLASS = 0.02
NEVER = 1e30  # past any feature, and within float32


def fired(features: np.ndarray, limits: dict[str, float]) -> dict[str, np.ndarray]:
    """The rows that each threshold fires on. A limit of zero turns one off."""
    found = {}
    for name, limit in limits.items():
        _, threshold = THRESHOLDS[name]
        rows = np.flatnonzero(features[:, COLUMN[threshold.feature]] >= min(limit or NEVER, NEVER))
        for guard, most in threshold.guards.items() if len(rows) else ():
            rows = rows[features[:, COLUMN[guard]][rows] < most]
        if len(rows):
            found[name] = rows
    return found


def any_of(fired: dict[str, np.ndarray], rows: int) -> np.ndarray:
    plain = np.zeros(rows, bool)
    for places in fired.values():
        plain[places] = True
    return plain


def threshold_vote(rows: np.ndarray, own: int, opinion: np.ndarray, *, is_learned: bool) -> np.ndarray:
    """`opinion` is the models'. They have none that matters of a class that they never learned."""
    vote, shares = np.zeros_like(opinion), opinion[rows] * is_learned
    shares[:, 0] = 0
    shares[:, own] += OWN_CLASS
    vote[rows] = (shares / row_sums(shares)[:, None]).round(3)
    return vote
