"""Fuzzers of the files that users bring: bundles, manifests, settings and policies."""

import io
import json
import re
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np
from support import ROOT
from verdicts import STREAM, pipeline, run, suspects

from fuzzing.damage import ODD_VALUES, altered, damaged, garbled
from fuzzing.messages import attack_rows, judged, scorer
from vedette_contracts import bundle, manifest, policy
from vedette_contracts import settings as loading
from vedette_contracts.errors import VedetteError
from vedette_processor.scoring.scorer import Scorer

MANIFEST = """file,label,also,source,destination,start,end,use,split,background
a.pcap,Port Scan,DoS,10.0.0.1|10.1.0.0/16,2001:db8::1,2017-07-04T13:20:00Z,2017-07-04 14:00,train,test,Benign
b.pcap,Benign,,,,1499174400,,evaluate,,
"""
SETTINGS = {"format": "ecs", "thresholds": {"many_ports": 500}, "site": "office", "max_flows": 4096, "tls": True,
            "brokers": "127.0.0.1:9092", "tls_ca": __file__, "bundle": "a", "spool_megabytes": 10}  # fmt: skip


@cache
def bundle_files():
    with zipfile.ZipFile(io.BytesIO(scorer().bundle.packed)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def bundles(rng, _):
    """Checksums would stop nearly all damage, so most of these get correct ones."""
    files = dict(bundle_files())
    description, kind = (
        json.loads(files[bundle.DESCRIPTION]),
        rng.choice(["zip", "description", "description", "model"]),
    )
    if kind == "model":
        name = rng.choice(list(description["checksums"]))
        files[name] = damaged(files[name], rng, rng.choice([1000, 1 << 30]))
        description["checksums"][name] = bundle.sha256(files[name])
    text = files[bundle.DESCRIPTION] = json.dumps(altered(description, rng) if kind == "description" else description)
    files[bundle.CHECKSUM] = bundle.sha256(text.encode())
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    data = packed.getvalue()
    try:
        loaded = Scorer(bundle.unpack(data[:-700] + damaged(data[-700:], rng) if kind == "zip" else data, "fuzzed"))
    except VedetteError:
        return
    judged(loaded.score(attack_rows().only(np.arange(0, len(attack_rows().rows), 8))))


def manifests(rng, folder):
    (folder / "manifest").write_bytes(garbled(MANIFEST, rng))
    with suppress(VedetteError):
        manifest.by_capture(manifest.read(folder / "manifest"))


def settings(rng, folder):
    values = SETTINGS | {rng.choice(list(loading.Settings.model_fields)): rng.choice(ODD_VALUES)}
    text = "".join(f"{name} = {json.dumps(value).lower()}\n" for name, value in values.items())
    text = text.replace('": ', '" = ').replace("infinity", "inf")
    (folder / "settings").write_bytes(garbled(text, rng) if rng.random() < 0.5 else text.encode())
    with suppress(VedetteError):
        loaded = loading.load(folder / "settings")
        assert loaded.broker_addresses
        assert int(loaded.spool_megabytes * 1e6) > 0
        assert all(np.isfinite([*loaded.thresholds.values(), loaded.silence_seconds, loaded.stall_seconds]))
        assert not any("\0" in str(value) for value in (loaded.bundle, loaded.policy, loaded.history, loaded.spool))


def policies(rng, folder):
    text = re.search("```toml\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL)[1]
    (folder / "policy").write_bytes(garbled(text.replace("2030-06-30", rng.choice(["2030-06-30", "9999-12-31"])), rng))
    with suppress(VedetteError):
        pipeline(policy.read(folder / "policy").as_of(datetime.now(UTC))).step(suspects(run("Bot")), STREAM)
