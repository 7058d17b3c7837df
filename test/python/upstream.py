"""Runs a function of upstream ops on the CPU, with stock mlir-opt and mlir-runner."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FP8GEMM_BUILD_DIR", ROOT / "build"))
DTYPES = {
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f8E8M0FNU": torch.float8_e8m0fnu,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32}

# No pass of upstream's decomposes linalg.softmax.
DECOMPOSE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.softmax"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.structured.decompose_interface %ops : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
"""
PASSES = """
    --transform-interpreter --convert-elementwise-to-linalg --linalg-generalize-named-ops
    --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops
    --arith-expand --convert-arith-to-apfloat --convert-math-to-libm --expand-strided-metadata
    --lower-affine --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts
""".split()  # noqa: SIM905
LIBRARIES = ("runner_utils", "c_runner_utils", "apfloat_wrappers")


@functools.cache
def llvm_prefix():
    """The LLVM that the tools were built with, if this machine has both."""
    cache = BUILD / "CMakeCache.txt"
    found = cache.exists() and re.search(r"^MLIR_DIR:\w+=(.*)", cache.read_text(), re.M)
    prefix = Path(found[1]).parents[2] if found else None
    return prefix if prefix and (prefix / "bin/mlir-runner").exists() else None


required = pytest.mark.skipif(not llvm_prefix(), reason="needs fp8-opt and mlir-runner")


def pipe(text, *command):
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def fp8_opt(text, *flags):
    return pipe(text, BUILD / "bin/fp8-opt", *flags)


def tensor_type(shape, element):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def parse_types(text):
    """The sizes and the element of each tensor type in `text`."""
    found = re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", text)
    return [(sizes.split("x")[:-1], element) for sizes, element in found]


def signature(printed, name):
    """The types of a function's arguments and results, in a module that a tool has printed."""
    arguments, results = re.search(rf"func @{name}\((.*)\) -> (.*) {{", printed).groups()
    return parse_types(arguments), parse_types(results)


def write_main(name, arguments, results, tensors):
    """Calls the function, and prints the bits of each result."""
    lines = []
    for i, (declared, tensor) in enumerate(zip(arguments, tensors, strict=True)):
        data = tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes().hex()
        exact = tensor_type(tensor.shape, NAMES[tensor.dtype])
        lines.append(f'%c{i} = arith.constant dense<"0x{data}"> : {exact}')
        lines.append(f"%a{i} = tensor.cast %c{i} : {exact} to {tensor_type(*declared)}")
    values = ", ".join(f"%a{i}" for i in range(len(arguments)))
    ins, outs = (", ".join(tensor_type(*t) for t in types) for types in (arguments, results))
    lines.append(f"%r:{len(results)} = func.call @{name}({values}) : ({ins}) -> ({outs})")
    for i, (shape, element) in enumerate(results):
        bits = tensor_type(shape, f"i{8 * DTYPES[element].itemsize}")
        wide = tensor_type(shape, "i64")
        lines += [
            f"%b{i} = arith.bitcast %r#{i} : {tensor_type(shape, element)} to {bits}",
            f"%w{i} = arith.extsi %b{i} : {bits} to {wide}",
            f"%u{i} = tensor.cast %w{i} : {wide} to tensor<*xi64>",
            f"func.call @printMemrefI64(%u{i}) : (tensor<*xi64>) -> ()",
        ]
    return "\n".join(
        [
            "func.func private @printMemrefI64(tensor<*xi64>)",
            "func.func @main() {",
            *lines,
            "return}",
        ]
    )


def run(source, name, tensors, folder):
    """The results of a function, whose fp8gemm ops are first lowered to linalg."""
    arguments, results = signature(fp8_opt(source), name)
    program = source + write_main(name, arguments, results, tensors)
    script = folder / "decompose.mlir"
    script.write_text(DECOMPOSE)
    prefix = llvm_prefix()
    lowered = pipe(
        fp8_opt(program, "--fp8gemm-lower-to-linalg"),
        prefix / "bin/mlir-opt",
        f"--transform-preload-library=transform-library-paths={script}",
        *PASSES,
    )
    libraries = ",".join(str(prefix / f"lib/libmlir_{name}.so") for name in LIBRARIES)
    output = pipe(
        lowered,
        prefix / "bin/mlir-runner",
        "--entry-point-result=void",
        f"--shared-libs={libraries}",
    )
    printed = re.findall(r"data = \s*(\[.*?)(?=Unranked|\Z)", output, re.S)
    dtypes = [DTYPES[element] for _, element in results]
    return [
        torch.tensor(json.loads(text), dtype=INTEGERS[dtype.itemsize]).view(dtype)
        for text, dtype in zip(printed, dtypes, strict=True)
    ]
