"""Sends the worker's messages, and knows when the broker has all that were sent so far."""

import asyncio
import logging
import time
from collections import OrderedDict
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from vedette_contracts.topics import CHECKPOINTS, DEAD_LETTER
from vedette_contracts.wire import Message
from vedette_processor.worker.metrics import Metrics
from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.reading import Record

log = logging.getLogger(__name__)

MOST_UNDELIVERED = 500
LARGEST_DEAD_LETTER = 1 << 20
COMPLAIN_EVERY_SECONDS = 60


class Outputs:
    def __init__(self, broker: Broker, metrics: Metrics) -> None:
        self._producer, self._metrics = broker.producer(), metrics
        self._undelivered: OrderedDict[int, None] = OrderedDict()
        self._sent = 0
        self._failure = ""
        self._next_complaint = 0.0

    def send(self, topic: str, key: str | None, message: Message, partition: int = -1) -> None:
        self._sent += 1
        self._undelivered[self._sent] = None
        done = partial(self._done, self._sent, topic)
        value = None if topic == CHECKPOINTS and not message.value else message.value  # null deletes a compacted key
        try:
            self._producer.produce(topic, value, key, partition, on_delivery=done, headers=message.headers)
        except (KafkaException, BufferError) as error:
            raise BrokerAwayError(f"cannot write to {topic}: {error}") from None

    def _done(self, number: int, topic: str, error: KafkaError | None, _: object) -> None:
        if error:
            self._failure = f"cannot write to {topic}: {error.str()}"
        else:
            del self._undelivered[number]

    def set_aside(self, record: Record, reason: object) -> None:
        topic, number = record.partition
        self._metrics.dead_letters.labels(topic).inc()
        if time.monotonic() >= self._next_complaint:
            self._next_complaint = time.monotonic() + COMPLAIN_EVERY_SECONDS
            log.warning("a message of %s went to %s: %s", topic, DEAD_LETTER, reason)
        about = {"reason": str(reason)[:1000], "topic": topic, "partition": number, "offset": record.offset}
        headers = [(name, str(value).encode(errors="replace")) for name, value in about.items()]
        headers += [
            (f"original.{name[:100]}", (value or b"")[:1000]) for name, value in list(record.headers.items())[:50]
        ]
        self.send(DEAD_LETTER, None, Message(record.value[:LARGEST_DEAD_LETTER], headers))

    @property
    def is_behind(self) -> bool:
        if len(self._undelivered) > MOST_UNDELIVERED:
            self._producer.poll(0)
        return len(self._undelivered) > MOST_UNDELIVERED

    async def delivered(self) -> None:
        """Wait until everything sent before this call is acknowledged."""
        mark, nap = self._sent, 0.002
        while True:
            self._producer.poll(0)
            if self._failure:
                raise BrokerAwayError(self._failure)
            if next(iter(self._undelivered), mark + 1) > mark:
                return
            await asyncio.sleep(nap := min(nap * 1.5, 0.2))
