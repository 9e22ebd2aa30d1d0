"""Makes recordings, cuts their packets to the headers, and keeps the manifest."""

import csv
import gzip
import json
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from lab.network import CLIENTS, SERVERS
from lab.scenarios import Recording

RECORDINGS = Path(__file__).parent / "recordings"
COLUMNS = ["file", "label", "source", "destination", "use", "what", "scenario", "seed", "packets"]
SETUP_SECONDS = 150
FEWEST_PACKETS = 10
ETHERNET = 14


def headers(frame: bytes) -> bytes:
    """Cut after the transport header. Checksums are cleared: they derive from payload and do not compress."""
    kept = bytearray(frame)
    if frame[ETHERNET] >> 4 == 6:
        protocol, transport = frame[ETHERNET + 6], ETHERNET + 40
    else:
        protocol, transport = frame[ETHERNET + 9], ETHERNET + (frame[ETHERNET] & 15) * 4
        kept[ETHERNET + 10 : ETHERNET + 12] = b"\0\0"
        if int.from_bytes(frame[ETHERNET + 6 : ETHERNET + 8]) & 0x1FFF:
            return bytes(kept[:transport])
    if checksum := {6: 16, 17: 6, 1: 2, 58: 2}.get(protocol):
        kept[transport + checksum : transport + checksum + 2] = b"\0\0"
    return bytes(kept[: transport + ((frame[transport + 12] >> 4) * 4 if protocol == 6 else 8)])


def cut_to_headers(capture: bytes) -> tuple[bytes, int]:
    records, offset = [capture[:24]], 24
    while offset < len(capture):
        seconds, micros, stored, length = struct.unpack_from("=4I", capture, offset)
        frame = headers(capture[offset + 16 : offset + 16 + stored])
        records.append(struct.pack("=4I", seconds, micros, len(frame), length) + frame)
        offset += 16 + stored
    return b"".join(records), len(records) - 1


def record(recording: Recording, folder: Path) -> dict[str, str]:
    """Make one recording and return its manifest row."""
    isolate = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with tempfile.NamedTemporaryFile() as raw:
        stage = subprocess.run(
            [*isolate, sys.executable, "-m", "lab.stage", json.dumps(asdict(recording)), raw.name],
            cwd=Path(__file__).parent.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=recording.seconds + SETUP_SECONDS,
            check=False,
        )
        capture, packets = cut_to_headers(raw.read())
    if stage.returncode or packets < FEWEST_PACKETS:
        raise RuntimeError(f"{packets} packets\n{stage.stdout.decode(errors='replace')[-1200:]}")
    path = folder / recording.file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(capture, mtime=0))
    ends = {"source": CLIENTS, "destination": SERVERS}
    return {
        "file": recording.file,
        "label": recording.label,
        # Seed 0, and any past the scenario's own, are kept from training.
        "use": "train" if 0 < recording.seed <= recording.takes else "evaluate",
        "what": recording.what,
        "scenario": recording.scenario,
        "seed": str(recording.seed),
        "packets": str(packets),
    } | {
        end: "*" if recording.many == end else side.address(ipv6=recording.ipv6)
        for end, side in ends.items()
        if recording.label != "Benign"
    }


def read_manifest(folder: Path) -> list[dict[str, str]]:
    with (folder / "manifest.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def write_manifest(folder: Path, rows: list[dict[str, str]], columns: list[str]) -> None:
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: row["file"]))


def record_missing(recordings: list[Recording], folder: Path, jobs: int) -> int:
    """Make the recordings that the folder lacks, and return how many failed."""
    listed = read_manifest(folder) if (folder / "manifest.csv").exists() else []
    rows = {row["file"]: row for row in listed if (folder / row["file"]).exists()}
    failures = 0
    with ThreadPoolExecutor(jobs) as pool:
        running = {
            recording.file: pool.submit(record, recording, folder)
            for recording in recordings
            if recording.file not in rows
        }
        for file, future in running.items():
            try:
                rows[file] = future.result()
            except (RuntimeError, subprocess.TimeoutExpired) as error:
                failures += 1
                print(f"{file} failed: {error}", file=sys.stderr, flush=True)
            else:
                print(f"{file}: {rows[file]['packets']} packets", flush=True)
                write_manifest(folder, list(rows.values()), COLUMNS)
    return failures
