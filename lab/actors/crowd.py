"""Sends a bounded number of crafted packets to the lab's server from the lab's client addresses."""

import argparse
import random
import socket
import time

from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment

from lab.network import CLIENTS, HOSTS, SERVERS


def craft(options: argparse.Namespace, rng: random.Random) -> list[IP]:
    source = CLIENTS.address(rng.randrange(min(options.sources, HOSTS)))
    packet = IP(src=source, dst=SERVERS.address(), id=rng.randrange(1, 65536))
    ports = {
        "sport": options.source_port or rng.randrange(1024, 65536),
        "dport": options.port or rng.randrange(1024, 65536),
    }
    if options.kind == "icmp":
        packet /= ICMP(type=rng.choice([8, 8, 8, 0]), id=ports["sport"])
    elif options.kind == "udp":
        packet /= UDP(**ports)
    else:
        acknowledged = rng.getrandbits(32) if "A" in options.kind else 0
        packet /= TCP(**ports, flags=options.kind, seq=rng.getrandbits(32), ack=acknowledged)
    return list(fragment(packet / bytes(options.size + rng.randint(0, options.vary))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", help="udp, icmp, or TCP flags such as S and SA")
    for name in ("count", "rate", "sources", "seed", "port", "source-port", "size", "vary"):
        parser.add_argument(f"--{name}", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    packets = [bytes(part) for _ in range(options.count) for part in craft(options, rng)]
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as line:
        started = time.monotonic()
        for number, packet in enumerate(packets):
            if (early := started + number / options.rate - time.monotonic()) > 0:
                time.sleep(early)
            line.sendto(packet, (SERVERS.address(), 0))


if __name__ == "__main__":
    main()
