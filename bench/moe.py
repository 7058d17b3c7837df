"""Times whole layers of experts, beside Humming and the fastest peer's recorded time."""

import argparse
import csv
import functools
import importlib.util
import re
import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

import fp8gemm
from bench.operands import gaussian_4bit, gaussian_operand
from bench.work import BYTES_PER_US
from fp8gemm import Scaled, testing
from fp8gemm._cli import _timing as timing
from fp8gemm._core._types import Block

LAYERS = Path(__file__).with_name("moe_layers.csv")
# What an H100 sustains with block scales and operands from memory.
OPERATIONS_PER_US = 1529e6
ERROR_BOUND = 0.05
# Fewer outputs than these tokens have would vary too much to be held to the bound.
CHECKED_TOKENS = 16
ROUNDS = 10
# A GPU on which Humming strays further from its recorded times counts as a faster or slower one.
SAME_GPU = 0.03
# After a rest, a graph that is shorter than this would be timed with much of its launch.
SHORT_GRAPH_US = 1000
WEIGHT_BYTES = {"fp8": 1, "mxfp4": 17 / 32}
_ACTIVATIONS = {"default": None, "8": True, "16": False}


Call = functools.partial[torch.Tensor]


class Case(NamedTuple):
    model: str
    experts: int
    hidden: int
    width: int
    top: int
    tokens: int
    fastest_peer: str = ""
    peer_us: float = 0
    humming_us: float = 0
    weights: str = "fp8"

    @property
    def name(self) -> str:
        return f"{self.model}-{self.tokens}"

    @property
    def has_distinct_experts(self) -> bool:
        """Whether no two slots share an expert, in one call or in two that follow each other."""
        return 2 * self.tokens * self.top <= self.experts

    def floor_us(self) -> float:
        slots, expert_size = self.tokens * self.top, 3 * self.hidden * self.width
        active = self.experts * (1 - (1 - self.top / self.experts) ** self.tokens)
        moved = (slots if self.has_distinct_experts else active) * expert_size
        moved = moved * WEIGHT_BYTES[self.weights] + 4 * self.tokens * self.hidden
        return max(moved / BYTES_PER_US, 2 * slots * expert_size / OPERATIONS_PER_US)


def load_cases(weights: str = "fp8") -> list[Case]:
    with LAYERS.open(newline="") as file:
        _, *rows = csv.reader(file)
    return [
        Case(model, int(e), int(h), int(i), int(k), int(t), peer, float(us), float(humming), form)
        for form, model, e, h, i, k, t, peer, us, humming in rows
        if form == weights
    ]


@functools.lru_cache(maxsize=1)
def make_weights(
    form: str, experts: int, hidden: int, width: int, device: torch.device
) -> list[Scaled]:
    """They keep the variance of their input."""
    shapes = (experts, 2 * width, hidden), (experts, hidden, width)
    if form != "fp8":
        return [fp8gemm.prepare(gaussian_4bit(shape, form, device)) for shape in shapes]
    weights = [gaussian_operand(shape, (128, 128), device, torch.float8_e4m3fn) for shape in shapes]
    for each in weights:
        each.scale.mul_(each.data.shape[-1] ** -0.5)
    return weights


def route(case: Case, calls: int) -> torch.Tensor:
    """The ids of each call, as [calls, tokens, top]."""
    shape = calls, case.tokens, case.top
    if case.has_distinct_experts:
        slots = torch.arange(calls * case.tokens * case.top).view(shape)
        return torch.randperm(case.experts)[slots % case.experts]
    return torch.rand(calls, case.tokens, case.experts).topk(case.top).indices


def make_calls(case: Case, device: torch.device, quantizes: bool | None) -> list[Call]:
    """Each has its own tokens and routing, and allocates its result."""
    torch.manual_seed(0)
    gate_up, down = make_weights(case.weights, case.experts, case.hidden, case.width, device)
    return [
        functools.partial(
            fp8gemm.moe,
            torch.randn(case.tokens, case.hidden, dtype=torch.bfloat16, device=device),
            gate_up,
            down,
            ids.to(device, torch.int32),
            torch.randn(ids.shape, device=device).softmax(dim=1),
            quantize_activations=quantizes,
        )
        for ids in route(case, 16 if case.tokens <= 128 else 4)
    ]


@functools.lru_cache(maxsize=2)
def _load_humming(
    gate_up: Scaled, down: Scaled, block: Block | None
) -> Callable[..., torch.Tensor]:
    from bench import humming_peer

    layer = humming_peer.Experts(gate_up, down, block)
    return lambda x, _gate_up, _down, ids, weights: layer(x, ids, weights)


