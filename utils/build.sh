#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
#
# Installs what is missing on Debian 12, then builds. It leaves the tools in build/bin, the library
# in build/lib, and a .venv with the Python package and PyTorch in it.
#
#   FP8GEMM_BUILD_DIR   where to build, instead of build/
#   FP8GEMM_JOBS        how many jobs to run at once, instead of one for each core

set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

debian_packages=(
  ca-certificates ccache cmake g++ git ninja-build python3 python3-dev python3-venv
  clang-22 clang-format-22 clang-tidy-22 lld-22
  libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools
  libgmock-dev libgtest-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
)
# The second serves a CUDA 12 driver, which loads no cubin of the first.
ptxas_wheels=(nvidia-cuda-nvcc==13.0.88 nvidia-cuda-nvcc-cu12==12.9.86)

install_debian_packages() {
  command -v apt-get >/dev/null ||
    die "this script needs apt; elsewhere, install LLVM 22 and run cmake -DMLIR_DIR=... yourself"

  local package missing=() as_root=()
  for package in "${debian_packages[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with apt: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "Some package lists are out of date; going on"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" ||
    die "apt could not install those; Debian 12 has LLVM 22 in its bookworm-security suite"
}

pip_install() {
  "$python" -m pip install --disable-pip-version-check --quiet "$@"
}

# Whether .venv imports the package from this checkout, as the present pyproject.toml describes it.
has_package() {
  cmp -s "$root/pyproject.toml" "$venv/installed-pyproject.toml" &&
    [[ $("$python" -I -c 'from importlib.util import find_spec; print(find_spec("fp8gemm").origin)' \
      2>/dev/null) -ef $root/python/fp8gemm/__init__.py ]]
}

install_python_packages() {
  if ! "$python" -c 'import pip' 2>/dev/null; then
    say "Creating $venv"
    python3 -m venv --clear "$venv"
  fi

  # With no index, pip succeeds only if each requirement and all that it needs are in place.
  local requirements=$root/utils/requirements.txt
  if ! pip_install --no-index -r "$requirements" 2>/dev/null; then
    say "Installing into .venv with pip (PyTorch takes a few GB):" \
      "$(grep -v '^#' "$requirements" | xargs)"
    pip_install -r "$requirements"
  fi

  if ! has_package; then
    say "Installing the fp8gemm package into .venv, editable"
    pip_install --no-deps --editable "$root"
    cp "$root/pyproject.toml" "$venv/installed-pyproject.toml"
  fi

  if ! select_ptxas; then
    say "Installing ptxas into .venv with pip: ${ptxas_wheels[*]}"
    pip_install --no-deps --force-reinstall "${ptxas_wheels[@]}"
    select_ptxas || die "the ptxas of ${ptxas_wheels[0]} does not run on this machine"
  fi
}

build() {
  # A folder that is already configured keeps its settings.
  if [[ ! -f $build_dir/build.ninja && ! -f $build_dir/Makefile ]]; then
    say "Configuring $build_dir"
    cmake -S "$root" -B "$build_dir" -G Ninja --log-level=WARNING \
      -DMLIR_DIR=/usr/lib/llvm-22/lib/cmake/mlir \
      -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
      -DCMAKE_{EXE,MODULE,SHARED}_LINKER_FLAGS=-fuse-ld=lld
  fi
  cmake --build "$build_dir" --parallel "$jobs"
}

(($# == 0)) || die "usage: utils/build.sh"
install_debian_packages
install_python_packages
build
