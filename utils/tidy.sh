#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Runs clang-tidy for utils/lint.sh, which gives it absolute paths.
#
#   utils/tidy.sh SOURCE...
#
# Most of a source's time goes into MLIR's headers, so the sources of some folders are first checked
# as one. Only if that finds something, or two of them share a name, is each checked by itself.

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ -f $build_dir/compile_commands.json ]] || die "$build_dir is not built; run utils/build.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tidy=(clang-tidy-22 -p "$build_dir" --quiet)

# The joined text stands in for the first source, and so gets its flags and its includes.
check_joined() {
  local joined=$1 first
  IFS= read -r -d '' first <"$joined.sources"
  xargs -0 cat <"$joined.sources" >"$joined.cpp"
  "$python" -c 'import json, sys
file = {"type": "file", "name": sys.argv[1], "external-contents": sys.argv[2]}
print(json.dumps({"version": 0, "use-external-names": False, "roots": [file]}))' \
    "$first" "$joined.cpp" >"$joined.yaml"
  "${tidy[@]}" --vfsoverlay="$joined.yaml" "$first" &>"$joined.log" && return
  say "Checking each source in ${first%/*}, since together they gave: $(grep -m 1 error "$joined.log")"
  return 1
}

for source in "$@"; do
  case ${source#"$root"/} in
  lib/Conversion/HostToRuntime/*) list=alone ;;
  lib/Conversion/Linalg/*) list=Linalg.sources ;;
  lib/Conversion/* | lib/IR/* | lib/Schedule/* | lib/Transforms/*)
    list=$(cut -d/ -f2 <<<"${source#"$root"/}").sources
    ;;
  *) list=alone ;;
  esac
  printf '%s\0' "$source" >>"$work/$list"
done

shopt -s nullglob
running=0
for list in "$work"/*.sources; do
  ((running++ < jobs)) || wait -n || true
  { check_joined "${list%.sources}" && rm "$list"; } &
done
wait

cat /dev/null "$work"/*.sources "$work"/alon[e] | xargs -0 -r -n 1 -P "$jobs" "${tidy[@]}"
