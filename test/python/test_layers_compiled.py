"""Under torch.compile(fullgraph=True), the layers give the bits that they give eagerly."""

import pytest
import torch

from fp8gemm import nn

K, N = 192, 136


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


def both_passes(call, layer, x, *m_splits):
    y = call(x, *m_splits)
    wanted = [x, *(p for p in layer.parameters() if p.requires_grad)]
    # Whole numbers, whose sum for the bias is the same in any order.
    dy = (torch.arange(y.numel(), device=y.device) % 7 - 3).to(y.dtype).view(y.shape)
    return y, torch.autograd.grad(y, wanted, dy, allow_unused=True)


def check(layer, splits=lambda m: (), backend="aot_eager"):
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    for m, stance in ((150, "default"), (301, "fail_on_recompile")):
        x = torch.randn(m, K).to(layer.weight.device, torch.bfloat16).requires_grad_()
        with torch.compiler.set_stance(stance):
            actual = both_passes(compiled, layer, x, *splits(m))
        expected = both_passes(layer, layer, x, *splits(m))
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_linear(device):
    check(nn.Linear(K, N, device=device, dtype=torch.bfloat16), backend="inductor")


def test_grouped_linear(device):
    layer = nn.GroupedLinear(5, K, N, device=device, dtype=torch.bfloat16)
    check(layer, lambda m: [torch.tensor([1, 0, 33, m - 50, 9], device=device)], "inductor")


def test_a_list_of_counts(device):
    layer = nn.GroupedLinear(5, K, N, device=device, dtype=torch.bfloat16)
    check(layer, lambda m: [[1, 0, 33, m - 50, 9]])


def test_a_frozen_weight(device):
    layer = nn.Linear(K, N, device=device, dtype=torch.bfloat16)
    layer.quantize_weight()
    check(layer)
    x = torch.randn(3, 5, K, device=device)
    with torch.no_grad(), torch.autocast(device.type, torch.bfloat16):
        assert torch.equal(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), layer(x))


def test_main_grad(device):
    layer = nn.Linear(K, N, False, device, torch.bfloat16, fuse_wgrad_accumulation=True)
    x = torch.randn(150, K, dtype=torch.bfloat16, device=device, requires_grad=True)
    sums = []
    for call in (layer, torch.compile(layer, fullgraph=True)):
        results = [call(x), call(x)]
        layer.weight.main_grad = torch.ones(N, K, device=device)
        for y in results:
            y.backward(y.detach())
        sums.append(layer.weight.main_grad)
    assert torch.equal(*sums)
    assert (sums[0] != 1).any()
    assert layer.weight.grad is None
