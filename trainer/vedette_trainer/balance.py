"""Evens out the attack classes. Benign keeps its weight, because it is most of every network."""

import numpy as np
from imblearn.over_sampling import RandomOverSampler

from vedette_trainer.examples import Examples


def balanced(examples: Examples, seed: int) -> Examples:
    """Rare classes are repeated up to the median. SMOTE would invent rows with half a flag set."""
    counts = np.bincount(examples.labels)
    attacks = np.flatnonzero(counts[1:]) + 1
    wanted = {label: max(counts[label], int(np.median(counts[attacks]))) for label in attacks}
    sampler = RandomOverSampler(sampling_strategy=wanted, random_state=seed)
    return Examples(*sampler.fit_resample(examples.features, examples.labels))


def equal_sample(examples: Examples, each: int, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    labels = examples.labels
    return examples[np.concatenate([rng.choice(np.flatnonzero(labels == one), each) for one in np.unique(labels)])]
