"""Models as torch-mlir exports them today compile to few kernels, and are right."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from fp8gemm import testing
from functions import Program

BF16, E4M3, E5M2, F32 = torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.float32


class Linear(nn.Module):
    def __init__(self, k, n):
        super().__init__()
        self.register_buffer("weight", torch.randn(n, k).to(E4M3))
        self.register_buffer("scale", torch.rand(n, dtype=BF16) / 16)
        self.register_buffer("bias", torch.randn(n, dtype=BF16))

    def forward(self, x):
        return functional.linear(x, self.weight.to(BF16)) * self.scale + self.bias


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


def by_rows(x, w, w_scale):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
    data = (x.float() / scale).clamp(-448, 448).to(E4M3)
    return (data.float() @ w.float().T * scale * w_scale).to(BF16)


def in_blocks(x, w, scale):
    return functional.linear(
        x, (w.float() * scale.repeat_interleave(128, 0).repeat_interleave(128, 1)).to(BF16)
    )


def swiglu(x, w):
    gate, up = functional.linear(x, w.to(BF16)).chunk(2, dim=-1)
    return functional.silu(gate) * up


def saturated(x, w):
    return (x.float() @ w.float().T * 4000.1).clamp(-57344, 57344).to(E5M2)


def attention(q, k):
    return torch.softmax(q.float() @ k.float().mT / 8, dim=-1)


X, W = (BF16, 8, 256), (E4M3, 256, 256)
CASES = [
    (by_rows, [X, W, (F32, 256)], "quantize matmul"),
    (in_blocks, [X, W, (F32, 2, 2)], "matmul"),
    (swiglu, [X, W], "matmul"),
    (saturated, [X, W], "matmul"),
    (attention, [(E4M3, 2, 3, 16, 64), (E4M3, 2, 3, 32, 64)], "matmul"),
]


def check(model, tensors, kernels, dynamic_shapes=None):
    from torch_mlir import fx  # The machines that run only the GPU's tests need not have it.

    module = fx.export_and_import(
        model, *tensors, dynamic_shapes=dynamic_shapes, output_type="linalg-on-tensors"
    )
    (result,), launched = Program("main", str(module)).run(*tensors, m=len(tensors[0]))
    assert launched == kernels.split()
    assert testing.relative_error(result.double(), model(*tensors).double()) <= 0.01


@pytest.mark.parametrize(("function", "types", "kernels"), CASES)
def test_a_function(function, types, kernels):
    check(Function(function), [torch.randn(shape).to(dtype) for dtype, *shape in types], kernels)


@pytest.mark.parametrize(
    ("rows", "dynamic_shapes"), [((2, 8), None), ((8,), [{0: torch.export.Dim.DYNAMIC}])]
)
def test_a_model_with_its_weights(rows, dynamic_shapes):
    model = nn.Sequential(Linear(256, 128), nn.GELU(), Linear(128, 64))
    check(model, [torch.randn(*rows, 256, dtype=BF16)], "matmul matmul", dynamic_shapes)
