"""A bounded sample of an incident's rows, from across its life."""

import numpy as np

from vedette_contracts.features import FEATURES
from vedette_contracts.records import OPAQUE, ROW, Batch

# A checkpoint stores these by name, so that they survive whatever columns are added later.
SAMPLE = np.dtype([("row", ROW), ("features", [(feature.name, "f4") for feature in FEATURES])])
Samples = list[bytes]


def sample_of(batch: Batch, line: int) -> bytes:
    return batch.rows.view(OPAQUE)[line].tobytes() + batch.features[line].tobytes()


def as_batch(samples: Samples) -> Batch:
    octets = np.frombuffer(b"".join(samples), np.uint8).reshape(len(samples), -1)
    rows = octets[:, : ROW.itemsize].copy().view(ROW).ravel()
    return Batch(rows, octets[:, ROW.itemsize :].copy().view(np.float32), int(rows["clock"].max()))
