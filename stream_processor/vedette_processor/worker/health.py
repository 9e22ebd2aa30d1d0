"""Compares the worker's progress with the broker's offsets, from a thread and a connection of its own.

Faust's own idea of lag goes stale exactly when its consumer hangs.
"""

import threading
import time

from vedette_contracts.errors import VedetteError
from vedette_contracts.topics import FLOWS, SUSPECTS
from vedette_contracts.wording import count, duration
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.progress import Progress
from vedette_runtime.kafka import offsets
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.offsets import Partition

CHECK_SECONDS = 1


class Health:
    def __init__(self, broker: Broker, metrics: Metrics) -> None:
        self._progress: Progress | None = None
        self.joined = False
        self.lag = 0
        self._broker, self._metrics = broker, metrics
        # For each partition with lag: its next offset, and since when it has stood there.
        self._stuck: dict[Partition, tuple[int, float]] = {}
        self._positions: dict[Partition, int] = {}
        self._last_in_group = self._last_answer = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def follow(self, progress: Progress) -> None:
        self._progress, self._last_in_group, self._last_answer = progress, time.monotonic(), time.monotonic()

    def _watch(self) -> None:
        while True:
            time.sleep(CHECK_SECONDS)
            if self._progress:
                try:
                    self._look({partition: cursor.next for partition, cursor in self._progress.cursors.items()})
                except VedetteError as error:
                    self._broker.away(error)
                    self._stuck, self._last_in_group = {}, time.monotonic()
                else:
                    self._broker.back()
                    self._last_answer = time.monotonic()
            self._metrics.broker_up.set(not self._broker.is_away)

    def _look(self, positions: dict[Partition, int]) -> None:
        now, metrics = time.monotonic(), self._metrics
        ends = offsets.ends(self._broker, list(positions) or [Partition(FLOWS, 0)])
        lags = {
            partition: ends[partition] - position
            for partition, position in positions.items()
            if ends[partition] > position
        }
        before = self._stuck
        self._stuck = {
            one: before[one] if before.get(one, (-1,))[0] == positions[one] else (positions[one], now) for one in lags
        }
        self.lag = sum(lags.values())
        if self.joined:
            self._last_in_group = now
        for topic in (FLOWS, SUSPECTS):
            metrics.lag.labels(topic).set(sum(lag for partition, lag in lags.items() if partition.topic == topic))
        metrics.partitions.set(len(positions))
        if positions != self._positions:
            self._positions = positions
            metrics.last_progress.set_to_current_time()

    @property
    def stalled_seconds(self) -> float:
        """How long work has waited although the broker answers."""
        waiting = [since for _, since in self._stuck.values()] + [self._last_in_group] * (not self.joined)
        return 0 if self._broker.is_away else self._last_answer - min(waiting, default=self._last_answer)

    def problem(self) -> str:
        limit = self._broker.settings.stall_seconds
        if self.stalled_seconds > limit:
            waiting = f"{count(self.lag, 'message')} wait" if self.joined else "it has not joined its group"
            return f"stalled for {duration(self.stalled_seconds)}: {waiting}"
        silence = time.monotonic() - self._last_answer
        return f"the broker has not answered for {duration(silence)}" if silence > limit else ""
