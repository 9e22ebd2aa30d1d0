"""Finds the faults in a capture's timestamps: stray ones, and the places where its clock was set."""

import numpy as np
from numba import int32, uint64

from vedette_contracts.records import SECOND, TCP
from vedette_runtime.kernels import Record, inlined, kernel
from vedette_sensor.decode.packets import ACK, FIN, MENDED, RST, SOUND, STEPPED, SYN

# A packet is judged with this many on each side of it.
CONTEXT = 64
# Stamps are out of order by less than this on any busy link.
JUMP = SECOND
# No TCP stack waits this long to acknowledge, and few programs that long to go on with an exchange.
LATE_ACK, LATE_WORD = 10 * SECOND, 900 * SECOND
# One capture that is silent for a month between two packets of the same host has had its date set.
NEW_DATE = 30 * 86_400 * SECOND
NEARBY, VOTES = 2 * SECOND, 7
HOUR, IN_FULL_FLOW = 3600 * SECOND, 32

FAULTS = np.dtype([("strays", "i8"), ("zone_changed", "?")], align=True)


@inlined
def middle_time(packets: np.ndarray, start: int, stop: int) -> int:
    """The median, which a few strays do not move."""
    for candidate in range(start, stop):
        earlier = same = 0
        for other in range(start, stop):
            earlier += packets[other].time < packets[candidate].time
            same += packets[other].time == packets[candidate].time
        if earlier <= (stop - start) // 2 < earlier + same:
            return packets[candidate].time
    return 0


@inlined
def goes(packet: Record, source: int, source_port: int, destination: int, destination_port: int) -> bool:
    ports = packet.source_port == source_port and packet.destination_port == destination_port
    return ports and packet.source_low == source and packet.destination_low == destination and packet.protocol == TCP


@inlined
def is_interrupted(packets: np.ndarray, at: int, count: int) -> bool:
    """Whether an exchange that was under way before `at` goes on after it as if no time had passed."""
    before, after = packets[at - 1].time, packets[at].time
    going_on = 0
    if after - before > NEW_DATE:
        for earlier in range(max(at - CONTEXT, 0), at):
            old, new = packets[earlier], packets[at]
            if old.source_low == new.source_low or old.destination_low == new.destination_low:
                return True
    for later in range(at, min(at + CONTEXT, count)):
        new = packets[later]
        if not after <= new.time <= after + NEARBY:
            break
        for earlier in range(later - 1, max(at - CONTEXT, 0) - 1, -1):
            old = packets[earlier]
            answers = goes(old, new.destination_low, new.destination_port, new.source_low, new.source_port)
            if not (answers or goes(old, new.source_low, new.source_port, new.destination_low, new.destination_port)):
                continue
            if (
                earlier < at
                and old.time >= before - NEARBY
                and old.stamp != MENDED
                and new.protocol == TCP
                and new.flags & ACK
            ):
                said = old.payload + (old.flags & (SYN | FIN) != 0)
                if answers and said and int32(new.acknowledged - old.sequence) == said:
                    if not new.payload or after - before > LATE_WORD:
                        return True
                elif after - before > LATE_WORD and not old.flags & (FIN | RST) and not new.flags & SYN:
                    going_on += 1
            break
    return going_on > 1


@inlined
def changes_zone(packets: np.ndarray, at: int, count: int) -> bool:
    """Whether a link in full flow skips whole hours at `at`, as a clock in local time does."""
    gap = packets[at].time - packets[at - 1].time
    if gap < HOUR or gap % HOUR > JUMP or not IN_FULL_FLOW <= at <= count - IN_FULL_FLOW:
        return False
    for other in range(at - IN_FULL_FLOW + 1, at + IN_FULL_FLOW):
        if other != at and abs(packets[other].time - packets[other - 1].time) > JUMP:
            return False
    return True


@kernel
def check_stamps(packets: np.ndarray, start: int, stop: int, count: int, found: np.ndarray) -> None:
    """Mend strays and mark steps from `start` to `stop`, among `count` packets."""
    faults = found[0]
    for at in range(start, stop):
        packet = packets[uint64(at)]
        packet.stamp = SOUND
        if at and abs(packet.time - packets[uint64(at - 1)].time) <= JUMP:
            continue
        previous = packets[max(at - 1, 0)].time
        coming = middle_time(packets, at + 1, min(at + 1 + VOTES, count)) if at + 3 < count else packet.time
        if (not at or coming >= previous - JUMP) and not previous - JUMP <= packet.time <= coming + JUMP:
            packet.time, packet.stamp = previous if at else min(packets[1].time, coming), MENDED
            faults.strays += 1
        elif packet.time < previous or (packet.time > previous + LATE_ACK and is_interrupted(packets, at, count)):
            packet.stamp = STEPPED
        elif at and not faults.zone_changed and changes_zone(packets, at, count):
            # What happens again in the same file is a program that sleeps for an hour.
            packet.stamp, faults.zone_changed = STEPPED, True
