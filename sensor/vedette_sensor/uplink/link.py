"""Watches the broker from a thread: whether it is there, whether our topic is, and which traffic is ours."""

import socket
import threading
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import numpy as np

from vedette_contracts.errors import VedetteError
from vedette_contracts.records import TCP, halves
from vedette_contracts.topics import FLOWS
from vedette_runtime.kafka.broker import Broker, BrokerAwayError

CHECK_SECONDS = 10
RETRY_SECONDS = 1
# Our address, the broker's, and its port.
Route = tuple[tuple[int, int], tuple[int, int], int]


def routes_to(host: str, port: int) -> set[Route]:
    routes = set()
    with suppress(OSError, UnicodeError):
        for family, _, _, _, target in socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM):
            # Connecting a datagram socket sends nothing. It only makes the kernel choose our address.
            with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect(target)
                routes.add((halves(ip_address(probe.getsockname()[0])), halves(ip_address(target[0])), port))
    return routes


class Uplink:
    def __init__(self, broker: Broker) -> None:
        self.ready = threading.Event()
        # Set if the broker turns us away before it has ever let us in.
        self.refusal: VedetteError | None = None
        self._broker = broker
        self._routes: set[Route] = set()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        broker = self._broker
        while True:
            for address in (urlsplit(f"//{address}") for address in broker.settings.broker_addresses):
                with suppress(ValueError):
                    self._routes = self._routes | routes_to(address.hostname or "", address.port or 0)
            try:
                for node in broker.metadata(FLOWS if self.ready.is_set() else None).brokers.values():
                    self._routes = self._routes | routes_to(node.host, node.port)
                broker.ensure_topics(FLOWS)
            except VedetteError as error:
                if not isinstance(error, BrokerAwayError) and not self.ready.is_set():
                    self.refusal = error
                    return
                broker.away(error)
                time.sleep(RETRY_SECONDS)
            else:
                broker.back()
                self.ready.set()
                time.sleep(CHECK_SECONDS)

    def leave_out_own(self, packets: np.ndarray) -> np.ndarray:
        """Only this machine's own connections: an attack on the broker from elsewhere must still show."""
        for ours, theirs, port in self._routes:
            for near, far in (("source", "destination"), ("destination", "source")):
                own = packets[f"{far}_port"] == port
                if own.any():
                    own &= packets["protocol"] == TCP
                    for end, (high, low) in ((near, ours), (far, theirs)):
                        own &= (packets[f"{end}_high"] == high) & (packets[f"{end}_low"] == low)
                    packets = packets[~own]
        return packets
