"""The tracking agent's work for one site: each suspect message counts exactly once.

The state is a function of the suspects topic alone. Even a silent sensor is a message there, so a worker that
takes over, or one that wakes from a freeze, can only repeat the alerts of the other.
"""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from vedette_contracts import wire
from vedette_contracts.incident import Incident
from vedette_contracts.records import SECOND
from vedette_contracts.settings import Settings
from vedette_contracts.topics import ALERTS, EVE_ALERTS, EVIDENCE, SUSPECTS
from vedette_contracts.wire import Envelope, Message
from vedette_contracts.wording import count
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.worker.checkpoints import Checkpoint, Writer
from vedette_processor.worker.messages import SILENT, decode_suspects
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.outputs import Outputs
from vedette_processor.worker.state import Heard, SiteState
from vedette_runtime.kafka.reading import Record
from vedette_runtime.policies import Policies

log = logging.getLogger(__name__)

REMEMBERED_RUNS = 64
# A run that begins within this of where the last one stood is that sensor, started again.
RESTART = 600 * SECOND


class Tracking:
    def __init__(self, name: str, pipeline: Pipeline, policies: Policies, outputs: Outputs, metrics: Metrics) -> None:
        self.name, self._pipeline = name, pipeline
        self._policies, self._outputs, self._metrics = policies, outputs, metrics
        self._sensors: dict[str, Heard] = {}
        self._writer, self._offset, self._evicted = Writer(name), 0, 0
        self._quiet_seconds: Counter[Stream] = Counter()
        self._clashing: set[str] = set()

    def resume(self, saved: SiteState, keys: Iterable[str]) -> None:
        saved.put_into(self._pipeline)
        self._sensors, self._offset, self._writer = saved.sensors, saved.offset, Writer(self.name, keys)
        self.show_last_heard()

    def take(self, record: Record, envelope: Envelope) -> None:
        pipeline, stream = self._pipeline, Stream(envelope.sensor, envelope.run)
        pipeline.policy = self._policies.of(self.name)
        highest = self._sensors.get(stream.sensor, Heard()).runs.get(stream.run)
        if record.offset < self._offset or (SILENT not in record.headers and envelope.sequence <= (highest or 0)):
            self._metrics.repeats.inc()
            return
        if SILENT in record.headers:
            if highest == envelope.sequence:
                log.warning("sensor %s of %s is silent, so its incidents close", stream.sensor, self.name)
                self._publish(pipeline.finish(stream))
            return

        suspects = decode_suspects(record.value, record.headers)
        if (missing := envelope.sequence - (highest or 0) - 1) > 0:
            self._metrics.gaps.inc(missing)
            lost = count(missing, "message")
            log.warning("sensor %s of %s lost %s before number %d", stream.sensor, self.name, lost, envelope.sequence)
        self._hear(envelope, record.time)
        self._quiet_seconds.pop(stream, None)
        self._publish(pipeline.step(suspects, stream))
        if envelope.final:
            self._publish(pipeline.finish(stream))

    def _hear(self, envelope: Envelope, time: float) -> None:
        """A run has its own cases, since two sensors may share a name. Only a restart takes over those of the last."""
        pipeline, sensor, run = self._pipeline, envelope.sensor, envelope.run
        heard = self._sensors.setdefault(sensor, Heard())
        last = Stream(sensor, next(reversed(heard.runs), run))
        if run in heard.runs and run != last.run:
            self._clash(sensor)
        elif run != last.run and envelope.began == heard.began:  # the same capture, from its start
            self._publish(pipeline.finish(last))
        elif run != last.run and 0 < envelope.began - heard.clock <= RESTART and last in pipeline.trackers:
            pipeline.trackers[Stream(sensor, run)] = pipeline.trackers.pop(last)
        heard.runs.pop(run, None)
        heard.runs[run], heard.clock, heard.began, heard.time = envelope.sequence, envelope.clock, envelope.began, time
        if len(heard.runs) > REMEMBERED_RUNS:
            del heard.runs[oldest := next(iter(heard.runs))]
            self._publish(pipeline.finish(Stream(sensor, oldest)))

    def _clash(self, sensor: str) -> None:
        self._metrics.name_clashes.labels(self.name, sensor).inc()
        if sensor not in self._clashing:
            self._clashing.add(sensor)
            log.warning("two sensors of %s are both named %s: give each its own --sensor name", self.name, sensor)

    def _publish(self, alerts: list[Incident]) -> None:
        pipeline = self._pipeline
        for alert in alerts:
            self._outputs.send(ALERTS, alert.id, Message(json.dumps(alert.ecs()).encode(), []))
            self._outputs.send(EVE_ALERTS, alert.id, Message(json.dumps(alert.eve()).encode(), []))
            self._metrics.alerts.inc()
        for incident, batch in pipeline.evidence:
            self._outputs.send(EVIDENCE, incident, wire.encode(batch, {"site": self.name, "clock": batch.clock}))
        pipeline.evidence.clear()
        while pipeline.merger.counts:
            (outcome, attack), number = pipeline.merger.counts.popitem()
            self._metrics.outcomes[outcome].labels(attack).inc(number)

    def tick(self, settings: Settings, partition: int, *, listening: bool) -> None:
        """Call once a second. Silence counts only while we would have heard: not in an outage, a lag or a freeze."""
        pipeline, before = self._pipeline, self._quiet_seconds
        self.show_last_heard()
        self._metrics.readings.open[self.name] = +pipeline.merger.open
        self._metrics.evicted_cases.inc(pipeline.evicted - self._evicted)
        self._evicted = pipeline.evicted
        self._quiet_seconds = Counter({one: before[one] + listening for one, held in pipeline.trackers.items() if held})
        for stream, seconds in self._quiet_seconds.items():
            if seconds >= settings.silence_seconds:
                self._quiet_seconds[stream], heard = 0, self._sensors[stream.sensor]
                envelope = Envelope(self.name, *stream, heard.runs[stream.run], heard.clock)
                headers = [(name, str(value).encode()) for name, value in (envelope._asdict() | {SILENT: 1}).items()]
                self._outputs.send(SUSPECTS, self.name, Message(b"", headers), partition)

    def show_last_heard(self) -> None:
        for sensor, heard in self._sensors.items():
            self._metrics.last_heard.labels(self.name, sensor).set(heard.time)
            self._metrics.name_clashes.labels(self.name, sensor)

    def hand_over(self) -> None:
        self._metrics.readings.open.pop(self.name, None)
        for sensor in self._sensors:
            with suppress(KeyError):
                self._metrics.last_heard.remove(self.name, sensor)

    def checkpoint(self, partition: int, offset: int) -> Checkpoint:
        return self._writer.checkpoint(self._pipeline, self._sensors, partition, max(offset, self._offset))
