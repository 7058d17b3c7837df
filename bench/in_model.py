"""Times the call that a user writes first, as a model makes it: after another library's kernel."""

import argparse
import csv
import functools
import os
import random
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

import fp8gemm
from bench import cases
from bench.cases import Case
from bench.contenders import drop_in, ours
from bench.layouts import PowersOfTwo
from bench.matmul import InputSet, Matmul
from bench.race import enter
from bench.suites import SUITES, Comparison, installed_peers
from bench.work import Call, Contender, Inputs
from fp8gemm import Scaled, testing
from fp8gemm._cli import _timing as timing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._core._problem import Problem

SEEDED = "seeded"
SUITE_NAMES = ("decode", "mid", "prefill", "moe-prefill", "moe-small", SEEDED)
ORDINARY, BEST_LAYOUT, CONSTANT, DROP_IN, BY_COLUMNS = OWN = (
    "ordinary",
    "best layout",
    "constant weights",
    "drop-in",
    "by columns",
)

# The hidden size, the rows of the fused Q, K and V weights, and the MLP's width.
MODELS = {
    "llama-3-8b": (4096, 6144, 14336),
    "llama-3-70b": (8192, 10240, 28672),
    "qwen2.5-7b": (3584, 4608, 18944),
    "qwen2.5-14b": (5120, 7168, 13824),
    "qwen3-4b": (2560, 6144, 9728),
    "qwen3-32b": (5120, 10240, 25600),
    "gemma-3-27b": (5376, 8192, 21504),
    "mistral-small-24b": (5120, 6144, 32768),
    "phi-4": (5120, 7680, 17920),
}
MAX_M = 8192
UE8M0 = torch.float8_e8m0fnu


class Row(NamedTuple):
    """The µs of each contender that gave a right result."""

    case: Case
    times: Mapping[str, float]

    def ratio(self, name: str) -> float:
        return min(us for peer, us in self.times.items() if peer not in OWN) / self.times[name]


