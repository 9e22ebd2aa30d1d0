"""Checks rows against a policy's allow rules and home networks."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from vedette_contracts.finding import NO_FINDING
from vedette_contracts.policy import Policy, Rule
from vedette_runtime.kernels import inlined, kernel

SOURCE, DESTINATION, EITHER, PORT, END, CLASSES = range(6)


class Rules(NamedTuple):
    spans: np.ndarray  # the two halves of a first value, and of a last
    # For each rule: where the spans of each condition begin, where they end, and a bit for each class.
    bounds: np.ndarray


def tabled(rules: list[Rule], classes: list[str]) -> Rules:
    spans, bounds = list[tuple[int, ...]](), []
    for rule in rules:
        starts = []
        for condition in (rule.source, rule.destination, rule.address, rule.port):
            starts.append(len(spans))
            spans += [(*divmod(first, 2**64), *divmod(last, 2**64)) for first, last in condition]
        bounds.append((*starts, len(spans), sum(1 << classes.index(name) for name in set(rule.attacks or classes))))
    return Rules(np.array(spans, np.uint64).reshape(-1, 4), np.array(bounds, np.int64).reshape(-1, CLASSES + 1))


@inlined
def holds(spans: np.ndarray, bounds: np.ndarray, condition: int, high: int, low: int) -> bool:
    high, low = uint64(high), uint64(low)
    for place in range(bounds[condition], bounds[condition + 1]):
        span = spans[place]
        if (high > span[0] or (high == span[0] and low >= span[1])) and (
            high < span[2] or (high == span[2] and low <= span[3])
        ):
            return True
    return bounds[condition] == bounds[condition + 1]


@kernel
def cover(rules: Rules, rows: np.ndarray, findings: np.ndarray, covered: np.ndarray) -> None:
    spans = rules.spans
    for line in range(len(rows)):
        row, covered[line] = rows[line], 0
        for rule in range(len(rules.bounds) if findings[line].attack != NO_FINDING else 0):
            bounds = rules.bounds[rule]
            if (
                holds(spans, bounds, SOURCE, row.client_high, row.client_low)
                and holds(spans, bounds, DESTINATION, row.server_high, row.server_low)
                and holds(spans, bounds, PORT, 0, findings[line].port)
                and (
                    holds(spans, bounds, EITHER, row.client_high, row.client_low)
                    or holds(spans, bounds, EITHER, row.server_high, row.server_low)
                )
            ):
                covered[line] |= bounds[CLASSES]


class SiteRules:
    def __init__(self, policy: Policy, classes: list[str]) -> None:
        self.policy = policy
        self.allow = tabled(policy.allow, classes)
        self.home = tabled([Rule.model_construct(destination=policy.home)], classes)


def covered(rules: Rules, rows: np.ndarray, findings: np.ndarray) -> np.ndarray:
    """For each finding, a bit for each class that a rule covers it for."""
    cover(rules, rows, findings, classes := np.empty(len(rows), np.uint16))
    return classes
