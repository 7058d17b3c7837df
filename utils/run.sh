#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Installs what is missing, builds, compiles a file to a cubin, runs it and checks the result: on a
# GPU if there is one, and otherwise on the simulator.
#
#   utils/run.sh examples/dense.mlir [--flag=value of fp8-run]...

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

(($# > 0)) || die "usage: utils/run.sh FILE.mlir [--flag=value of fp8-run]..."
input=$1
shift
[[ -f $input ]] || die "there is no file '$input'"

compiler_flags=()
for flag in "$@"; do
  case $flag in
  --target=* | --ptxas=*) compiler_flags+=("$flag") ;;
  --target | --ptxas) die "write the value with an equals sign: $flag=VALUE" ;;
  esac
done

"$root/utils/build.sh" >&2
select_ptxas

cubin=$build_dir/kernels/$(basename -- "$input" .mlir).cubin
mkdir -p "$build_dir/kernels"
"$build_dir/bin/fp8-opt" "${compiler_flags[@]}" --emit=cubin -o "$cubin" -- "$input"
say "Compiled $input to $cubin"

exec "$build_dir/bin/fp8-run" "$@" -- "$input"
