"""A whole layer of experts, against a float64 reference that quantizes nothing."""

import functools
import random
from typing import NamedTuple

import pytest
import torch
from torch.nn import functional

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core import _kernels, _layer, _runtime
from fp8gemm._ops import _moe, _plans
from randomized import MAIN_TARGETS
from support import (
    E4M3,
    E5M2,
    E8M0,
    MXFP8,
    NAN_BYTE,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    among_nans,
    bits,
    in_layout,
    restrided,
)

BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
# The contract's bound, and that of three roundings to bfloat16.
BOUNDS = {True: 0.05, False: 3.5e-3}


class Layer(NamedTuple):
    x: torch.Tensor
    gate_up: Scaled
    down: Scaled
    topk_ids: torch.Tensor
    topk_weights: torch.Tensor


def make_weights(shape, device, block=WEIGHTS, dtype=E4M3, scale_dtype=F32):
    """They keep the variance of their input."""
    values = torch.randn(shape).to(device) * shape[-1] ** -0.5
    return testing.quantize(values, block, dtype, scale_dtype) if block else values.to(dtype)


def make_layer(device, tokens=33, experts=6, hidden=256, width=192, top=2, dtype=BF16, **form):
    return Layer(
        torch.randn(tokens, hidden).to(device, dtype),
        make_weights((experts, 2 * width, hidden), device, **form),
        make_weights((experts, hidden, width), device, **form),
        torch.randint(experts, (tokens, top)).to(device),
        torch.rand(tokens, top).to(device),
    )


def assert_close(layer, quantizes=None, **options):
    result = fp8gemm.moe(*layer, quantize_activations=quantizes, **options)
    expected = testing.moe_reference(*layer, **options)
    assert testing.relative_error(result, expected) <= BOUNDS[quantizes is not False]
    return result


@pytest.fixture(autouse=True)
def _workspaces_hold_nan(monkeypatch):
    launch = _runtime.Function.launch

    def poison_and_launch(function, arguments, workspace, stream):
        if workspace is not None:
            workspace.fill_(NAN_BYTE)
        launch(function, arguments, workspace, stream)

    monkeypatch.setattr(_runtime.Function, "launch", poison_and_launch)
    monkeypatch.setattr(_plans, "_known", {})


@pytest.fixture(params=["gathered", "permuted", "16-bit"])
def quantizes(request, monkeypatch):
    """The `quantize_activations` of each plan. Python leaves `permute` to the cost model."""
    spell, permute = _layer.Layer.to_mlir, str(request.param == "permuted").lower()

    def to_mlir(layer):
        return spell(layer).replace("bits = 8}", f"bits = 8, permute = {permute}}}")

    monkeypatch.setattr(_layer.Layer, "to_mlir", to_mlir)
    monkeypatch.setattr(_kernels, "_known", {})
    return request.param != "16-bit"


def from_public_calls(layer, quantizes):
    """The layer with a row for each slot, from a matmul that gathers and one that scatters."""
    x, gate_up, down, ids, weights = layer
    order = ids.flatten().argsort()
    groups = Groups.counts(ids.flatten().bincount(minlength=len(down.data)))
    hidden = fp8gemm.matmul(
        fp8gemm.quantize(x) if quantizes else x,
        gate_up,
        groups=groups,
        gather=order // ids.shape[1],
        epilogue="swiglu",
        out_dtype=E4M3 if quantizes else BF16,
    )
    rows = fp8gemm.matmul(hidden, down, groups=groups, scatter=order)
    return (rows.view(*ids.shape, -1).double() * weights[..., None]).sum(dim=1)


@pytest.mark.parametrize(("tokens", "width"), [(1, 256), (20, 288), (600, 192)])
def test_the_layer_is_its_public_parts(device, quantizes, tokens, width):
    layer = make_layer(device, tokens, experts=8, hidden=1152, width=width, top=3)
    result = fp8gemm.moe(*layer, quantize_activations=quantizes)
    assert (result.dtype, result.shape) == (BF16, layer.x.shape)
    # Another order of the sums moves a few activations to the next 8-bit value.
    bound = 0.01 if quantizes else BOUNDS[False]
    assert testing.relative_error(result, from_public_calls(layer, quantizes)) <= bound
    if tokens > 1 or not quantizes:
        assert testing.relative_error(result, testing.moe_reference(*layer)) <= BOUNDS[quantizes]


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("scale_dtype", [F32, E8M0], ids=str)
def test_other_targets(use_target, target, quantizes, scale_dtype):
    use_target(target)
    assert_close(make_layer("cpu", 70, scale_dtype=scale_dtype), quantizes)


