"""Splits by capture, never by row: the rows of one capture are near copies of each other."""

import random

from vedette_contracts.manifest import Entry

TRAIN, VALIDATION, TEST = "train", "validation", "test"
HELD_OUT = 0.1


def split_groups(entries: list[Entry], seed: int) -> dict[str, str]:
    """Give each group a split. A class with three groups or more is in all three splits."""
    groups: dict[str, set[str]] = {}
    for entry in entries:
        groups.setdefault(entry.label, set()).add(entry.group)
    rng, splits = random.Random(seed), dict[str, str]()
    for _, own in sorted(groups.items(), key=lambda item: (len(item[1]), item[0])):
        free = sorted(own - splits.keys())
        rng.shuffle(free)
        quota = max(round(len(own) * HELD_OUT), 1) if len(own) >= 3 else 0
        for split in (VALIDATION, TEST):
            lacking = quota - sum(splits.get(group) == split for group in own)
            for _ in range(min(lacking, len(free))):
                splits[free.pop()] = split
        splits |= dict.fromkeys(free, TRAIN)
    return splits
