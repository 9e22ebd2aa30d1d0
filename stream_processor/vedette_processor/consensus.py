"""Joins the members' votes into one calibrated confidence for each class."""

import numpy as np

from vedette_contracts.bundle import MEMBERS


def join(votes: np.ndarray, weights: dict[str, float], temperature: float) -> np.ndarray:
    """`votes` is rows by members by classes. A soft vote, sharpened or softened by the temperature."""
    shares = np.array([weights[member] for member in MEMBERS])
    tempered = np.maximum((votes * shares[:, None]).sum(axis=1) / shares.sum(), 1e-6) ** (1 / temperature)
    return (tempered / tempered.sum(axis=1, keepdims=True)).astype(np.float32)
