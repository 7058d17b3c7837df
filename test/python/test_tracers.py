"""PyTorch's tracers record the calls, or are refused. None records only the allocations."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import fp8gemm
from fp8gemm import Scaled, deep_gemm
from support import TOKENS, bits, exact_pair

M, N, K = 8, 64, 256


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture(
    params=[
        "matmul",
        "out",
        "quantize",
        "pack_scales",
        "compress",
        "deep_gemm",
        "Linear",
        "frozen",
        "Grouped",
    ]
)
def module(request):
    """Takes an [M, K] of float32, and has been called, so that there is a plan."""
    (a, b), counts = exact_pair(M, N, K, "cpu"), torch.tensor([3, 5])
    grouped = fp8gemm.nn.GroupedLinear(2, K, N).requires_grad_(False)
    frozen = fp8gemm.nn.Linear(K, N)
    frozen.quantize_weight()

    def gemm(x):
        d = x.new_empty(M, N)
        deep_gemm.fp8_gemm_nt((a.data, x[:, :2]), (b.data, b.scale), d)
        return d

    made = Call(
        {
            "matmul": lambda x: fp8gemm.matmul(a, b, bias=x[0, :N]),
            "out": lambda x: fp8gemm.matmul(a, b, out=x[:, :N].clone(), accumulate=True),
            "quantize": lambda x: fp8gemm.quantize(x).data,
            "pack_scales": lambda x: fp8gemm.pack_scales(Scaled(a.data, x[:, :2], TOKENS)).scale,
            "compress": lambda x: fp8gemm.compress(x.to(torch.int8), prune=True).data,
            "deep_gemm": gemm,
            "Linear": fp8gemm.nn.Linear(K, N),
            "frozen": frozen,
            "Grouped": lambda x: grouped(x, counts),
        }[request.param]
    )
    made.grouped = grouped
    with torch.no_grad():
        made(torch.randn(M, K))
        yield made


TRACERS = {
    "make_fx": lambda module, x: make_fx(module)(x),
    "make_fx before dispatch": lambda module, x: make_fx(module, pre_dispatch=True)(x),
    "export": lambda module, x: torch.export.export(module, (x,), strict=False).module(),
    "strict export": lambda module, x: torch.export.export(module, (x,), strict=True).module(),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_computes_with_new_inputs(module, tracer):
    traced, x = TRACERS[tracer](module, torch.randn(M, K)), 9 * torch.randn(M, K)
    assert torch.equal(bits(traced(x)), bits(module(x)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_refused(module):
    with pytest.raises(RuntimeError, match=r"torch\.jit\.trace cannot record"):
        torch.jit.trace(module, torch.randn(M, K))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_onnx_exporter_that_uses_torchscript_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match=r"torch\.jit\.trace cannot record"):
        torch.onnx.export(fp8gemm.nn.Linear(K, N), torch.randn(M, K), tmp_path / "m", dynamo=False)
