"""Time and memory to load up to three million CIC-IDS2017 rows, the size of the full release, from CSV."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import measure, show_row, verdict

ROWS, FILES = 3_000_000, 8
MOST_SECONDS, MOST_MEGABYTES = 30, 4000
LOAD = """
import sys, pathlib, vedette_trainer.datasets.files as files
files.load([pathlib.Path(sys.argv[1])])["CIC-IDS2017"].classified()
"""


def main() -> None:
    sample = pyarrow.parquet.read_table(sys.argv[1] if sys.argv[1:] else "../shared/data/flows/cicids2017.parquet")
    rng = np.random.default_rng(0)
    show_row("Rows", "GB of CSV", "Seconds", "Peak MB", heading=True)
    for rows in (ROWS // 100, ROWS // 10, ROWS):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(FILES):
                part = sample.drop_columns("source").take(rng.integers(len(sample), size=rows // FILES))
                pyarrow.csv.write_csv(part, f"{folder}/{number}.csv")
            cost = measure([sys.executable, "-c", LOAD, folder])
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
        show_row(f"{rows:,}", f"{size / 1e9:.2f}", f"{cost.wall:.1f}", f"{cost.megabytes:,.0f}")
    verdict(
        {
            f"{cost.wall:.1f} s (under {MOST_SECONDS})": cost.wall < MOST_SECONDS,
            f"{cost.megabytes:,.0f} MB (under {MOST_MEGABYTES:,})": cost.megabytes < MOST_MEGABYTES,
        }
    )


if __name__ == "__main__":
    main()
