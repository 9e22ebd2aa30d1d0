"""Builds small captures, and runs the stages and the command on them."""

import os
import struct
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_contracts.records import SECOND, TCP, UDP, Added, address, halves
from vedette_sensor.decode.packets import PACKET
from vedette_sensor.meter import Meter

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "examples/demo.pcap.gz"
RECORDINGS = ROOT / "lab/recordings"
EPOCH = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"
FLAGS = {"F": 1, "S": 2, "R": 4, "P": 8, "A": 16}
HOSTILE = '"><img src=x onerror=alert(1)>{{7*7}}'
ONLY_NET_RAW = ("setpriv", "--bounding-set", "-all,+net_raw", "--inh-caps", "-all")
NO_CAPABILITIES = ("setpriv", "--bounding-set", "-all", "--inh-caps", "-all")


def vedette(*arguments, stdin=None, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "vedette", *map(str, arguments)],
        input=stdin or b"",
        capture_output=True,
        env=os.environ | variables,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    done.stderr = "".join(line for line in done.stderr.splitlines(True) if "compiling" not in line)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def sticks_out(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def pcap(frames, link_type=1, order="<"):
    records = [struct.pack(order + "IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type)]
    for number, frame in enumerate(map(bytes, frames)):
        records += [struct.pack(order + "4I", EPOCH, number, len(frame), len(frame)), frame]
    return b"".join(records)


def packet(seconds, source, destination, protocol=UDP, flags="", payload=0, sequence=0, acknowledged=0):
    """The ends are (address, port)."""
    made = np.zeros((), PACKET)
    made["time"] = EPOCH * SECOND + round(seconds * SECOND)
    for end, (host, port) in (("source", source), ("destination", destination)):
        made[f"{end}_high"], made[f"{end}_low"] = halves(ip_address(host))
        made[f"{end}_port"] = port
    made["protocol"], made["flags"] = protocol, sum(FLAGS[flag] for flag in flags)
    made["payload"], made["length"] = payload, 54 + payload
    made["sequence"], made["acknowledged"] = sequence % 2**32, acknowledged % 2**32
    return made


class Connection:
    """Writes a TCP conversation, keeping its sequence numbers right."""

    def __init__(self, client_port=40000, server_port=80, client=CLIENT, server=SERVER, first_sequence=1000):
        self.ends = [(client, client_port), (server, server_port)]
        self.next = [first_sequence, 5000]
        self.packets = []

    def send(self, side, seconds, flags="A", payload=0):
        acknowledged = self.next[1 - side] if "A" in flags else 0
        ends = self.ends[side], self.ends[1 - side]
        self.packets.append(packet(seconds, *ends, TCP, flags, payload, self.next[side], acknowledged))
        self.next[side] += payload + ("S" in flags or "F" in flags)
        return self

    def open(self, seconds):
        return self.send(0, seconds, "S").send(1, seconds + 0.001, "SA").send(0, seconds + 0.002)

    def exchange(self, seconds, request, reply):
        return self.send(0, seconds, "PA", request).send(1, seconds + 0.001, "PA", reply).send(0, seconds + 0.002)

    def close(self, seconds):
        return self.send(0, seconds, "FA").send(1, seconds + 0.001, "FA").send(0, seconds + 0.002)


def trace(*parts):
    packets = [one for part in parts for one in (part.packets if isinstance(part, Connection) else part)]
    return np.array(sorted(packets, key=lambda one: one["time"]), PACKET)


def metered(packets, meter=None, step=None):
    """All rows and their features, feeding `step` packets at a time."""
    meter, step = meter or Meter(), step or len(packets)

    def batches():
        for start in range(0, len(packets), step):
            yield from meter.feed(packets[start : start + step])
        yield from meter.finish()

    rows, features = zip(*((batch.rows.copy(), batch.features.copy()) for batch in batches()), strict=True)
    return np.concatenate(rows), np.concatenate(features)


def reports(packets, meter=None):
    """Each row as a dictionary."""
    return [
        {name: float(values[column]) for name, column in COLUMN.items()}
        | {
            "at": (int(row["clock"]) - EPOCH * SECOND) / SECOND,
            "flow": int(row["flow"]),
            "client": (str(address(int(row["client_high"]), int(row["client_low"]))), int(row["client_port"])),
            "added": Added(*row["added"].tolist()),
        }
        for row, values in zip(*metered(packets, meter), strict=True)
    ]


def flows(packets):
    """The last row of each flow."""
    return [row for _, row in sorted({row["flow"]: row for row in reports(packets, Meter(thinning=False))}.items())]


def picked(row, expected):
    return {name: row[name] for name in expected}


def poller(number, visits=40):
    """An agent that asks its vendor for work every half minute. By its headers it is a beacon."""
    rng, calls = np.random.default_rng(number), []
    for visit in range(visits):
        start = visit * 30 + rng.uniform(0, 1)
        call = Connection(40000 + visit, 8443, f"10.7.0.{number}", f"203.0.113.{number}").open(start)
        calls.append(call.exchange(start + 0.02, 610 + rng.integers(4), 344).close(start + 0.05))
    return trace(*calls)
