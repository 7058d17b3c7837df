"""The gradients of `nn.Experts`, against float64 autograd."""

import copy

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import fp8gemm
from fp8gemm import nn, testing
from fp8gemm._tensors import _memory
from stored_formats import store
from support import TOKENS, WEIGHTS

EXPERTS, HIDDEN, WIDTH, TOP = 4, 256, 128, 2
BF16 = torch.bfloat16
# Rounding to e4m3 errs by 2.7%, and a gradient has up to eight such operands behind it.
BOUND = 0.027 * 8**0.5
# With the recipe's own operands, only the few remain that a last bit rounds the other way.
RECIPE_BOUND = 0.012


def make_inputs(device, tokens, dtype=torch.float32, hidden=HIDDEN):
    x = torch.randn(tokens, hidden, device=device, dtype=dtype, requires_grad=True)
    # Expert 1 is empty, and the last two ids name no expert.
    ids = torch.tensor([0, 2, 3, -1, EXPERTS])[torch.randint(5, (tokens, TOP))].to(device)
    return x, ids, torch.rand(tokens, TOP, device=device, requires_grad=True)


def rounded(x, block=TOKENS):
    return testing.dequantize(fp8gemm.quantize(x.detach().float().contiguous(), block))


class Dequantized(torch.autograd.Function):
    """x times w's transpose in float64, with each matmul's operands as the recipe has them."""

    @staticmethod
    def forward(ctx, x, w, bias):
        ctx.save_for_backward(x, w)
        return (rounded(x) @ rounded(w, WEIGHTS).T + bias).bfloat16().double()

    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        dx = (rounded(dy) @ rounded(w, WEIGHTS)).bfloat16().double()
        return dx, rounded(dy.T) @ rounded(x.T).T, dy.sum(0)


def reference(layer, x, ids, weights, linear=functional.linear):
    first, second = layer.gate_up_proj, layer.down_proj
    x = x.double()
    y = torch.zeros_like(x)
    for expert in range(EXPERTS):
        tokens, slots = (ids == expert).nonzero(as_tuple=True)
        if not len(tokens):
            continue
        share = weights[tokens, slots, None].double()
        w1, w2 = first.weight[expert].double(), second.weight[expert].double()
        bias = w1.new_zeros(len(w1)) if first.bias is None else first.bias[expert].double()
        gate, up = linear(x[tokens], w1, bias).chunk(2, 1)
        rows = linear(functional.silu(gate) * up * share, w2, w2.new_zeros(len(w2)))
        if second.bias is not None:
            rows = rows + share * second.bias[expert]
        y = y.index_add(0, tokens, rows)
    return y


def both_passes(y, dy, layer, x, weights):
    wanted = [each for each in (x, weights, *layer.parameters()) if each.requires_grad]
    return y, *torch.autograd.grad(y, wanted, dy.to(y.dtype))


def assert_all_close(actual, expected, bound):
    for ours, theirs in zip(actual, expected, strict=True):
        assert testing.relative_error(ours.detach(), theirs.detach().double()) < bound


def assert_all_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("tokens", "hidden", "width", "dtype", "bias"),
    [
        (70, HIDDEN, WIDTH, torch.float32, False),
        # With this many rows the forward pass saves them transposed.
        (300, HIDDEN, 2 * WIDTH, BF16, True),
        # The edge between gate and up lies inside a block, and then inside a run.
        (70, 136, 200, BF16, True),
        (300, 77, 51, BF16, True),
    ],
    ids=str,
)
def test_every_gradient(device, tokens, hidden, width, dtype, bias):
    layer = nn.Experts(EXPERTS, hidden, width, bias, device, dtype)
    for count in (tokens, tokens + 3):  # The second call has plans.
        x, ids, weights = make_inputs(device, count, dtype, hidden)
        rest = torch.randn_like(x), layer, x, weights
        actual = both_passes(layer(x, ids, weights), *rest)
        assert len(actual) == 5 + 2 * bias
        exact = both_passes(reference(layer, x, ids, weights), *rest)
        assert_all_close(actual, exact, BOUND)
        for ours, theirs in zip(actual, exact, strict=True):
            assert not ours[theirs == 0].any()
        expected = reference(layer, x, ids, weights, Dequantized.apply)
        assert_all_close(actual, both_passes(expected, *rest), RECIPE_BOUND)
    assert_all_equal(both_passes(layer(x, ids, weights), *rest), actual)
    with torch.no_grad():
        assert_all_equal(layer(x, ids, weights), actual[0])


