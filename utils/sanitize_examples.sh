#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Runs each example on the first GPU under compute-sanitizer's memcheck and synccheck, a matmul at
# small sizes. It builds nothing.
#
#   utils/sanitize_examples.sh build/bin/fp8-run [FLAG...]    the flags go to fp8-run

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ $# -ge 1 && -x $1 ]] || die "usage: utils/sanitize_examples.sh FP8_RUN [FLAG...]"
run=("$(realpath -- "$1")" "${@:2}")
sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) ||
  die "cannot find compute-sanitizer, which comes with the CUDA toolkit"
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
cd "$root"

check() {
  local tool=$1 example=$2 options=() sizes=() simulated
  # The simulator's sizes are small, and leave partial tiles.
  simulated=$("${run[@]}" "$example" --device=sim) || return
  if [[ $simulated =~ M=([0-9]+)\ N=([0-9]+)\ K=([0-9]+) ]]; then
    sizes=(--m="${BASH_REMATCH[1]}" --n="${BASH_REMATCH[2]}" --k="${BASH_REMATCH[3]}")
  fi
  # Without padding, an access past one tensor may land in the next.
  [[ $tool != memcheck ]] || options=(--padding 4096 --report-api-errors no)
  timeout 120 "$sanitizer" --tool "$tool" --error-exitcode 1 "${options[@]}" \
    "${run[@]}" "$example" --device=gpu "${sizes[@]}"
}

report() {
  local log=$logs/$1-${2##*/}
  if check "$@" >"$log" 2>&1 && grep -q 'ERROR SUMMARY: 0 errors' "$log"; then
    echo "clean: $*"
    mv "$log" "$log.clean"
  else
    printf 'FAILED: %s\n%s\n' "$*" "$(head -n 20 "$log")"
  fi
}

runs=0
for tool in memcheck synccheck; do
  for example in $(list_examples); do
    ((runs++ < jobs)) || wait -n || true
    report "$tool" "$example" &
  done
done
wait

clean=$(find "$logs" -name '*.clean' | wc -l)
say "$clean of $runs runs are clean"
((clean == runs))
