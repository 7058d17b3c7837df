#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Builds one fuzzer and runs it, after utils/build.sh. See docs/internals/testing.md.
#
#   utils/fuzz.sh description|dialect|ptx|stored [SECONDS [LIBFUZZER_FLAG...]]

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} =~ ^(description|dialect|ptx|stored)$ && ${2:-0} =~ ^[0-9]+$ ]] ||
  die "usage: utils/fuzz.sh description|dialect|ptx|stored [SECONDS [LIBFUZZER_FLAG...]]"
name=$1 seconds=${2:-180}
fuzz_dir=$build_dir/fuzz
work=$fuzz_dir/runs/$name
[[ -x $build_dir/bin/fp8-opt ]] || die "$build_dir is not built; run utils/build.sh"

if [[ $name == stored ]]; then
  [[ -d $fuzz_dir/python/atheris ]] ||
    "$python" -m pip install --quiet --target "$fuzz_dir/python" atheris
  export PYTHONPATH=$fuzz_dir/python:$root/python FP8GEMM_LIBRARY=$build_dir/lib/libfp8gemm.so
  export TMPDIR=$work
  fuzzer=("$python" "$root/test/fuzz/stored.py")
else
  compgen -G "$(clang-22 -print-resource-dir)/lib/*/libclang_rt.fuzzer*" >/dev/null ||
    die "libFuzzer is missing; as root, run: apt-get install libclang-rt-22-dev"
  [[ -f $fuzz_dir/build.ninja ]] ||
    cmake -S "$root" -B "$fuzz_dir" -G Ninja --log-level=WARNING -DFP8GEMM_FUZZ=ON \
      -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only -DNDEBUG" \
      -DMLIR_DIR=/usr/lib/llvm-22/lib/cmake/mlir \
      -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
      -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
  cmake --build "$fuzz_dir" --parallel "$jobs" --target "fuzz-$name"
  fuzzer=("$fuzz_dir/test/fuzz/fuzz-$name")
fi

[[ -f $work/dictionary ]] || "$python" "$root/test/fuzz/seeds.py" "$name" "$build_dir/bin/fp8-opt" "$work"
say "Fuzzing for $seconds s; an input that fails is left in $work"
# New inputs go to the first folder.
exec "${fuzzer[@]}" -max_total_time="$seconds" -timeout=10 -dict="$work/dictionary" \
  -artifact_prefix="$work/" -print_final_stats=1 "${@:3}" "$work/corpus" "$root/test/fuzz/Inputs/$name"
