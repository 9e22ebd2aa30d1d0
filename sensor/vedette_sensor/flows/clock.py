"""The sensor's own time. It follows the packets' stamps, but steps over the places where their clock was set."""

import numpy as np

from vedette_contracts.records import SECOND, TICK
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.inputs.stamps import JUMP

# A packet may be this late and merely count as reordered.
REORDERING = 10 * SECOND
# No table remembers this long, so a longer silence need not be lived through.
LONGEST_SILENCE = 4 * 3600 * SECOND
# For this long after a step, stamps may go back to the clock that they had, as when two interfaces take turns.
RETURN = 60 * SECOND

CLOCK = np.dtype(
    [
        *[(name, "i8") for name in ("now", "tick", "earliest", "latest", "steps")],
        ("offset", "i8"),  # the sensor's time minus the stamps'
        ("earlier_offset", "i8"),
        ("stepped_at", "i8"),
        ("started", "?"),
    ],
    align=True,
)


@inlined
def after_jump(clock: Record, stamp: int, stepped: bool) -> int:
    gap, other_gap = stamp + clock.offset - clock.now, stamp + clock.earlier_offset - clock.now
    if clock.steps and clock.now - clock.stepped_at < RETURN and abs(other_gap) < min(abs(gap), REORDERING):
        clock.offset, clock.earlier_offset, clock.stepped_at = clock.earlier_offset, clock.offset, clock.now
    elif stepped or gap < -REORDERING:
        clock.steps += 1
        clock.offset, clock.earlier_offset, clock.stepped_at = clock.now - stamp, clock.offset, clock.now
    elif gap > LONGEST_SILENCE:
        clock.offset = clock.now + LONGEST_SILENCE - stamp
    return stamp + clock.offset


@inlined
def read(clock: Record, stamp: int, stepped: bool) -> int:
    """Reading one stamp twice changes nothing."""
    if not clock.started:
        clock.started, clock.now, clock.tick = True, stamp, stamp // TICK
        clock.earliest = clock.latest = stamp
    time = stamp + clock.offset
    if abs(time - clock.now) > JUMP:
        time = after_jump(clock, stamp, stepped)
    clock.now = max(clock.now, time)
    clock.earliest, clock.latest = min(clock.earliest, stamp), max(clock.latest, stamp)
    return time
