"""How often both stages are named when a scan comes before or after another attack between the same two hosts."""

import argparse
import tempfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from benchmarks.measure import show_row
from benchmarks.side_by_side import PUBLIC
from lab import chains, containers, traces
from lab.chains import Stage
from lab.record import RECORDINGS
from vedette.detection import Detector, load_scorer
from vedette_contracts import manifest
from vedette_contracts.classes import PORT_SCAN
from vedette_contracts.manifest import Entry
from vedette_contracts.settings import Settings


def stages(entries: Iterable[Entry], detector: Detector) -> list[Stage]:
    """The held-out attacks that are named when they are alone."""
    found = (
        (entry, chains.stage(traces.read(entry.path), detector.files([entry.path])))
        for entry in entries
        if entry.use == "evaluate"
    )
    return [stage for entry, stage in found if stage and stage.attack == entry.label]


def both_named(first: Stage, second: Stage, pause: float, detector: Detector) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        containers.write(chains.chained(first, second, pause), capture := Path(folder, "capture"))
        return sorted(one.attack for one in detector.files([capture])) == sorted([first.attack, second.attack])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=Path, default=PUBLIC)
    detector = Detector(load_scorer(Settings()), Settings())
    show_row("Captures", "Pairs", "Scan first, 2 s apart", "60 s apart", "Scan last, 2 s apart", heading=True)
    for name, path in {"Lab": RECORDINGS / "manifest.csv", "Public": parser.parse_args().captures}.items():
        every = stages(manifest.read(path), detector)
        scans = [stage for stage in every if stage.attack == PORT_SCAN]
        pairs = list(product(scans, [stage for stage in every if stage.attack != PORT_SCAN]))
        first = [sum(both_named(scan, other, pause, detector) for scan, other in pairs) for pause in (2, 60)]
        show_row(name, len(pairs), *first, sum(both_named(other, scan, 2, detector) for scan, other in pairs))


if __name__ == "__main__":
    main()
