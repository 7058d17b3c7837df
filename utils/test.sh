#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Installs what is missing, builds, and runs every test and linter that this machine can. Tests that
# need a GPU are skipped, visibly, where there is none.

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

(($# == 0)) || die "usage: utils/test.sh"
"$root/utils/build.sh"
select_ptxas
export FP8GEMM_BUILD_DIR=$build_dir FP8GEMM_LIBRARY=$build_dir/lib/libfp8gemm.so
cd "$root"

# A failure does not stop the run, so that one run reports them all.
failed=()
say "Running the C++ and lit tests"
ctest --test-dir "$build_dir" --parallel "$jobs" --output-on-failure --no-tests=error ||
  failed+=(ctest)
# ctest hides the output of a test that passes, so this names what lit has skipped.
sed -n '/^Unsupported Tests/,/^$/p' "$build_dir/Testing/Temporary/LastTest.log"
say "Running the README's first command"
utils/run.sh examples/dense.mlir || failed+=(run.sh)
say "Running the Python tests"
# Each process loads PyTorch, so many of them would take more memory than they save time.
"$python" -m pytest test/python -rfEs -n "$((jobs < 8 ? jobs : 8))" --dist worksteal ||
  failed+=(pytest)
utils/lint.sh || failed+=(lint)

((${#failed[@]} == 0)) || die "these failed: ${failed[*]}"
say "All tests and linters passed"
