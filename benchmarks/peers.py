"""Runs Vedette and its peers on a capture. Peers only make flows, with their defaults but no payload inspection."""

import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import VEDETTE, Cost, measure, warm

NFSTREAM = "import sys, nfstream; sum(1 for _ in nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=1))"
MOST_SECONDS = 90


def check_installed() -> None:
    if not all(map(shutil.which, ("nfpcapd", "argus", "tcpdump", "time"))) or not importlib.util.find_spec("nfstream"):
        sys.exit("A peer is missing: run `make benchmark`, which installs them.")


def cost_of(program: str, capture: Path) -> Cost:
    packed = capture.suffix == ".gz" and program not in ("detect", "flows")
    with tempfile.TemporaryDirectory() as scratch:
        # nfpcapd refuses to read a pipe, so zcat writes it a file.
        source = capture if not packed else f"{scratch}/plain" if program == "nfpcapd" else "-"
        commands: dict[str, list[object]] = {
            "detect": [VEDETTE, "detect", source],
            "flows": [VEDETTE, "flows", source, "--output", f"{scratch}/flows.parquet"],
            "nfpcapd": ["nfpcapd", "-r", source, "-w", scratch],
            "argus": ["argus", "-X", "-r", source, "-w", f"{scratch}/argus"],
            "NFStream": [sys.executable, "-c", NFSTREAM, source],
            # It reads every record and keeps none, which is the least that any program must do.
            "tcpdump": ["tcpdump", "-r", source, "-w", "/dev/null", "-Z", "root", "len = 0"],
        }
        script = 'zcat "$0" | "$@"' if source == "-" else f'zcat "$0" > {source} && "$@"'
        unpacking = ["sh", "-c", script, capture] if packed else []
        warm(capture)
        return measure([*unpacking, *commands[program]], MOST_SECONDS)
