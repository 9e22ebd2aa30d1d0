"""A JSON format declared once, as a nested table. Writing, reading and the published schema all derive from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, Field, create_model


class Entry(NamedTuple):
    kind: Any  # its type in the schema; with None in it, it may be left out
    value: Callable[[Any], Any]
    meaning: str | None = None
    name: str = ""  # under which `read` returns it


def attribute(name: str, kind: Any, meaning: str | None = None) -> Entry:
    return Entry(kind, attrgetter(name), meaning, name)


def constant(value: Any) -> Entry:
    return Entry(list[str] if isinstance(value, list) else type(value), lambda _: value)


Table = dict[str, "Entry | Table"]


def writer_of(table: Table) -> Callable[[Any], dict[str, Any] | None]:
    """What is unknown is left out, not null, and so is a group with nothing in it."""
    parts = [(key, writer_of(part) if isinstance(part, dict) else part.value) for key, part in table.items()]
    return lambda source: {key: value for key, of in parts if (value := of(source)) is not None} or None


def model_of(title: str, table: Table, **options: Any) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for key, part in table.items():
        if isinstance(part, dict):
            group = model_of(key.capitalize(), part)
            needed = any(one.is_required() for one in group.model_fields.values())
            fields[key] = (group, ...) if needed else (group | None, None)
        else:
            fields[key] = part.kind, Field(None if type(None) in get_args(part.kind) else ..., description=part.meaning)
    return create_model(title, **options, **fields)


def named(table: Table, values: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, part in table.items():
        if isinstance(part, dict):
            found |= named(part, values.get(key) or {})
        elif part.name:
            found[part.name] = values.get(key)
    return found


@dataclass(frozen=True)
class Layout:
    title: str
    about: str
    table: Table

    @cached_property
    def model(self) -> type[BaseModel]:
        return model_of(self.title, self.table, __doc__=self.about)

    @cached_property
    def written(self) -> Callable[[Any], Any]:
        return writer_of(self.table)

    def read(self, text: str | bytes) -> dict[str, Any]:
        """The entries that have a name. Raises pydantic's ValidationError."""
        return named(self.table, self.model.model_validate_json(text).model_dump())
