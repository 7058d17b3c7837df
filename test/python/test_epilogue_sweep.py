"""Epilogues with seeded random recipes and groups, and under the selector's schedules."""

import functools
import random
import re
from dataclasses import dataclass, replace

import pytest
import torch

import fp8gemm
from epilogues import assert_fused, assert_fused_and_quantized, shrink, small_integers, transposed
from fp8gemm import _epilogue
from fp8gemm._problem import Format, Grouping, Problem
from support import E4M3, E5M2, E8M0, PER_ROW, TOKENS, WEIGHTS, assert_exact, result_shape
from test_sweep import (
    Case,
    layer,
    random_case,
    random_grouped_case,
    schedules_for,
    small_case,
    small_grouped_case,
)

RANDOM_CASES = 72
SHARDS = 4
ENDINGS = [(), ("relu",), ("swiglu",), ("swiglu",), ("softmax",), ("swiglu", "softmax")]


@dataclass(frozen=True)
class Fusion:
    """Some inputs are added to the product, which is shrunk and then given to `ending`."""

    # Whether each input has groups, rows and columns.
    inputs: tuple[tuple[bool, bool, bool], ...] = ()
    ending: tuple[str, ...] = ()

    def steps(self, problem, m, device):
        group_count = problem.grouping.group_count if problem.grouping else None
        tensors = []
        for index, (has_groups, has_rows, has_columns) in enumerate(self.inputs):
            stack = [group_count] if has_groups and group_count else []
            shape = (*stack, m if has_rows else 1, problem.n if has_columns else 1)
            dtype = (torch.bfloat16, torch.float32, torch.float16)[index % 3]
            tensor = small_integers(*shape, device=device, dtype=dtype)
            tensors.append(transposed(tensor) if index % 2 else tensor)
        return [lambda x: shrink(sum(tensors, x)), *self.ending]

    def add_to(self, problem, m):
        product = _epilogue.Product(problem.grouping and problem.grouping.group_count, m, problem.n)
        epilogue, _ = _epilogue.prepare(None, self.steps(problem, m, "meta"), product)
        return problem._replace(epilogue=epilogue)

    def run(self, case, device):
        print(self, case)
        a, b, groups = case.make_operands(device)
        problem = case.problem
        steps = self.steps(problem, case.m, device)
        options = {"groups": groups, "schedule": problem.schedule}
        with fp8gemm.simulator(sm_count=case.sm_count, seed=case.seed):
            if problem.result_dtype is torch.int32:
                assert_exact(a, b, torch.int32, **options)
            elif problem.result_scale_dtype:
                form = (problem.result_dtype, problem.result_block, problem.result_scale_dtype)
                options["scales_by_columns"] = case.scales_by_columns
                assert_fused_and_quantized(a, b, *form, epilogue=steps, **options)
            else:
                if problem.accumulate:
                    columns = problem.n // 2 if "swiglu" in self.ending else problem.n
                    shape = (*result_shape(a, b, groups)[:-1], columns)
                    options["initial"] = small_integers(*shape, device=device)
                assert_fused(a, b, problem.result_dtype, epilogue=steps, **options)


def quantizing(problem, dtype=E4M3, block=TOKENS, scale_dtype=torch.float32):
    return problem._replace(
        result_dtype=dtype, result_block=block, result_scale_dtype=scale_dtype, accumulate=False
    )


