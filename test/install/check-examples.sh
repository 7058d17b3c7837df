#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Installs a build, and then builds and runs a copy of each project in examples/ against it.
#
#   check-examples.sh BUILD_DIR [CMAKE_OPTION...]

set -euo pipefail
FP8GEMM_BUILD_DIR=$1
shift
source "$(dirname "${BASH_SOURCE[0]}")/../../utils/common.sh"
select_ptxas || die "the examples need ptxas 12.9 or newer; utils/build.sh installs it"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# An installation may be moved, and refers to neither the sources nor the build.
cmake --install "$build_dir" --prefix first >/dev/null
mv first prefix
if grep -rF -e "$root/" -e "$build_dir/" -e "$work/" prefix --include='*.cmake'; then
  die "the package has paths of this checkout"
fi

for project in "$root"/examples/*/CMakeLists.txt; do
  name=$(basename "$(dirname "$project")")
  say "Building and running examples/$name"
  cp -r "$root/examples/$name" .
  cmake -S "$name" -B "$name/build" --log-level=WARNING --no-warn-unused-cli \
    -DCMAKE_PREFIX_PATH="$work/prefix" "$@"
  cmake --build "$name/build"
  ctest --test-dir "$name/build" --verbose --no-tests=error
done

say "Building and running examples/mlir-project on the shared MLIR"
cmake mlir-project/build --log-level=WARNING -DSHARED_MLIR=ON
cmake --build mlir-project/build
ctest --test-dir mlir-project/build --output-on-failure --no-tests=error

say "Checking that the runtime alone has no LLVM"
runtime=$(find prefix -name libfp8gemm-runtime.so)
{
  ldd c-ahead-of-time/build/linear | cut -d= -f1
  nm --demangle "$runtime" c-ahead-of-time/build/linear
} >contents
grep -q libfp8gemm-runtime contents && grep -q 'fp8gemm::runtime::' contents ||
  die "cannot list the libraries and symbols of the program"
if grep -E 'libLLVM|libMLIR|libfp8gemm\.so|llvm::|mlir::' contents; then
  die "a program that links the runtime alone has LLVM"
fi

say "Checking that a missing component is named"
cmake --install "$build_dir" --prefix runtime-only --component Runtime >/dev/null
if cmake -S c-compile -B refused -DCMAKE_PREFIX_PATH="$work/runtime-only" "$@" &>log; then
  die "the runtime alone was taken for the compiler"
fi
grep 'The component CAPI is not installed' log
