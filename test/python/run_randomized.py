"""Checks a range of the randomized tests, in parallel, and prints each fault and the counts.

    python test/python/run_randomized.py 0 5000
    python test/python/run_randomized.py 5000 7000 --device cuda --time-limit 60

Each case is right, is cleanly refused, or fails. A crash or a hang fails only its own case.
"""

import argparse
import collections
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import sys
import tempfile
import time
import warnings

import torch

import randomized
from cases import RefusedError
from fp8gemm._core import _cache

HANG_SECONDS = 40
# Forking saves each worker the import of PyTorch. The parent never starts CUDA.
_PROCESSES = multiprocessing.get_context("fork")


def work(connection, options):
    """Reports each seed of each range that it is sent."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # The parent kills it, and prints the counts.
    warnings.filterwarnings("ignore", "(?s).*a kernel will be slow")
    device = torch.empty(0, device=options.device).device
    targets = tuple(options.target or randomized.targets_for(device))
    while True:
        for seed in connection.recv():
            case = None
            try:
                case = randomized.make_case(seed, device, targets)
                case.run(device)
                connection.send(("right", case.target, ""))
            except RefusedError as error:
                connection.send(("refused", case.target, str(error)))
            except Exception as error:
                connection.send(("failed", None, f"{type(error).__name__}: {error}\n  {case}"))


class Worker:
    def __init__(self, options):
        self.connection, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=work, args=(theirs, options), daemon=True)
        self.process.start()
        theirs.close()
        self.seeds, self.last_heard = range(0), time.monotonic()

    def start(self, seeds):
        self.seeds, self.last_heard = seeds, time.monotonic()
        self.connection.send(seeds)

    def listen(self, is_ready):
        """The outcome of its first seed, the target and a message, once they are known."""
        if not is_ready:
            hangs = time.monotonic() - self.last_heard > HANG_SECONDS
            return ("failed", None, "it hangs") if hangs else None
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return "failed", None, f"the process ended with status {self.process.exitcode}"

    def stop(self):
        self.process.kill()
        self.process.join()
        self.connection.close()


class Tally:
    def __init__(self):
        self.outcomes, self.targets = collections.Counter(), collections.Counter()
        self.refusals, self.failed = collections.Counter(), []

    def add(self, seed, outcome, target, message):
        self.outcomes[outcome] += 1
        if outcome == "right":
            self.targets[target] += 1
        elif outcome == "refused":
            reason = message.splitlines()[0].rpartition("error: ")[2]
            self.refusals[re.sub(r"\b\d+\b", "_", reason)[:70]] += 1
        else:
            self.failed.append(seed)
            print(f"seed {seed} FAILED: {message}", flush=True)

    def report(self, seconds):
        for reason, count in self.refusals.most_common(5):
            print(f"{count:5} refused: {reason}")
        print("right, by target:", dict(self.targets.most_common()))
        kernels = {entry.artifact.image for entry in _cache.entries() if entry.artifact}
        counts = ", ".join(f"{self.outcomes[x]} {x}" for x in ("right", "refused", "failed"))
        total = self.outcomes.total()
        print(f"{total} cases of {len(kernels)} distinct kernels in {seconds:.0f} s: {counts}")
        if self.failed:
            print("failing seeds:", *sorted(self.failed))


def split_by_kernel(first, end):
    size = randomized.CASES_PER_KERNEL
    for start in range(first // size * size, end, size):
        yield range(max(start, first), min(start + size, end))


def run(options, tally, workers):
    pending = collections.deque(split_by_kernel(options.first, options.end))
    deadline = time.monotonic() + options.time_limit
    while (pending or workers) and time.monotonic() < deadline:
        while pending and len(workers) < options.jobs:
            workers.append(Worker(options))
            workers[-1].start(pending.popleft())
        ready = multiprocessing.connection.wait([each.connection for each in workers], timeout=0.2)
        for worker in workers.copy():
            if (report := worker.listen(worker.connection in ready)) is None:
                continue
            tally.add(worker.seeds[0], *report)
            worker.seeds, worker.last_heard = worker.seeds[1:], time.monotonic()
            # A fault on a GPU may spoil its process's context.
            if report[0] == "failed" or not (worker.seeds or pending):
                pending.extendleft(filter(None, [worker.seeds]))
                worker.stop()
                workers.remove(worker)
            elif not worker.seeds:
                worker.start(pending.popleft())


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("--device", default="cpu", help="cuda, or by default cpu: the simulator")
    parser.add_argument("--target", action="append", help="pick only these; may be repeated")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--time-limit", type=float, default=float("inf"), metavar="SECONDS")
    options = parser.parse_args(arguments)
    if options.first >= options.end or options.jobs < 1:
        parser.error("there must be a seed and a job")

    torch.set_num_threads(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tally, workers, start = Tally(), [], time.monotonic()
    with tempfile.TemporaryDirectory() as os.environ["FP8GEMM_CACHE_DIR"]:
        try:
            run(options, tally, workers)
        except KeyboardInterrupt:
            print("interrupted")
        finally:
            for worker in workers:
                waited = time.monotonic() - worker.last_heard
                if worker.seeds and waited > HANG_SECONDS / 4:
                    print(f"seed {worker.seeds[0]} had not ended after {waited:.0f} s")
                worker.process.kill()
            for worker in workers:
                worker.stop()
        tally.report(time.monotonic() - start)
    return 1 if tally.failed or not tally.outcomes["right"] else 0


if __name__ == "__main__":
    sys.exit(main())
