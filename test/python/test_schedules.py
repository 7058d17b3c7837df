"""The schedules that the selector weighs for real layers, each on a small matmul of that kind."""

import math
import random
import re
from dataclasses import replace

import pytest
import torch

from cases import CPU, NO_FUSION, Case, Fusion, layer, schedules_for
from fp8gemm._core._problem import Format, Grouping, Problem
from randomized import KINDS, LAYOUTS, MAIN_TARGETS
from support import E4M3, E8M0, MXFP8, PER_ROW, PER_TENSOR, TOKENS, WEIGHTS


def pair_in(schedule, field):
    """The field's values along M and along N."""
    pair = [int(size) for size in re.search(rf"{field} = \[(\d+), (\d+)\]", schedule).groups()]
    return pair[::-1] if "swap = true" in schedule else pair


def is_split(schedule):
    return "split_k = 1," not in schedule


def value_in(schedule, field):
    return int(re.search(rf"{field} = (\d+)", schedule)[1])


def steps_to_cover(schedule):
    """With one step more, a CTA repeats the unrolled loop, has a remainder and reuses a stage."""
    return max(2 * value_in(schedule, "unroll"), value_in(schedule, "stages"))


def small_case(problem, schedule, seed, fusion=NO_FUSION, steps=1):
    """On each axis, one cluster's worth of whole tiles and then a part of one more.

    Along K, each CTA of a split has more than `steps` steps, and the very last is partial.
    """
    rng = random.Random(seed)
    (rows, columns), (down, across) = pair_in(schedule, "tile"), pair_in(schedule, "cluster")
    m = down * rows + rng.randint(1, rows - 1)
    n = across * columns + 8 * rng.randint(1, max(columns // 8 - 1, 1))
    k_tiles = max(3, (steps + 1) * value_in(schedule, "split_k"))
    small = problem._replace(n=n, k=k_tiles * 128 - 16 * rng.randint(1, 7), schedule=schedule)
    case = Case(small, m, seed, fusion, sm_count=rng.choice([1, 2, 3]), order_of_events=seed)
    return with_small_groups(case) if problem.grouping else case


def with_small_groups(case):
    """A group as large as the whole case, an empty one, and one that is smaller than a tile."""
    kind, m, k, sizes = case.problem.grouping.kind, case.m, case.problem.k, (case.m, 0, 3)
    if kind == "along_k":
        sizes = (k + -k % 128, 0, 128)
        k = sum(sizes) + 16
    elif kind == "batched":
        sizes = (m, m)
    elif kind != "masked":
        m += 5 + (-m % 128 if kind == "row_ids" else 0)
    case = case.with_problem(k=k, grouping=Grouping(kind, len(sizes)))
    return replace(case, m=m, group_sizes=sizes)


def run(case, device):
    print(case)
    case.run(device)


def with_sparse(side, problem):
    return problem._replace(**{side: getattr(problem, side)._replace(sparse=True)})


def experts(problem, kind, group_count, hint=None):
    return problem._replace(grouping=Grouping(kind, group_count, expected_m=hint))


def at(problem, *sizes):
    return [(problem, m) for m in sizes]


BLOCKWISE = layer(TOKENS, WEIGHTS, 4096, 7168)
ROWWISE = layer(PER_ROW, PER_ROW, 4096, 14336)
WGRAD = layer(TOKENS, TOKENS, 7168, 4096, torch.float32, accumulate=True)
LONG = BLOCKWISE._replace(k=14336)
SPARSE = with_sparse("b", LONG)
FAST = layer(PER_TENSOR, PER_TENSOR, 8192, 8192, fast_accumulation=True)

# Real layers for each kind of main loop, with the values of M to ask the selector about.
LAYERS = {
    "blockwise": at(BLOCKWISE, 1, 32, 128, 4096),
    "wgrad": at(WGRAD, 4096),
    "rowwise": at(ROWWISE, 16, 4096),
    "rowwise-fast": at(layer(PER_ROW, PER_ROW, 8192, 8192, fast_accumulation=True), 8192),
    "counts": at(experts(BLOCKWISE, "counts", 32), 256, 3072, 32768),
    "ends": at(experts(BLOCKWISE, "ends", 8), 8, 768, 8192),
    "row_ids": at(experts(BLOCKWISE, "row_ids", 32), 4096, 32768),
    "masked": [(experts(BLOCKWISE, "masked", 32, hint), 512) for hint in (8, 64, 256, None)],
    "batched": at(experts(BLOCKWISE, "batched", 8), 16, 1024),
    "along_k": at(experts(WGRAD, "along_k", 8), 4096),
    "sparse": at(SPARSE, 16, 512, 4096),
    "sparse-a": at(with_sparse("a", LONG), 4096),
    "sparse-fast": at(with_sparse("b", FAST), 16, 512, 4096),
    "sparse-rowwise": at(with_sparse("b", ROWWISE), 4096),
    "sparse-counts": at(experts(SPARSE, "counts", 32), 256, 32768),
    "sparse-masked": at(experts(SPARSE, "masked", 32), 128),
}
assert set(KINDS) <= set(LAYERS)
SHARDS = 4


def shard_of(schedules, shard):
    """With their indices. A chip with little shared memory may have fewer than there are shards."""
    return list(enumerate(schedules))[shard % len(schedules) :: SHARDS]


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("name", LAYERS)
def test_every_schedule(device, name, shard):
    schedules = sorted({each for problem, m in LAYERS[name] for each in schedules_for(problem, m)})
    assert len(schedules) >= SHARDS
    for index, schedule in shard_of(schedules, shard):
        steps = steps_to_cover(schedule)
        run(small_case(LAYERS[name][0][0], schedule, index, steps=steps), device)


def quantizing(problem):
    return problem._replace(
        result_dtype=E4M3, result_block=TOKENS, result_scale_dtype=torch.float32
    )


EVERY_INPUT = ((False, False, True), (False, True, False), (False, True, True))
INT8, INT8_ROWS = Format(torch.int8), Format(torch.int8, torch.float32, PER_ROW)
INT8_LAYER = Problem(INT8_ROWS, INT8_ROWS, 8192, 512, torch.bfloat16)
SOFTMAX = Fusion(ending=("softmax",))
FUSED_LAYERS = {
    "inputs": (BLOCKWISE, Fusion(EVERY_INPUT, ("relu",)), [2, 32, 128, 4096]),
    "gated": (BLOCKWISE, Fusion(EVERY_INPUT[:1], ("swiglu",)), [16, 4096]),
    "quantized": (quantizing(BLOCKWISE), Fusion(), [16, 4096]),
    "experts": (
        quantizing(experts(BLOCKWISE, "counts", 32)),
        Fusion(((True, False, True),), ("swiglu",)),
        [256, 16384],
    ),
    "short-softmax": (INT8_LAYER._replace(n=256, k=7168), SOFTMAX, [16, 16384]),
    "long-softmax": (INT8_LAYER, SOFTMAX, [16, 8192]),
    "int8": (Problem(INT8, INT8, 8192, 8192, torch.int32), NO_FUSION, [16, 8192]),
}


def best_of_each(schedules, kind_of):
    best = {}
    for schedule in schedules:
        best.setdefault(kind_of(schedule), schedule)
    return best.values()


def fused_schedules(name, everything):
    """What the selector picks at any M, and its best for each layout of the accumulator."""
    problem, fusion, sizes = FUSED_LAYERS[name]
    weighed = [each for m in sizes for each in Case(problem, m, fusion=fusion).candidates()]
    picked = {Case(problem, 2**power, fusion=fusion).candidates()[0] for power in range(1, 16)}
    layouts = best_of_each(
        weighed, lambda s: (*pair_in(s, "tile"), "swap = true" in s, is_split(s))
    )
    return sorted(picked.union(weighed if everything else layouts))


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("name", FUSED_LAYERS)
def test_schedules_with_an_epilogue(device, name, shard, pytestconfig):
    problem, fusion, _ = FUSED_LAYERS[name]
    schedules = fused_schedules(name, pytestconfig.getoption("--all-schedules"))
    for index, schedule in shard_of(schedules, shard):
        case = small_case(problem, schedule, index, fusion)
        n = case.problem.n
        if name == "short-softmax":
            n = problem.n - 6
        elif name == "long-softmax":
            n += 256
        elif "swiglu" in fusion.ending:
            # As in the real layer, the up half starts on a scale block, which saves registers.
            n = 2 * -(-n // 128) * 128
        run(case.with_problem(n=n), device)


@pytest.mark.hopper
@pytest.mark.parametrize("n", [576, 1280, 2112])
@pytest.mark.parametrize("m", [32, 64, 128, 256, 512])
def test_a_k_split_that_an_m_shares_with_another_still_fits_one_wave(m, n):
    picked = schedules_for(layer(TOKENS, WEIGHTS, n, 7168), m)[0]
    rows, columns = pair_in(picked, "tile")
    splits = value_in(picked, "split_k")
    ctas = math.ceil(m / rows) * math.ceil(n / columns) * splits
    # A kernel that prefetches has its SM to itself, and a smaller one fits it twice.
    assert splits == 1 or ctas <= (264 if "prefetch = 0" in picked else 132)


@pytest.mark.hopper
def test_inputs_meet_swapped_and_split_schedules():
    schedules = fused_schedules("inputs", everything=False)
    assert any("swap = true" in schedule for schedule in schedules)
    assert any(map(is_split, schedules))


MX, WIDE_MX = Format(E4M3, E8M0, MXFP8), Format(E4M3, E8M0, TOKENS)
MX_LAYER = BLOCKWISE._replace(a=MX, b=MX)
TARGET_LAYERS = {
    "blockwise": BLOCKWISE,
    "rowwise": ROWWISE,
    "mxfp8": MX_LAYER,
    "sparse": with_sparse("b", BLOCKWISE),
    "sparse-e8m0": with_sparse("b", BLOCKWISE._replace(a=WIDE_MX, b=WIDE_MX)),
    "along-k": experts(MX_LAYER._replace(result_dtype=torch.float32), "along_k", 8),
}


@pytest.mark.parametrize("name", TARGET_LAYERS)
@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_schedules_of_other_targets(use_target, target, name, pytestconfig):
    """The selector's best for each tile height, cluster and K split, or else all that it weighs."""
    use_target(target)
    problem = TARGET_LAYERS[name]
    weighed = [each for m in (4096, 128, 16) for each in schedules_for(problem, m)]
    best = best_of_each(
        weighed,
        lambda s: (pair_in(s, "tile")[0], *pair_in(s, "cluster"), "swap = true" in s, is_split(s)),
    )
    schedules = sorted(set(weighed if pytestconfig.getoption("--all-schedules") else best))
    assert len(schedules) >= 2
    for seed, schedule in enumerate(schedules):
        a, b = (
            x._replace(scale_layout=LAYOUTS[seed % 3])
            if x.scale_dtype is E8M0 and not x.sparse
            else x
            for x in (problem.a, problem.b)
        )
        steps = steps_to_cover(schedule)
        run(small_case(problem._replace(a=a, b=b), schedule, seed, steps=steps), CPU)
