"""The `ann` recipe as a detector: CIC's columns are worked out from packets, and every flagged flow is an alert.

The recipe is trained on the columns that can be had from the sensor's packets, which lack TCP windows and header sizes.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from lab import traces
from vedette_contracts.classes import BENIGN
from vedette_contracts.incident import moment
from vedette_contracts.records import SECOND, address
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.datasets import files
from vedette_trainer.data.datasets.columns import CIC2017
from vedette_trainer.models import neural
from vedette_trainer.recipes import ann

FIRST_FIELDS = ["time", "source_high", "source_low", "destination_high", "destination_low"]
STATISTICS = {"Max": "max", "Min": "min", "Mean": "mean", "Std": "std"}
# In the original release these describe the first packet only, under the wrong names.
FIRST_FLAGS = {"FIN": 4, "SYN": 8, "RST": 64, "PSH": 2, "ACK": 16, "URG": 1}


def cic_rows(trace: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """The flows of two packets or more, cut at 120 s, and the first packet of each."""
    numbers, forward = traces.streams(trace)
    packets = pd.DataFrame({"time": trace["time"] // 1000, "size": trace["payload"].astype(float), "forward": forward})
    age = packets["time"] - packets.groupby(numbers)["time"].transform("first")
    packets["flow"] = np.unique(numbers * 10**7 + age // (120 * SECOND // 1000), return_inverse=True)[1]
    firsts, flows = trace[np.unique(packets["flow"], return_index=True)[1]], packets.groupby("flow")
    duration = flows["time"].max() - flows["time"].min()
    seconds = (duration / 1e6).replace(0, np.inf)
    rows = {"Destination Port": pd.Series(firsts["destination_port"]), "Flow Duration": duration}
    rows |= {"Flow Bytes/s": flows["size"].sum() / seconds, "Flow Packets/s": flows.size() / seconds}
    rows |= {f"{name} Flag Count": pd.Series(firsts["flags"] & bit > 0) for name, bit in FIRST_FLAGS.items()}
    rows |= {"Min Packet Length": flows["size"].min(), "Packet Length Std": flows["size"].std()}
    for side, own in {"Flow": packets, "Fwd": packets[forward], "Bwd": packets[~forward]}.items():
        sizes, gaps = own.groupby("flow")["size"], own.groupby("flow")["time"].diff().groupby(own["flow"])
        rows |= {f"{side} IAT {name}": gaps.agg(how) for name, how in STATISTICS.items()}
        if side != "Flow":
            rows |= {f"{side} Packet Length {name}": sizes.agg(how) for name, how in STATISTICS.items()}
            rows |= {f"{side} IAT Total": gaps.sum(), f"{side} Packets/s": sizes.size() / seconds}
            rows[f"Total Length of {side} Packets"] = sizes.sum()
            rows[f"Total {side.replace('Bwd', 'Backward')} Packets"] = sizes.size()
    whole = flows.size().to_numpy() > 1
    return pd.DataFrame(rows).astype(float).fillna(0)[whole], firsts[whole]


class SeedDetector:
    def __init__(self, flows: Path, sample: Path) -> None:
        table, columns = files.load([flows])[CIC2017], tuple(cic_rows(traces.read(sample))[0].columns)
        table = replace(table, columns=columns, values=np.stack([table[name] for name in columns], axis=1))
        with tempfile.TemporaryDirectory() as folder:
            ann.run({CIC2017: table}, Path(folder), 0, lambda _: None)
            self._model = Path(folder, "model.tflite").read_bytes()
            self._preprocessing = json.loads(Path(folder, "preprocessing.json").read_text())

    def alerts(self, path: Path) -> list[Any]:
        """One for each class and pair of hosts, which is kinder to it than one for each flow."""
        (rows, firsts), about = cic_rows(traces.read(path)), self._preprocessing
        if not len(rows):
            return []
        votes = neural.predict_quantized(
            self._model, (ann.compressed(rows[about["features"]].to_numpy()) - about["mean"]) / about["scale"]
        )
        found: dict[tuple[str, ...], Any] = {}
        for verdict, (time, *halves) in zip(votes.argmax(axis=1), firsts[FIRST_FIELDS].tolist(), strict=True):
            key = CLASSES[verdict], str(address(*halves[:2])), str(address(*halves[2:]))
            if key[0] != BENIGN:
                ends = dict(zip(("attack", "source", "destination"), key, strict=True))
                found.setdefault(
                    key, SimpleNamespace(first_flow=0, **ends, id=key, start=moment(time), end=moment(time), shown=True)
                )
        return list(found.values())
