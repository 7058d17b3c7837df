"""A layer's weight stays the same `Parameter` when it is frozen, thawed or loaded."""

import pytest
import torch

from fp8gemm import nn
from support import E4M3, bits

K, N = 128, 16


@pytest.mark.parametrize("thaw", ["load", "dequantize"])
@pytest.mark.parametrize("freeze", ["load", "quantize"])
def test_an_earlier_optimizer_goes_on_training_the_weight(device, freeze, thaw):
    layer, other = (nn.Linear(K, N, device=device) for _ in range(2))
    weight, optimizer = layer.weight, torch.optim.SGD(layer.parameters(), lr=1)
    trainable = {name: each.clone() for name, each in other.state_dict().items()}
    other.quantize_weight()
    x = torch.randn(8, K, device=device)

    layer(x).sum().backward()
    layer.load_state_dict(other.state_dict()) if freeze == "load" else layer.quantize_weight()
    assert layer.weight is weight
    assert (weight.dtype, weight.requires_grad, weight.grad) == (E4M3, False, None)
    optimizer.step()

    layer.load_state_dict(trainable) if thaw == "load" else layer.dequantize_weight(torch.float32)
    assert layer.weight is weight
    before = weight.detach().clone()
    layer(x).sum().backward()
    optimizer.step()
    assert weight.grad.any()
    assert torch.equal(weight, before - weight.grad)


def test_a_backward_pass_notices_that_its_weight_was_frozen():
    layer = nn.Linear(K, N)
    y = layer(torch.randn(8, K, requires_grad=True))
    layer.quantize_weight()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("owner", ["embedding", "head"])
def test_a_tied_embedding_is_not_quantized_with_the_head(owner):
    embedding, head = torch.nn.Embedding(N, K), nn.Linear(K, N)
    embedding.weight = head.weight = (head if owner == "head" else embedding).weight
    before = embedding.weight.detach().clone()
    head.quantize_weight()
    assert head.weight.dtype == E4M3
    assert torch.equal(embedding.weight, before)
    assert embedding.weight.requires_grad


def test_a_dictionary_of_parameters_is_no_tie():
    layer = nn.Linear(K, N)
    parameters = dict(layer.named_parameters())
    layer.quantize_weight()
    assert layer.weight is parameters["weight"]


@pytest.mark.parametrize("within", ["made", "frozen"])
def test_inference_mode_does_not_stop_later_training(within):
    with torch.inference_mode(within == "made"):
        layer = nn.Linear(K, N, bias=False)
    weight = layer.weight
    with torch.inference_mode(within == "frozen"):
        layer.quantize_weight()
    layer.dequantize_weight()
    layer(torch.ones(8, K)).sum().backward()
    assert (layer.weight.grad == 8).all()
    assert (layer.weight is weight) == (within == "frozen")


def test_no_cast_changes_a_frozen_weight():
    layer = nn.Linear(K, N)
    layer.quantize_weight()
    before = [bits(each).clone() for each in (layer.weight, layer.weight_scale_inv)]
    layer.bfloat16().type(torch.float16)
    assert layer.bias.dtype == torch.float16
    torch.testing.assert_close([bits(layer.weight), bits(layer.weight_scale_inv)], before)


def test_scales_cannot_be_trained():
    layer = nn.Linear(K, N)
    layer.quantize_weight()
    layer.weight_scale_inv.requires_grad_()
    with pytest.raises(ValueError, match="cannot be trained"):
        layer(torch.ones(1, K))
