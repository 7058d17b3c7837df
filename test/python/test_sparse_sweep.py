"""Seeded random sparse problems, and every schedule that the selector weighs, on exact data."""

import random
from dataclasses import replace

import pytest
import torch

from fp8gemm._problem import Grouping
from sparse import compressed, two_of_four
from support import PER_ROW, PER_TENSOR, TOKENS, WEIGHTS, bits
from test_sweep import (
    Case,
    layer,
    random_case,
    random_grouped_case,
    schedules_for,
    small_case,
    small_grouped_case,
)

SHARDS = 4


class SparseCase(Case):
    """Each four of the sparse operand has a random one of the six position pairs."""

    def make_operands(self, device):
        a, b, groups = super().make_operands(device)
        if self.problem.a.sparse:
            return compressed(two_of_four(a)), b, groups
        return a, compressed(two_of_four(b)), groups


def with_sparse(side, problem):
    return problem._replace(**{side: getattr(problem, side)._replace(sparse=True)})


def with_wide_blocks(form):
    return form._replace(block=(form.block[0], 64)) if form.block[1] == 32 else form


def random_sparse_case(make_case, seed):
    case, rng = make_case(seed), random.Random(seed)
    problem = case.problem._replace(schedule=None)
    problem = problem._replace(a=with_wide_blocks(problem.a), b=with_wide_blocks(problem.b))
    starts_anywhere = problem.grouping and problem.grouping.kind in ("counts", "ends")
    problem = with_sparse("b" if starts_anywhere else rng.choice("ab"), problem)
    if rng.random() < 0.75:
        problem = problem._replace(schedule=rng.choice(schedules_for(problem, case.m)))
    return SparseCase(**vars(replace(case, problem=problem)))


RANDOM_PROBLEMS = [
    *(pytest.param(random_case, seed, id=f"plain-{seed}") for seed in range(30)),
    # Each sixth has groups along K.
    *(pytest.param(random_grouped_case, s, id=f"grouped-{s}") for s in range(30) if s % 6 != 5),
]


@pytest.mark.parametrize(("make_case", "seed"), RANDOM_PROBLEMS)
def test_random_problem(device, make_case, seed):
    case = random_sparse_case(make_case, seed)
    print(case)
    case.run(device)


@pytest.mark.gpu
@pytest.mark.parametrize(("make_case", "seed"), RANDOM_PROBLEMS)
def test_simulator_and_gpu_give_the_same_bits(make_case, seed):
    case = random_sparse_case(make_case, seed)
    print(case)
    assert torch.equal(bits(case.run("cpu")), bits(case.run("cuda").cpu()))


BLOCKWISE = layer(TOKENS, WEIGHTS, 4096, 14336)
FAST = layer(PER_TENSOR, PER_TENSOR, 8192, 8192, fast_accumulation=True)
# A real layer for each kind of main loop, and the values of M to ask the selector about.
LAYERS = {
    "blockwise": (with_sparse("b", BLOCKWISE), [16, 512, 4096]),
    "blockwise-a": (with_sparse("a", BLOCKWISE), [4096]),
    "fast": (with_sparse("b", FAST), [16, 512, 4096]),
    "rowwise": (with_sparse("b", layer(PER_ROW, PER_ROW, 4096, 14336)), [4096]),
    "counts": (with_sparse("b", BLOCKWISE._replace(grouping=Grouping("counts", 32))), [256, 32768]),
    "masked": (with_sparse("b", BLOCKWISE._replace(grouping=Grouping("masked", 32))), [128]),
}


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("name", LAYERS)
def test_every_schedule(device, name, shard):
    problem, sizes = LAYERS[name]
    schedules = sorted({schedule for m in sizes for schedule in schedules_for(problem, m)})
    assert len(schedules) >= SHARDS
    shrink = small_grouped_case if problem.grouping else small_case
    for index in range(shard, len(schedules), SHARDS):
        case = SparseCase(**vars(shrink(problem, schedules[index], index)))
        print(case)
        case.run(device)
