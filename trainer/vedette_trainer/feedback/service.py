"""`vedette trainer`: history in, promoted bundles out."""

import logging
import threading
import time
from contextlib import closing

from prometheus_client import Counter, Gauge

from vedette_contracts import bundle
from vedette_contracts.errors import VedetteError
from vedette_contracts.labels import Outcome
from vedette_processor.scoring.scorer import first_sound
from vedette_runtime import monitoring
from vedette_runtime.kafka import channel
from vedette_runtime.kafka.broker import Broker
from vedette_store.archivist import Archivist
from vedette_store.history import History
from vedette_trainer.feedback.gate import FAILED, OUTCOMES, PROMOTED, REFUSED, UNCHANGED
from vedette_trainer.feedback.retraining import Retraining, Sources

log = logging.getLogger(__name__)

METRICS_PORT = 9510
# Someone who is labelling gets this long to give the next verdict.
QUIET_SECONDS = 5


class Trainer:
    def __init__(self, broker: Broker, history: History, sources: Sources) -> None:
        self.asked = threading.Event()
        self._broker, self._history, self._sources = broker, history, sources
        self._running: Retraining | None = None
        self._labelled = self._alive = time.monotonic()
        self._last_label = history.last_label
        registry = monitoring.new_registry()
        self._outcomes = Counter(
            "vedette_trainer_retrainings", "Retrainings by outcome", ["outcome"], registry=registry
        )
        for outcome in OUTCOMES:
            self._outcomes.labels(outcome)
        meanings = {
            "incidents": "Incidents in the history",
            "labels": "Incidents that have a verdict",
            "new_labels": "Verdicts changed since the last retraining",
            "bundles": "Bundles in the history",
            "retraining": "Whether one is running",
            "last_retraining_timestamp_seconds": "When the last one ended",
            "unreadable_messages": "Messages skipped since the start",
        }
        self._gauges = {
            name: Gauge(f"vedette_trainer_{name}", meaning, registry=registry) for name, meaning in meanings.items()
        }
        monitoring.serve(broker.settings.metrics, METRICS_PORT, registry, self._health)

    def _health(self) -> str:
        if time.monotonic() - self._alive > 3 * self._broker.settings.stall_seconds:
            return "the trainer is stalled"
        return "the broker does not answer" if self._broker.is_away else ""

    def run(self, stop: threading.Event, *, once: bool) -> str:
        """With `once`, retrain now and return the outcome."""
        if once:
            self.asked.set()
        archivist = self._broker.patiently(lambda: Archivist(self._broker, self._history), stop)
        if not archivist:
            return ""
        log.info("keeping the history in %s", self._history.path)
        with closing(archivist):
            try:
                while not stop.is_set():
                    archivist.poll(0.5)
                    self._tend(archivist)
                    if self._running:
                        if (outcome := self._follow(self._running, stop)) and once:
                            return outcome
                    elif self._is_due():
                        self._broker.patiently(lambda: self._begin(archivist), stop)
            finally:
                if self._running:
                    self._running.end()
        return ""

    def _tend(self, archivist: Archivist) -> None:
        history, now = self._history, time.monotonic()
        self._alive = now
        if history.last_label != self._last_label:
            self._last_label, self._labelled = history.last_label, now
        history.prune()
        values = {
            "incidents": history.one("select count(*) from incidents"),
            "labels": history.one("select count(*) from verdicts"),
            "new_labels": history.new_labels,
            "bundles": history.one("select count(id) from bundles"),
            "retraining": bool(self._running),
            "last_retraining_timestamp_seconds": history.one("select max(time) from retrainings") or 0,
            "unreadable_messages": archivist.unreadable,
        }
        for name, value in values.items():
            self._gauges[name].set(value)

    def _is_due(self) -> bool:
        """With no new label the schedule waits, or it would promote again what someone rolled back."""
        settings, new = self._broker.settings, self._history.new_labels
        last = self._history.one("select max(time) from retrainings") or self._history.one(
            "select min(time) from labels"
        )
        scheduled = new and time.time() - last >= settings.retrain_every_hours * 3600
        quiet = time.monotonic() - self._labelled >= QUIET_SECONDS
        return self.asked.is_set() or (quiet and bool(scheduled or new >= settings.retrain_after_labels))

    def _begin(self, archivist: Archivist) -> None:
        archivist.catch_up()
        self._running = Retraining(
            self._sources, first_sound(channel.stored_choices(self._broker)), self._history.last_label
        )
        self.asked.clear()
        log.info("retraining, with %d labelled incidents", self._history.one("select count(*) from verdicts"))

    def _follow(self, running: Retraining, stop: threading.Event) -> str:
        while isinstance(news := running.news(), str):
            log.info("%s", news)
        if news is None:
            return ""
        running.end()
        self._running, built = None, None
        if isinstance(news, VedetteError):
            outcome, news = FAILED, Outcome(str(news))
        elif news.packed:
            built = bundle.unpack(news.packed, "that was just built")
            self._history.add_bundle(built)  # first, so that whatever a worker runs is in the history
            promoted = self._broker.patiently(lambda: self._promote(running, built.packed), stop)
            if promoted is None:
                return ""
            outcome = PROMOTED if promoted else REFUSED
            news.reason = news.reason if promoted else "another bundle was promoted while this one was trained"
        else:
            outcome = REFUSED if news.mistakes else UNCHANGED
        self._history.add_retraining(running.last_label, outcome, built.id if built else None, news)
        self._outcomes.labels(outcome).inc()
        for line in (f"{outcome}{f' {built.id}' if built else ''}: {news.reason}", *news.offers):
            log.log(logging.INFO if outcome in (PROMOTED, UNCHANGED) else logging.WARNING, "%s", line)
        return outcome

    def _promote(self, running: Retraining, packed: bytes) -> bool:
        current = first_sound(channel.stored_choices(self._broker))
        if current == running.incumbent:
            channel.promote(self._broker, packed, current)
        return current in (running.incumbent, packed)
