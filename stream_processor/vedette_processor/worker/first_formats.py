"""Reads suspects and checkpoints of format 1, which had their classes and voters in one fixed order."""

import json
from typing import Any

import numpy as np

from vedette_contracts import wire
from vedette_contracts.classes import BENIGN, BOT, BRUTE_FORCE, DDOS, DOS, PORT_SCAN, WEB_ATTACK
from vedette_contracts.features import COLUMN
from vedette_contracts.records import SECOND, Batch
from vedette_processor.detector import Rows
from vedette_processor.detectors import DETECTORS
from vedette_processor.incidents import cases as c
from vedette_processor.incidents.explain import COUNTS
from vedette_processor.incidents.gathering import LEAST_CREDIT
from vedette_processor.incidents.tracker import packed_name
from vedette_processor.pipeline import Stream
from vedette_processor.scoring.suspects import Verdicts, summed_up
from vedette_processor.worker.pieces import INCIDENTS, blank_samples, check
from vedette_processor.worker.state import Cases, Heard, SiteState

CLASSES = (BENIGN, PORT_SCAN, DOS, DDOS, BRUTE_FORCE, WEB_ATTACK, BOT)
# The weights did not travel. These are those of every bundle that was shipped.
WEIGHTS = dict.fromkeys(("network", "forest", "mlp", "xgboost"), 1.0) | {"shape": 0.0, "spectrogram": 0.0}
WEIGHTS |= dict.fromkeys(("many_ports", "many_hosts", "empty_flood"), 20.0)
SIGHTING = ("attack", "confidence", "votes", "clock", "flow", "start", "end", "service_since", "pair_since", "source",
            "destination", "source_port", "destination_port", "protocol", "added", "measures", "bundle")  # fmt: skip
DOUBTS = ("use that server", "monitor", "keep-alive")


def verdicts_of(value: bytes, headers: dict[str, bytes]) -> tuple[Batch, Verdicts]:
    batch, matrices = wire.decode(value, headers, votes=len(WEIGHTS) * len(CLASSES), confidence=len(CLASSES))
    votes = dict(zip(WEIGHTS, matrices["votes"].reshape(-1, len(WEIGHTS), len(CLASSES)).swapaxes(0, 1), strict=True))
    return batch, summed_up(votes, tuple(WEIGHTS), WEIGHTS, matrices["confidence"])


def halves(host: int | None) -> list[int]:
    return np.array(divmod(host or 0, 2**64), np.uint64).view(np.int64).tolist()


def fill_evidence(case: np.void, old: dict[str, Any]) -> None:
    for name in ("start", "end", "added", "sequence", "next_update", "next_sample", "allowed", "support", "share"):
        case[name] = old[name]
    case["tallied"] = old["sources"]["total"]
    case["findings"], case["untold"], case["credit"] = old["sightings"], bool(old.get("update_due")), LEAST_CREDIT
    case["offsets"], case["rules"] = old.get("offsets") or 0, int(old["rules_id"] or "0", 16)
    for place, name in enumerate(DETECTORS):
        case["verdicts"][place], case["excused"][place] = old["verdicts"].get(name, 0), name in old["excused"]
        case["objections"][place] = old["objections"].get(name, 0)
    votes, weights = np.reshape(old["votes"], (len(WEIGHTS), len(CLASSES))), np.array(list(WEIGHTS.values()))
    case["votes"][: len(WEIGHTS)] = weights * votes[:, 1:].sum(axis=1)
    case["weights"][: len(WEIGHTS)] = weights * votes.sum(axis=1)
    for which, name in enumerate(("sources", "destinations", "ports", "protocols")):
        heaviest = sorted(old[name]["weights"].items(), key=lambda entry: -entry[1])[: c.TALLIED]
        for place, (value, weight) in enumerate(heaviest):
            case["tallies"][which, place] = *(halves(int(value)) if which < c.AIMS else (0, int(value))), weight


