"""`fp8gemm.pack_scales`, and operands whose scales are packed or swizzled."""

import itertools
import math

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from quantized import scale_values
from support import (
    E4M3,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    integers,
    restrided,
    scale_shape,
)

FORMS = {
    "f32": {"scale_format": "f32"},
    "ue8m0": {"scale_format": "ue8m0"},
    "packed": {"scale_layout": "packed"},
    "swizzled": {"scale_layout": "swizzled"},
}


def with_scale(scale, block=TOKENS):
    *stack, rows, columns = scale.shape
    shape = (*stack, rows * block[0], columns * block[1])
    return Scaled(torch.zeros(shape, device=scale.device).to(E4M3), scale, block)


def powers_of_two(shape, block, device):
    exponents = torch.randint(-126, 128, (*shape[:-2], *scale_shape(*shape[-2:], block)))
    data = torch.ones(shape, device=device).to(E4M3)
    return Scaled(data, torch.exp2(exponents.double()).float().to(device), block)


def test_the_first_block_is_the_lowest_byte(device):
    x = with_scale(torch.tensor([[1.0, 2, 4, 8, 16]], device=device))
    words = fp8gemm.pack_scales(x, scale_layout="packed").scale
    assert [word % 2**32 for word in words[0].tolist()] == [0x8281807F, 0x83]


def test_packed_weights_repeat_for_each_row_by_columns(device):
    x = powers_of_two((163, 1024), WEIGHTS, device)
    words = fp8gemm.pack_scales(x, scale_layout="packed").scale
    assert (words.shape, words.stride()) == ((163, 2), (1, 164))
    exponents = (x.scale.view(torch.int32) >> 23).to(torch.uint8)
    assert torch.equal(words, exponents.view(torch.int32).repeat_interleave(128, 0)[:163])


