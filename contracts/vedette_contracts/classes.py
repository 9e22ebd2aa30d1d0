"""The seven classes, and what SOC tools call each attack."""

import re
from typing import NamedTuple

BENIGN = "Benign"
PORT_SCAN = "Port Scan"
DOS = "DoS"
DDOS = "DDoS"
BRUTE_FORCE = "Brute Force"
WEB_ATTACK = "Web Attack"
BOT = "Bot"

# Models vote in this order.
CLASSES = (BENIGN, PORT_SCAN, DOS, DDOS, BRUTE_FORCE, WEB_ATTACK, BOT)

# Elastic Security matches these numbers exactly.
SEVERITIES = {"low": 21, "medium": 47, "high": 73, "critical": 99}
SEVERITY_NAMES = {number: name for name, number in SEVERITIES.items()}


class Mitre(NamedTuple):
    tactic_id: str
    tactic: str
    technique_id: str
    technique: str


class Attack(NamedTuple):
    signature: int
    severity: str
    mitre: Mitre
    eve_category: str
    eve_priority: int


SCAN_FROM_OUTSIDE = Mitre("TA0043", "Reconnaissance", "T1595", "Active Scanning")

ATTACKS = {
    PORT_SCAN: Attack(
        9_100_001,
        "low",
        Mitre("TA0007", "Discovery", "T1046", "Network Service Discovery"),
        "Detection of a Network Scan",
        3,
    ),
    DOS: Attack(
        9_100_002,
        "high",
        Mitre("TA0040", "Impact", "T1499", "Endpoint Denial of Service"),
        "Attempted Denial of Service",
        2,
    ),
    DDOS: Attack(
        9_100_003,
        "critical",
        Mitre("TA0040", "Impact", "T1498", "Network Denial of Service"),
        "Detection of a Denial of Service Attack",
        2,
    ),
    BRUTE_FORCE: Attack(
        9_100_004,
        "high",
        Mitre("TA0006", "Credential Access", "T1110", "Brute Force"),
        "Attempted User Privilege Gain",
        1,
    ),
    WEB_ATTACK: Attack(
        9_100_005,
        "medium",
        Mitre("TA0001", "Initial Access", "T1190", "Exploit Public-Facing Application"),
        "Web Application Attack",
        1,
    ),
    BOT: Attack(
        9_100_006,
        "high",
        Mitre("TA0011", "Command and Control", "T1071", "Application Layer Protocol"),
        "Malware Command and Control Activity Detected",
        1,
    ),
}


def letters(text: str) -> str:
    """What is left of a name without its case and spacing."""
    return re.sub(r"[\s_-]", "", text).lower()


def parse_class(text: str) -> str:
    for name in CLASSES:
        if letters(name) == letters(text):
            return name
    raise ValueError(f"{text!r} is not a class; use one of {', '.join(CLASSES)}")
