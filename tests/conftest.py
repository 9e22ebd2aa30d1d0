import os
from pathlib import Path

import pytest

from vedette.detection import load_scorer


def unavailable(reason):
    """A developer's machine may lack something. CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI may not skip")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def need():
    return lambda present, reason: present or unavailable(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        unavailable("the public data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def scorer():
    return load_scorer(None)


@pytest.fixture(autouse=True)
def no_settings_from_the_shell(monkeypatch):
    for name in [name for name in os.environ if name.startswith("VEDETTE_")]:
        monkeypatch.delenv(name)
