"""One flow's state, and what each packet does to it.

TCP is followed by sequence and acknowledgement numbers, not by adding up packets. Sizes and turns
then come out the same through loss, duplicates, offload, and when only one direction is seen.
"""

import numpy as np
from numba import int32, int64

from vedette_contracts.records import SECOND, TCP
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.decode.packets import ACK, FIN, RST, SYN
from vedette_sensor.features.rhythm import DOWNLOAD, UPLOAD, Events, tell

CLIENT, SERVER, NOBODY = 0, 1, -1
STALL = SECOND
# A longer jump in a stream is a forged or foreign segment, not data that we missed.
LONGEST_JUMP = 1 << 24

# Fields with two values hold the client's and the server's.
FLOW = np.dtype(
    [
        ("high", "i8", 2),
        ("low", "i8", 2),
        ("port", "u2", 2),
        ("protocol", "u1"),
        ("speaker", "i1"),
        ("flags", "u1", 2),
        ("first", "i8"),
        ("last", "i8"),
        ("new_packets", "u4", 2),  # since the last row
        ("new_bytes", "i8", 2),
        ("payload", "i8", 2),
        ("stream", "u4", 2),  # the next sequence number
        ("synced", "u1", 2),
        ("answered", "?"),
        ("solicited", "?"),
        ("server_first", "?"),
        ("continued", "?"),
        ("fragmented", "?"),
        ("run_told", "?"),
        ("sizes_told", "?"),
        ("counted_open", "?"),
        ("reported", "?"),
        ("run", "i8"),  # bytes in the speaker's current turn
        ("run_start", "i8"),
        ("run_last", "i8"),
        ("requests", "u4"),
        ("stalled", "u4"),
        ("first_turn", "u4", 2),
        ("packets", "u4", 2),
        ("service", "i8"),
        ("opened", "i8"),  # the tick at which the windows counted it as open
        ("offset", "i8"),  # the sensor's clock minus the capture's time
    ],
    align=True,
)


@inlined
def stamp_of(time: int, flow: Record) -> int:
    return max(time - flow.offset, 0)


@inlined
def is_opening(packet: Record) -> bool:
    return packet.protocol == TCP and packet.flags & (SYN | ACK) == SYN and not packet.later_fragment


@inlined
def tcp_flags(flow: Record) -> int:
    return int64(flow.flags[CLIENT] | flow.flags[SERVER]) if flow.protocol == TCP else 0


@inlined
def finished(flow: Record) -> bool:
    return flow.protocol == TCP and (tcp_flags(flow) & RST | flow.flags[CLIENT] & flow.flags[SERVER] & FIN) != 0


@inlined
def closed(flow: Record) -> bool:
    """Looser than `finished`, because the other side's FIN may be on a path that we do not see."""
    return tcp_flags(flow) & (FIN | RST) != 0


@inlined
def established(flow: Record) -> bool:
    """A half-open connection is not, and neither is a lone segment that nothing else bears out."""
    borne_out = flow.flags[SERVER] != 0 or flow.flags[CLIENT] & SYN != 0 or flow.payload[SERVER] > 0
    return flow.protocol == TCP and flow.answered and flow.flags[CLIENT] & ACK != 0 and borne_out


@inlined
def refused(flow: Record) -> bool:
    return flow.protocol == TCP and flow.flags[SERVER] & RST != 0 and not flow.answered


@inlined
def tell_run(flow: Record, events: Events) -> None:
    """Unanswered flows tell nothing, so that a flood cannot evict the rhythm of a service."""
    if flow.run and not flow.run_told and flow.answered and flow.solicited:
        tell(events, flow.service, flow.speaker, flow.run, flow.run_start)
        flow.run_told = True


@inlined
def settle(flow: Record, events: Events) -> None:
    """Before a row: tell what no later packet may come to finish."""
    if flow.speaker == CLIENT or flow.protocol != TCP or closed(flow):
        tell_run(flow, events)
    if closed(flow) and flow.requests and flow.answered and not flow.sizes_told and not flow.continued:
        tell(events, flow.service, UPLOAD, flow.payload[CLIENT], flow.last)
        tell(events, flow.service, DOWNLOAD, flow.payload[SERVER], flow.last)
        flow.sizes_told = True


@inlined
def speak(flow: Record, side: int, size: int, time: int, events: Events) -> None:
    stalled = side == CLIENT and flow.speaker == CLIENT and time - flow.run_last >= STALL
    if side != flow.speaker or stalled:
        tell_run(flow, events)
        flow.server_first |= flow.speaker == NOBODY and side == SERVER
        flow.requests += side == CLIENT
        flow.stalled += stalled
        flow.speaker, flow.run, flow.run_start, flow.run_told = side, 0, time, False
    if flow.payload[side] <= flow.run:
        flow.first_turn[side] = min(flow.payload[side] + size, 0xFFFFFFFF)
    flow.run += size
    flow.run_last = time
    flow.payload[side] += size


@inlined
def advance(flow: Record, side: int, start: int, size: int) -> int:
    """Move a side's stream to the end of a segment, and return how many bytes that is."""
    ahead = int64(int32(start + size - flow.stream[side]))
    if not flow.synced[side] or abs(ahead) > LONGEST_JUMP:
        ahead = size
    elif ahead <= 0 or (ahead == 1 and size == 0):  # old data, or the number that a FIN takes
        return 0
    flow.stream[side], flow.synced[side] = start + size, True
    return ahead


@inlined
def follow_tcp(flow: Record, packet: Record, side: int, time: int, events: Events) -> None:
    flags, other = packet.flags, 1 - side
    if flags & RST:
        return
    if side == SERVER or (flags & ACK and (packet.payload or flow.flags[CLIENT] & SYN)):
        flow.answered = True
    if flags & SYN:
        flow.stream[side], flow.synced[side] = packet.sequence + 1, True
    unseen = advance(flow, other, packet.acknowledged, 0) if flags & ACK else 0
    if unseen:
        flow.answered = flow.solicited = True
        speak(flow, other, unseen, time, events)
    size = advance(flow, side, packet.sequence + (flags & SYN != 0), packet.payload)
    if size:
        speak(flow, side, size, time, events)


@inlined
def count_packet(flow: Record, packet: Record, side: int, time: int, events: Events) -> None:
    flow.last = max(flow.last, time)
    flow.new_packets[side] += 1
    flow.new_bytes[side] += packet.length
    # A host that resets an answer to a question it never asked has not asked it by that.
    rebuff = packet.protocol == TCP and packet.flags & RST != 0 and flow.flags[SERVER] != 0
    flow.solicited |= side == CLIENT and not rebuff
    if packet.later_fragment:
        flow.fragmented = True
    else:
        flow.flags[side] |= packet.flags
    if packet.protocol != TCP:
        flow.answered |= side == SERVER
        if packet.payload:
            speak(flow, side, packet.payload, time, events)
    elif not packet.later_fragment:
        follow_tcp(flow, packet, side, time, events)
