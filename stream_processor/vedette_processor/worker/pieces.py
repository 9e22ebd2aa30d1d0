"""A piece of a checkpoint: a page of cases with their samples, as NumPy files, or a shard of incidents, as JSON."""

import io

import numpy as np
from pydantic import TypeAdapter

from vedette_contracts.features import FEATURES
from vedette_contracts.finding import MOST_CLASSES
from vedette_processor.detectors import DETECTORS
from vedette_processor.incidents.cases import BUCKETS, CASE, MARKS
from vedette_processor.incidents.evidence import SAMPLE, Samples
from vedette_processor.incidents.merger import Merged
from vedette_processor.incidents.table import PAGE
from vedette_processor.incidents.tracker import Tracker

INCIDENTS = TypeAdapter(list[Merged])
BY_CLASS = ("excused", "objections", "verdicts")
# Each class, in the order that cases number them, with the names of its facts.
Classes = dict[str, tuple[str, ...]]
TODAYS_CLASSES: Classes = {name: detector.facts for name, detector in DETECTORS.items()}


def pack_page(tracker: Tracker, page: int) -> bytes:
    places = np.flatnonzero(tracker.table.kinds[page * PAGE : (page + 1) * PAGE] >= 0)
    slots = page * PAGE + places
    samples = [tracker.samples.get(slot, []) for slot in slots.tolist()]
    sampled = np.frombuffer(b"".join(sample for some in samples for sample in some), SAMPLE)
    packed = io.BytesIO()
    for array in (places, tracker.table.cases.take(slots), places.repeat(list(map(len, samples))), sampled):
        np.save(packed, array)
    return packed.getvalue()


def copy_by_name(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Fields that the source lacks keep their values."""
    for name in set(target.dtype.names or ()) & set(source.dtype.names or ()):
        if target.dtype[name].names:
            copy_by_name(target[name], source[name])
        else:
            target[name] = source[name]
    return target


def blank_samples(number: int) -> np.ndarray:
    samples = np.zeros(number, SAMPLE)
    samples["features"] = tuple(feature.default for feature in FEATURES)
    return samples


def in_todays_classes(cases: np.ndarray, classes: Classes) -> np.ndarray:
    places, stored = np.array([list(DETECTORS).index(name) for name in classes]), cases.copy()
    cases["attack"] = places[stored["attack"]]
    for field in (*BY_CLASS, "facts", "peaks"):
        cases[field] = 0
    for field in BY_CLASS:
        cases[field][:, places] = stored[field][:, : min(len(places), MOST_CLASSES)]
    for attack, (name, facts) in enumerate(classes.items()):
        own = stored["attack"] == attack
        for place, fact in enumerate(TODAYS_CLASSES[name]):
            for field in ("facts", "peaks") if fact in facts else ():
                cases[field][own, place] = stored[field][own, facts.index(fact)]
    return cases


def check(cases: np.ndarray) -> None:
    """A kernel indexes by these without looking."""
    for field, (least, most) in {"marks_kept": (0, MARKS), "buckets": (0, BUCKETS), "step": (1, 1 << 62)}.items():
        if ((cases[field] < least) | (cases[field] > most)).any():
            raise ValueError(f"a case's {field} is out of range")


def unpack_page(packed: bytes, classes: Classes) -> tuple[np.ndarray, dict[int, Samples]]:
    """The page, and the samples by their case's place on it."""
    file, page, samples = io.BytesIO(packed), np.zeros(PAGE, CASE), dict[int, Samples]()
    places, stored, owners, sampled = (np.lib.format.read_array(file) for _ in range(4))
    cases = copy_by_name(np.zeros(len(stored), CASE), stored)
    check(cases)
    page[places] = in_todays_classes(cases, classes)
    for place, sample in zip(owners.tolist(), copy_by_name(blank_samples(len(sampled)), sampled), strict=True):
        samples.setdefault(place, []).append(sample.tobytes())
    return page, samples
