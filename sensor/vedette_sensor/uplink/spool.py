"""Messages that the broker has not taken yet, one file each, within a cap."""

import fcntl
import json
import os
import zlib
from collections import Counter, OrderedDict
from contextlib import suppress
from pathlib import Path

from vedette_contracts.errors import VedetteError
from vedette_contracts.wire import Message

SUFFIX = ".rows1"  # the format's version
DISK_BLOCK = 4096
FULL, DISK_ERROR, DAMAGED = "spool_full", "disk_error", "damaged"


def on_disk(size: int) -> int:
    return -(-size // DISK_BLOCK) * DISK_BLOCK


class Spool:
    """A file holds a CRC-32 of the rest, the headers as a line of JSON, and the value. Numbers give the order."""

    def __init__(self, folder: Path, cap: int) -> None:
        self.folder, self.cap = folder, cap
        self.dropped = Counter(dict.fromkeys((FULL, DISK_ERROR, DAMAGED), 0))
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (folder / "lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            found = [path for path in folder.glob(f"*{SUFFIX}") if path.stem.isdecimal()]
            self.sizes = OrderedDict(sorted((int(path.stem), on_disk(path.stat().st_size)) for path in found))
        except BlockingIOError:
            raise VedetteError(f"another sensor is using the spool {folder}: give each its own --sensor name") from None
        except OSError as error:
            raise VedetteError(f"cannot use the spool {folder}: {error.strerror}") from None
        self.bytes = sum(self.sizes.values())

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:015}{SUFFIX}"

    def add(self, number: int, message: Message) -> None:
        """The oldest give way when it is full: what is happening now matters most."""
        body = json.dumps({name: value.decode() for name, value in message.headers}).encode() + b"\n" + message.value
        size = on_disk(4 + len(body))
        while self.sizes and self.bytes + size > self.cap:
            self.dropped[FULL] += 1
            self.remove(next(iter(self.sizes)))
        partial = self.folder / "partial"
        try:
            with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(zlib.crc32(body).to_bytes(4) + body)
            partial.replace(self._path(number))
        except OSError:
            self.dropped[DISK_ERROR] += 1
        else:
            self.sizes[number] = size
            self.bytes += size

    def read(self, number: int) -> Message | None:
        """A power cut can leave a file damaged. It is counted and removed."""
        with suppress(OSError):
            data = self._path(number).read_bytes()
            if len(data) > 4 and data[:4] == zlib.crc32(data[4:]).to_bytes(4):
                headers, value = data[4:].split(b"\n", 1)
                return Message(value, [(name, text.encode()) for name, text in json.loads(headers).items()])
        self.dropped[DAMAGED] += 1
        self.remove(number)
        return None

    def remove(self, number: int) -> None:
        if number in self.sizes:
            self.bytes -= self.sizes.pop(number)
            with suppress(OSError):
                self._path(number).unlink()
