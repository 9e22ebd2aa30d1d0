"""All the stages in one process, with no broker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vedette_contracts import bundle
from vedette_contracts.incident import Incident
from vedette_processor.keeper import Keeper
from vedette_processor.score import Scorer
from vedette_sensor.meter import Meter
from vedette_sensor.reading import Examined, PathLike, Progress, Reading

SHIPPED_BUNDLE = Path(__file__).with_name("default.vedette")


class Detection(list[Incident]):
    """Incidents in their final state, and what was examined to find them."""

    def __init__(self) -> None:
        self.examined = Examined()
        self.rows = 0
        self.suspects = 0


def load_scorer(path: PathLike | None) -> Scorer:
    return Scorer(bundle.read(path or SHIPPED_BUNDLE))


def detect_files(
    paths: Sequence[PathLike],
    scorer: Scorer,
    *,
    separately: bool = False,
    sensor: str = "vedette",
    progress: Progress | None = None,
) -> Detection:
    detection = Detection()
    for files in [[path] for path in paths] if separately else [paths]:
        reading = Reading(files, Meter(), detection.examined, progress)
        keeper = Keeper(scorer.bundle.description.consensus, sensor)
        latest: dict[str, Incident] = {}
        for batch in reading:
            suspects = scorer.score(batch)
            detection.rows += len(batch.rows)
            detection.suspects += len(suspects.votes)
            latest |= {incident.id: incident for incident in keeper.observe(suspects)}
        latest |= {incident.id: incident for incident in keeper.finish()}
        detection.examined.counters += Counter({"cases evicted": keeper.evicted})
        detection += [
            replace(incident, file=reading.file_of(incident.first_flow))
            for incident in sorted(latest.values(), key=lambda incident: incident.start)
            if not incident.successor  # the wider incident holds its counts
        ]
    return detection
