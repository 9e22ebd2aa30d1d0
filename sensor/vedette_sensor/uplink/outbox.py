"""Delivers messages in order and at least once. What the broker does not take at once goes to the spool."""

import logging
import threading
import time
from collections import OrderedDict
from functools import partial
from itertools import chain, islice

from confluent_kafka import KafkaError, KafkaException

from vedette_contracts.topics import FLOWS
from vedette_contracts.wire import Message
from vedette_runtime.kafka.broker import Broker
from vedette_sensor.uplink.spool import DISK_BLOCK, Spool

log = logging.getLogger(__name__)

# A healthy link never touches the disk, which on a Pi is a memory card.
SPOOL_AFTER_SECONDS = 1
MOST_IN_MEMORY = 64
WINDOW = 32
RETRY_SECONDS = 5


class Outbox:
    def __init__(self, broker: Broker, spool: Spool, ready: threading.Event) -> None:
        self.delivered = self.delivered_bytes = 0
        self._broker, self.spool, self._ready = broker, spool, ready
        self._producer = broker.producer()
        self._recent: OrderedDict[int, tuple[float, Message]] = OrderedDict()  # newer than all in the spool
        self._last_number = max(spool.sizes, default=0)
        self._in_flight: set[int] = set()
        self._retry_at = 0.0
        self._failure = ""

    def __len__(self) -> int:
        return len(self._recent) + len(self.spool.sizes)

    def has_room(self, message: Message) -> bool:
        """Whether it can be taken with nothing dropped, and without outrunning a broker that is up."""
        waiting = sum(len(held.value) + 2 * DISK_BLOCK for _, held in (*self._recent.values(), (0, message)))
        return not len(self) or (self.spool.bytes + waiting <= self.spool.cap and len(self._recent) < WINDOW)

    def put(self, message: Message) -> None:
        self._last_number += 1
        self._recent[self._last_number] = time.monotonic(), message
        self.pump()

    def pump(self, wait: float = 0) -> None:
        try:
            self._producer.poll(wait)
            if self._ready.is_set() and time.monotonic() >= self._retry_at:
                self._send()
        except (KafkaException, SystemError) as error:  # a fatal error of the producer surfaces as either
            self._start_over(str(error.__cause__ or error))
        if self._recent:
            waited = time.monotonic() - next(iter(self._recent.values()))[0]
            if self.spool.sizes or waited > SPOOL_AFTER_SECONDS or len(self._recent) > MOST_IN_MEMORY:
                self.persist()

    def persist(self) -> None:
        while self._recent:
            number, (_, message) = self._recent.popitem(last=False)
            self.spool.add(number, message)

    def _send(self) -> None:
        if self._retry_at:
            self._retry_at, self._producer = 0, self._broker.producer()
        for number in list(islice(chain(self.spool.sizes, self._recent), WINDOW)):
            if number not in self._in_flight and len(self._in_flight) < WINDOW:
                message = self._recent[number][1] if number in self._recent else self.spool.read(number)
                if message:
                    done = partial(self._done, number, len(message.value))
                    key = dict(message.headers)["sensor"]
                    self._producer.produce(FLOWS, message.value, key, headers=message.headers, on_delivery=done)
                    self._in_flight.add(number)

    def _done(self, number: int, size: int, error: KafkaError | None, _: object) -> None:
        if number not in self._in_flight:
            return
        if error:
            self._start_over(error.str())
            return
        self._in_flight.remove(number)
        self._recent.pop(number, None)
        self.spool.remove(number)
        self.delivered += 1
        self.delivered_bytes += size
        self._failure = ""

    def _start_over(self, cause: str) -> None:
        """A new producer sends everything again from the oldest, so that none overtakes one that failed."""
        if self._retry_at:
            return
        if cause != self._failure:
            log.error("the broker refused rows, which wait in the spool: %s", cause)
        self._failure, self._retry_at = cause, time.monotonic() + RETRY_SECONDS
        self._in_flight.clear()
        self._producer.purge(blocking=False)
