#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Runs clang-format and clang-tidy on C++, ruff on Python, and mypy on the package. It needs what
# utils/build.sh leaves. clang-tidy sees a header through the sources that include it.
#
#   utils/lint.sh            every file
#   utils/lint.sh FILE...    those files

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

files=()
for file in "$@"; do
  [[ -f $file ]] || die "there is no file '$file'"
  files+=("$(realpath -- "$file")")
done
cd "$root"
if (($# == 0)); then
  mapfile -d '' files < <(find "$root" \( -path "$root/.*" -o -path "$root/build*" -o \
    -path "$build_dir" \) -prune -o -type f -print0 | sort -z)
fi

cxx_files=() cxx_sources=() python_files=()
for file in "${files[@]}"; do
  case $file in
  *.cpp | *.c) cxx_files+=("$file") cxx_sources+=("$file") ;;
  *.h) cxx_files+=("$file") ;;
  *.py) python_files+=("$file") ;;
  esac
done

failed=()
if ((${#cxx_files[@]})); then
  say "Running clang-format on ${#cxx_files[@]} files"
  clang-format-22 --dry-run --Werror "${cxx_files[@]}" || failed+=(clang-format)
fi
if ((${#python_files[@]})); then
  say "Running ruff on ${#python_files[@]} files, and mypy"
  "$python" -m ruff check "${python_files[@]}" || failed+=("ruff check")
  "$python" -m ruff format --check "${python_files[@]}" || failed+=("ruff format")
  "$python" -m mypy || failed+=(mypy)
fi
if ((${#cxx_sources[@]})); then
  say "Running clang-tidy on ${#cxx_sources[@]} sources"
  utils/tidy.sh "${cxx_sources[@]}" || failed+=(clang-tidy)
fi

((${#failed[@]} == 0)) || die "these linters failed: ${failed[*]}"
