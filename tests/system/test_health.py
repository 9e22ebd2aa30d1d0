from types import SimpleNamespace

import pytest

from lab.cluster import wait_for
from vedette_contracts.settings import Settings
from vedette_processor.worker.health import Health
from vedette_processor.worker.metrics import Metrics
from vedette_processor.worker.progress import Cursor
from vedette_runtime.kafka import offsets
from vedette_runtime.kafka.broker import Broker


@pytest.mark.field_report(20)
def test_lag_with_no_progress_fails_the_check_and_progress_mends_it(cluster):
    """A cursor that nothing moves is what a hung consumer leaves."""
    (partition,) = cluster.partitions("vedette.evidence")
    end = offsets.ends(cluster.client, [partition])[partition]
    health, cursor = (
        Health(Broker(Settings(brokers=cluster.address, stall_seconds=2)), Metrics()),
        Cursor(end, end, end),
    )
    health.follow(SimpleNamespace(cursors={partition: cursor}))
    health.joined = True
    assert health.problem() == ""
    cluster.produce(partition.topic, "stalled", b"", {"site": "stalled"})
    assert "1 message wait" in wait_for(health.problem, "the check to fail", 20)
    cursor.next += 1
    wait_for(lambda: not health.problem(), "the check to pass", 20)
    health.follow(None)
