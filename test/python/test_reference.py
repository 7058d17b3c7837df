"""fp8gemm.testing, which the other tests trust."""

import itertools
import math

import pytest
import torch

from fp8gemm import Groups, Scaled, testing
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    device_groups,
    gaussian,
    grouped_pair,
    ones,
)


def test_reference_follows_the_definition():
    a, b = gaussian(3, 70, (1, 32), "cpu"), gaussian(34, 70, (32, 64), "cpu")
    expected = torch.zeros(3, 34, dtype=torch.float64)
    for m, n, k in itertools.product(range(3), range(34), range(70)):
        left = a.data[m, k].item() * a.scale[m, k // 32].item()
        expected[m, n] += left * b.data[n, k].item() * b.scale[n // 32, k // 64].item()
    torch.testing.assert_close(testing.reference(a, b), expected, rtol=1e-12, atol=1e-12)


def test_a_stack_is_quantized_one_matrix_at_a_time():
    values = torch.randn(3, 40, 70) * torch.tensor([1, 100, 1e-3]).view(3, 1, 1)
    for block in [(32, 64), PER_ROW, PER_TENSOR]:
        each = [testing.dequantize(testing.quantize(matrix, block)) for matrix in values]
        assert torch.equal(testing.dequantize(testing.quantize(values, block)), torch.stack(each))


@pytest.mark.parametrize(
    ("kind", "values", "owners"),
    [
        ("counts", [1, 0, 2], [0, 2, 2, -1]),
        ("counts", [0, 3, 1], [1, 1, 1, 2]),
        ("ends", [1, 1, 3], [0, 2, 2, -1]),
        ("ends", [2, 2, 4], [0, 0, 2, 2]),
        ("row_ids", [1, 1, 3, -7], [1, 1, -1, -1]),
        ("masked", [0, 2, 4], [[-1] * 4, [1, 1, -1, -1], [2] * 4]),
    ],
)
def test_each_row_uses_its_groups_weights(kind, values, owners):
    a, b = grouped_pair(kind, 3, 4, 1, 2, "cpu", ones)
    b.scale.copy_(torch.tensor([1, 2, 3]).view(3, 1, 1))
    groups = device_groups(kind, values, "cpu")
    assert testing.row_groups(groups, 3, 4).tolist() == owners
    assert (testing.reference(a, b, groups)[..., 0] / 2 - 1).tolist() == owners


@pytest.mark.parametrize("last", [144, 256])
def test_the_last_group_along_k_ends_with_k(last):
    a, b = grouped_pair("along_k", 5, 1, 1, 400, "cpu", ones)
    groups = Groups.along_k(torch.tensor([128, 0, 128, last, 0]))
    assert testing.reference(a, b, groups).flatten().tolist() == [128, 0, 128, 144, 0]


@pytest.mark.parametrize(
    ("kind", "values"),
    [("counts", [1, 400]), ("ends", [5, 2]), ("masked", [0, -1]), ("along_k", [128, 100])],
)
def test_invalid_groups_have_no_reference(kind, values):
    with pytest.raises(ValueError, match=f"invalid value {values[1]} at 1"):
        testing.group_spans(device_groups(kind, values, "cpu"), 400)


def test_e8m0_bytes_mean_what_pytorch_says():
    scale = torch.arange(256).to(torch.uint8)
    values = testing.dequantize(Scaled(torch.ones(256, 1).to(E4M3), scale, PER_ROW))
    expected = scale.view(E8M0).double()[:, None]
    torch.testing.assert_close(values, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("scale_dtype", [torch.float32, torch.bfloat16, E8M0], ids=str)
@pytest.mark.parametrize(("dtype", "bound"), [(E4M3, 3e-2), (E5M2, 6e-2)], ids=["e4m3", "e5m2"])
@pytest.mark.parametrize("block", [TOKENS, (32, 64), PER_TENSOR], ids=str)
def test_quantize_keeps_the_values(block, dtype, bound, scale_dtype):
    values = torch.randn(70, 300)
    values[5] = 0
    quantized = testing.quantize(values, block, dtype, scale_dtype)
    assert testing.relative_error(testing.dequantize(quantized), values.double()) < bound


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3, 5], [3, 4], 0.2),
        ([0, 0], [0, 0], 0),
        ([0, 1], [0, 0], math.inf),
        ([3, math.nan], [3, 4], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert testing.relative_error(torch.tensor(actual), torch.tensor(expected).double()) == error
