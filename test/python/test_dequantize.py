"""MXFP8 by way of bf16, on targets whose MMA cannot apply its scales."""

import pytest
import torch

import fp8gemm
from cases import layer, schedules_for
from fp8gemm import Scaled, testing
from randomized import LAYOUTS
from support import (
    E4M3,
    E5M2,
    E8M0,
    MXFP8,
    TOKENS,
    assert_equal,
    assert_exact,
    bits,
    in_layout,
    integers,
    ones,
    restrided,
)

pytestmark = pytest.mark.hopper

SCHEDULE = "#fp8gemm.schedule<tile = [64, 64], dequantize = true>"
F32 = torch.float32


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("b_block", [MXFP8, (32, 32), (128, 128)], ids=str)
def test_any_layout_and_block(device, layout, b_block):
    a = integers(70, 300, MXFP8, device, E5M2, E8M0)
    b = integers(133, 300, b_block, device, E4M3, E8M0)
    result = fp8gemm.matmul(
        in_layout(a, layout), in_layout(b, layout), out_dtype=F32, schedule=SCHEDULE
    )
    assert_equal(result, testing.reference(a, b))


def test_unaligned_operands_among_nans(device):
    a, b = (integers(rows, 77, MXFP8, device, scale_dtype=E8M0) for rows in (19, 35))
    a = Scaled(restrided(a.data, (81, 1), offset=3), restrided(a.scale, (1, 23)), MXFP8)
    assert_exact(a, b, schedule=SCHEDULE)


def test_gating_a_bias_and_a_quantized_result(device):
    a, b = (integers(rows, 96, MXFP8, device, scale_dtype=E8M0) for rows in (40, 256))
    options = {"epilogue": "swiglu", "bias": torch.randn(256).to(device), "out_dtype": E4M3}
    expected = fp8gemm.matmul(a, b, **options)
    result = fp8gemm.matmul(a, b, **options, schedule=SCHEDULE.replace("64]", "128]"))
    assert torch.equal(bits(result.data), bits(expected.data))
    assert torch.equal(result.scale, expected.scale)


@pytest.mark.parametrize(("dtype", "value"), [(E4M3, 448), (E4M3, 7 * 2**-9), (E5M2, 3 * 2**-16)])
@pytest.mark.parametrize("bytes_", [range(15, 240), range(15), range(240, 255)], ids=str)
def test_every_scale_is_applied_exactly(device, dtype, value, bytes_):
    """Row i's scales cancel on the diagonal, though bf16 cannot hold the outer ones' products."""
    a, b = (ones(len(bytes_), 32, MXFP8, device, each, E8M0) for each in (dtype, E4M3))
    a.data.fill_(value)
    exponents = torch.tensor(bytes_, dtype=torch.uint8)[:, None]
    a.scale.view(torch.uint8).copy_(exponents)
    b.scale.view(torch.uint8).copy_(254 - exponents)
    result = fp8gemm.matmul(a, b, out_dtype=F32, schedule=SCHEDULE)
    assert result.diagonal().tolist() == [32 * value] * len(bytes_)


def test_only_a_product_out_of_range_takes_the_slow_kernel(device):
    """That one sums 32 products in a narrow accumulator, which drops the small ones."""
    a, b = (ones(2, 64, MXFP8, device, scale_dtype=E8M0) for _ in range(2))
    a.data.fill_(2**-8)
    a.data[:, 0] = 256
    a.data[1, 32:] = 0
    a.scale.view(torch.uint8)[1, 1] = 0
    expected = testing.reference(a, b)
    assert_equal(fp8gemm.matmul(a, b, out_dtype=F32, schedule=SCHEDULE), expected)
    a.data[1, 32] = 1
    slow = fp8gemm.matmul(a, b, out_dtype=F32, schedule="#fp8gemm.schedule<tile = [64, 64]>")
    assert torch.equal(fp8gemm.matmul(a, b, out_dtype=F32, schedule=SCHEDULE), slow)
    # The simulator has no narrow accumulator.
    assert device.type == "cpu" or slow[0, 0] != expected[0, 0]


@pytest.mark.parametrize(
    ("block", "scale_dtype", "m", "expected"),
    [
        (MXFP8, E8M0, 4096, True),
        (MXFP8, E8M0, 16, False),
        (MXFP8, F32, 4096, False),
        (TOKENS, E8M0, 4096, False),
    ],
)
def test_the_selector_takes_it_for_many_rows(block, scale_dtype, m, expected):
    problem = layer(block, block, 4096, 7168)
    form = problem.a._replace(scale_dtype=scale_dtype)
    first = schedules_for(problem._replace(a=form, b=form), m)[0]
    assert ("dequantize" in str(first)) == expected


def test_other_scales_are_refused():
    a = integers(8, 64, MXFP8, "cpu")
    with pytest.raises(ValueError, match="`dequantize` is for two FP8 matrices whose E8M0"):
        fp8gemm.matmul(a, a, schedule=SCHEDULE)
