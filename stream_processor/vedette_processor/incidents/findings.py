"""Has each detector make findings of the suspects of its class."""

from collections.abc import Mapping

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_contracts.finding import FINDING, NO_FINDING, NO_PORT, SPARED, Findings
from vedette_contracts.policy import SENSITIVITIES
from vedette_contracts.records import ICMP, ICMP6, from_attackers_side
from vedette_processor.detector import Detector, Rows
from vedette_processor.detectors import THRESHOLDS
from vedette_processor.incidents.cases import PACKETS, REQUESTS, ROWS
from vedette_processor.incidents.rules import SiteRules, covered
from vedette_processor.scoring.stages import focused
from vedette_processor.scoring.suspects import Suspects
from vedette_runtime.kernels import kernel

ANSWERED, TURNS, FRAGMENTED = COLUMN["answered"], COLUMN["turns"], COLUMN["fragmented"]
FLOWS_LATELY, REQUESTS_LATELY = COLUMN["service_short_flows"], COLUMN["service_short_turns"]
OPEN = COLUMN["service_long_open"]
READ_OF_EVERY_ROW = ANSWERED, TURNS, FRAGMENTED, OPEN, COLUMN["unsolicited"]


def fill_in(findings: np.ndarray, detector: Detector, seen: Rows, sent: Rows, added: np.ndarray) -> None:
    """`seen` is the models' view of the rows, and `sent` what the sensor observed."""
    places, derived = seen.places, detector.derive(sent)
    requests, packets = added[:, REQUESTS][places], added[:, PACKETS][places]
    weight = np.maximum(np.maximum(requests / detector.requests_per_row, packets / detector.packets_per_row), 1)
    findings["weight"][places] = np.where(added[:, ROWS][places] > 1, 1, weight)  # thinned rows were never judged
    findings["neighbours"][places] = detector.neighbours(seen)
    ports = np.maximum(seen["pair_long_ports"], seen["source_short_peers"])
    findings["narrow"][places] = ports < detector.several_ports
    findings["doubt"][places] = detector.doubts(sent)
    findings["mark"][places] = derived.get("mark", 0)
    for place, fact in enumerate(detector.facts):
        findings["facts"][:, place][places] = derived[fact] if fact in derived else sent[fact]


@kernel
def outline(rows: np.ndarray, sent: np.ndarray, attacks: np.ndarray, findings: np.ndarray) -> None:
    """What every row needs, also one that was spared a hearing."""
    for line in range(len(rows)):
        row, features, finding = rows[line], sent[line], findings[line]
        has_ports = row.protocol != ICMP and row.protocol != ICMP6 and row.client_port | row.server_port != 0
        finding.attack, finding.port, finding.weight = attacks[line], row.server_port if has_ports else NO_PORT, 1
        finding.exchange = features[ANSWERED] > 0 and features[TURNS] > 0
        finding.fragmented, finding.connected = features[FRAGMENTED] > 0, features[OPEN] >= 1.5
        finding.lately[0], finding.lately[1] = features[FLOWS_LATELY], features[REQUESTS_LATELY]


def findings_of(suspects: Suspects, detectors: Mapping[str, Detector], rules: SiteRules) -> Findings:
    batch, verdicts, names = suspects.batch, suspects.verdicts, list(detectors)
    doubt, support = SENSITIVITIES[rules.policy.sensitivity]
    rows, findings = from_attackers_side(batch), np.zeros(len(batch.rows), FINDING)
    view = focused(batch.features, detectors) if suspects.view is None else suspects.view
    attacks = np.array([names.index(name) if name in detectors else NO_FINDING for name in suspects.classes])
    outline(rows, batch.features, attacks := np.where(verdicts.stands_for, attacks[verdicts.attack], SPARED), findings)
    findings["sure"] = verdicts.confidence >= 1 - (1 - suspects.opening.confidence) * doubt
    findings["stands_for"] = verdicts.stands_for
    if rules.policy.allow:
        findings["excused"] = covered(rules.allow, rows, findings)
    heard = np.flatnonzero(attacks >= 0)
    for attack, detector in enumerate(detectors.values()):
        if len(places := heard[attacks[heard] == attack]):

            def is_inside(places: np.ndarray = places) -> np.ndarray:
                return covered(rules.home, rows.take(places), findings.take(places)) > 0

            ports = findings["port"][places]
            seen, sent = (Rows(features, places, ports, is_inside) for features in (view, batch.features))
            fill_in(findings, detector, seen, sent, rows["added"])
    for place, voter in enumerate(suspects.voters):
        if voter in THRESHOLDS:  # a plain attack need not fill its neighbourhood
            findings["neighbours"][heard[verdicts.weights[:, place][heard] > 0]] = 0
    support *= suspects.opening.support
    about = suspects.voters, verdicts.votes, verdicts.weights
    return Findings(batch, rows, findings, *about, support, suspects.bundle, rules.policy.rules_id)
