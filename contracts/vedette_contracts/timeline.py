"""Amounts over time, in a bounded number of buckets."""

from dataclasses import dataclass, field

import numpy as np

from vedette_contracts.records import TICK


@dataclass
class Timeline:
    """Buckets double in length as the span grows. Times are nanoseconds."""

    most: int = 64
    step: int = TICK
    first: int = 0  # the number of the first bucket, counted from 1970
    amounts: list[float] = field(default_factory=list)

    def add(self, start: int, end: int, amount: float) -> None:
        """Spread an amount evenly from `start` to `end`."""
        step, amounts = self.step, self.amounts
        low, high = start // step - self.first, end // step - self.first
        if not (amounts and low >= 0 and high < self.most):
            self._widen(start, end)
            self.add(start, end, amount)
            return
        if high >= len(amounts):
            amounts += [0.0] * (high + 1 - len(amounts))
        if low == high:
            amounts[low] += amount
            return
        rate = amount / (end + 1 - start)
        amounts[low] += rate * (step - start % step)
        amounts[high] += rate * (end % step + 1)
        for bucket in range(low + 1, high):
            amounts[bucket] += rate * step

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
