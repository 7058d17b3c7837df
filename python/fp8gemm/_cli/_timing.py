"""Times launches on the GPU by replaying CUDA graphs."""

import os
import statistics
import time
from collections.abc import Callable, Sequence

import torch

Launch = Callable[[], object]

GRAPH_US = 2000
MIN_LAUNCHES, MAX_LAUNCHES = 2, 128
# Without a rest the GPU heats up, and whatever is timed later seems up to 10% slower.
IDLE_SECONDS = 0.02
_PROBE_LAUNCHES = 4


def open_gpu() -> torch.device:
    """Makes a new stream current, since the default one cannot be captured."""
    if not torch.cuda.is_available():
        raise SystemExit("error: timing needs an NVIDIA GPU")
    os.environ["FP8GEMM_COMPILE_THREADS"] = "0"  # They would take the host's time.
    torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    return torch.device("cuda", torch.cuda.current_device())


def gpu_is_lost() -> bool:
    """Whether a kernel has faulted, after which every CUDA call of the process fails."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def allocated_bytes(launch: Launch) -> int:
    """The most device memory that `launch` takes from PyTorch's allocator at once."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    launch()
    return torch.cuda.max_memory_allocated() - before


class Graph:
    """A captured chain of launches that rotates through `calls`."""

    def __init__(self, calls: Sequence[Launch], launches: int) -> None:
        self._calls = calls  # They own tensors whose addresses the graph holds.
        self._launches = launches
        self._graph = torch.cuda.CUDAGraph()
        self._graph.capture_begin(capture_error_mode="thread_local")
        try:
            for launch in range(launches):
                calls[launch % len(calls)]()
        finally:
            self._graph.capture_end()

    def replay(self) -> "Replay":
        return Replay(self._graph, self._launches)


class Replay:
    """One replay of a graph, which may still be running."""

    def __init__(self, graph: torch.cuda.CUDAGraph, launches: int) -> None:
        self._launches = launches
        self._start, self._end = (_timed_event() for _ in range(2))
        self._start.record()
        graph.replay()
        self._end.record()

    def us_per_launch(self) -> float:
        self._end.synchronize()
        return 1000 * self._start.elapsed_time(self._end) / self._launches


def capture(calls: Sequence[Launch]) -> Graph:
    """About 2 ms of launches. The calls must have been run once, so that nothing compiles."""
    (estimate_us,) = measure([Graph(calls, _PROBE_LAUNCHES)], rounds=2, idle_seconds=0)
    return Graph(calls, min(MAX_LAUNCHES, max(MIN_LAUNCHES, round(GRAPH_US / estimate_us))))


def measure(graphs: Sequence[Graph], rounds: int, idle_seconds: float) -> list[float]:
    """Replays the graphs in turn. Gives each one's median µs for a launch, without round one."""
    replays: list[list[Replay]] = [[] for _ in graphs]
    for _ in range(rounds):
        for graph, its_replays in zip(graphs, replays, strict=True):
            if idle_seconds:
                # A pause keeps one contender's power draw from slowing the next one's clock.
                torch.cuda.synchronize()
                time.sleep(idle_seconds)
            its_replays.append(graph.replay())
    return [statistics.median(r.us_per_launch() for r in each[1:]) for each in replays]


def _timed_event() -> torch.Event:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call, return-value]
