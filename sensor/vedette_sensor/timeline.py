"""Packets over time, in a bounded number of buckets."""

from dataclasses import dataclass, field

import numpy as np

from vedette_contracts.records import TICK


@dataclass
class Timeline:
    """Buckets double in length as the span grows. Times are nanoseconds."""

    most: int
    step: int = TICK
    first: int = 0  # the number of the first bucket, counted from 1970
    amounts: list[float] = field(default_factory=list)

    def count(self, times: np.ndarray) -> None:
        if not len(times):
            return
        starts = np.array(self.starts, np.int64)
        earliest, latest = starts.min(initial=times.min()), starts.max(initial=times.max())
        while latest // self.step - earliest // self.step >= self.most:
            self.step *= 2
        self.first, buckets = int(earliest // self.step), latest // self.step - earliest // self.step + 1
        before = np.bincount(starts // self.step - self.first, self.amounts, buckets)
        self.amounts = (before + np.bincount(times // self.step - self.first, minlength=buckets)).tolist()

    @property
    def starts(self) -> range:
        return range(self.first * self.step, (self.first + len(self.amounts)) * self.step, self.step)
