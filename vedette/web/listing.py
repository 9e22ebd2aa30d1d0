"""Finds incidents in the history, as a page or as CSV."""

import csv
import io
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from vedette_contracts.classes import SEVERITIES, SEVERITY_NAMES
from vedette_contracts.policy import AttackName, Span
from vedette_store.history import History, address_key, sortable

PAGE_SIZE = 100
ROWS_PER_CHUNK = 2000
COLUMNS = ("id", "start", "end", "class", "severity", "site", "sensors", "who", "whom", "reason", "file", "closed",
           "notice", "allowed", "verdict")  # fmt: skip
# A spreadsheet runs a cell that starts with one of these.
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r", "\n")
ALLOWED = "(allowed or coalesce(allowance in (select id from allowances where holds), false))"
LABELLED = "id in (select incident from verdicts)"
STATES = {"new": f"not {LABELLED} and not {ALLOWED}", "labelled": LABELLED, "allowed": ALLOWED}
SELECT = f"""select {", ".join(COLUMNS[:-2])}, {ALLOWED},
    (select verdict from labels where incident = id order by number desc limit 1) from listing"""


def in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(in_utc)]


class Filters(BaseModel, extra="forbid"):
    attack: AttackName | None = Field(None, alias="class")
    severity: Annotated[Literal["low", "medium", "high", "critical"], BeforeValidator(str.lower)] | None = None
    state: Literal["new", "labelled", "allowed"] | None = None
    sensor: str | None = None
    address: Span | None = None
    since: Moment | None = None
    until: Moment | None = None
    offset: int = Field(0, ge=0, le=10**12)

    def where(self) -> tuple[str, list[Any]]:
        """An incident is in a time range if any part of it is."""
        conditions: dict[str, list[Any] | None] = {
            "class = ?": [self.attack] if self.attack else None,
            "severity >= ?": [SEVERITIES[self.severity]] if self.severity else None,
            "instr(sensors, ?)": [f"\n{self.sensor}\n"] if self.sensor else None,
            "end >= ?": [sortable(self.since)] if self.since else None,
            "start <= ?": [sortable(self.until)] if self.until else None,
            "id in (select incident from addresses where address between ? and ?)": (
                list(map(address_key, self.address)) if self.address else None
            ),
            STATES.get(self.state or "", "true"): [],
        }
        given = {condition: values for condition, values in conditions.items() if values is not None}
        return " and ".join(given), [value for values in given.values() for value in values]


def matching(history: History, filters: Filters, limit: int) -> sqlite3.Cursor:
    where, values = filters.where()
    query = f"{SELECT} where {where} order by start desc, id desc limit ? offset ?"
    return history.database.execute(query, [*values, limit, filters.offset])


def entry(row: tuple[Any, ...]) -> dict[str, Any]:
    found = dict(zip(COLUMNS, row, strict=True))
    found |= {flag: bool(found[flag]) for flag in ("closed", "notice", "allowed")}
    return found | {"severity": SEVERITY_NAMES[found["severity"]], "sensors": found["sensors"].split("\n")[1:-1]}


def page(history: History, filters: Filters) -> dict[str, Any]:
    where, values = filters.where()
    return {
        "incidents": list(map(entry, matching(history, filters, PAGE_SIZE))),
        "total": history.one(f"select count(*) from listing where {where}", *values),
        "page_size": PAGE_SIZE,
    }


def cell(value: Any) -> Any:
    if isinstance(value, list):
        value = ", ".join(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_SIGNS) else value


def csv_chunks(history: History, filters: Filters) -> Iterator[str]:
    cursor, rows = matching(history, filters, -1), [list(COLUMNS)]
    while rows:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
        yield text.getvalue()
        rows = [list(map(cell, entry(row).values())) for row in cursor.fetchmany(ROWS_PER_CHUNK)]
