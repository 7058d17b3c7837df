# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# What the scripts in this folder share. They source it.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build_dir=$(realpath -m "${FP8GEMM_BUILD_DIR:-$root/build}")
venv=$root/.venv
python=$venv/bin/python
jobs=${FP8GEMM_JOBS:-$(nproc)}

say() {
  echo "==> $*" >&2
}

die() {
  echo "error: $*" >&2
  exit 1
}

# Whether the ptxas that the tools would find first is 12.9 or newer.
has_ptxas() {
  local ptxas=${CUDA_HOME:-}/bin/ptxas
  [[ -n ${CUDA_HOME:-} && -x $ptxas ]] || ptxas=ptxas
  [[ $("$ptxas" --version 2>/dev/null) =~ release\ ([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 1209))
}

# Points the tools at the ptxas in .venv, unless the machine has one that will do.
# Fails if there is neither.
select_ptxas() {
  has_ptxas && return
  local wheel=("$venv"/lib/python3*/site-packages/nvidia/cu13)
  CUDA_HOME=${wheel[0]} has_ptxas && export CUDA_HOME=${wheel[0]}
}

# The examples that fp8-run can run on the first GPU. One that gives its own schedule is for Hopper.
list_examples() {
  local chip example
  chip=$(nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || true
  for example in $(cd "$root" && echo examples/*.mlir); do
    if [[ $chip == 9.0 ]] || ! grep -q 'fp8gemm\.schedule<' "$root/$example"; then
      echo "$example"
    fi
  done
}
