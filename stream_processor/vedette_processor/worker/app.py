"""The Faust app: one agent scores batches, and one tracks incidents. It has no Table and no web server."""

import asyncio
import logging
import signal
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import faust
from faust.types import TP

from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_contracts.topics import CHECKPOINTS, FLOWS, GROUP, LARGEST_MESSAGE, SUSPECTS, TOPICS
from vedette_processor.pipeline import warm_up
from vedette_processor.scoring.scorer import Scorer
from vedette_processor.worker.allowances import Allowances
from vedette_processor.worker.bundles import Bundles
from vedette_processor.worker.health import Health
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.progress import Progress
from vedette_runtime import monitoring
from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.offsets import Partition
from vedette_runtime.kafka.reading import Record
from vedette_runtime.policies import Policies

log = logging.getLogger(__name__)

METRICS_PORT = 9490
SESSION_SECONDS = 6
COMMIT_SECONDS = 3
PARTING_SECONDS = 3
BUFFERED_MESSAGES = 400


class RestartError(VedetteError):
    """The worker is in a state that a fresh start mends. Nothing is lost: it goes on from its checkpoints."""


def credentials(settings: Settings) -> Any:
    context = None
    if settings.tls:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key)
    if not settings.sasl_password:
        return context
    password = settings.sasl_password.get_secret_value()
    return faust.SASLCredentials(
        username=settings.sasl_username, password=password, ssl_context=context, mechanism=settings.sasl_mechanism
    )


class App(faust.App):
    logger = logging.getLogger("faust")  # else its chatter would pass for this module's

    def _create_directories(self) -> None:
        """They are for Tables, and would land in the current folder, which may be read-only."""


def faust_app(settings: Settings, name: str = GROUP) -> faust.App:
    return App(
        name,
        broker=[f"kafka://{address}" for address in settings.broker_addresses],
        broker_credentials=credentials(settings),
        broker_session_timeout=SESSION_SECONDS,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=2 * SESSION_SECONDS,
        broker_request_timeout=4 * SESSION_SECONDS,
        broker_max_poll_records=BUFFERED_MESSAGES // 2,
        consumer_max_fetch_size=LARGEST_MESSAGE // 4,
        consumer_auto_offset_reset="earliest",
        stream_buffer_maxsize=BUFFERED_MESSAGES,
        stream_wait_empty=False,
        table_standby_replicas=0,  # selects Kafka's plain round-robin assignment
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
    )


