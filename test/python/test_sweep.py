"""Seeded random problems, and every schedule that the selector weighs, on exact data."""

import random
import re
from dataclasses import dataclass

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled
from fp8gemm._devices import device_for
from fp8gemm._kernels import Kernels
from fp8gemm._problem import Format, Problem
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    integers,
    moved,
    restrided,
)

RANDOM_CASES = 128
SHARDS = 12


def schedules_for(problem, m):
    kernels = Kernels(problem, device_for(torch.device("cpu")))
    return [candidate.schedule for candidate in kernels.schedules(m)]


@dataclass(frozen=True)
class Case:
    problem: Problem
    m: int
    sm_count: int
    seed: int
    scales_by_columns: bool

    def run(self, device):
        """Checks every element against float64, and returns them."""
        torch.manual_seed(self.seed)
        problem, n = self.problem, self.problem.n
        a = self._operand(problem.a, self.m, device)
        b = self._operand(problem.b, n, device)
        initial = torch.randint(-99, 100, (self.m, n)).to(device) if problem.accumulate else None
        with fp8gemm.simulator(sm_count=self.sm_count, seed=self.seed):
            return assert_exact(
                a,
                b,
                problem.result_dtype,
                initial=initial,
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
        return Scaled(x.data, restrided(x.scale, (1, -(-len(x.scale) // 16) * 16)), block)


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
        result_dtype=rng.choice([torch.bfloat16, torch.float16, torch.float32]),
        accumulate=rng.random() < 0.3,
        fast_accumulation=rng.random() < 0.3,
    )
    sm_count = rng.choice([1, 2, 3, 5, 8, 16])
    if rng.random() < 0.75:
        problem = problem._replace(schedule=rng.choice(schedules_for(problem, m)))
    return Case(problem, m, sm_count, seed, scales_by_columns=rng.random() < 0.5)


@pytest.mark.parametrize("seed", range(RANDOM_CASES))
def test_random_problem(device, seed):
    case = random_case(seed)
    print(case)
    case.run(device)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(RANDOM_CASES))
def test_simulator_and_gpu_give_the_same_bits(seed):
    case = random_case(seed)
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
