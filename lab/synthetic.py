"""Seeded traffic of one shape, made from numbers and not from recordings. Each yields a second at a time, for ever."""

from collections.abc import Iterator
from ipaddress import ip_address
from itertools import count

import numpy as np

from lab.traces import ENDS, merged
from vedette_contracts.records import IPV4_PREFIX, SECOND, TCP, UDP
from vedette_sensor.decode.packets import ACK, FIN, PACKET, PSH, RST, SYN

START = 1_767_225_600 * SECOND
VICTIM = "10.9.0.80"
MILLISECOND = SECOND // 1000
SEGMENT = 1448

Traffic = Iterator[np.ndarray]
Numbers = np.ndarray | int


def hosts(first: str, offsets: Numbers = 0) -> Numbers:
    return IPV4_PREFIX + int(ip_address(first)) + offsets


def openers(
    second: int, rate: int, source: Numbers, destination: Numbers, port: Numbers, rng: np.random.Generator
) -> np.ndarray:
    """SYNs, spread over one second."""
    packets = np.zeros(rate, PACKET)
    packets["time"] = START + second * SECOND + np.sort(rng.integers(SECOND, size=rate))
    packets["source_low"], packets["source_port"] = source, rng.integers(32768, 61000, rate)
    packets["destination_low"], packets["destination_port"] = destination, port
    packets["protocol"], packets["flags"], packets["length"] = TCP, SYN, 54
    packets["sequence"] = rng.integers(1 << 32, size=rate)
    return packets


def follow(
    packets: np.ndarray, flags: int, payload: Numbers = 0, *, turn: bool = True, after: int = 100_000
) -> np.ndarray:
    """The next packet of each conversation: from the other side if it is a `turn`."""
    made = packets.copy()
    sent = packets["sequence"] + packets["payload"] + (packets["flags"] & (SYN | FIN) != 0)
    made["sequence"] = sent
    if turn:
        for part in ("low", "port"):
            for end, other in zip(ENDS, reversed(ENDS), strict=True):
                made[f"{end}_{part}"] = packets[f"{other}_{part}"]
        made["sequence"], made["acknowledged"] = packets["acknowledged"], sent
    made["time"] += after
    made["flags"], made["payload"], made["length"] = flags, payload, 54 + payload
    return made


def flood(rng: np.random.Generator, rate: int = 100_000) -> Traffic:
    """SYNs to one server, each from another address."""
    for second in count():
        scattered = (second * rate + np.arange(rate)) * 2_654_435_761 % (1 << 31)  # an odd factor repeats none
        yield openers(second, rate, hosts("64.0.0.0", scattered), hosts(VICTIM), 80, rng)


def scan(rng: np.random.Generator, rate: int = 50_000) -> Traffic:
    """One source tries every port of a /16 in random order, and a third of the hosts refuse."""
    for second in count():
        targets = hosts("10.8.0.0", rng.integers(1 << 16, size=rate))
        probes = openers(second, rate, hosts("198.51.100.7"), targets, rng.integers(1, 1 << 16, rate), rng)
        yield merged(probes, follow(probes[probes["destination_low"] % 3 == 0], RST | ACK))


def short_flows(rng: np.random.Generator, rate: int = 2000) -> Traffic:
    """20,000 clients each look a name up, and fetch one object from one of 5,000 servers."""
    for second in count():
        clients = hosts("10.16.0.0", rng.integers(20_000, size=rate))
        servers = hosts("128.0.0.0", rng.zipf(1.2, rate) % 5000 * 104_729)
        questions = openers(second, rate, clients, hosts("10.0.0.53"), 53, rng)
        questions["protocol"], questions["flags"], questions["payload"] = UDP, 0, rng.integers(28, 70, rate)
        steps = [openers(second, rate, clients, servers, 443, rng)]
        request, reply = rng.integers(200, 900, rate), rng.integers(200, SEGMENT, rate)
        for flags, payload in (
            (SYN | ACK, 0),
            (PSH | ACK, request),
            (PSH | ACK, reply),
            (FIN | ACK, 0),
            (FIN | ACK, 0),
            (ACK, 0),
        ):
            steps.append(follow(steps[-1], flags, payload))
        yield merged(questions, follow(questions, 0, rng.integers(60, 300, rate)), *steps)


def bulk(rng: np.random.Generator, transfers: int = 100, rounds: int = 400) -> Traffic:
    """Downloads of full-sized segments, with an ACK for every two: 0.9 Gbit/s in all."""
    clients, servers = (hosts(first, rng.integers(50, size=transfers)) for first in ("10.16.0.0", "203.0.113.0"))
    steps = [openers(-1, transfers, clients, servers, 443, rng)]
    steps[0]["time"] = START + np.arange(transfers) * 20_000
    steps += [accept := follow(steps[0], SYN | ACK), follow(accept, PSH | ACK, 300)]
    while True:
        for _ in range(rounds):
            first = follow(steps[-1], ACK, SEGMENT, after=SECOND // rounds - 110_000)
            steps += [first, second := follow(first, ACK, SEGMENT, turn=False, after=10_000), follow(second, ACK)]
        yield merged(*steps[:-1])
        steps = steps[-1:]
