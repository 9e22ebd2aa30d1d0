"""Times `vedette detect` beside three flow meters on one large capture, and checks what it finds."""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path

import vedette
from benchmarks import mixed_capture
from benchmarks.measure import Cost, measure, median_cost, verdict
from vedette.evaluation import Evaluation, judge
from vedette_contracts import manifest

VEDETTE = str(Path(sys.executable).with_name("vedette"))
DEMO = str(Path(__file__).parent.parent / "examples/demo.pcap.gz")
NFSTREAM = "import sys, nfstream; sum(1 for _ in nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=1))"
MOST_CPU_RATIO, MOST_MEGABYTES, MOST_DEMO_SECONDS = 0.5, 500, 2


def commands(capture: str, scratch: str) -> dict[str, list[str]]:
    """The peers only make flows, and keep their defaults but for payload inspection, which is off."""
    return {
        "vedette detect": [VEDETTE, "detect", capture],
        "nfpcapd": ["nfpcapd", "-r", capture, "-w", scratch],
        "argus": ["argus", "-X", "-r", capture, "-w", f"{scratch}/argus"],
        "NFStream": [sys.executable, "-c", NFSTREAM, capture],
        "vedette flows (Parquet)": [VEDETTE, "flows", capture, "--output", f"{scratch}/flows.parquet"],
    }


def time_all(capture: str, rounds: int) -> dict[str, Cost]:
    """Commands take turns, so that a slow spell of the machine falls on all. NFStream takes minutes: it runs once."""
    costs: dict[str, list[Cost]] = {}
    for number in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            for name, command in commands(capture, scratch).items():
                if name != "NFStream" or not number:
                    costs.setdefault(name, []).append(measure(command))
    return {name: median_cost(runs) for name, runs in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=mixed_capture.PACKETS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not all(map(shutil.which, ("nfpcapd", "argus", "time"))) or not importlib.util.find_spec("nfstream"):
        sys.exit("A peer is missing: run `make benchmark`, which installs them.")

    folder = mixed_capture.built(options.packets, options.seed)
    capture = folder / "mixed.pcap"
    detection, evaluation = vedette.detect(capture), Evaluation()  # this also compiles the kernels
    judge(evaluation, manifest.read(folder / "manifest.csv"), detection)
    score, packets = evaluation.score(), detection.examined.packets
    print(f"{packets:,} packets, {detection.examined.flows:,} flows, {capture.stat().st_size / 1e9:.2f} GB")
    print(f"{detection.rows:,} rows, {detection.suspects / detection.rows:.2%} of them past the screen")
    print(f"{score.attacks} attacks planted, {score.caught} caught, {score.named} named; {score.false} false incidents")

    costs = time_all(str(capture), options.rounds)
    print(f"\n{'':24}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}{'packets per CPU s':>19}")
    for name, cost in costs.items():
        print(f"{name:24}{cost.cpu:8.2f}{cost.wall:8.2f}{cost.megabytes:9.0f}{packets / cost.cpu:19,.0f}")
    ours, demo = costs["vedette detect"], median_cost([measure([VEDETTE, "detect", DEMO]) for _ in range(5)])
    ratio = ours.cpu / costs["nfpcapd"].cpu
    targets = {
        f"{ratio:.2f} of nfpcapd's CPU time (at most {MOST_CPU_RATIO})": ratio <= MOST_CPU_RATIO,
        f"{ours.megabytes:.0f} MB (under {MOST_MEGABYTES})": ours.megabytes < MOST_MEGABYTES,
        f"the demo takes {demo.wall:.2f} s (under {MOST_DEMO_SECONDS})": demo.wall < MOST_DEMO_SECONDS,
        "every planted attack is caught": score.caught == score.attacks,
    }
    verdict(targets)


if __name__ == "__main__":
    main()
