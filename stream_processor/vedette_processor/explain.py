"""Turns a case into an incident that says what happened, with the values that were measured."""

from vedette_contracts.bundle import MEMBERS
from vedette_contracts.classes import BOT, BRUTE_FORCE, CLASSES, DDOS, DOS, PORT_SCAN
from vedette_contracts.community_id import community_id
from vedette_contracts.incident import Incident, moment
from vedette_contracts.rows import FRAGMENT, ICMP, ICMP6, SECOND, TCP, UDP, Added, address
from vedette_contracts.wording import count, duration
from vedette_processor.cases import Case

RELATED = 5
SHOWN_PROTOCOLS = {TCP: "TCP ", UDP: "UDP ", ICMP: "ICMP ", ICMP6: "ICMP "}
FILTER_PROTOCOLS = {TCP: "tcp", UDP: "udp"}


def reason(case: Case, added: Added, seconds: float, hosts: int) -> str:
    victim, port, protocol = case.destinations.dominant, case.ports.dominant, case.protocols.dominant
    latest, lasting = case.latest, f"in {duration(seconds)}"
    where = str(address(*victim)) if victim else count(hosts, "host")
    service = where if port is None else f"{where} port {port}"
    if case.attack == PORT_SCAN:
        tried = f"tried {count(added.ports, 'port')} of {where}" if victim else f"probed {service}"
        return f"{tried} {lasting}; {added.answered:,} of {count(added.flows, 'probe')} accepted"
    if case.attack in (DOS, DDOS):
        if protocol == TCP and added.answered and added.client_packets > 2.5 * added.flows:
            requests = f" with {count(added.turns, 'request')}" if added.turns else ""
            held = f"; up to {case.most_open:,.0f} open at once" if case.most_open >= 10 else ""
            return f"opened {count(added.flows, 'connection')}{requests} to {service} {lasting}{held}"
        packets = count(added.client_packets, f"{SHOWN_PROTOCOLS.get(protocol, '')}packet")
        unasked = "; they were replies that it never asked for" if latest.measure("unsolicited") else ""
        return f"sent {packets} to {service} {lasting}{unasked}"
    if case.attack == BOT:
        # The slowest beat that most of the pauses belong to.
        beat = "visit" if latest.measure("visit_gaps") > latest.measure("burst_gaps") / 2 else "burst"
        beat = beat if latest.measure(f"{beat}_gaps") > latest.measure("request_gaps") / 10 else "request"
        period = duration((2 ** latest.measure(f"{beat}_gap") - 1) / 1000)
        times = count(latest.measure(f"{beat}_gaps") + 1, "time")
        sameness = f"{latest.measure('request_repeats'):.0%} of requests repeat a size"
        return f"checked in with {service} about every {period}, {times}; {sameness}"
    traffic = f"sent {count(added.turns, 'request')} over {count(max(added.flows, 1), 'connection')}"
    pattern = "as when guessing passwords" if case.attack == BRUTE_FORCE else "as when probing a site"
    sameness = (
        f"; {latest.measure('reply_repeats'):.0%} of replies repeat a size" if latest.measure("reply_size") else ""
    )
    return f"{traffic} to {service} {lasting}{sameness}, {pattern}"


def wireshark_filter(case: Case, start: int) -> str:
    hosts = dict.fromkeys(address(*host) for host in (case.sources.dominant, case.destinations.dominant) if host)
    terms = [f"{'ip' if host.version == 4 else 'ipv6'}.addr == {host}" for host in hosts]
    if case.ports.dominant is not None and case.protocols.dominant in FILTER_PROTOCOLS:
        terms.append(f"{FILTER_PROTOCOLS[case.protocols.dominant]}.port == {case.ports.dominant}")
    return " && ".join(
        [*terms, f"frame.time_epoch >= {start // SECOND}", f"frame.time_epoch < {case.end // SECOND + 1}"]
    )


def explain(case: Case, sensor: str) -> Incident:
    start, added = case.whole()
    first, source, destination = case.first, case.sources.dominant, case.destinations.dominant
    sources = 1 if source else max(added.pairs, len(case.sources.weights))
    destinations = 1 if destination else max(added.pairs, len(case.destinations.weights))
    votes = case.votes[:, CLASSES.index(case.attack)] / case.sightings
    return Incident(
        id=case.id,
        sequence=case.sequence,
        closed=case.ended,
        attack=case.attack,
        confidence=round(case.confidence / case.sightings, 3),
        start=moment(start),
        end=moment(case.end),
        source=source and str(address(*source)),
        destination=destination and str(address(*destination)),
        sources=sources,
        destinations=destinations,
        main_sources=tuple(str(address(*host)) for host in case.sources.main(RELATED)),
        main_destinations=tuple(str(address(*host)) for host in case.destinations.main(RELATED)),
        port=case.ports.dominant,
        protocol=None if case.protocols.dominant == FRAGMENT else case.protocols.dominant,
        reason=reason(case, added, (case.end - start) / SECOND, destinations),
        flows=added.flows,
        source_packets=added.client_packets,
        destination_packets=added.server_packets,
        source_bytes=added.client_bytes,
        destination_bytes=added.server_bytes,
        votes=dict(zip(MEMBERS, votes.round(3).tolist(), strict=True)),
        community_id=community_id(
            first.protocol,
            address(*first.source),
            first.source_port,
            address(*first.destination),
            first.destination_port,
        ),
        filter=wireshark_filter(case, start),
        sensor=sensor,
        bundle=case.latest.bundle,
        first_flow=first.flow,
        successor=case.successor,
    )
