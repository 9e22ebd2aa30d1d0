"""Turns a case into an incident that says what happened, with the values that were measured."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from vedette_contracts.community_id import community_id
from vedette_contracts.finding import NO_PORT
from vedette_contracts.incident import Incident, moment
from vedette_contracts.records import (
    FRAGMENT,
    ICMP,
    ICMP6,
    LATEST_TIME,
    SECOND,
    TCP,
    UDP,
    Totals,
    address,
    joined,
)
from vedette_processor.detector import Detector
from vedette_processor.incidents import cases as c
from vedette_processor.incidents.activity import ASKED, SENT
from vedette_processor.incidents.tallies import LOW, WEIGHT, dominant
from vedette_processor.incidents.totals import EXACT, ROUGH
from vedette_processor.story import ABOUT, AT_LEAST, EXACTLY, Story

RETURNED = ("destination.packets", "destination.bytes", "network.packets", "network.bytes")
COUNTS = ("vedette.flows", "source.packets", "source.bytes", *RETURNED)
LEAST_SAY = 0.005  # a voter with less would show a weight of 0.00
PORTED, PINGS = {TCP: "tcp", UDP: "udp"}, {ICMP: "icmp", ICMP6: "icmpv6"}


def id_of(sensor: str, identity: np.ndarray) -> str:
    *halves, _, port, _, start, flow, clock = identity.tolist()
    name = sensor, joined(*halves[:2]), joined(*halves[2:]), port, start, flow, *[clock] * bool(clock)
    return hashlib.sha256(repr(name).encode()).hexdigest()[:16]


def stamps(case: np.void) -> tuple[int, int]:
    """Its start and end as the packets have them. If their clock was set back, the start goes back too."""
    (start, end), (first, latest) = case["span"].tolist(), case["offsets"].tolist()
    end = min(max(end - latest, 0), LATEST_TIME)
    return min(max(start - max(first, latest), 0), end), end


class End(NamedTuple):
    only: str | None  # the address that nearly all rows have
    main: tuple[str, ...]
    hosts: int


def end_of(case: np.void, which: int) -> End:
    if one := dominant(case, which):
        return End(only := str(address(*one)), (only,), 1)
    main = tuple(str(address(high, low)) for high, low, weight in case["tallies"][which].tolist() if weight)
    # By the pairs that were new to the sensor, or if those are far too few, by how full the sample of pairs is.
    empty, new = int((case["pairs"] == 0).sum()), int(case["added"][c.PAIRS])
    sampled = round(c.RECENT_PAIRS * math.log(c.RECENT_PAIRS / max(empty, 1)))
    return End(None, main, max(new if 2 * new >= sampled else sampled, len(main), 2))


def wireshark_filter(hosts: list[str], port: int | None, protocol: int | None, span: tuple[int, int] | None) -> str:
    terms = [f"{'ipv6' if ':' in host else 'ip'}.addr == {host}" for host in dict.fromkeys(hosts)]
    six = any(":" in host for host in hosts)
    # An ICMP error would match by the packet that it quotes.
    if port is not None and protocol in PORTED:
        terms += [f"{PORTED[protocol]}.port == {port}", "!icmpv6" if six else "!icmp"]
    elif protocol == TCP:
        terms.append("!(icmpv6.type == 1)" if six else "!(icmp.type == 3)")
    elif protocol in PINGS:
        terms.append(PINGS[protocol])
    if span:
        first, last = (f"{micro // 10**6}.{micro % 10**6:06}" for micro in (span[0] // 1000, span[1] // 1000 + 1))
        terms += [f"frame.time_epoch >= {first}", f"frame.time_epoch < {last}"]
    return " && ".join(terms)


def ballot(case: np.void, voters: list[str]) -> tuple[dict[str, float], dict[str, float], float]:
    """Each voter's mean vote, its share of the say, and the mean of the votes by those shares."""
    weights = case["weights"].tolist()
    said = [
        one for one in zip(voters, case["votes"].tolist(), weights, strict=False) if one[2] > LEAST_SAY * sum(weights)
    ]
    whole = sum(weight for _, _, weight in said) or 1
    votes = {voter: min(round(vote / weight, 3), 1) for voter, vote, weight in said}
    shares = {voter: round(weight / whole, 3) for voter, _, weight in said}
    return votes, shares, min(round(sum(vote for _, vote, _ in said) / whole, 3), 1)


def service_of(case: np.void) -> tuple[int | None, int | None]:
    """The port and the protocol that nearly all its rows have."""
    aim, protocol = dominant(case, c.AIMS), dominant(case, c.PROTOCOLS)
    if not protocol or protocol[LOW] == FRAGMENT:
        return None, None
    return aim[LOW] if aim and aim[LOW] != NO_PORT else None, protocol[LOW]


