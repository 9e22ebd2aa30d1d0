"""Feeds damaged frames and files to the sensor: `NUMBA_BOUNDSCHECK=1 python tests/fuzz.py ROUNDS [SEED]`."""

import contextlib
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
from support import metered, pcap
from test_capture import pcapng
from test_decode import WRAPPERS, random_packet

from lab import traces
from vedette_contracts.errors import VedetteError
from vedette_contracts.kernels import kernel
from vedette_sensor.decode import FIRST_FRAGMENT, FIRST_FRAGMENTS, decode
from vedette_sensor.meter import Meter, Sizes
from vedette_sensor.packets import PACKET

LINK_TYPES = [0, 1, 9, 51, 101, 104, 105, 113, 127, 239, 276]


@kernel
def decode_alone(frame, link_type, packets, first_fragments):
    """With the frame in an array of its own, a read past its end is out of bounds."""
    return decode(frame, 0, len(frame), len(frame), link_type, packets[0], first_fragments)


def damaged(data, rng, reach):
    data = bytearray(data)
    for _ in range(rng.randrange(5)):
        data[rng.randrange(min(len(data), reach))] = rng.choice([0, 255, rng.randrange(256)])
    return data[: rng.randrange(1, min(len(data), reach))] if rng.random() < 0.5 else data


def main(rounds, seed=0):
    rng = random.Random(seed)
    made = [(wrapper, random_packet(rng)) for wrapper in WRAPPERS.values() for _ in range(10)]
    frames = [(link, bytes(wrap() / ip / transport / payload)) for (link, wrap), (ip, transport, payload) in made]
    ethernet = [frame for link, frame in frames if link == 1]
    packets, first_fragments = np.zeros(1, PACKET), np.zeros(FIRST_FRAGMENTS, FIRST_FRAGMENT)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            for link, frame in frames:
                link = link if rng.random() < 0.8 else rng.choice(LINK_TYPES)
                decode_alone(np.array(damaged(frame, rng, 140), np.uint8), link, packets, first_fragments)
            chosen = [bytes(damaged(frame, rng, 140)) for frame in rng.choices(ethernet, k=200)]
            path = Path(folder, "fuzz")
            path.write_bytes(damaged(rng.choice([pcap, pcapng])(chosen), rng, rng.choice([200, 100_000])))
            with contextlib.suppress(VedetteError):
                if len(trace := traces.read(path)):
                    _, features = metered(trace, Meter(sizes=Sizes(64, 64, 64)))
                    assert np.isfinite(features).all()
                    assert features.min() >= 0


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
