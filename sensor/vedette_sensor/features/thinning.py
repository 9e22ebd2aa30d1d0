"""Under a flood, keeps a sample of each crowded neighbourhood's rows. The sample carries the totals."""

import numpy as np

from vedette_contracts.records import OTHER_DESTINATIONS, OTHER_PORTS, OTHER_SOURCES
from vedette_runtime.kernels import Record, inlined, stage
from vedette_sensor.features import windows as w
from vedette_sensor.features.reports import ADDED, PACKETS, SLICE

# Rows that a neighbourhood may send in a tick.
BUDGET = 32
STRANGERS = 128
FAMILIAR, FEW = 4, 8
NONE = -1


@inlined
def crowded_slot(report: Record, windows: w.Windows, tick: int) -> int:
    """The narrowest neighbourhood that is over budget, so that the quiet ones around it stay whole."""
    for scope in range(4):
        if windows.states[report.slots[scope]].rows > BUDGET:
            return report.slots[scope]
    # A flood between ever new addresses crowds no neighbourhood, so unanswered strangers share one.
    pair = windows.counts[report.slots[w.PAIR]]
    if pair[w.WIDTH + w.FLOWS] >= 2 or pair[w.WIDTH + w.ANSWERED] or pair[w.WIDTH + w.RETURNED]:
        return NONE
    strangers = windows.states[len(windows.states) - 1]
    strangers.rows = strangers.rows + 1 if strangers.tick == tick else 1
    strangers.tick = tick
    return len(windows.states) - 1 if strangers.rows > STRANGERS else NONE


@inlined
def carry(carrier: Record, report: Record) -> None:
    turned = carrier.actor != report.actor  # what their two actors sent must add up on one side
    for field in range(ADDED):
        carrier.added[field] += report.added[field ^ (turned and field >= PACKETS)]
    carrier.first, carrier.last = min(carrier.first, report.first), max(carrier.last, report.last)
    carrier.mixed |= OTHER_SOURCES * (carrier.keys[w.SOURCE] != report.keys[w.SOURCE])
    carrier.mixed |= OTHER_DESTINATIONS * (carrier.keys[w.DESTINATION] != report.keys[w.DESTINATION])
    carrier.mixed |= OTHER_PORTS * (carrier.aim != report.aim)


@stage
def thin(reports: np.ndarray, count: int, windows: w.Windows, tick: int) -> int:
    """Clear `kept` on the reports that others will stand for, and return how many those are."""
    for position in range(count):
        report = reports[position]
        report.group = crowded_slot(report, windows, tick)
        if report.group != NONE:
            # Other ports, and services with a history, are sampled apart: a flood must hide nothing at its victim.
            history = windows.counts[report.slots[w.SERVICE]]
            report.familiar = report.apart or history[w.WIDTH + w.FLOWS] + history[w.WIDTH + w.TURNS] >= FAMILIAR
            state = windows.states[report.group]
            if not state.leaders[int(report.familiar)]:
                state.leaders[int(report.familiar)] = position + 1
                report.members, report.passed, report.carrier = 0, 0, NONE
            reports[state.leaders[int(report.familiar)] - 1].members += 1

    dropped = 0
    for position in range(count):
        report = reports[position]
        if report.group == NONE:
            continue
        state = windows.states[report.group]
        leader = reports[state.leaders[int(report.familiar)] - 1]
        quota = BUDGET if state.rows <= SLICE else FEW if report.familiar and leader.members <= FEW else 1
        if leader.carrier == NONE or leader.passed * quota % leader.members < quota:
            leader.carrier = position
        else:
            report.kept = False
            dropped += 1
            carry(reports[leader.carrier], report)
        leader.passed += 1
        if leader.passed == leader.members:
            state.leaders[int(report.familiar)] = 0
    return dropped
