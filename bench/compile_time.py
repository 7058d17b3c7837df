"""Measures the time and memory that fp8-opt takes to compile each kernel of the dense suites."""

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench import cases

SUITES = ("decode", "mid", "prefill")

# What the package compiles. Importing PyTorch to ask it would count towards the peak memory of the
# processes that this one starts.
SOURCE = """
func.func @matmul(%a: {a}, %sa: {sa}, %b: {b}, %sb: {sb}, %init: {d}) -> {d} {{
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
     : {a}, {sa}, {b}, {sb} -> {d}
  return %d : {d}
}}
"""


class Seconds(NamedTuple):
    whole: float
    # Less than the whole on a busy machine.
    cpu: float
    start_up: float
    mlir: float
    llvm: float
    ptxas: float


def spell(case: cases.Case) -> str:
    n, k, blocks = case.n, case.k, -(-case.k // 128)
    return SOURCE.format(
        a=f"tensor<?x{k}xf8E4M3FN>",
        sa=f"tensor<?x{blocks}xf32>",
        b=f"tensor<{n}x{k}xf8E4M3FN>",
        sb=f"tensor<{-(-n // 128)}x{blocks}xf32>",
        d=f"tensor<?x{n}xbf16>",
    )


def time_steps(command: Sequence[str | Path]) -> tuple[float, float]:
    """The seconds up to the NVVM dialect, and from there to the output."""
    run = subprocess.run([*command, "--mlir-timing"], stderr=subprocess.PIPE, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    steps = {
        name: float(s) for s, name in re.findall(r"([\d.]+) \([ \d.]+%\) +\D*?(\w+)\n", run.stderr)
    }
    return steps["Total"] - steps["Serialize"], steps["Serialize"]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(case: cases.Case, fp8_opt: Path, target: str) -> Seconds:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "matmul.mlir")
        source.write_text(spell(case))
        command: list[str | Path] = [fp8_opt, source, f"--target={target}", f"--only-m={case.m}"]
        command += ["-o", Path(folder, "image")]
        _, llvm = time_steps([*command, "--emit=ptx"])
        start, cpu_start = time.perf_counter(), cpu_seconds()
        mlir, rest = time_steps([*command, "--emit=cubin"])
        whole, cpu = time.perf_counter() - start, cpu_seconds() - cpu_start
    return Seconds(whole, cpu, whole - mlir - rest, mlir, llvm, rest - llvm)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compile_time", description=__doc__)
    built = Path(__file__).resolve().parent.parent / "build/bin/fp8-opt"
    cases.add_case_flags(parser, SUITES)
    parser.add_argument("--fp8-opt", type=Path, default=built)
    parser.add_argument("--target", default="sm_90a")
    flags = parser.parse_args(arguments)
    if not flags.fp8_opt.is_file():
        parser.error(f"{flags.fp8_opt} does not exist; run utils/build.sh")

    chosen = cases.chosen_cases(parser, flags)
    times = [(case.suite, measure(case, flags.fp8_opt, flags.target)) for case in chosen]
    print(f"Median seconds from IR to a cubin for {flags.target}\n")
    print("| Suite | Kernels | Whole | CPU time | Start-up | MLIR | LLVM | ptxas | Slowest |")
    print("|" + "---|" * 9)
    for name in [*dict.fromkeys(suite for suite, _ in times), "all"]:
        rows = [seconds for suite, seconds in times if name in (suite, "all")]
        figures = [*map(statistics.median, zip(*rows, strict=True)), max(rows).whole]
        print(f"| {name} | {len(rows)} | {' | '.join(f'{each:.2f}' for each in figures)} |")
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"\nThe larger of fp8-opt and ptxas takes at most {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
