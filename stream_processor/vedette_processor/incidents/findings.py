"""Has each detector make findings of the suspects of its class."""

from collections.abc import Mapping

import numpy as np

from vedette_contracts.features import COLUMN
from vedette_contracts.finding import FINDING, NO_FINDING, NO_PORT, Findings
from vedette_contracts.policy import SENSITIVITIES
from vedette_contracts.records import ICMP, ICMP6, Added, from_attackers_side
from vedette_processor.detector import Detector, Rows
from vedette_processor.detectors import THRESHOLDS
from vedette_processor.incidents.rules import SiteRules, covered
from vedette_processor.scoring.stages import focused
from vedette_processor.scoring.suspects import Suspects

ROWS, REQUESTS, PACKETS = map(Added._fields.index, ("rows", "requests", "client_packets"))


def aimed_at(rows: np.ndarray) -> np.ndarray:
    has_ports = (
        (rows["protocol"] != ICMP) & (rows["protocol"] != ICMP6) & (rows["client_port"] | rows["server_port"] > 0)
    )
    return np.where(has_ports, rows["server_port"].astype(np.int32), NO_PORT)


def fill_in(findings: np.ndarray, detector: Detector, seen: Rows, sent: Rows, added: np.ndarray) -> None:
    """`seen` is the models' view of the rows, and `sent` what the sensor observed."""
    places, derived = seen.places, detector.derive(sent)
    requests, packets = added[:, REQUESTS][places], added[:, PACKETS][places]
    weight = np.maximum(np.maximum(requests / detector.requests_per_row, packets / detector.packets_per_row), 1)
    findings["weight"][places] = np.where(added[:, ROWS][places] > 1, 1, weight)  # thinned rows were never judged
    findings["neighbours"][places] = detector.neighbours(seen)
    findings["narrow"][places] = (
        np.maximum(seen["pair_long_ports"], seen["source_short_peers"]) < detector.several_ports
    )
    findings["doubt"][places] = detector.doubts(sent)
    findings["mark"][places] = derived.get("mark", 0)
    for place, fact in enumerate(detector.facts):
        findings["facts"][:, place][places] = derived[fact] if fact in derived else sent[fact]


def findings_of(suspects: Suspects, detectors: Mapping[str, Detector], rules: SiteRules) -> Findings:
    batch, verdicts, names = suspects.batch, suspects.verdicts, list(detectors)
    doubt, support = SENSITIVITIES[rules.policy.sensitivity]
    rows, findings = from_attackers_side(batch), np.zeros(len(batch.rows), FINDING)
    view = focused(batch.features, detectors) if suspects.view is None else suspects.view
    attacks = np.array([names.index(name) if name in detectors else NO_FINDING for name in suspects.classes])
    findings["attack"] = attacks = attacks[verdicts.attack]
    findings["sure"] = verdicts.confidence >= 1 - (1 - suspects.opening.confidence) * doubt
    findings["stands_for"], findings["fragmented"] = verdicts.stands_for, batch.features[:, COLUMN["fragmented"]]
    for place, name in enumerate(("service_short_flows", "service_short_turns")):
        findings["lately"][:, place] = batch.features[:, COLUMN[name]]
    findings["port"] = ports = aimed_at(rows)
    if rules.policy.allow:
        findings["excused"] = covered(rules.allow, rows, findings)
    for attack, detector in enumerate(detectors.values()):
        if len(places := np.flatnonzero(attacks == attack)):

            def is_inside(places: np.ndarray = places) -> np.ndarray:
                return covered(rules.home, rows, findings)[places] > 0

            seen, sent = (Rows(features, places, ports[places], is_inside) for features in (view, batch.features))
            fill_in(findings, detector, seen, sent, rows["added"])
    for place, voter in enumerate(suspects.voters):
        if voter in THRESHOLDS:  # a plain attack need not fill its neighbourhood
            findings["neighbours"][verdicts.weights[:, place] > 0] = 0
    support *= suspects.opening.support
    about = suspects.voters, verdicts.votes, verdicts.weights
    return Findings(batch, rows, findings, *about, support, suspects.bundle, rules.policy.rules_id)
