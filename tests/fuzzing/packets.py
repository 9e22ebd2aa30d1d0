"""Fuzzers of the decoder, the readers and the meter. They mean most with NUMBA_BOUNDSCHECK=1."""

import gzip
import random
from contextlib import suppress
from functools import cache
from itertools import chain

import numpy as np
from sensor.test_capture import pcapng
from sensor.test_decode import WRAPPERS, random_packet
from support import DEMO, metered, pcap

from fuzzing.damage import damaged
from fuzzing.messages import judged, scorer
from lab import traces
from vedette.outputs.columns import to_arrow
from vedette_contracts import wire
from vedette_contracts.errors import VedetteError
from vedette_contracts.records import SECOND, Batch
from vedette_runtime.kernels import kernel
from vedette_sensor.decode.frames import FIRST_FRAGMENT, FIRST_FRAGMENTS, decode
from vedette_sensor.decode.packets import PACKET
from vedette_sensor.flows.finished import finished_flows
from vedette_sensor.inputs.containers import LATEST_STAMP
from vedette_sensor.inputs.stamps import FAULTS, HOUR, check_stamps
from vedette_sensor.meter import Meter, Sizes

LINK_TYPES = [0, 1, 9, 51, 101, 104, 105, 113, 127, 239, 276]


@kernel
def decode_alone(frame, link_type, packets, first_fragments):
    """With the frame in an array of its own, a read past its end is out of bounds."""
    return decode(frame, 0, len(frame), len(frame), link_type, packets[0], first_fragments)


@cache
def sound_frames():
    rng = random.Random(0)
    made = [(wrapper, random_packet(rng)) for wrapper in WRAPPERS.values() for _ in range(10)]
    return [(link, bytes(wrap() / ip / transport / payload)) for (link, wrap), (ip, transport, payload) in made]


@cache
def demo():
    return traces.read(DEMO)


def check_rows(trace, sizes):
    """Whatever the packets, workers must be able to read the rows, and no packet may be lost."""
    rows, features = metered(trace, Meter(sizes=sizes))
    assert rows["added"][:, 6:8].sum() == len(trace)
    message = wire.encode(Batch(rows, features, 0), {"clock": int(rows["clock"].max())})
    return wire.decode(message.value, dict(message.headers))[0]


def frames(rng, _):
    packets, first_fragments = np.zeros(1, PACKET), np.zeros(FIRST_FRAGMENTS, FIRST_FRAGMENT)
    for link, frame in sound_frames():
        link = link if rng.random() < 0.8 else rng.choice(LINK_TYPES)
        decode_alone(np.frombuffer(damaged(frame, rng, 140), np.uint8).copy(), link, packets, first_fragments)


def captures(rng, folder):
    ethernet = [frame for link, frame in rng.choices(sound_frames(), k=200) if link == 1]
    data = rng.choice([pcap, pcapng])([damaged(frame, rng, 140) for frame in ethernet], order=rng.choice("<>"))
    data = damaged(data * rng.choice([1, 1, 2]), rng, rng.choice([200, 100_000]))
    (folder / "capture").write_bytes(damaged(gzip.compress(data, 1), rng) if rng.random() < 0.2 else data)
    trace = []
    with suppress(VedetteError):
        trace = traces.read(folder / "capture")
    if len(trace):
        check_rows(trace, Sizes(64, 64, 64))


def wild_trace(rng):
    """Real exchanges, with wild times, sizes and sequence numbers."""
    start, numbers = rng.randrange(len(demo()) - 1500), np.random.default_rng(rng.getrandbits(32))
    trace = demo()[start : start + rng.choice([1, 5, 1500])].copy()
    for _ in range(rng.randrange(6)):
        at, jump = rng.randrange(len(trace)), int(rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 9.5) * SECOND)
        jump = jump if rng.random() < 0.8 else rng.randrange(1, 30) * HOUR
        span = slice(at, at + rng.choice([1, 3, 10, 1500]))
        trace["time"][span] = (trace["time"][span] + jump).clip(0, LATEST_STAMP)
    for field in rng.sample(["length", "payload", "sequence", "acknowledged", "flags", "protocol", "source_port"], 2):
        chosen = numbers.random(len(trace)) < rng.choice([0.01, 0.5])
        trace[field][chosen] = numbers.integers(2**32, size=chosen.sum()).astype(PACKET[field])
    check_stamps(trace, 0, len(trace), len(trace), np.zeros(1, FAULTS))
    return trace


def conversations(rng, _):
    """From the meter through to the alerts, and to exported flows."""
    trace, sizes = wild_trace(rng), rng.choice([Sizes(64, 64, 64), Sizes(4096, 1024, 256)])
    judged(scorer().score(check_rows(trace, sizes)))
    meter = Meter(thinning=False, sizes=sizes)
    (flows,) = map(to_arrow, finished_flows(chain(meter.feed(trace), meter.finish()), meter))
    flows.validate(full=True)
    assert len(flows) == meter.flows
