"""Alerts, evidence, labels, bundles and retrainings, kept in SQLite beyond Kafka's retention.

What is read from a topic is stored in one transaction with its offset, so a kill at any moment loses nothing.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_data_path

from vedette_contracts import wire
from vedette_contracts.alert import EcsShape
from vedette_contracts.bundle import Bundle
from vedette_contracts.errors import VedetteError
from vedette_contracts.labels import Label
from vedette_contracts.offsets import Partition
from vedette_contracts.rows import Batch
from vedette_contracts.wire import Message
from vedette_trainer.gate import Sequence

DAY = 86_400
KEEP_ALERTS, KEEP_EVIDENCE = 365 * DAY, 90 * DAY
HOLD_OUT_EVERY = 5
# Each takes the database from the version that is its place in the list to the next.
MIGRATIONS = [
    """
    create table incidents (
        id text primary key, sequence integer not null, stored real not null, start text not null, class text not null,
        severity integer not null, alert text not null
    );
    create index incidents_by_start on incidents (start);
    create table evidence (
        incident text not null, digest blob not null, stored real not null, headers text not null, value blob not null,
        primary key (incident, digest)
    );
    create table labels (
        number integer primary key, incident text not null, verdict text, time real not null, unique (incident, time)
    );
    create view verdicts as select * from labels
        where number in (select max(number) from labels group by incident) and verdict is not null;
    create table bundles (id text primary key, stored real not null, packed blob not null);
    create table retrainings (
        time real not null, last_label integer not null, outcome text not null, bundle text,
        reason text not null, offers text not null
    );
    create table offsets (topic text not null, partition integer not null, next integer not null,
        primary key (topic, partition));
    """
]


class History:
    def __init__(self, path: Path | None) -> None:
        self.path = path = path or user_data_path("vedette") / "history.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            self.database = sqlite3.connect(path, timeout=30, isolation_level=None)
            self.database.execute("pragma journal_mode = wal")
            with self.transaction():
                if (version := self.one("pragma user_version")) > len(MIGRATIONS):
                    raise VedetteError(f"the history {path} has format {version}, which needs a newer Vedette")
                for statement in ";".join(MIGRATIONS[version:]).split(";"):
                    self.database.execute(statement)
                self.database.execute(f"pragma user_version = {len(MIGRATIONS)}")
        except (OSError, sqlite3.Error) as error:
            raise VedetteError(f"cannot open the history {path}: {getattr(error, 'strerror', None) or error}") from None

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
        alert = EcsShape.model_validate_json(text)
        self.database.execute(
            """insert into incidents values (?, ?, ?, ?, ?, ?, ?) on conflict (id) do update set
            sequence = excluded.sequence, stored = excluded.stored, start = excluded.start, class = excluded.class,
            severity = excluded.severity, alert = excluded.alert where excluded.sequence >= sequence""",
            (alert.id, alert.sequence, time.time(), alert.start, alert.attack, alert.severity, text.decode()),
        )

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

    def add_retraining(self, last_label: int, outcome: str, bundle: str | None, reason: str, offers: list[str]) -> None:
        values = time.time(), last_label, outcome, bundle, reason, json.dumps(offers)
        self.database.execute("insert into retrainings values (?, ?, ?, ?, ?, ?)", values)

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
        if not any(len(part.rows) for part in parts):
            return None
        rows, features = (
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.features for part in parts]),
        )
        order = np.argsort(rows["clock"], kind="stable")
        return Batch(rows[order], features[order], int(rows["clock"].max()))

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
        """Whatever was ever labelled stays, and so do all bundles."""
        with self.transaction():
            for table, key, seconds in (("incidents", "id", KEEP_ALERTS), ("evidence", "incident", KEEP_EVIDENCE)):
                query = f"delete from {table} where stored < ? and {key} not in (select incident from labels)"
                self.database.execute(query, (time.time() - seconds,))
