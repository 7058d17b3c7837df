"""Measures the simulator's speed and memory on one block-scaled matmul."""

import argparse
import ctypes
import statistics
import time
from pathlib import Path

import torch

from bench.cases import Case, parse_shape
from bench.contenders import ours
from bench.suites import SUITES

RUNS = 5


def resident_megabytes(field: str) -> float:
    """VmRSS, the memory that is resident now, or VmHWM, its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def reset_peak_memory() -> None:
    # Memory that malloc has kept would otherwise be reused without showing.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.simulator", description=__doc__)
    parser.add_argument("--shape", type=parse_shape, default="256x512x1024", metavar="MxNxK")
    m, n, k = parser.parse_args().shape
    case, work = Case("mid", f"{m}x{n}x{k}", m, n, k), SUITES["mid"][0].work
    inputs = work.make_input_set(case, torch.device("cpu"))
    call = ours(work, inputs)

    # The first call compiles.
    error = work.make_check(inputs)(call)
    if error > work.tolerance:
        raise SystemExit(f"error: wrong result, with a relative error of {error:.2e}")
    reset_peak_memory()
    before = resident_megabytes("VmRSS")
    seconds = []
    for _ in range(RUNS):
        start = time.process_time()
        call.launch()
        seconds.append(time.process_time() - start)
    print(
        f"{case.name}: {statistics.median(seconds):.3f} s of CPU time (median of {RUNS}), "
        f"{resident_megabytes('VmHWM') - before:.1f} MB "
        f"beyond {work.bytes_moved(case) / 2**20:.1f} MB of operands and result"
    )


if __name__ == "__main__":
    main()
