"""How many of the lab's held-out recordings keep their verdicts under each flaw of a capture."""

import tempfile
from pathlib import Path

from benchmarks.measure import show_row, verdict
from lab import containers, flaws, traces
from lab.histories import EXAMPLES
from lab.record import RECORDINGS
from vedette.detection import Detector, load_scorer
from vedette_contracts.settings import Settings


def main() -> None:
    detector, targets = Detector(load_scorer(Settings()), Settings()), {}
    paths = [*RECORDINGS.glob("*/*-0.pcap.gz"), *EXAMPLES.glob("*.pcap.gz")]
    expected = {path: flaws.verdicts(detector.files([path])) for path in paths}
    show_row("Flaw", f"Same incidents, of {len(paths)}", "Same attacks, perhaps in two parts", heading=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, flaw in (flaws.EVIDENT | flaws.AMBIGUOUS).items():
            same = alike = 0
            for path in paths:
                containers.write(flaw(traces.read(path)), capture := Path(folder, "capture"))
                found = flaws.verdicts(detector.files([capture]))
                same, alike = same + (found == expected[path]), alike + (set(found) == set(expected[path]))
            show_row(name, same, alike)
            targets[f"{name} changes {len(paths) - same} verdicts"] = same == len(paths)
    verdict(targets)


if __name__ == "__main__":
    main()