@pytest.mark.parametrize("way", ["aot_eager", "inductor", "checkpointed", "kept"])
def test_each_way_to_call_gives_the_same_bits(device, way):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, way == "aot_eager", device, BF16)
    if way == "checkpointed":
        call = lambda *inputs: checkpoint(layer, *inputs, use_reentrant=False)  # noqa: E731
    elif way == "kept":
        call = lambda *inputs: layer(*inputs, is_first_microbatch=False)  # noqa: E731
    else:
        call = torch.compile(layer, fullgraph=True, dynamic=True, backend=way)
    for tokens, stance in ((70, "default"), (300, "fail_on_recompile")):
        x, ids, weights = make_inputs(device, tokens, BF16)
        rest = torch.randn_like(x), layer, x, weights
        with torch.compiler.set_stance(stance):
            actual = both_passes(call(x, ids, weights), *rest)
        assert_all_equal(actual, both_passes(layer(x, ids, weights), *rest))


@pytest.mark.parametrize("index", range(6))
def test_each_gradient_alone(device, index):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, device, BF16)
    x, ids, weights = make_inputs(device, 70, BF16)
    rest = torch.randn_like(x), layer, x, weights
    y, *gradients = both_passes(layer(x, ids, weights), *rest)
    for place, tensor in enumerate((x, weights, *layer.parameters())):
        tensor.requires_grad_(place == index)
    assert_all_equal(both_passes(layer(x, ids, weights), *rest), (y, gradients[index]))


def test_a_slot_of_no_expert_may_hold_anything(device):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, device, BF16)
    x, ids, weights = make_inputs(device, 70, BF16)
    ids[5] = -1
    rest = torch.randn_like(x), layer, x, weights
    expected = both_passes(layer(x, ids, weights), *rest)
    x.data[5] = weights.data[(ids < 0) | (ids >= EXPERTS)] = torch.nan
    assert_all_equal(both_passes(layer(x, ids, weights), *rest), expected)


@pytest.mark.parametrize("tokens", [70, 300])
def test_weight_gradients_add_up_in_main_grad(device, tokens):
    plain = nn.Experts(EXPERTS, HIDDEN, WIDTH, False, device)
    fused = nn.Experts(EXPERTS, HIDDEN, WIDTH, False, device, fuse_wgrad_accumulation=True)
    fused.load_state_dict(plain.state_dict())
    for weight in fused.parameters():
        weight.main_grad = torch.zeros_like(weight)
    inputs = make_inputs(device, tokens)
    for layer in (plain, fused, plain, fused):
        layer(*inputs).sum().backward()
    for ours, theirs in zip(fused.parameters(), plain.parameters(), strict=True):
        assert ours.grad is None
        assert testing.relative_error(ours.main_grad, theirs.grad.double()) < 1e-6


@pytest.mark.parametrize("form", ["blocks", "mxfp4", "nvfp4"])
def test_gradients_pass_through_frozen_weights(device, form):
    frozen = nn.Experts(EXPERTS, HIDDEN, WIDTH, False, device, BF16)
    shapes = {
        "gate_proj": (WIDTH, HIDDEN),
        "up_proj": (WIDTH, HIDDEN),
        "down_proj": (HIDDEN, WIDTH),
    }
    frozen.load_state_dict(
        {
            f"{expert}.{name}.{leaf}": tensor
            for expert in range(EXPERTS)
            for name, shape in shapes.items()
            for leaf, tensor in store(form, *shape)[0].items()
        }
    )
    thawed = copy.deepcopy(frozen)
    thawed.dequantize_weight(torch.float32)
    x, ids, weights = make_inputs(device, 70, BF16)
    rest = torch.randn_like(x), frozen, x, weights
    actual = both_passes(frozen(x, ids, weights), *rest)
    assert len(actual) == 3
    assert_all_close(actual, both_passes(reference(thawed, x, ids, weights), *rest), BOUND)


