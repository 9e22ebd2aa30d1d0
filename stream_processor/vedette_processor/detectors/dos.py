"""One source floods a host, or holds its connections open."""

from typing import Annotated, ClassVar

from vedette_contracts.classes import DDOS, DOS, PORT_SCAN, Mitre, Signature
from vedette_contracts.incident import Picture
from vedette_contracts.records import ICMP, ICMP6, TCP, UDP
from vedette_processor.detector import MINUTE, Detector, LeadIn, Least, Patience, Size, Threshold, limit
from vedette_processor.story import Story

IMPACT = Mitre("TA0040", "Impact", "T1499", "Endpoint Denial of Service")
PROTOCOLS: dict[int | None, str] = {TCP: "TCP ", UDP: "UDP ", ICMP: "ICMP ", ICMP6: "ICMP "}
# A handshake and its first data. A SYN flood sends a SYN, and perhaps a reset.
PACKETS_OF_A_CONNECTION = 2.5


class Dos(Detector):
    name = DOS
    signature = Signature(9_100_002, "high", IMPACT, "Attempted Denial of Service")
    part_of = DDOS
    resembles = (PORT_SCAN,)
    evident = Size(flows=70, requests=400, packets=1200)
    facts = "service_long_open", "unsolicited"
    thresholds: ClassVar = {
        "empty_flood": Threshold(
            "destination_short_flows",
            1000,
            {"destination_short_talking_per_flows": 0.02, "turns": 1},
            "Flows to one host in the short window, with an exchange in under 2%",
        ),
    }

    patience: Patience = 5 * MINUTE
    lead_in: LeadIn = 5 * MINUTE
    # A burst of retries can look like the first moments of a flood.
    least: Least = Size(flows=40), Size(packets=300)
    telling_open: Annotated[float, limit("Connections open at once that the reason mentions")] = 10

    def reason(self, story: Story) -> str:
        totals, most_open = story.totals, min(story.peaks["service_long_open"], story.totals.flows)
        if story.protocol == TCP and totals.answered and totals.source_packets > PACKETS_OF_A_CONNECTION * totals.flows:
            requests = f" with {story.counted(totals.requests, 'request')}" if totals.requests else ""
            held = f"; about {most_open:,.0f} open at once" * (story.one_source and most_open >= self.telling_open)
            return (
                f"opened {story.counted(totals.flows, 'connection')}{requests} to {story.service} {story.lasting}{held}"
            )
        packets = story.counted(totals.source_packets, f"{PROTOCOLS.get(story.protocol, '')}packet")
        unasked = "; they were replies that it never asked for" if story.facts["unsolicited"] else ""
        return f"sent {packets} to {story.service} {story.lasting}{unasked}"

    def picture(self, story: Story) -> Picture:
        return story.rates("packets", story.packets)