class Worker:
    def __init__(self, broker: Broker, progress: Progress, health: Health, metrics: Metrics) -> None:
        self._broker, self._progress, self._health, self._metrics = broker, progress, health, metrics
        self._ready = asyncio.Event()
        self._restoring: asyncio.Task[None] | None = None
        self._committing = asyncio.Lock()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.app = app = faust_app(broker.settings)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)

        @app.agent(app.topic(FLOWS, acks=False))
        async def score(stream: faust.StreamT[bytes]) -> None:
            await self._guarded(self._consume(stream.events()))

        @app.agent(app.topic(SUSPECTS, acks=False))
        async def track(stream: faust.StreamT[bytes]) -> None:
            await self._guarded(self._consume(stream.events()))

    def end(self, error: BaseException | None = None) -> None:
        if not self._ended.done():
            self._ended.set_exception(error) if error else self._ended.set_result(None)

    async def _guarded(self, work: Any) -> None:
        """Faust would restart a failed agent and go on with its next message."""
        try:
            await work
        except Exception as error:
            self._progress.release()
            self.end(error)

    async def _consume(self, events: AsyncIterator[faust.EventT[bytes]]) -> None:
        progress = self._progress
        async for event in events:
            message = event.message
            if not self._ready.is_set():
                await self._ready.wait()
            partition = Partition(message.topic, message.partition)
            if not (cursor := progress.cursors.get(partition)):
                continue
            if message.offset > cursor.next:
                await progress.catch_up(partition, cursor, message.offset)
            if progress.cursors.get(partition) is cursor:
                contents = message.key or b"", message.value or b"", dict(message.headers or ())
                progress.take(Record(partition, message.offset, *contents, message.timestamp), cursor)
            if progress.outputs.is_behind:
                await progress.outputs.delivered()

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        self._ready.clear()
        self._health.joined = False
        if self._restoring:
            self._restoring.cancel()
        self._progress.release()

    async def _on_assigned(self, _: Any, assigned: set[TP], **__: Any) -> None:
        await self._on_revoked()
        partitions = sorted(Partition(one.topic, one.partition) for one in assigned)
        self._restoring = asyncio.create_task(self._guarded(self._restore(partitions)))

    async def _restore(self, partitions: list[Partition]) -> None:
        progress = self._progress
        while True:
            with suppress(BrokerAwayError):
                progress.cursors = await progress.restore(partitions)
                for partition, cursor in progress.cursors.items():
                    await progress.catch_up(partition, cursor, cursor.streamed_from)
                break
            await asyncio.sleep(1)
        self._health.joined = True
        self._ready.set()
        log.info("working on %d partitions", len(partitions))

    async def _commit(self) -> None:
        async with self._committing:
            cursors, reached = self._progress.cursors, await self._progress.secure()
            # Faust has no public way to commit offsets that it did not acknowledge itself.
            if reached and await self.app.consumer._commit({TP(*one): offset for one, offset in reached.items()}):
                for partition, offset in reached.items():
                    cursors[partition].secured = offset

    async def _commit_regularly(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self._commit()

    async def _watch(self) -> None:
        settings, health = self._broker.settings, self._health
        while True:
            await asyncio.sleep(1)
            if self.app.crashed or self.app.should_stop:
                raise RestartError(f"Faust stopped: {self.app.crash_reason!r}")
            if health.stalled_seconds > 2 * settings.stall_seconds:
                raise RestartError(health.problem())
            listening = not self._broker.is_away and health.stalled_seconds < COMMIT_SECONDS and health.lag < 1000
            self._progress.tick(listening=listening)

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.end)
        self.app.finalize()
        tasks = [
            asyncio.create_task(self._guarded(work))
            for work in (self._start(), self._watch(), self._commit_regularly())
        ]
        await self._ended
        for task in tasks:
            task.cancel()
        self._ready.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._commit(), PARTING_SECONDS)
        with suppress(TimeoutError):  # leaving the group spares the others the session timeout
            await asyncio.wait_for(self.app.stop(), PARTING_SECONDS)

    async def _start(self) -> None:
        try:
            await self.app.start()
        except Exception as error:
            raise RestartError(f"Faust did not start: {error!r}") from None


def run_worker(settings: Settings, load: Callable[[], Scorer]) -> None:
    """Return after SIGTERM or SIGINT. The caller should then exit at once: Faust's threads may linger."""
    for name in ("aiokafka", "faust", "mode", "kafka", "asyncio"):
        # They log each failed connection, thousands a second. The health thread tells of an outage once.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    broker, metrics = Broker(settings), Metrics()
    bundles = Bundles(load(), metrics)  # a bad one is refused before the wait for a broker
    warm_up(bundles.scorer)
    policies, health = Policies(settings.policy), Health(broker, metrics)
    monitoring.serve(settings.metrics, METRICS_PORT, metrics.registry, health.problem)
    partitions = broker.patiently(lambda: broker.ensure_topics(*TOPICS))
    assert partitions
    broker.patiently(lambda: bundles.follow(broker))
    broker.patiently(lambda: Allowances(broker, policies, metrics))
    health.follow(progress := Progress(broker, bundles, policies, metrics, partitions[CHECKPOINTS]))

    async def work() -> None:
        await Worker(broker, progress, health, metrics).run()

    try:
        asyncio.new_event_loop().run_until_complete(work())
    except BrokerAwayError as error:
        raise RestartError(str(error)) from None
    except (SystemExit, asyncio.CancelledError) as error:  # Faust's supervisors give up this way
        raise RestartError(f"Faust stopped: {error!r}") from None
