"""Captures are split whole, because the rows of one are near copies of each other. Flow files have only rows."""

import random

import numpy as np

from vedette_contracts.manifest import SPLITS, Entry

TRAIN, VALIDATION, TEST = SPLITS
HELD_OUT = 0.1


def split_groups(entries: list[Entry], seed: int) -> dict[str, str]:
    """Give each group a split. A class with three groups or more is in all three splits."""
    groups: dict[str, set[str]] = {}
    for entry in entries:
        groups.setdefault(entry.label, set()).add(entry.group)
    rng, splits = random.Random(seed), {entry.group: entry.split for entry in entries if entry.split}
    fixed = set(splits)
    for _, own in sorted(groups.items(), key=lambda item: (len(item[1]), item[0])):
        free = sorted(own - splits.keys())
        rng.shuffle(free)
        quota = max(round(len(own - fixed) * HELD_OUT), 1) if len(own - fixed) >= 3 else 0
        for split in (VALIDATION, TEST):
            lacking = quota - sum(splits.get(group) == split for group in own - fixed)
            for _ in range(min(lacking, len(free))):
                splits[free.pop()] = split
        splits |= dict.fromkeys(free, TRAIN)
    return splits


def twins(values: np.ndarray) -> np.ndarray:
    """A number for each row, shared by the rows that are identical."""
    whole_rows = np.ascontiguousarray(values + 0).view(f"V{values.shape[1] * values.itemsize}")  # + 0 turns -0 into 0
    return np.unique(whole_rows.ravel(), return_inverse=True)[1]


def split_rows(labels: np.ndarray, groups: np.ndarray, shares: tuple[float, float], seed: int) -> dict[str, np.ndarray]:
    """Row numbers by split, stratified, with each group whole. `shares` are those of validation and test."""
    rng, (_, firsts, groups) = np.random.default_rng(seed), np.unique(groups, return_index=True, return_inverse=True)
    sides = np.zeros(len(firsts), int)
    for label in np.unique(labels):
        own = rng.permutation(np.flatnonzero(labels[firsts] == label))
        validation, test = (round(share * len(own)) for share in shares)
        sides[own[:validation]], sides[own[validation : validation + test]] = 1, 2
    return {split: np.flatnonzero(sides[groups] == side) for side, split in enumerate((TRAIN, VALIDATION, TEST))}
