"""Captures from an interface through an AF_PACKET ring (TPACKET_V3), into the decoder that reads files."""

import ctypes
import mmap
import select
import socket
import struct
from collections.abc import Iterator

import numpy as np

from vedette_contracts.errors import VedetteError
from vedette_contracts.records import SECOND
from vedette_runtime.kernels import kernel
from vedette_sensor.decode.frames import FIRST_FRAGMENT, FIRST_FRAGMENTS, decode
from vedette_sensor.decode.octets import little16, little32
from vedette_sensor.decode.packets import DECODED, PACKET

# From <linux/if_packet.h>, <linux/if_arp.h> and <asm-generic/socket.h>
SOL_PACKET, ADD_MEMBERSHIP, RX_RING, STATISTICS, VERSION, IGNORE_OUTGOING = 263, 1, 5, 6, 10, 23
TPACKET_V3, PROMISCUOUS, ALL_PROTOCOLS, ATTACH_FILTER = 2, 1, 3, 26
ETHERNET_DEVICE, LOOPBACK_DEVICE = 1, 772
STATUS, PACKET_COUNT, FIRST_PACKET = 8, 12, 16  # offsets in a block's header
BPF_RETURN = 6

ETHERNET_LINK, RAW_IP_LINK = 1, 101
# Enough for the headers inside a tunnel. The kernel copies no more than this of any packet.
SNAP_LENGTH = 256
BLOCK_SIZE, BLOCKS, FRAME_SIZE = 1 << 17, 192, 2048
BLOCK_MILLISECONDS = 20
SMALLEST_RECORD = 64


class InterfaceGoneError(VedetteError):
    """The interface is missing or down. It may come back."""


@kernel
def walk_block(
    block: np.ndarray, link_type: int, packets: np.ndarray, outcomes: np.ndarray, first_fragments: np.ndarray
) -> int:
    at, count = little32(block, FIRST_PACKET), 0
    for _ in range(little32(block, PACKET_COUNT)):
        packet, link, network = packets[count], little16(block, at + 24), little16(block, at + 26)
        packet.time = little32(block, at + 4) * SECOND + little32(block, at + 8)
        skip = 0 if link_type == ETHERNET_LINK else network - link
        stored, length = little32(block, at + 12) - skip, little32(block, at + 16)
        outcome = decode(block, at + link + skip, stored, length, link_type, packet, first_fragments)
        outcomes[outcome] += 1
        count += outcome == DECODED
        at += little32(block, at)
    return count


def bpf_program(expression: str | None, link_type: int) -> bytes:
    """A filter returns how many bytes to keep, so even no filter needs a program."""
    if not expression:
        return struct.pack("HBBI", BPF_RETURN, 0, 0, SNAP_LENGTH)
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception

    try:
        program = compile_filter(expression, linktype=link_type)
    except ImportError:
        raise VedetteError("a filter needs libpcap: install Debian's libpcap0.8") from None
    except Scapy_Exception as error:
        raise VedetteError(f"the filter is not valid: {error}") from None
    return b"".join(
        struct.pack(
            "HBBI", step.code, step.jt, step.jf, min(step.k, SNAP_LENGTH) if step.code == BPF_RETURN else step.k % 2**32
        )
        for step in program.bf_insns[: program.bf_len]
    )


class Ring:
    def __init__(self, interface: str, expression: str | None) -> None:
        try:
            self._index = socket.if_nametoindex(interface)
        except OSError:
            known = ", ".join(name for _, name in socket.if_nameindex())
            raise InterfaceGoneError(f"there is no interface {interface}; this machine has {known}") from None
        self.interface = interface
        try:
            # With no protocol it receives nothing, so no packet gets in before the filter.
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            self._set_up(expression)
        except PermissionError:
            raise VedetteError(f"capturing on {interface} needs the CAP_NET_RAW capability, or root") from None
        except OSError as error:
            raise InterfaceGoneError(f"cannot capture on {interface}: {error.strerror}") from None
        self._next = 0
        self._packets = np.zeros(BLOCK_SIZE // SMALLEST_RECORD, PACKET)
        self._first_fragments = np.zeros(FIRST_FRAGMENTS, FIRST_FRAGMENT)
        # Load the kernel now, not when the first packets are waiting.
        walk_block(np.zeros(64, np.uint8), 1, self._packets, np.zeros(1, np.int64), self._first_fragments)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def _set_up(self, expression: str | None) -> None:
        line = self._socket
        line.bind((self.interface, 0))
        device = line.getsockname()[3]
        self._link_type = ETHERNET_LINK if device in (ETHERNET_DEVICE, LOOPBACK_DEVICE) else RAW_IP_LINK
        steps = bpf_program(expression, self._link_type)
        program = ctypes.create_string_buffer(steps)
        line.setsockopt(socket.SOL_SOCKET, ATTACH_FILTER, struct.pack("HP", len(steps) // 8, ctypes.addressof(program)))
        if device == LOOPBACK_DEVICE:  # each packet goes out, and comes in again
            line.setsockopt(SOL_PACKET, IGNORE_OUTGOING, 1)
        line.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
        size = BLOCK_SIZE * BLOCKS
        line.setsockopt(
            SOL_PACKET,
            RX_RING,
            struct.pack("7I", BLOCK_SIZE, BLOCKS, FRAME_SIZE, size // FRAME_SIZE, BLOCK_MILLISECONDS, 0, 0),
        )
        self._blocks = np.frombuffer(mmap.mmap(line.fileno(), size), np.uint8).reshape(BLOCKS, BLOCK_SIZE)
        line.setsockopt(SOL_PACKET, ADD_MEMBERSHIP, struct.pack("iHH8x", self._index, PROMISCUOUS, 0))
        line.bind((self.interface, ALL_PROTOCOLS))
        self._check()

    def _check(self) -> None:
        if error := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(error, "it is down")

    @property
    def has_packets(self) -> bool:
        return bool(self._blocks[self._next, STATUS] & 1)

    def read(self, seconds: float, outcomes: np.ndarray) -> Iterator[np.ndarray]:
        """Wait for packets, and yield some of the blocks that are ready."""
        if not self.has_packets:
            self._poll.poll(seconds * 1000)
        for _ in range(BLOCKS // 8):
            if not self.has_packets:
                return
            block = self._blocks[self._next]
            count = walk_block(block, self._link_type, self._packets, outcomes, self._first_fragments)
            block[STATUS : STATUS + 4].view(np.uint32)[0] = 0  # hands it back to the kernel
            self._next = (self._next + 1) % BLOCKS
            yield self._packets[:count]

    def check(self) -> None:
        """The kernel leaves an error on the socket when its interface goes down or is deleted."""
        try:
            self._check()
        except OSError:
            raise InterfaceGoneError(f"the interface {self.interface} went away") from None

    def drops(self) -> int:
        """Packets that found the ring full, since the last call."""
        return struct.unpack("3I", self._socket.getsockopt(SOL_PACKET, STATISTICS, 12))[1]

    def close(self) -> None:
        del self._blocks
        self._socket.close()
