"""`prepare` gives weights a faster form, and keeps their values within the contract."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._ops import _prepare
from support import E4M3, E5M2, E8M0, TOKENS, WEIGHTS, gaussian, in_layout

# Every GPU runs this PTX, and its MMA applies no scales.
ADA = "sm_89"


def quantized(values, block, device, dtype=E4M3):
    return testing.quantize(values.to(device), block, dtype, E8M0)


def assert_keeps_the_contract(prepared, w):
    """No value moves by more than 2^-13 of the largest in its old block."""
    old, new = testing.dequantize(w), testing.dequantize(prepared)
    pool = torch.nn.MaxPool2d(w.block, ceil_mode=True)
    assert (pool((new - old).abs()[None]) <= 2**-13 * pool(old.abs()[None])).all()


@pytest.mark.parametrize("layout", ["plain", "packed", "swizzled"])
@pytest.mark.parametrize(
    ("shape", "block", "dtype"),
    [((300, 416), (1, 32), E4M3), ((2, 200, 300), (32, 32), E4M3), ((64, 256), (1, 64), E5M2)],
)
def test_fine_powers_of_two_become_blocks_of_128(device, monkeypatch, shape, block, dtype, layout):
    monkeypatch.setattr(_prepare, "_CHUNK", 1)
    values = torch.randn(shape) * 2.0 ** torch.randint(0, 2, shape[-2:-1])[:, None]
    values[..., :32, :64] = 0
    w = in_layout(quantized(values, block, device, dtype), layout)
    before = testing.dequantize(w)
    prepared = fp8gemm.prepare(w, target=ADA)
    assert (prepared.block, prepared.scale.dtype) == (WEIGHTS, torch.float32)
    assert_keeps_the_contract(prepared, w)
    assert torch.equal(testing.dequantize(w), before)
    x = gaussian((*shape[:-2], 40), shape[-1], TOKENS, device)
    assert testing.relative_error(fp8gemm.matmul(x, prepared), testing.reference(x, w)) < 2e-3


@pytest.mark.parametrize(
    ("place", "factor", "block"),
    [((0, 0), 16, WEIGHTS), ((0, slice(None)), 32, TOKENS), ((0, 0), 32, (1, 32))],
)
def test_scales_are_shared_up_to_a_gap_of_16(device, place, factor, block):
    data = (torch.randn(128, 128) * 40).clamp(-448, 448)
    data[:, ::32] = 256
    scale = torch.ones(128, 4)
    scale[place] = factor
    w = Scaled(data.to(device, E4M3), scale.to(device), (1, 32))
    prepared = fp8gemm.prepare(w, target=ADA)
    assert prepared.block == block
    assert_keeps_the_contract(prepared, w)


@pytest.mark.parametrize(("value", "scale"), [(2**-9, 2), (torch.nan, 2), (1, 3), (1, torch.nan)])
def test_weights_that_would_change_keep_their_scales(value, scale):
    w = Scaled(torch.full((1, 128), value).to(E4M3), torch.tensor([[1.0, 1, 1, scale]]), (1, 32))
    prepared = fp8gemm.prepare(w)
    assert prepared.block == w.block
    assert prepared.data.data_ptr() == w.data.data_ptr()
    torch.testing.assert_close(prepared.scale, w.scale, rtol=0, atol=0, equal_nan=True)


def test_a_chip_whose_mma_applies_scales_keeps_them():
    w = quantized(torch.randn(64, 256), (1, 32), "cpu")
    prepared = fp8gemm.prepare(w, target="sm_100a")
    assert (prepared.block, prepared.scale_layout) == ((1, 32), "packed")
    assert torch.equal(testing.dequantize(prepared), testing.dequantize(w))


@pytest.mark.parametrize("dtype", [E4M3, torch.bfloat16])
def test_weights_stored_by_columns_get_aligned_rows(device, dtype):
    w = torch.randn(100, 72).to(device, dtype).T
    prepared = fp8gemm.prepare(w)
    assert prepared.stride(1) == 1
    assert prepared.stride(0) * dtype.itemsize % 16 == 0
    assert torch.equal(prepared.float(), w.float())
    assert fp8gemm.prepare(prepared).data_ptr() == prepared.data_ptr()


def test_a_layer_of_experts_takes_prepared_weights(device):
    weights = [
        quantized(torch.randn(s) / 16, (32, 32), device) for s in ((3, 384, 256), (3, 256, 192))
    ]
    x = torch.randn(9, 256, dtype=torch.bfloat16, device=device)
    shares, ids = torch.rand(9, 3, device=device).topk(2)
    y = fp8gemm.moe(x, *map(fp8gemm.prepare, weights), ids, shares, quantize_activations=False)
    assert testing.relative_error(y, testing.moe_reference(x, *weights, ids, shares)) < 4e-3


@pytest.mark.parametrize(
    ("w", "message"),
    [
        ([1], "not list"),
        (torch.ones(4), "two dimensions"),
        (torch.ones(1, 1, 1, 1), "two or three"),
    ],
)
def test_a_bad_argument_is_named(w, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fp8gemm.prepare(w)
