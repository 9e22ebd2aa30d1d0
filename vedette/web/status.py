"""What the history says of the sensors, and of what became of the labels."""

import json
import time
from datetime import UTC, datetime
from typing import NamedTuple

from vedette_store.history import History

SILENT_SECONDS = 30
RETRAININGS_SHOWN = 50


class Sensor(NamedTuple):
    name: str
    site: str
    quiet_seconds: float

    @property
    def alive(self) -> bool:
        return self.quiet_seconds < SILENT_SECONDS


class Retraining(NamedTuple):
    time: datetime
    outcome: str
    bundle: str | None
    reason: str
    notes: list[str]


class Learning(NamedTuple):
    bundle: str | None
    promoted: bool
    verdicts: list[tuple[str, int]]
    waiting: int
    retrainings: list[Retraining]


def made(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), 2**33), UTC)


def sensors(history: History) -> list[Sensor]:
    """The silent ones first."""
    found = history.database.execute("select sensor, site, ? - heard from sensors order by site, sensor", [time.time()])
    return sorted(map(Sensor._make, found), key=lambda one: one.alive)


def learning(history: History, channel: str, own_bundle: str | None) -> Learning:
    """With none promoted, a worker uses its own bundle, which its latest alert names."""
    promoted = None if own_bundle else history.one("select bundle from channels where channel = ?", channel)
    named = history.one("select json_extract(alert, '$.vedette.bundle') from incidents order by rowid desc limit 1")
    query = "select time, outcome, bundle, reason, steps, offers from retrainings order by time desc limit ?"
    return Learning(
        own_bundle or promoted or named,
        bool(promoted),
        history.database.execute("select verdict, count(*) from verdicts group by 1 order by 2 desc").fetchall(),
        history.new_labels,
        [
            Retraining(made(when), outcome, bundle, reason, json.loads(steps) + json.loads(offers))
            for when, outcome, bundle, reason, steps, offers in history.database.execute(query, [RETRAININGS_SHOWN])
        ],
    )
