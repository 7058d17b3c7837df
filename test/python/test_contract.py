"""The numerical contract, on Gaussian data against float64."""

import itertools

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_equal,
    assert_exact,
    bits,
    exact_pair,
    gaussian,
    guarded_matmul,
    integers,
    ones,
)

# Nothing divides a tile or a scale block, and there are thousands of outputs.
M, N, K = 150, 200, 688
RESULT_DTYPES = [torch.bfloat16, torch.float16, torch.float32]
BLOCKS = [None, *itertools.product([1, 32, 64, 128, None], [32, 64, 128, None])]
COMMON_RECIPES = [(TOKENS, WEIGHTS), (TOKENS, TOKENS), (PER_ROW, PER_ROW), (PER_TENSOR, PER_TENSOR)]
# Each block appears on either side, and each time beside another one.
MIXED_RECIPES = [(block, BLOCKS[(5 * i + 3) % len(BLOCKS)]) for i, block in enumerate(BLOCKS)]


def assert_within_contract(a, b, dtype, initial=None, fast_accumulation=False):
    result = guarded_matmul(a, b, dtype, initial=initial, fast_accumulation=fast_accumulation)
    expected = testing.reference(a, b) + (0 if initial is None else initial)
    assert testing.relative_error(result, expected) <= testing.tolerance(dtype, fast_accumulation)


@pytest.mark.parametrize("accumulate", [False, True], ids=["store", "accumulate"])
@pytest.mark.parametrize("dtype", RESULT_DTYPES, ids=str)
@pytest.mark.parametrize("m", [24, M])
def test_result_types(device, m, dtype, accumulate):
    initial = (torch.randn(m, N) * K**0.5).to(device, dtype) if accumulate else None
    a, b = gaussian(m, K, TOKENS, device), gaussian(N, K, WEIGHTS, device)
    assert_within_contract(a, b, dtype, initial)


@pytest.mark.parametrize("dtypes", list(itertools.product([E4M3, E5M2], repeat=2)), ids=str)
@pytest.mark.parametrize("m", [24, M])
def test_operand_types(device, m, dtypes):
    a, b = gaussian(m, K, TOKENS, device, dtypes[0]), gaussian(N, K, WEIGHTS, device, dtypes[1])
    assert_within_contract(a, b, torch.float32)


@pytest.mark.parametrize("blocks", COMMON_RECIPES, ids=str)
@pytest.mark.parametrize(
    "scale_dtypes",
    [(torch.bfloat16, E8M0), (E8M0, torch.float32), (torch.uint8, torch.bfloat16)],
    ids=str,
)
def test_scale_types(device, scale_dtypes, blocks):
    a = gaussian(M, K, blocks[0], device, scale_dtype=scale_dtypes[0])
    b = gaussian(N, K, blocks[1], device, scale_dtype=scale_dtypes[1])
    assert_within_contract(a, b, torch.float32)


@pytest.mark.parametrize("blocks", [*COMMON_RECIPES, (None, None), *MIXED_RECIPES], ids=str)
@pytest.mark.parametrize("m", [24, M])
def test_scale_recipes(device, m, blocks):
    a, b = gaussian(m, K, blocks[0], device), gaussian(N, K, blocks[1], device)
    assert_within_contract(a, b, torch.float32)


@pytest.mark.parametrize("blocks", [*COMMON_RECIPES, (None, PER_ROW)], ids=str)
@pytest.mark.parametrize("m", [24, M])
def test_fast_accumulation(device, m, blocks):
    a, b = gaussian(m, K, blocks[0], device), gaussian(N, K, blocks[1], device)
    assert_within_contract(a, b, torch.bfloat16, fast_accumulation=True)


@pytest.mark.parametrize(
    ("blocks", "dtype", "fast_accumulation"),
    [
        ((TOKENS, WEIGHTS), torch.float32, False),
        ((PER_ROW, PER_ROW), torch.float32, False),
        ((PER_ROW, PER_ROW), torch.bfloat16, True),
    ],
    ids=["blockwise", "rowwise", "rowwise-fast"],
)
def test_longest_k(device, blocks, dtype, fast_accumulation):
    a, b = gaussian(64, 16384, blocks[0], device), gaussian(128, 16384, blocks[1], device)
    assert_within_contract(a, b, dtype, fast_accumulation=fast_accumulation)


@pytest.mark.gpu
@pytest.mark.parametrize("m", [1, 32, 128, 512, 4096])
@pytest.mark.parametrize(("n", "k"), [(576, 7168), (7168, 2048)])
def test_real_layers(m, n, k):
    a, b = gaussian(m, k, TOKENS, "cuda"), gaussian(n, k, WEIGHTS, "cuda")
    assert_within_contract(a, b, torch.float32 if m * n < 2000 else torch.bfloat16)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("m", [24, M])
def test_an_accumulated_result_is_rounded_once(device, m, dtype):
    initial = torch.randint(-99, 100, (m, N)).to(device)
    assert_exact(*exact_pair(m, N, K, device), dtype, initial=initial)


def test_scales_are_not_rounded(device):
    a, b = ones(M, 128, TOKENS, device), ones(N, 128, WEIGHTS, device)
    a.scale.uniform_(1, 2)
    assert_equal(guarded_matmul(a, b, torch.float32), 128 * a.scale.double().expand(M, N))


@pytest.mark.parametrize(("byte", "value"), [(0, 2.0**-127), (254, 2.0**127), (255, torch.nan)])
def test_extreme_e8m0_scales(device, byte, value):
    a = ones(M, 128, TOKENS, device, scale_dtype=torch.uint8)
    b = ones(N, 128, WEIGHTS, device)
    a.scale.fill_(byte)
    counterweight = 2.0**100 if byte == 0 else 2.0**-100
    b.scale.fill_(counterweight)
    expected = torch.full((M, N), 128 * value * counterweight, device=device)
    result = guarded_matmul(a, b, torch.float32)
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("m", [24, M])
def test_nan_stays_in_its_row(device, m):
    a, b = exact_pair(m, N, K, device)
    bits(a.data)[3, 200] = -1
    a.scale[m - 1, 0] = torch.nan
    expected = testing.reference(a, b).bfloat16()
    assert expected.isnan().any(dim=1).nonzero().flatten().tolist() == [3, m - 1]
    torch.testing.assert_close(guarded_matmul(a, b), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("m", [24, M])
def test_every_run_gives_the_same_bits(device, m):
    a, b = gaussian(m, K, TOKENS, device), gaussian(N, K, WEIGHTS, device)
    first = guarded_matmul(a, b, torch.float32)
    for seed in range(1, 50 if device.type == "cuda" else 4):
        with fp8gemm.simulator(seed=seed):
            assert torch.equal(bits(guarded_matmul(a, b, torch.float32)), bits(first))


@pytest.mark.parametrize("shape", [(), (1,), (1, 1), (1, 1, 1)], ids=str)
def test_per_tensor_scales_and_vectors_of_row_scales(device, shape):
    a, b = integers(M, K, PER_ROW, device), integers(N, K, PER_TENSOR, device)
    every_other = a.scale.repeat(1, 2)[:, 0]
    result = guarded_matmul(
        Scaled(a.data, every_other, PER_ROW), Scaled(b.data, b.scale.reshape(shape), PER_TENSOR)
    )
    assert_equal(result, testing.reference(a, b))
