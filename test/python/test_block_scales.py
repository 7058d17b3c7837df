"""E8M0 scales in every layout, which Blackwell applies in the MMA, on exact data."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from randomized import LAYOUTS
from support import (
    E4M3,
    E8M0,
    MXFP8,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    gaussian,
    in_layout,
    integers,
    restrided,
)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_swiglu_with_a_quantized_result(device, layout):
    a, b = (gaussian(rows, 416, MXFP8, device, scale_dtype=E8M0) for rows in (150, 400))
    options = {
        "epilogue": "swiglu",
        "out_dtype": E4M3,
        "out_block": MXFP8,
        "out_scale_format": "ue8m0",
    }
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
