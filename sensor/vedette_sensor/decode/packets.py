"""The decoded packet, and the closed list of reasons why a frame yields none."""

from enum import IntEnum

import numpy as np

PACKET = np.dtype(
    [
        ("time", "i8"),
        ("source_high", "i8"),
        ("source_low", "i8"),
        ("destination_high", "i8"),
        ("destination_low", "i8"),
        ("length", "u4"),  # of the frame, on the wire
        ("payload", "u4"),
        ("sequence", "u4"),
        ("acknowledged", "u4"),
        ("source_port", "u2"),
        ("destination_port", "u2"),
        ("protocol", "u1"),
        ("flags", "u1"),
        ("later_fragment", "?"),
        ("stamp", "u1"),
    ],
    align=True,
)

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
# ICMP has no flags of its own, so the decoder puts the message's role there.
ICMP_REPLY, ICMP_ERROR = 1, 2
# What is known of a packet's timestamp: nothing amiss, that the clock was set just before it, or that it was a stray.
SOUND, STEPPED, MENDED = range(3)


class Skip(IntEnum):
    NOT_IP = 1
    UNSUPPORTED_LINK_TYPE = 2
    CUT_INSIDE_HEADERS = 3
    MALFORMED = 4
    NESTED_TOO_DEEP = 5
    ENCRYPTED_LINK = 6

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ").replace(" ip", " IP")


DECODED = 0
NOT_IP, UNSUPPORTED_LINK_TYPE, CUT_INSIDE_HEADERS, MALFORMED, NESTED_TOO_DEEP, ENCRYPTED_LINK = map(int, Skip)


def skipped_by_reason(outcomes: np.ndarray) -> dict[str, int]:
    return {str(reason): int(outcomes[reason]) for reason in Skip if outcomes[reason]}
