"""Times matmuls of bfloat16 activations by 4-bit weights, beside Humming if it is installed."""

import argparse
import functools
import importlib.util
import itertools
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

import fp8gemm
from bench import work
from bench.operands import gaussian_4bit
from fp8gemm import Scaled, testing
from fp8gemm._cli import _timing as timing
from fp8gemm._core._types import Block

K, NS, MS = 8192, (8192, 28672), (1, 16, 128, 4096)
# The weights' format, and the block in which the activations are quantized to FP8 if they are.
RECIPES: dict[str, tuple[str, Block | None]] = {
    "mxfp4-bf16": ("mxfp4", None),
    "mxfp4-1x128": ("mxfp4", (1, 128)),
    "mxfp4-rows": ("mxfp4", (1, None)),
    "int4-bf16": ("int4", None),
    "nvfp4-bf16": ("nvfp4", None),
}
ROUNDS = 10
CHECKED_ROWS = 16
# Quantizing the activations makes most of the error.
ERROR_BOUNDS = {False: 4e-3, True: 4e-2}

Call = Callable[[], torch.Tensor]


class Case(NamedTuple):
    recipe: str
    m: int
    n: int

    @property
    def name(self) -> str:
        return f"{self.recipe}-{self.m}x{self.n}"


@functools.cache
def make_weights(form: str, n: int, device: torch.device) -> list[Scaled]:
    """So many matrices that none is still in L2 when its turn comes again."""
    count = min(work.ROTATED_BYTES // (n * K // 2) + 1, work.MAX_INPUT_SETS)
    return [fp8gemm.prepare(gaussian_4bit((n, K), form, device)) for _ in range(count)]


def multiply(x: torch.Tensor, w: Scaled, block: Block | None) -> torch.Tensor:
    result = fp8gemm.matmul(fp8gemm.quantize(x, block) if block else x, w)
    assert isinstance(result, torch.Tensor)
    return result


@functools.cache
def _load_humming(w: Scaled, block: Block | None) -> Callable[[torch.Tensor], torch.Tensor]:
    from bench import humming_peer

    layer: Callable[[torch.Tensor], torch.Tensor] = humming_peer.load(w, block)
    return layer


def make_calls(case: Case, x: torch.Tensor) -> list[list[Call]]:
    """Ours for each of the weights, and then Humming's."""
    form, block = RECIPES[case.recipe]
    weights = make_weights(form, case.n, x.device)
    calls: list[list[Call]] = [[functools.partial(multiply, x, w, block) for w in weights]]
    if importlib.util.find_spec("humming"):
        calls.append([functools.partial(_load_humming(w, block), x) for w in weights])
    return calls


def is_right(case: Case, x: torch.Tensor, result: torch.Tensor) -> bool:
    form, block = RECIPES[case.recipe]
    rows = slice(None, None, max(case.m // CHECKED_ROWS, 1))
    expected = testing.reference(x[rows], make_weights(form, case.n, x.device)[0])
    error = testing.relative_error(result[rows], expected)
    return bool(result.isfinite().all()) and error <= ERROR_BOUNDS[block is not None]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.four_bit", description=__doc__)
    parser.add_argument("--case", type=re.compile, default="", metavar="REGEX")
    pattern = parser.parse_args(arguments).case
    cases = [Case(recipe, m, n) for recipe, n, m in itertools.product(RECIPES, NS, MS)]
    cases = [case for case in cases if pattern.search(case.name)]
    if not cases:
        parser.error("no case matches --case")
    device = timing.open_gpu()
    inputs = {m: torch.randn(m, K, dtype=torch.bfloat16, device=device) for m in MS}
    all_calls = [make_calls(case, inputs[case.m]) for case in cases]
    if device.type == "cuda":
        torch.cuda.synchronize()
        with ThreadPoolExecutor() as pool:  # Compiles the cases side by side.
            list(pool.map(lambda contenders: contenders[0][0](), all_calls))
        torch.cuda.synchronize()

    status = 0
    print("| Recipe | M | N | Ours µs | Humming | Ratio |\n|---|---:|---:|---:|---:|---:|")
    for case, contenders in zip(cases, all_calls, strict=True):
        for name, calls in zip(("our", "Humming's"), contenders, strict=False):
            first, *_ = [call() for call in calls]
            if not is_right(case, inputs[case.m], first):
                print(f"error: {name} result of {case.name} is wrong", file=sys.stderr)
                status = 1
        graphs = [timing.capture(calls) for calls in contenders]
        us, *peer = timing.measure(graphs, ROUNDS, timing.IDLE_SECONDS)
        beside = f"{peer[0]:.1f} | {peer[0] / us:.2f}" if peer else "- | -"
        print(f"| {case.recipe} | {case.m} | {case.n} | {us:.1f} | {beside} |")
    return status


if __name__ == "__main__":
    sys.exit(main())