@pytest.mark.parametrize("tokens", [70, 300])
@pytest.mark.parametrize("is_first_microbatch", [None, False])
def test_warm_passes_follow_plans(device, monkeypatch, tokens, is_first_microbatch):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, device, BF16)
    for _ in range(2):
        x, ids, weights = make_inputs(device, tokens, BF16)
        layer(x, ids, weights, is_first_microbatch).backward(torch.ones_like(x))
        # Every call that has no plan needs it.
        monkeypatch.setattr(_memory, "to_read", None)
    assert x.grad.any()


def test_no_tokens_give_gradients_of_zero(device):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, device)
    x, ids, weights = make_inputs(device, 0)
    y, *gradients = both_passes(layer(x, ids, weights), torch.empty_like(x), layer, x, weights)
    assert y.shape == x.shape
    assert not any(each.any() for each in gradients)


def count_saved_bytes(layer, *inputs):
    saved = {}

    def note(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        assert layer(*inputs).requires_grad
    for parameter in layer.parameters():
        saved.pop(parameter.data_ptr(), None)
    return sum(saved.values())


@pytest.mark.parametrize("tokens", [8, 250, 280, 512])
def test_it_saves_less_than_bf16_must(device, tokens):
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, False, device, BF16)
    x, ids, weights = make_inputs(device, tokens, BF16)
    # Each row's input and result, its gate and up, and their product.
    assert count_saved_bytes(layer, x, ids, weights) <= ids.numel() * 2 * (2 * HIDDEN + 3 * WIDTH)

    rows = x.detach().repeat(TOP, 1)
    counts = torch.full((EXPERTS,), len(rows) // EXPERTS, device=device)
    assert count_saved_bytes(layer.gate_up_proj, rows, counts) <= rows.nbytes + counts.nbytes


@pytest.mark.parametrize("rows", [128, 256, 384])
def test_a_linear_saves_its_weight_only_where_x_leaves_room(device, rows):
    layer = nn.Linear(128, 200, True, device, BF16)
    x = torch.randn(rows, 128, dtype=BF16, device=device, requires_grad=True)
    transposed_x = x.numel() * 33 // 32
    saved = count_saved_bytes(layer, x)
    assert transposed_x <= saved <= x.nbytes
    assert (saved > transposed_x) == (rows > 200)

    dy, inputs = torch.randn(rows, 200, dtype=BF16, device=device), (x, *layer.parameters())
    expected = torch.autograd.grad(torch.compile(layer, backend="aot_eager")(x), inputs, dy)
    for _ in range(2):
        actual = torch.autograd.grad(layer(x), inputs, dy)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda x, ids, weights: (x[:, :8], ids, weights), ValueError, r"\[T, 256\]"),
        (lambda x, ids, weights: (x[:3], ids, weights), ValueError, r"shape \[3, k\]"),
        (lambda x, ids, weights: (x, ids, weights[:, :1]), ValueError, r"\[8, 2\] and \[8, 1\]"),
        (lambda x, ids, weights: (x, ids.float(), weights), TypeError, "top_k_index"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    with pytest.raises(error, match=words):
        nn.Experts(EXPERTS, HIDDEN, WIDTH)(*change(*make_inputs("cpu", 8)))


@pytest.mark.gpu
def test_a_graph_replays_both_passes_with_new_routing():
    layer = nn.Experts(EXPERTS, HIDDEN, WIDTH, True, "cuda", BF16)
    x, ids, weights = make_inputs("cuda", 300, BF16)
    rest = torch.randn_like(x), layer, x, weights
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        both_passes(layer(x, ids, weights), *rest)
    with torch.cuda.graph(graph, stream=stream):
        captured = [each.detach() for each in both_passes(layer(x, ids, weights), *rest)]
    for _ in range(20):
        ids.copy_(make_inputs("cuda", 300)[1])
        graph.replay()
        assert_all_equal(captured, list(both_passes(layer(x, ids, weights), *rest)))
