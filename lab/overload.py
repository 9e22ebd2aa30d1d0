"""A flood from ever new sources, with slow scans and password guessing under it."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from lab import effects, synthetic, traces
from lab.network import CLIENTS, SERVERS
from lab.record import RECORDINGS
from lab.synthetic import START, VICTIM
from vedette_contracts.classes import BRUTE_FORCE, DDOS, PORT_SCAN
from vedette_contracts.records import SECOND
from vedette_sensor.decode.packets import ACK, RST, SYN

SECONDS, BYSTANDER = 100, "10.9.0.22"
# The class, source and destination of all that happens.
ATTACKS = {
    (DDOS, None, VICTIM),
    (PORT_SCAN, "10.1.0.1", VICTIM),
    (PORT_SCAN, "10.1.0.2", BYSTANDER),
    (BRUTE_FORCE, "10.1.0.3", VICTIM),
    (BRUTE_FORCE, "10.1.0.4", BYSTANDER),
}


def slow_scan(source: str, destination: str, rng: np.random.Generator) -> np.ndarray:
    """A port every three seconds, starting after the flood has filled the tables."""
    ends = synthetic.hosts(source), synthetic.hosts(destination)
    probes = traces.merged(*(synthetic.openers(at, 1, *ends, 1000 + 7 * at, rng) for at in range(10, SECONDS, 3)))
    return traces.merged(probes, synthetic.follow(probes, RST | ACK))


def guessing(source: str, destination: str) -> np.ndarray:
    trace = effects.stretched(traces.read(RECORDINGS / "brute-force/ssh-loop-0.pcap.gz"), 8)
    trace["time"] += START + 10 * SECOND - trace["time"][0]
    traces.rename(trace, CLIENTS.address(0), source)
    traces.rename(trace, SERVERS.address(0), destination)
    return trace


def traffic(sources: int, seed: int = 0, *, answered: bool = False) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    quiet = traces.merged(
        *(
            slow_scan(source, target, rng)
            for attack, source, target in sorted(ATTACKS, key=str)
            if source and attack == PORT_SCAN
        ),
        *(
            guessing(source, target)
            for attack, source, target in sorted(ATTACKS, key=str)
            if source and attack == BRUTE_FORCE
        ),
    )
    for second, flood in enumerate(islice(synthetic.flood(rng, sources // SECONDS), SECONDS)):
        answers = [synthetic.follow(flood, SYN | ACK)] if answered else []
        yield traces.merged(flood, *answers, quiet[(quiet["time"] - START) // SECOND == second])
