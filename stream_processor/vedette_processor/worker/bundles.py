"""Follows the promoted bundle. It is loaded and checked in a thread, and takes over between two batches."""

import logging
import threading

from vedette_contracts import bundle, channel
from vedette_contracts.broker import Broker
from vedette_contracts.bundle import BundleError
from vedette_contracts.offsets import ends, partitions_of
from vedette_contracts.records import reader
from vedette_contracts.topics import MODELS
from vedette_processor.score import Scorer
from vedette_processor.worker.metrics import Metrics

log = logging.getLogger(__name__)


class Bundles:
    def __init__(self, broker: Broker, own: Scorer, metrics: Metrics) -> None:
        self.scorer = own
        self._broker, self._own, self._metrics = broker, own, metrics
        self._starts = ends(broker, partitions_of(broker, MODELS))
        metrics.bundle.labels(own.bundle.id).set(1)
        current, previous = channel.promoted(broker)
        if not self._take(current):
            self._take(previous)
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        consumer = reader(self._broker, self._starts)
        while True:
            message = consumer.poll(60)
            # A rollback may be an empty message, which is falsy.
            if message is not None and not message.error() and message.key() == self._broker.settings.channel.encode():
                self._take(message.value() or b"")

    def _take(self, packed: bytes) -> bool:
        try:
            scorer = (
                Scorer(bundle.unpack(packed, f"on {MODELS}"), self._broker.settings.thresholds) if packed else self._own
            )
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
