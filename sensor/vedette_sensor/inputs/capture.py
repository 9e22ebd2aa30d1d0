"""Streams a capture file, plain or gzipped, as arrays of decoded packets."""

import io
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

import numpy as np

from vedette_contracts.errors import VedetteError
from vedette_contracts.records import SECOND
from vedette_sensor.decode.frames import FIRST_FRAGMENT, FIRST_FRAGMENTS
from vedette_sensor.decode.packets import DECODED, PACKET, Skip, skipped_by_reason
from vedette_sensor.inputs import containers
from vedette_sensor.inputs.stamps import CONTEXT, FAULTS, check_stamps
from vedette_sensor.inputs.unpacking import DamagedError, Unpacking
from vedette_sensor.tables.memory import table

STANDARD_INPUT = "-"
# Larger ones fall out of the processor's cache, and smaller ones cost more calls.
READ_SIZE, PACKETS_PER_ARRAY = 1 << 19, 16_384
MOST_INTERFACES = 4096
PCAP_HEADER = 24
BYTE_ORDER_MAGIC = 0x1A2B3C4D
TIME_RESOLUTION_OPTION, TIME_OFFSET_OPTION = 9, 14
CUT_SHORT = "is cut short"


class StoppedEarlyError(Exception):
    """The rest of the file cannot be read. The text says why."""


