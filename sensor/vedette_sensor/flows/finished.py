"""Keeps each flow's latest row, and lets it go when the flow has ended."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numba import uint64

from vedette_contracts.features import FEATURES
from vedette_contracts.records import ROW, TICK, Batch
from vedette_runtime.kernels import kernel
from vedette_sensor.meter import BATCH_ROWS, Meter

# Flows wait in pages of this many. A page is let go whole and used again, so memory follows the open flows.
PAGE = 32_768
WIDTH = len(FEATURES)


@kernel
def keep_latest(
    rows: np.ndarray, features: np.ndarray, first: int, pages: np.ndarray, kept_rows: np.ndarray, kept: np.ndarray
) -> None:
    """`pages` says where each page is, from that of flow number `first` on."""
    for line in range(len(rows)):
        page, place = divmod(uint64(rows[line].flow - first), uint64(PAGE))
        slot = uint64(pages[page] * PAGE) + place
        kept_rows[slot] = rows[line]
        for column in range(WIDTH):
            kept[slot, column] = features[line, column]


def finished_flows(batches: Iterable[Batch], meter: Meter) -> Iterator[Batch]:
    """One row for each flow, in order of first packet. The meter must not thin."""
    most_pages = (meter.sizes.flows + 2 * BATCH_ROWS) // PAGE + 2
    rows, features = np.empty(most_pages * PAGE, ROW), np.empty((most_pages * PAGE, WIDTH), np.float32)
    pages, free, released = deque[int](), list(range(most_pages))[::-1], 0

    def oldest_page(flows: int) -> Batch:
        free.append(page := pages.popleft())
        part = slice(page * PAGE, page * PAGE + flows)
        return Batch(rows[part], features[part], meter.tick * TICK)

    for batch in batches:
        while released + len(pages) * PAGE <= batch.rows["flow"].max(initial=-1):
            pages.append(free.pop())
        keep_latest(batch.rows, batch.features, released, np.array(pages, np.int64), rows, features)
        while released + PAGE <= meter.ended_flows:
            yield oldest_page(PAGE)
            released += PAGE
    if released < meter.ended_flows:
        yield oldest_page(meter.ended_flows - released)
