"""What is too small, or too thinly spread, to be an incident however sure the models are."""

import pytest
from verdicts import crowd, incidents, run, verdict

from vedette_contracts.classes import BOT, BRUTE_FORCE, DDOS, DOS, WEB_ATTACK


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (run(DOS, count=39, packets=1), run(DOS, count=40, packets=1)),
        (run(DOS, packets=29), run(DOS, packets=30)),
        (crowd(DDOS)[:99], crowd(DDOS)[:100]),
        (run(BOT, count=200, gap=0.1), run(BOT, count=5)),
        (run(BOT, count=39, gap=0.5, turns=1), run(BOT, count=40, gap=0.5, turns=1)),
        (run(BOT, count=99, gap=0.1, turns=1), run(BOT, count=102, gap=0.1, turns=1)),
        (run(WEB_ATTACK, count=99, gap=0.001, turns=1), run(WEB_ATTACK, count=100, gap=0.001, turns=1)),
        (run(WEB_ATTACK, count=49, gap=0.01, turns=1), run(WEB_ATTACK, count=50, gap=0.01, turns=1)),
        (run(WEB_ATTACK, count=29, gap=1, turns=1), run(WEB_ATTACK, count=30, gap=1, turns=1)),
    ],
)
def test_each_class_has_a_smallest_size(small, large):
    assert (len(incidents(small)), len(incidents(large))) == (0, 1)


def test_a_few_suspect_rows_in_a_busy_service_open_nothing_and_many_do():
    rows = [verdict(second, BRUTE_FORCE, service_long_flows=200) for second in range(60)]
    assert (len(incidents(rows[:20])), len(incidents(rows))) == (0, 1)
