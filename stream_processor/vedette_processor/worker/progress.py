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
from vedette_processor.worker import checkpoints
from vedette_processor.worker.bundles import Bundles
from vedette_processor.worker.checkpoints import Checkpoint
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.outputs import Outputs
from vedette_processor.worker.scoring import Scoring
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
        self._scoring = Scoring(bundles, self.outputs, metrics)
        self._taken = {topic: metrics.messages.labels(topic) for topic in (FLOWS, SUSPECTS)}
        self._seconds = {FLOWS: metrics.stage_seconds.labels("score"), SUSPECTS: metrics.stage_seconds.labels("keep")}

    def _tracking(self, site: str, saved: Checkpoint | None = None) -> Tracking:
        return Tracking(site, self._policies, self.outputs, self._metrics, saved, self._broker.settings.notices)

    def release(self) -> None:
        for cursor in self.cursors.values():
            for site in cursor.sites.values():
                site.hand_over()
        self.cursors = {}

    async def restore(self, partitions: list[Partition]) -> dict[Partition, Cursor]:
        """A frozen worker may have written an old checkpoint over a newer one. Reading on from it mends that.

        What is read again counts as not secured, so the mended state is stored even if no message follows.
        """
        starts = await asyncio.to_thread(committed, self._broker, partitions) if partitions else {}
        cursors = {partition: Cursor(start, start, start) for partition, start in starts.items()}
        for record in await asyncio.to_thread(self._latest_checkpoints, partitions):
            try:
                saved = checkpoints.decode(record.value, record.headers)
            except UnreadableError as error:
                self.outputs.set_aside(record, error)
                continue
            if cursor := cursors.get(Partition(SUSPECTS, saved.partition)):
                site = record.key.decode(errors="replace")
                cursor.sites[site] = self._tracking(site, saved)
                cursor.next = cursor.secured = min(cursor.next, saved.offset)
        return cursors

    def _latest_checkpoints(self, partitions: list[Partition]) -> list[Record]:
        ours = {number % self._checkpoint_partitions for topic, number in partitions if topic == SUSPECTS}
        records = read(self._broker, {Partition(CHECKPOINTS, number): 0 for number in ours}) if ours else ()
        latest: dict[tuple[bytes, bytes | None, bytes | None], Record] = {}
        for record in records:
            latest[record.key, record.headers.get("partition"), record.headers.get("format")] = record
        return list(latest.values())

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
                (name, site.checkpoint(partition.number, offset), partition.number % self._checkpoint_partitions)
                for partition, offset in reached.items()
                for name, site in cursors[partition].sites.items()
            ]
        await self.outputs.delivered()
        if self.cursors is not cursors:
            return {}
        for name, message, number in saved:
            self.outputs.send(CHECKPOINTS, name, message, number)
        await self.outputs.delivered()
        return reached if self.cursors is cursors else {}