class Capture:
    """Iterate once. Each array is valid until the next one is asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self.label = "standard input" if self.name == STANDARD_INPUT else self.name
        self.problem, self._faults = "", np.zeros(1, FAULTS)
        self._outcomes = np.zeros(len(Skip) + 1, np.int64)
        self._walks = np.zeros(1, containers.WALK)
        self._walk = self._walks[0]
        self._interfaces = np.zeros(0, containers.INTERFACE)

    @property
    def packets(self) -> int:
        return int(self._outcomes.sum())

    @property
    def decoded(self) -> int:
        return int(self._outcomes[DECODED])

    @property
    def strays(self) -> int:
        return int(self._faults["strays"][0])

    @property
    def position(self) -> int:
        """While it is being read."""
        return self._file.tell() if self._file.seekable() else 0

    @property
    def skipped(self) -> dict[str, int]:
        unsupported = str(Skip.UNSUPPORTED_LINK_TYPE)
        named = f"{unsupported} {self._walk['unsupported_link_type']}"
        return {
            named if name == unsupported else name: count for name, count in skipped_by_reason(self._outcomes).items()
        }

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Read the file's header, and put each failure into the user's terms."""
        try:
            with ExitStack() as stack:
                self._open(stack)
                self._file_header()
                yield
        except StoppedEarlyError as stop:
            if not self.packets:
                raise VedetteError(f"{self.label} {stop} before its first packet") from None
            self.problem = f"{self.label} {stop} after packet {self.packets:,}; it was analysed up to there"
        except OSError as error:
            raise VedetteError(f"cannot read {self.label}: {error.strerror}") from None
        finally:
            self._data = np.empty(0, np.uint8)

    def __iter__(self) -> Iterator[np.ndarray]:
        with self.opened():
            yield from self._decode()
        if not self.packets:
            raise VedetteError(f"{self.label} is empty: it has a capture's header and no packets")
        if self._outcomes[Skip.UNSUPPORTED_LINK_TYPE] and not self.decoded:
            link_type = self._walk["unsupported_link_type"]
            raise VedetteError(f"{self.label} has link type {link_type}, which Vedette cannot decode")

    def _open(self, stack: ExitStack) -> None:
        if self.name == STANDARD_INPUT:
            self._file = cast(io.BufferedReader, sys.stdin.buffer)
        else:
            self._file = stack.enter_context(open(self.name, "rb"))  # noqa: SIM115
        packed = self._file.peek(1).startswith(b"\x1f")
        self._stream = Unpacking(self._file) if packed else self._file
        self._data = table(containers.LARGEST_BLOCK + 2 * READ_SIZE, np.uint8)
        self._failure = ""

    def _decode(self) -> Iterator[np.ndarray]:
        packets = np.zeros(PACKETS_PER_ARRAY, PACKET)
        first_fragments = np.zeros(FIRST_FRAGMENTS, FIRST_FRAGMENT)
        start, count, more = 0, 0, True
        while more:
            count, stop = containers.walk_records(
                self._data, self._walks, self._interfaces, packets, count, self._outcomes, first_fragments
            )
            try:
                more = self._go_on(stop)
            except StoppedEarlyError:
                yield from self._checked(packets, start, count)
                raise
            if not more:
                yield from self._checked(packets, start, count)
            elif count >= len(packets) * 3 // 4:
                # The last few wait for those that follow them, and a few before them stay as their context.
                check_stamps(packets, start, count - CONTEXT, count, self._faults)
                kept = packets[count - 2 * CONTEXT : count].tobytes()
                yield packets[start : count - CONTEXT]
                start, count = CONTEXT, 2 * CONTEXT
                packets.view(np.uint8).data[: len(kept)] = kept

    def _checked(self, packets: np.ndarray, start: int, count: int) -> Iterator[np.ndarray]:
        check_stamps(packets, start, count, count, self._faults)
        if start < count:
            yield packets[start:count]

    def _go_on(self, stop: int) -> bool:
        """Deal with what stopped a walk. Return False at the end of the file."""
        if stop == containers.DAMAGED:
            raise StoppedEarlyError("is damaged (a record has an impossible length)")
        if stop in containers.LIMITS:
            raise StoppedEarlyError(f"is damaged, or passes the limit of {containers.LIMITS[stop]},")
        if stop == containers.AT_HEADER:
            if self._unpack("I", 0)[0] == containers.INTERFACE_BLOCK:
                self._interface_block()
            else:
                self._file_header()
        elif stop == containers.NEEDS_BYTES and not self._read_more():
            if self._failure or self._walk["at"] < self._walk["end"]:
                raise StoppedEarlyError(self._failure or CUT_SHORT)
            return False
        return True

    def _read_more(self) -> bool:
        data = self._data.data
        unread = data[self._walk["at"] : self._walk["end"]]
        end = kept = len(unread)
        data[:kept] = unread
        try:
            # Single reads, so that a failure loses nothing that came before it.
            while not self._failure and end < kept + READ_SIZE:
                if not (size := self._stream.readinto1(data[end : kept + READ_SIZE])):
                    break
                end += size
        except EOFError:
            self._failure = CUT_SHORT
        except DamagedError:
            self._failure = "is damaged (its gzip data does not unpack)"
        self._walk["at"], self._walk["end"] = 0, end
        return end > kept

    def _has(self, size: int) -> bool:
        while self._walk["at"] + size > self._walk["end"]:
            if not self._read_more():
                return False
        return True

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        layout = "<>"[int(self._walk["big_endian"])] + layout
        if not self._has(offset + struct.calcsize(layout)):
            raise StoppedEarlyError(self._failure or CUT_SHORT)
        return struct.unpack_from(layout, self._data.data, self._walk["at"] + offset)

    def _file_header(self) -> None:
        """A pcap header, or a pcapng section header, in either byte order."""
        for big_endian in (False, True) if self._has(4) else ():
            self._walk["big_endian"] = big_endian
            (magic,) = self._unpack("I", 0)
            if magic in containers.PCAP_MAGICS:
                units, self._walk["record_header"] = containers.PCAP_MAGICS[magic]
                snap_length, link_type = self._unpack("II", 16)
                self._interfaces = containers.new_interface(link_type & 0xFFFF, snap_length, units)
                self._walk["at"] += PCAP_HEADER
                return
            if magic == containers.SECTION_BLOCK and self._unpack("I", 8) == (BYTE_ORDER_MAGIC,):
                (size,) = self._unpack("I", 4)
                if not 28 <= size <= containers.LARGEST_BLOCK or self._unpack("I", size - 4) != (size,):
                    break
                self._interfaces = self._interfaces[:0]
                self._walk["record_header"] = 0
                self._walk["at"] += size
                return
        if self.packets or self._failure:
            raise StoppedEarlyError(self._failure or "is damaged (a section header is not valid)")
        if not self._walk["end"]:
            raise VedetteError(f"{self.label} is empty")
        raise VedetteError(f"{self.label} is not a capture: Vedette reads pcap and pcapng, plain or gzipped")

    def _interface_block(self) -> None:
        size, link_type, _, snap_length = self._unpack("IHHI", 4)
        if len(self._interfaces) == MOST_INTERFACES:
            raise StoppedEarlyError(f"passes the limit of {MOST_INTERFACES:,} interfaces")
        units, epoch, option = 10**6, 0, 16
        while option + 8 <= size:
            code, length = self._unpack("HH", option)
            if code == TIME_RESOLUTION_OPTION:
                (power,) = self._unpack("B", option + 4)
                units = 2 ** (power & 0x7F) if power & 0x80 else 10**power
            elif code == TIME_OFFSET_OPTION:
                epoch = max(-(2**32), min(self._unpack("q", option + 4)[0], 2**32)) * SECOND
            elif code == 0:
                break
            option += 4 + (length + 3 & ~3)
        interface = containers.new_interface(link_type, snap_length, units, epoch)
        self._interfaces = np.concatenate([self._interfaces, interface])
        self._walk["at"] += size


def is_pipe(path: str | os.PathLike[str]) -> bool:
    """A pipe can be read only once."""
    return os.fspath(path) == STANDARD_INPUT or (os.path.exists(path) and Path(path).is_fifo())


def check_readable(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse a wrong file now, not after hours spent on those before it."""
    for path in paths:
        if not is_pipe(path):
            with Capture(path).opened():
                pass
