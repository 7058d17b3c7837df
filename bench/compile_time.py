"""Measures the time and memory that fp8-opt takes to compile one kernel to a cubin."""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

RUNS = 5

# Importing PyTorch here would count towards the peak memory of the processes that this one starts.
SOURCE = """
func.func @prefill(%a: tensor<4096x7168xf8E4M3FN>, %sa: tensor<4096x56xf32>,
                   %b: tensor<4096x7168xf8E4M3FN>, %sb: tensor<32x56xf32>,
                   %init: tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<4096x7168xf8E4M3FN>, tensor<4096x56xf32>, tensor<4096x7168xf8E4M3FN>,
       tensor<32x56xf32> -> tensor<4096x4096xbf16>
  return %d : tensor<4096x4096xbf16>
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compile_time", description=__doc__)
    built = Path(__file__).resolve().parent.parent / "build/bin/fp8-opt"
    parser.add_argument("--fp8-opt", type=Path, default=built)
    parser.add_argument("--target", default="sm_90a")
    flags = parser.parse_args()
    if not flags.fp8_opt.is_file():
        parser.error(f"{flags.fp8_opt} does not exist; run utils/build.sh")

    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "prefill.mlir")
        source.write_text(SOURCE)
        command = [flags.fp8_opt, source, f"--target={flags.target}", "--emit=cubin"]
        for _ in range(RUNS):
            start = time.perf_counter()
            subprocess.run([*command, "-o", source.with_suffix(".cubin")], check=True)
            seconds.append(time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(
        f"4096x4096x7168 to a cubin for {flags.target}: {statistics.median(seconds):.2f} s "
        f"(median of {RUNS}), {megabytes:.0f} MB in the larger of fp8-opt and ptxas"
    )


if __name__ == "__main__":
    main()
