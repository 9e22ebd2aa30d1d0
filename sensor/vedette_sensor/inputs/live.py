"""Meters an interface until told to stop. The wall clock moves time along while the link is silent."""

import logging
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from vedette_contracts.records import SECOND, TICK, Batch
from vedette_sensor.decode.packets import Skip, skipped_by_reason
from vedette_sensor.inputs.reading import Examined
from vedette_sensor.inputs.ring import BLOCK_MILLISECONDS, InterfaceGoneError, Ring
from vedette_sensor.inputs.stamps import JUMP
from vedette_sensor.meter import NO_PACKETS, Meter, Sizes

log = logging.getLogger(__name__)

# A packet may sit this long in a block that the kernel has not handed over yet.
IN_FLIGHT = 3 * BLOCK_MILLISECONDS * SECOND // 1000
KERNEL_DROPS, OWN_TRAFFIC, REOPENS = "packets dropped by the kernel", "packets of our own", "interface reopenings"


def live_meter(max_flows: int | None) -> Meter:
    """Smaller than for files, to suit a Pi. Its hashes get a secret seed, so that nobody can aim at a bucket."""
    return Meter(sizes=Sizes.holding(max_flows or 1 << 17), seed=secrets.randbits(63)).reserved()


def boot_time() -> int:
    """It moves only when the wall clock is set, or if this process is paused between the two readings."""
    return time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class Live:
    """Yields a batch on every tick, even an empty one."""

    def __init__(
        self,
        interface: str,
        expression: str | None,
        meter: Meter,
        stop: threading.Event,
        leave_out: Callable[[np.ndarray], np.ndarray] = lambda packets: packets,
    ) -> None:
        self.problem = ""
        self._interface, self._expression = interface, expression
        self.meter, self._stop, self._leave_out = meter, stop, leave_out
        self._outcomes = np.zeros(len(Skip) + 1, np.int64)
        self._counters: Counter[str] = Counter()
        self._ring: Ring | None = Ring(interface, expression)
        self._started, self._boot = time.time_ns(), boot_time()

    @property
    def examined(self) -> Examined:
        counters = self._counters + Counter(self.meter.counters)
        skipped = Counter(skipped_by_reason(self._outcomes))
        return Examined(
            0, int(self._outcomes.sum()), self.meter.flows, (self._started, time.time_ns()), skipped, counters
        )

    def __iter__(self) -> Iterator[Batch]:
        meter, tick = self.meter, 0
        yield from meter.feed(NO_PACKETS)  # loads the kernel before we claim to be listening
        log.info("capturing on %s", self._interface)
        while not self._stop.is_set():
            now = time.time_ns() - IN_FLIGHT
            yield from self._read((TICK - now % TICK) / SECOND)
            if not (self._ring and self._ring.has_packets):
                self._follow_the_clock()
                yield from meter.advance(time.time_ns() - IN_FLIGHT)
            if meter.tick != tick:
                tick = meter.tick
                self._counters[KERNEL_DROPS] += self._ring.drops() if self._ring else 0
                yield meter.take()
        time.sleep(IN_FLIGHT / SECOND)
        deadline = time.monotonic() + 1
        while self._ring and self._ring.has_packets and time.monotonic() < deadline:
            yield from self._read(0)
        self._counters[KERNEL_DROPS] += self._ring.drops() if self._ring else 0
        yield from meter.finish()

    def _follow_the_clock(self) -> None:
        """A Pi has no clock battery, so NTP may set its clock by days while we capture."""
        if abs(by := boot_time() - self._boot) > JUMP and abs(boot_time() - self._boot - by) < JUMP // 2:
            self._boot += by
            self.meter.clock_was_set(by)

    def _read(self, seconds: float) -> Iterator[Batch]:
        try:
            if not self._ring:
                self._stop.wait(seconds)
                self._ring = Ring(self._interface, self._expression)
                self.problem = ""
                self._counters[REOPENS] += 1
                log.info("capturing on %s again", self._interface)
            for packets in self._ring.read(seconds, self._outcomes):
                self._follow_the_clock()
                wanted = self._leave_out(packets)
                self._counters[OWN_TRAFFIC] += len(packets) - len(wanted)
                yield from self.meter.feed(wanted)
            if not self._ring.has_packets:
                self._ring.check()
        except InterfaceGoneError as error:
            if self._ring:
                time.sleep(IN_FLIGHT / SECOND)
                for packets in self._ring.read(0, self._outcomes):
                    yield from self.meter.feed(self._leave_out(packets))
                self._counters[KERNEL_DROPS] += self._ring.drops()
                self._ring.close()
                self._ring, self.problem = None, str(error)
                log.warning("%s; waiting for it", error)
