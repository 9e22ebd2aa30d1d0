"""A seeded day at a site of 200 hosts, from benign recordings that no model trained on; and the same with attacks."""

import argparse
from collections import Counter
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

import numpy as np

import vedette
from benchmarks.measure import verdict
from benchmarks.mixed_capture import HOUR, START
from benchmarks.side_by_side import PUBLIC
from lab import containers, effects, traces
from lab.augment import Original, lab_originals, on_another_network
from lab.network import CLIENTS, SERVERS
from vedette.evaluation import Evaluation, judge
from vedette_contracts import manifest
from vedette_contracts.classes import BENIGN, BOT
from vedette_contracts.incident import moment
from vedette_contracts.manifest import Entry
from vedette_contracts.records import SECOND, address

HOSTS, SERVER_HOSTS, SESSIONS_PER_HOST = 200, 30, 12
DAY = 24 * HOUR
MOST_INCIDENTS, LEAST_KEPT = 2, 0.95


def host(number: int, ipv6: bool = False) -> str:
    """The first are servers, and the rest workstations."""
    return f"fd00:50::{number + 1:x}" if ipv6 else f"10.50.0.{number + 1}"


def starting(trace: np.ndarray, time: int) -> np.ndarray:
    trace = effects.slowed(trace, 1)
    trace["time"] += time - trace["time"][0]
    return trace[trace["time"] < START + DAY]


def lab_session(original: Original, client: int, server: int, rng: np.random.Generator) -> np.ndarray:
    assert original.recording
    trace, ipv6 = on_another_network(original, rng), original.recording.ipv6
    traces.rename(trace, CLIENTS.address(0, ipv6), host(client, ipv6))
    traces.rename(trace, SERVERS.address(0, ipv6), host(server, ipv6))
    return trace


def public_session(trace: np.ndarray, client: int) -> np.ndarray:
    """The host that begins most conversations becomes ours. Its servers stay, shared with other hosts."""
    trace = trace.copy()
    openers = trace[np.unique(traces.streams(trace)[0], return_index=True)[1]]
    ((busiest, _),) = Counter(openers[["source_high", "source_low"]].tolist()).most_common(1)
    traces.rename(trace, str(address(*busiest)), host(client, address(*busiest).version == 6))
    return trace


def ordinary_day(entries: list[Entry], rng: np.random.Generator) -> list[np.ndarray]:
    """Half of the sessions come from the lab, and half from public captures."""
    ours = [one for one in lab_originals("evaluate") if one.label == BENIGN]
    public = [traces.read(entry.path) for entry in entries if entry.label == BENIGN and entry.use == "evaluate"]
    sessions = []
    for client in np.repeat(range(HOSTS), SESSIONS_PER_HOST):
        if rng.random() < 0.5:
            server = (client + rng.integers(1, SERVER_HOSTS)) % SERVER_HOSTS
            trace = lab_session(ours[rng.integers(len(ours))], client, server, rng)
        else:
            trace = public_session(public[rng.integers(len(public))], client)
        sessions.append(starting(trace, START + int(rng.integers(DAY))))
    return sessions


def planted(entry: Entry, number: int, rng: np.random.Generator) -> tuple[Entry, list[np.ndarray]]:
    """The attack with one of our hosts as its victim, and ordinary traffic of that host all the while."""
    trace = starting(traces.read(entry.path), START + int(rng.integers(DAY - 5 * HOUR)))
    infected = entry.label == BOT
    victim = SERVER_HOSTS + number if infected else number % SERVER_HOSTS
    ends = {"sources": entry.sources, "destinations": entry.destinations}
    renamed = {
        network: ip_network(f"10.51.{number}.{place}")
        for place, network in enumerate((*entry.sources, *entry.destinations), 1)
    }
    renamed |= dict.fromkeys(ends["sources" if infected else "destinations"][:1], ip_network(host(victim)))
    for old, new in renamed.items():
        traces.rename(trace, str(old[0]), str(new[0]))
    first, last = int(trace["time"][0]), int(trace["time"][-1])
    moved = replace(
        entry,
        start=moment(first),
        end=moment(last),
        sources=tuple(map(renamed.__getitem__, entry.sources)),
        destinations=tuple(map(renamed.__getitem__, entry.destinations)),
    )

    kinds = ("browsing",) if infected else ("busy-web-server", "reverse-proxy", "database-sessions")
    pool = [one for one in lab_originals("evaluate") if one.recording and one.recording.scenario in kinds]
    parts, time = [trace], first - 5 * SECOND
    while time < last and len(parts) < 40:
        other = int(rng.integers(SERVER_HOSTS, HOSTS))
        session = lab_session(pool[rng.integers(len(pool))], *((victim, other) if infected else (other, victim)), rng)
        parts.append(starting(session, time))
        time = max(int(parts[-1]["time"][-1]), time + (last - first) // 40)
    return moved, parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, default=PUBLIC)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    entries, rng = manifest.read(options.manifest), np.random.default_rng(options.seed)
    day, path = ordinary_day(entries, rng), Path("build/busy-site.pcap")
    containers.write(traces.merged(*day), path)
    quiet = vedette.detect(path, bundle=options.bundle)
    print(
        f"An ordinary day: {quiet.examined.packets:,} packets, {quiet.examined.flows:,} flows, {len(quiet)} incidents"
    )
    for incident in quiet:
        print(f"  {incident.attack}: {incident.who} {incident.reason}")

    alone, among = Evaluation(), Evaluation()
    for entry in (entry for entry in entries if entry.label != BENIGN):
        judge(alone, [entry], vedette.detect(entry.path, bundle=options.bundle))
    caught = [planted(attempt.entry, number, rng) for number, attempt in enumerate(alone.attempts) if attempt.matching]
    containers.write(traces.merged(*day, *(part for _, parts in caught for part in parts)), path)
    judge(among, [entry for entry, _ in caught], vedette.detect(path, bundle=options.bundle))
    for attempt in among.attempts:
        if not attempt.matching:
            print(f"  lost among other traffic: {attempt.entry.file}")
    kept = among.score().caught
    verdict(
        {
            f"{len(quiet)} incidents on an ordinary day (at most {MOST_INCIDENTS})": len(quiet) <= MOST_INCIDENTS,
            f"{kept} of the {len(caught)} caught alone are still caught ({LEAST_KEPT:.0%})": kept
            >= LEAST_KEPT * len(caught),
        }
    )


if __name__ == "__main__":
    main()