def seeded_cases(count: int = 100, seed: int = 0) -> Iterator[Case]:
    """Layers of those models on 1 to 8 GPUs, with an M that is uniform in its logarithm."""
    draw = random.Random(seed)
    while count:
        model, (hidden, qkv, width) = draw.choice(list(MODELS.items()))
        gpus, m = draw.choice((1, 2, 4, 8)), round(MAX_M ** draw.random())
        layer, n, k = draw.choice(
            [
                ("qkv", qkv // gpus, hidden),
                ("out", hidden, hidden // gpus),
                ("up", 2 * width // gpus, hidden),
                ("down", hidden, width // gpus),
            ]
        )
        # Weights in blocks of 128 x 128 are divided only between their blocks.
        if n % 128 == 0 and k % 128 == 0:
            count -= 1
            yield Case(SEEDED, f"{model}-{layer}-{m}x{n}x{k}", m, n, k)


def comparison_for(case: Case) -> Comparison:
    return SUITES["mid" if case.suite == SEEDED else case.suite][0]


def ordinary(work: Matmul, inputs: InputSet, **options: Any) -> Call:
    """The scales are stored by rows, and the call allocates its result."""
    a = Scaled(inputs.a.data, inputs.a.scale.contiguous(), inputs.a.block)
    launch: Any = functools.partial(fp8gemm.matmul, a, inputs.b, groups=inputs.groups, **options)
    return Call(launch, launch)


def with_ue8m0(work: Matmul, inputs: InputSet) -> Call:
    """The ordinary call with both scales as plain UE8M0. They must be powers of two."""
    a, b = (
        replace(each, scale=testing.encode_scale(each.scale.contiguous(), UE8M0))
        for each in (inputs.a, inputs.b)
    )
    return ordinary(work, replace(inputs, a=a, b=b))


def with_ue8m0_by_columns(work: Matmul, inputs: InputSet) -> Call:
    """The same in the order that our quantizer writes."""
    a, b = (fp8gemm.pack_scales(each, scale_format="ue8m0") for each in (inputs.a, inputs.b))
    launch: Any = functools.partial(fp8gemm.matmul, a, b, groups=inputs.groups)
    return Call(launch, launch)


@functools.cache
def _other_kernel(gpu: torch.device) -> timing.Launch:
    """Like most of a model's kernels, it does not let the next one start early."""
    x = torch.randn(32, 4096, dtype=torch.bfloat16, device=gpu)
    return functools.partial(torch.neg, x, out=torch.empty_like(x))


def after_other_kernel(contender: Contender, work: Matmul, inputs: InputSet) -> Call:
    call, other = contender(work, inputs), _other_kernel(inputs.out.device)
    return call._replace(launch=lambda: (other(), call.launch()))


def contenders_for(case: Case, ue8m0: bool = False) -> dict[str, Contender]:
    chosen: dict[str, Contender] = {ORDINARY: ordinary}
    if ue8m0:
        chosen = {ORDINARY: with_ue8m0, BEST_LAYOUT: ours, BY_COLUMNS: with_ue8m0_by_columns}
    elif case.suite != SEEDED:
        chosen[BEST_LAYOUT] = ours
        chosen[CONSTANT] = functools.partial(ordinary, constant_weights=True)
        chosen[DROP_IN] = drop_in
    peers = comparison_for(case).peers
    return chosen | {name: peers[name] for name in installed_peers() if name in peers}


def _with_ue8m0_scales(problem: Problem) -> Problem:
    a, b = (each._replace(scale_dtype=UE8M0) for each in (problem.a, problem.b))
    return problem._replace(a=a, b=b)


def compile_ahead(chosen: Sequence[Case], gpu: torch.device, ue8m0: bool) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case in chosen:
            work = comparison_for(case).work
            assert isinstance(work, Matmul)
            works = [work]
            if case.suite != SEEDED and not ue8m0:
                works.append(replace(work, constant_weights=True))
            problems = [each.problem(case, None) for each in works]
            allocating = [each._replace(zero_padding=bool(work.kind)) for each in problems]
            if ue8m0:
                allocating[0] = _with_ue8m0_scales(allocating[0])
            for problem in {problems[0], *allocating}:
                pool.submit(kernels_for(problem, device_for(gpu), None).build, case.m)


def make_inputs(case: Case, gpu: torch.device, ue8m0: bool = False) -> Inputs:
    """All calls write to the same memory, as they would if PyTorch allocated their results."""
    work = comparison_for(case).work
    inputs = Inputs(PowersOfTwo(**vars(work)) if ue8m0 else work, case, gpu)
    inputs.sets = [replace(each, out=inputs.sets[0].out) for each in inputs.sets]
    return inputs


def time_case(case: Case, contenders: Mapping[str, Contender], inputs: Inputs, rounds: int) -> Row:
    """Each time is that of the pair of kernels, less that of the other kernel alone."""
    paired = {
        name: functools.partial(after_other_kernel, each) for name, each in contenders.items()
    }
    outcomes, graphs = enter(paired, inputs)
    for name, outcome in outcomes.items():
        if outcome.failure:
            print(f"{case.name}: {name}: {outcome.failure}", file=sys.stderr)
    alone = timing.capture([_other_kernel(inputs.sets[0].out.device)])
    (other,) = timing.measure([alone], rounds, idle_seconds=0)
    times = timing.measure(list(graphs.values()), rounds, timing.IDLE_SECONDS)
    return Row(case, {name: us - other for name, us in zip(graphs, times, strict=True)})


def summarize(rows: Sequence[Row]) -> str:
    lines = [
        "| Suite | Cases | Ratio | Worst case | Best layout | `constant_weights` | Drop-in "
        "| By columns |",
        "|---|---:|---:|---:|---:|---:|---:|---:|",
    ]
    for suite in dict.fromkeys(row.case.suite for row in rows):
        its_rows = [row for row in rows if row.case.suite == suite]
        means = [
            f"{statistics.geometric_mean(row.ratio(name) for row in its_rows):.3f}"
            if all(name in row.times for row in its_rows)
            else "-"
            for name in OWN
        ]
        worst = min(row.ratio(ORDINARY) if ORDINARY in row.times else 0 for row in its_rows)
        cells = suite, len(its_rows), means[0], f"{worst:.3f}", *means[1:]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.in_model", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITE_NAMES, default=SUITE_NAMES)
    parser.add_argument("--rounds", type=int, default=10, choices=range(2, 100), metavar="COUNT")
    parser.add_argument("--csv", default=os.devnull, type=Path, help="write every time here")
    parser.add_argument("--ue8m0", action="store_true", help="give the ordinary call UE8M0 scales")
    flags = parser.parse_args(arguments)
    chosen = [case for case in (*cases.load_cases(), *seeded_cases()) if case.suite in flags.suite]
    gpu = timing.open_gpu()
    compile_ahead(chosen, gpu, flags.ue8m0)

    print(torch.cuda.get_device_name(gpu), flush=True)
    rows = []
    with flags.csv.open("w", newline="", buffering=1) as file:
        writer = csv.writer(file)
        writer.writerow(["suite", "case", "contender", "us"])
        for case in chosen:
            contenders = contenders_for(case, flags.ue8m0)
            rows.append(
                time_case(case, contenders, make_inputs(case, gpu, flags.ue8m0), flags.rounds)
            )
            times = rows[-1].times.items()
            writer.writerows([case.suite, case.name, name, f"{us:.2f}"] for name, us in times)
            print(case.name, *(f"{name} {us:.2f}" for name, us in times), sep="  ", flush=True)
    print(f"\n{summarize(rows)}")
    return int(any(ORDINARY not in row.times for row in rows))


if __name__ == "__main__":
    sys.exit(main())