def make_humming_calls(case: Case, calls: Sequence[Call]) -> list[list[Call]]:
    """The same calls in each of Humming's recipes, if it is installed and has a recorded time."""
    if not case.humming_us or not importlib.util.find_spec("humming"):
        return []
    blocks = [(1, 128)] if case.weights == "fp8" else [(1, 128), None]
    return [
        [functools.partial(_load_humming(*call.args[1:3], block), *call.args) for call in calls]
        for block in blocks
    ]


def find_error(calls: Sequence[Call]) -> float:
    """Of some tokens that are spread over the first calls. All results must be finite."""
    tokens = len(calls[0].args[0])
    rows = slice(None, None, max(tokens // CHECKED_TOKENS, 1))
    results, expected = [], []
    for call in calls[: max(CHECKED_TOKENS // tokens, 1)]:
        x, gate_up, down, ids, weights = call.args
        result = call()
        results.append(result[rows] if result.isfinite().all() else result[rows] * torch.nan)
        expected.append(testing.moe_reference(x[rows], gate_up, down, ids[rows], weights[rows]))
    return testing.relative_error(torch.cat(results), torch.cat(expected))


class Result(NamedTuple):
    case: Case
    errors: list[float]
    megabytes: float
    us: float
    humming_us: float = 0


def run(case: Case, contenders: Sequence[Sequence[Call]]) -> Result:
    """`contenders` are our calls, and then Humming's if it runs."""
    errors = [find_error(calls) for calls in contenders]
    megabytes = timing.allocated_bytes(contenders[0][0]) / 1e6
    graphs = [timing.Graph(calls, len(calls)) for calls in contenders]
    is_short = case.floor_us() * len(contenders[0]) < SHORT_GRAPH_US
    us, *humming_us = timing.measure(graphs, ROUNDS, 0 if is_short else timing.IDLE_SECONDS)
    return Result(case, errors, megabytes, us, min(humming_us, default=0))


def report(results: Sequence[Result]) -> None:
    slowdowns = [each.humming_us / each.case.humming_us for each in results if each.humming_us]
    slowdown = statistics.geometric_mean(slowdowns or [1])
    correction = slowdown if abs(slowdown - 1) > SAME_GPU else 1

    print("| Layer | Tokens | Floor µs | Ours | Humming | Fastest peer | Ratio | Error | MB |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|---:|")
    ratios = []
    for case, errors, megabytes, us, humming_us in results:
        times = [f"{each:.1f}" if each else "-" for each in (case.floor_us(), us, humming_us)]
        peer = "- | -"
        if case.peer_us:
            ratios.append(case.peer_us * correction / us)
            peer = f"{case.fastest_peer} {case.peer_us:.1f} | {ratios[-1]:.2f}"
        cells = case.model, case.tokens, *times, peer, f"{errors[0]:.3f}", f"{megabytes:.1f}"
        print("|", " | ".join(map(str, cells)), "|")
    if ratios:
        print(f"\nGeometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.3f}")
    if slowdowns:
        verb = "are" if correction != 1 else "are not"
        print(f"Humming took {slowdown:.3f} of its recorded time; the ratios {verb} corrected.")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.moe", description=__doc__)
    parser.add_argument("--weights", choices=WEIGHT_BYTES, default="fp8")
    parser.add_argument("--case", type=re.compile, default="", metavar="REGEX")
    parser.add_argument("--activation-bits", choices=_ACTIVATIONS, default="default")
    flags = parser.parse_args(arguments)
    cases = [case for case in load_cases(flags.weights) if flags.case.search(case.name)]
    if not cases:
        parser.error("no case matches --case")
    device = timing.open_gpu()
    all_calls = [make_calls(case, device, _ACTIVATIONS[flags.activation_bits]) for case in cases]
    if device.type == "cuda":
        torch.cuda.synchronize()
        with ThreadPoolExecutor() as pool:  # Compiles the cases side by side.
            list(pool.map(lambda calls: calls[0](), all_calls))
        torch.cuda.synchronize()

    results = [
        run(case, [calls, *make_humming_calls(case, calls)])
        for case, calls in zip(cases, all_calls, strict=True)
    ]
    report(results)
    wrong = [each for each in results if not all(error <= ERROR_BOUND for error in each.errors)]
    for each in wrong:
        print(f"error: {each.case.name} has the relative errors {each.errors}", file=sys.stderr)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
