"""int8 operands, whose sums are exact."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from support import (
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_exact,
    device_groups,
    gaussian,
    group_values,
    stacked_rows,
)

# The first K at which -128 * -128 * K passes the range of int32.
OVERFLOWING_K = 131072


def any_bytes(*shape, device):
    return torch.randint(-128, 128, shape, dtype=torch.int8).to(device)


@pytest.mark.parametrize(("m", "n", "k"), [(1, 8, 1), (5, 200, 0), (83, 200, 400), (300, 33, 4099)])
def test_exact_product(device, m, n, k):
    assert_exact(any_bytes(m, k, device=device), any_bytes(n, k, device=device), torch.int32)


def test_accumulation_keeps_bits_that_float32_lacks(device):
    a, b = any_bytes(83, 400, device=device), any_bytes(200, 400, device=device)
    initial = torch.randint(-(2**30), 2**30, (83, 200), dtype=torch.int32).to(device)
    assert_exact(a, b, torch.int32, initial=initial)
    assert_exact(a, b, torch.int32, initial=initial, strides=(1, 83))


def test_b_stored_by_columns(device):
    assert_exact(
        any_bytes(83, 400, device=device), any_bytes(400, 200, device=device).T, torch.int32
    )


@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked", "batched", "along_k"])
def test_groups(device, kind):
    sizes = (128, 0, 128) if kind == "along_k" else (70, 0, 5)
    a, b = (
        any_bytes(*(rows if isinstance(rows, tuple) else (rows,)), 272, device=device)
        for rows in stacked_rows(kind, 3, 140, 72)
    )
    assert_exact(
        a, b, torch.int32, groups=device_groups(kind, group_values(kind, sizes, 140), device)
    )


def test_the_largest_k_is_exact(device):
    a = torch.full((8, OVERFLOWING_K - 1), -128, dtype=torch.int8, device=device)
    a[1, 0] = 127
    result = assert_exact(a, a.clone(), torch.int32)
    assert int(result[0, 0]) == 2**31 - 2**14


def test_scaled_sums_are_rounded_once(device):
    a = torch.randint(100, 128, (8, 16384), dtype=torch.int8).to(device)
    halved = Scaled(a, torch.tensor(0.5, device=device), PER_TENSOR)
    assert_exact(halved, a, torch.float32)


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32], ids=str)
def test_a_k_that_could_overflow_is_refused(device, dtype):
    a = torch.zeros(8, OVERFLOWING_K, dtype=torch.int8, device=device)
    with pytest.raises(ValueError, match=r"13107[12]"):
        fp8gemm.matmul(a, a, out_dtype=dtype)


def test_a_run_time_k_that_could_overflow_is_refused(device):
    a = torch.zeros(8, OVERFLOWING_K, dtype=torch.int8, device=device)
    groups = device_groups("along_k", [OVERFLOWING_K], device)
    with pytest.raises(ValueError, match=r"13107[12]"):
        fp8gemm.matmul(a, a, groups=groups, out_dtype=torch.int32)


def test_scales_along_k_lift_the_limit(device):
    data = torch.full((8, OVERFLOWING_K), -128, dtype=torch.int8, device=device)
    a = Scaled(data, torch.ones(8, OVERFLOWING_K // 128, device=device), TOKENS)
    assert float(assert_exact(a, data, torch.float32)[0, 0]) == 2**31


@pytest.mark.parametrize(
    "blocks", [(TOKENS, WEIGHTS), (PER_ROW, PER_ROW), ((1, 32), PER_TENSOR)], ids=str
)
def test_scaled_product(device, blocks):
    a, b = (
        gaussian(n, 400, block, device, torch.int8)
        for n, block in zip((83, 200), blocks, strict=True)
    )
    result = fp8gemm.matmul(a, b, out_dtype=torch.float32)
    assert testing.relative_error(result, testing.reference(a, b)) <= 1e-6


@pytest.mark.hopper
def test_a_tile_width_that_only_fp8_has_as_one_instruction(device):
    a = any_bytes(128, 128, device=device)
    assert_exact(a, a.clone(), torch.int32, schedule="#fp8gemm.schedule<tile = [128, 40]>")
    with pytest.raises(ValueError, match="illegal schedule"):
        assert_exact(
            a, a.clone(), torch.int32, schedule="#fp8gemm.schedule<tile = [128, 40], mma_n = 40>"
        )
