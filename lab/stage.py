"""Plays one recording. It runs as process 1 of private namespaces, so its exit ends all that it started."""

import contextlib
import json
import os
import random
import shutil
import string
import subprocess
import sys
import time
from pathlib import Path

from lab import network
from lab.network import CLIENTS, SERVERS
from lab.scenarios import Recording

WORK = Path("/run/lab")
PROJECT = Path(__file__).parent.parent
SERVICES = Path(__file__).parent / "services"


def write_words(rng: random.Random) -> None:
    """Random words serve as passwords to guess and as paths to try."""
    longest = rng.randint(8, 24)
    words = ("".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, longest))) for _ in range(3000))
    (WORK / "words").write_text("\n".join(words) + "\n")


def write_site(rng: random.Random) -> None:
    site = WORK / "site"
    site.mkdir()
    pages = [f"page{number}.html" for number in range(120)]
    for page in pages:
        (site / page).write_text("x" * min(int(rng.lognormvariate(8.3, 1.4)), 300_000))
    (site / "index.html").write_text("".join(f'<a href="{page}">.</a>' for page in pages))
    (WORK / "large").write_bytes(rng.randbytes(8_000_000))


def environment(recording: Recording) -> dict[str, str]:
    server = SERVERS.address(ipv6=recording.ipv6)
    values = recording.values | {
        "seed": recording.seed,
        "port": recording.port,
        "server": server,
        "host": f"[{server}]" if recording.ipv6 else server,
        "six": "-6" if recording.ipv6 else "",
        "talk": json.dumps(recording.talk | {"seed": recording.file, "port": recording.port, "ipv6": recording.ipv6}),
        "python": sys.executable,
        "project": PROJECT,
    }
    return {name: str(value) for name, value in values.items()} | {
        "PATH": os.environ["PATH"],
        "HOME": str(WORK),
        "PYTHONPATH": str(PROJECT),
        # Kafka's jars and the compiled kernels are there. A recording has no network to fetch with.
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }


def serve(service: str, env: dict[str, str]) -> None:
    """A service's script returns once it is listening."""
    command = SERVERS.command("sh", "-ec", f". {SERVICES}/common.sh; . {SERVICES}/{service}.sh")
    subprocess.run(command, env=env, cwd=WORK, check=True, timeout=120)


def play(recording: Recording, output: Path) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "lab", "/run"], check=True)
    WORK.mkdir()
    WORK.chmod(0o755)
    rng = random.Random(recording.file)
    write_words(rng)
    write_site(rng)
    network.build(recording.megabits, recording.firewall)
    env = environment(recording)
    for service in recording.services + ["talk"] * bool(recording.talk):
        serve(service, env)

    options = f"-i {network.CABLE} -n -s 128 -B 16384 -Z root --immediate-mode -c {recording.packets}"
    owned = "net 10.20.0.0/16 or (net fd00:20::/64 and not (icmp6 and ip6[40] > 132))"
    command = CLIENTS.command("tcpdump", *options.split(), "-w", str(WORK / "recording"), f"not arp and ({owned})")
    recorder = subprocess.Popen(command, stderr=subprocess.PIPE)
    assert recorder.stderr is not None
    recorder.stderr.readline()  # tcpdump announces that it is listening

    script = recording.run or "$python -m lab.actors.talk call"
    client = subprocess.Popen(CLIENTS.command("bash", "-c", script), env=env, cwd=WORK)
    deadline = time.monotonic() + recording.seconds
    while time.monotonic() < deadline and recorder.poll() is None and client.poll() is None:
        time.sleep(0.05)
    with contextlib.suppress(subprocess.TimeoutExpired):
        recorder.wait(0.3)  # the last replies are still on their way
    recorder.terminate()
    recorder.wait()
    shutil.copy(WORK / "recording", output)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("A recording needs namespaces of its own: run `python -m lab record`.")
    play(Recording(**json.loads(sys.argv[1])), Path(sys.argv[2]))