def fill_picture(case: np.void, activity: dict[str, Any]) -> None:
    packets = activity["packets"]
    case["step"], case["origin"] = packets["step"], packets["first"] * packets["step"]
    case["buckets"] = len(packets["amounts"])
    for series, timeline in enumerate((packets, activity["requests"])):
        buckets = (timeline["first"] + np.arange(len(timeline["amounts"]))) * timeline["step"] // packets["step"]
        np.add.at(case["amounts"][series], (buckets - packets["first"]).clip(0, c.BUCKETS - 1), timeline["amounts"])


def fill_marks(case: np.void, marks: list[list[float]], visits: float | None) -> None:
    """Given its `visits` so far, the marks are intervals, which are now kept as a running count of visits."""
    times, values = np.array(marks[:: 2 if len(marks) > c.MARKS else 1], float).T
    times = (times - case["origin"]) / SECOND
    if visits is not None:
        values = np.cumsum(np.diff(times, prepend=times[0]) / np.maximum(values, 1e-3))
        values += visits - values[-1]
    case["marks"][: len(times)] = np.column_stack([times, values])
    case["marks_kept"] = case["marks_seen"] = len(times)


def fill_case(case: np.void, old: dict[str, Any]) -> None:
    (attack, source, destination), detector = old["key"], DETECTORS[old["key"][0]]
    first, latest = (dict(zip(SIGHTING, old[name], strict=True)) for name in ("first", "latest"))
    case["attack"], case["key"] = list(DETECTORS).index(attack), halves(source) + halves(destination)
    case["clock"], case["first_clock"], case["bundle"] = latest["clock"], first["clock"], packed_name(latest["bundle"])
    flow = [first[name] for name in ("source_port", "destination_port", "protocol", "start", "flow")]
    case["identity"] = halves(first["source"]) + halves(first["destination"]) + [*flow, 0]
    case["doubt"] = next((number for number, words in enumerate(DOUBTS, 1) if words in (old["notice"] or "")), 0)
    case["origin"], case["step"] = old["start"], SECOND
    fill_evidence(case, old)
    if old.get("activity", {}).get("packets", {}).get("amounts"):
        fill_picture(case, old["activity"])
    features = np.array([[latest["measures"].get(name, 0) for name in COLUMN]], np.float32)
    features[0, COLUMN["service_long_open"]] = old["most_open"]
    rows = Rows(features, one := np.zeros(1, int), one, lambda: one > 0)
    derived = detector.derive(rows)
    for place, fact in enumerate(detector.facts):
        case["facts"][place] = case["peaks"][place] = (derived[fact] if fact in derived else rows[fact])[0]
    if marks := old.get("activity", {}).get("intervals" if attack == BOT else "ports", {}).get("kept"):
        fill_marks(case, marks, derived["gaps"][0] if attack == BOT else None)


def sample_of(row: dict[str, Any], features: dict[str, float]) -> bytes:
    sample = blank_samples(1)
    for part, values in {"row": row, "features": features}.items():
        for name, value in values.items():
            sample[part][name] = value
    return sample.tobytes()


def cases_of(keeper: dict[str, Any]) -> Cases:
    cases, samples = np.zeros(len(keeper["cases"]), c.CASE), {}
    for slot, old in enumerate(keeper["cases"]):
        fill_case(cases[slot], old)
        samples[slot] = [sample_of(*sample) for sample in old["samples"]]
    check(cases)
    return Cases(cases, list(WEIGHTS), samples)


def state_of(site: str, text: bytes) -> SiteState:
    old = json.loads(text)
    sensors = {name: Heard(**heard) for name, heard in old["sensors"].items()}
    trackers = {
        Stream(sensor, next(reversed(sensors.get(sensor, Heard()).runs), "")): cases_of(keeper)
        for sensor, keeper in old["site"]["keepers"].items()
    }
    for number, merged in enumerate(incidents := old["site"]["incidents"]):
        merged |= {"number": number, "turn": number, "told": merged["sequence"] > 0}
        for view in merged["views"].values():
            view |= {"signature": DETECTORS[view["attack"]].signature, "estimated": COUNTS}
    return SiteState(site, old["partition"], old["offset"], sensors, trackers, INCIDENTS.validate_python(incidents))
