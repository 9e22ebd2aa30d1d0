"""A client and a server that trade requests and replies of chosen sizes and timing.

It stands in for what Debian does not package: beacons, devices, crowds and proprietary logins.
"""

import asyncio
import contextlib
import json
import os
import random
import socket
import ssl
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

from lab.network import CLIENTS, HOSTS, SERVERS

# Each request starts with its own length and the length of the reply that it wants.
HEADER = struct.Struct("!II")
LARGEST = 400_000
LARGEST_DATAGRAM = 1400
Exchange = tuple[int, int]


@dataclass
class Talk:
    seed: str
    port: int
    ipv6: bool
    transport: str = "tcp"  # tcp, tls or udp
    sources: int = 1
    servers: int = 1
    own_ports: bool = False  # each server listens on a random port
    dead: float = 0  # share of servers that do not listen
    workers: int = 1
    connections: int = 100_000  # per worker
    ramp: float = 0  # seconds over which the workers start
    greeting: int = 0  # bytes that the server sends first
    opening: int = 0  # fixed exchanges that begin every connection
    turns: int = 1
    turns_spread: float = 0  # every spread is the sigma of a log-normal factor
    kinds: int = 1  # distinct exchanges, used in rotation
    request: int = 300
    request_vary: int = 0  # up to this many bytes more
    request_spread: float = 0
    reply: int = 300
    reply_vary: int = 0
    reply_spread: float = 0
    odd: float = 0  # share of exchanges with unrelated sizes
    think: float = 0  # the server's delay
    pause: float = 0  # between turns
    rest: float = 0  # between connections
    hold: float = 0  # before closing
    jitter: float = 0  # waits vary by up to this share
    wait_spread: float = 0
    reset: bool = False  # close with RST

    def __post_init__(self) -> None:
        self.rng = rng = random.Random(self.seed)
        self.endpoints = [
            (SERVERS.address(host, self.ipv6), rng.randint(1025, 65000) if self.own_ports else self.port)
            for host in range(self.servers)
        ]
        self.prelude = [(rng.randint(20, 400), rng.randint(20, 600)) for _ in range(self.opening)]
        self.rotation = [(self.request, self.reply)] + [
            (int(self.request * rng.uniform(0.5, 2)), int(self.reply * rng.lognormvariate(0, 0.8)))
            for _ in range(self.kinds - 1)
        ]

    def exchange(self, number: int) -> Exchange:
        rng = self.rng
        request, reply = self.rotation[number % self.kinds]
        if rng.random() < self.odd:
            return int(request * rng.lognormvariate(0.3, 0.7)), int(rng.lognormvariate(7.5, 1.3))
        return (
            int(request * rng.lognormvariate(0, self.request_spread)) + rng.randint(0, self.request_vary),
            int(reply * rng.lognormvariate(0, self.reply_spread)) + rng.randint(0, self.reply_vary),
        )

    async def wait(self, seconds: float) -> None:
        factor = self.rng.uniform(1 - self.jitter, 1 + self.jitter)
        await asyncio.sleep(seconds * factor * self.rng.lognormvariate(0, self.wait_spread))


def message(exchange: Exchange, largest: int) -> bytes:
    request, reply = (min(size, largest) for size in exchange)
    return HEADER.pack(max(request, HEADER.size), reply).ljust(request, b"\0")


async def converse(talk: Talk, exchanges: list[Exchange], tls: ssl.SSLContext | None) -> None:
    loop = asyncio.get_running_loop()
    datagrams = talk.transport == "udp"
    family = socket.AF_INET6 if talk.ipv6 else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM) as line:
        line.setblocking(False)
        line.bind((CLIENTS.address(talk.rng.randrange(min(talk.sources, HOSTS)), talk.ipv6), 0))
        if talk.reset:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        await asyncio.wait_for(loop.sock_connect(line, talk.rng.choice(talk.endpoints)), 3.5)
        if datagrams:
            for number, exchange in enumerate(exchanges):
                await talk.wait(talk.pause * bool(number))
                line.send(message(exchange, LARGEST_DATAGRAM))
                if exchange[1]:
                    await asyncio.wait_for(loop.sock_recv(line, LARGEST_DATAGRAM), 1)
            return
        reader, writer = await asyncio.open_connection(sock=line, ssl=tls, server_hostname=tls and "lab")
        try:
            await reader.readexactly(talk.greeting)
            for number, exchange in enumerate(exchanges):
                await talk.wait(talk.pause * (number > talk.opening))
                writer.write(message(exchange, LARGEST))
                await reader.readexactly(min(exchange[1], LARGEST))
            await talk.wait(talk.hold)
        finally:
            writer.close()
            await writer.wait_closed()


async def call(talk: Talk) -> None:
    tls = None
    if talk.transport == "tls":
        tls = ssl.create_default_context(cafile="cert.pem")
        tls.maximum_version = talk.rng.choice([ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])

    async def work() -> None:
        await asyncio.sleep(talk.rng.uniform(0, talk.ramp))
        done = 0
        for _ in range(talk.connections):
            turns = round(talk.turns * talk.rng.lognormvariate(0, talk.turns_spread)) or min(talk.turns, 1)
            exchanges = [talk.exchange(done + turn) for turn in range(turns)]
            done += turns
            with contextlib.suppress(OSError, EOFError):
                await converse(talk, talk.prelude + exchanges, tls)
            await talk.wait(talk.rest)

    await asyncio.gather(*(work() for _ in range(talk.workers)))


async def serve(talk: Talk) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            writer.write(bytes(talk.greeting))
            while True:
                request, reply = HEADER.unpack(await reader.readexactly(HEADER.size))
                await reader.readexactly(request - HEADER.size)
                await talk.wait(talk.think)
                writer.write(bytes(reply))

    def answer_datagram(line: socket.socket) -> None:
        request, sender = line.recvfrom(LARGEST_DATAGRAM)
        if reply := HEADER.unpack_from(request)[1]:
            line.sendto(bytes(reply), sender)

    tls = None
    if talk.transport == "tls":
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain("cert.pem", "key.pem")
    for host, port in talk.endpoints[round(talk.dead * talk.servers) :]:
        if talk.transport == "udp":
            line = socket.socket(socket.AF_INET6 if talk.ipv6 else socket.AF_INET, socket.SOCK_DGRAM)
            line.bind((host, port))
            asyncio.get_running_loop().add_reader(line, answer_datagram, line)
        else:
            await asyncio.start_server(answer, host, port, ssl=tls, backlog=2048)
    Path("talk.ready").touch()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run({"call": call, "serve": serve}[sys.argv[1]](Talk(**json.loads(os.environ["talk"]))))
