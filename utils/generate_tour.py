#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiles tour.mlir, and writes the excerpts of docs/internals/tour.md from what it prints.

An excerpt is the code block after a comment `<!-- Generated: NAME -->`.
"""

import argparse
import itertools
import json
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE, SOURCE = ROOT / "docs/internals/tour.md", ROOT / "docs/internals/tour.mlir"
EXCERPT = re.compile(r"(<!-- Generated: (\S+) -->\n```\w*\n).*?(?=^```$)", re.S | re.M)

VALUE = re.compile(r"%\w+")
# What to call the arguments of each op's region.
ARGUMENT_NAMES = {
    "fp8gemm.for_each_tile": ("row", "column", "begin", "end"),
    "scf.for": ("k", "accumulator"),
}
# Other results take the last word of their op's name.
RESULT_NAMES = {
    "arith.addi": "first_row",
    "arith.divui": "group",
    "arith.extf": "converted",
    "arith.muli": "group_row",
    "arith.truncf": "rounded",
    "fp8gemm.async.await_mma": "partial",
    "fp8gemm.async.mma": "pending",
    "fp8gemm.channel.create": "channel",
    "fp8gemm.shared.alloc": "staging",
    "fp8gemm.tile.broadcast": "scale",
    "fp8gemm.tile.load": "tile",
    "fp8gemm.tile.load_scales": "scales",
    "fp8gemm.tile.mma": "partial",
    "fp8gemm.tile.promote": "next",
    "fp8gemm.tile.scaled_mma": "next",
    "fp8gemm.tile.to_registers": "weights",
    "fp8gemm.warp_id": "warp",
    "scf.for": "total",
}


def shorten_kernel(
    dump: str, arguments: tuple[str, ...] = ("a", "sa", "b", "sb", "d")
) -> list[str]:
    """The kernel's body without types and constants, and with names for numbered values."""
    lines = dump[dump.index(' = fp8gemm.kernel "matmul"') :].splitlines()
    names: dict[str, str] = {}
    shortened, owner = [], "fp8gemm.kernel"
    for line in itertools.takewhile(lambda line: line != "    }", lines[1:]):
        if constant := re.match(r" *(%\w+) = arith.constant (?:dense<)?(-?\d+)", line):
            names[constant[1]] = f"%c{constant[2]}"
            continue
        line = re.sub(r": !?[\w.]+(<[^>]*>)?(?=[,)])", "", line) if "^bb" in line else line
        line = re.sub(r" : !fp8gemm.matrix<[^>]*>", "", line)
        line = re.sub(r" +(-> \(|: ).*?( \{)?$", lambda types: types[2] or "", line)
        op = re.search(r"\b(?:fp8gemm|scf|arith)\.[\w.]+", line)
        owner = op[0] if op and line.endswith("{") else owner
        defined = re.findall(r"%arg\d+" if "^bb" in line else r"%arg\d+(?= =)", line)
        for value, name in zip(defined, ARGUMENT_NAMES.get(owner, arguments), strict=False):
            names[value] = f"%{name}"
        if op and (result := re.match(r" *(%\d+) =", line)):
            names.pop(result[1], None)
            stem = "%" + RESULT_NAMES.get(op[0], op[0].rpartition(".")[2])
            fresh = (stem + str(count or "") for count in itertools.count())
            names[result[1]] = next(name for name in fresh if name not in names.values())
        shortened.append(VALUE.sub(lambda value: names.get(value[0], value[0]), line))
    return shortened[1:]


def select_step(lines: list[str]) -> list[str]:
    """The barriers and MMAs of a math group's step along K, which is the first in the kernel."""
    lines = [line for line in lines if re.search(r"mbarrier\.(try_wait|arrive)|wgmma\.", line)]
    return lines[: 1 + next(i for i, line in enumerate(lines) if "mbarrier.arrive" in line)]


def shorten_nvvm(line: str) -> str:
    line = re.sub(r"^\s*(%\S+ = )?| : .*|, \"=.*", "", line)
    return re.sub(r"%\w+(, %\w+)*", "...", line)


def select_alias(dump: str, name: str) -> list[str]:
    """An attribute that the dump prints in front, with a line for each item of a list."""
    line = next(line for line in dump.splitlines() if line.startswith(f"#{name} = "))
    return (
        re.sub(r"(roles|channels|buffers) = ", r"\n  \g<0>", line)
        .replace(">, <", ">,\n    <")
        .replace(" \n", "\n")
        .splitlines()
    )


def convert_weights(compiler: Path) -> list[str]:
    """The main loop of the same matmul with bfloat16 activations."""
    source = SOURCE.read_text().replace("512x1024xf8E4M3FN", "512x1024xbf16")
    source = source.replace(" scale(%sa, block = [1, 128])", "").replace(
        " tensor<512x8xf32>, t", " t"
    )
    passes = [f"--fp8gemm-{name}" for name in ("select-schedule", "swap-operands", "tile")]
    dump = subprocess.check_output([compiler, *passes], input=source, text=True)
    lines = shorten_kernel(dump, ("b", "sb", "a", "d"))
    first = next(i for i, line in enumerate(lines) if "tile.load" in line)
    return list(itertools.takewhile(lambda line: "scf.yield" not in line, lines[first:]))


def make_excerpts(compiler: Path) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder, "tour.ptx")
        command = [compiler, SOURCE, "--emit=ptx", "-o", ptx, "--mlir-print-ir-after-all"]
        log = subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr
        instructions = ptx.read_text().splitlines()
        description = json.loads(ptx.with_suffix(".json").read_text())
    parts = re.split(r"// -+// IR Dump After .*\(fp8gemm-([\w-]+)\).*", log)
    dumps = dict(zip(parts[1::2], parts[2::2], strict=True))

    launch = description["functions"][0]["variants"][0]["launches"][-1]
    fields = ("symbol", "block", "cluster", "grid", "shared_bytes", "dependent")
    return {
        "problem": [line for line in SOURCE.read_text().splitlines() if not line.startswith("//")],
        **{name: shorten_kernel(dumps[name]) for name in ("tile", "place-scales", "pipeline")},
        "mma": select_alias(dumps["tile"], "mma"),
        "plan": select_alias(dumps["tile"], "plan"),
        "fragment": select_alias(dumps["pipeline"], "fragment"),
        "16-bit": convert_weights(compiler),
        "nvvm": [*map(shorten_nvvm, select_step(dumps["allocate-memory"].splitlines()))],
        "ptx": [line.split()[0].rstrip(";") for line in select_step(instructions)],
        "launch": [f'"{field}": {json.dumps(launch[field])},' for field in fields],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", type=Path, default=ROOT / "build/bin/fp8-opt")
    parser.add_argument("--output", type=Path, default=PAGE, help="where to write the page")
    arguments = parser.parse_args()
    excerpts = make_excerpts(arguments.compiler)

    def fill(block: re.Match[str]) -> str:
        return block[1] + textwrap.dedent("\n".join(excerpts[block[2]])) + "\n"

    arguments.output.write_text(EXCERPT.sub(fill, PAGE.read_text()))


if __name__ == "__main__":
    main()
