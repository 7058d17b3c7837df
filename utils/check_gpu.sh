#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Installs what is missing, builds, and then checks and times everything on the first GPU. What it
# finds is in build/gpu-report.

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

(($# == 0)) || die "usage: utils/check_gpu.sh"
"$root/utils/build.sh"
select_ptxas
export FP8GEMM_LIBRARY=$build_dir/lib/libfp8gemm.so
cd "$root"
report=$build_dir/gpu-report
mkdir -p "$report"
"$build_dir/bin/fp8-run" examples/dense.mlir --device=gpu >/dev/null || die "no kernel ran on a GPU"

# A failure does not stop the run, so that one run reports them all.
failed=()
say "Running the tests that need a GPU"
"$python" -m pytest test/python -m gpu -k "not soak" -n "$((jobs < 8 ? jobs : 8))" 2>&1 |
  tee "$report/tests.log" || failed+=(tests)
# It measures the GPU's free memory, so it runs alone.
"$python" -m pytest test/python/test_soak.py -m gpu -s 2>&1 | tee "$report/soak.log" || failed+=(soak)

say "Running the examples"
: >"$report/examples.log"
for example in $(list_examples); do
  timeout 300 "$build_dir/bin/fp8-run" "$example" --device=gpu 2>&1 |
    tee -a "$report/examples.log" || failed+=("$example")
done

say "Running them under compute-sanitizer"
# With few SMs, the cost model picks the large tiles even for these small sizes.
for sm_count in 132 2; do
  utils/sanitize_examples.sh "$build_dir/bin/fp8-run" --sm-count=$sm_count 2>&1 |
    tee "$report/sanitizer-$sm_count.log" || failed+=("sanitizer for $sm_count SMs")
done

say "Timing"
"$python" -m bench --csv "$report/times.csv" --markdown "$report/times.md" || failed+=(bench)

((${#failed[@]} == 0)) || die "these failed: ${failed[*]}"
say "Everything passed; see $report"
