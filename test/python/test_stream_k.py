"""With `stream_k`, one CTA finishes the sums that another began, and no bit changes."""

import pytest
import torch

import fp8gemm
from support import (
    PER_ROW,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    device_groups,
    exact_pair,
    gaussian,
    group_values,
    grouped_pair,
    integers,
)

pytestmark = pytest.mark.hopper

SMS = 6
TILES = {
    "plain": "tile = [64, 32]",
    "two fragments": "tile = [256, 16]",
    "swapped": "tile = [128, 16], swap = true",
    "down": "tile = [64, 32], cluster = [2, 1]",
    "across": "tile = [64, 16], cluster = [1, 2]",
}


def schedule(fields, stream_k="true"):
    return f"#fp8gemm.schedule<{fields}, stream_k = {stream_k}>"


@pytest.fixture(autouse=True)
def _few_sms():
    with fp8gemm.sm_limit(SMS):
        yield


@pytest.mark.parametrize("tile", TILES)
def test_any_number_of_waves(device, tile):
    """From fewer tiles than CTAs, through whole waves, to several waves and a part."""
    b = integers(90, 600, WEIGHTS, device)
    for m in (1, 128, 130, 256, 300, 520, 830):
        assert_exact(integers(m, 600, TOKENS, device), b, schedule=schedule(TILES[tile]))


@pytest.mark.parametrize("k", [0, 16, 128, 256, 1296])
def test_any_depth(device, k):
    assert_exact(*exact_pair(250, 150, k, device), schedule=schedule(TILES["plain"]))


@pytest.mark.parametrize("kind", ["counts", "row_ids", "masked", "batched"])
def test_groups(device, kind):
    a, b = grouped_pair(kind, 4, 700 if kind in ("counts", "row_ids") else 200, 70, 512, device)
    groups = device_groups(kind, group_values(kind, [130, 0, 7, 200], 700), device)
    assert_exact(a, b, groups=groups, schedule=schedule(TILES["plain"]))


@pytest.mark.parametrize(
    "options",
    [
        {"fast_accumulation": True},
        {"constant_weights": True},
        {"epilogue": "swiglu"},
        {"epilogue": [lambda x: x / 64, "softmax"]},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize("blocks", [(TOKENS, WEIGHTS), (PER_ROW, PER_ROW)], ids=["blocks", "rows"])
def test_the_bits_are_those_of_whole_tiles(device, blocks, options):
    a, b = gaussian(310, 896, blocks[0], device), gaussian(256, 896, blocks[1], device)
    options = {"bias": torch.randn(256, device=device), "out_dtype": torch.float32, **options}
    whole, *streamed = (
        bits(fp8gemm.matmul(a, b, schedule=schedule(TILES["plain"], flag), **options))
        for flag in ("false", "true", "true")
    )
    assert all(torch.equal(whole, each) for each in streamed)


def test_integers_are_added_to_the_result_once(device):
    a, b = (integers(rows, 640, None, device, torch.int8) for rows in (250, 150))
    initial = torch.randint(-99, 99, (250, 150), dtype=torch.int32, device=device)
    assert_exact(a, b, torch.int32, initial=initial, schedule=schedule(TILES["plain"]))


def test_a_k_split_is_refused():
    with pytest.raises(ValueError, match="with a K split, no CTA can finish another's tile"):
        fp8gemm.matmul(
            *exact_pair(8, 8, 512, "cpu"), schedule=schedule("tile = [64, 8], split_k = 2")
        )