@pytest.mark.parametrize(
    ("block", "dtype", "scale_dtype", "layout"),
    [
        (PER_TENSOR, E4M3, F32, "plain"),
        (PER_ROW, E5M2, BF16, "plain"),
        (PER_ROW, torch.int8, F32, "plain"),
        (MXFP8, E4M3, E8M0, "swizzled"),
        ((32, 32), E4M3, E8M0, "packed"),
        (None, BF16, None, "plain"),
    ],
    ids=str,
)
def test_each_recipe(device, quantizes, block, dtype, scale_dtype, layout):
    gate_up, down = (
        in_layout(make_weights(shape, device, block, dtype, scale_dtype), layout)
        for shape in ((6, 384, 256), (6, 256, 192))
    )
    assert_close(make_layer(device, 70)._replace(gate_up=gate_up, down=down), quantizes)


@pytest.mark.parametrize("block", [TOKENS, PER_ROW, PER_TENSOR], ids=str)
def test_tokens_that_are_already_quantized(device, block):
    layer = make_layer(device)
    result = assert_close(layer._replace(x=testing.quantize(layer.x.float(), block)))
    assert result.dtype is BF16


def test_float16_tokens_give_float16(device):
    assert assert_close(make_layer(device, dtype=F16), quantizes=False).dtype is F16


def clamped_swiglu(limit):
    def activation(gate, up):
        gate = gate.clamp(max=limit)
        return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-limit, limit) + 1)

    return activation


def test_activations_and_biases(device, compilations):
    layer = make_layer(device)
    biases = {
        "gate_up_bias": torch.randn(6, 384).to(device, BF16),
        "down_bias": torch.randn(256, 6).to(device).T,
    }
    assert_close(layer, quantizes=False, activation="geglu", **biases)
    assert_close(layer, quantizes=False, activation=torch.mul)
    compilations.clear()
    for limit in (0.5, 7.0):
        assert_close(layer, quantizes=False, activation=clamped_swiglu(limit), **biases)
    assert len(compilations) <= 1


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_slot_with_no_expert_adds_nothing_whatever_its_weight(
    device, quantizes, dtype, is_mapped
):
    layer, limits = make_layer(device, 2, top=6), torch.iinfo(dtype)
    # The map's last entry is an expert, and only the low half of the last id names one.
    ids = [3, -1, 6, limits.min, limits.max, 2**32 + 1 if dtype is torch.int64 else 99]
    ids = torch.tensor([ids, [-1] * 6], dtype=dtype, device=device)
    expert_map = (
        torch.tensor([-1, 0, 6, 3, 1, 2], dtype=dtype, device=device) if is_mapped else None
    )
    weights = torch.where(ids == 3, layer.topk_weights, torch.nan)
    call = functools.partial(fp8gemm.moe, expert_map=expert_map, quantize_activations=quantizes)
    result = call(*layer._replace(topk_ids=ids, topk_weights=weights))
    expected = testing.moe_reference(*layer[:3], ids[:, :1], weights[:, :1])
    assert testing.relative_error(result, expected) <= 2 * BOUNDS[quantizes]
    assert not result[1].any()


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("target", [None, "sm_89", "sm_100a"])
@pytest.mark.parametrize("is_quantized", [False, True], ids=["16-bit", "8-bit"])
def test_one_token_needs_no_sort(device, use_target, target, is_quantized, dtype):
    """Its ids may still repeat, name no expert, and outnumber the experts."""
    if target:
        use_target(target)
    layer = make_layer("cpu" if target else device, 1, experts=4, hidden=640, top=7)
    limits, location = torch.iinfo(dtype), layer.x.device
    ids = [3, -1, 0, limits.min, 3, 2**32 + 1 if dtype is torch.int64 else 4, 1]
    ids = restrided(torch.tensor([ids], dtype=dtype, device=location), (50, 3))
    weights = torch.where((ids >= 0) & (ids < 4), layer.topk_weights, torch.nan)
    biases = {
        "gate_up_bias": torch.randn(4, 384).to(location),
        "down_bias": torch.randn(4, 640).to(location),
    }
    layer = layer._replace(topk_ids=ids, topk_weights=weights)
    assert_close(layer, is_quantized, **biases)
    assert not fp8gemm.moe(*layer._replace(topk_ids=torch.full_like(ids, -1))).any()


def test_the_ranks_of_a_map_add_up_to_the_whole_layer(device):
    layer, total = make_layer(device), 0
    for first in (0, 3):
        gate_up, down = (
            Scaled(each.data[first : first + 3], each.scale[first : first + 3])
            for each in layer[1:3]
        )
        expert_map = torch.full((6,), -1, dtype=torch.int32)
        expert_map[first : first + 3] = torch.arange(3)
        part = layer._replace(gate_up=gate_up, down=down)
        total += assert_close(part, quantizes=False, expert_map=expert_map.to(device)).double()
    assert testing.relative_error(total, testing.moe_reference(*layer)) <= BOUNDS[False]


