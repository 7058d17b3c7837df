#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiles each feature for each target, and writes the table in docs/reference/targets.md.

A cell names the tensor-core instructions in the disassembly. An error or a warning, such as one
of a spill, ends the run.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/reference/targets.md"
BEGIN, END = "<!-- Written by utils/generate_support_table.py. -->\n", "<!-- End. -->\n"

FEATURES = {
    "f32 block scales": "dense",
    "Weight gradient": "weight_gradient",
    "Row scales": "rowwise",
    "MXFP8": "mxfp8",
    "Packed, swizzled": "packed_scales",
    "bf16 activations": "bf16_activations",
    "bf16 by MXFP4": "mxfp4",
    "MXFP8 by MXFP4": "mxfp8_by_mxfp4",
    "Ragged M": "grouped_counts",
    "Row ids": "grouped_row_ids",
    "Masked": "grouped_masked",
    "Ragged K": "grouped_along_k",
    "Gather, scatter": "gather_scatter",
    "MoE layer": "moe",
    "Bias, GELU": "bias_gelu",
    "SwiGLU to FP8": "swiglu",
    "int8": "int8",
    "Softmax": "softmax",
    "2:4": "sparse",
    "2:4, E8M0": "sparse_e8m0",
    "2:4 experts": "sparse_experts",
    "2:4 int8": "sparse_int8",
    "quantize": "quantize",
    "pack_scales": "pack_scales",
    "compress": "compress",
}
# A mnemonic, and those of its modifiers that say what it does.
INSTRUCTION = re.compile(r"\b([A-Z]+MMA|UTCCP)\b(\S*)")
MODIFIERS = ("SP", "SF")


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0 or "warning" in result.stderr:
        sys.exit(f"error: {' '.join(map(str, command))}\n{result.stderr}")
    return result.stdout


def list_targets(compiler: Path) -> list[str]:
    """From the error that an unknown one gives."""
    command = [compiler, ROOT / "examples/dense.mlir", "--target=?"]
    names = re.findall(r"sm_\w+", subprocess.run(command, capture_output=True, text=True).stderr)
    return sorted(names, key=lambda name: int(re.sub(r"\D", "", name)))


def find_disassembler() -> Path:
    wheels = [*ROOT.glob(".venv/lib/*/site-packages/nvidia/cu13/bin/nvdisasm")]
    found = wheels[0] if wheels else shutil.which("nvdisasm")
    if found is None:
        sys.exit("error: there is no nvdisasm; run utils/build.sh")
    return Path(found)


def describe(compiler: Path, example: str, target: str) -> str:
    source, names = ROOT / f"examples/{example}.mlir", set()
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "kernel.cubin")
        run(compiler, source, f"--target={target}", "--emit=cubin", "-o", cubin)
        for name, rest in INSTRUCTION.findall(run(find_disassembler(), "--print-code", cubin)):
            names.add(".".join([name, *(m for m in MODIFIERS if m in rest.split("."))]))
    return " ".join(sorted(names, reverse=True)) or "yes"


def render_table(compiler: Path) -> str:
    """Targets whose cells are all alike share a column."""
    columns: dict[tuple[str, ...], list[str]] = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for target in list_targets(compiler):
            cells = [pool.submit(describe, compiler, name, target) for name in FEATURES.values()]
            columns.setdefault(tuple(cell.result() for cell in cells), []).append(target)
    rows = [
        ["Feature", *(", ".join(targets) for targets in columns.values())],
        ["---"] * (1 + len(columns)),
        *(
            [f"[{feature}](../../examples/{example}.mlir)", *(cells[i] for cells in columns)]
            for i, (feature, example) in enumerate(FEATURES.items())
        ),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", type=Path, default=ROOT / "build/bin/fp8-opt")
    parser.add_argument("--output", type=Path, default=PAGE, help="where to write the page")
    arguments = parser.parse_args()
    page = PAGE.read_text()
    head, tail = page[: page.index(BEGIN) + len(BEGIN)], page[page.index(END) :]
    arguments.output.write_text(f"{head}{render_table(arguments.compiler)}{tail}")


if __name__ == "__main__":
    main()
