"""A flow's features as a grey image, read by a CNN of 8,521 parameters and by an ANN of 249,662."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from vedette_contracts.classes import BENIGN, DDOS, DOS
from vedette_processor.scoring.spectrogram import images
from vedette_trainer.data.balance import equal_sample
from vedette_trainer.data.datasets.columns import CIC2018, NSL_KDD
from vedette_trainer.data.datasets.table import KINDS, FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION
from vedette_trainer.models import image_models, neural
from vedette_trainer.models.metrics import measure
from vedette_trainer.recipes.common import (
    NO_DUPLICATES,
    RANDOM,
    Metrics,
    Parts,
    Report,
    about,
    both_splits,
    check_learnable,
    finish,
)

PUBLISHED_SIZE = 129
SMALLER_SIZES = (65, 33, 17, 13, 9)
TOLERATED_LOSS = 0.002
# With fewer test rows than this, a class's recall is uncertain by more than 15 points either way.
THIN = 30
MIXED = "mixed"
DEVIATIONS = [
    "The paper gives neither its STFT's parameters, nor its scaling, split, optimizer or epochs. Features are "
    "log-scaled to the training split's range; the window is a short Hann window; the split is 70/10/20.",
    "The horizontal spectrogram is the vertical one on its side. The grey level is the logarithm of their ratio.",
    "The multi-class CNN has 16 hidden units. The paper says only that it differs from the binary one's 5.",
    "SlowHTTPTest is kept, as in the paper, although its rows are failed FTP connections.",
]


@dataclass
class Dataset:
    """Scaled features for each split, since the scaling is fitted on its training part."""

    attacks: np.ndarray
    splits: dict[str, Parts]
    scaled: dict[str, list[np.ndarray]]  # one block of rows for each release
    preprocessing: Metrics

    def pictures(self, split: str, size: int) -> np.ndarray:
        blocks = [images(block, size) for block in self.scaled[split]]
        return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    def side_by_side(self, split: str) -> np.ndarray:
        blocks = self.scaled[split]
        width = max(block.shape[1] for block in blocks)
        return np.concatenate(
            [np.pad(block, ((0, 0), (0, width - block.shape[1])), constant_values=-1) for block in blocks]
        )


def floods_only(table: FlowTable) -> FlowTable:
    wanted = [
        place
        for place, kind in enumerate(KINDS)
        if kind.outcome in (BENIGN, DOS, DDOS) or kind.attack == "SlowHTTPTest"
    ]
    return table.without(~np.isin(table.kinds, wanted), "neither benign nor DoS")


def prepared(table: FlowTable, seed: int) -> Dataset:
    check_learnable(table.attacks == BENIGN, table.release)
    values, columns = np.log1p(np.maximum(table.values, 0)), list(table.columns)
    if table.categories:
        encoder = OneHotEncoder(sparse_output=False, dtype=np.float32)
        values = np.hstack([values, encoder.fit_transform(np.stack(list(table.categories.values()), axis=1))])
        columns += encoder.get_feature_names_out(list(table.categories)).tolist()
    splits = both_splits(values, table.kinds, (0.1, 0.2), seed)
    scalers = {name: MinMaxScaler(clip=True).fit(values[parts[TRAIN]]) for name, parts in splits.items()}
    limits = {
        "features": columns,
        "log_low": scalers[RANDOM].data_min_.tolist(),
        "log_high": scalers[RANDOM].data_max_.tolist(),
    }
    return Dataset(
        table.attacks, splits, {name: [scaler.transform(values)] for name, scaler in scalers.items()}, limits
    )


def mixed(first: Dataset, second: Dataset) -> Dataset:
    splits = {
        name: {
            part: np.concatenate([rows, second.splits[name][part] + len(first.attacks)]) for part, rows in parts.items()
        }
        for name, parts in first.splits.items()
    }
    return Dataset(
        np.concatenate([first.attacks, second.attacks]),
        splits,
        {name: first.scaled[name] + second.scaled[name] for name in splits},
        {},
    )


def tasks_of(attacks: np.ndarray) -> dict[str, tuple[np.ndarray, list[str]]]:
    names = [BENIGN, *sorted(set(attacks) - {BENIGN})]
    labels = np.array([names.index(attack) for attack in attacks])
    return {"binary": (np.minimum(labels, 1), [BENIGN, "Attack"]), "multi_class": (labels, names)}


def compare(dataset: Dataset, split: str, seed: int, report: Report) -> tuple[dict[str, Metrics], bytes]:
    """For each task, the CNN's metrics with the others' beside them; and the binary CNN as INT8."""
    parts, pictures, plain = dataset.splits[split], dataset.pictures(split, PUBLISHED_SIZE), dataset.side_by_side(split)
    results, stored = {}, b""
    for task, (labels, names) in tasks_of(dataset.attacks).items():
        train, validation, test = (
            Examples(pictures[parts[part]], labels[parts[part]]) for part in (TRAIN, VALIDATION, TEST)
        )
        scores = {}
        for kind, build in (("cnn", image_models.cnn), ("ann", image_models.ann)):
            model = image_models.fit(build, train, validation, len(names), seed)
            scores[kind] = measure(neural.predict(model, test.features), test.labels, names) | {
                "parameters": model.count_params()
            }
            report(f"{split}, {task}, {kind}: accuracy {scores[kind]['accuracy']:.4f}")
            if (task, kind) == ("binary", "cnn"):
                stored = neural.quantize(model, equal_sample(train, image_models.CALIBRATION_ROWS, seed).features)
                scores["int8_cnn"] = measure(neural.predict_quantized(stored, test.features), test.labels, names)
        tree = DecisionTreeClassifier(random_state=seed).fit(plain[parts[TRAIN]], train.labels)
        guesses = {
            "decision_tree": tree.predict(plain[parts[TEST]]),
            "majority_class": np.full(len(test), np.bincount(train.labels).argmax()),
        }
        scores |= {name: measure(np.eye(len(names))[guess], test.labels, names) for name, guess in guesses.items()}
        tested = np.bincount(test.labels, minlength=len(names))
        results[task] = (
            scores.pop("cnn")
            | scores
            | {"too_thin_to_judge": {names[one]: int(tested[one]) for one in np.flatnonzero(tested < THIN)}}
        )
    return results, stored


def smallest_image(dataset: Dataset, seed: int, report: Report) -> Metrics:
    """Chosen on validation accuracy, against the published size. The test accuracy is only reported."""
    parts, labels, sizes = dataset.splits[RANDOM], tasks_of(dataset.attacks)["binary"][0], {}
    for size in (PUBLISHED_SIZE, *SMALLER_SIZES):
        rows = Examples(dataset.pictures(RANDOM, size), labels)
        model = image_models.fit(image_models.cnn, rows[parts[TRAIN]], rows[parts[VALIDATION]], 2, seed)
        sizes[size] = {"parameters": model.count_params()} | {
            f"{part}_accuracy": round(
                float((neural.predict(model, rows.features[parts[part]]).argmax(axis=1) == labels[parts[part]]).mean()),
                5,
            )
            for part in (VALIDATION, TEST)
        }
        report(f"{size} by {size}: validation accuracy {sizes[size]['validation_accuracy']:.4f}")
    floor = sizes[PUBLISHED_SIZE]["validation_accuracy"] - TOLERATED_LOSS
    return {
        "size": min(size for size, result in sizes.items() if result["validation_accuracy"] > floor),
        "sizes": sizes,
    }


def run(tables: dict[str, FlowTable], output: Path, seed: int, report: Report) -> str:
    chosen = {release: floods_only(tables[release]) for release in (CIC2018, NSL_KDD) if release in tables}
    chosen = chosen or {release: floods_only(table) for release, table in list(tables.items())[:1]}
    for table in chosen.values():
        report(table.describe())
    datasets = {release: prepared(table, seed) for release, table in chosen.items()}
    if len(datasets) == 2:
        datasets[MIXED] = mixed(*datasets.values())
    files, results = {}, {}
    for name, dataset in datasets.items():
        report(f"on {name}")
        (published, files[f"cnn-{name.lower().replace(' ', '-')}.tflite"]), (strict, _) = (
            compare(dataset, split, seed, report) for split in (RANDOM, NO_DUPLICATES)
        )
        results[name] = {task: published[task] | {NO_DUPLICATES: strict[task]} for task in published}
    files["preprocessing.json"] = json.dumps({release: datasets[release].preprocessing for release in chosen}).encode()
    main = next(iter(datasets))
    extras = {"smallest_image": smallest_image(datasets[main], seed, report), "data": list(map(about, chosen.values()))}
    return finish(output, files, results[main]["binary"] | {"datasets": results, "deviations": DEVIATIONS} | extras)
