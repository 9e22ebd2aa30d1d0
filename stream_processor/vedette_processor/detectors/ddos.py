"""Many sources flood one host. It is worded and drawn as a DoS is."""

from typing import ClassVar

import numpy as np

from vedette_contracts.classes import DDOS, Mitre, Signature
from vedette_processor.detector import Key, Least, Rows, Size
from vedette_processor.detectors.dos import Dos

IMPACT = Mitre("TA0040", "Impact", "T1498", "Network Denial of Service")


class Ddos(Dos):
    name = DDOS
    signature = Signature(9_100_003, "critical", IMPACT, "Detection of a Denial of Service Attack")
    key = Key.DESTINATION
    part_of = ""
    evident = Size(flows=50)
    thresholds: ClassVar = {}

    # A few clients that arrive together can look like the first moments of one.
    least: Least = Size(flows=100), Size(packets=1000)

    def neighbours(self, rows: Rows) -> np.ndarray:
        return rows["destination_short_flows"] * (1 - rows["destination_short_talking_per_flows"])
