"""On a first run, another core compiles the tracker's kernels into the cache while this one compiles the sensor's."""

import os
import subprocess
import sys
import threading

from vedette.detection import SHIPPED_BUNDLE
from vedette_contracts import bundle
from vedette_processor.pipeline import warm_up
from vedette_processor.scoring.scorer import Scorer
from vedette_runtime.kernels import cache_folder

HELPERS: list[subprocess.Popen[bytes]] = []  # each ends when its pipe closes


def compile_aside() -> None:
    if (os.cpu_count() or 1) > 1 and os.access(cache_folder(), os.W_OK):
        command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        HELPERS.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere))


def end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    warm_up(Scorer(bundle.read(SHIPPED_BUNDLE)))
