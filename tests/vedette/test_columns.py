"""Rows as Arrow columns, against the standard library and NumPy."""

import subprocess
import sys
from ipaddress import IPv4Address, IPv6Address

import numpy as np
import pytest
from support import DEMO

from vedette.outputs.columns import to_arrow
from vedette_contracts.features import FEATURES
from vedette_contracts.records import IPV4_PREFIX, ROW, Batch


@pytest.mark.parametrize("count", [0, 1, 15, 16, 1001])
@pytest.mark.parametrize("share_of_ipv6", [0, 0.3, 1])
def test_addresses_and_features_arrive_in_their_columns(count, share_of_ipv6):
    rng = np.random.default_rng(count)
    rows, features = np.zeros(count, ROW), rng.random((count, len(FEATURES)), np.float32)
    hosts = rng.choice([0, 1, 9, 10, 99, 100, 199, 255], (count, 4)) @ (1 << np.array([24, 16, 8, 0]))
    six = rng.random(count) < share_of_ipv6
    rows["client_high"], rows["client_low"] = six * (0x20010DB8 << 32), hosts + ~six * IPV4_PREFIX
    rows["server_low"] = IPV4_PREFIX + 0xFFFFFFFF

    table = to_arrow(Batch(rows, features, 0))
    table.validate(full=True)
    assert table["src_ip"].to_pylist() == [
        str(IPv6Address(0x20010DB8 << 96 | host) if is_six else IPv4Address(host))
        for host, is_six in zip(hosts.tolist(), six, strict=True)
    ]
    assert table["dst_ip"].to_pylist() == ["255.255.255.255"] * count
    assert np.array_equal(np.array([table[feature.name] for feature in FEATURES]).T, features)


def test_flows_of_ipv4_need_no_pandas():
    script = "import sys, vedette; assert len(vedette.flows(sys.argv[1])); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, DEMO], text=True) == "False\n"
