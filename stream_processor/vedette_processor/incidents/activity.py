"""How a case unfolded, kept in bounded room for its picture."""

from vedette_contracts.records import SECOND
from vedette_processor.incidents.cases import BUCKETS, MARKS
from vedette_runtime.kernels import Record, stage

SENT, ASKED = range(2)


@stage
def spread(case: Record, start: int, end: int, packets: int, requests: int) -> None:
    """Spread the amounts evenly over a time. Buckets double in length as the case grows."""
    start, end = max(start - case.origin, 0), max(end - case.origin, 0)
    while end // BUCKETS >= case.step:
        for series in range(2):
            amounts = case.amounts[series]
            for bucket in range(BUCKETS):
                amounts[bucket] = amounts[2 * bucket] + amounts[2 * bucket + 1] if 2 * bucket < BUCKETS else 0
        case.step, case.buckets = 2 * case.step, (case.buckets + 1) // 2
    first, last = int(start / case.step), min(int(end / case.step), BUCKETS - 1)
    case.buckets = max(case.buckets, last + 1)
    for bucket in range(first, last + 1):
        share = 1.0
        if first != last:
            share = (min(end, (bucket + 1) * case.step) - max(start, bucket * case.step)) / (end - start)
        case.amounts[SENT, bucket] += share * packets
        case.amounts[ASKED, bucket] += share * requests


@stage
def mark(case: Record, time: int, value: float) -> None:
    """Keep an even sample of values over time: when it is full, every second one goes."""
    if value <= 0 or value == case.last_mark:
        return
    if case.marks_kept == MARKS and not case.marks_seen & case.marks_skipped:
        for place in range(MARKS // 2):
            case.marks[place, 0], case.marks[place, 1] = case.marks[2 * place, 0], case.marks[2 * place, 1]
        case.marks_kept, case.marks_skipped = MARKS // 2, 2 * case.marks_skipped + 1
    if not case.marks_seen & case.marks_skipped:
        case.marks[case.marks_kept, 0], case.marks[case.marks_kept, 1] = (time - case.origin) / SECOND, value
        case.marks_kept += 1
    case.marks_seen, case.last_mark = case.marks_seen + 1, value
