"""A class is one file, and its limits are settings."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import DEMO, ROOT
from support import vedette as command
from verdicts import incidents, run

from vedette_contracts.classes import BRUTE_FORCE, DOS
from vedette_contracts.errors import VedetteError
from vedette_contracts.settings import Settings
from vedette_processor.detectors import DETECTORS
from vedette_processor.tuning import tuning_of

TOY = """
from vedette_contracts.classes import Mitre, Signature
from vedette_processor.detector import Detector, Threshold


class Chatter(Detector):
    name = "Chatter"
    signature = Signature(1, "low", Mitre("TA0040", "Impact", "T1496", "Resource Hijacking"), "Misc activity")
    thresholds = {"refusals": Threshold("service_short_refused", 20, {}, "Refused flows")}

    def reason(self, story):
        return f"kept knocking at {story.service}"
"""
TRIAL = """
import json, shutil, sys
from pathlib import Path
from support import ROOT, Connection, trace
from system.test_stored import message, resumed
from verdicts import pipeline
import vedette
from lab import containers
from vedette_contracts import wire
from vedette_processor.worker.messages import decode_suspects

stored, found = shutil.copytree(ROOT / "tests/stored", Path("stored")), {}
knocks = (Connection(2000 + n, 81).send(0, n / 4, "S").send(1, n / 4, "RA") for n in range(38))
containers.write(trace(*knocks), Path("knocks"))
Path("policy").write_text('[[allow]]\\nclass = "chatter"')
for name, options in {"toy": {}, "allowed": {"policy": "policy"}}.items():
    incidents = vedette.detect("knocks", bundle=stored / "1/model.vedette", **options)
    found[name] = [one.ecs()["message"] for one in incidents]
found["rows"] = len(wire.decode(*message(stored / "1", 1))[0].rows) > 0
for version, suspects, checkpoint in (("1", 2, [3]), ("3", 2, [3, 4, 5])):
    site, stream = resumed(stored / version, *checkpoint)
    site.step(decode_suspects(*message(stored / version, suspects)), stream)
    found[version] = sorted(one.attack for one in site.finish(stream))
print(json.dumps(found))
"""


@pytest.mark.slow
def test_a_new_class_and_a_new_window_leave_old_bundles_suspects_and_checkpoints_open(tmp_path):
    """The class sorts before all others, and the window is in the middle of the features."""
    for folder in ("contracts", "stream_processor"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "stream_processor/vedette_processor/detectors/chatter.py").write_text(TOY)
    features = tmp_path / "contracts/vedette_contracts/features.py"
    features.write_text(
        features.read_text().replace('"flows turns packets open"', '"flows refused@3 turns packets open"')
    )
    paths = os.pathsep.join(map(str, (tmp_path / "contracts", tmp_path / "stream_processor", ROOT / "tests", ROOT)))
    variables = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    done = subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "toy": ["Chatter: 10.0.0.1 kept knocking at 10.0.0.2 port 81"],
        "allowed": [],
        "rows": True,
        "1": ["Port Scan"],
        "3": ["Bot", "Brute Force", "Port Scan"],
    }


def test_the_tracker_names_no_class():
    names = "|".join(rf"\b{name.upper().replace(' ', '_')}\b|\"{name}\"" for name in DETECTORS)
    folder = ROOT / "stream_processor/vedette_processor"
    assert [
        path.name
        for path in (folder / "pipeline.py", *folder.glob("incidents/*.py"))
        if re.search(names, path.read_text())
    ] == []


def test_limits_are_settings():
    short, pauses = run(DOS, packets=1), run(BRUTE_FORCE) + run(BRUTE_FORCE, 100)
    assert (len(incidents(short)), len(incidents(short, limits={"dos": {"least": [{"flows": 10}]}}))) == (0, 1)
    assert (len(incidents(pauses)), len(incidents(pauses, limits={"Brute_Force": {"patience": 60}}))) == (1, 2)


def test_limits_in_the_settings_file_and_in_a_variable_both_reach_detect(tmp_path):
    (tmp_path / "settings").write_text("[detectors.bot]\nleast = [{ seconds = 3600 }]")
    other = {"VEDETTE_DETECTORS": '{"ddos": {"least": [{"flows": 1e6}]}}'}
    assert "2 incidents." in command("detect", DEMO, "--config", tmp_path / "settings", **other).stdout


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"detectors": {"spam": {}}}, "'spam' is not a class"),
        ({"detectors": {"bot": {"patients": 1}}}, "bot patients: there is no such setting"),
        ({"detectors": {"bot": {"patience": 0}}}, "bot patience: Input should be greater"),
        ({"detectors": {"bot": {"least": [{"minutes": 1}]}}}, "bot least minutes"),
        ({"detectors": {"bot": {"patience": True}}}, "bot patience: Input should be a valid number"),
        ({"detectors": {"bot": {"least": [{"seconds": -5}]}}}, "bot least seconds: Input should be greater"),
        ({"detectors": {"bot": {"least": {"seconds": 5}}}}, "bot least: give a list"),
        ({"detectors": {"port_scan": {"many_ports": 5}}}, "belongs in the thresholds setting"),
        ({"thresholds": {"many": 1}}, "there is no threshold many"),
    ],
)
def test_a_bad_limit_is_refused_by_name(given, cause):
    with pytest.raises(VedetteError, match=cause):
        tuning_of(Settings(**given))
