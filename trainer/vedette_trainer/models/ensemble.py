"""Random forest, MLP and XGBoost, each stored as ONNX."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxmltools
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from vedette_processor.detectors import CLASSES
from vedette_trainer.data.examples import Examples

OPSET = 15
# Trees would otherwise split on the exact sizes and rates of single recordings.
NOISE = 0.015


def estimators(seed: int, rows: int) -> dict[str, Any]:
    """Sizes are bounded by what `detect` can load and run quickly."""
    return {
        "forest": RandomForestClassifier(
            32, max_leaf_nodes=600, min_samples_leaf=3, max_samples=min(rows, 200_000), n_jobs=-1, random_state=seed
        ),
        "mlp": MLPClassifier(
            (64, 64),
            alpha=0.01,
            batch_size=min(rows // 20 + 1, 512),
            learning_rate_init=0.002,
            max_iter=20,
            random_state=seed,
        ),
        "xgboost": XGBClassifier(
            n_estimators=50,
            max_depth=6,
            learning_rate=0.25,
            colsample_bytree=0.4,
            subsample=0.5,
            max_bin=64,
            random_state=seed,
        ),
    }


def with_every_class(examples: Examples, classes: int) -> Examples:
    """A class with no examples gets two outside the scaled range, so that every member votes on all."""
    absent = np.setdiff1d(range(classes), examples.labels).repeat(2)
    unreachable = np.full((len(absent), examples.features.shape[1]), -9, np.float32)
    return Examples(np.concatenate([examples.features, unreachable]), np.concatenate([examples.labels, absent]))


def to_onnx(estimator: Any, width: int) -> bytes:
    if isinstance(estimator, XGBClassifier):
        inputs = [("inputs", BoosterInput([None, width]))]
        model = onnxmltools.convert_xgboost(estimator, "member", inputs, target_opset=OPSET)
    else:
        inputs = [("inputs", FloatTensorType([None, width]))]
        model = skl2onnx.convert_sklearn(estimator, "member", inputs, target_opset=OPSET, options={"zipmap": False})
    model.opset_import.sort(key=lambda opset: opset.domain)  # the converters list them in hash order
    return bytes(model.SerializeToString())


def fit_members(
    estimators: dict[str, Any], train: Examples, classes: int, report: Callable[[str], None]
) -> dict[str, bytes]:
    train, models = with_every_class(train, classes), {}
    for name, estimator in estimators.items():
        report(f"fitting the {name} model")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # its epochs are bounded
            models[name] = to_onnx(estimator.fit(train.features, train.labels), train.features.shape[1])
    return models


def fit(train: Examples, seed: int, report: Callable[[str], None]) -> dict[str, bytes]:
    noise = np.random.default_rng(seed).standard_normal(train.features.shape, np.float32)
    return fit_members(
        estimators(seed, len(train)), Examples(train.features + NOISE * noise, train.labels), len(CLASSES), report
    )
