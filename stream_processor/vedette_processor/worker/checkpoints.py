"""A site's state on a compacted topic: pieces, of which only those that changed are sent, and a head that lists them.

Each owner of the site writes under keys of its own, so one that wakes from a freeze can spoil nothing of the next.
A piece has two keys, used in turn, so that the last head stays whole until the next one is stored.
"""

import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from vedette_contracts import wire
from vedette_contracts.errors import VedetteError
from vedette_contracts.wire import ZSTD, Message, UnreadableError
from vedette_processor.detectors import DETECTORS
from vedette_processor.incidents.cases import CASE, MOST_VOTERS
from vedette_processor.incidents.table import PAGE
from vedette_processor.pipeline import Pipeline, Stream
from vedette_processor.worker import first_formats
from vedette_processor.worker.pieces import INCIDENTS, TODAYS_CLASSES, Classes, pack_page, unpack_page
from vedette_processor.worker.state import Cases, Heard, SiteState
from vedette_runtime.kafka.reading import Record

FORMAT = 2
LARGEST_UNPACKED = 1 << 30
PIECE = "piece"  # a header that heads lack
TOMBSTONE = Message(b"", [])
DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError, EOFError, MemoryError)


class NewerCheckpointError(VedetteError):
    """Reading on without it would lose or double incidents."""


class Piece(NamedTuple):
    key: str
    checksum: int


class Kept(BaseModel):
    sensor: str
    run: str
    voters: list[str] = Field(max_length=MOST_VOTERS)
    pages: dict[int, Piece]


class Sensors(BaseModel):
    """All that the triage page needs of a head, or of a checkpoint of format 1."""

    sensors: dict[str, Heard]


class Head(Sensors):
    partition: int
    offset: int
    classes: Classes
    trackers: list[Kept]
    shards: dict[int, Piece]


class Checkpoint(NamedTuple):
    """Each part may be sent once the broker has the part before."""

    pieces: dict[str, Message]
    head: dict[str, Message]
    outdated: dict[str, Message]  # tombstones


def message(content: bytes, **headers: object) -> Message:
    headers = {"format": FORMAT, "size": len(content)} | headers
    return Message(ZSTD.compress(content, asbytes=True), [(name, str(one).encode()) for name, one in headers.items()])


def content_of(record: Record) -> bytes:
    return ZSTD.decompress(record.value, wire.number(record.headers, "size", LARGEST_UNPACKED), asbytes=True)


class Writer:
    def __init__(self, site: str, inherited: Iterable[str] = ()) -> None:
        """`inherited` are the keys of earlier owners. They go once this one's first head is stored."""
        self._site, self._owner, self._outdated = site, secrets.token_hex(6), list(inherited)
        self._pieces: dict[str, Piece] = {}

    def checkpoint(self, pipeline: Pipeline, sensors: dict[str, Heard], partition: int, offset: int) -> Checkpoint:
        stored, self._pieces, sent = self._pieces, {}, {}
        about = {"site": self._site, "partition": partition}

        def piece(name: str, changed: bool, pack: Callable[[], bytes]) -> Piece:
            if (latest := stored.pop(name, None)) is None or changed:
                key = f"{self._owner}/{name}/{int(bool(latest and latest.key.endswith('0')))}"
                sent[key] = message(pack(), **about, piece=1)
                latest = Piece(key, zlib.crc32(sent[key].value))
            self._pieces[name] = latest
            return latest

        trackers, merger = [], pipeline.merger
        for (sensor, run), tracker in pipeline.trackers.items():
            table, pages = tracker.table, {}
            for page in np.flatnonzero((table.kinds.reshape(-1, PAGE) >= 0).any(axis=1)).tolist():
                pages[page] = piece(f"{tracker.name}.{page}", table.changed[page], partial(pack_page, tracker, page))
            table.changed[:] = False
            trackers += [Kept(sensor=sensor, run=run, voters=tracker.voters, pages=pages)] if pages else []
        shards = {
            number: piece(str(number), number in merger.changed, partial(INCIDENTS.dump_json, list(shard.values())))
            for number, shard in merger.shards.items()
        }
        merger.changed.clear()
        place = {"partition": partition, "offset": offset}
        head = Head(sensors=sensors, **place, classes=TODAYS_CLASSES, trackers=trackers, shards=shards)
        outdated = [*self._outdated, *(f"{self._owner}/{name}/{turn}" for name in stored for turn in (0, 1))]
        self._outdated = []
        return Checkpoint(
            sent,
            {self._owner: message(head.model_dump_json().encode(), **about | place)},
            dict.fromkeys(outdated, TOMBSTONE),
        )


