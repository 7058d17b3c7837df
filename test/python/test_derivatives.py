"""The derivative of each function that an activation may use, against float64 autograd."""

import pytest
import torch
from torch.nn import functional

from fp8gemm._ops._both_ways import Options, Source, quantize_both_ways
from fp8gemm._ops._derivatives import trace_both_passes
from support import E4M3, TOKENS

WIDTH = 128


def gpt_oss(gate, up):
    gate, up = gate.clamp(max=1.5), up.clamp(-1.5, 1.5)
    return (up + 1) * gate * torch.sigmoid(gate * 1.702)


# Each sums several functions, since every region takes a compilation.
SATURATING = {
    "swiglu": lambda g, u: functional.silu(g) * u,
    "geglu": lambda g, u: functional.gelu(g) * u,
    "gelu_tanh": lambda g, u: functional.gelu(g, approximate="tanh") * u,
    "gpt_oss": gpt_oss,
    "branches": lambda g, u: functional.softplus(g) + functional.elu(u) + g.relu() ** 2,
}
ACTIVATIONS = SATURATING | {
    "only_gate": lambda g, u: g,
    "logarithms": lambda g, u: (g * g + 1).log() + (u.abs() + 1).log2() + (g * u).abs().log1p(),
    "powers": lambda g, u: (g * g + 1).sqrt() - (u * u + 1).rsqrt() + 2**g + (u.abs() + 1) ** 1.5,
    "quotients": lambda g, u: g / (u * u + 1) + (-u).exp() + torch.add(g, u, alpha=3),
    "angles": lambda g, u: g.sin() * u.cos() + g.atan() + u.tanh() + (g * u).erfc(),
    "steps": lambda g, u: g.floor() * u + (g > u) * u.round() + g.copysign(u) + g.minimum(u),
    "rounded": lambda g, u: g.bfloat16().float() * u,
}


def compare(device, activation, gate_up, rtol):
    share, dy = torch.rand(1, 1), torch.randn(1, WIDTH)
    inputs = share.to(device), dy.to(device)
    source = Source(gate_up.to(device), inputs, None, trace_both_passes(activation).backward, True)
    # The column sums of a single row are its values before they are quantized.
    results = quantize_both_ways(source, Options(TOKENS, E4M3, "f32", False, sums_columns=True))
    wide = gate_up.double().requires_grad_(), share.double().requires_grad_()
    expected = torch.autograd.grad(activation(*wide[0].chunk(2, 1)) * wide[1], wide, dy.double())
    for actual, each in zip(results[3:], expected, strict=True):
        torch.testing.assert_close(actual.cpu().double(), each, rtol=rtol, atol=1e-4)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_usual_values(device, name):
    # PyTorch also rounds the gradient of a value that was rounded.
    compare(
        device, ACTIVATIONS[name], torch.randn(1, 2 * WIDTH), 4e-3 if name == "rounded" else 1e-4
    )


@pytest.mark.parametrize("name", SATURATING)
def test_an_exponential_that_overflows_gives_no_nan(device, name):
    gate_up = torch.cat([torch.linspace(-300, 300, WIDTH), torch.randn(WIDTH)])[None]
    compare(device, SATURATING[name], gate_up, 1e-4)
