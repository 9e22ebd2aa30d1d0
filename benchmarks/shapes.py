"""Times `vedette detect` and `vedette flows` beside their peers, on traffic of every shape."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import vedette
from benchmarks import captures, chart, peers
from benchmarks.measure import Cost, median_cost, show_row, verdict
from benchmarks.peers import cost_of

SAMPLE, TINY = 1_000_000, 1000
PEER_SECONDS, MOST_BYTES, NFSTREAM_SECONDS = 10, 5e9, 45
MOST_RATIOS = dict.fromkeys(captures.SHAPES, 1 / 2) | dict.fromkeys(("mixed", "siege", "public"), 1 / 3) | {"gzip": 1}
MOST_OF_NFSTREAM, MOST_FOR_TEN_TIMES, SAME_MEMORY = 1 / 20, 11, 1.1
HEADINGS = ("Shape", "Packets", "GB", "detect", "Start-up", "nfpcapd", "Ratio", "argus", "tcpdump", "Suspect",
            "A tenth", "MB: tenth, whole")  # fmt: skip


@dataclass
class Result:
    packets: int
    bytes: int
    costs: dict[str, Cost]  # on the large capture
    tenth: Cost
    start_up: Cost
    suspects: float

    @property
    def ratio(self) -> float:
        return self.costs["detect"].cpu / self.costs["nfpcapd"].cpu

    def cells(self) -> list[object]:
        ours, nfpcapd, argus, tcpdump = self.costs.values()
        size = f"{self.packets / 1e6:g} M", f"{self.bytes / 1e9:.1f}"
        more = f"{self.suspects:.1%}", self.tenth, f"{self.tenth.megabytes:.0f}, {ours.megabytes:.0f}"
        return [*size, ours, self.start_up, nfpcapd, f"{self.ratio:.2f}", argus, tcpdump, *more]


def rounded(packets: float) -> int:
    return int(float(f"{packets:.2g}"))


def compared(name: str, seed: int, rounds: int) -> Result:
    """The capture grows until nfpcapd needs ten seconds. The two take turns, so that a slow spell falls on both."""
    packets, capture = SAMPLE, captures.built(name, SAMPLE, seed)
    most, runs = rounded(SAMPLE * MOST_BYTES / capture.stat().st_size), [cost_of("nfpcapd", capture)]
    ours: list[Cost] = []
    while not ours or (median_cost(runs).cpu < PEER_SECONDS and packets < most):
        capture.unlink()
        packets = min(rounded(packets * 1.25 * PEER_SECONDS / median_cost(runs).cpu), most)
        capture = captures.built(name, packets, seed)
        pairs = [(cost_of("nfpcapd", capture), cost_of("detect", capture)) for _ in range(rounds)]
        runs, ours = [theirs for theirs, _ in pairs], [own for _, own in pairs]
    costs = {"detect": median_cost(ours), "nfpcapd": median_cost(runs)}
    costs |= {peer: cost_of(peer, capture) for peer in ("argus", "tcpdump")}
    detection, size = vedette.detect(capture), capture.stat().st_size
    capture.unlink()
    tenth, start_up = (detect_alone(name, number, seed, rounds) for number in (packets // 10, TINY))
    return Result(packets, size, costs, tenth, start_up, detection.suspects / detection.rows)


def detect_alone(name: str, packets: int, seed: int, rounds: int) -> Cost:
    capture = captures.built(name, packets, seed)
    cost = median_cost(cost_of("detect", capture) for _ in range(rounds))
    capture.unlink()
    return cost


def against_nfstream(name: str, most: int, seed: int, rounds: int) -> tuple[int, Cost, Cost]:
    """It would take many minutes on the large capture, so it gets about 45 seconds' worth."""
    sample = captures.built(name, SAMPLE // 5, seed)
    packets = min(rounded(SAMPLE // 5 * NFSTREAM_SECONDS / cost_of("NFStream", sample).cpu), most)
    sample.unlink()
    capture = captures.built(name, packets, seed)
    theirs, ours = cost_of("NFStream", capture), median_cost(cost_of("flows", capture) for _ in range(rounds))
    capture.unlink()
    return packets, ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(captures.SHAPES), help=", ".join(captures.SHAPES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    parser.add_argument("--chart", type=Path, default=captures.FOLDER / "speed.svg")
    options = parser.parse_args()
    peers.check_installed()
    captures.mixed_hour(options.seed)
    results, targets = {}, dict[str, bool]()
    show_row(*HEADINGS, heading=True)
    for name in options.names:
        one = results[name] = compared(name, options.seed, options.rounds)
        show_row(name, *one.cells())
        ours = one.costs["detect"]
        longer, larger = ours.cpu / one.tenth.cpu, ours.megabytes / one.tenth.megabytes
        targets |= {
            f"{name}: {one.ratio:.3f} of nfpcapd (at most {MOST_RATIOS[name]:.2f})": one.ratio <= MOST_RATIOS[name],
            f"{name}: ten times the packets take {longer:.1f} times as long, in {larger:.2f} times the memory": (
                longer <= MOST_FOR_TEN_TIMES and larger <= SAME_MEMORY
            ),
        }
    options.chart.write_text(chart.bars({name: one.costs for name, one in results.items()}))
    print()
    show_row("Shape", "Packets", "flows", "NFStream", "Ratio", heading=True)
    # NFStream does not open GRE, and skips IPv6 packets that are cut to headers. Containers change little for either.
    for name in (name for name in options.names if name not in ("tunnels", "ipv6", "gzip", "pcapng")):
        packets, ours, theirs = against_nfstream(name, results[name].packets, options.seed, options.rounds)
        show_row(name, f"{packets / 1e6:g} M", ours, theirs, f"1/{theirs.cpu / ours.cpu:.0f}")
        ratio = ours.cpu / theirs.cpu
        targets[f"{name}: flows takes {ratio:.3f} of NFStream (at most {MOST_OF_NFSTREAM})"] = ratio <= MOST_OF_NFSTREAM
    verdict(targets)


if __name__ == "__main__":
    main()
