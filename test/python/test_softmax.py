"""The row softmax, in one kernel and in two passes."""

import math

import pytest
import torch

import fp8gemm
from epilogues import assert_fused, shrink, small_integers
from fp8gemm import testing
from support import (
    E4M3,
    PER_ROW,
    TOKENS,
    WEIGHTS,
    bits,
    device_groups,
    exact_pair,
    gaussian,
    group_values,
    grouped_pair,
    integers,
    ones,
)

# A row that fits one tile, and one that does not.
WIDTHS = [200, 777]


@pytest.mark.parametrize("n", [1, 2, 7, 8, 63, 128, 255, 256, 257, 512, 1000, 4099])
@pytest.mark.parametrize("dtype", [E4M3, torch.int8], ids=str)
def test_any_width(device, n, dtype):
    a, b = (integers(rows, 144, PER_ROW, device, dtype) for rows in (70, n))
    assert_fused(a, b, epilogue=[shrink, "softmax"])


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("n", "rows", "ctas"), [(64, 64, 2), (65, 256, 4), (128, 128, 4), (200, 64, 8)]
)
def test_a_cluster_shares_a_row(device, n, rows, ctas):
    """Each cluster has several tiles, and some CTAs have nothing but padding."""
    a, b = (integers(size, 144, PER_ROW, device, torch.int8) for size in (5 * rows - 9, n))
    schedule = f"#fp8gemm.schedule<tile = [{rows}, 32], cluster = [1, {ctas}]>"
    with fp8gemm.sm_limit(9):
        assert_fused(a, b, epilogue=[shrink, "softmax"], schedule=schedule)


@pytest.mark.parametrize("kind", [None, "counts", "masked"])
@pytest.mark.parametrize("swap", ["false", "true"])
def test_kept_logits_give_the_bits_of_a_second_product(device, kind, swap):
    a, b, groups = gaussian(150, 272, TOKENS, device), gaussian(333, 272, WEIGHTS, device), None
    if kind:
        a, b = grouped_pair(kind, 3, 150, 333, 272, device, gaussian)
        groups = device_groups(kind, [150] * 3 if kind == "masked" else [1, 130, 19], device)
    schedule = "#fp8gemm.schedule<tile = [128, 32], swap = {}, keep_logits = {}>"
    again, kept = (
        fp8gemm.matmul(
            a, b, groups=groups, epilogue=[shrink, "softmax"], schedule=schedule.format(swap, keep)
        )
        for keep in ("false", "true")
    )
    assert torch.equal(bits(again), bits(kept))


def test_a_vocabulary(device):
    a, b = (integers(rows, 16, PER_ROW, device, torch.int8) for rows in (3, 262144))
    assert_fused(a, b, epilogue=[shrink, "softmax"])


@pytest.mark.parametrize("n", WIDTHS)
@pytest.mark.parametrize("offset", [-3e6, 0.0, 3e6])
def test_large_logits(device, n, offset):
    """At a negative offset, a padded column of zero would take all the mass."""
    a, b = (integers(rows, 128, None, device) for rows in (40, n))
    assert_fused(a, b, bias=torch.tensor(offset, device=device), epilogue="softmax", atol=1e-30)


@pytest.mark.parametrize("n", WIDTHS)
def test_logits_near_the_largest_float(device, n):
    logits = torch.full((2, n), -3e38, device=device)
    logits[0, n - 1] = 3e38
    assert_fused(*exact_pair(2, n, 0, device), bias=logits, epilogue="softmax")


@pytest.mark.parametrize("n", WIDTHS)
def test_masked_entries(device, n):
    """Whole tiles of a row are masked too: its first ones, or its last."""
    mask = torch.rand(8, n).to(device) < 0.5
    mask[0, :-1], mask[0, -1] = True, False
    mask[1, 1:], mask[1, 0] = True, False
    mask[2] = True
    steps = [shrink, lambda x: x.masked_fill(mask, -math.inf), "softmax"]
    result = assert_fused(*exact_pair(8, n, 128, device), epilogue=steps)
    assert (float(result[0, -1]), float(result[1, 0])) == (1, 1)
    assert bool(result[2].isnan().all())
    assert bool((result[3:][mask[3:]] == 0).all())


@pytest.mark.parametrize("n", WIDTHS)
def test_nan_and_infinity_spoil_only_their_rows(device, n):
    bias = small_integers(4, n, device=device)
    bias[1, n - 1], bias[2, 0] = math.nan, math.inf
    result = assert_fused(*exact_pair(4, n, 128, device), bias=bias, epilogue=[shrink, "softmax"])
    assert result.isnan().all(dim=1).tolist() == [False, True, True, False]


@pytest.mark.parametrize("n", WIDTHS)
def test_padding_takes_no_mass_whatever_the_epilogue_makes_of_it(device, n):
    a, b = ones(5, 128, TOKENS, device), ones(n, 128, WEIGHTS, device)
    assert_fused(a, b, epilogue=[lambda x: 1 / x, "softmax"])


@pytest.mark.parametrize("n", WIDTHS)
@pytest.mark.parametrize("kind", ["counts", "row_ids", "masked", "batched", "along_k"])
def test_groups(device, kind, n):
    sizes = (128, 0, 128) if kind == "along_k" else (70, 0, 5)
    groups = device_groups(kind, group_values(kind, sizes, 140), device)
    a, b = grouped_pair(kind, 3, 140, n, 256, device)
    bias = small_integers(3, n, device=device)
    assert_fused(a, b, torch.bfloat16, groups=groups, bias=bias, epilogue=[shrink, "softmax"])


@pytest.mark.parametrize("n", WIDTHS)
@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [(torch.int8, torch.bfloat16), (E4M3, torch.bfloat16), (torch.int8, E4M3)],
    ids=str,
)
def test_numerical_contract(device, n, dtype, out_dtype):
    a, b = (gaussian(rows, 256, PER_ROW, device, dtype) for rows in (128, n))
    b.scale.mul_(256**-0.5)
    result = testing.dequantize(fp8gemm.matmul(a, b, epilogue="softmax", out_dtype=out_dtype))
    error = testing.relative_error(result, testing.reference(a, b, epilogue="softmax"))
    assert error <= testing.tolerance(out_dtype)


def test_the_order_of_events_changes_no_bit(device):
    a, b = gaussian(70, 128, PER_ROW, device), gaussian(1500, 128, PER_ROW, device)
    results = []
    for seed in range(3):
        with fp8gemm.simulator(seed=seed):
            results.append(bits(fp8gemm.matmul(a, b, epilogue="softmax", out_dtype=torch.float32)))
    assert all(torch.equal(result, results[0]) for result in results)
