# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Prints the examples in the descriptions of some .td files, as one MLIR file.

Fails if an op has no description, or no example of itself.
"""

import re
import sys
from pathlib import Path

# The values that an example may use without defining them.
VALUES = {
    "i1": "is_later",
    "i32": "row column m n k end group",
    "index": "size",
    "f32": "number",
    "!bf16_tensor": "input init",
    "tensor<?x?xf8E4M3FN>": "fp8_init",
    "tensor<?x?xf8E8M0FNU>": "exponents",
    "tensor<64x64xi1>": "mask",
    "tensor<8xi32>": "counts",
    "tensor<2x?xi32>": "table",
    "tensor<?x8xi32>": "slots",
    "tensor<?x8xf32>": "factors",
    "!fp8gemm.matrix<?xi32>": "ids",
    "!bf16s": "x y",
    "!f32s": "s",
    "!fp8s": "w",
    "!fp8gemm.matrix<8x?x?xf8E4M3FN>": "experts",
    "!fp8gemm.matrix<?x?xi32>": "packed",
    "!fp8gemm.matrix<?x?xi8>": "metadata",
    "!fp8_tile": "a b",
    "!fp4_tile": "codes",
    "!stored_scales": "stored",
    "tensor<?x?xi8>": "pairs_of_codes",
    "!tall_tile": "tall",
    "!bf16_tile": "wide_tile",
    "!scales": "scales",
    "!words": "words",
    "!tmem_tile": "in_tmem",
    "tensor<64x64xf32>": "accumulator partial row_scales maxima",
    "tensor<64x64xbf16>": "rounded",
    "tensor<64x128xbf16>": "converted",
    "tensor<128x128xbf16, #patches>": "block",
    "tensor<8x256xi8>": "bytes",
    "!fp8gemm.pending<tensor<64x64xf32>>": "pending",
    "!channel": "channel",
    "!fp8gemm.slot": "slot",
    "!fp8gemm.queue": "queue",
    "!fp8gemm.warp_channels": "warp_channels",
    "memref<?x256xbf16>": "sources results",
    "memref<?xi8>": "room",
    "!gpu.async.token": "ready",
    "!llvm.ptr<3>": "buffer",
    "!llvm.ptr<6>": "tmem_address",
}
TYPES = {name: kind for kind, names in VALUES.items() for name in names.split()}

# For an op that must stand directly in a kernel.
KERNEL = """%result = fp8gemm.kernel "k" outs(%init : !bf16_tensor) -> !bf16_tensor {{
^bb0(%out: !bf16s):
{}
}}"""


def wrap(name, example):
    """Makes a function of an example of an attribute, a type or an op."""
    if example.startswith(("#", "!")):
        return f"func.func private @{name}() attributes {{example = {example}}}"
    used = dict.fromkeys(re.findall(r"%(\w+)", example))
    arguments = ", ".join(f"%{each}: {TYPES[each]}" for each in used if each in TYPES)
    return f"func.func @{name}({arguments}) {{\n{example}\nreturn\n}}"


def main(paths):
    print((Path(__file__).parent / "aliases.mlir").read_text())
    text = "".join(Path(path).read_text() for path in paths)
    faults = []
    for record in re.split(r"^(?=def |class )", text, flags=re.MULTILINE):
        if not record.startswith("def "):
            continue
        name = record.split()[1]
        found = re.search(r"let description = \[\{(.*?)\}\];", record, re.DOTALL)
        description = found[1].strip() if found else ""
        examples = re.findall(r"```mlir\s+(.*?)\s+```", description, re.DOTALL)
        if name.endswith("Op"):
            op = "fp8gemm." + re.search(r'<"([\w.]+)"', record)[1]
            if not description:
                faults.append(f"{name} has no description")
            elif not any(op in re.findall(r"[\w.]+", each) for each in examples):
                faults.append(f"{name} has no example of {op}")
        for index, example in enumerate(examples):
            needs_kernel = 'HasParent<"KernelOp">' in record
            print(wrap(f"{name}_{index}", KERNEL.format(example) if needs_kernel else example))
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
