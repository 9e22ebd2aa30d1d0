"""Teaches that guessing, probing and check-ins stay what they are when their hosts are busy with other things."""

import numpy as np

from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, WEB_ATTACK
from vedette_contracts.features import COLUMN
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.examples import Examples

SHARE = 0.3
# For each end: the features of its neighbourhood, and the classes that they say nothing about.
# A server's other clients do matter for Bot: they are what tells a fleet's polling from a beacon.
ENDS = {
    "source": (("source_", "nearby_peers"), (BENIGN, BRUTE_FORCE, WEB_ATTACK, BOT)),
    "destination": (("destination_",), (BENIGN, BRUTE_FORCE, WEB_ATTACK)),
}


def crowded(examples: Examples, seed: int) -> Examples:
    """Give a share of answered rows the neighbourhood of a busier benign host; benign rows too, lest it be a sign."""
    rng, features, labels = np.random.default_rng(seed), examples.features.copy(), examples.labels
    answered = examples.features[:, COLUMN["answered"]] > 0
    for end, (prefixes, classes) in ENDS.items():
        peers = examples.features[:, COLUMN[f"{end}_long_peers"]]
        donors = np.flatnonzero((labels == 0) & answered & (peers > 1.5))
        rows = np.flatnonzero(np.isin(labels, list(map(CLASSES.index, classes))) & answered & (peers <= 1.5))
        rows = rows[rng.random(len(rows)) < SHARE * bool(len(donors))]
        columns = np.array([column for name, column in COLUMN.items() if name.startswith(prefixes)])
        features[np.ix_(rows, columns)] = examples.features[np.ix_(rng.choice(donors, len(rows)), columns)]
    return Examples(features, labels)
