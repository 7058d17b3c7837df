"""Scales for each row that TMA cannot copy, and which one warp loads for several steps at once."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from support import (
    E8M0,
    TOKENS,
    WEIGHTS,
    assert_equal,
    assert_exact,
    bits,
    device_groups,
    integers,
    restrided,
)

# The windows hold 8, 4 or 2 steps. K ends within one, and a K split starts within one.
K = 11 * 128 - 16
SCHEDULES = [
    "tile = [64, 8], swap = true",
    "tile = [64, 32], swap = true, split_k = 3",
    "tile = [64, 64]",
    "tile = [128, 256]",
    "tile = [192, 64], math_groups = 3",
    "tile = [256, 128]",
    "tile = [128, 64], tile_k = 64",
]


def by_rows(operand):
    """With NaN between the rows of scales, and no alignment."""
    scale = restrided(operand.scale, (operand.scale.shape[1] + 2, 1), offset=1)
    return Scaled(operand.data, scale, operand.block)


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES)
@pytest.mark.parametrize("scale_dtype", [torch.float32, E8M0], ids=str)
def test_each_size_of_window(device, fields, scale_dtype):
    a = by_rows(integers(267, K, TOKENS, device, scale_dtype=scale_dtype))
    b = integers(40, K, WEIGHTS, device)
    with fp8gemm.sm_limit(None if "split_k" in fields else 2):
        assert_exact(a, b, schedule=f"#fp8gemm.schedule<{fields}>")


@pytest.mark.parametrize("scale_dtype", [torch.float32, torch.bfloat16], ids=str)
def test_both_operands_have_scales_by_rows(device, scale_dtype):
    a, b = (by_rows(integers(n, K, TOKENS, device, scale_dtype=scale_dtype)) for n in (130, 150))
    assert_exact(a, b)


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES[:4])
@pytest.mark.parametrize("gathers", [False, True])
def test_groups_start_at_any_row(device, fields, gathers):
    a, b = by_rows(integers(210, K, TOKENS, device)), integers((3, 24), K, WEIGHTS, device)
    groups, schedule = device_groups("counts", [3, 141, 66], device), f"#fp8gemm.schedule<{fields}>"
    ids = torch.randint(-5, 215, [210]).to(device) if gathers else torch.arange(210, device=device)
    result = fp8gemm.matmul(a, b, groups=groups, gather=ids if gathers else None, schedule=schedule)
    rows = ids.clamp(0, 209)
    taken = Scaled(bits(a.data)[rows].view(a.data.dtype), a.scale[rows], a.block)
    assert_equal(result, testing.reference(taken, b, groups) * (ids == rows)[:, None])
