"""How well a model's votes agree with the labels of rows."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from vedette_contracts.classes import CLASSES


def measure(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Classes with no rows are left out of the averages."""
    predicted, present = probabilities.argmax(axis=1), np.unique(labels)
    precision, recall, f1, rows = precision_recall_fscore_support(labels, predicted, labels=present, zero_division=0)
    benign = labels == 0
    return {
        "accuracy": round(float((predicted == labels).mean()), 5),
        "macro_f1": round(float(f1.mean()), 5),
        "false_positive_rate": round(float((predicted[benign] != 0).sum() / max(benign.sum(), 1)), 5),
        "classes": {
            CLASSES[label]: {
                "precision": round(precision[at], 5),
                "recall": round(recall[at], 5),
                "rows": int(rows[at]),
            }
            for at, label in enumerate(present)
        },
        "confusion": confusion_matrix(labels, predicted, labels=range(len(CLASSES))).tolist(),
    }
