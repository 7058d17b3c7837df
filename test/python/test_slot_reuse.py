"""A slot is not refilled while a warp's loads from it are still waiting for their turn.

Only hardware has such queues. Each case keeps them full, in CTAs that have many tiles.
"""

import pytest
import torch

import fp8gemm
from support import PER_ROW, TOKENS, WEIGHTS, bits, gaussian

pytestmark = [pytest.mark.gpu, pytest.mark.hopper]

SIZE = 8192


def assert_same_bits(a, b, fields, **options):
    def multiply(given):
        return bits(fp8gemm.matmul(a, b, schedule=f"#fp8gemm.schedule<{given}>", **options))

    expected = multiply("tile = [64, 128]")
    for _ in range(10):
        assert torch.equal(multiply(fields), expected)


@pytest.mark.parametrize("tile", ["[256, 128]", "[256, 64]", "[128, 128]"])
def test_vectors_beside_a_matrix(tile):
    a, b = (gaussian(SIZE, 128, PER_ROW, "cuda") for _ in range(2))
    residual, factor = torch.randn(SIZE, SIZE, device="cuda"), torch.randn(SIZE, 1, device="cuda")
    assert_same_bits(a, b, f"tile = {tile}", epilogue=lambda x: (x + residual) * factor)


def test_kept_logits():
    a, b = (gaussian(SIZE, 512, PER_ROW, "cuda") for _ in range(2))
    epilogue = [lambda x: x / 16, "softmax"]
    assert_same_bits(a, b, "tile = [256, 128], keep_logits = true", epilogue=epilogue)


@pytest.mark.parametrize("b_block", [WEIGHTS, TOKENS], ids=["blocks", "rows"])
def test_scales_after_stores_from_registers(b_block):
    a, b = gaussian(SIZE, 512, TOKENS, "cuda"), gaussian(SIZE, 512, b_block, "cuda")
    assert_same_bits(a, b, "tile = [128, 64], stages = 2, store_buffers = 0")
