"""The keeping agent's work for one site: each suspect message counts exactly once.

The state is a function of the suspects topic alone. Even a silent sensor is a message there, so a worker that
takes over, or one that wakes from a freeze, can only repeat the alerts of the other.
"""

import json
import logging
from collections import Counter
from contextlib import suppress

from vedette_contracts import wire
from vedette_contracts.incident import Incident
from vedette_contracts.settings import Settings
from vedette_contracts.topics import ALERTS, EVE_ALERTS, EVIDENCE, LARGEST_MESSAGE, SUSPECTS
from vedette_contracts.wire import Envelope, Message
from vedette_contracts.wording import count
from vedette_processor.pipeline import Site
from vedette_processor.worker import checkpoints
from vedette_processor.worker.checkpoints import REMEMBERED_RUNS, Checkpoint, Heard
from vedette_processor.worker.messages import SILENT, decode_suspects
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.outputs import Outputs
from vedette_runtime.kafka.reading import Record
from vedette_runtime.policies import Policies

log = logging.getLogger(__name__)


class Tracking:
    def __init__(
        self, name: str, policies: Policies, outputs: Outputs, metrics: Metrics, saved: Checkpoint | None, notices: bool
    ) -> None:
        self.name, self._policies, self._outputs, self._metrics = name, policies, outputs, metrics
        self._site = Site(name, sampling=True, notices=notices, state=saved.site if saved else None)
        self._sensors = saved.sensors if saved else {}
        self._offset = saved.offset if saved else 0
        self._quiet_seconds: Counter[str] = Counter()
        self.show_last_heard()

    def take(self, record: Record, envelope: Envelope) -> None:
        sensor, policy = envelope.sensor, self._policies.of(self.name)
        highest = self._sensors.get(sensor, Heard()).runs.get(envelope.run)
        if record.offset < self._offset or (SILENT not in record.headers and envelope.sequence <= (highest or 0)):
            self._metrics.repeats.inc()
            return
        if SILENT in record.headers:
            if highest == envelope.sequence and envelope.run == next(reversed(self._sensors[sensor].runs)):
                log.warning("sensor %s of %s is silent, so its incidents close", sensor, self.name)
                self._publish(self._site.finish(sensor, policy))
            return

        suspects = decode_suspects(record.value, record.headers)
        heard = self._sensors.setdefault(sensor, Heard())
        if highest is None and envelope.began <= heard.clock:  # it has started over, or its clock was set back
            self._publish(self._site.finish(sensor, policy))
        if (missing := envelope.sequence - (highest or 0) - 1) > 0:
            self._metrics.gaps.inc(missing)
            log.warning(
                "sensor %s of %s lost %s before number %d",
                sensor,
                self.name,
                count(missing, "message"),
                envelope.sequence,
            )
        heard.runs.pop(envelope.run, None)
        heard.runs[envelope.run], heard.clock, heard.time = envelope.sequence, envelope.clock, record.time
        if len(heard.runs) > REMEMBERED_RUNS:
            del heard.runs[next(iter(heard.runs))]
        self._quiet_seconds.pop(sensor, None)
        self._publish(self._site.observe(sensor, suspects, policy))
        if envelope.final:
            self._publish(self._site.finish(sensor, policy))

    def _publish(self, alerts: list[Incident]) -> None:
        for alert in alerts:
            self._outputs.send(ALERTS, alert.id, Message(json.dumps(alert.ecs()).encode(), []))
            self._outputs.send(EVE_ALERTS, alert.id, Message(json.dumps(alert.eve()).encode(), []))
            self._metrics.alerts.inc()
        while self._site.evidence:
            incident, batch = self._site.evidence.pop(0)
            self._outputs.send(EVIDENCE, incident, wire.encode(batch, {"site": self.name, "clock": batch.clock}))
        while self._site.merger.counts:
            (outcome, attack), number = self._site.merger.counts.popitem()
            self._metrics.outcomes[outcome].labels(attack).inc(number)

    def tick(self, settings: Settings, partition: int, *, listening: bool) -> None:
        """Call once a second. Silence counts only while we would have heard: not in an outage, a lag or a freeze."""
        self.show_last_heard()
        opened = Counter((one.sensor, one.attack, one.severity) for one in self._site.merger.open)
        self._metrics.readings.open[self.name] = opened
        for sensor, tracker in self._site.trackers.items():
            self._metrics.evicted_cases.inc(tracker.evicted)
            tracker.evicted = 0
            self._quiet_seconds[sensor] += listening and len(tracker) > 0
            if self._quiet_seconds[sensor] >= settings.silence_seconds:
                del self._quiet_seconds[sensor]
                heard = self._sensors[sensor]
                envelope = Envelope(self.name, sensor, *next(reversed(heard.runs.items())), heard.clock)
                headers = [(name, str(value).encode()) for name, value in (envelope._asdict() | {SILENT: 1}).items()]
                self._outputs.send(SUSPECTS, self.name, Message(b"", headers), partition)

    def show_last_heard(self) -> None:
        for sensor, heard in self._sensors.items():
            self._metrics.last_heard.labels(self.name, sensor).set(heard.time)

    def hand_over(self) -> None:
        self._metrics.readings.open.pop(self.name, None)
        for sensor in self._sensors:
            with suppress(KeyError):
                self._metrics.last_heard.remove(self.name, sensor)

    def checkpoint(self, partition: int, offset: int) -> Message:
        def encoded() -> Message:
            return checkpoints.encode(
                Checkpoint(self._site.state(), self._sensors, partition, max(offset, self._offset))
            )

        if len((message := encoded()).value) < 0.9 * LARGEST_MESSAGE:
            return message
        for tracker in self._site.trackers.values():
            tracker.forget_candidates()
        return encoded()
