"""Follows the promoted bundle. It is loaded and checked in a thread, and takes over between two batches."""

import logging

from vedette_contracts import bundle
from vedette_contracts.bundle import Bundle, BundleError
from vedette_contracts.topics import MODELS
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.worker.metrics import Metrics
from vedette_runtime.kafka import channel
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.reading import Record, follow

log = logging.getLogger(__name__)


class Bundles:
    def __init__(self, broker: Broker, own: Bundle, metrics: Metrics) -> None:
        """Only the models in use are kept loaded."""
        self.scorer = Scorer(own, broker.settings.thresholds)
        self._broker, self._own, self._metrics = broker, own, metrics
        self._started = False
        metrics.bundle.labels(own.id).set(1)
        follow(broker, MODELS, self._choose)

    def _choose(self, records: list[Record]) -> None:
        """The latest that is sound. If none is, a worker that is starting takes the one promoted before."""
        name = self._broker.settings.channel
        for key in [name] if self._started else [name, channel.previous_key(name)]:
            if any(self._take(record.value) for record in reversed(records) if record.key == key.encode()):
                break
        self._started = True

    def _take(self, packed: bytes) -> bool:
        try:
            chosen = bundle.unpack(packed, f"on {MODELS}") if packed else self._own
            scorer = Scorer(chosen, self._broker.settings.thresholds)
        except BundleError as error:
            self._metrics.refused_bundles.inc()
            log.error("%s; bundle %s stays", error, self.scorer.bundle.id)
            return False
        if scorer.bundle.id != self.scorer.bundle.id:
            self._metrics.bundle.clear()
            self._metrics.bundle.labels(scorer.bundle.id).set(1)
            log.info("now using bundle %s", scorer.bundle.id)
        self.scorer = scorer
        return True
