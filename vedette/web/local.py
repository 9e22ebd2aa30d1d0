"""The desk of `vedette detect --console`: the detector fills its history, and obeys its rules."""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable

from pydantic import ValidationError

from vedette.detection import Detector
from vedette.web.desk import Desk
from vedette.web.view import legible
from vedette_contracts import wire
from vedette_contracts.allowance import Allowance, rules_by_site
from vedette_contracts.errors import VedetteError
from vedette_contracts.incident import Incident
from vedette_contracts.records import Batch
from vedette_contracts.wording import count
from vedette_store.history import History

log = logging.getLogger(__name__)

MOST_WAITING = 10_000


class LocalDesk(Desk):
    """It writes from a thread, so that a slow or full disk never holds up capture."""

    def __init__(self, detector: Detector, *, live: bool) -> None:
        super().__init__(detector.settings)
        self.own_bundle = detector.scorer.bundle.id
        self._policies, self._live = detector.policies, live
        self._waiting: queue.Queue[Callable[[History], None]] = queue.Queue(MOST_WAITING)
        self._lost, self._heard, self._rules = 0, 0.0, list[Allowance]()
        self._closing = threading.Event()
        with self.history() as history:
            self._obey(history)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def add_alert(self, incident: Incident) -> None:
        text = json.dumps(legible(incident).ecs()).encode()
        self._offer(lambda history: history.add_alert(text))

    def add_evidence(self, incident: str, batch: Batch) -> None:
        headers: dict[str, object] = {"site": self.settings.site, "clock": batch.clock}
        self._offer(lambda history: history.add_evidence(incident, wire.encode(batch, headers)))

    def capturing(self) -> None:
        self._heard = time.time()

    def _offer(self, write: Callable[[History], None]) -> None:
        try:
            self._waiting.put(write, block=not self._live)
        except queue.Full:
            self._lost += 1

    def _change_rules(self, history: History, allowances: list[Allowance]) -> None:
        super()._change_rules(history, allowances)
        self._obey(history)

    def _obey(self, history: History) -> None:
        if (rules := history.allowances()) != self._rules:
            self._rules = rules
            self._policies.also_allow(rules_by_site(rules))

    def _write(self) -> None:
        with self.history() as history:
            seen = None
            while not (self._closing.wait(0.25) and self._waiting.empty()):
                self._store(history, [self._waiting.get() for _ in range(self._waiting.qsize())])
                if seen != (seen := history.changes_by_others):  # another process may have changed the rules
                    with self._one_at_a_time:
                        self._obey(history)

    def _store(self, history: History, writes: list[Callable[[History], None]]) -> None:
        """While nothing happens it writes every ten seconds, which spares a memory card."""
        settings = self.settings
        if not writes and self._heard - (history.last_heard(settings.site, settings.sensor) or 0) < 10:
            return
        try:
            with history.transaction():
                for write in writes:
                    try:
                        write(history)
                    except (ValidationError, wire.UnreadableError):
                        self._lost += 1
                if self._heard:
                    history.heard(settings.site, settings.sensor, self._heard)
            history.prune()
            self.problem = ""
        except VedetteError as error:
            self._lost += len(writes)
            if not self.problem:
                log.warning("%s; detection goes on", error)
            self.problem = f"Incidents are not being stored: {error}"

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        if self._lost:
            log.warning("%s did not reach the history", count(self._lost, "record"))
