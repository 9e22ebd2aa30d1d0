"""Streams gzip with ISA-L, which is twice as quick as zlib. Its own reader drops what came just before a cut."""

from typing import BinaryIO, cast

from isal import isal_zlib

GZIP_FRAMING = 16 + isal_zlib.MAX_WBITS
CHUNK = 1 << 16
DamagedError = cast(type[Exception], isal_zlib.error)


class Unpacking:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._packed = file, b""
        self._member = isal_zlib.decompressobj(GZIP_FRAMING)

    def readinto1(self, room: memoryview) -> int:
        """Raise EOFError if the file is cut short, and DamagedError if it is damaged."""
        while True:
            self._packed = self._packed or self._file.read(CHUNK)
            ended = not self._packed
            if self._member.eof:
                if ended:
                    return 0
                if not (packed := self._packed.lstrip(b"\0")):  # tapes and some tools pad with zeros
                    self._packed = b""
                    continue
                self._packed, self._member = packed, isal_zlib.decompressobj(GZIP_FRAMING)
            plain = self._member.decompress(self._packed, len(room))
            self._packed = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            if plain:
                room[: len(plain)] = plain
                return len(plain)
            if ended and not self._member.eof:
                raise EOFError
