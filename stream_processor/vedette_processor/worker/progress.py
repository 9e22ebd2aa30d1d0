"""Where the worker stands in each of its partitions, and what it must restore on getting one.

Faust acknowledges messages that it skips in a rebalance, even under `noack`, so its acknowledgements are off.
Offsets are kept here instead, and a message counts only if it is the next one.
"""

import asyncio
import time
from dataclasses import dataclass, field

from vedette_contracts import wire
from vedette_contracts.topics import CHECKPOINTS, FLOWS, SUSPECTS
from vedette_contracts.wire import UnreadableError
from vedette_processor.pipeline import Pipeline
from vedette_processor.worker import checkpoints
from vedette_processor.worker.bundles import Bundles
from vedette_processor.worker.checkpoints import Checkpoint
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.outputs import Outputs
from vedette_processor.worker.scoring import Scoring
from vedette_processor.worker.state import SiteState
from vedette_processor.worker.tracking import Tracking
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.offsets import Partition, committed, earliest
from vedette_runtime.kafka.reading import Record, read
from vedette_runtime.policies import Policies

CATCH_UP_STEP = 200


@dataclass
class Cursor:
    next: int
    # The broker's checkpoints and committed offset both hold everything before this.
    secured: int
    # Faust starts here, at the offset that was committed when the partition came.
    streamed_from: int
    sites: dict[str, Tracking] = field(default_factory=dict)


class Progress:
    def __init__(
        self, broker: Broker, bundles: Bundles, policies: Policies, metrics: Metrics, checkpoint_partitions: int
    ) -> None:
        self.outputs = Outputs(broker, metrics)
        self.cursors: dict[Partition, Cursor] = {}
        self._broker, self._policies, self._metrics = broker, policies, metrics
        self._checkpoint_partitions = checkpoint_partitions
        self._detectors = bundles.scorer.tuning.detectors
        self._scoring = Scoring(bundles, self.outputs, metrics)
        self._taken = {topic: metrics.messages.labels(topic) for topic in (FLOWS, SUSPECTS)}
        self._seconds = {FLOWS: metrics.stage_seconds.labels("score"), SUSPECTS: metrics.stage_seconds.labels("keep")}

    def _tracking(self, site: str) -> Tracking:
        pipeline = Pipeline(site, detectors=self._detectors, sampling=True, notices=self._broker.settings.notices)
        return Tracking(site, pipeline, self._policies, self.outputs, self._metrics)

    def release(self) -> None:
        for cursor in self.cursors.values():
            for site in cursor.sites.values():
                site.hand_over()
        self.cursors = {}

    async def restore(self, partitions: list[Partition]) -> dict[Partition, Cursor]:
        """A checkpoint may be behind the committed offset, and reading on from it mends that.

        What is read again counts as not secured, so the mended state is stored even if no message follows.
        """
        starts = await asyncio.to_thread(committed, self._broker, partitions) if partitions else {}
        cursors = {partition: Cursor(start, start, start) for partition, start in starts.items()}
        unreadable: list[tuple[Record, object]] = []
        for saved, keys in await asyncio.to_thread(self._checkpoints, partitions, unreadable):
            if cursor := cursors.get(Partition(SUSPECTS, saved.partition)):
                cursor.sites[saved.site] = site = self._tracking(saved.site)
                site.resume(saved, keys)
                cursor.next = cursor.secured = min(cursor.next, saved.offset)
        for record, reason in unreadable:
            self.outputs.set_aside(record, reason)
        return cursors

    def _checkpoints(
        self, partitions: list[Partition], unreadable: list[tuple[Record, object]]
    ) -> list[tuple[SiteState, list[str]]]:
        ours = {number for topic, number in partitions if topic == SUSPECTS}
        starts = {Partition(CHECKPOINTS, number % self._checkpoint_partitions): 0 for number in ours}
        records = read(self._broker, starts) if ours else ()
        return list(checkpoints.restored(records, ours, lambda *refusal: unreadable.append(refusal)))

    async def catch_up(self, partition: Partition, cursor: Cursor, stop: int) -> None:
        """Take the messages before `stop` that the stream will not bring."""
        while cursor.next < stop and self.cursors.get(partition) is cursor:
            step = min(stop, cursor.next + CATCH_UP_STEP)
            records = await asyncio.to_thread(
                lambda start, end: list(read(self._broker, {partition: start}, end)), cursor.next, step
            )
            for record in records:
                self.take(record, cursor)
            if not records:  # retention has removed them
                step = max(step, (await asyncio.to_thread(earliest, self._broker, [partition]))[partition])
            cursor.next = max(cursor.next, min(step, stop))
            await self.outputs.delivered()

    def take(self, record: Record, cursor: Cursor) -> None:
        if record.offset < cursor.next:
            return
        topic, started = record.partition.topic, time.monotonic()
        try:
            if topic == FLOWS:
                self._scoring.take(record)
            else:
                envelope = wire.envelope_of(record.headers)
                if envelope.site not in cursor.sites:
                    cursor.sites[envelope.site] = self._tracking(envelope.site)
                cursor.sites[envelope.site].take(record, envelope)
        except UnreadableError as error:
            self.outputs.set_aside(record, error)
        cursor.next = record.offset + 1
        self._taken[topic].inc()
        self._seconds[topic].observe(time.monotonic() - started)

    def tick(self, *, listening: bool) -> None:
        self._metrics.policy_refusals.inc(self._policies.refresh())
        for partition, cursor in self.cursors.items():
            for site in cursor.sites.values():
                site.tick(self._broker.settings, partition.number, listening=listening)

    async def secure(self) -> dict[Partition, int]:
        """Alerts, then checkpoints, reach the broker. Return the offsets that are then safe to commit."""
        cursors = self.cursors
        reached = {partition: cursor.next for partition, cursor in cursors.items() if cursor.next > cursor.secured}
        with self._metrics.stage_seconds.labels("checkpoint").time():
            saved = [
                (site.checkpoint(partition.number, offset), partition.number % self._checkpoint_partitions)
                for partition, offset in reached.items()
                for site in cursors[partition].sites.values()
            ]
        await self.outputs.delivered()
        for part in range(len(Checkpoint._fields)):
            if self.cursors is not cursors:
                return {}
            for checkpoint, number in saved:
                for key, message in checkpoint[part].items():
                    self.outputs.send(CHECKPOINTS, key, message, number)
            await self.outputs.delivered()
        return reached if self.cursors is cursors else {}
