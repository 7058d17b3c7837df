"""`Linear` and `GroupedLinear`, against the block recipe in float64."""

import itertools

import pytest
import torch

import fp8gemm
from fp8gemm import nn, testing
from support import E4M3, E5M2, TOKENS, WEIGHTS

K, N = 192, 136
UNALIGNED = [1, 0, 33, 127, 129]


def rounded(x, block, dtype=E4M3, scale_format="f32"):
    """The values that `x` has once it is quantized. The quantizer has tests of its own."""
    quantized = fp8gemm.quantize(x.detach(), block, dtype=dtype, scale_format=scale_format)
    return testing.dequantize(quantized)


def recipe(x, weight, dy, dtype=E4M3, form="f32"):
    """The result and the gradients of x and of the weight, for one expert."""
    w = rounded(weight, WEIGHTS, E4M3, form)
    x_along_tokens = rounded(x.T.contiguous(), TOKENS, E4M3, form)
    return (
        rounded(x, TOKENS, E4M3, form) @ w.T,
        rounded(dy, TOKENS, dtype, form) @ w,
        rounded(dy.T.contiguous(), TOKENS, dtype, form) @ x_along_tokens.T,
    )


def assert_close(actual, expected):
    assert testing.relative_error(actual.detach(), expected) <= testing.tolerance(actual.dtype)


def tokens(m, device, dtype=torch.bfloat16):
    """x and the gradient of the result."""
    x, dy = (torch.randn(m, width).to(device, dtype) for width in (K, N))
    return x.requires_grad_(), dy


def run(layer, x, dy, *m_splits):
    """The result, and then every gradient."""
    y = layer(x, *m_splits)
    return y, *torch.autograd.grad(y, (x, *layer.parameters()), dy)


@pytest.mark.parametrize(
    ("dtype", "gradient_dtype", "form"),
    [(torch.bfloat16, E4M3, "f32"), (torch.float32, E5M2, "ue8m0")],
)
def test_linear_follows_the_recipe(device, dtype, gradient_dtype, form):
    layer = nn.Linear(K, N, True, device, dtype, gradient_dtype=gradient_dtype, scale_format=form)
    x, dy = tokens(150, device, dtype)
    y, dx, dw, dbias = run(layer, x, dy)
    expected = recipe(x, layer.weight, dy, gradient_dtype, form)
    assert {y.dtype, dx.dtype, dw.dtype, dbias.dtype} == {dtype}
    assert_close(y, expected[0] + layer.bias.detach())
    assert_close(dx, expected[1])
    assert_close(dw, expected[2])
    torch.testing.assert_close(dbias, dy.double().sum(0).to(dtype), rtol=1e-2, atol=1e-4)


def test_linear_is_near_torch_for_any_leading_sizes(device):
    plain = torch.nn.Linear(K, N, device=device, dtype=torch.bfloat16)
    layer = nn.Linear(K, N, device=device, dtype=torch.bfloat16)
    layer.load_state_dict(plain.state_dict())
    x, dy = (t.view(3, 50, -1).transpose(0, 1) for t in tokens(150, device))
    # Each e4m3 operand is off by about 2.6%.
    for ours, theirs in zip(run(layer, x, dy), run(plain, x, dy), strict=True):
        assert testing.relative_error(ours.detach(), theirs.detach().double()) < 0.05
    assert layer(x[0, 0]).shape == (N,)


@pytest.mark.parametrize("form", ["list", "host", "device"])
def test_grouped_linear_is_a_loop_over_experts(device, form):
    layer = nn.GroupedLinear(len(UNALIGNED), K, N, device=device, dtype=torch.bfloat16)
    live = sum(UNALIGNED)
    x, dy = tokens(live + 10, device)
    x.data[live:] = dy[live:] = torch.nan
    m_splits = UNALIGNED
    if form != "list":
        m_splits = torch.tensor(UNALIGNED, device="cpu" if form == "host" else device)
    y, dx, dw, dbias = run(layer, x, dy, m_splits)

    spans = [slice(*pair) for pair in itertools.pairwise([0, *itertools.accumulate(UNALIGNED)])]
    loop = [recipe(x[rows], w, dy[rows]) for rows, w in zip(spans, layer.weight, strict=True)]
    results, dxs, dws = zip(*loop, strict=True)
    bias = layer.bias.detach().repeat_interleave(torch.tensor(UNALIGNED, device=device), dim=0)
    assert_close(y[:live], torch.cat(results) + bias)
    assert_close(dx[:live], torch.cat(dxs))
    for actual, expected in zip(dw, dws, strict=True):
        assert_close(actual, expected)
    sums = torch.stack([dy[rows].double().sum(0) for rows in spans])
    torch.testing.assert_close(dbias, sums.bfloat16(), rtol=1e-2, atol=1e-4)
    assert not y[live:].any()
    assert not dx[live:].any()


