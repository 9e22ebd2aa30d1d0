"""The rows that the first stage did not clear, with the verdict on each."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vedette_contracts.bundle import Opening
from vedette_contracts.records import Batch
from vedette_processor.scoring.consensus import Votes, row_sums


class Verdicts(NamedTuple):
    """Each has an entry for each row."""

    attack: np.ndarray  # its place among the classes, where 0 is benign
    confidence: np.ndarray  # that it is an attack of any class; an incident's rows settle which
    stands_for: np.ndarray  # 0 if it was spared a hearing
    votes: np.ndarray  # by voters: the chance of an attack
    weights: np.ndarray  # by voters: their shares of the verdict


@dataclass(frozen=True)
class Suspects:
    batch: Batch
    classes: tuple[str, ...]
    voters: tuple[str, ...]
    verdicts: Verdicts
    bundle: str
    opening: Opening
    # These do not travel: all the votes on the rows that were heard, and the features as the models saw them.
    votes: Votes = field(default_factory=dict)
    view: np.ndarray | None = None


def summed_up(votes: Votes, voters: tuple[str, ...], weights: dict[str, float], confidence: np.ndarray) -> Verdicts:
    """The verdicts of a full hearing."""
    chances, shares = np.zeros((2, len(confidence), len(voters)), np.float32)
    for place, voter in enumerate(voters):
        if (said := votes.get(voter)) is not None:
            voted = (whole := row_sums(said)) > 0
            chances[:, place] = voted - said[:, 0] / np.maximum(whole, np.float32(1e-9))
            shares[:, place] = voted * weights[voter]
    shares /= np.maximum(row_sums(shares), np.float32(1e-9))[:, None]
    attack = confidence.argmax(axis=1) * (confidence[:, 0] < 0.5)
    return Verdicts(attack, 1 - confidence[:, 0], np.ones(len(attack), np.float32), chances, shares)
