"""The models topic. A channel's key holds its promoted bundle, and a second key holds the one before."""

from vedette_contracts.topics import MODELS
from vedette_runtime.kafka.broker import Broker
from vedette_runtime.kafka.reading import read_all


def previous_key(channel: str) -> str:
    return f"{channel}/previous"


def promoted(broker: Broker) -> tuple[bytes, bytes]:
    """The current bundle and the one before. Empty means that the worker's own is in use."""
    latest = {record.key: record.value for record in read_all(broker, MODELS)}
    channel = broker.settings.channel
    return latest.get(channel.encode(), b""), latest.get(previous_key(channel).encode(), b"")


def promote(broker: Broker, packed: bytes, replaced: bytes) -> None:
    channel = broker.settings.channel
    broker.deliver(MODELS, (previous_key(channel), replaced), (channel, packed))
