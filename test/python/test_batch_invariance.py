"""With `batch_invariant`, a row's bits do not depend on the rows around it."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled
from support import PER_ROW, TOKENS, WEIGHTS, bits, gaussian

SIZES = [1, 31, 32, 33, 128, 4096]
RECIPES = {
    "blockwise": (TOKENS, WEIGHTS, {}),
    "rowwise": (PER_ROW, PER_ROW, {}),
    "fast": (PER_ROW, PER_ROW, {"fast_accumulation": True, "epilogue": "gelu"}),
    "softmax": (PER_ROW, PER_ROW, {"epilogue": [lambda x: x / 64, "softmax"]}),
}


def last_row(a, b, m, **options):
    tail = Scaled(a.data[-m:], a.scale[-m:], a.block)
    return bits(fp8gemm.matmul(tail, b, out_dtype=torch.float32, **options)[-1])


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_row_has_the_same_bits_at_any_m(device, recipe):
    a_block, b_block, options = RECIPES[recipe]
    a, b = gaussian(SIZES[-1], 1024, a_block, device), gaussian(200, 1024, b_block, device)
    alone, *others = (last_row(a, b, m, batch_invariant=True, **options) for m in SIZES)
    assert all(torch.equal(alone, other) for other in others)


@pytest.mark.hopper
def test_without_it_the_bits_differ(device):
    a, b = gaussian(SIZES[-1], 1024, TOKENS, device), gaussian(200, 1024, WEIGHTS, device)
    assert not torch.equal(last_row(a, b, 1), last_row(a, b, SIZES[-1]))


@pytest.mark.hopper
def test_a_k_split_is_refused():
    a = gaussian(8, 512, TOKENS, "cpu")
    with pytest.raises(ValueError, match="a batch-invariant matmul cannot split K"):
        fp8gemm.matmul(
            a, a, batch_invariant=True, schedule="#fp8gemm.schedule<tile = [64, 8], split_k = 2>"
        )
