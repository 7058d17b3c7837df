"""`quantize` to MXFP4, NVFP4 and INT4."""

import pytest
import torch

import fp8gemm
from four_bit import BF16, F16, F32, FORMATS, quantized
from fp8gemm import testing
from support import bits

FORMS = ["mxfp4", "nvfp4", "int4-32", "int4-128"]


def quantize(x, form, **options):
    element, span, _ = FORMATS[form]
    return fp8gemm.quantize(x, (1, span), element=element, **options)


def assert_same(result, expected):
    assert torch.equal(bits(result.scale), bits(expected.scale))
    assert torch.equal(testing.dequantize(result), testing.dequantize(expected))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("shape", "dtype"), [((37, 384), BF16), ((2, 5, 128), F32)], ids=str)
def test_it_gives_what_the_formula_does(device, form, shape, dtype):
    x = (torch.randn(shape) * 2.0 ** torch.randint(-6, 6, (*shape[:-1], 1))).to(device, dtype)
    result = quantize(x, form)
    assert_same(result, quantized(x.float(), form))
    # The widest step is from 4 to 6.
    errors, blocks = (
        each.unflatten(-1, (-1, FORMATS[form][1])) for each in (testing.dequantize(result) - x, x)
    )
    assert (errors.abs() <= blocks.abs().amax(-1, keepdim=True) / 4).all()


def test_f16_keeps_its_type_in_the_scales_of_int4(device):
    x = torch.randn(9, 128).to(device, F16)
    assert_same(quantize(x, "int4-64"), quantized(x.float(), "int4-64"))


@pytest.mark.parametrize("form", ["mxfp4", "nvfp4"])
def test_transposed_stacked_and_requantized(device, form):
    x = torch.randn(2, 160, 40).to(device, BF16)
    assert_same(quantize(list(x), form, transpose=True), quantized(x.mT.float(), form))
    fp8 = fp8gemm.quantize(x[0].T, (128, 128))
    assert_same(quantize(fp8, form), quantized(testing.dequantize(fp8).float(), form))


def test_ties_go_to_the_even_code(device):
    x = torch.zeros(2, 32, device=device)
    x[0, :8] = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6])
    x[1, :8] = -torch.nextafter(x[0, :8], torch.tensor(6.0, device=device))
    assert testing.dequantize(quantize(x, "mxfp4"))[:, :8].tolist() == [
        [0, 1, 1, 2, 2, 4, 4, 6],
        [-0.5, -1, -1.5, -2, -3, -4, -6, -6],
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_block_or_an_expert_of_zeros_has_finite_scales(device, form):
    x = torch.randn(2, 4, 256).to(device)
    x[0, 1, :128] = x[1] = 0
    result = quantize(x, form)
    values = testing.dequantize(result)
    assert values.isfinite().all()
    assert not values[x == 0].any()


@pytest.mark.parametrize("form", ["mxfp4", "int4-32"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_what_is_not_finite_spoils_only_its_block(device, form, value):
    x = torch.randn(2, 64).to(device)
    x[1, 40] = value
    is_nan = testing.dequantize(quantize(x, form)).isnan()
    assert is_nan[1, 32:].all()
    assert is_nan.sum() == 32


def test_no_rows_still_have_a_global_scale(device):
    result = quantize(torch.zeros(0, 32, device=device), "nvfp4")
    assert (result.data.shape, float(result.global_scale)) == ((0, 16), 2.0**-126)


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (63, {"block": (1, 32)}, "K must be a multiple of the block's 32"),
        (48, {"block": (1, 32)}, "32"),
        (128, {}, r"blocks of \[1, 32\] \(MXFP4\)"),
        (64, {"block": (1, 32), "dtype": torch.int8}, "neither a dtype nor a scale_format"),
        (64, {"block": (1, 32), "scale_layout": "packed"}, "needs plain scales"),
    ],
)
def test_bad_input(k, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fp8gemm.quantize(torch.zeros(4, k), element="e2m1", **options)
