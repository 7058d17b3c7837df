"""Times the forward and backward passes of our layers, eagerly, beside the same in bf16."""

import argparse
import copy
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch.nn import functional

import fp8gemm
from bench import eager
from fp8gemm import testing
from fp8gemm._cli import _timing as timing

# A whole layer has eight rounded operands behind a gradient.
ERROR_BOUND = 0.08
# In a long turn, the host runs ahead of the GPU as it does in a model.
ROUNDS, PASSES = 5, 20


class Case(NamedTuple):
    # 0 for a dense layer.
    experts: int
    rows: int
    k: int
    n: int
    # The experts of each token, for a whole layer. Its rows are tokens, and n is its width.
    top: int = 0


CASES = {
    "dense": [
        Case(0, 8192, k, n) for k, n in ((4096, 4096), (4096, 12288), (12288, 4096), (4096, 1024))
    ],
    "grouped": [
        Case(128, 65536, 2048, 1536),
        Case(128, 8192, 2048, 1536),
        Case(128, 65536, 768, 2048),
        Case(8, 8192, 7168, 4096),
        Case(32, 8192, 7168, 4096),
    ],
    "layers": [Case(128, 8192, 2048, 768, top=8), Case(32, 8192, 7168, 2048, top=8)],
}
Call = Callable[[], Sequence[torch.Tensor]]


def run_experts(
    x: torch.Tensor, ids: torch.Tensor, shares: torch.Tensor, *weights: torch.Tensor
) -> torch.Tensor:
    """What `fp8gemm.nn.Experts` computes, in bf16."""
    experts, order = ids.flatten().sort()
    edges = torch.arange(len(weights[0]), device=x.device)
    ends = torch.searchsorted(experts, edges, right=True, out_int32=True)
    rows = x[order // ids.shape[1]]
    gate, up = functional.grouped_mm(rows, weights[0].mT, offs=ends).chunk(2, 1)
    rows = functional.grouped_mm(functional.silu(gate) * up, weights[1].mT, offs=ends)
    return (rows[order.argsort()].view(*ids.shape, -1) * shares[..., None]).sum(1).to(x.dtype)


def make_layer_calls(case: Case, device: torch.device) -> list[Call]:
    x, dy = torch.randn(2, case.rows, case.k, dtype=torch.bfloat16, device=device)
    shares, ids = torch.randn(case.rows, case.experts, device=device).softmax(1).topk(case.top)
    layer = fp8gemm.nn.Experts(case.experts, case.k, case.n, False, device, x.dtype)
    inputs = x.requires_grad_(), ids, shares.requires_grad_()
    weights = (*layer.parameters(),)
    plain, ours = (torch.compile(each, dynamic=False) for each in (run_experts, layer))
    keeping = copy.deepcopy(layer)
    keeping(*inputs, is_first_microbatch=True)
    kept = torch.compile(keeping, dynamic=False)

    def run_keeping(is_first: bool) -> Sequence[torch.Tensor]:
        return torch.autograd.grad(kept(*inputs, is_first), (x, shares, *keeping.parameters()), dy)

    return [
        lambda: torch.autograd.grad(plain(*inputs, *weights), (x, shares, *weights), dy),
        lambda: torch.autograd.grad(ours(*inputs), (x, shares, *weights), dy),
        lambda: run_keeping(is_first=True),
        lambda: run_keeping(is_first=False),
    ]


def make_calls(case: Case, device: torch.device) -> list[Call]:
    """In bf16, and ours with each `is_first_microbatch`. Each gives the gradients."""
    if case.top:
        return make_layer_calls(case, device)
    options = False, device, torch.bfloat16
    x = torch.randn(case.rows, case.k, dtype=torch.bfloat16, device=device, requires_grad=True)
    dy = torch.randn(case.rows, case.n, dtype=x.dtype, device=device)
    counts = torch.randint(case.experts or 1, (case.rows,)).bincount(minlength=case.experts)
    counts = counts.to(device, torch.int32)

    def make_layer() -> torch.nn.Module:
        if case.experts:
            return fp8gemm.nn.GroupedLinear(case.experts, case.k, case.n, *options)
        return fp8gemm.nn.Linear(case.k, case.n, *options)

    layer, keeping = make_layer(), make_layer()
    weight = keeping.weight = layer.get_parameter("weight")
    arguments = (x, counts) if case.experts else (x,)
    plain: Callable[[], torch.Tensor] = functools.partial(functional.linear, x, weight)
    if case.experts:
        ends = counts.cumsum(0, dtype=torch.int32)
        plain = lambda: functional.grouped_mm(x, weight.mT, offs=ends)  # noqa: E731
    forwards = (
        plain,
        functools.partial(layer, *arguments),
        functools.partial(keeping, *arguments, is_first_microbatch=True),
        functools.partial(keeping, *arguments, is_first_microbatch=False),
    )

    def run(forward: Callable[[], torch.Tensor]) -> Sequence[torch.Tensor]:
        return torch.autograd.grad(forward(), (x, weight), dy)

    return [functools.partial(run, each) for each in forwards]


def find_error(calls: Sequence[Call]) -> float:
    """The largest of our gradients' errors, against those in bf16."""

    def sample(gradient: torch.Tensor) -> torch.Tensor:
        # A few elements would say little about a small gradient's error.
        return gradient.flatten()[:: 97 if gradient.numel() > 1 << 20 else 1]

    expected = calls[0]()
    return max(
        testing.relative_error(sample(actual), sample(each).double())
        for call in calls[1:]
        for actual, each in zip(call(), expected, strict=True)
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.training", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=CASES, default=CASES)
    suites = {kind: CASES[kind] for kind in parser.parse_args(arguments).suite}
    device = timing.open_gpu()
    calls = {case: make_calls(case, device) for cases in suites.values() for case in cases}
    errors = {case: find_error(each) for case, each in calls.items()}

    print("| Experts | Rows | K | N | bf16 µs | Ours | First microbatch | Weights kept | Error |")
    print("|---:" * 9 + "|")
    means = []
    for kind, cases in suites.items():
        times = [eager.measure(calls[case], ROUNDS, PASSES) for case in cases]
        for case, each in zip(cases, times, strict=True):
            cells = case.experts or "-", *case[1:4], *map(round, each), f"{errors[case]:.3f}"
            print("|", " | ".join(map(str, cells)), "|")
        ratios = (statistics.geometric_mean(t[0] / t[i] for t in times) for i in (1, 2, 3))
        means.append(f"{kind}: " + ", ".join(f"{ratio:.3f}" for ratio in ratios))
    print("\nbf16's time over each of our three", *means, sep="\n")
    return int(not all(error <= ERROR_BOUND for error in errors.values()))


if __name__ == "__main__":
    raise SystemExit(main())
