"""The sensor as a service: batches from a source go to the broker."""

import logging
import secrets
import threading
import time
from urllib.parse import quote

from platformdirs import user_state_path
from prometheus_client import Histogram

from vedette_contracts import wire
from vedette_contracts.records import Batch
from vedette_contracts.settings import Settings
from vedette_contracts.wire import ROWS_PER_MESSAGE, Envelope
from vedette_contracts.wording import count
from vedette_runtime import monitoring
from vedette_runtime.kafka.broker import Broker
from vedette_sensor.inputs.live import Live
from vedette_sensor.inputs.replay import Replay
from vedette_sensor.uplink.link import Uplink
from vedette_sensor.uplink.metrics import SensorMetrics
from vedette_sensor.uplink.outbox import Outbox
from vedette_sensor.uplink.spool import Spool

log = logging.getLogger(__name__)

METRICS_PORT = 9470
HEARTBEAT_SECONDS = 5
FLUSH_SECONDS = 3
NO_ROWS = slice(0)


class Publisher:
    source: Live | Replay

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self.rows = self.sequence = 0
        self._settings, self._stop = settings, stop
        self._run = secrets.token_hex(8)
        self._last_message = self._last_batch = time.monotonic()
        folder = (settings.spool or user_state_path("vedette") / "spool") / quote(
            f"{settings.sensor}@{settings.site}", safe="@"
        )
        spool = Spool(folder, int(settings.spool_megabytes * 1e6))
        self.broker = Broker(settings)
        self.uplink = Uplink(self.broker)
        self.outbox = Outbox(self.broker, spool, self.uplink.ready)
        self._registry = monitoring.new_registry()
        self._latency = Histogram(
            "vedette_sensor_publish_seconds",
            "Time to encode a batch and hand it over",
            buckets=monitoring.LATENCY_BUCKETS,
            registry=self._registry,
        )

    def health(self) -> str:
        stalled = time.monotonic() - self._last_batch > self._settings.stall_seconds
        return self.source.problem or ("the capture loop is stalled" if stalled else "")

    def run(self, source: Live | Replay) -> None:
        self.source = source
        self._registry.register(SensorMetrics(self))
        monitoring.serve(self._settings.metrics, METRICS_PORT, self._registry, self.health)
        if waiting := len(self.outbox):
            log.info("the spool holds %s from an earlier run, which go first", count(waiting, "message"))
        try:
            batch = None
            for batch in source:
                self._publish(batch)
            if batch and isinstance(source, Replay):
                self._send(batch.only(NO_ROWS), final=True)
            while len(self.outbox) and not self._stop.is_set():
                self._pump(0.05)
            deadline = time.monotonic() + FLUSH_SECONDS
            while len(self.outbox) and not self.broker.is_away and time.monotonic() < deadline:
                self._pump(0.05)
        finally:
            self.outbox.persist()
        if waiting := len(self.outbox):
            log.warning("%s wait in %s for the next start", count(waiting, "message"), self.outbox.spool.folder)

    def _pump(self, wait: float = 0) -> None:
        if self.uplink.refusal:
            raise self.uplink.refusal
        self._last_batch = time.monotonic()
        self.outbox.pump(wait)

    def _publish(self, batch: Batch) -> None:
        self.rows += len(batch.rows)
        for part in batch.parts(ROWS_PER_MESSAGE):
            with self._latency.time():
                self._send(part)
        # A quiet sensor still tells its time, so that its incidents close. That is not worth spooling.
        quiet = time.monotonic() - self._last_message >= HEARTBEAT_SECONDS
        if quiet and not len(self.outbox) and not self.broker.is_away:
            self._send(batch.only(NO_ROWS))
        self._pump()

    def _send(self, batch: Batch, *, final: bool = False) -> None:
        self.sequence += 1
        began, _ = self.source.meter.span
        envelope = Envelope(
            self._settings.site, self._settings.sensor, self._run, self.sequence, batch.clock, began, int(final)
        )
        message = wire.encode(batch, envelope._asdict())
        # A file can wait for the broker. A link cannot.
        while isinstance(self.source, Replay) and not self.outbox.has_room(message) and not self._stop.is_set():
            self._pump(0.05)
        self.outbox.put(message)
        self._last_message = time.monotonic()
