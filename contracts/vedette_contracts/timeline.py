"""Amounts over time, in a bounded number of buckets."""

from dataclasses import dataclass, field

import numpy as np

from vedette_contracts.rows import TICK


@dataclass
class Timeline:
    """Buckets double in length as the span grows. Times are nanoseconds."""

    most: int = 64
    step: int = TICK
    first: int = 0  # the number of the first bucket, counted from 1970
    amounts: list[float] = field(default_factory=list)

    def add(self, start: int, end: int, amount: float) -> None:
        """Spread an amount evenly from `start` to `end`."""
        if not self.first <= start // self.step <= end // self.step < self.first + len(self.amounts):
            self._widen(start, end)
        step = self.step
        if start // step == end // step:
            self.amounts[start // step - self.first] += amount
            return
        for bucket in range(start // step, end // step + 1):
            overlap = min(end + 1, (bucket + 1) * step) - max(start, bucket * step)
            self.amounts[bucket - self.first] += amount * overlap / (end + 1 - start)

    def count(self, times: np.ndarray) -> None:
        if len(times):
            self.add(int(times.min()), int(times.max()), 0)
            counts = np.bincount(times // self.step - self.first, minlength=len(self.amounts))
            self.amounts = (counts + self.amounts).tolist()

    def _widen(self, start: int, end: int) -> None:
        old, first, step = self.amounts, self.first, self.step
        if old:
            start, end = min(start, first * step), max(end, (first + len(old)) * step - 1)
        while end // self.step - start // self.step >= self.most:
            self.step *= 2
        self.first = start // self.step
        self.amounts = [0.0] * (end // self.step - self.first + 1)
        for bucket, amount in enumerate(old, first):
            self.amounts[bucket * step // self.step - self.first] += amount

    @property
    def starts(self) -> range:
        return range(self.first * self.step, (self.first + len(self.amounts)) * self.step, self.step)
