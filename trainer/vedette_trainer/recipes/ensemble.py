"""The CEREBRO pipeline: ANOVA selection, SMOTE, scaling, and a soft vote of random forest, MLP and XGBoost."""

import json
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

from vedette_processor.detectors import CLASSES
from vedette_processor.scoring.members import EnsembleMember
from vedette_trainer.data.balance import smoted
from vedette_trainer.data.datasets.columns import CIC2017, CIC2018, CORRECTED, NSL_KDD
from vedette_trainer.data.datasets.conversion import is_tcp
from vedette_trainer.data.datasets.table import FlowTable
from vedette_trainer.data.examples import Examples
from vedette_trainer.data.selection import by_anova
from vedette_trainer.data.splits import TEST, TRAIN, VALIDATION
from vedette_trainer.models.ensemble import fit_members
from vedette_trainer.models.metrics import measure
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

RARE, OTHER = 30, "Other"
UNSEEN = -1
CHOICES_OF_K = (6, 12, 20, 30, 45, 60, 80)
# A smaller k wins if its validation accuracy is this close to the best.
TOLERANCE = 0.0005
DEVIATIONS = [
    "The published data is not public. This runs on flow rows, with seven classes.",
    "Its six features were addresses, port, protocol, flag and hour. Here they are the release's columns, "
    "with protocol and flags as categories. Addresses and hour would give the label away.",
    "k is chosen on a validation tenth, by a small XGBoost, and that tenth is not trained on. Published: 6 of 6.",
    "Encoders and ANOVA are fitted on the training split, not on all rows.",
    f"Classes of fewer than {RARE} rows are grouped as {OTHER}. The source names three classes of its own data.",
    "Models are stored as ONNX and JSON, not as pickles.",
]


def categories_of(table: FlowTable) -> dict[str, np.ndarray]:
    if table.categories:
        return table.categories
    flags = [name for name in table.columns if name.endswith("Flag Count")]
    combined = sum(((table[name] > 0) << bit for bit, name in enumerate(flags)), np.zeros(len(table), int))
    protocol = table["Protocol"] if "Protocol" in table.columns else np.where(is_tcp(table), "tcp", "other")
    return {"protocol": protocol.astype(str), "flags": combined.astype(str)}


def grouped(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    counts = np.bincount(labels, minlength=len(CLASSES))
    rare = (counts > 0) & (counts < RARE) & (np.arange(len(CLASSES)) > 0)
    return np.where(rare[labels], len(CLASSES), labels), [*CLASSES, OTHER] if rare.any() else list(CLASSES)


def choose_k(train: Examples, validation: Examples, ranked: list[int], seed: int) -> tuple[int, dict[int, float]]:
    present, labels = np.unique(train.labels, return_inverse=True)
    scores = {}
    for k in sorted({min(k, len(ranked)) for k in CHOICES_OF_K}):
        judge = XGBClassifier(n_estimators=20, random_state=seed).fit(train.features[:, ranked[:k]], labels)
        scores[k] = round(
            float((present[judge.predict(validation.features[:, ranked[:k]])] == validation.labels).mean()), 5
        )
    return min(k for k, score in scores.items() if score >= max(scores.values()) - TOLERANCE), scores


def attempt(table: FlowTable, parts: Parts, seed: int, report: Report) -> tuple[dict[str, bytes], Metrics]:
    categories, (labels, names) = categories_of(table), grouped(table.labels)
    words = np.stack(list(categories.values()), axis=1)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=UNSEEN).fit(words[parts[TRAIN]])
    rows = Examples(np.hstack([table.values, encoder.transform(words)], dtype=np.float32), labels)
    train, validation, test = (rows[parts[part]] for part in (TRAIN, VALIDATION, TEST))
    ranked = by_anova(train.features, train.labels)
    k, scores = choose_k(train, validation, ranked, seed)
    report(f"k is {k}")
    chosen = sorted(ranked[:k])
    train = smoted(
        Examples(train.features[:, chosen], train.labels),
        dict.fromkeys(range(len(names)), np.bincount(train.labels).max()),
        5,
        seed,
    )
    scaler = StandardScaler().fit(train.features)
    estimators = {
        "forest": RandomForestClassifier(100, class_weight="balanced", n_jobs=-1, random_state=seed),
        "mlp": MLPClassifier((64, 64), max_iter=300, early_stopping=True, random_state=seed),
        "xgboost": XGBClassifier(eval_metric="mlogloss", random_state=seed),
    }
    stored = fit_members(estimators, Examples(scaler.transform(train.features), train.labels), len(names), report)
    votes = {
        name: EnsembleMember(model).votes(scaler.transform(test.features[:, chosen])) for name, model in stored.items()
    }
    features = [[*table.columns, *categories][place] for place in chosen]
    preprocessing = {
        "features": features,
        "categories": {name: known.tolist() for name, known in zip(categories, encoder.categories_, strict=True)},
        "unseen_category": UNSEEN,
        "mean": scaler.mean_.tolist(),
        "scale": scaler.scale_.tolist(),
        "classes": names,
    }
    metrics = measure(np.mean(list(votes.values()), axis=0), test.labels, names) | {
        "members": {name: measure(said, test.labels, names)["accuracy"] for name, said in votes.items()},
        "k": k,
        "validation_accuracy_by_k": scores,
        "features": features,
    }
    return {f"{name}.onnx": model for name, model in stored.items()} | {
        "preprocessing.json": json.dumps(preprocessing).encode()
    }, metrics


def run(tables: dict[str, FlowTable], output: Path, seed: int, report: Report) -> str:
    table = one_release(tables, (CIC2017, CORRECTED, CIC2018, NSL_KDD), report)
    splits = both_splits(table.values, table.labels, (0.1, 0.2), seed)
    files, metrics = attempt(table, splits[RANDOM], seed, report)
    _, strict = attempt(table, splits[NO_DUPLICATES], seed, report)
    return finish(output, files, metrics | {NO_DUPLICATES: strict, "data": about(table), "deviations": DEVIATIONS})
