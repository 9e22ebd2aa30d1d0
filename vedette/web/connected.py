"""The desk of a service: the topics fill its history, and its decisions go to the topics."""

import logging
import threading
import time
from contextlib import closing, suppress

from vedette.web.desk import Desk
from vedette_contracts.allowance import Allowance
from vedette_contracts.labels import Label
from vedette_contracts.settings import Settings
from vedette_contracts.topics import CHECKPOINTS, LABELS, RULES
from vedette_contracts.wire import UnreadableError
from vedette_processor.worker.checkpoints import is_head, last_heard, site_of
from vedette_runtime.kafka.broker import Broker, BrokerAwayError
from vedette_runtime.kafka.offsets import partitions_of
from vedette_runtime.kafka.reading import reader, record_of
from vedette_store.archivist import Archivist
from vedette_store.history import History

log = logging.getLogger(__name__)

CHECK_SECONDS = 3


class ConnectedDesk(Desk):
    offline = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._broker = Broker(settings)

    def _send_labels(self, labels: list[Label]) -> None:
        self._broker.deliver(LABELS, *((one.incident, one.model_dump_json().encode()) for one in labels))

    def _send_rules(self, allowances: list[Allowance]) -> None:
        self._broker.deliver(RULES, *((one.id, one.model_dump_json().encode()) for one in allowances))

    def follow(self, stop: threading.Event) -> None:
        """A trainer may be filling the same history: storing a record twice does no harm."""
        with self.history() as history:
            while not stop.is_set():
                try:
                    self._follow(history, stop)
                except BrokerAwayError as error:
                    self.problem = f"New incidents and verdicts must wait: {error}"
                    self._broker.away(error)
                    stop.wait(1)

    def _follow(self, history: History, stop: threading.Event) -> None:
        broker, due = self._broker, 0.0
        starts = dict.fromkeys(partitions_of(broker, CHECKPOINTS), 0)
        self._change_rules(history, history.allowances(unpublished=True))  # those made with no broker
        with closing(Archivist(broker, history)) as archivist, closing(reader(broker, starts)) as checkpoints:
            while not stop.is_set():
                archivist.poll(0.25)
                records = (record_of(one) for one in checkpoints.consume(10_000, 0) if not one.error())
                for site, record in {site_of(record): record for record in records if is_head(record)}.items():
                    with suppress(UnreadableError), history.transaction():  # the workers count those
                        for sensor, when in last_heard(record).items():
                            history.heard(site, sensor, when)
                if time.monotonic() >= due:
                    due = time.monotonic() + CHECK_SECONDS
                    broker.metadata(LABELS)
                    broker.back()
                    self.problem = ""
                    history.prune()
