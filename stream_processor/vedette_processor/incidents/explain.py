"""Turns a case into an incident that says what happened, with the values that were measured."""

import numpy as np

from vedette_contracts.bundle import VOTERS
from vedette_contracts.classes import BOT, BRUTE_FORCE, CLASSES, DDOS, DOS, PORT_SCAN
from vedette_contracts.community_id import community_id
from vedette_contracts.incident import Incident, moment
from vedette_contracts.records import FRAGMENT, ICMP, ICMP6, SECOND, TCP, UDP, Added, host_address
from vedette_contracts.wording import count, duration
from vedette_processor.incidents.cases import Case

RELATED = 5
SHOWN_PROTOCOLS: dict[int | None, str] = {TCP: "TCP ", UDP: "UDP ", ICMP: "ICMP ", ICMP6: "ICMP "}
FILTER_PROTOCOLS = {TCP: "tcp", UDP: "udp"}


def reason(case: Case, added: Added, seconds: float, hosts: int) -> str:
    victim, port, protocol = case.destinations.dominant, case.port, case.protocols.dominant
    measures, lasting = case.latest.measures, f"in {duration(seconds)}"
    where = str(host_address(victim)) if victim is not None else count(hosts, "host")
    service = where if port is None else f"{where} port {port}"
    if case.attack == PORT_SCAN:
        tried = (
            f"tried {count(max(added.ports, len(case.ports.weights)), 'port')} of {where}"
            if victim is not None
            else f"probed {service}"
        )
        probes = count(max(added.flows, len(case.ports.weights)), "probe")
        return f"{tried} {lasting}; {added.answered:,} of {probes} accepted"
    if case.attack in (DOS, DDOS):
        if protocol == TCP and added.answered and added.client_packets > 2.5 * added.flows:
            requests = f" with {count(added.requests, 'request')}" if added.requests else ""
            held = f"; up to {case.most_open:,.0f} open at once" if case.most_open >= 10 else ""
            return f"opened {count(added.flows, 'connection')}{requests} to {service} {lasting}{held}"
        packets = count(added.client_packets, f"{SHOWN_PROTOCOLS.get(protocol, '')}packet")
        unasked = "; they were replies that it never asked for" if measures["unsolicited"] else ""
        return f"sent {packets} to {service} {lasting}{unasked}"
    if case.attack == BOT:
        beat = case.latest.beat
        period = duration((2 ** min(measures[f"{beat}_gap"], 40) - 1) / 1000)
        times = count(measures[f"{beat}_gaps"] + 1, "time")
        sameness = f"{measures['request_repeats']:.0%} of requests repeat a size"
        return f"checked in with {service} about every {period}, {times}; {sameness}"
    traffic = f"sent {count(added.requests, 'request')} over {count(max(added.flows, 1), 'connection')}"
    pattern = "as when guessing passwords" if case.attack == BRUTE_FORCE else "as when probing a site"
    sameness = f"; {measures['reply_repeats']:.0%} of replies repeat a size" if measures["reply_size"] else ""
    return f"{traffic} to {service} {lasting}{sameness}, {pattern}"


def wireshark_filter(case: Case, start: int, end: int) -> str:
    hosts = dict.fromkeys(
        host_address(host) for host in (case.sources.dominant, case.destinations.dominant) if host is not None
    )
    terms = [f"{'ip' if host.version == 4 else 'ipv6'}.addr == {host}" for host in hosts]
    if case.port is not None and case.protocols.dominant in FILTER_PROTOCOLS:
        terms.append(f"{FILTER_PROTOCOLS[case.protocols.dominant]}.port == {case.port}")
    if len(set(case.offsets or ())) <= 1 or not terms:  # across a step of the clock, no one range holds its packets
        terms += [f"frame.time_epoch >= {start // SECOND}", f"frame.time_epoch < {end // SECOND + 1}"]
    return " && ".join(terms)


def explain(case: Case, sensor: str) -> Incident:
    start, added = case.whole()
    first_stamp, last_stamp = case.stamps(start)
    first, source, destination = case.first, case.sources.dominant, case.destinations.dominant
    sources = 1 if source is not None else max(added.pairs, len(case.sources.weights))
    destinations = 1 if destination is not None else max(added.pairs, len(case.destinations.weights))
    votes = np.reshape(case.votes, (len(VOTERS), len(CLASSES))) / case.sightings
    return Incident(
        id=case.id,
        sequence=case.sequence,
        closed=case.ended,
        attack=case.attack,
        confidence=round(case.confidence / case.sightings, 3),
        start=moment(first_stamp),
        end=moment(last_stamp),
        source=None if source is None else str(host_address(source)),
        destination=None if destination is None else str(host_address(destination)),
        sources=sources,
        destinations=destinations,
        main_sources=tuple(str(host_address(host)) for host in case.sources.main(RELATED)),
        main_destinations=tuple(str(host_address(host)) for host in case.destinations.main(RELATED)),
        port=case.port,
        protocol=None if case.protocols.dominant == FRAGMENT else case.protocols.dominant,
        reason=reason(case, added, (case.end - start) / SECOND, destinations),
        flows=added.flows,
        source_packets=added.client_packets,
        destination_packets=added.server_packets,
        source_bytes=added.client_bytes,
        destination_bytes=added.server_bytes,
        votes={
            voter: round(float(said[CLASSES.index(case.attack)]), 3)
            for voter, said in zip(VOTERS, votes, strict=True)
            if said.any()
        },
        community_id=community_id(
            first.protocol,
            host_address(first.source),
            first.source_port,
            host_address(first.destination),
            first.destination_port,
        ),
        filter=wireshark_filter(case, first_stamp, last_stamp),
        sensor=sensor,
        bundle=case.latest.bundle,
        first_flow=first.flow,
        successor=case.successor,
        allowed=case.allowed,
        notice=case.notice,
        picture=case.activity.picture(case.attack, start, one_port=case.port is not None),
    )
