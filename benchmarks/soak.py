"""Runs each fault many times against a real broker, and counts the trials that differ from `vedette detect`."""

import argparse
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import cluster
from lab.faults import FAULTS, differences


def soak(fault: str, trials: int, seed: int) -> int:
    folder = Path("build/soak", fault)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rng, failures = random.Random(f"{fault}/{seed}"), 0
    with cluster.running(folder) as service:
        workers = service.workers(2)
        for number in range(1, trials + 1):
            started = time.monotonic()
            found = differences(fault, service, workers, rng)
            failures += bool(found)
            print(f"{fault} {number}: {'; '.join(found) or 'exact'} ({time.monotonic() - started:.0f} s)", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"from {', '.join(FAULTS)}; all by default")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = options.faults or list(FAULTS)
    with ThreadPoolExecutor(len(faults)) as pool:  # each fault has a broker of its own
        failures = list(pool.map(lambda fault: soak(fault, options.trials, options.seed), faults))
    for fault, failed in zip(faults, failures, strict=True):
        print(f"{fault}: {options.trials - failed} of {options.trials} exact")
    sys.exit(any(failures))


if __name__ == "__main__":
    main()
