"""Evens out the classes of a training split."""

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler

from vedette_processor.detectors import CLASSES
from vedette_trainer.data.examples import Examples


def balanced(examples: Examples, seed: int) -> Examples:
    """Rare attacks are repeated up to the median. Benign keeps its weight, because it is most of every network.

    SMOTE would invent rows with half a flag set.
    """
    counts = np.bincount(examples.labels)
    attacks = np.flatnonzero(counts[1:]) + 1
    wanted = {label: max(counts[label], int(np.median(counts[attacks]))) for label in attacks}
    sampler = RandomOverSampler(sampling_strategy=wanted, random_state=seed)
    return Examples(*sampler.fit_resample(examples.features, examples.labels))


def smoted(examples: Examples, wanted: dict[int, int], neighbours: int, seed: int) -> Examples:
    """Grow classes to the wanted sizes. One with a single row has no neighbour, and stays as it is."""
    counts = np.bincount(examples.labels, minlength=max(wanted) + 1)
    wanted = {label: int(size) for label, size in wanted.items() if 1 < counts[label] < size}
    if not wanted:
        return examples
    sampler = SMOTE(
        sampling_strategy=wanted, k_neighbors=min(neighbours, counts[list(wanted)].min() - 1), random_state=seed
    )
    return Examples(*sampler.fit_resample(examples.features, examples.labels))


def capped(labels: np.ndarray, most: int | np.ndarray, seed: int) -> np.ndarray:
    """The places of at most so many random rows of each class."""
    order, limits = np.random.default_rng(seed).permutation(len(labels)), np.broadcast_to(most, len(CLASSES))
    return np.sort(np.concatenate([order[labels[order] == label][:limit] for label, limit in enumerate(limits)]))


def downsampled_benign(examples: Examples, seed: int) -> Examples:
    """As many benign rows as attack rows."""
    limits = np.where(np.arange(len(CLASSES)), len(examples), np.count_nonzero(examples.labels))
    return examples[capped(examples.labels, limits, seed)]


def equal_sample(examples: Examples, each: int, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    labels = examples.labels
    return examples[np.concatenate([rng.choice(np.flatnonzero(labels == one), each) for one in np.unique(labels)])]
