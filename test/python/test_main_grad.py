"""With `fuse_wgrad_accumulation`, the layers follow Megatron-LM's protocol, compiled or not."""

import copy
import functools

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from fp8gemm import nn

K, N = 192, 136


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


@pytest.fixture(params=["eager", "aot_eager"])
def wrap(request):
    if request.param == "eager":
        return lambda layer: layer
    return functools.partial(torch.compile, fullgraph=True, backend=request.param)


def make(device, stack=()):
    """A layer, its arguments, and its weight's gradient for a loss that sums the result."""
    layer = (nn.GroupedLinear if stack else nn.Linear)(*stack, K, N, False, device)
    x = torch.randn(40, K, device=device)
    arguments = (x, torch.tensor([0, 40], device=device)) if stack else (x,)
    (gradient,) = torch.autograd.grad(layer(*arguments).sum(), layer.weight)
    layer.fuse_wgrad_accumulation = True
    return layer, arguments, gradient


def assert_near(actual, expected):
    """The two are the same float32 sums, of which one kernel may split K."""
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("stack", [(), (2,)], ids=["linear", "grouped"])
def test_the_buffer_is_taken_in_the_backward_pass(device, wrap, stack):
    layer, arguments, gradient = make(device, stack)
    call, buffers = wrap(layer), []
    # It is first made, and then replaced.
    for _ in range(2):
        loss = call(*arguments).sum()
        layer.weight.main_grad = torch.ones_like(gradient)
        buffers.append(layer.weight.main_grad)
        loss.backward()
    for buffer in buffers:
        assert_near(buffer, 1 + gradient)
    assert layer.weight.grad is None


def test_a_missing_buffer_is_named(wrap):
    layer, arguments, _ = make("cpu")
    with pytest.raises(ValueError, match=r"needs weight\.main_grad, a tensor of shape \[136, 192"):
        wrap(layer)(*arguments).sum().backward()


def test_megatrons_hook_sees_a_dummy_gradient(device, wrap):
    layer, arguments, gradient = make(device)
    weight, seen = layer.weight, []
    weight.main_grad, weight.grad_added_to_main_grad = torch.zeros_like(gradient), False
    accumulator = weight.expand_as(weight).grad_fn.next_functions[0][0]
    accumulator.register_hook(lambda *_: seen.append((weight.grad, weight.grad_added_to_main_grad)))
    wrap(layer)(*arguments).sum().backward()
    ((dummy, was_added),) = seen
    assert was_added
    assert torch.equal(dummy, torch.zeros_like(weight))
    assert_near(weight.main_grad, gradient)


def test_a_buffer_that_is_made_on_demand_is_overwritten(device):
    layer, arguments, gradient = make(device, (2,))
    buffer = torch.full_like(gradient, torch.nan)
    layer.weight.get_main_grad, layer.weight.overwrite_main_grad = lambda: buffer, True
    layer(*arguments).sum().backward()
    assert_near(buffer, gradient)


@pytest.mark.parametrize("reentrant", [False, True])
def test_copies_of_a_checkpointed_layer_have_their_own_buffers(device, wrap, reentrant):
    original, (x,), gradient = make(device)
    layers = [original, copy.deepcopy(original)]
    x.requires_grad_()
    first, second = (checkpoint(wrap(each), x, use_reentrant=reentrant).sum() for each in layers)
    for layer in layers:
        layer.weight.main_grad = torch.zeros_like(gradient)
    (first + 2 * second).backward()
    assert_near(layers[0].weight.main_grad, gradient)
    assert_near(layers[1].weight.main_grad, 2 * gradient)
