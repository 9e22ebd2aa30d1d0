"""Drives Debian's Chromium, for the tests and benchmarks of the pages."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from lab.cluster import Process


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as driver, driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
        yield browser


def link_of(console: Process) -> str:
    return re.findall(r"http://\S+", console.says("the triage page is at").log)[0]