@pytest.mark.parametrize("seed", range(RANDOM_CASES))
def test_random_problem(device, seed):
    rng = random.Random(f"epilogue {seed}")
    case = random_case(seed) if seed % 3 == 0 else random_grouped_case(seed - seed // 3)
    axes = (tuple(rng.random() < 0.6 for _ in range(3)) for _ in range(rng.randint(0, 3)))
    fusion = Fusion(tuple(axes), rng.choice(ENDINGS))
    problem = case.problem._replace(schedule=None, fast_accumulation=False)
    if "swiglu" in fusion.ending:
        problem = problem._replace(n=2 * problem.n)
        if problem.result_dtype is torch.float16:  # Products would overflow it.
            problem = problem._replace(result_dtype=torch.bfloat16)
    if rng.random() < 0.3:
        a, b = (form._replace(dtype=torch.int8) for form in (problem.a, problem.b))
        problem = problem._replace(a=a, b=b)
    # A softmax's last bits depend on its schedule, so its quantized bits have no one right value.
    if rng.random() < 0.4 and "softmax" not in fusion.ending:
        dtype, width = rng.choice([E4M3, E5M2, torch.int8]), rng.choice([32, 64, 128])
        problem = quantizing(problem, dtype, (1, width), rng.choice([torch.float32, E8M0]))
    if rng.random() < 0.75:
        schedule = rng.choice(schedules_for(fusion.add_to(problem, case.m), case.m))
        problem = problem._replace(schedule=schedule)
    fusion.run(replace(case, problem=problem), device)


EVERY_INPUT = ((False, False, True), (False, True, False), (False, True, True))
BLOCKWISE = layer(TOKENS, WEIGHTS, 4096, 7168)
EXPERTS = BLOCKWISE._replace(grouping=Grouping("counts", 32))
INT8_ROWS = Format(torch.int8, torch.float32, PER_ROW)
SOFTMAX = Fusion(ending=("softmax",))

# Real layers, and the values of M to ask the selector about.
LAYERS = {
    "inputs": (BLOCKWISE, Fusion(EVERY_INPUT, ("relu",)), [2, 32, 128, 4096]),
    "gated": (BLOCKWISE, Fusion(EVERY_INPUT[:1], ("swiglu",)), [16, 4096]),
    "quantized": (quantizing(BLOCKWISE), Fusion(), [16, 4096]),
    "experts": (quantizing(EXPERTS), Fusion(((True, False, True),), ("swiglu",)), [256, 16384]),
    "short-softmax": (
        Problem(INT8_ROWS, INT8_ROWS, 256, 7168, torch.bfloat16),
        SOFTMAX,
        [16, 16384],
    ),
    "long-softmax": (Problem(INT8_ROWS, INT8_ROWS, 8192, 512, torch.bfloat16), SOFTMAX, [16, 8192]),
    "int8": (
        Problem(Format(torch.int8), Format(torch.int8), 8192, 8192, torch.int32),
        None,
        [16, 8192],
    ),
}


def shrink_layer(name, schedule, seed) -> Case:
    problem, fusion, _ = LAYERS[name]
    case = (small_grouped_case if problem.grouping else small_case)(problem, schedule, seed)
    n = case.problem.n
    if name == "short-softmax":
        n = problem.n - 6
    elif name == "long-softmax":
        n += 256
    elif fusion and "swiglu" in fusion.ending:
        # As in the real layer, the up half starts on a scale block, which saves registers.
        n = 2 * -(-n // 128) * 128
    return replace(case, problem=case.problem._replace(n=n))


@functools.cache
def rank_schedules(name, m):
    problem, fusion, _ = LAYERS[name]
    return schedules_for(fusion.add_to(problem, m) if fusion else problem, m)


def schedules_of(name, everything):
    """What the selector picks at any M, and its best for each layout of the accumulator."""
    weighed = [schedule for m in LAYERS[name][2] for schedule in rank_schedules(name, m)]
    picked = {rank_schedules(name, 2**power)[0] for power in range(1, 16)}
    layouts = {}
    for schedule in weighed:
        layout = re.search(r"tile = \[.*?\], swap = \w+", schedule)[0], is_split(schedule)
        layouts.setdefault(layout, schedule)
    return sorted(picked.union(weighed if everything else layouts.values()))


def is_split(schedule):
    return "split_k = 1," not in schedule


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("name", LAYERS)
def test_schedules(device, name, shard, pytestconfig):
    schedules = schedules_of(name, pytestconfig.getoption("--all-schedules"))
    # A chip with little shared memory may have fewer schedules than there are shards.
    for index in range(shard % len(schedules), len(schedules), SHARDS):
        (LAYERS[name][1] or Fusion()).run(shrink_layer(name, schedules[index], index), device)


@pytest.mark.hopper
def test_inputs_meet_swapped_and_split_schedules():
    schedules = schedules_of("inputs", everything=False)
    assert any("swap = true" in schedule for schedule in schedules)
    assert any(map(is_split, schedules))