@pytest.mark.parametrize("m_splits", [(), ([0] * 5,)], ids=["linear", "grouped"])
def test_no_tokens_give_zero_gradients(device, m_splits):
    sizes = (5, K, N) if m_splits else (K, N)
    layer = (nn.GroupedLinear if m_splits else nn.Linear)(*sizes, True, device, torch.bfloat16)
    y, dx, dw, dbias = run(layer, *tokens(0, device), *m_splits)
    assert (y.shape, dx.shape) == ((0, N), (0, K))
    assert not dw.any()
    assert not dbias.any()


@pytest.mark.parametrize("counts", [[-4, 30], [30, 71], [2**62, 2**62]], ids=str)
def test_invalid_counts_in_a_tensor_are_refused(counts):
    with pytest.raises(ValueError, match=r"(?i)group|count"):
        nn.GroupedLinear(2, K, N)(tokens(100, "cpu")[0], torch.tensor(counts))


@pytest.mark.parametrize("m_splits", [(), ([0, 150],)], ids=["linear", "grouped"])
def test_weight_gradients_add_up_in_main_grad(device, m_splits):
    kind, sizes = (nn.GroupedLinear, (2, K, N)) if m_splits else (nn.Linear, (K, N))
    layer = kind(*sizes, False, device, torch.bfloat16, fuse_wgrad_accumulation=True)
    x, dy = tokens(150, device)
    layer.weight.main_grad = torch.ones_like(layer.weight, dtype=torch.float32)
    # As in a pipeline, both forward passes come before either backward pass.
    for y in [layer(x, *m_splits), layer(x, *m_splits)]:
        y.backward(dy)
    *empty, last = layer.weight.main_grad.view(-1, N, K)
    assert_close(last, 1 + 2 * recipe(x, layer.weight.view(-1, N, K)[-1], dy)[2])
    assert all((gradient == 1).all() for gradient in empty)
    assert layer.weight.grad is None


def test_a_new_number_of_tokens_compiles_nothing(device, compilations):
    layer = nn.Linear(K, N, device=device, dtype=torch.bfloat16)
    run(layer, *tokens(150, device))
    compilations.clear()
    run(layer, *tokens(171, device))
    assert not compilations


def test_autocast_sets_the_result_type_and_gradients_keep_theirs(device):
    layer = nn.Linear(K, N, device=device)
    x, _ = tokens(40, device, torch.float32)
    with torch.autocast(device.type, torch.bfloat16):
        y = layer(x)
    y.relu_().sum().backward()
    assert y.dtype == torch.bfloat16
    assert x.grad.dtype == layer.weight.grad.dtype == layer.bias.grad.dtype == torch.float32
    assert torch.equal(layer.bias.grad, (y > 0).sum(0).float())


def test_a_frozen_weight_gives_the_same_result_and_input_gradient(device):
    layer = nn.Linear(K, N, False, device, torch.bfloat16)
    x, dy = tokens(150, device)
    y, dx, _ = run(layer, x, dy)
    layer.quantize_weight()
    frozen = layer(x)
    frozen.backward(dy)
    assert layer.weight.dtype == E4M3
    assert torch.equal(frozen, y)
    assert torch.equal(x.grad, dx)
    with torch.inference_mode():
        assert torch.equal(layer(x), y)
    with pytest.raises(ValueError, match="dequantize_weight"):
        layer.requires_grad_()(x)


def test_counts_that_change_before_the_backward_pass_are_noticed():
    counts = torch.tensor([3, 5])
    y = nn.GroupedLinear(2, K, N)(tokens(8, "cpu")[0], counts)
    counts.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "in_features", lambda: nn.Linear(0, 8)),
        (TypeError, "dtype", lambda: nn.Linear(8, 8, dtype=torch.float64)),
        (TypeError, "gradient_dtype", lambda: nn.Linear(8, 8, gradient_dtype=torch.int8)),
        (ValueError, "scale_format", lambda: nn.Linear(8, 8, scale_format="e8")),
        (ValueError, r"\[\.\.\., 8\]", lambda: nn.Linear(8, 8)(torch.ones(2, 16))),
        (TypeError, "dtype of x", lambda: nn.Linear(8, 8)(torch.ones(2, 8).long())),
        (ValueError, "as many groups", lambda: nn.GroupedLinear(2, 8, 8)(torch.ones(2, 8), [2])),
        (ValueError, "reaches 3", lambda: nn.GroupedLinear(2, 8, 8)(torch.ones(2, 8), [2, 1])),
    ],
)
def test_bad_arguments_are_refused(error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.gpu
def test_a_graph_replays_both_passes_with_new_counts():
    layer = nn.GroupedLinear(5, K, N, device="cuda", dtype=torch.bfloat16)
    x, dy = tokens(300, "cuda")
    counts = torch.full((5,), 60, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run(layer, x, dy, counts)
    with torch.cuda.graph(graph, stream=stream):
        captured = [tensor.detach() for tensor in run(layer, x, dy, counts)]
    counts.copy_(torch.tensor(UNALIGNED))
    graph.replay()
    torch.testing.assert_close(captured, list(run(layer, x, dy, counts)), rtol=0, atol=0)
