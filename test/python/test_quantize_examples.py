"""The quantizers' examples do what they say."""

from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._ops import _launch
from quantized import assert_quantized, padded_groups, values_of, varied
from support import E4M3, E8M0, TOKENS, WEIGHTS, integers

ROOT = Path(__file__).parents[2]


class Example(NamedTuple):
    name: str

    def to_mlir(self):
        return (ROOT / "examples" / f"{self.name}.mlir").read_text()

    def __call__(self, *tensors):
        _launch.launch(self, tensors, target=None)


def destination(shape, scale_shape, device, scale_dtype=torch.float32):
    data = torch.empty(shape, dtype=E4M3, device=device)
    return data, torch.empty(scale_shape, dtype=scale_dtype, device=device)


def test_quantize(device):
    x = varied(9, 7168, device=device)
    outputs = destination((9, 7168), (9, 56), device)
    Example("quantize")(x, *outputs)
    assert_quantized(Scaled(*outputs, TOKENS), values_of(x), TOKENS)


@pytest.mark.parametrize(
    ("shape", "scale_shape", "message"),
    [
        ((8, 7168), (8, 56), "the data must have as many rows as the source has rows"),
        ((9, 7168), (8, 56), "the resulting scale must have 1 row for each 1 of the data's"),
    ],
)
def test_sizes_are_checked_in_each_call(shape, scale_shape, message):
    with pytest.raises(ValueError, match=message):
        Example("quantize")(varied(9, 7168, device="cpu"), *destination(shape, scale_shape, "cpu"))


def quantize_groups(x, counts, k):
    device = x.data.device
    outputs = destination((2048, k), (2048, -(-k // 128)), device)
    padded = torch.empty(8, dtype=torch.int32, device=device)
    counts = torch.tensor(counts, device=device)
    Example("quantize_groups")(x.data, x.scale, counts, *outputs, padded)
    return Scaled(*outputs, TOKENS), padded.tolist()


def test_quantize_groups(device):
    x, counts = fp8gemm.quantize(varied(9, 2048, device=device)), [1, 0, 3, 0, 0, 4, 0, 0]
    spans = testing.group_spans(fp8gemm.Groups.counts(counts), 9)
    values, expected_counts = padded_groups(values_of(x), spans)
    result, padded = quantize_groups(x, counts, 1024)
    assert_quantized(result, values, TOKENS)
    assert padded == expected_counts


@pytest.mark.parametrize(("k", "message"), [(896, "at least floor"), (1040, "multiple of 128")])
def test_groups_need_room(k, message):
    with pytest.raises(ValueError, match=message):
        quantize_groups(fp8gemm.quantize(varied(9, 2048, device="cpu")), [1] * 8, k)


def test_quantize_stack(device):
    weights = [varied(1024, 256, device=device) for _ in range(4)]
    outputs = destination((4, 256, 1024), (4, 256, 2), device, torch.int32)
    Example("quantize_stack")(*weights, *outputs)
    result = Scaled(*outputs, WEIGHTS, "packed")
    assert_quantized(result, values_of(weights).mT, WEIGHTS, scale_format="ue8m0")


def test_pack_scales(device):
    w = integers(576, 7168, WEIGHTS, device)
    swizzled = torch.empty(5, 28672, dtype=E8M0, device=device)
    Example("pack_scales")(w.data, w.scale, swizzled)
    result = Scaled(w.data, swizzled, (1, 32), "swizzled")
    assert torch.equal(testing.dequantize(result), testing.dequantize(w))
