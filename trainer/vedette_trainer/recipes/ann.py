"""Joshua Shoemaker's "Inspector Gadget ANN": pruned features, SMOTE, a 250-100-50 network, and full INT8."""

import json
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

from vedette_contracts.classes import BOT, BRUTE_FORCE, WEB_ATTACK
from vedette_processor.detectors import CLASSES
from vedette_trainer.data.balance import downsampled_benign, equal_sample, smoted
from vedette_trainer.data.datasets.columns import CIC2017, CIC2018, CORRECTED
from vedette_trainer.data.datasets.table import FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.selection import least_redundant
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION
from vedette_trainer.models import neural
from vedette_trainer.models.metrics import measure
from vedette_trainer.models.neural import keras
from vedette_trainer.recipes.common import (
    NO_DUPLICATES,
    RANDOM,
    Metrics,
    Parts,
    Report,
    about,
    both_splits,
    finish,
    one_release,
)

WHOLE_FLOW = (
    *("Bwd Packet Length Mean", "Packet Length Mean", "Bwd Packet Length Max", "Max Packet Length", "Flow Duration"),
    *("Idle Mean", "Idle Min", "Idle Max", "Fwd IAT Max", "Flow IAT Max"),
)
# The published SMOTE targets over the full release's training rows of each class.
GROWTH = {BRUTE_FORCE: 5.8, WEB_ATTACK: 8.6, BOT: 8.7}
NEIGHBOURS, CALIBRATION_ROWS, PATIENCE = 15, 50, 3
REDUNDANT, DROPOUT, BATCH, EPOCHS = 0.95, 0.1, 256, 60
RATE, RATE_KEPT_PER_EPOCH = 4e-3, 0.88
DEVIATIONS = [
    "The scaler takes sign(x) * log(1 + |x|), not x. On raw values, INT8 loses up to two points of accuracy.",
    "Features are selected on the training split, not on all rows.",
    "SMOTE targets are the published ones as multiples of each class's rows, and no larger than the benign class.",
    f"The source leaves these open: features are redundant at a correlation of {REDUNDANT}, dropout is {DROPOUT}, "
    f"batches hold {BATCH} rows, and the optimizer is Adam with a decaying rate.",
    "The model's input and output are INT8 too. Its scaler is stored as JSON.",
]


def architecture(width: int) -> keras.Model:
    layers = [keras.Input((width,))]
    for units in neural.FUNNEL[:2]:
        layers += [
            keras.layers.Dense(units, "relu"),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.Dropout(DROPOUT),
        ]
    return keras.Sequential(
        [*layers, keras.layers.Dense(neural.FUNNEL[2], "relu"), keras.layers.Dense(len(CLASSES), "softmax")]
    )


def compressed(values: np.ndarray) -> np.ndarray:
    """All inputs share INT8's 256 steps. Left as they are, a few outliers set the step and most values round to one."""
    return np.sign(values) * np.log1p(np.abs(values))


def attempt(
    rows: Examples, columns: tuple[str, ...], parts: Parts, seed: int, report: Report
) -> tuple[dict[str, bytes], Metrics]:
    train = rows[parts[TRAIN]]
    # The published target is the class's place in the alphabet.
    alphabetical = np.argsort(np.argsort([name.upper() for name in CLASSES]))[train.labels]
    chosen = [
        place for place in least_redundant(train.features, alphabetical, REDUNDANT) if columns[place] not in WHOLE_FLOW
    ]
    train, validation, test = (
        Examples(rows.features[parts[part]][:, chosen], rows.labels[parts[part]]) for part in (TRAIN, VALIDATION, TEST)
    )
    counts = np.bincount(train.labels, minlength=len(CLASSES))
    wanted = {
        CLASSES.index(name): min(int(factor * counts[CLASSES.index(name)]), counts[0])
        for name, factor in GROWTH.items()
    }
    train = smoted(train, wanted, NEIGHBOURS, seed)
    scaler = StandardScaler().fit(compressed(train.features))
    train, validation, test = (
        Examples(scaler.transform(compressed(part.features)), part.labels) for part in (train, validation, test)
    )

    neural.seed_all(seed)
    model = architecture(len(chosen))
    steps = EPOCHS * max(len(train) // BATCH, 1)
    rate = keras.optimizers.schedules.ExponentialDecay(RATE, steps // EPOCHS, RATE_KEPT_PER_EPOCH)
    neural.fit(
        model,
        keras.optimizers.Adam(rate),
        train,
        validation,
        neural.Schedule(steps, EPOCHS, BATCH, PATIENCE),
        seed,
        report,
    )
    stored = neural.quantize(model, equal_sample(train, CALIBRATION_ROWS, seed).features)
    features = [columns[place] for place in chosen]
    preprocessing = {
        "features": features,
        "mean": scaler.mean_.tolist(),
        "scale": scaler.scale_.tolist(),
        "before_scaling": "sign(x) * log(1 + abs(x))",
        "classes": CLASSES,
    }
    metrics = measure(neural.predict_quantized(stored, test.features), test.labels)
    metrics |= {"float": measure(neural.predict(model, test.features), test.labels), "features": features}
    return {"model.tflite": stored, "preprocessing.json": json.dumps(preprocessing).encode()}, metrics


def run(tables: dict[str, FlowTable], output: Path, seed: int, report: Report) -> str:
    table = one_release(tables, (CIC2017, CORRECTED, CIC2018), report)
    rows = downsampled_benign(Examples(table.values, table.labels), seed)
    results = {}
    for name, parts in both_splits(rows.features, rows.labels, (0.1, 0.1), seed).items():
        results[name] = attempt(rows, table.columns, parts, seed, lambda line, name=name: report(f"{name}: {line}"))  # type: ignore[misc]
    files, metrics = results[RANDOM]
    return finish(
        output,
        files,
        metrics | {NO_DUPLICATES: results[NO_DUPLICATES][1], "data": about(table), "deviations": DEVIATIONS},
    )
