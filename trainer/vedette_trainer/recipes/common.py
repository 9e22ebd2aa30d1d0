"""What the recipes share: choosing a release, and the two splits that each is scored on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vedette_contracts.errors import VedetteError
from vedette_trainer.data.datasets.table import CREDITS, FlowTable
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION, split_rows, twins
from vedette_trainer.outputs import write_files

Report = Callable[[str], None]
Parts = dict[str, np.ndarray]
Metrics = dict[str, Any]
RANDOM, NO_DUPLICATES = "random_split", "no_duplicate_split"
FEWEST_ROWS = 50


def one_release(tables: dict[str, FlowTable], accepted: tuple[str, ...], report: Report) -> FlowTable:
    """Releases cut flows differently, so they are never mixed. The first in `accepted` wins."""
    release = next((name for name in accepted if name in tables), None)
    if not release:
        raise VedetteError(f"this recipe needs rows of {' or '.join(accepted)}")
    if others := [name for name in tables if name != release]:
        report(f"using {release}, and leaving out {' and '.join(others)}")
    table = tables[release].classified()
    report(table.describe())
    check_learnable(table.labels, release)
    return table


def check_learnable(labels: np.ndarray, name: str) -> None:
    if len(labels) < FEWEST_ROWS or len(np.unique(labels)) < 2:
        raise VedetteError(
            f"{name} needs at least {FEWEST_ROWS} rows and two classes, "
            f"and has {len(labels)} and {len(np.unique(labels))}"
        )


def both_splits(values: np.ndarray, labels: np.ndarray, shares: tuple[float, float], seed: int) -> dict[str, Parts]:
    """Row numbers by part. `shares` are those of validation and test."""
    splits = {
        RANDOM: split_rows(labels, np.arange(len(labels)), shares, seed),
        NO_DUPLICATES: split_rows(labels, twins(values), shares, seed),
    }
    if not all(len(parts[part]) for parts in splits.values() for part in (TRAIN, VALIDATION, TEST)):
        raise VedetteError("there are too few distinct rows to split")
    return splits


def about(table: FlowTable) -> Metrics:
    return {
        "release": table.release,
        "rows": len(table),
        "dropped": dict(table.dropped),
        "credit": CREDITS[table.release],
    }


def finish(output: Path, files: dict[str, bytes], metrics: Metrics) -> str:
    """The paper's split is at the top level of the metrics, and the other beside it."""
    write_files(output, files, metrics)
    return (
        f"Wrote {output}. Accuracy {metrics['accuracy']:.4f} and macro F1 {metrics['macro_f1']:.4f} "
        "on the random split; "
        f"{metrics[NO_DUPLICATES]['accuracy']:.4f} and {metrics[NO_DUPLICATES]['macro_f1']:.4f} "
        "with no duplicate across it."
    )
