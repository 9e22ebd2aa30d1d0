"""Time and memory to load three million CIC-IDS2017 rows, the size of the full release, from CSV."""

import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import measure, verdict

ROWS, FILES = 3_000_000, 8
MOST_SECONDS, MOST_MEGABYTES = 30, 4000
LOAD = """
import sys, pathlib, vedette_trainer.datasets.files as files
files.load([pathlib.Path(sys.argv[1])])["CIC-IDS2017"].classified()
"""


def main() -> None:
    sample = pyarrow.parquet.read_table(sys.argv[1] if sys.argv[1:] else "../shared/data/flows/cicids2017.parquet")
    folder, rng = Path("build/benchmark/cic"), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        pyarrow.csv.write_csv(
            sample.drop_columns("source").take(rng.integers(len(sample), size=ROWS // FILES)), folder / f"{number}.csv"
        )
    cost = measure([sys.executable, "-c", LOAD, str(folder)])
    print(f"{ROWS:,} rows in {sum(path.stat().st_size for path in folder.iterdir()) / 1e9:.2f} GB of CSV")
    verdict(
        {
            f"{cost.wall:.1f} s (under {MOST_SECONDS})": cost.wall < MOST_SECONDS,
            f"{cost.megabytes:,.0f} MB (under {MOST_MEGABYTES:,})": cost.megabytes < MOST_MEGABYTES,
        }
    )


if __name__ == "__main__":
    main()
