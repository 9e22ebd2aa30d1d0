"""The names of classes, and what SOC tools call an attack. Each class is defined by its detector."""

import re
from functools import cache
from typing import NamedTuple

BENIGN = "Benign"
# Names that datasets, the lab or other detectors refer to.
PORT_SCAN = "Port Scan"
DOS = "DoS"
DDOS = "DDoS"
BRUTE_FORCE = "Brute Force"
WEB_ATTACK = "Web Attack"
BOT = "Bot"

# Elastic Security matches these numbers exactly.
SEVERITIES = {"low": 21, "medium": 47, "high": 73, "critical": 99}
SEVERITY_NAMES = {number: name for name, number in SEVERITIES.items()}


class Mitre(NamedTuple):
    tactic_id: str
    tactic: str
    technique_id: str
    technique: str


class Signature(NamedTuple):
    id: int
    severity: str
    mitre: Mitre
    category: str  # one of Suricata's


@cache
def known_classes() -> tuple[str, ...]:
    """The detectors are in a layer above, and announce themselves through an entry point."""
    from importlib.metadata import distribution

    (detectors,) = distribution("vedette").entry_points.select(group="vedette.detectors")
    return BENIGN, *detectors.load()


def letters(text: str) -> str:
    """What is left of a name without its case and spacing."""
    return re.sub(r"[\s_-]", "", text).lower()


def parse_class(text: str) -> str:
    for name in known_classes():
        if letters(name) == letters(text):
            return name
    raise ValueError(f"{text!r} is not a class; use one of {', '.join(known_classes())}")
