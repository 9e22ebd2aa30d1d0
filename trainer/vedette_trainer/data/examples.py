"""Meters labelled captures with the sensor's own code, and labels and samples their rows."""

import zlib
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from vedette_contracts.classes import BENIGN
from vedette_contracts.features import FEATURES
from vedette_contracts.incident import EPOCH
from vedette_contracts.manifest import Entry, Networks
from vedette_contracts.records import Added, Batch, from_attackers_side, halves
from vedette_processor.detectors import CLASSES, DETECTORS
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.stages import focused
from vedette_sensor.inputs.reading import Examined, Reading
from vedette_sensor.meter import Meter

UNLABELLED = -1
# One login is not password guessing. Until an attack has its detector's evident size, its first rows are taught as
# benign, and the next few not at all: the models must look at the neighbours.
STILL_ORDINARY = 0.35
MEASURES = [Added._fields.index(name) for name in ("flows", "requests", "client_packets")]
# No capture may drown the others. A long one gets this many rows, and one more for each hundred it has.
ROWS_PER_LABEL = 120
MOST_ROWS_PER_LABEL = 20_000


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.features[chosen], self.labels[chosen])

    def scaled(self, scaler: Scaler) -> "Examples":
        return Examples(scaler.scale(self.features), self.labels)

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        features = np.concatenate([np.empty((0, len(FEATURES)), np.float32), *(part.features for part in parts)])
        return cls(features, np.concatenate([np.empty(0, np.int64), *(part.labels for part in parts)]))


def inside(rows: np.ndarray, side: str, networks: Networks) -> np.ndarray:
    found = np.full(len(rows), not networks)
    for network in networks:
        first, last = halves(network[0]), halves(network[-1])
        high, low = (
            (rows[f"{side}_{half}"] ^ a) & ~(a ^ b) for half, a, b in zip(("high", "low"), first, last, strict=True)
        )
        found |= (high | low) == 0
    return found


def covered(batch: Batch, entry: Entry) -> np.ndarray:
    rows, chosen = from_attackers_side(batch), np.ones(len(batch.rows), bool)
    if entry.label != BENIGN:
        chosen = inside(rows, "client", entry.sources) & inside(rows, "server", entry.destinations)
    if entry.start:
        chosen &= rows["end"] // 1000 >= (entry.start - EPOCH) // timedelta(microseconds=1)
    if entry.end:
        chosen &= rows["start"] // 1000 <= (entry.end - EPOCH) // timedelta(microseconds=1)
    return chosen


class Labeller:
    """Labels one capture's rows, batch by batch."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = sorted(entries, key=lambda entry: entry.label != BENIGN)  # attacks overrule
        self._totals = np.zeros((len(entries), len(MEASURES)))
        benign_background = any(entry.background == BENIGN for entry in entries)
        self._default = CLASSES.index(BENIGN) if benign_background else UNLABELLED

    def label(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and its weight in the sample: an attack's early rows matter most."""
        rows = batch.rows
        labels, weights = np.full(len(rows), self._default), np.ones(len(rows))
        for entry, totals in zip(self._entries, self._totals, strict=True):
            chosen = np.flatnonzero(covered(batch, entry))
            labels[chosen] = CLASSES.index(entry.label) if entry.label in CLASSES else UNLABELLED
            if entry.label == BENIGN or not len(chosen) or not (evident := DETECTORS[entry.label].evident):
                continue
            added = rows["added"][chosen]
            added[:, MEASURES[-1]] = added[:, MEASURES[-1] : MEASURES[-1] + 2].max(axis=1)  # from either end
            running = totals + added[:, MEASURES].cumsum(axis=0)
            totals[:] = running[-1]
            # A row's windows already hold all of its tick.
            end_of_tick = np.searchsorted(rows["clock"][chosen], rows["clock"][chosen], "right") - 1
            progress = (running[end_of_tick] / [amount or np.inf for amount in evident[: len(MEASURES)]]).max(axis=1)
            labels[chosen[progress < 1]] = UNLABELLED
            labels[chosen[progress < STILL_ORDINARY]] = CLASSES.index(BENIGN)
            weights[chosen] = np.maximum(progress, 1) ** -0.5
        return labels, weights


def first_of_each_label(examples: Examples, draws: np.ndarray, quotas: np.ndarray) -> tuple[Examples, np.ndarray]:
    order = np.argsort(draws)
    kept = np.concatenate([order[examples.labels[order] == label][:quota] for label, quota in enumerate(quotas)])
    return examples[kept], draws[kept]


def meter_capture(entries: list[Entry], seed: int, examined: Examined) -> Examples:
    """A weighted sample of the labelled rows, drawn as they stream by."""
    rng = np.random.default_rng([seed, zlib.crc32(entries[0].file.encode())])
    labeller, sample, draws = Labeller(entries), Examples.joined([]), np.empty(0)
    seen = np.zeros(len(CLASSES), int)
    for batch in Reading([entries[0].path], Meter(), examined):
        labels, weights = labeller.label(batch)
        seen += np.bincount(labels[labels != UNLABELLED], minlength=len(CLASSES))
        sample = Examples.joined([sample, Examples(focused(batch.features), labels)])
        draws = np.concatenate([draws, rng.exponential(1 / weights)])
        sample, draws = first_of_each_label(sample, draws, np.full(len(CLASSES), MOST_ROWS_PER_LABEL))
    return first_of_each_label(sample, draws, ROWS_PER_LABEL + seen // 100)[0]
