"""Makes many training captures from each recording, by seeded effects and benign background."""

import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from lab import containers, effects, scenarios, traces
from lab.network import CLIENTS, SERVERS
from lab.record import RECORDINGS, read_manifest, write_manifest
from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.records import SECOND

COLUMNS = ["file", "label", "source", "destination", "background", "group", "split", "use", "credit"]
# A recording, its variants and their backgrounds stay in one group, and so on one side of a split.
GROUPS = 10
# No model trains on these tools. The members' weights are fitted on them, among others.
UNSEEN_TOOLS = "unseen-tools"
UNSEEN = ("hping-scan", "wrk-flood", "medusa-ssh", "ncrack-ftp", "wapiti", "beacon-curl", "backup")
ON_THE_INTERNET = ("peer-to-peer", "peer-search", "resolver", "browsing")
RARE = 20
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
    recording: scenarios.Recording | None = None
    rare: bool = False  # too few of its kind to spare any from training


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def on_another_network(original: Original, rng: np.random.Generator) -> np.ndarray:
    """The same activity at another pace, with other sizes, over another path."""
    trace, label, recording = traces.read(original.path), original.label, original.recording
    if rng.random() < 0.8:
        spread = 0.25 if label == BOT else 0.35
        trace = effects.resized(trace, rng.lognormal(0, spread), rng.lognormal(0, spread))
    if recording and label != PORT_SCAN and rng.random() < 0.25:
        trace = effects.on_port(trace, recording.port, int(rng.integers(900, 20_000)))
    if recording and label in (DOS, WEB_ATTACK, BRUTE_FORCE) and rng.random() < 0.15:
        trace = effects.sprayed(
            trace, log_uniform(rng, 0.03, 0.3), round(log_uniform(rng, 3, 400 if label == DOS else 15)), rng
        )
    if recording and rng.random() < (
        1 if recording.scenario in ON_THE_INTERNET else 0.05 if label == PORT_SCAN else 0.5
    ):
        trace = effects.scattered(trace, SERVERS.range(recording.ipv6), int(rng.integers(5, 120)))
    low, high = recording.stretch if recording else (1, 4)
    if low > 1 or rng.random() < 0.6:
        trace = effects.stretched(trace, log_uniform(rng, low, high))
    trace = effects.slowed(trace, log_uniform(rng, 0.6, 1.6))
    if label in (DOS, DDOS) and rng.random() < 0.6:
        trace = effects.without_resets(trace)
    # A short public capture, played over and over, would be a beacon or a flood.
    endless = recording.endless if recording else np.ptp(trace["time"]) > 60 * SECOND
    if endless and rng.random() < (0.4 if label == BENIGN else 0.2):
        times = min(round(log_uniform(rng, 2, 60 if recording else 4)), MOST_PACKETS // len(trace))
        trace = effects.repeated(trace, max(times, 1), rng)
    if rng.random() < 0.3:
        return trace
    round_trip = log_uniform(rng, 0.0003, 0.25)
    if recording and label in CONVERSATIONS:
        trace = effects.in_turn(trace, round_trip)
    return effects.delayed(trace, round_trip, rng)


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
    trace: np.ndarray, recording: scenarios.Recording, pool: list[Original], rng: np.random.Generator
) -> np.ndarray:
    """Benign traffic from the same client, to the same server, or between other hosts."""
    parts = [trace]
    for number in range(1, int(rng.integers(1, 4)) + 1):
        other = pool[rng.integers(len(pool))]
        background = on_another_network(other, rng)[: MOST_PACKETS // 3]
        lead = rng.uniform(0, min(np.ptp(background["time"]), 300 * SECOND))
        background["time"] += trace["time"][0] - background["time"][0] - int(lead)
        side = {DDOS: SERVERS, DOS: SERVERS, BOT: CLIENTS}.get(recording.label) or (CLIENTS, SERVERS)[rng.integers(2)]
        traces.relocate(background, number, keep=side.address(ipv6=recording.ipv6) if rng.random() < 0.8 else None)
        parts.append(background)
    return traces.merged(*parts)


def with_another_phase(trace: np.ndarray, tools: list[Original], rng: np.random.Generator) -> np.ndarray:
    """A scanner runs several kinds of test against one service, overlapping."""
    other = on_another_network(tools[rng.integers(len(tools))], rng)
    if traces.is_ipv4(other)[0] != traces.is_ipv4(trace)[0]:
        return trace
    other = effects.on_port(other, other["destination_port"][0], trace["destination_port"][0])
    other = effects.slowed(other, np.clip(np.ptp(trace["time"]) / max(np.ptp(other["time"]), 1), 0.3, 10))
    other["time"] += trace["time"][0] - other["time"][0] + int(rng.uniform(0, 0.5) * np.ptp(trace["time"]))
    return traces.merged(trace, other)


def make_variant(original: Original, number: int, kin: list[Original], output: Path) -> dict[str, str]:
    rng = np.random.default_rng([zlib.crc32(original.name.encode()), number])
    trace = on_another_network(original, rng)
    if original.label == WEB_ATTACK and rng.random() < 0.3:
        trace = with_another_phase(trace, [other for other in kin if other.label == WEB_ATTACK], rng)
    trace = as_captured(trace, original.label, rng)
    pool = [other for other in kin if other.label == BENIGN]
    row = {"label": original.label, "group": original.group, "use": "train", "credit": original.credit}
    row["split"] = "validation" if original.group == UNSEEN_TOOLS else "train" if original.rare else ""
    if recording := original.recording:
        if pool and rng.random() < 0.35:
            trace = with_background(trace, recording, pool, rng)
        if original.label != BENIGN:
            row |= {
                "source": CLIENTS.range(recording.ipv6),
                "destination": SERVERS.range(recording.ipv6),
                "background": BENIGN,
            }
    file = f"{original.name.removesuffix('.gz').removesuffix('.pcap')}.{number}.pcap"
    containers.write(trace, output / file)
    return row | {"file": file}


def lab_originals(use: str) -> list[Original]:
    known = scenarios.load()
    rows = [row for row in read_manifest(RECORDINGS) if row["use"] == use]
    recordings = [scenarios.recording(row["scenario"], known[row["scenario"]], int(row["seed"])) for row in rows]
    return [
        Original(
            recording.file,
            RECORDINGS / recording.file,
            recording.label,
            UNSEEN_TOOLS if recording.scenario in UNSEEN else f"lab-{number % GROUPS}",
            recording=recording,
        )
        for number, recording in enumerate(recordings)
    ]


def public_originals(path: Path) -> list[Original]:
    """Only benign captures that are marked for training."""
    entries = [entry for entry in manifest.read(path) if entry.use == "train" and entry.label == BENIGN]
    published = Counter(entry.credit for entry in entries)
    return [
        Original(
            f"public/{number}-{one.path.name}",
            one.path,
            BENIGN,
            one.group,
            one.credit,
            rare=published[one.credit] < RARE,
        )
        for number, one in enumerate(entries)
    ]


def augment(public: Path | None, variants: int, output: Path) -> int:
    originals = lab_originals("train")
    jobs = []
    for original in originals + (public_originals(public) if public else []):
        kin = [other for other in originals if other.group == original.group]
        count = variants if original.recording or original.rare else variants // 4
        jobs += [delayed(make_variant)(original, number, kin, output) for number in range(count)]
    write_manifest(output, Parallel(n_jobs=-1, prefer="threads")(jobs), COLUMNS)
    return len(jobs)
