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
"$python" -m pytest test/python -m gpu -n "$((jobs < 8 ? jobs : 8))" 2>&1 |
  tee "$report/tests.log" || failed+=(tests)

say "Running the examples"
: >"$report/examples.log"
# One that gives its own schedule is for one chip.
for example in $(grep -l 'fp8gemm\.matmul\|linalg\.' examples/*.mlir | xargs grep -L 'fp8gemm\.schedule<'); do
  timeout 300 "$build_dir/bin/fp8-run" "$example" --device=gpu 2>&1 |
    tee -a "$report/examples.log" || failed+=("$example")
done

say "Timing"
"$python" -m bench --csv "$report/times.csv" --markdown "$report/times.md" || failed+=(bench)

((${#failed[@]} == 0)) || die "these failed: ${failed[*]}"
say "Everything passed; see $report"
