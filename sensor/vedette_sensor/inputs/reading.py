"""Meters capture files as one rotated capture, and accounts for all that they held."""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from vedette_contracts.records import Batch
from vedette_sensor.decode.packets import Skip
from vedette_sensor.inputs.capture import Capture, is_pipe
from vedette_sensor.meter import Meter

PathLike = str | os.PathLike[str]
# Called with the number of bytes read since the last call.
Progress = Callable[[int], None]


@dataclass
class Examined:
    files: int = 0
    packets: int = 0
    flows: int = 0
    span: tuple[int, int] | None = None  # nanoseconds since 1970
    skipped: Counter[str] = field(default_factory=Counter)
    counters: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    undecoded: list[str] = field(default_factory=list)  # files of which no packet could be judged


def unreadable(examined: Examined) -> list[str]:
    """A problem, if there was traffic and none of it could be read. A capture of only ARP has none to read."""
    causes = ", ".join(sorted(examined.skipped.keys() - {str(Skip.NOT_IP)}))
    return [f"no packet could be decoded ({causes})"] if causes and not examined.flows else []


def first_time(path: PathLike) -> int:
    if is_pipe(path):
        return 1 << 63
    return next((int(packets["time"][0]) for packets in Capture(path)), 0)


class Reading:
    """Files are read in order of their first packet, because a shell sorts cap10 before cap2."""

    def __init__(
        self, paths: Sequence[PathLike], meter: Meter, examined: Examined, progress: Progress | None = None
    ) -> None:
        self._paths = sorted(paths, key=first_time) if len(paths) > 1 else paths
        self._meter, self._examined, self._progress = meter, examined, progress
        self._first_flows: list[int] = []

    def file_of(self, flow: int) -> str:
        """The file, as given, that holds a flow's first packet."""
        return os.fspath(self._paths[bisect_right(self._first_flows, flow) - 1])

    def packets(self) -> Iterator[np.ndarray]:
        examined = self._examined
        self._first_flows.clear()
        for path in self._paths:
            self._first_flows.append(self._meter.flows)
            capture, told, before = Capture(path), 0, examined.packets
            for packets in capture:
                yield packets
                examined.packets = before + capture.packets
                if self._progress:
                    self._progress((position := capture.position) - told)
                    told = position
            examined.files += 1
            examined.packets = before + capture.packets
            examined.counters += Counter({"stray timestamps mended": capture.strays})
            examined.skipped.update(capture.skipped)
            if not capture.decoded and capture.label not in examined.undecoded:
                examined.undecoded.append(capture.label)
            if capture.problem and capture.problem not in examined.problems:
                examined.problems.append(capture.problem)

    def __iter__(self) -> Iterator[Batch]:
        meter, examined = self._meter, self._examined
        for packets in self.packets():
            yield from meter.feed(packets)
        yield from meter.finish()
        examined.flows += meter.flows
        examined.counters += Counter(meter.counters)
        if meter.flows:
            times = (*meter.span, *(examined.span or ()))
            examined.span = min(times), max(times)
