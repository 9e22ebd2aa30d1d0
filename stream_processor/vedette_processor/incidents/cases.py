"""A case is the evidence that has gathered on one key. With enough of it, the case is an incident.

Times are the sensor's own, in nanoseconds. A checkpoint stores these fields by name.
"""

from collections.abc import Mapping

import numpy as np

from vedette_contracts.finding import MOST_CLASSES, MOST_FACTS
from vedette_contracts.records import OTHER_DESTINATIONS, OTHER_SOURCES, SECOND, Added, Totals
from vedette_processor.detector import MOST_SIZES, Detector, Size

MOST_VOTERS, RECENT_PAIRS, BUCKETS, MARKS, TALLIED = 16, 64, 64, 64, 5
ADDED, TOTALS = len(Added._fields), len(Totals._fields)
ROWS, FLOWS, ANSWERED, REQUESTS, PORTS, PAIRS, PACKETS = range(7)
SOURCES, DESTINATIONS, AIMS, PROTOCOLS = range(4)
SERVICE, PAIR = range(2)
# Both halves of each address, the two ports, the protocol, the flow's start and number, and the row's clock
# unless it is the flow's first: the rows of one flow may begin two cases.
IDENTITY, SOURCE_PORT = 10, 4
NO_CLASS = -1

CASE = np.dtype(
    [
        ("attack", "i8"),
        ("key", "i8", 4),  # both halves of the source and the destination, or zeros where its class has many
        ("clock", "i8"),  # of its latest finding
        ("first_clock", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("offsets", "i8", 2),  # from the stamps to the sensor's time, at its first finding and its latest
        ("findings", "i8"),
        ("added", "i8", ADDED),
        ("run_up", "f4", 2),  # flows and requests of its service just before its first finding
        ("sequence", "i8"),  # 0 until it opens
        ("next_update", "i8"),
        ("next_sample", "f8"),
        ("untold", "?"),  # it has findings that no alert has told of
        ("ended", "?"),
        ("absorbed", "?"),
        ("allowed", "?"),
        ("doubt", "i1"),
        ("fragmented", "?"),
        ("connected", "?"),  # at its latest row
        ("blurred", "?"),  # some of its counts are a thinned row's average
        ("accompanied", "?"),  # another incident is between the same two hosts
        ("support", "f8"),  # the weight of its sure findings, fading with its patience
        ("share", "f8"),  # their flows and requests, fading as the long windows do
        ("credit", "f8"),  # how many rows of other classes it may still take in
        ("bundle", "i8", 2),
        # Under the allow rules that `rules` names: the classes that some finding was excused for,
        # and for each class the weight of findings that were not.
        ("rules", "i8"),
        ("excused", "u1", MOST_CLASSES),
        ("objections", "f4", MOST_CLASSES),
        ("verdicts", "f8", MOST_CLASSES),
        ("facts", "f4", MOST_FACTS),
        ("peaks", "f4", MOST_FACTS),
        ("requests_at_facts", "i8"),
        ("votes", "f8", MOST_VOTERS),  # weighted
        ("weights", "f8", MOST_VOTERS),
        ("tallied", "i8"),
        ("tallies", "i8", (4, TALLIED, 3)),
        ("pairs", "u2", RECENT_PAIRS),  # tags of those that it lately had
        # For its main service and its main pair: see totals.py.
        ("spell_tag", "i8", 2),
        ("spell_since", "i8", 2),
        ("spell_start", "i8", 2),
        ("spell_end", "i8", 2),
        ("spell_whole", "u1", 2),
        ("spell_base", "i8", (2, TOTALS)),
        ("spell_totals", "i8", (2, TOTALS)),
        # What all that amounts to, as of its last alert.
        ("totals", "i8", TOTALS),
        ("span", "i8", 2),
        ("accuracy", "i8"),
        # For the picture: see activity.py.
        ("origin", "i8"),
        ("step", "i8"),
        ("buckets", "i8"),
        ("amounts", "f4", (2, BUCKETS)),
        ("marks_seen", "i8"),
        ("marks_kept", "i8"),
        ("marks_skipped", "i8"),
        ("last_mark", "f4"),
        ("marks", "f4", (MARKS, 2)),
        ("identity", "i8", IDENTITY),  # of its first finding, which names it
        ("successor", "i8", IDENTITY),
    ],
    align=True,
)

TIMES = ("patience", "lead_in", "same_session", "same_burst", "settled", "notice_settles", "update_interval")
NUMBERS = ("least_share", "most_tries", "update_load", "capacity")
LIMITS = np.dtype(
    [
        *((name, "f8") for name in (*TIMES, *NUMBERS)),
        ("by_source", "?"),
        ("by_destination", "?"),
        ("keyed", "u1"),  # the bits of a row's `mixed` that touch the key
        ("part_of", "i8"),
        ("resembles", "u1", MOST_CLASSES),
        ("sizes", "i8"),
        ("least", "f8", (MOST_SIZES, len(Size._fields))),
    ],
    align=True,
)


def limits_of(detectors: Mapping[str, Detector]) -> np.ndarray:
    """The detectors as a kernel sees them."""
    names, table = list(detectors), np.zeros(len(detectors), LIMITS)
    assert len(names) <= MOST_CLASSES
    for limits, detector in zip(table, detectors.values(), strict=True):
        for name in (*TIMES, *NUMBERS):
            limits[name] = getattr(detector, name) * (SECOND if name in TIMES else 1)
        limits["by_source"], limits["by_destination"] = by_source, by_destination = detector.key.value
        limits["keyed"] = OTHER_SOURCES * by_source | OTHER_DESTINATIONS * by_destination
        limits["part_of"] = names.index(detector.part_of) if detector.part_of else NO_CLASS
        limits["resembles"][list(map(names.index, detector.resembles))] = True
        sizes = detector.least or (Size(),)
        limits["sizes"], limits["least"][: len(sizes)] = len(sizes), sizes
    return table
