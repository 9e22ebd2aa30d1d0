"""Copies the topics that matter later into the history."""

import logging
from collections.abc import Iterable

from pydantic import ValidationError

from vedette_contracts import bundle
from vedette_contracts.allowance import Allowance
from vedette_contracts.errors import VedetteError
from vedette_contracts.labels import Label
from vedette_contracts.topics import ALERTS, EVIDENCE, LABELS, MODELS, RULES
from vedette_contracts.wire import Message
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.offsets import partitions_of
from vedette_runtime.kafka.reading import Record, read, reader, record_of
from vedette_store.history import History

log = logging.getLogger(__name__)

TOPICS = (ALERTS, EVIDENCE, LABELS, MODELS, RULES)
RECORDS_PER_TRANSACTION = 500


class Archivist:
    def __init__(self, broker: Broker, history: History) -> None:
        self.unreadable = 0
        self._broker, self._history = broker, history
        self._partitions = partitions_of(broker, *TOPICS)
        self._consumer = reader(broker, history.positions(self._partitions))

    def poll(self, seconds: float) -> None:
        messages = self._consumer.consume(RECORDS_PER_TRANSACTION, seconds)
        if records := [record_of(message) for message in messages if not message.error()]:
            self._store(records)

    def catch_up(self) -> None:
        """Store all that the broker holds now. Storing a record twice does no harm."""
        self._store(read(self._broker, self._history.positions(self._partitions)))

    def _store(self, records: Iterable[Record]) -> None:
        with self._history.transaction():
            for record in records:
                try:
                    self._add(record)
                except (ValidationError, VedetteError, OverflowError):
                    self.unreadable += 1
                    if self.unreadable.bit_count() == 1:
                        log.warning(
                            "skipped offset %d of %s, which cannot be read", record.offset, record.partition.topic
                        )
                self._history.reached(record.partition, record.offset + 1)

    def _add(self, record: Record) -> None:
        topic, history = record.partition.topic, self._history
        if topic == ALERTS:
            history.add_alert(record.value)
        elif topic == EVIDENCE:
            history.add_evidence(
                record.key.decode(errors="replace"), Message(record.value, list(record.headers.items()))
            )
        elif topic == LABELS:
            history.add_label(Label.model_validate_json(record.value))
        elif topic == RULES:
            history.add_allowance(Allowance.model_validate_json(record.value), published=True)
        else:
            promoted = bundle.unpack(record.value, topic) if record.value else None
            if promoted:
                history.add_bundle(promoted)
            history.now_using(record.key.decode(errors="replace"), promoted.id if promoted else None)

    def close(self) -> None:
        self._consumer.close()
