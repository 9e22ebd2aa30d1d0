"""The lab's two namespaces with a bridge between them, so that a sensor outside can watch the cable.

The bridge and its ports have no addresses, so no traffic reaches or leaves the host.
"""

import secrets
import subprocess
from dataclasses import replace

from lab import network
from lab.network import CABLE, CLIENTS, SERVERS


class Tap:
    def __init__(self) -> None:
        self._name = f"vdt{secrets.token_hex(3)}"
        self.clients, self.servers = (replace(side, name=f"{self._name}{side.name[0]}") for side in (CLIENTS, SERVERS))
        self.interface = self.clients.name
        try:
            network.run(f"ip link add name {self._name} type bridge mcast_snooping 0")
            self._bring_up(self._name)
            for side in (self.clients, self.servers):
                network.run(f"ip netns add {side.name}")
            self.plug()
        except BaseException:
            self.close()
            raise

    def _bring_up(self, link: str) -> None:
        network.run(
            f"sysctl -q net.ipv6.conf.{link}.disable_ipv6=1 net.ipv4.conf.{link}.arp_ignore=8; ip link set {link} up"
        )

    def plug(self) -> None:
        for side, other in ((self.clients, self.servers), (self.servers, self.clients)):
            network.run(
                f"ip link add name {side.name} master {self._name} type veth peer name {CABLE} netns {side.name}"
            )
            self._bring_up(side.name)
            network.configure(side, other)

    def unplug(self) -> None:
        for side in (self.clients, self.servers):
            network.run(f"ip link delete {side.name}")
            for family in ("-4", "-6"):
                network.run(f"ip -n {side.name} {family} route flush table local")

    def send(self, *command: object) -> None:
        """Run a client to its end."""
        subprocess.run(self.clients.command(*map(str, command)), check=True, capture_output=True, timeout=120)

    def scan(self, ports: int = 300, source: int = 0, destination: int = 0) -> None:
        addresses = "-S", CLIENTS.address(source), "-e", CABLE, SERVERS.address(destination)
        self.send("nmap", "-n", "-Pn", "--send-ip", "--max-retries", 0, "-p", f"1-{ports}", *addresses)

    def close(self) -> None:
        for side in (self.clients, self.servers):
            subprocess.run(["ip", "netns", "delete", side.name], capture_output=True, check=False)
        subprocess.run(["ip", "link", "delete", self._name], capture_output=True, check=False)
