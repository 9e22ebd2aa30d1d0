"""Runs the fuzzers in turn, with bounds checks on: `cd tests; python -m fuzzing --seconds 1800`."""

import argparse
import faulthandler
import os
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.append(str(Path(__file__).parents[2]))

from fuzzing import files, messages, packets

FUZZERS = {
    fuzzer.__name__: fuzzer
    for fuzzer in (
        *(packets.frames, packets.captures, packets.conversations, messages.batches, messages.labels),
        *(files.bundles, files.manifests, files.settings, files.policies),
    )
}
HANG_SECONDS = 120

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(FUZZERS), help=", ".join(FUZZERS))
parser.add_argument("--seed", type=int, default=0, help="of the first round; a failure prints its own")
parser.add_argument("--rounds", type=int, default=sys.maxsize)
parser.add_argument("--seconds", type=float, default=60, help="shared equally between the fuzzers")
options = parser.parse_args()

rounds, spent, findings = Counter(), dict.fromkeys(options.names, 0.0), set()
warnings.simplefilter("error", RuntimeWarning)
faulthandler.enable()
with (
    tempfile.TemporaryDirectory() as folder,
    open(Path(tempfile.gettempdir(), f"fuzzing-{os.getpid()}"), "w") as latest,
):
    while sum(spent.values()) < options.seconds and (due := [name for name in spent if rounds[name] < options.rounds]):
        name, started = min(due, key=spent.get), time.monotonic()
        seed = options.seed + rounds[name]
        os.pwrite(latest.fileno(), f"{name} --seed {seed} --rounds 1".ljust(60).encode(), 0)  # outlives a crash
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            FUZZERS[name](random.Random(seed), Path(folder))
        except Exception as error:
            if (place := (name, type(error), traceback.extract_tb(error.__traceback__)[-1][:2])) not in findings:
                findings.add(place)
                print(f"{name} --seed {seed} --rounds 1\n{traceback.format_exc(-3)[-1200:]}", flush=True)
        rounds[name] += 1
        spent[name] += time.monotonic() - started
    os.unlink(latest.name)
print(*(f"{name}: {rounds[name]:,} rounds in {spent[name]:.0f} s" for name in spent), sep="\n")
sys.exit(bool(findings))
