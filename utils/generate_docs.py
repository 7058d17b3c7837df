#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Writes the pages of ops and of passes from the Markdown that TableGen leaves in a build."""

import argparse
import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ALIASES = ROOT / "test/IR/Inputs/aliases.mlir"
NOTICE = "<!-- Edit the .td files, build, and run utils/generate_docs.py. -->"

STABLE_OPS_HEAD = """# Ops

These ops of the `fp8gemm` dialect are the compiler's input, and are stable."""

OPS_HEAD = """# Ops of the lower levels

These lie below the [ops of the input](../reference/ops.md), and may change in any version.
[Architecture](architecture.md) shows how they fit together. The examples use these aliases:"""

PASSES_HEAD = """# Passes

Each pass is a flag of `fp8-opt`. `--fp8gemm-lower-to-nvvm` runs those that make kernels, in the
order that [Architecture](architecture.md#passes) gives. That pipeline is stable; its passes are
internal."""

# From the highest level to the lowest. A file that is not named here follows these.
STABLE = ["ProblemOps", "MoeOps", "QuantizeOps", "CompressOps", "LaunchOps"]
ORDER = [
    *STABLE,
    "HostOps",
    "MatrixOps",
    "TileOps",
    "RegisterOps",
    "AsyncOps",
    "MachineOps",
    "Types",
    "Attributes",
    "Linalg",
    "Transforms",
    "Conversion",
]

# What concerns only C++.
NOISE = re.compile(
    r"^(<!--|Traits:|Interfaces:|Effects:).*$| \(fp8gemm::\w+\)$|::mlir::(fp8gemm::)?", re.MULTILINE
)


def rank(source: Path) -> tuple[int, Path]:
    name = source.parent.name if source.stem == "Passes" else source.stem
    return (ORDER.index(name) if name in ORDER else len(ORDER)), source


def render_section(source: Path, build: Path) -> str:
    generated = build / source.relative_to(ROOT).with_suffix(".md")
    if not generated.is_file():
        sys.exit(f"error: there is no {generated}; build first")
    # The banner reads "//===- File.td - Title ---".
    title = re.split(r" -+", source.read_text().partition("\n")[0])[1].strip()
    return f"## {title}\n\n{NOISE.sub('', generated.read_text())}"


def render_page(head: str, pattern: str, is_stable: bool, build: Path) -> str:
    sources = sorted((ROOT / "include/fp8gemm").glob(pattern), key=rank)
    sources = [
        each for each in sources if each.stem != "Base" and (each.stem in STABLE) == is_stable
    ]
    text = "\n\n".join([NOTICE, head, *(render_section(source, build) for source in sources)])
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, default=os.environ.get("FP8GEMM_BUILD_DIR", ROOT / "build")
    )
    parser.add_argument("--output", type=Path, default=ROOT / "docs", help="the folder to write to")
    arguments = parser.parse_args()
    for name, head, pattern in [
        ("reference/ops.md", STABLE_OPS_HEAD, "IR/*.td"),
        ("internals/ops.md", f"{OPS_HEAD}\n\n```mlir\n{ALIASES.read_text()}```", "IR/*.td"),
        ("internals/passes.md", PASSES_HEAD, "**/Passes.td"),
    ]:
        page = render_page(head, pattern, name.startswith("reference"), arguments.build)
        (arguments.output / name).write_text(page)


if __name__ == "__main__":
    main()
