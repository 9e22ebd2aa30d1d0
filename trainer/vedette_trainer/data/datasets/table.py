"""Rows of one release, ready for training."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from vedette_processor.detectors import CLASSES
from vedette_trainer.data.datasets.columns import CIC2017, CIC2018, CORRECTED, NSL_KDD
from vedette_trainer.data.datasets.labels import LABELS

KINDS = sorted(set(LABELS.values()))
SHARAFALDIN = (
    'I. Sharafaldin, A. Habibi Lashkari, A. A. Ghorbani, "Toward Generating a New Intrusion Detection Dataset and '
    'Intrusion Traffic Characterization", ICISSP 2018'
)
CREDITS = {
    CIC2017: f"CIC-IDS2017, Canadian Institute for Cybersecurity: {SHARAFALDIN}",
    CIC2018: f"CSE-CIC-IDS2018, https://registry.opendata.aws/cse-cic-ids2018/: {SHARAFALDIN}",
    CORRECTED: "The corrected CIC-IDS2017 and CSE-CIC-IDS2018: L. Liu, G. Engelen, T. Lynar, "
    'D. Essam, W. Joosen, "Error '
    'Prevalence in NIDS datasets: A Case Study on CIC-IDS-2017 and CSE-CIC-IDS-2018", '
    f"IEEE CNS 2022, after {SHARAFALDIN}",
    NSL_KDD: "NSL-KDD: M. Tavallaee, E. Bagheri, W. Lu, A. A. Ghorbani, "
    '"A Detailed Analysis of the KDD CUP 99 Data Set", '
    "IEEE CISDA 2009",
}


@dataclass(frozen=True)
class FlowTable:
    release: str
    columns: tuple[str, ...]
    values: np.ndarray
    kinds: np.ndarray  # places in KINDS
    categories: dict[str, np.ndarray] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.columns.index(name)]

    @property
    def attacks(self) -> np.ndarray:
        return np.array([kind.attack for kind in KINDS], object)[self.kinds]

    @property
    def labels(self) -> np.ndarray:
        """Each row's class, or -1."""
        return np.array([CLASSES.index(kind.outcome) if kind.outcome in CLASSES else -1 for kind in KINDS])[self.kinds]

    def without(self, unwanted: np.ndarray, reason: str) -> "FlowTable":
        if not unwanted.any():
            return self
        return replace(self.only(~unwanted), dropped=self.dropped + Counter({reason: int(unwanted.sum())}))

    def only(self, chosen: np.ndarray) -> "FlowTable":
        categories = {name: values[chosen] for name, values in self.categories.items()}
        return replace(self, values=self.values[chosen], kinds=self.kinds[chosen], categories=categories)

    def classified(self) -> "FlowTable":
        """Only the rows of the seven classes."""
        unwanted, dropped = self.labels < 0, self.dropped.copy()
        for kind, rows in zip(*np.unique(self.kinds[unwanted], return_counts=True), strict=True):
            dropped[KINDS[kind].outcome] += int(rows)
        return replace(self.without(unwanted, ""), dropped=dropped)

    def describe(self) -> str:
        reasons = "; ".join(f"{rows:,} {reason}" for reason, rows in self.dropped.most_common())
        return f"{self.release}: {len(self):,} rows" + f", and dropped {reasons}" * bool(reasons)


def joined(tables: list[FlowTable]) -> FlowTable:
    """Tables of one release. Those that lack the others' columns are left out, and counted."""
    # Only one of the two 2017 layouts has Protocol, so it is not required.
    needed = set(max(tables, key=lambda table: len(table.columns)).columns) - {"Protocol"}
    whole = [table for table in tables if needed <= set(table.columns)]
    columns = tuple(name for name in whole[0].columns if all(name in table.columns for table in whole))
    lacking = Counter({"in a file that lacks columns": sum(map(len, tables)) - sum(map(len, whole))})
    return FlowTable(
        tables[0].release,
        columns,
        np.concatenate(
            [t.values if t.columns == columns else t.values[:, list(map(t.columns.index, columns))] for t in whole]
        ),
        np.concatenate([table.kinds for table in whole]),
        {name: np.concatenate([table.categories[name] for table in whole]) for name in whole[0].categories},
        sum((table.dropped for table in tables), +lacking),
    )
