"""Times each way of examining a capture: on a small one, a usual one, and one ten times as large."""

import sys
import tempfile
from pathlib import Path

from benchmarks import captures
from benchmarks.measure import VEDETTE, Cost, measure, median_cost, show_row, verdict, warm
from lab import cluster, containers, overload

SIZES, SEED = (20_000, 2_000_000, 20_000_000), 1
MOST_HELP_SECONDS, MOST_FLOOD_MEGABYTES = 0.2, 500


def commands(capture: Path, scratch: str) -> dict[str, list[object]]:
    Path(scratch, "manifest.csv").write_text(f"file,label\n{capture.resolve()},Benign\n")
    api = [sys.executable, "-c", "import sys, vedette; getattr(vedette, sys.argv[1])(sys.argv[2])"]
    return {
        "`detect`": [VEDETTE, "detect", capture],
        "`detect --report`": [VEDETTE, "detect", capture, "--report", f"{scratch}/out.html"],
        "`evaluate`": [VEDETTE, "evaluate", f"{scratch}/manifest.csv"],
        "`flows` to Parquet": [VEDETTE, "flows", capture, "-o", f"{scratch}/out.parquet"],
        "`flows` to CSV": [VEDETTE, "flows", capture, "-o", f"{scratch}/out.csv"],
        "`vedette.detect`": [*api, "detect", capture],
        "`vedette.flows`": [*api, "flows", capture],
    }


def through_the_service(service: cluster.Cluster, capture: Path) -> dict[str, Cost]:
    (worker,) = service.workers(1)
    options = "--brokers", service.address, "--spool", service.folder / "spool", "--site", capture.stem
    sensor = measure([VEDETTE, "sensor", "--replay", warm(capture), *options])
    service.settle()
    costs = {
        "`sensor --replay`": sensor,
        "`worker`, for those rows": Cost(worker.cpu_seconds, 0, worker.peak_megabytes),
    }
    worker.stop()
    return costs


def under_a_flood(scratch: str) -> Cost:
    with Path(scratch, "flood").open("wb") as file:
        containers.stream(overload.traffic(10_000_000, SEED), file)
    return measure([VEDETTE, "detect", file.name])


def main() -> None:
    rows: dict[str, list[Cost]] = {}
    with tempfile.TemporaryDirectory() as scratch, cluster.running(Path(scratch)) as service:
        for packets in SIZES:
            capture = captures.built("mixed", packets, SEED)
            costs = {name: measure(command) for name, command in commands(capture, scratch).items() if warm(capture)}
            for name, cost in (costs | through_the_service(service, capture)).items():
                rows.setdefault(name, []).append(cost)
            capture.unlink()
        flood = under_a_flood(scratch)
    show_row("CPU seconds, and peak MB", *(f"{packets:,} packets" for packets in SIZES), heading=True)
    for name, sized in rows.items():
        show_row(name, *(f"{cost} in {cost.megabytes:,.0f}" for cost in sized))
    answer = median_cost(measure([VEDETTE, "--help"]) for _ in range(9)).wall
    verdict(
        {
            f"--help answers in {answer:.3f} s (within {MOST_HELP_SECONDS})": answer <= MOST_HELP_SECONDS,
            f"a flood from ten million sources takes {flood} s and {flood.megabytes:.0f} MB": (
                flood.megabytes < MOST_FLOOD_MEGABYTES
            ),
        }
    )


if __name__ == "__main__":
    main()
