"""How well a model's votes agree with the labels of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score, roc_curve

from vedette_processor.detectors import CLASSES

CURVE_RATES = np.geomspace(1e-4, 1, 41)


def measure(probabilities: np.ndarray, labels: np.ndarray, names: Sequence[str] = CLASSES) -> dict[str, Any]:
    """Class 0 is benign. Classes with no rows are left out of the averages, and AUC is one against the rest."""
    predicted, present = probabilities.argmax(axis=1), np.unique(labels)
    precision, recall, f1, rows = precision_recall_fscore_support(labels, predicted, labels=present, zero_division=0)
    areas = [roc_auc_score(labels == one, probabilities[:, one]) if len(present) > 1 else 0.5 for one in present]

    def rate(flagged: np.ndarray, negatives: np.ndarray) -> float:
        return round(float((flagged & negatives).sum() / max(negatives.sum(), 1)), 5)

    return {
        "accuracy": round(float((predicted == labels).mean()), 5),
        "macro_f1": round(float(f1.mean()), 5),
        "auc": round(float(np.mean(areas)), 5),
        "false_positive_rate": rate(predicted != 0, labels == 0),
        "classes": {
            names[label]: {
                "precision": round(float(precision[at]), 5),
                "recall": round(float(recall[at]), 5),
                "auc": round(float(areas[at]), 5),
                "false_positive_rate": rate(predicted == label, labels != label),
                "rows": int(rows[at]),
            }
            for at, label in enumerate(present)
        },
        "confusion": confusion_matrix(labels, predicted, labels=range(len(names))).tolist(),
    }


def curves(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, list[float]]:
    """For each attack class, its recall at each of CURVE_RATES of false positives."""
    found = {}
    for label in np.unique(labels[labels > 0]) if len(np.unique(labels)) > 1 else ():
        false, true, _ = roc_curve(labels == label, probabilities[:, label])
        found[CLASSES[label]] = true[np.searchsorted(false, CURVE_RATES, "right") - 1].round(4).tolist()
    return found