def test_no_tokens_one_expert_and_no_local_slot(device):
    assert fp8gemm.moe(*make_layer(device, 0)).shape == (0, 256)
    layer = make_layer(device, 300)
    assert_close(layer._replace(topk_ids=torch.full_like(layer.topk_ids, 4)))
    assert not fp8gemm.moe(*layer._replace(topk_ids=layer.topk_ids + 6)).any()


def test_the_down_bias_is_weighted(device):
    layer = make_layer(device, 1)
    bits(layer.down.data).zero_()
    layer.topk_weights[0] = torch.tensor([0.25, 0.75])
    result = fp8gemm.moe(*layer, down_bias=torch.ones(6, 256, device=device))
    assert torch.equal(result, torch.ones_like(result))


@pytest.mark.parametrize("largest", [6e-38, 0.0])
def test_tiny_activations_stay_finite(device, quantizes, largest):
    def activation(gate, up):
        return (gate * up).clamp(-1, 1) * largest

    result = fp8gemm.moe(*make_layer(device), activation=activation, quantize_activations=quantizes)
    assert float(result.abs().max()) <= 100 * largest


def test_a_token_with_nan_changes_no_other(device, quantizes):
    layer = make_layer(device)
    expected = fp8gemm.moe(*layer, quantize_activations=quantizes)
    layer.x[[0, -1], 5] = torch.nan
    result = fp8gemm.moe(*layer, quantize_activations=quantizes)
    assert bool(result[[0, -1]].isnan().all())
    assert torch.equal(result[1:-1], expected[1:-1])


def test_2880_wide_with_dirty_padding(device, quantizes):
    layer = make_layer(device, 33, experts=1, hidden=2880, width=2880, top=1)
    gate_up, down = (Scaled(restrided(each.data, (0, 2944, 1)), each.scale) for each in layer[1:3])
    layer = layer._replace(x=restrided(layer.x, (2944, 1)), gate_up=gate_up, down=down)
    assert assert_close(layer, quantizes).shape == (33, 2880)


def test_gate_and_up_that_were_quantized_apart_keep_their_blocks(device):
    layer = make_layer(device, width=352)
    halves = [make_weights((6, 352, 256), device) for _ in range(2)]
    halves[1].scale.mul_(3)
    halves = [fp8gemm.pack_scales(half, block=(32, 128)) for half in halves]
    data, scale = (torch.cat([bits(getattr(h, f)) for h in halves], 1) for f in ("data", "scale"))
    fused = Scaled(data.view(E4M3), scale.view(F32), (32, 128))
    assert torch.equal(testing.dequantize(fused), torch.cat([*map(testing.dequantize, halves)], 1))
    assert_close(layer._replace(gate_up=fused), quantizes=False)


def test_any_strides_and_odd_sizes(device, quantizes):
    x, gate_up, down, ids, weights = make_layer(device, 70, hidden=203, width=131)
    layer = Layer(
        restrided(x, (1, 71), offset=1),
        gate_up,
        down,
        restrided(ids.int(), (1, 77)),
        restrided(weights.bfloat16(), (7, 2)),
    )
    out, memory = among_nans(x.shape, (205, 1), F32, device, offset=1)
    assert fp8gemm.moe(*layer, out=out, quantize_activations=quantizes) is out
    assert testing.relative_error(out, testing.moe_reference(*layer)) <= BOUNDS[quantizes]
    bits(out).fill_(-1)
    assert bool((memory == NAN_BYTE).all())


def test_the_workspace_is_as_the_manual_says(monkeypatch, quantizes):
    tokens, hidden, width, top, sizes = 200, 1024, 256, 8, []
    monkeypatch.setattr(_runtime.Function, "launch", lambda *args: sizes.append(len(args[2])))
    layer = make_layer("cpu", tokens, hidden=hidden, width=width, top=top)
    fp8gemm.moe(*layer, quantize_activations=quantizes)
    assert (
        2 * tokens * top * hidden
        < sizes[0]
        <= 2.04 * tokens * top * (hidden + width) + 132 * tokens
    )


def test_1024_experts_and_top_16(device):
    layer = make_layer(device, 150, experts=1024, hidden=64, width=32, top=16)
    assert_close(layer, quantizes=False)


def test_the_order_of_events_and_the_sm_limit_change_no_bit(device):
    layer = make_layer(device, 1100, hidden=128, width=64)
    results = []
    for seed in range(2):
        with fp8gemm.simulator(seed=seed), fp8gemm.sm_limit(2):
            results.append(assert_close(layer))
    assert torch.equal(*results)


def test_a_repeated_call_follows_a_plan(device, monkeypatch):
    layer, bias = make_layer(device), torch.randn(6, 256).to(device)
    first = fp8gemm.moe(*layer, down_bias=bias)
    monkeypatch.setattr(_moe, "_describe", None)
    assert torch.equal(fp8gemm.moe(*layer, down_bias=bias), first)


