"""Alerts, evidence, labels, bundles and retrainings, kept in SQLite beyond Kafka's retention.

What is read from a topic is stored in one transaction with its offset, so a kill at any moment loses nothing.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import ValidationError

from vedette_contracts import wire
from vedette_contracts.allowance import Allowance
from vedette_contracts.bundle import Bundle
from vedette_contracts.classes import SEVERITIES
from vedette_contracts.errors import VedetteError
from vedette_contracts.incident import Incident, read_alert
from vedette_contracts.labels import Label, Outcome, Sequence
from vedette_contracts.records import Batch, host_number, in_order
from vedette_contracts.wire import Message
from vedette_runtime.kafka.offsets import Partition
from vedette_store.migrations import MIGRATIONS

DAY = 86_400
KEEP_ALERTS, KEEP_EVIDENCE, KEEP_SENSORS = 365 * DAY, 90 * DAY, 30 * DAY
PRUNE_SECONDS = 3600
HOLD_OUT_EVERY = 5


def sortable(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def address_key(host: int) -> bytes:
    return host.to_bytes(16)


class History:
    def __init__(self, path: Path | None) -> None:
        self.path = path = path or user_data_path("vedette") / "history.sqlite"
        self._next_pruning = 0.0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            self.database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            if self.one("pragma user_version") != len(MIGRATIONS):
                self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise VedetteError(f"cannot open the history {path}: {getattr(error, 'strerror', None) or error}") from None

    def _migrate(self) -> None:
        self.database.execute("pragma journal_mode = wal")
        with self.transaction():
            if (version := self.one("pragma user_version")) > len(MIGRATIONS):
                raise VedetteError(f"the history {self.path} has format {version}, which needs a newer Vedette")
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                self.database.execute(statement)
            for (text,) in self.database.execute("select alert from incidents"):
                with suppress(ValidationError):  # no worker wrote it; it stays stored
                    self._list(read_alert(text))
            self.database.execute(f"pragma user_version = {len(MIGRATIONS)}")

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self.database:
                self.database.execute("begin immediate")
                yield
        except sqlite3.OperationalError as error:
            raise VedetteError(f"cannot write the history {self.path}: {error}") from None

    def one(self, query: str, *values: Any) -> Any:
        return (self.database.execute(query, values).fetchone() or [None])[0]

    def add_alert(self, text: bytes) -> None:
        alert = read_alert(text)
        about = sortable(alert.start), alert.attack, SEVERITIES[alert.severity]
        stored = self.database.execute(
            """insert into incidents values (?, ?, ?, ?, ?, ?, ?) on conflict (id) do update set
            sequence = excluded.sequence, stored = excluded.stored, start = excluded.start, class = excluded.class,
            severity = excluded.severity, alert = excluded.alert where excluded.sequence >= sequence""",
            (alert.id, alert.sequence, time.time(), *about, text.decode()),
        )
        if stored.rowcount:
            self._list(alert)

    def _list(self, alert: Incident) -> None:
        """One that a wider incident absorbed is not listed: that one holds its counts."""
        self.database.execute("delete from listing where id = ?", (alert.id,))
        if alert.successor:
            return
        allowance = None
        with suppress(ValidationError):
            allowance = Allowance.covering(alert).id
        when = (
            alert.id,
            sortable(alert.start),
            sortable(alert.end),
            alert.attack,
            SEVERITIES[alert.severity],
            alert.site,
        )
        sensors = "\n".join(["", *(seen.sensor for seen in alert.sensors), ""])
        who = sensors, alert.who, alert.whom, alert.reason, alert.file
        state = alert.closed, alert.allowed, bool(alert.notice), allowance
        self.database.execute(f"insert into listing values ({', '.join('?' * 15)})", (*when, *who, *state))
        self.database.executemany(
            "insert or ignore into addresses values (?, ?)",
            [(address_key(host_number(ip_address(address))), alert.id) for address in alert.related],
        )

    def alert(self, incident: str) -> Incident:
        try:
            return read_alert(self.one("select alert from incidents where id = ?", incident) or "")
        except ValidationError:
            raise VedetteError(f"there is no incident {incident} in the history") from None

    def add_evidence(self, incident: str, message: Message) -> None:
        wire.decode(message.value, dict(message.headers))  # what cannot be read now is not worth keeping
        headers = json.dumps({name: (value or b"").decode(errors="replace") for name, value in message.headers})
        values = incident, hashlib.sha256(message.value).digest()[:16], time.time(), headers, message.value
        self.database.execute("insert or ignore into evidence values (?, ?, ?, ?, ?)", values)

    def add_label(self, label: Label) -> None:
        self.database.execute(
            "insert or ignore into labels values (null, ?, ?, ?)", (label.incident, label.verdict, label.time)
        )

    def add_bundle(self, built: Bundle) -> None:
        self.database.execute("insert or ignore into bundles values (?, ?, ?)", (built.id, time.time(), built.packed))

    def add_retraining(self, last_label: int, outcome: str, bundle: str | None, result: Outcome) -> None:
        values = (
            time.time(),
            last_label,
            outcome,
            bundle,
            result.reason,
            *map(json.dumps, (result.offers, result.steps)),
        )
        self.database.execute("insert into retrainings values (?, ?, ?, ?, ?, ?, ?)", values)

    def add_allowance(self, allowance: Allowance, *, published: bool) -> None:
        values = allowance.id, allowance.holds, published, allowance.model_dump_json()
        self.database.execute("insert or replace into allowances values (?, ?, ?, ?)", values)

    def allowances(self, *, unpublished: bool = False) -> list[Allowance]:
        """Those that hold, or else the changes that no broker has been told of."""
        query = f"select text from allowances where {'not published' if unpublished else 'holds'} order by rowid desc"
        return [Allowance.model_validate_json(text) for (text,) in self.database.execute(query)]

    @property
    def changes_by_others(self) -> int:
        """A number that changes whenever another connection has written."""
        return int(self.database.execute("pragma data_version").fetchone()[0])

    def heard(self, site: str, sensor: str, when: float) -> None:
        query = "insert into sensors values (?, ?, ?) on conflict do update set heard = max(heard, excluded.heard)"
        self.database.execute(query, (site, sensor, when))

    def last_heard(self, site: str, sensor: str) -> float | None:
        return self.one("select heard from sensors where site = ? and sensor = ?", site, sensor)

    def now_using(self, channel: str, bundle: str | None) -> None:
        self.database.execute("insert or replace into channels values (?, ?)", (channel, bundle))

    def positions(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return {
            one: self.one("select next from offsets where topic = ? and partition = ?", *one) or 0 for one in partitions
        }

    def reached(self, partition: Partition, offset: int) -> None:
        self.database.execute("insert or replace into offsets values (?, ?, ?)", (*partition, offset))

    @property
    def last_label(self) -> int:
        return self.one("select max(number) from labels") or 0

    @property
    def new_labels(self) -> int:
        """Incidents whose verdict has changed since the last retraining."""
        return self.one(
            "select count(distinct incident) from labels "
            "where number > (select coalesce(max(last_label), 0) from retrainings)"
        )

    def evidence(self, incident: str) -> Batch | None:
        stored = self.database.execute("select value, headers from evidence where incident = ?", (incident,))
        parts = [
            wire.decode(value, {name: text.encode() for name, text in json.loads(headers).items()})[0]
            for value, headers in stored
        ]
        return in_order(parts)

    def labelled(self) -> list[Sequence]:
        """Every fifth of each verdict and class is held out, to show that a candidate learned more than these rows."""
        found, seen = [], dict[tuple[str, str], int]()
        query = "select incident, verdict, class from verdicts left join incidents on id = incident order by number"
        for incident, verdict, attack in self.database.execute(query).fetchall():
            if batch := self.evidence(incident):
                seen[verdict, attack] = number = seen.get((verdict, attack), 0) + 1
                found.append(Sequence(f"incident {incident}", verdict, batch, number % HOLD_OUT_EVERY == 3))
        return found

    def prune(self) -> None:
        """Call as often as is handy. Whatever was ever labelled stays, and so do all bundles."""
        if time.monotonic() < self._next_pruning:
            return
        self._next_pruning = time.monotonic() + PRUNE_SECONDS
        with self.transaction():
            for table, key, seconds in (("incidents", "id", KEEP_ALERTS), ("evidence", "incident", KEEP_EVIDENCE)):
                query = f"delete from {table} where stored < ? and {key} not in (select incident from labels)"
                self.database.execute(query, (time.time() - seconds,))
            for table, key in (("listing", "id"), ("addresses", "incident")):
                self.database.execute(f"delete from {table} where {key} not in (select id from incidents)")
            self.database.execute("delete from sensors where heard < ?", (time.time() - KEEP_SENSORS,))
