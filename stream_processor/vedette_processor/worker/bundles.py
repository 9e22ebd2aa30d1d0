"""Follows the promoted bundle. It is loaded and checked in a thread, and takes over between two batches."""

import logging

from vedette_contracts import bundle
from vedette_contracts.bundle import BundleError
from vedette_contracts.topics import MODELS
from vedette_processor.scoring.scorer import Scorer, first_sound
from vedette_processor.worker.metrics import Metrics
from vedette_runtime.kafka import channel
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.reading import Record, follow

log = logging.getLogger(__name__)


class Bundles:
    def __init__(self, own: Scorer, metrics: Metrics) -> None:
        """Only the models in use are kept loaded."""
        self.scorer, self._own, self._metrics = own, own.bundle, metrics
        self._started = False
        metrics.bundle.labels(own.bundle.id).set(1)

    def follow(self, broker: Broker) -> None:
        def choose(records: list[Record]) -> None:
            """A worker that is running keeps its bundle if the new one is not sound."""
            first_sound(channel.choices(records, broker.settings.channel, starting=not self._started), self._take)
            self._started = True

        follow(broker, MODELS, choose)

    def _take(self, packed: bytes) -> None:
        try:
            chosen = bundle.unpack(packed, f"on {MODELS}") if packed else self._own
            if chosen.id == self.scorer.bundle.id:
                return
            self.scorer = Scorer(chosen, self.scorer.tuning)
        except BundleError as error:
            self._metrics.refused_bundles.inc()
            log.error("%s; bundle %s stays", error, self.scorer.bundle.id)
            raise
        self._metrics.bundle.clear()
        self._metrics.bundle.labels(chosen.id).set(1)
        log.info("now using bundle %s", chosen.id)
