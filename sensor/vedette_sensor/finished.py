"""Keeps each flow's latest row, and lets it go when the flow has ended."""

from collections.abc import Iterable, Iterator

import numpy as np

from vedette_contracts.features import FEATURES
from vedette_contracts.rows import ROW, Batch
from vedette_sensor.meter import BATCH_ROWS, Meter


def finished_flows(batches: Iterable[Batch], meter: Meter) -> Iterator[Batch]:
    """One row for each flow, in order of first packet. The meter must not thin."""
    room = meter.sizes.flows + 2 * BATCH_ROWS
    rows, features = np.empty(room, ROW), np.empty((room, len(FEATURES)), np.float32)
    released = 0
    for batch in batches:
        slots = batch.rows["flow"] % room
        rows[slots], features[slots] = batch.rows, batch.features
        while released < meter.ended_flows:
            start = released % room
            stop = min(start + meter.ended_flows - released, start + BATCH_ROWS, room)
            yield Batch(rows[start:stop], features[start:stop], batch.clock)
            released += stop - start
