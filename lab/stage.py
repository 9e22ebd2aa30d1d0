"""Plays one take. It runs as process 1 of private namespaces, so its exit ends all that it started."""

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
from lab.scenarios import Take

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


def environment(take: Take) -> dict[str, str]:
    server = SERVERS.address(ipv6=take.ipv6)
    values = take.values | {
        "seed": take.seed,
        "port": take.port,
        "server": server,
        "host": f"[{server}]" if take.ipv6 else server,
        "six": "-6" if take.ipv6 else "",
        "talk": json.dumps(take.talk | {"seed": take.file, "port": take.port, "ipv6": take.ipv6}),
        "python": sys.executable,
        "project": PROJECT,
    }
    return {name: str(value) for name, value in values.items()} | {
        "PATH": os.environ["PATH"],
        "HOME": str(WORK),
        "PYTHONPATH": str(PROJECT),
        # Kafka's jars and the compiled kernels are there. A take has no network to fetch with.
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }


def serve(service: str, env: dict[str, str]) -> None:
    """A service's script returns once it is listening."""
    command = SERVERS.command("sh", "-ec", f". {SERVICES}/common.sh; . {SERVICES}/{service}.sh")
    subprocess.run(command, env=env, cwd=WORK, check=True, timeout=120)


def play(take: Take, output: Path) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "lab", "/run"], check=True)
    WORK.mkdir()
    WORK.chmod(0o755)
    rng = random.Random(take.file)
    write_words(rng)
    write_site(rng)
    network.build(take.megabits, take.firewall)
    env = environment(take)
    for service in take.services + ["talk"] * bool(take.talk):
        serve(service, env)

    options = f"-i {network.CABLE} -n -s 128 -B 16384 -Z root --immediate-mode -c {take.packets}"
    owned = "net 10.20.0.0/16 or (net fd00:20::/64 and not (icmp6 and ip6[40] > 132))"
    command = CLIENTS.command("tcpdump", *options.split(), "-w", str(WORK / "take"), f"not arp and ({owned})")
    recorder = subprocess.Popen(command, stderr=subprocess.PIPE)
    assert recorder.stderr is not None
    recorder.stderr.readline()  # tcpdump announces that it is listening

    script = take.run or "$python -m lab.actors.talk call"
    client = subprocess.Popen(CLIENTS.command("bash", "-c", script), env=env, cwd=WORK)
    deadline = time.monotonic() + take.seconds
    while time.monotonic() < deadline and recorder.poll() is None and client.poll() is None:
        time.sleep(0.05)
    with contextlib.suppress(subprocess.TimeoutExpired):
        recorder.wait(0.3)  # the last replies are still on their way
    recorder.terminate()
    recorder.wait()
    shutil.copy(WORK / "take", output)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("A take needs namespaces of its own: run `python -m lab record`.")
    play(Take(**json.loads(sys.argv[1])), Path(sys.argv[2]))
