"""Samples of the other tests, on the simulator, for each target but the default.

`pytest --target` runs all of them for one target. The randomized tests and the schedules cover
every target themselves.
"""

import pytest
import torch

import fp8gemm
import test_block_scales
from cases import CPU
from fp8gemm import testing
from randomized import MAIN_TARGETS, OTHER_TARGETS
from sparse import two_of_four
from support import (
    MXFP8,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    gaussian,
    guarded_matmul,
    integers,
    ones,
)


@pytest.fixture(params=MAIN_TARGETS + OTHER_TARGETS)
def target(request, use_target):
    use_target(request.param)
    return request.param


@pytest.mark.parametrize("sparse", [False, True])
def test_int8_is_exact(target, sparse):
    a, b = (torch.randint(-128, 128, (rows, 400), dtype=torch.int8) for rows in (150, 200))
    b = two_of_four(b) if sparse else b
    result = fp8gemm.matmul(a, fp8gemm.compress(b) if sparse else b, out_dtype=torch.int32)
    assert torch.equal(result, a.int() @ b.int().T)


def test_an_empty_k_gives_zeros(target):
    assert not assert_exact(integers(5, 0, None, CPU), integers(24, 0, None, CPU)).any()


def test_chosen_problems(target):
    test_block_scales.test_swiglu_with_a_quantized_result(CPU, "swizzled")
    test_block_scales.test_scales_may_be_bytes_at_any_address(CPU)
    test_block_scales.test_a_nan_scale_reaches_only_its_row(CPU)
    test_block_scales.test_scales_that_are_no_powers_of_two_are_applied_exactly(CPU)


@pytest.mark.parametrize(
    "options",
    [
        {"block": TOKENS},
        {"block": WEIGHTS, "dtype": torch.float8_e5m2, "transpose": True},
        {"block": MXFP8, "scale_layout": "swizzled"},
        {"block": (None, None), "dtype": torch.int8},
    ],
)
def test_quantizers_give_the_bits_of_the_default_target(target, options):
    x = torch.randn(150, 300, dtype=torch.bfloat16)
    result, expected = (fp8gemm.quantize(x, target=t, **options) for t in (target, "sm_90a"))
    assert torch.equal(bits(result.data), bits(expected.data))
    assert torch.equal(bits(result.scale), bits(expected.scale))
    error = testing.relative_error(
        testing.dequantize(fp8gemm.pack_scales(result)),
        x.double().T if options.get("transpose") else x.double(),
    )
    assert error < 6e-2


def test_the_bias_reaches_the_callers_buffer(target):
    a, b = ones(8, 128, TOKENS, CPU), ones(16, 128, WEIGHTS, CPU)
    result = guarded_matmul(a, b, bias=torch.full((16,), 2.0))
    assert bool((result == 130).all())


def test_arbitrary_f32_scales_give_the_result_of_the_default_target(target):
    a, b = gaussian(83, 640, TOKENS, CPU), gaussian(200, 640, WEIGHTS, CPU)
    result, hoppers = (guarded_matmul(a, b, torch.float32, target=t) for t in (target, "sm_90a"))
    for expected in (hoppers.double(), testing.reference(a, b)):
        assert testing.relative_error(result, expected) <= testing.tolerance(torch.float32)


def test_int8_with_b_stored_by_columns(target):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((83, 400), (400, 200)))
    assert_exact(a, b.T, torch.int32)