def site_of(record: Record) -> str:
    """Format 1 has it as the key."""
    return (record.headers.get("site") or record.key).decode(errors="replace")


def is_head(record: Record) -> bool:
    return bool(record.value) and PIECE not in record.headers


def last_heard(record: Record) -> dict[str, float]:
    try:
        return {name: heard.time for name, heard in Sensors.model_validate_json(content_of(record)).sensors.items()}
    except DAMAGE as error:
        raise UnreadableError(f"it is not a checkpoint: {str(error).splitlines()[0]}") from None


def state_of(record: Record, latest: dict[str, Record]) -> SiteState:
    def content(piece: Piece) -> bytes:
        if piece.key not in latest or zlib.crc32(latest[piece.key].value) != piece.checksum:
            raise UnreadableError(f"its piece {piece.key} is missing or damaged")
        return content_of(latest[piece.key])

    def cases_of(kept: Kept) -> Cases:
        # Pages close ranks, so that no number in a head can claim memory. Their order is all that matters.
        pages = [unpack_page(content(piece), head.classes) for _, piece in sorted(kept.pages.items())]
        samples = {at * PAGE + place: some for at, (_, own) in enumerate(pages) for place, some in own.items()}
        return Cases(np.concatenate([np.empty(0, CASE), *(cases for cases, _ in pages)]), kept.voters, samples)

    if (version := wire.number(record.headers, "format")) > FORMAT:
        raise NewerCheckpointError(f"a checkpoint has format {version}, and this version reads up to {FORMAT}: upgrade")
    try:
        if version < FORMAT:
            return first_formats.state_of(site_of(record), content_of(record))
        head = Head.model_validate_json(content_of(record))
        if unknown := head.classes.keys() - DETECTORS:
            raise NewerCheckpointError(f"a checkpoint has the class {min(unknown)}, which this version lacks: upgrade")
        trackers = {Stream(kept.sensor, kept.run): cases_of(kept) for kept in head.trackers}
        incidents = [one for piece in head.shards.values() for one in INCIDENTS.validate_json(content(piece))]
    except DAMAGE as error:
        raise UnreadableError(f"it is not a checkpoint: {str(error).splitlines()[0]}") from None
    return SiteState(site_of(record), head.partition, head.offset, head.sensors, trackers, incidents)


def restored(
    records: Iterable[Record], partitions: set[int], set_aside: Callable[[Record, object], None]
) -> Iterator[tuple[SiteState, list[str]]]:
    """For each site in these partitions of the suspects: its furthest whole state, and all the keys that it has."""
    latest = {record.key.decode(errors="replace"): record for record in records}
    sites: dict[tuple[str, bytes | None], list[str]] = {}
    ours = {str(number).encode() for number in partitions} | {None}
    for key, record in latest.items():
        if record.value and (partition := record.headers.get("partition")) in ours:
            sites.setdefault((site_of(record), partition), []).append(key)
    for keys in sites.values():
        heads = [latest[key] for key in keys if is_head(latest[key])]
        for head in sorted(heads, key=reached, reverse=True):
            try:
                yield state_of(head, latest), keys
                break
            except UnreadableError as error:
                set_aside(head, error)


def reached(head: Record) -> tuple[int, int]:
    offset = head.headers.get("offset") or b""
    return int(offset[:20]) if offset.isdigit() else 0, head.offset
