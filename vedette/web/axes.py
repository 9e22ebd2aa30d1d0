"""Axes for the charts. A position is a percentage, so that a chart fits any width and its text keeps its size."""

import math
from dataclasses import dataclass
from datetime import timedelta

from vedette_contracts.incident import EPOCH

# Seconds between ticks that people expect.
TIME_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
              3600, 7200, 10_800, 21_600, 43_200, 86_400)  # fmt: skip
DAY = 86_400
MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = (lambda number: math.log(max(number, 1))) if self.logarithmic else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * min(max(share, 0), 1), 2)


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def short(number: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= 0.9995 * size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def amounts(highest: float) -> Axis:
    step = round_step(max(highest, 1e-6) / 4)
    steps = max(math.ceil(highest * 1.05 / step), 1)
    return Axis(0, steps * step, {number * step: short(number * step) for number in range(steps + 1)})


PORTS = Axis(1, 65_535, {port: f"{port:,}" for port in (1, 10, 100, 1000, 10_000, 65_535)}, logarithmic=True)


def time_ticks(low: float, high: float) -> tuple[float, list[float]]:
    least = (high - low) / MOST_TICKS
    step = next((step for step in TIME_STEPS if step >= least), None) or round_step(least / DAY) * DAY
    return step, [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def elapsed(seconds: float) -> Axis:
    seconds = max(seconds, 0.01)
    step, ticks = time_ticks(0, seconds)
    size, unit = next(one for one in ((DAY, "d"), (3600, "h"), (60, "min"), (1, "s")) if step >= one[0] or one[0] == 1)
    return Axis(0, seconds, {tick: f"{tick / size:g} {unit}" for tick in ticks})


def clock(low: float, high: float) -> Axis:
    """Both ends are seconds since 1970."""
    high = max(high, low + MOST_TICKS)
    step, ticks = time_ticks(low, high)
    shape = "%H:%M:%S" if step < 60 else "%H:%M" if high - low < DAY else "%d %b %Hh" if step < DAY else "%Y-%m-%d"
    return Axis(low, high, {tick: f"{EPOCH + timedelta(seconds=tick):{shape}}" for tick in ticks})