@pytest.mark.parametrize(
    "activation", ["swiglu", lambda gate, up: functional.relu(gate) * up * 0.5]
)
def test_one_graph_with_one_op_serves_all_counts_of_tokens(device, activation):
    graphs = []

    def backend(graph, inputs):
        graphs.append([node.target for node in graph.graph.nodes if node.op == "call_function"])
        return torch._inductor.compile(graph, inputs)

    def model(layer, out):
        fp8gemm.moe(*layer, out=out)
        return fp8gemm.moe(*layer, activation=activation)

    torch._dynamo.reset()
    compiled, whole = torch.compile(model, backend=backend, fullgraph=True), make_layer(device, 7)
    for tokens in (5, 7):
        x, ids, weights = (each[:tokens].clone() for each in (whole.x, *whole[3:]))
        layer, outs = (x, *whole[1:3], ids, weights), [torch.zeros_like(x) for _ in range(2)]
        for each in (x, ids, weights, outs[0]):
            torch._dynamo.mark_dynamic(each, 0)
        assert torch.equal(compiled(layer, outs[0]), model(layer, outs[1]))
        assert torch.equal(*outs)
    assert graphs == [[torch.ops.fp8gemm.moe_out, torch.ops.fp8gemm.moe]]


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 16, 200, 5000])
def test_a_graph_replays_with_new_routing_and_gives_the_eager_bits(tokens, quantizes):
    layer = make_layer("cuda", tokens, experts=64, hidden=1024, width=384, top=8)
    call = functools.partial(fp8gemm.moe, *layer, quantize_activations=quantizes)
    assert_close(layer._replace(topk_ids=layer.topk_ids % 5), quantizes)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    rng = random.Random(0)
    for _ in range(50):
        layer.topk_ids.random_(-1, rng.choice([1, 8, 65]))
        layer.x.normal_()
        graph.replay()
        assert torch.equal(result, call())
    layer.topk_ids.random_(64)
    assert_close(layer, quantizes)


GOOD = make_layer("cpu", 4)
BAD_CALLS = {
    "f32-tokens": ("x must hold 8 or 16 bits", {"x": GOOD.x.float()}),
    "batched-tokens": ("x must have rank 2", {"x": GOOD.x[None]}),
    "other-hidden": ("x must have the hidden size", {"x": GOOD.x[:, :128]}),
    "tall-blocks": ("scales for each row", {"x": testing.quantize(GOOD.x.float(), WEIGHTS)}),
    "int8-tokens": ("both to be FP8", {"x": GOOD.x.to(torch.int8)}),
    "f16-weights": ("down holds 'f16'", {"down": GOOD.down.data.half()}),
    "sparse": ("must be a Scaled or a tensor", {"down": testing.compress(GOOD.down)}),
    "swapped": ("must have", {"gate_up": GOOD.down, "down": GOOD.gate_up}),
    "fewer-experts": ("as many experts", {"down": GOOD.down.data[:5]}),
    "odd-rows": ("as many rows for the gate", {"gate_up": GOOD.gate_up.data[:, :383]}),
    "1025-experts": ("at most 1024", {"gate_up": GOOD.gate_up.data[:1].expand(1025, -1, -1)}),
    "float-ids": ("ids must hold i32 or i64", {"topk_ids": GOOD.topk_weights}),
    "few-ids": ("ids must have a row for each token", {"topk_ids": GOOD.topk_ids[:3]}),
    "no-slots": ("from 1 to 32", {"topk_ids": GOOD.topk_ids[:, :0]}),
    "few-weights": ("a column for each slot", {"topk_weights": GOOD.topk_weights[:, :1]}),
    "half-a-bias": ("a column for each row of gate_up", {"gate_up_bias": torch.ones(6, 192)}),
    "empty-map": ("must not be empty", {"expert_map": torch.ones(0, dtype=torch.int32)}),
    "short-out": (r"shape \[4, 256\]", {"out": torch.ones(3, 256)}),
    "in-place": ("shares memory", {"out": GOOD.x}),
    "name": ("'swiglu', 'geglu'", {"activation": "relu"}),
    "captured": ("cannot read a tensor", {"activation": lambda gate, up: gate * torch.ones(1)}),
    "grad": ("requires grad", {"x": GOOD.x.clone().requires_grad_()}),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_a_bad_call_writes_nothing(name):
    message, change = BAD_CALLS[name]
    arguments = GOOD._asdict() | {"out": torch.ones(4, 256)} | change
    before = arguments["out"].clone()
    with pytest.raises((TypeError, ValueError), match=message):
        fp8gemm.moe(**arguments)
    assert torch.equal(arguments["out"], before)
