"""Joins the votes into one calibrated confidence for each class."""

import numpy as np

from vedette_contracts.bundle import Consensus

# By voter: rows by classes. All zeros is an abstention.
Votes = dict[str, np.ndarray]
# A threshold that fires must outvote all the models together.
THRESHOLD_WEIGHT = 20.0


def row_sums(shares: np.ndarray) -> np.ndarray:
    """Several times quicker than `sum` over so short an axis."""
    return np.einsum("ij->i", shares)


def pooled(votes: Votes, weights: dict[str, float]) -> np.ndarray:
    return sum(said * np.float32(weights.get(voter, 0)) for voter, said in votes.items())  # type: ignore[return-value]


def tempered(pool: np.ndarray, temperature: float) -> np.ndarray:
    pool = pool.copy()
    pool[:, 0] += np.float32(1e-9)  # if all abstain, the row is benign
    shares = np.maximum(pool / row_sums(pool)[:, None], np.float32(1e-6)) ** np.float32(1 / temperature)
    return shares / row_sums(shares)[:, None]


def join(votes: Votes, weights: dict[str, float], temperature: float) -> np.ndarray:
    """A soft vote of those that did not abstain, then tempered."""
    return tempered(pooled(votes, weights), temperature)


def is_settled(pool: np.ndarray, to_come: float, consensus: Consensus) -> np.ndarray:
    """Whether the voters to come could change neither a row's class, nor that it is sure to be an attack."""
    ranked, at_worst = np.sort(pool, axis=1), pool.copy()
    at_worst[:, 0] += to_come
    sure = 1 - tempered(at_worst, consensus.temperature)[:, 0] >= consensus.confidence
    return (ranked[:, -1] - ranked[:, -2] > to_come) & (sure | (pool[:, 0] == ranked[:, -1]))
