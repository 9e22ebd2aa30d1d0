"""Runs every benchmark, or those that are named. It exits with 1 if one misses a goal."""

import argparse
import subprocess
import sys

SPEED = ["shapes", "interfaces", "pages", "worker", "live", "latency", "datasets", "training"]
DETECTION = ["planted", "chains", "flaws", "busy_site", "detection"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", default=SPEED + DETECTION, help=", ".join(SPEED + DETECTION))
missed = []
for name in parser.parse_args().names:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        missed.append(name)
sys.exit(f"\nA goal was missed in {', '.join(missed)}." if missed else 0)
