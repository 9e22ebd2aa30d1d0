import numpy as np
import pytest
from support import DEMO, metered

from lab import traces
from vedette_contracts.records import SECOND
from vedette_processor.scoring.drift import RecentRows, profile_of
from vedette_sensor.timeline import Timeline


@pytest.mark.parametrize("seed", range(20))
def test_a_timeline_keeps_each_count_in_its_bucket_in_any_order(seed):
    rng, at_once = np.random.default_rng(seed), Timeline(64)
    times = rng.integers(10 ** rng.integers(1, 18), size=300) + rng.integers(2 * 10**9) * SECOND
    for part in np.array_split(times, 7):
        at_once.count(part)
    assert sum(at_once.amounts) == len(times)
    assert len(at_once.amounts) <= at_once.most
    assert at_once.amounts == [((start <= times) & (times < start + at_once.step)).sum() for start in at_once.starts]


def test_drift_is_small_for_the_rows_of_training_and_rises_in_the_group_that_changed(scorer):
    (_, features), scaler, recent = metered(traces.read(DEMO)), scorer.voters.scaler, RecentRows()
    trained = profile_of(features, scaler)
    assert recent.drift(trained, scaler) == {}
    for batch in np.array_split(features, 200):
        recent.add(batch)
    assert max(recent.drift(trained, scaler).values()) < 0.05
    features[:, -28:] = 1e6
    for batch in np.array_split(np.tile(features, (20, 1)), 2000):
        recent.add(batch)
    drift = recent.drift(trained, scaler)
    assert drift.pop("rhythm") > 0.8
    assert max(drift.values()) < 0.05
