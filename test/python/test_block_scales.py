"""E8M0 scales in every layout, which Blackwell applies in the MMA, on exact data."""

import random
from dataclasses import replace

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._problem import Format
from sparse import compressed, two_of_four
from support import (
    E4M3,
    E8M0,
    NAN_BYTE,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    gaussian,
    guarded_matmul,
    integers,
    live_rows,
    restrided,
)
from test_sweep import random_case, random_grouped_case, schedules_for

LAYOUTS = ["plain", "packed", "swizzled"]
MXFP8 = (1, 32)


def in_layout(x, layout):
    """The same scales, with NaN in every byte of padding."""
    if layout == "plain":
        return x
    # No exponent that the tests draw is stored as zero, and padding starts as zero.
    result = fp8gemm.pack_scales(x, scale_layout=layout)
    shape = (*result.scale.shape, result.scale.itemsize)
    scale = result.scale.contiguous().flatten().view(torch.uint8).view(shape)
    scale = scale.masked_fill(scale == 0, NAN_BYTE).flatten().view(result.scale.dtype)
    return Scaled(x.data, scale.view(shape[:-1]), x.block, scale_layout=layout)


def random_block_case(seed):
    """Every third has groups, and every fourth of the others has sparse weights."""
    rng = random.Random(f"block scales {seed}")
    case = random_grouped_case(seed // 3) if seed % 3 == 0 else random_case(seed)
    is_sparse = seed % 3 != 0 and seed % 4 == 0
    spans = [64, 128] if is_sparse else [32, 32, 64, 128]
    a, b = (
        Format(form.dtype, E8M0, (rng.choice([1, 1, 32, 128, None]), rng.choice(spans)))
        for form in (case.problem.a, case.problem.b)
    )
    problem = case.problem._replace(a=a, b=b._replace(sparse=is_sparse), schedule=None)
    if rng.random() < 0.75:
        problem = problem._replace(schedule=rng.choice(schedules_for(problem, case.m)))
    return replace(case, problem=problem), (rng.choice(LAYOUTS), rng.choice(LAYOUTS))


def run_in_layouts(case, layouts, device):
    print(case, layouts)
    a, b, groups = case.make_operands(device)
    if case.problem.b.sparse:
        b = two_of_four(b)
    expected = testing.reference(a, b, groups)
    stored_a = in_layout(a, layouts[0])
    stored_b = compressed(b) if case.problem.b.sparse else in_layout(b, layouts[1])
    with fp8gemm.simulator(sm_count=case.sm_count, seed=case.seed):
        result = guarded_matmul(
            stored_a,
            stored_b,
            case.problem.result_dtype,
            groups=groups,
            schedule=case.problem.schedule,
        )
    live = live_rows(b, groups, result) if groups else ...
    assert_equal(result[live], expected[live])


@pytest.mark.parametrize("seed", range(24))
def test_random_problem(device, seed):
    run_in_layouts(*random_block_case(seed), device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_swiglu_with_a_quantized_result(device, layout):
    a, b = (gaussian(rows, 416, MXFP8, device, scale_dtype=E8M0) for rows in (150, 400))
    options = {"epilogue": "swiglu", "out_dtype": E4M3, "out_block": MXFP8, "scale_format": "ue8m0"}
    result = fp8gemm.matmul(in_layout(a, layout), in_layout(b, layout), **options)
    expected = testing.reference(a, b, epilogue="swiglu")
    assert testing.relative_error(testing.dequantize(result), expected) < 3e-2


def test_scales_may_be_bytes_at_any_address(device):
    a, b = (integers(70, 200, block, device, scale_dtype=E8M0) for block in (MXFP8, WEIGHTS))
    moved = Scaled(a.data, restrided(a.scale, (11, 1), offset=1).view(torch.uint8), MXFP8)
    assert_equal(fp8gemm.matmul(moved, b), testing.reference(a, b))


def test_a_nan_scale_reaches_only_its_row(device):
    a, b = (integers(40, 256, TOKENS, device, scale_dtype=E8M0) for _ in range(2))
    expected = testing.reference(a, b)
    bits(a.scale)[7, 1] = -1
    result = fp8gemm.matmul(a, b)
    assert result[7].isnan().all()
    others = torch.arange(40) != 7
    assert_equal(result[others], expected[others])


def test_scales_that_are_no_powers_of_two_are_applied_exactly(device):
    a, b = integers(130, 128, TOKENS, device), integers(140, 128, WEIGHTS, device)
    a.scale.mul_(1.25)
    b.scale.mul_(0.875)
    assert_equal(fp8gemm.matmul(a, b, out_dtype=torch.float32), testing.reference(a, b))
