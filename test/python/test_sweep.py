"""Seeded random problems, and every schedule that the selector weighs, on exact data."""

import random
import re
from dataclasses import dataclass, replace

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled
from fp8gemm._devices import device_for
from fp8gemm._kernels import Kernels
from fp8gemm._problem import Format, Grouping, Problem
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    device_groups,
    group_values,
    integers,
    moved,
    restrided,
    result_shape,
    stacked_rows,
)

RANDOM_CASES = 128
SHARDS = 12
KINDS = ["counts", "ends", "row_ids", "masked", "batched", "along_k"]
RESULT_DTYPES = [torch.bfloat16, torch.float16, torch.float32]
# Every kind meets every result type six times.
RANDOM_GROUPED_CASES = 6 * len(KINDS) * len(RESULT_DTYPES)


def schedules_for(problem, m):
    if problem.grouping and problem.grouping.kind == "along_k":
        problem = problem._replace(k=None)
    kernels = Kernels(problem, device_for(torch.device("cpu")))
    return [candidate.schedule for candidate in kernels.schedules(m)]


@dataclass(frozen=True)
class Case:
    problem: Problem
    m: int
    sm_count: int
    seed: int
    scales_by_columns: bool
    group_sizes: tuple[int, ...] = ()

    def make_operands(self, device):
        """A, B and the groups."""
        torch.manual_seed(self.seed)
        problem, rows, groups = self.problem, (self.m, self.problem.n), None
        if problem.grouping:
            kind, group_count, index_dtype, hint = problem.grouping
            rows = stacked_rows(kind, group_count, *rows)
            values = group_values(kind, self.group_sizes, self.m)
            options = {} if hint is None else {"expected_m": hint}
            groups = device_groups(kind, values, device, index_dtype, **options)
        a = self._operand(problem.a, rows[0], device)
        b = self._operand(problem.b, rows[1], device)
        return a, b, groups

    def run(self, device):
        """Checks every element against float64, and returns them."""
        problem = self.problem
        a, b, groups = self.make_operands(device)
        shape = result_shape(a, b, groups)
        initial = torch.randint(-99, 100, shape).to(device) if problem.accumulate else None
        with fp8gemm.simulator(sm_count=self.sm_count, seed=self.seed):
            return assert_exact(
                a,
                b,
                problem.result_dtype,
                initial=initial,
                groups=groups,
                fast_accumulation=problem.fast_accumulation,
                schedule=problem.schedule,
            )

    def _operand(self, form, rows, device):
        block = form.block if form.scale_dtype else None
        x = moved(
            integers(rows, self.problem.k, block, "cpu", form.dtype, form.scale_dtype), device
        )
        if block is None or not self.scales_by_columns:
            return x
        pitch = -(-x.scale.shape[-2] // 16) * 16
        strides = (pitch * x.scale.shape[-1], 1, pitch)[-x.scale.ndim :]
        return Scaled(x.data, restrided(x.scale, strides), block)


def random_format(rng):
    dtype = rng.choice([E4M3, E4M3, E5M2])
    if rng.random() < 0.1:
        return Format(dtype)
    block = (rng.choice([1, 1, 32, 64, 128, None]), rng.choice([32, 64, 128, 128, None]))
    return Format(dtype, rng.choice([torch.float32, torch.float32, torch.bfloat16, E8M0]), block)


def random_case(seed):
    rng = random.Random(seed)
    m = rng.randint(1, rng.choice([16, 80, 400]))
    # Sizes that are not multiples of 16 leave the paths through TMA.
    n, k = (rng.choice([16, 16, 1]) for _ in range(2))
    problem = Problem(
        a=random_format(rng),
        b=random_format(rng),
        n=n * rng.randint(1, 400 // n),
        k=k * rng.randint(1, 1200 // k),
        result_dtype=rng.choice(RESULT_DTYPES),
        accumulate=rng.random() < 0.3,
        fast_accumulation=rng.random() < 0.3,
    )
    sm_count = rng.choice([1, 2, 3, 5, 8, 16])
    if rng.random() < 0.75:
        problem = problem._replace(schedule=rng.choice(schedules_for(problem, m)))
    return Case(problem, m, sm_count, seed, scales_by_columns=rng.random() < 0.5)


def random_grouped_case(seed):
    rng = random.Random(seed)
    kind, group_count = KINDS[seed % len(KINDS)], rng.choice([1, 2, 3, 3, 5])
    most = rng.choice([10, 60, 150])
    sizes = [rng.randint(1, most) * (rng.random() < 0.8) for _ in range(group_count)]
    n, k = (rng.choice([16, 16, 1]) for _ in range(2))
    n, k = n * rng.randint(1, 270 // n), k * rng.randint(1, 600 // k)
    spare = rng.choice([0, rng.randint(1, 40)])
    if kind in ("counts", "ends"):
        m = sum(sizes) + spare
    elif kind == "row_ids":
        m = sum(-(-size // 128) * 128 for size in sizes[:-1]) + sizes[-1] + spare
    else:
        m = max(sizes) + spare
    if kind == "along_k":
        sizes = [128 * rng.randint(0, 2) for _ in sizes]
        k = sum(sizes) + k % 128 * (spare > 0)

    hint = rng.choice([None, 16, 128]) if kind == "masked" else None
    problem = Problem(
        a=random_format(rng),
        b=random_format(rng),
        n=n,
        k=k,
        result_dtype=RESULT_DTYPES[seed // len(KINDS) % len(RESULT_DTYPES)],
        accumulate=rng.random() < 0.3,
        fast_accumulation=rng.random() < 0.3,
        grouping=Grouping(kind, group_count, rng.choice([torch.int32, torch.int64]), hint),
    )
    m, sm_count = max(m, 1), rng.choice([1, 2, 3, 5, 8])
    if rng.random() < 0.75:
        problem = problem._replace(schedule=rng.choice(schedules_for(problem, m)))
    return Case(problem, m, sm_count, seed, rng.random() < 0.5, tuple(sizes))


RANDOM_PROBLEMS = [
    pytest.param(make_case, seed, id=f"{name}-{seed}")
    for name, make_case, count in [
        ("dense", random_case, RANDOM_CASES),
        ("grouped", random_grouped_case, RANDOM_GROUPED_CASES),
    ]
    for seed in range(count)
]


@pytest.mark.parametrize(("make_case", "seed"), RANDOM_PROBLEMS)
def test_random_problem(device, make_case, seed):
    case = make_case(seed)
    print(case)
    case.run(device)


@pytest.mark.gpu
@pytest.mark.parametrize(("make_case", "seed"), RANDOM_PROBLEMS)
def test_simulator_and_gpu_give_the_same_bits(make_case, seed):
    case = make_case(seed)
    print(case)
    assert torch.equal(bits(case.run("cpu")), bits(case.run("cuda").cpu()))


def layer(a_block, b_block, n, k, dtype=torch.bfloat16, **options):
    formats = (Format(E4M3, torch.float32, block) for block in (a_block, b_block))
    return Problem(*formats, n, k, dtype, **options)


# A real layer for each kind of main loop, and the values of M to ask the selector about.
LAYERS = {
    "blockwise": (layer(TOKENS, WEIGHTS, 4096, 7168), [1, 32, 128, 4096]),
    "wgrad": (layer(TOKENS, TOKENS, 7168, 4096, torch.float32, accumulate=True), [4096]),
    "rowwise": (layer(PER_ROW, PER_ROW, 4096, 14336), [16, 4096]),
    "rowwise-fast": (layer(PER_ROW, PER_ROW, 8192, 8192, fast_accumulation=True), [8192]),
}


def pair_in(schedule, field):
    """The field's values along M and along N."""
    pair = [int(size) for size in re.search(rf"{field} = \[(\d+), (\d+)\]", schedule).groups()]
    return pair[::-1] if "swap = true" in schedule else pair


def small_case(problem, schedule, seed):
    """On each axis, one cluster's worth of whole tiles and then a part of one more."""
    rng = random.Random(seed)
    (rows, columns), (down, across) = pair_in(schedule, "tile"), pair_in(schedule, "cluster")
    m = down * rows + rng.randint(1, rows - 1)
    n = across * columns + 8 * rng.randint(1, columns // 8 - 1)
    k_tiles = max(2, int(re.search(r"split_k = (\d+)", schedule)[1]))
    small = problem._replace(n=n, k=k_tiles * 128 + 16 * rng.randint(1, 7), schedule=schedule)
    return Case(small, m, rng.choice([1, 2, 3]), seed, scales_by_columns=rng.random() < 0.5)


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("name", LAYERS)
def test_every_schedule(device, name, shard):
    problem, sizes = LAYERS[name]
    schedules = sorted({schedule for m in sizes for schedule in schedules_for(problem, m)})
    assert len(schedules) >= SHARDS
    for index in range(shard, len(schedules), SHARDS):
        case = small_case(problem, schedules[index], index)
        print(case)
        case.run(device)


def expert_layer(kind, group_count, hint=None):
    return layer(
        TOKENS, WEIGHTS, 4096, 7168, grouping=Grouping(kind, group_count, expected_rows=hint)
    )


# Real layers of each kind, with the values of M to ask the selector about.
GROUPED_LAYERS = {
    "counts": [(expert_layer("counts", 32), m) for m in (256, 3072, 32768)],
    "ends": [(expert_layer("ends", 8), m) for m in (8, 768, 8192)],
    "row_ids": [(expert_layer("row_ids", 32), m) for m in (4096, 32768)],
    "masked": [(expert_layer("masked", 32, hint), 512) for hint in (8, 64, 256, None)],
    "batched": [(expert_layer("batched", 8), m) for m in (16, 1024)],
    "along_k": [(LAYERS["wgrad"][0]._replace(grouping=Grouping("along_k", 8)), 4096)],
}


def small_grouped_case(problem, schedule, seed):
    """A group that is a dense `small_case`, an empty one, and one that is smaller than a tile."""
    kind = problem.grouping.kind
    case = small_case(problem, schedule, seed)
    m, k, sizes = case.m, 144, (case.m, 0, 3)
    if kind == "along_k":
        k, sizes = 400, (256, 0, 128)
    elif kind == "batched":
        sizes = (m, m)
    elif kind != "masked":
        m += 5 + (-m % 128 if kind == "row_ids" else 0)
    small = case.problem._replace(k=k, grouping=Grouping(kind, len(sizes)))
    return replace(case, problem=small, m=m, group_sizes=sizes)


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("kind", KINDS)
def test_every_grouped_schedule(device, kind, shard):
    layers = GROUPED_LAYERS[kind]
    schedules = sorted({each for problem, m in layers for each in schedules_for(problem, m)})
    assert len(schedules) >= SHARDS
    for index in range(shard, len(schedules), SHARDS):
        case = small_grouped_case(layers[0][0], schedules[index], index)
        print(case)
        case.run(device)
