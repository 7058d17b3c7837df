"""Times fp8gemm and its peers under seconds of continuous load, when power limits the clock."""

import argparse
import collections
import statistics
import sys
import time
from collections.abc import Sequence

from bench import cases
from bench.contenders import OURS
from bench.race import enter
from bench.suites import SUITES, installed_peers, peer_title
from bench.work import Inputs
from fp8gemm._cli import _timing as timing

# Enough queued work that the GPU never waits for the host.
QUEUED_REPLAYS = 16


def sustain(graph: timing.Graph, seconds: float) -> float:
    """Replays it without a pause. Gives the mean µs for a launch in the last second."""
    queue = collections.deque(graph.replay() for _ in range(QUEUED_REPLAYS))
    finished: list[tuple[float, float]] = []
    start = time.monotonic()
    while not finished or finished[-1][0] < seconds:
        us = queue.popleft().us_per_launch()
        finished.append((time.monotonic() - start, us))
        queue.append(graph.replay())
    queue[-1].us_per_launch()
    return statistics.fmean(us for when, us in finished if when > finished[-1][0] - 1)


def main(arguments: Sequence[str] | None = None) -> int:
    (comparison,) = SUITES["prefill"]
    parser = argparse.ArgumentParser(prog="python -m bench.sustained", description=__doc__)
    parser.add_argument(
        "--shape", type=cases.parse_shape, default="4096x7168x16384", metavar="MxNxK"
    )
    parser.add_argument("--seconds", type=float, default=3, help="of load for each contender")
    parser.add_argument("--rest", type=float, default=2, help="seconds of idle before each load")
    parser.add_argument("--peers", nargs="*", choices=comparison.peers, default=installed_peers())
    flags = parser.parse_args(arguments)
    if not (0 < flags.seconds < 3600 and 0 <= flags.rest < 3600):
        parser.error("--seconds must be positive, --rest not negative, and both under an hour")

    case = cases.Case("prefill", "x".join(map(str, flags.shape)), *flags.shape)
    entrants = {n: each for n, each in comparison.contenders.items() if n in (OURS, *flags.peers)}
    outcomes, graphs = enter(entrants, Inputs(comparison.work, case, timing.open_gpu()))
    bursts = timing.measure(list(graphs.values()), rounds=6, idle_seconds=timing.IDLE_SECONDS)

    def tflops(us: float) -> str:
        return f"{comparison.work.operations(case) / us / 1e6:.0f}"

    print(f"TFLOPS at {case.name}\n")
    print(f"| Contender | In bursts of 2 ms | In the last second of {flags.seconds:g} |")
    print("|---|---|---|")
    for (name, graph), burst in zip(graphs.items(), bursts, strict=True):
        time.sleep(flags.rest)
        loaded = sustain(graph, flags.seconds)
        print(f"| {peer_title(name)} | {tflops(burst)} | {tflops(loaded)} |", flush=True)
    for name, outcome in outcomes.items():
        if outcome.failure:
            print(f"{name}: {outcome.failure}", file=sys.stderr)
    return 1 if outcomes[OURS].failure else 0


if __name__ == "__main__":
    sys.exit(main())
