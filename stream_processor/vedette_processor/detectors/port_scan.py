"""One source tries many ports, or one port of many hosts."""

from typing import Annotated, ClassVar

import numpy as np

from vedette_contracts.classes import DDOS, DOS, PORT_SCAN, Mitre, Signature
from vedette_contracts.features import RANGES
from vedette_contracts.incident import Picture
from vedette_contracts.records import ICMP_REPLIES
from vedette_contracts.wording import count
from vedette_processor.detector import MINUTE, Capacity, Detector, Key, Patience, Rows, Size, Threshold, limit
from vedette_processor.story import ABOUT, Story

DISCOVERY = Mitre("TA0007", "Discovery", "T1046", "Network Service Discovery")
RECONNAISSANCE = Mitre("TA0043", "Reconnaissance", "T1595", "Active Scanning")


class PortScan(Detector):
    name = PORT_SCAN
    signature = Signature(9_100_001, "low", DISCOVERY, "Detection of a Network Scan")
    key = Key.SOURCE
    resembles = DOS, DDOS
    evident = Size(flows=12)
    thresholds: ClassVar = {
        "many_ports": Threshold(
            "pair_long_ports",
            100,
            {"pair_long_answered_per_flows": 0.2, "answered": 1, "unsolicited": 1, "to_group": 1},
            "Ports that one host tried on another in the long window, with under 20% answered",
        ),
        "many_hosts": Threshold(
            "source_long_peers",
            150,
            {"source_long_talking_per_flows": 0.02, "source_long_flows_per_ports": 3, "turns": 1, "unsolicited": 1},
            "Hosts that one source tried in the long window, with an exchange in under 2% of its flows",
        ),
    }

    patience: Patience = 10 * MINUTE
    capacity: Capacity = 65_536
    # These tell a scan from the stages around it: see scoring/stages.py.
    scanned_ports: Annotated[float, limit("Stages: ports of one host that a scanner has tried", 2)] = 10
    scanned_targets: Annotated[float, limit("Stages: ports of a subnet that a scanner has tried", 2)] = 20
    most_exchanges: Annotated[float, limit("Stages: share of them on which it had an exchange, at most", 0, 1)] = 0.25
    dwelling: Annotated[float, limit("Stages: flows and requests with which it dwells on a service")] = 6
    dwelling_packets: Annotated[float, limit("Stages: or recent packets", 1)] = 100
    dwelling_times: Annotated[float, limit("Stages: and this many times what each other port got")] = 3
    drowning: Annotated[float, limit("Stages: flows to another service of the pair that drown a probe")] = 40
    ports_beside_flood: Annotated[float, limit("Stages: ports that set a source apart from a flood of the host")] = 3.5
    swept_hosts: Annotated[float, limit("Stages: hosts tried in the last seconds that make a sweep")] = 40

    def neighbours(self, rows: Rows) -> np.ndarray:
        of_host = rows["pair_long_flows"] * (1 - rows["pair_long_answered_per_flows"])
        flows = rows["source_long_peers"] * rows["source_long_ports_per_peers"] * rows["source_long_flows_per_ports"]
        of_sweep = flows * (1 - rows["source_long_answered_per_flows"])
        return np.where(rows["pair_long_ports"] >= self.several_ports, of_host, of_sweep)

    def derive(self, rows: Rows) -> dict[str, np.ndarray]:
        return {"mark": rows.port}

    def reason(self, story: Story) -> str:
        totals = story.totals
        # A port that is tried again after the long window counts again.
        ports = (ABOUT if story.seconds > RANGES["long"] else story.qualifier) + count(totals.ports, "port")
        if story.protocol in ICMP_REPLIES:
            return f"pinged {story.where} {story.lasting}; {totals.answered:,} answered"
        what = f"port {story.port} of" if story.port is not None else f"{ports} {'of' if story.victim else 'on'}"
        accepted = f"{totals.answered:,} of {story.counted(totals.flows, 'probe')} accepted"
        return f"tried {what} {story.where} {story.lasting}; {accepted}"

    def picture(self, story: Story) -> Picture:
        if story.port is None and len(story.marks) > 1:
            return story.samples("ports", story.mark_times, story.marks)
        return story.rates("probes", story.requests)

    def signature_for(self, direction: str) -> Signature:
        return self.signature._replace(mitre=RECONNAISSANCE if direction in ("inbound", "external") else DISCOVERY)
