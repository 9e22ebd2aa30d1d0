"""One self-contained page about a detection, to attach to a ticket."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path

from vedette.detection import Detection
from vedette.outputs import summaries
from vedette.outputs.terminal import printable
from vedette.web.view import incident_view, render, static
from vedette_contracts.classes import SEVERITIES

MOST_IN_FULL, MOST_CHARTS, MOST_MARKED = 200, 12, 60


def write_report(path: Path, detection: Detection, sources: list[str], bundle: str) -> None:
    """Past the limits, the gravest incidents get the room."""
    numbers = range(1, len(detection) + 1)
    gravest = sorted(numbers, key=lambda number: -SEVERITIES[detection[number - 1].severity])
    views = {
        number: incident_view(detection[number - 1], detection.evidence_of(detection[number - 1].id))
        for number in sorted(gravest[:MOST_IN_FULL])
    }
    marks: dict[str | None, list[int]] = {file: [] for file in detection.traffic}
    for number in gravest:
        marks.get(None if None in marks else detection[number - 1].file, []).append(number)
    charts = [
        (file and printable(file), detection.traffic[file], sorted(marks[file][:MOST_MARKED]))
        for file in sorted(marks, key=lambda file: not marks[file])[:MOST_CHARTS]
        if detection.traffic[file].amounts
    ]
    severities = Counter(incident.severity for incident in detection if incident.shown)
    page = render(
        "report.html",
        style=static("incident.css"),
        detection=detection,
        verdict=summaries.verdict(detection),
        summary=summaries.summary(detection.examined),
        problems=list(map(printable, detection.examined.problems)),
        severities={name: severities[name] for name in reversed(SEVERITIES) if severities[name]},
        gravest=gravest[0] if gravest else None,
        sources=list(map(printable, sources)),
        charts=charts,
        views=views,
        bundle=bundle,
        version=version("vedette"),
    )
    path.write_text(page, encoding="utf-8")
