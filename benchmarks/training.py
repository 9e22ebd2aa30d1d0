"""Time and memory to build a new bundle from the lab's recordings, augmented once and ten times over."""

import sys
import tempfile

from benchmarks.measure import VEDETTE, measure, show_row
from vedette_contracts import manifest


def main() -> None:
    show_row("Captures", "Seconds", "CPU seconds", "Peak MB", heading=True)
    for variants in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            listed = f"{folder}/manifest.csv"
            measure([sys.executable, "-m", "lab", "augment", "--variants", variants, "--output", folder])
            cost = measure([VEDETTE, "train", "--captures", listed, "-o", folder])
            captures = sum(entry.use != "evaluate" for entry in manifest.read(listed))
            show_row(f"{captures:,}", f"{cost.wall:.0f}", f"{cost.cpu:.0f}", f"{cost.megabytes:,.0f}")


if __name__ == "__main__":
    main()
