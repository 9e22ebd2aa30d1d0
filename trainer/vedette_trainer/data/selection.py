"""Chooses among columns, on the training split."""

import warnings

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.feature_selection import f_classif


def least_redundant(features: np.ndarray, target: np.ndarray, redundant: float) -> list[int]:
    """Of the columns that correlate with the target at all, the best of each cluster of look-alikes."""
    with np.errstate(all="ignore"):  # a constant column correlates with nothing
        correlations = np.abs(np.nan_to_num(np.corrcoef(features, target, rowvar=False)).round(2))
    signal = correlations[-1, :-1]
    useful = np.flatnonzero(signal > 0)
    clusters, member_of = connected_components(correlations[np.ix_(useful, useful)] >= redundant, directed=False)
    return sorted(int(max(useful[member_of == cluster], key=signal.__getitem__)) for cluster in range(clusters))


def by_anova(features: np.ndarray, labels: np.ndarray) -> list[int]:
    """The columns that vary, best F-score first."""
    varying = np.flatnonzero(np.ptp(features, axis=0) > 0)
    with warnings.catch_warnings(action="ignore"):  # one that is constant within each class scores infinity
        scores = f_classif(features[:, varying].astype(np.float64), labels)[0]
    return varying[np.argsort(-scores, kind="stable")].tolist()
