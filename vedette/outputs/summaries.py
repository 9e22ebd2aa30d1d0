"""A run in a sentence or two: its verdict, and what was examined."""

from collections import Counter
from typing import TYPE_CHECKING

from vedette.outputs.terminal import printable
from vedette_contracts.incident import moment
from vedette_contracts.records import SECOND
from vedette_contracts.wording import count, duration

if TYPE_CHECKING:
    from vedette.detection import Detection
    from vedette_sensor.inputs.reading import Examined


def verdict(detection: "Detection") -> str:
    if not detection.examined.flows:
        return "Nothing could be judged: no packet was decoded."
    incidents = sum(incident.shown for incident in detection) + detection.earlier
    return f"{count(incidents, 'incident')}." if incidents else "No incidents."


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.most_common())


def summary(examined: "Examined") -> str:
    text = f"Examined {count(examined.packets, 'packet')} in {count(examined.flows, 'flow')}"
    text += f" from {count(examined.files, 'file')}" * (examined.files > 1)
    if examined.span:
        first, last = examined.span
        text += f", covering {duration((last - first) / SECOND)} from {moment(first):%Y-%m-%d %H:%M:%S} UTC"
    text += "."
    if examined.undecoded and examined.flows:
        text += f" Nothing could be judged in {printable(', '.join(examined.undecoded))}."
    if examined.skipped:
        text += f" Skipped {count(examined.skipped.total(), 'packet')}: {listed(examined.skipped)}."
    return text + f" Also counted: {listed(examined.counters)}." * bool(examined.counters)
