"""Follows the alert topics."""

import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaError
from pydantic import ValidationError

from vedette.outputs.notify import MOST_REMEMBERED
from vedette_contracts.alert import ECS, EVE
from vedette_contracts.errors import VedetteError
from vedette_contracts.topics import ALERTS
from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.offsets import Partition, earliest, ends, partitions_of
from vedette_runtime.kafka.reading import reader

log = logging.getLogger(__name__)

CHECK_SECONDS = 10


def place_of(topic: str, text: bytes) -> tuple[str, int]:
    """An alert's incident and sequence."""
    if topic == ALERTS:
        return (found := ECS.read(text))["id"], found["sequence"]
    metadata = EVE.read(text)["metadata"]
    return metadata["incident_id"][0], int(metadata["sequence"][0])


def follow(
    broker: Broker, topics: list[str], stop: threading.Event, *, from_start: bool, until_idle: float | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each alert once, with its topic. Workers may repeat one after a fault."""
    partitions = partitions_of(broker, *topics)
    positions = (earliest if from_start else ends)(broker, partitions)
    highest: OrderedDict[tuple[str, str], int] = OrderedDict()
    with closing(reader(broker, positions)) as consumer:
        heard = time.monotonic()
        while not stop.is_set():
            message = consumer.poll(0.1)
            if message is None or message.error():
                if message is not None and message.error().code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise VedetteError(f"this user may not read {' and '.join(topics)}")
                if time.monotonic() - heard >= (CHECK_SECONDS if until_idle is None else until_idle):
                    if is_drained(broker, positions, must_answer=until_idle is not None) and until_idle is not None:
                        return
                    heard = time.monotonic()
                continue
            topic, heard = message.topic(), time.monotonic()
            positions[Partition(topic, message.partition())] = message.offset() + 1
            try:
                incident, sequence = place_of(topic, message.value() or b"")
            except ValidationError:
                log.warning("skipped offset %d of %s, which is not an alert", message.offset(), topic)
                continue
            before = highest.pop((topic, incident), 0)
            highest[topic, incident] = max(before, sequence)
            if len(highest) > MOST_REMEMBERED:
                highest.popitem(last=False)
            if sequence > before:
                yield topic, json.loads(message.value())


def is_drained(broker: Broker, positions: dict[Partition, int], *, must_answer: bool) -> bool:
    """Silence alone proves nothing: the broker may be away."""
    try:
        latest = ends(broker, list(positions))
    except BrokerAwayError as error:
        if must_answer:
            raise
        broker.away(error)
        return False
    broker.back()
    return all(position >= latest[partition] for partition, position in positions.items())
