"""Joins the votes into one calibrated confidence for each class."""

import numpy as np

from vedette_contracts.bundle import VOTERS


def join(votes: np.ndarray, weights: dict[str, float], temperature: float) -> np.ndarray:
    """`votes` is rows by voters by classes. A soft vote of those that did not abstain, then tempered."""
    pooled = (votes * np.array([weights.get(voter, 0) for voter in VOTERS])[:, None]).sum(axis=1)
    pooled[:, 0] += 1e-9  # if all abstain, the row is benign
    tempered = np.maximum(pooled / pooled.sum(axis=1, keepdims=True), 1e-6) ** (1 / temperature)
    return (tempered / tempered.sum(axis=1, keepdims=True)).astype(np.float32)
