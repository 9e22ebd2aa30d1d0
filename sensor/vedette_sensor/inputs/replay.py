"""Plays capture files through the meter, flat out or paced. Nothing is sent onto an interface."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vedette_contracts.records import SECOND, TICK, Batch
from vedette_sensor.decode.packets import STEPPED
from vedette_sensor.flows.clock import LONGEST_SILENCE
from vedette_sensor.inputs.reading import Examined, PathLike, Reading
from vedette_sensor.meter import Meter

# Between the last packet of a loop and the first of the next.
LOOP_GAP = SECOND
LONGEST_NAP = 0.25


class Replay:
    problem = ""

    def __init__(
        self, paths: Sequence[PathLike], meter: Meter, stop: threading.Event, *, speed: float, now: bool, loop: bool
    ) -> None:
        self._examined = Examined()
        self._reading = Reading(paths, meter, self._examined)
        self.meter, self._stop, self._speed, self._now, self._loop = meter, stop, speed, now, loop

    @property
    def examined(self) -> Examined:
        return replace(
            self._examined, flows=self.meter.flows, counters=self._examined.counters + Counter(self.meter.counters)
        )

    def _packets(self) -> Iterator[np.ndarray]:
        begin = time.time_ns() if self._now else None
        while True:
            shift = latest = None
            for packets in self._reading.packets():
                if shift is None:
                    shift = begin - int(packets["time"][0]) if begin else 0
                packets["time"] += shift
                latest = max(latest or 0, int(packets["time"].max()))
                yield packets
            if not self._loop or latest is None:
                return
            begin = latest + LOOP_GAP

    def __iter__(self) -> Iterator[Batch]:
        meter, previous = self.meter, None
        due = time.monotonic()
        for packets in self._packets():
            begins = (np.diff(packets["time"] // TICK) > 0) | (packets["stamp"][1:] == STEPPED)
            # Paced, each tick's packets go in together, when the last of them is due.
            for part in np.split(packets, np.flatnonzero(begins) + 1) if self._speed else [packets]:
                first, last = int(part["time"][0]), int(part["time"][-1])
                if self._speed:
                    previous = None if part["stamp"][0] == STEPPED else previous
                    due += min(max(last - (previous or first), 0), LONGEST_SILENCE) / SECOND / self._speed
                    while (wait := due - time.monotonic()) > 0 and not self._stop.wait(min(wait, LONGEST_NAP)):
                        reached = last - int(max(due - time.monotonic(), 0) * self._speed * SECOND)
                        yield from meter.advance(min(reached, first)) if previous else ()
                        yield meter.take()
                    previous = last
                if self._stop.is_set():
                    yield from meter.finish()
                    return
                yield from meter.feed(part)
            yield meter.take()
        yield from meter.finish()
