"""Prints how far a softmax of quantized operands is from that of the unquantized ones."""

import argparse
import sys
from collections.abc import Sequence

import torch

import fp8gemm
from bench.cases import parse_shape
from fp8gemm import testing
from fp8gemm._core._types import Block

RECIPES: dict[str, tuple[torch.dtype, Block]] = {
    "int8, per row": (torch.int8, (1, None)),
    "int8, per tensor": (torch.int8, (None, None)),
    "e4m3, per row": (torch.float8_e4m3fn, (1, None)),
}
DEVIATIONS = (1, 4, 16)


def measure(x: torch.Tensor, w: torch.Tensor, dtype: torch.dtype, block: Block) -> str:
    """The relative error, and the share of rows whose largest entry stays in its column."""
    exact = testing.reference(x, w, epilogue="softmax")
    a, b = (fp8gemm.quantize(operand, block, dtype=dtype) for operand in (x, w))
    result = fp8gemm.matmul(a, b, epilogue="softmax", out_dtype=torch.float32).data
    agreement = float((result.argmax(dim=1) == exact.argmax(dim=1)).double().mean())
    return f"{testing.relative_error(result, exact):.1e}, {agreement:.0%}"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.softmax_error", description=__doc__)
    parser.add_argument("--shape", type=parse_shape, default=(1024, 1024, 128), metavar="MxNxK")
    m, n, k = parser.parse_args(arguments).shape
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator().manual_seed(0)
    x, w = (torch.randn(rows, k, generator=generator).to(device) for rows in (m, n))

    print(f"| Deviation of the logits | {' | '.join(RECIPES)} |")
    print("|---" * (len(RECIPES) + 1) + "|")
    for deviation in DEVIATIONS:
        cells = (measure(x, w * deviation / k**0.5, *recipe) for recipe in RECIPES.values())
        print(f"| {deviation} | {' | '.join(cells)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
