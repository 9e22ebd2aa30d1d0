"""A bounded sample of an incident's rows, from across its life."""

from typing import NamedTuple

import numpy as np

from vedette_contracts.features import COLUMN, FEATURES
from vedette_contracts.records import ROW, Batch

# Each sample waits this much longer than the last, so a million rows leave about 60 and a billion about 90.
GROWTH = 1.25


class Sample(NamedTuple):
    """A row by names, so that it survives in a checkpoint whatever columns are added later."""

    row: dict[str, int | list[int]]
    features: dict[str, float]


def sample_of(batch: Batch, place: int) -> Sample:
    row = batch.rows[place]
    return Sample(
        {name: row[name].tolist() for name in ROW.names or ()},
        dict(zip(COLUMN, batch.features[place].tolist(), strict=True)),
    )


def as_batch(samples: list[Sample]) -> Batch:
    rows = np.array([tuple(sample.row.get(name, 0) for name in ROW.names or ()) for sample in samples], ROW)
    features = [[sample.features.get(feature.name, feature.default) for feature in FEATURES] for sample in samples]
    return Batch(rows, np.array(features, np.float32), int(rows["clock"].max()))