def totals_of(case: np.void) -> Totals:
    totals = Totals(*case["totals"].tolist())
    flows = max(totals.flows, 1)  # its flow may have begun before it did
    ports = 1 if dominant(case, c.AIMS) else max(totals.ports, int((case["tallies"][c.AIMS, :, WEIGHT] > 0).sum()))
    return totals._replace(flows=flows, answered=min(totals.answered, flows), ports=min(ports, flows))


def story_of(case: np.void, detector: Detector, sources: End, victims: End) -> Story:
    (start, end), (port, protocol) = case["span"].tolist(), service_of(case)
    # Packets may be unreported: of any flow while it is open, or of connections that were open beside its last row.
    final = case["ended"] and not case["connected"]
    origin, marks = (int(case["origin"]) - start) / SECOND, case["marks"][: case["marks_kept"]].astype(float)
    amounts = case["amounts"][:, : max(case["buckets"], 1)].astype(float)
    totals = totals_of(case)
    # Rows that were never suspect have no known time, so what they add is spread evenly.
    amounts[SENT] += max(round(totals.source_packets - amounts[SENT].sum()), 0) / amounts.shape[1]
    return Story(
        totals,
        qualifier=EXACTLY if final and case["accuracy"] == EXACT else ABOUT if case["accuracy"] == ROUGH else AT_LEAST,
        seconds=(end - start) / SECOND,
        one_source=bool(sources.only),
        victim=victims.only,
        hosts=victims.hosts,
        port=port,
        protocol=protocol,
        facts=dict(zip(detector.facts, case["facts"].tolist(), strict=False)),
        facts_are_old=bool(case["requests_at_facts"] < case["added"][c.REQUESTS]),
        peaks=dict(zip(detector.facts, case["peaks"].tolist(), strict=False)),
        first_bucket=origin,
        step=int(case["step"]) / SECOND,
        packets=amounts[SENT],
        requests=amounts[ASKED],
        mark_times=marks[:, 0] + origin,
        marks=marks[:, 1],
    )


def estimated_in(case: np.void, story: Story) -> tuple[str, ...]:
    loose = story.qualifier or case["fragmented"] or case["offsets"][0] != case["offsets"][1]
    # What a host says of a closed port may come as ICMP errors, which are flows of their own.
    counts = COUNTS if loose else () if story.port is not None or story.protocol == TCP else RETURNED
    return (*counts, *["vedette.sources"] * (not story.one_source), *["vedette.destinations"] * (not story.victim))


def explain(case: np.void, detector: Detector, sensor: str, voters: list[str]) -> Incident:
    sources, victims = end_of(case, c.SOURCES), end_of(case, c.DESTINATIONS)
    story, span = story_of(case, detector, sources, victims), stamps(case)
    hosts = [end.only for end in (sources, victims) if end.only]
    # Across a step of the clock, no one range holds its packets.
    times = None if hosts and case["offsets"][0] != case["offsets"][1] else span
    *halves, source_port, destination_port, protocol, _, flow, _ = case["identity"].tolist()
    votes, weights, confidence = ballot(case, voters)
    return Incident(
        id=id_of(sensor, case["identity"]),
        sequence=int(case["sequence"]),
        closed=bool(case["ended"]),
        attack=detector.name,
        signature=detector.signature,
        confidence=confidence,
        start=moment(span[0]),
        end=moment(span[1]),
        source=sources.only,
        destination=victims.only,
        sources=sources.hosts,
        destinations=victims.hosts,
        main_sources=sources.main,
        main_destinations=victims.main,
        port=story.port,
        protocol=story.protocol,
        reason=detector.reason(story),
        flows=story.totals.flows,
        source_packets=story.totals.source_packets,
        destination_packets=story.totals.destination_packets,
        source_bytes=story.totals.source_bytes,
        destination_bytes=story.totals.destination_bytes,
        estimated=estimated_in(case, story),
        votes=votes,
        weights=weights,
        community_id=community_id(protocol, address(*halves[:2]), source_port, address(*halves[2:]), destination_port),
        filter=wireshark_filter(hosts, story.port, story.protocol, times),
        sensor=sensor,
        bundle=case["bundle"].tobytes().rstrip(b"\0").decode(errors="replace"),
        first_flow=flow,
        successor=id_of(sensor, case["successor"]) if case["absorbed"] else None,
        allowed=bool(case["allowed"]),
        notice=detector.notice(int(case["doubt"]), story),
        picture=detector.picture(story),
    )
