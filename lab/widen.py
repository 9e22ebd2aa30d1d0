"""Makes many training captures from each recording, by seeded effects and benign background."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from lab import effects, scenarios, traces
from lab.network import CLIENTS, SERVERS
from lab.record import RECORDINGS, read_manifest, write_manifest
from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.rows import SECOND

COLUMNS = ["file", "label", "source", "destination", "background", "group", "use", "credit"]
# A recording, its variants and their backgrounds stay in one group, and so on one side of a split.
GROUPS = 10
MOST_PACKETS = 60_000
FEWEST_PACKETS = 10
CONVERSATIONS = (BENIGN, BRUTE_FORCE, WEB_ATTACK, BOT)


@dataclass(frozen=True)
class Original:
    name: str
    path: Path
    label: str
    group: str
    credit: str = ""
    take: scenarios.Take | None = None


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def on_another_network(original: Original, rng: np.random.Generator) -> np.ndarray:
    """The same activity at another pace, with other sizes, over another path."""
    trace, label, take = traces.read(original.path), original.label, original.take
    if rng.random() < 0.8:
        spread = 0.25 if label == BOT else 0.35
        trace = effects.resized(trace, rng.lognormal(0, spread), rng.lognormal(0, spread))
    if take and label != PORT_SCAN and rng.random() < 0.2:
        trace = effects.on_port(trace, take.port, int(rng.integers(900, 20_000)))
    low, high = take.stretch if take else (1, 4)
    if low > 1 or rng.random() < 0.6:
        trace = effects.stretched(trace, log_uniform(rng, low, high))
    trace = effects.slowed(trace, log_uniform(rng, 0.6, 1.6))
    if rng.random() < (0.4 if label == BENIGN else 0.2):
        times = min(round(log_uniform(rng, 2, 60)), MOST_PACKETS // len(trace))
        trace = effects.repeated(trace, max(times, 1), rng)
    return effects.delayed(trace, log_uniform(rng, 0.0003, 0.25), rng) if rng.random() < 0.7 else trace


def as_captured(trace: np.ndarray, label: str, rng: np.random.Generator) -> np.ndarray:
    """The same packets from a worse vantage point."""
    whole, view = trace, rng.random()
    if view < 0.15:
        trace = effects.one_way(trace, forward=True)
    elif view < 0.22 and label == BENIGN:
        trace = effects.one_way(trace, forward=False)
    if rng.random() < 0.12 and label in CONVERSATIONS:
        trace = effects.payload_only(trace)
    if rng.random() < 0.2:
        trace = effects.late_start(trace, rng.uniform(0.05, 0.5))
    if rng.random() < 0.2:
        trace = effects.lossy(trace, log_uniform(rng, 0.002, 0.08), rng)
    return trace if len(trace) >= FEWEST_PACKETS else whole


def with_background(
    trace: np.ndarray, take: scenarios.Take, pool: list[Original], rng: np.random.Generator
) -> np.ndarray:
    """Benign traffic from the same client, to the same server, or between other hosts."""
    parts = [trace]
    for number in range(1, int(rng.integers(1, 4)) + 1):
        other = pool[rng.integers(len(pool))]
        background = on_another_network(other, rng)[: MOST_PACKETS // 3]
        lead = rng.uniform(0, min(np.ptp(background["time"]), 300 * SECOND))
        background["time"] += trace["time"][0] - background["time"][0] - int(lead)
        side = {DDOS: SERVERS, DOS: SERVERS, BOT: CLIENTS}.get(take.label) or (CLIENTS, SERVERS)[rng.integers(2)]
        traces.relocate(background, number, keep=side.address(ipv6=take.ipv6) if rng.random() < 0.8 else None)
        parts.append(background)
    return traces.merged(*parts)


def make_variant(original: Original, number: int, pool: list[Original], output: Path) -> dict[str, str]:
    rng = np.random.default_rng([zlib.crc32(original.name.encode()), number])
    trace = as_captured(on_another_network(original, rng), original.label, rng)
    row = {"label": original.label, "group": original.group, "use": "train", "credit": original.credit}
    if take := original.take:
        if pool and rng.random() < 0.35:
            trace = with_background(trace, take, pool, rng)
        if original.label != BENIGN:
            row |= {"source": CLIENTS.range(take.ipv6), "destination": SERVERS.range(take.ipv6), "background": BENIGN}
    file = f"{original.name.removesuffix('.gz').removesuffix('.pcap')}.{number}.pcap"
    traces.write(trace, output / file)
    return row | {"file": file}


def lab_originals(use: str) -> list[Original]:
    known = scenarios.load()
    rows = [row for row in read_manifest(RECORDINGS) if row["use"] == use]
    takes = [scenarios.take(row["scenario"], known[row["scenario"]], int(row["seed"])) for row in rows]
    return [
        Original(take.file, RECORDINGS / take.file, take.label, f"lab-{number % GROUPS}", take=take)
        for number, take in enumerate(takes)
    ]


def public_originals(path: Path) -> list[Original]:
    """Only benign captures that are marked for training."""
    return [
        Original(f"public/{number}-{entry.path.name}", entry.path, BENIGN, entry.group, entry.credit)
        for number, entry in enumerate(manifest.read(path))
        if entry.use == "train" and entry.label == BENIGN
    ]


def widen(public: Path | None, variants: int, output: Path) -> int:
    originals = lab_originals("train")
    jobs = []
    for original in originals + (public_originals(public) if public else []):
        pool = [other for other in originals if other.label == BENIGN and other.group == original.group]
        count = variants if original.take else variants // 4
        jobs += [delayed(make_variant)(original, number, pool, output) for number in range(count)]
    write_manifest(output, Parallel(n_jobs=-1, prefer="threads")(jobs), COLUMNS)
    return len(jobs)
