"""The gradients of `nn.Experts`, against float64 autograd."""

import pytest
import torch
from torch.nn import functional

from fp8gemm import nn, testing

EXPERTS, HIDDEN, WIDTH, TOP = 4, 256, 128, 2
# Rounding to e4m3 errs by 2.7%, and a gradient has up to eight such operands behind it.
BOUND = 0.027 * 8**0.5


def make_inputs(device, tokens, dtype=torch.float32):
    x = torch.randn(tokens, HIDDEN, device=device, dtype=dtype, requires_grad=True)
    # Expert 1 is empty, and the last two ids name no expert.
    ids = torch.tensor([0, 2, 3, -1, EXPERTS])[torch.randint(5, (tokens, TOP))].to(device)
    return x, ids, torch.rand(tokens, TOP, device=device, requires_grad=True)


def reference(layer, x, ids, weights):
    def project(part, rows, expert):
        bias = None if part.bias is None else part.bias[expert].double()
        return functional.linear(rows, part.weight[expert].double(), bias)

    y = 0
    for expert in range(EXPERTS):
        gate, up = project(layer.gate_up_proj, x.double(), expert).chunk(2, 1)
        share = (weights * (ids == expert)).sum(1, keepdim=True)
        y = y + share * project(layer.down_proj, functional.silu(gate) * up, expert)
    return y


def both_passes(y, dy, layer, x, weights):
    return y, *torch.autograd.grad(y, [x, weights, *layer.parameters()], dy.to(y.dtype))


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("bias", [False, True], ids=["plain", "bias"])
def test_every_gradient(device, bias, compiled):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, bias, device)
    call = torch.compile(layer, fullgraph=True, backend="aot_eager") if compiled else layer
    x, ids, weights = make_inputs(device, 70)
    dy = torch.randn_like(x)
    actual, again = (both_passes(call(x, ids, weights), dy, layer, x, weights) for _ in range(2))
    expected = both_passes(reference(layer, x, ids, weights), dy, layer, x, weights)
    assert len(actual) == 5 + 2 * bias
    for ours, repeated, theirs in zip(actual, again, expected, strict=True):
        assert testing.relative_error(ours.detach(), theirs.detach().double()) < BOUND
        assert torch.equal(ours, repeated)
        assert not ours[theirs == 0].any()


def test_no_tokens_give_gradients_of_zero(device):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, device)
    x, ids, weights = make_inputs(device, 0)
    y, *gradients = both_passes(layer(x, ids, weights), torch.empty_like(x), layer, x, weights)
    assert y.shape == x.shape
    assert not any(each.any() for each in gradients)


def test_it_saves_less_than_bf16_must(device):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, False, device, torch.bfloat16)
    x, ids, weights = make_inputs(device, 512, torch.bfloat16)
    saved = {}

    def note(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        y = layer(x, ids, weights)
    for parameter in layer.parameters():
        del saved[parameter.data_ptr()]
    # Each row's input and result, its gate and up, and their product.
    assert y.requires_grad
    assert sum(saved.values()) <= ids.numel() * 2 * (2 * HIDDEN + 3 * WIDTH)