def test_the_swizzle(device):
    x = powers_of_two((163, 160), (1, 32), device)
    actual = fp8gemm.pack_scales(x, scale_layout="swizzled").scale
    assert actual.shape == (256, 8)
    expected = [0] * actual.numel()
    exponents = (x.scale.view(torch.int32) >> 23).tolist()
    for row, column in itertools.product(range(163), range(5)):
        tile = row // 128 * 2 + column // 4
        offset = 16 * (row % 32) + 4 * (row % 128 // 32) + column % 4
        expected[512 * tile + offset] = exponents[row][column]
    assert actual.view(torch.uint8).flatten().tolist() == expected


@pytest.mark.parametrize(("source", "result"), list(itertools.product(FORMS, FORMS)))
def test_from_every_form_to_every_form(device, source, result):
    x = powers_of_two((2, 163, 330), (64, 32), device)
    converted = fp8gemm.pack_scales(fp8gemm.pack_scales(x, **FORMS[source]), **FORMS[result])
    assert converted.data is x.data
    assert torch.equal(scale_values(converted), x.scale.cpu())


@pytest.mark.parametrize("form", ["f32", "swizzled"])
@pytest.mark.parametrize(
    ("coarse", "fine"),
    [(WEIGHTS, (1, 32)), (PER_TENSOR, (64, 128)), (PER_ROW, PER_ROW), (PER_TENSOR, PER_TENSOR)],
    ids=str,
)
def test_a_finer_block_keeps_the_values(device, coarse, fine, form):
    x = powers_of_two((163, 330), coarse, device)
    result = fp8gemm.pack_scales(x, block=fine, **FORMS[form])
    assert result.block == fine
    assert torch.equal(testing.dequantize(result), testing.dequantize(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_any_scale_goes_to_f32_by_padded_columns(device, dtype):
    scale = restrided(torch.randn(83, 5).to(dtype).to(device), (14, 2), offset=1)
    result = fp8gemm.pack_scales(with_scale(scale)).scale
    assert result.stride() == (1, 84)
    assert torch.equal(result, scale.float())


def test_out_may_have_any_pitch(device):
    x = powers_of_two((256, 640), WEIGHTS, device)
    padded = torch.full((2, 8), 7.0, device=device)
    fp8gemm.pack_scales(x, out=padded[:, :5])
    assert torch.equal(padded, torch.nn.functional.pad(x.scale, (0, 3), value=7))


@pytest.mark.parametrize("shape", [(0, 256), (5, 0), (0, 5, 256)], ids=str)
def test_no_elements(device, shape):
    packed = fp8gemm.pack_scales(powers_of_two(shape, TOKENS, device), scale_layout="packed")
    assert fp8gemm.pack_scales(packed).scale.shape == (*shape[:-1], math.ceil(shape[-1] / 128))


def test_the_ends_of_e8m0(device):
    scale = torch.tensor([[2.0**-127, 2.0**-126, 2.0**127, math.nan]], device=device)
    narrow = fp8gemm.pack_scales(with_scale(scale), scale_format="ue8m0")
    assert narrow.scale.view(torch.uint8).tolist() == [[0, 1, 254, 255]]
    wide = fp8gemm.pack_scales(narrow).scale
    torch.testing.assert_close(wide, scale, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("value", [0.006975, 0.0, -2.0, math.inf, 2.0**-128, 1 + 2.0**-23])
def test_a_scale_that_is_no_power_of_two(device, value):
    x = with_scale(torch.tensor([[1, 2, value, 8]], device=device))
    with pytest.raises(ValueError, match=r"scale\[0, 2\] is .* cannot hold"):
        fp8gemm.pack_scales(x, scale_layout="packed")
    unchecked = fp8gemm.pack_scales(x, scale_layout="packed", check=False)
    assert int(unchecked.scale) % 2**32 == 0x82FF807F


@pytest.mark.parametrize("layout", ["packed", "swizzled"])
def test_matmul_takes_either_layout(device, layout):
    a, b = integers(19, 384, TOKENS, device), integers(130, 384, WEIGHTS, device)
    packed_a, packed_b = (fp8gemm.pack_scales(x, scale_layout=layout) for x in (a, b))
    assert_equal(fp8gemm.matmul(packed_a, packed_b), testing.reference(a, b))
    assert_equal(fp8gemm.matmul(a, packed_b), testing.reference(a, b))


def test_a_grouped_matmul_takes_packed_scales(device):
    a, groups = integers(19, 256, TOKENS, device), Groups.counts([3, 16])
    flat = integers(256, 256, WEIGHTS, device)
    b = Scaled(flat.data.view(2, 128, 256), flat.scale.view(2, 1, 2))
    packed = fp8gemm.pack_scales(b, scale_layout="packed")
    assert_equal(fp8gemm.matmul(a, packed, groups=groups), testing.reference(a, b, groups))


def test_swizzled_scales_may_be_flat_bytes(device):
    x = powers_of_two((163, 160), (1, 32), device)
    flat = fp8gemm.pack_scales(x, scale_layout="swizzled").scale.view(torch.uint8).flatten()
    result = fp8gemm.pack_scales(Scaled(x.data, flat, x.block, scale_layout="swizzled"))
    assert torch.equal(bits(result.scale), bits(x.scale))


X = powers_of_two((5, 640), TOKENS, "cpu")


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (X.scale, {}, TypeError, "x must be a Scaled"),
        (X, {"block": WEIGHTS}, ValueError, r"block \(128, 128\) to divide"),
        (X, {"block": PER_ROW}, ValueError, r"block \(1, None\) to divide"),
        (X, {"check": None}, TypeError, "check must be a bool"),
        (X, {"out": torch.empty(5, 4)}, ValueError, r"shape \[5, 5\], not \[5, 4\]"),
        (X, {"out": torch.empty(5, 5, dtype=E8M0)}, TypeError, "the dtype of out"),
        (X, {"out": X.scale}, ValueError, "shares memory"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=message):
        fp8gemm.pack_scales(x, **options)


@pytest.mark.parametrize(
    ("scale", "layout", "error", "message"),
    [
        (X.scale, "tiled", ValueError, "scale_layout must be"),
        (X.scale, "packed", TypeError, "scale must hold i32"),
        (torch.empty(5, 2, dtype=torch.int32), "plain", TypeError, "scale must hold f32"),
        (torch.empty(5, 5, dtype=torch.int32), "packed", ValueError, r"shape \[5, 2\]"),
        (torch.empty(5, 5, dtype=E8M0), "swizzled", ValueError, "1024 contiguous"),
        (torch.empty(8, 128, dtype=E8M0).T, "swizzled", ValueError, "1024 contiguous"),
    ],
)
def test_a_scale_that_does_not_fit_its_layout(scale, layout, error, message):
    with pytest.raises(error, match=message):
        Scaled(X.data, scale, TOKENS, scale_layout=layout)
