# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs every .mlir and .test file under this folder. CMake writes the paths that it needs."""

import ctypes
import os
import shlex
import subprocess
import sys
from pathlib import Path

import lit.formats

tests = Path(__file__).parent
root = tests.parent
# `--param tools=FOLDER` tests other binaries than the build's own.
tools = Path(lit_config.params.get("tools", config.fp8gemm_tools_dir))

config.name = "fp8gemm"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python", "unit"]
config.test_source_root = str(tests)

# What the tools read to find ptxas and the driver.
for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "VIRTUAL_ENV"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
config.environment["PATH"] = os.pathsep.join(
    [str(tools), config.llvm_tools_dir, os.environ.get("PATH", os.defpath)]
)

for name, path in {
    "root": root,
    "build": config.fp8gemm_build_dir,
    "llvm": Path(config.llvm_tools_dir).parent / "lib",
    "tools": tools,
    "python": sys.executable,
}.items():
    config.substitutions.append((f"%{{{name}}}", shlex.quote(str(path))))
# Like `not`, but the status must be 1.
config.substitutions.append(("%{fails}", """/bin/sh -c '"$@"; [ $? = 1 ]' fails"""))
# Prints a test with the common aliases after its first line and after each `// -----`.
preamble = tests / "Inputs/preamble.mlir"
with_preamble = ["sed", "-e", f"1r {preamble}", "-e", f"/^.. -----$/r {preamble}"]
config.substitutions.append(("%{with-preamble}", shlex.join(with_preamble)))
# The passes that take a matmul to each level, for tests that start from one.
levels = {
    "to-tiles": "select-schedule swap-operands tile place-scales cse",
    "to-roles": "select-copies specialize-warps offload-mmas",
    "to-async": "split-fragments cse pipeline start-early",
    "to-barriers": "lower-tile-loop lower-channels",
}
flags = []
for name, passes in levels.items():
    flags += [f"--fp8gemm-{each}" for each in passes.split()]
    config.substitutions.append((f"%{{{name}}}", " ".join(flags)))


def has_ptxas():
    """Asks fp8-opt, whose search is the one that counts."""
    command = [tools / "fp8-opt", root / "examples/dense.mlir", "--only-m=1", "--emit=cubin"]
    result = subprocess.run(
        [*command, "-o", os.devnull], env=config.environment, capture_output=True, text=True
    )
    # Any other failure is for the tests to report.
    return not any(words in result.stderr for words in ("cannot find ptxas", "needs ptxas"))


def has_gpu():
    """Whether the first GPU is one that we compile for."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    digits = [ctypes.c_int(), ctypes.c_int()]
    major_and_minor = (75, 76)
    return (
        driver.cuInit(0) == 0
        and all(
            driver.cuDeviceGetAttribute(ctypes.byref(digit), attribute, 0) == 0
            for digit, attribute in zip(digits, major_and_minor, strict=True)
        )
        and [digit.value for digit in digits] >= [8, 9]
    )


if has_ptxas():
    config.available_features.add("ptxas")
if (Path(config.fp8gemm_build_dir) / "lib/libfp8gemm-plugin.so").exists():
    config.available_features.add("plugin")
if has_gpu():
    config.available_features.add("gpu")
