"""CIC rows in Vedette's terms, for the members that see one flow alone."""

import numpy as np

from vedette_contracts.classes import DDOS, DOS
from vedette_contracts.features import COLUMN, FEATURES, PORTABLE
from vedette_contracts.records import TCP, UDP
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.datasets.columns import CIC2017, CORRECTED
from vedette_trainer.data.datasets.table import FlowTable
from vedette_trainer.data.examples import Examples

SIDES = {
    "client": ("Total Fwd Packets", "Total Length of Fwd Packets", "Fwd Packet Length Max"),
    "server": ("Total Backward Packets", "Total Length of Bwd Packets", "Bwd Packet Length Max"),
}
NEEDED = {"Flow Duration", "PSH Flag Count", "Init_Win_bytes_forward", *SIDES["client"], *SIDES["server"]}
MOST_PADDING = 6


def is_tcp(table: FlowTable) -> np.ndarray:
    return table["Protocol"] == TCP if "Protocol" in table.columns else table["Init_Win_bytes_forward"] >= 0


def portable(table: FlowTable) -> FlowTable:
    """The rows that Vedette would have cut the same way."""
    table = table.classified()
    if not set(table.columns) >= NEEDED:
        return table.without(np.ones(len(table), bool), "lacking the columns that Vedette shares with CIC")
    if table.release == CORRECTED:
        return table
    # The original meter made a second row of each teardown. Its PSH column says that a row began with a SYN.
    return table.without(is_tcp(table) & (table["PSH Flag Count"] == 0), "remnant of another row's connection")


def as_examples(table: FlowTable) -> Examples:
    """Only the portable features are filled in. DDoS becomes DoS, since CIC's has one source address."""
    if not len(table):
        return Examples.joined([])
    tcp = is_tcp(table)
    values = {"duration": table["Flow Duration"] / 1000, "is_tcp": tcp}
    values["is_udp"] = table["Protocol"] == UDP if "Protocol" in table.columns else ~tcp
    for side, (packets, size, largest) in SIDES.items():
        # 2017 counts Ethernet padding as payload. That can be undone only where there was nothing else.
        padding = (table.release == CIC2017) & tcp & (table[largest] <= MOST_PADDING)
        values |= {f"{side}_packets": table[packets], f"{side}_bytes": np.where(padding, 0, table[size])}
    features = np.zeros((len(table), len(FEATURES)), np.float32)
    for name in PORTABLE:
        features[:, COLUMN[name]] = np.maximum(values[name], 0)
    labels = table.labels
    return Examples(features, np.where(labels == CLASSES.index(DDOS), CLASSES.index(DOS), labels))
