"""Stores that wait in their buffers, and leave during the CTA's next tile."""

import pytest
import torch

import fp8gemm
from cases import Case, layer
from support import (
    TOKENS,
    WEIGHTS,
    assert_exact,
    device_groups,
    group_values,
    grouped_pair,
    integers,
)

pytestmark = pytest.mark.hopper


@pytest.fixture(autouse=True)
def _few_sms():
    with fp8gemm.sm_limit(2):
        yield


def holding(fields):
    return f"#fp8gemm.schedule<{fields}, hold_stores = true>"


def pair(m, n, k, device):
    return integers(m, k, TOKENS, device), integers(n, k, WEIGHTS, device)


@pytest.mark.parametrize("k", [0, 128, 384, 1664])
@pytest.mark.parametrize(
    "fields",
    [
        "tile = [128, 256], cluster = [2, 1]",
        "tile = [256, 128], evict_result = true",
        "tile = [128, 256], store_buffers = 3",
        "tile = [128, 112]",
        "tile = [128, 176], store_buffers = 1",
        "tile = [128, 64], swap = true",
    ],
)
def test_every_store_arrives_however_few_steps_follow(device, fields, k):
    assert_exact(*pair(300, 520, k, device), schedule=holding(fields))


@pytest.mark.parametrize("n", [264, 261])
def test_deferred_sums_are_added_once(device, n):
    initial = torch.randint(-9, 9, (270, n), device=device).float()
    schedule = holding("tile = [128, 128], store_buffers = 3")
    assert_exact(*pair(270, n, 512, device), torch.float32, initial=initial, schedule=schedule)


@pytest.mark.parametrize("hold", ["false", "true"])
@pytest.mark.parametrize("fields", ["tile = [128, 128]", "tile = [128, 64], swap = true"])
@pytest.mark.parametrize("n", [255, 257, 324])
def test_a_row_that_ends_within_16_bytes_keeps_its_padding(device, n, fields, hold):
    schedule = f"#fp8gemm.schedule<{fields}, hold_stores = {hold}>"
    problem = layer(TOKENS, WEIGHTS, n, 384, schedule=schedule)
    Case(problem, 300, sm_count=2, is_limited=True).run(device)


@pytest.mark.parametrize("swap", ["false", "true"])
@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked", "along_k"])
def test_a_deferred_store_keeps_its_own_group(device, kind, swap):
    sizes = [256, 0, 128, 0] if kind == "along_k" else [70, 0, 129, 16]
    m = {"masked": 130, "along_k": 130, "row_ids": 512}.get(kind, 220)
    a, b = grouped_pair(kind, len(sizes), m, 136, 384, device)
    groups = device_groups(kind, group_values(kind, sizes, m), device)
    assert_exact(a, b, groups=groups, schedule=holding(f"tile = [128, 128], swap = {swap}"))
