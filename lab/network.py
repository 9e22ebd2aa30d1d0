"""Two namespaces on one cable. Each owns a whole range, and neither has a route to anything else."""

import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Side:
    name: str
    prefix4: str
    prefix6: str

    def address(self, host: int = 0, ipv6: bool = False) -> str:
        if ipv6:
            return f"{self.prefix6}{host + 1:x}"
        return f"{self.prefix4}{host // 250}.{host % 250 + 1}"

    def range(self, ipv6: bool) -> str:
        return f"{self.prefix6}/64" if ipv6 else f"{self.prefix4}0.0/16"

    def command(self, *words: str) -> list[str]:
        return ["ip", "netns", "exec", self.name, *words]


CLIENTS = Side("clients", "10.20.", "fd00:20::")
SERVERS = Side("servers", "10.30.", "fd00:30::")
HOSTS = 60_000
CABLE = "cable"


def run(script: str) -> str:
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def configure(side: Side, other: Side) -> None:
    inside, ip = " ".join(side.command()), f"ip -n {side.name}"
    run(f"""
        {inside} sysctl -q net.ipv6.ip_nonlocal_bind=1 net.ipv4.tcp_timestamps=0
        {inside} sysctl -q net.ipv6.conf.{CABLE}.accept_dad=0
        {inside} ethtool -K {CABLE} tso off gso off tx off
        {ip} link set lo up
        {ip} link set {CABLE} up
        {ip} address add {side.address()}/32 dev {CABLE}
        {ip} address add {side.address(ipv6=True)}/128 dev {CABLE}
        {ip} route add local {side.range(False)} dev lo
        {ip} route add local {side.range(True)} dev lo
        {ip} route add {other.address()} dev {CABLE}
        {ip} route add {other.address(ipv6=True)} dev {CABLE}
        {ip} route add {other.range(False)} via {other.address()}
        {ip} route add {other.range(True)} via {other.address(ipv6=True)}
    """)


def guard(side: Side, firewall: str) -> None:
    rules = f"table inet lab {{ chain input {{ type filter hook input priority 0\n{firewall}\n}}\n}}"
    subprocess.run(side.command("nft", "-f", "-"), input=rules, text=True, check=True)


def build(megabits: float, firewall: str) -> None:
    """Call this inside a private mount and network namespace, so that nothing outlives it."""
    run(f"""
        ip netns add {CLIENTS.name}
        ip netns add {SERVERS.name}
        ip link add name {CABLE} netns {CLIENTS.name} type veth peer name {CABLE} netns {SERVERS.name}
    """)
    for side, other in ((CLIENTS, SERVERS), (SERVERS, CLIENTS)):
        configure(side, other)
        run(f"tc -n {side.name} qdisc add dev {CABLE} root tbf rate {megabits}mbit burst 32k latency 200ms")
    guard(SERVERS, firewall)
