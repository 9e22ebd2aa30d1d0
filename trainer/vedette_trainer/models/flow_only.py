"""The members that learn from CIC rows, which have no neighbours: the shape model and the spectrogram CNN."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from xgboost import XGBClassifier

from vedette_contracts.bundle import SHAPE, SPECTROGRAM, Input
from vedette_contracts.classes import BENIGN, DOS
from vedette_contracts.errors import VedetteError
from vedette_contracts.features import PORTABLE
from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.members import EnsembleMember
from vedette_processor.scoring.scaling import Scaler
from vedette_processor.scoring.spectrogram import images
from vedette_trainer.data.balance import balanced, capped, equal_sample
from vedette_trainer.data.datasets.columns import NSL_KDD
from vedette_trainer.data.datasets.conversion import as_examples, portable
from vedette_trainer.data.datasets.table import CREDITS, FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION, split_rows, twins
from vedette_trainer.models import image_models, neural
from vedette_trainer.models.ensemble import fit_members
from vedette_trainer.models.metrics import measure

IMAGE_SIZE = 17
MOST_ROWS_PER_CLASS = 100_000
FEWEST_ROWS = 30


class FlowOnly(NamedTuple):
    stored: dict[str, bytes]
    inputs: list[Input]
    image_size: int
    metrics: dict[str, Any]
    credits: list[str]


NONE = FlowOnly({}, [], IMAGE_SIZE, {}, [])


def fit(tables: dict[str, FlowTable], seed: int, report: Callable[[str], None]) -> FlowOnly:
    if NSL_KDD in tables:
        report("leaving out NSL-KDD, which has no packet counts; the recipes can use it")
    usable = [portable(table) for release, table in tables.items() if release != NSL_KDD]
    for table in usable:
        report(table.describe())
    rows = Examples.joined(
        [as_examples(table.only(capped(table.labels, MOST_ROWS_PER_CLASS, seed))) for table in usable]
    )
    if len(rows) < FEWEST_ROWS or not 0 < np.count_nonzero(rows.labels) < len(rows):
        raise VedetteError("the flow files need usable CIC rows of both benign traffic and attacks")
    parts = split_rows(rows.labels, twins(rows.features), (0.1, 0.1), seed)
    scaler = Scaler.fit(rows.features[parts[TRAIN]], PORTABLE)
    train, validation, test = (
        Examples(scaler.scale(rows.features[parts[part]]), rows.labels[parts[part]])
        for part in (TRAIN, VALIDATION, TEST)
    )
    estimator = XGBClassifier(n_estimators=15, max_depth=6, learning_rate=0.4, random_state=seed)
    stored = fit_members({SHAPE: estimator}, balanced(train, seed), len(CLASSES), report)
    metrics = {SHAPE: measure(EnsembleMember(stored[SHAPE]).votes(test.features), test.labels)}

    def pictures(part: Examples) -> Examples:
        part = part[np.isin(part.labels, (0, CLASSES.index(DOS)))]
        return Examples(images(part.features, IMAGE_SIZE), np.minimum(part.labels, 1))

    train, validation, test = map(pictures, (train, validation, test))
    if all(len(np.unique(part.labels)) == 2 for part in (train, validation, test)):
        report("fitting the spectrogram CNN")
        model = image_models.fit(image_models.cnn, train, validation, 2, seed)
        stored[SPECTROGRAM] = neural.quantize(model, equal_sample(train, image_models.CALIBRATION_ROWS, seed).features)
        metrics[SPECTROGRAM] = measure(
            neural.predict_quantized(stored[SPECTROGRAM], test.features), test.labels, (BENIGN, DOS)
        )
    data = [{"release": table.release, "rows": len(table), "dropped": dict(table.dropped)} for table in usable]
    credits = [CREDITS[table.release] for table in usable if len(table)]
    return FlowOnly(stored, scaler.inputs, IMAGE_SIZE, {"on_cic_rows": metrics, "data": data}, credits)
