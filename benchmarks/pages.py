"""Times the triage page in Chromium, from a click to the changed page, and the report, by number of incidents."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.measure import show_row, verdict
from lab import histories
from lab.browser import chromium, link_of
from lab.cluster import Cluster
from vedette.detection import Detection
from vedette.web.report import write_report

SIZES, MOST_SECONDS = (1000, 10_000, 100_000), 1


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def changing(page: Page, part: str, act: Callable[[], object]) -> float:
    before = page.inner_text(part)
    changed = "([part, before]) => document.querySelector(part).innerText !== before"
    return seconds_for(lambda: (act(), page.wait_for_function(changed, arg=[part, before])))


def triage(page: Page, link: str) -> dict[str, float]:
    def by_address(text: str) -> None:
        page.fill("[name=address]", text)
        page.keyboard.press("Escape")

    def export() -> None:
        with page.expect_download() as download:
            page.click("#export")
        download.value.path()

    return {
        "Open the page": seconds_for(lambda: (page.goto(link), page.wait_for_selector("#view article"))),
        "Export all as CSV": seconds_for(export),
        "Show an incident": changing(page, "#view", lambda: page.keyboard.press("j")),
        "Give a verdict": changing(page, "#rows", lambda: page.keyboard.press("b")),
        "Next page": changing(page, "#total", lambda: page.click("#older")),
        "Filter by class": changing(page, "#total", lambda: page.select_option("[name=class]", "Bot")),
        "Filter by a network": changing(page, "#total", lambda: by_address("10.64.0.0/17")),
    }


def main() -> None:
    rows: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as local, chromium() as browser:
        for size in SIZES:
            detection, history = Detection(), Path(folder, str(size))
            detection += histories.varied(size)
            histories.fill(history, detection)
            console = local.vedette("console", "--offline", "--history", history, "--console-address", 0)
            with browser.new_context(bypass_csp=True) as context:  # the waits are scripts
                times = triage(context.new_page(), link_of(console))
            console.stop()
            times["Write the report"] = seconds_for(lambda: write_report(Path(folder, "out"), detection, [], ""))  # noqa: B023
            for name, seconds in times.items():
                rows.setdefault(name, []).append(seconds)
    show_row("Seconds", *(f"{size:,} incidents" for size in SIZES), heading=True)
    for name, sized in rows.items():
        show_row(name, *(f"{seconds:.2f}" for seconds in sized))
    worst = max(sized[-1] for name, sized in rows.items() if not name.startswith(("Export", "Write")))
    verdict({f"the slowest step in the page takes {worst:.2f} s (under {MOST_SECONDS})": worst < MOST_SECONDS})


if __name__ == "__main__":
    main()
