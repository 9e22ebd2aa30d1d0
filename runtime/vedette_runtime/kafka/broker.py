"""What every client of the broker shares: its settings, creating topics, and telling of an outage once."""

import logging
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ClusterMetadata
from confluent_kafka.cimpl import NewTopic

from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_contracts.topics import GROUP, LARGEST_MESSAGE, TOPICS
from vedette_contracts.wording import duration

log = logging.getLogger(__name__)

Result = TypeVar("Result")
TIMEOUT = 3
REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL, KafkaError.SASL_AUTHENTICATION_FAILED)
FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


class BrokerAwayError(VedetteError):
    """The broker did not answer. It may later."""


class Broker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._last_error: KafkaError | None = None
        self._away_since: float | None = None
        self.admin = self.client(AdminClient)

    def client(self, kind: Any, **extra: Any) -> Any:
        """Keywords are librdkafka's names, with underscores for its dots."""
        settings = self.settings
        login = settings.sasl_password and {
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password.get_secret_value(),
        }
        files = {
            "ssl.ca.location": settings.tls_ca,
            "ssl.certificate.location": settings.tls_cert,
            "ssl.key.location": settings.tls_key,
        }
        config = {
            "bootstrap.servers": ",".join(settings.broker_addresses),
            "client.id": "vedette",
            "security.protocol": "SASL_" * bool(login) + ("SSL" if settings.tls else "PLAINTEXT"),
            **{name: str(path) for name, path in files.items() if path},
            **(login or {}),
            "message.max.bytes": LARGEST_MESSAGE,
            "socket.keepalive.enable": True,
            "reconnect.backoff.max.ms": 1000,
            "enable.metrics.push": False,
            # librdkafka would log each failed connection. `away` tells of the outage instead.
            "log_level": 0,
            "error_cb": self._remember,
        }
        try:
            return kind(config | {name.replace("_", "."): value for name, value in extra.items()})
        except KafkaException as error:
            raise VedetteError(f"cannot set up the connection to the broker: {error.args[0].str()}") from None

    @cached_property
    def onlooker(self) -> Consumer:
        """Reads the workers' offsets, and never joins their group."""
        return self.client(Consumer, group_id=GROUP, enable_auto_commit=False)

    def producer(self) -> Producer:
        """It keeps order, and retries for as long as it takes."""
        return self.client(
            Producer, enable_idempotence=True, message_timeout_ms=0, partitioner="murmur2_random", linger_ms=2
        )

    def deliver(self, topic: str, *messages: tuple[str, bytes]) -> None:
        """Send keys and values in order, and wait until the broker has them."""
        self.ensure_topics(topic)
        producer, errors = self.producer(), []
        for key, value in messages:
            producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error))
        if producer.flush(10 * TIMEOUT) or any(errors):
            raise BrokerAwayError(f"cannot write to {topic}: {next((one.str() for one in errors if one), 'no answer')}")

    def _remember(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def metadata(self, topic: str | None = None) -> ClusterMetadata:
        try:
            return self.admin.list_topics(topic, timeout=TIMEOUT)
        except KafkaException as failure:
            self.admin.poll(0)
            error, self._last_error = self._last_error or failure.args[0], None
            if error.code() in REFUSALS:
                raise VedetteError(f"cannot log in to the broker at {self.settings.brokers}: {error.str()}") from None
            raise self.unreachable(error) from None

    def unreachable(self, error: KafkaError) -> BrokerAwayError:
        for client in (self.admin, self.__dict__.get("onlooker")):
            while client is not None and client.poll(0):  # each failed connection queues an event
                pass
        return BrokerAwayError(f"cannot reach the broker at {self.settings.brokers}: {error.str()}")

    def ensure_topics(self, *names: str) -> dict[str, int]:
        """Create those that are missing, and return how many partitions each has."""
        partitions = {name: len(topic.partitions) for name, topic in self.metadata().topics.items()}
        for name in names:
            if not partitions.get(name):
                partitions[name] = self._create(name)
        return {name: partitions[name] for name in names}

    def _create(self, name: str) -> int:
        partitions = self.settings.partitions if TOPICS[name].scales else 1
        topic = NewTopic(name, partitions, self.settings.replication or -1, config=TOPICS[name].config)
        try:
            self.admin.create_topics([topic], request_timeout=5 * TIMEOUT)[name].result()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in FORBIDDEN:
                raise VedetteError(
                    f"the topic {name} is missing or closed to this user, who may not create it"
                ) from None
            if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise BrokerAwayError(f"cannot create the topic {name}: {error.str()}") from None
        for _ in range(10 * TIMEOUT):  # the broker learns of it a moment after the controller does
            if created := self.metadata(name).topics[name].partitions:
                return len(created)
            time.sleep(0.1)
        raise BrokerAwayError(f"the topic {name} is not ready")

    def patiently(self, work: Callable[[], Result], stop: threading.Event | None = None) -> Result | None:
        """Try until the broker answers. None means that we were stopped first."""
        stop = stop or threading.Event()
        while not stop.is_set():
            try:
                result = work()
            except BrokerAwayError as error:
                self.away(error)
                stop.wait(1)
            else:
                self.back()
                return result
        return None

    @property
    def is_away(self) -> bool:
        return self._away_since is not None

    def away(self, cause: object) -> None:
        if self._away_since is None:
            self._away_since = time.monotonic()
            log.warning("%s; trying until it works", cause)

    def back(self) -> None:
        since, self._away_since = self._away_since, None
        if since is not None:
            log.info("the broker is back after %s", duration(time.monotonic() - since))
