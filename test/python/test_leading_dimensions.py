"""With one matrix of weights, activations may have any leading dimensions."""

import math

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._ops import _arguments, _plans
from support import (
    E4M3,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    in_layout,
    integers,
)

N, K = 40, 256
LEADING = [(), (2, 3), (2, 1, 3), (1, 1), (2, 0)]


def activations(leading, block, device):
    """A matrix, and the same values with these leading dimensions."""
    matrix = integers(math.prod(leading), K, block, device)
    if block is None:
        return matrix, matrix.view(*leading, K)
    scale = matrix.scale
    scale = scale.view(()) if block == PER_TENSOR else scale.view(*leading, scale.shape[-1])
    return matrix, Scaled(matrix.data.view(*leading, K), scale, block)


def small(*shape, device):
    return torch.randint(-4, 5, shape).float().to(device)


@pytest.fixture
def w(device):
    return integers(N, K, WEIGHTS, device)


@pytest.fixture
def unpacked(monkeypatch):
    """Grows with each call that follows no plan."""
    seen, unpack = [], _arguments.unpack
    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setattr(_arguments, "unpack", lambda *given: seen.append(1) or unpack(*given))
    return seen


@pytest.mark.parametrize("block", [None, TOKENS, PER_ROW, PER_TENSOR], ids=str)
@pytest.mark.parametrize("leading", LEADING, ids=str)
def test_the_result_has_the_leading_dimensions(device, w, unpacked, leading, block):
    for _ in range(2):
        matrix, a = activations(leading, block, device)
        result = fp8gemm.matmul(a, w)
        assert result.is_contiguous()
        assert_equal(result, testing.reference(matrix, w).view(*leading, N))
        assert_equal(result, testing.reference(a, w))
    assert len(unpacked) == (1 if result.numel() else 2)


@pytest.mark.parametrize("leading", [(), (2, 3)], ids=str)
def test_row_scales_may_omit_k_or_be_packed(device, w, leading):
    _, a = activations(leading, PER_ROW, device)
    assert_equal(
        fp8gemm.matmul(Scaled(a.data, a.scale[..., 0], PER_ROW), w), testing.reference(a, w)
    )
    matrix = in_layout(integers(math.prod(leading), K, TOKENS, device, scale_dtype=E8M0), "packed")
    a = Scaled(matrix.data.view(*leading, K), matrix.scale.view(*leading, 1), TOKENS, "packed")
    assert_equal(fp8gemm.matmul(a, w), testing.reference(matrix, w).view(*leading, N))
    assert_equal(fp8gemm.matmul(a, w), testing.reference(a, w))


@pytest.mark.parametrize("block", [PER_TENSOR, (None, 128)], ids=str)
def test_each_matrix_may_have_scales_of_its_own(device, w, block):
    for _ in range(2):
        a = integers((3, 2), K, block, device)
        assert_equal(fp8gemm.matmul(a, w), testing.reference(a, w))


def test_a_plan_repeats_the_copies_that_strides_need(device, w, unpacked):
    for _ in range(3):
        stack = integers((3, 2), K, TOKENS, device)
        a = Scaled(stack.data.transpose(0, 1), stack.scale.transpose(0, 1), TOKENS)
        assert_equal(fp8gemm.matmul(a, w), testing.reference(a, w))
    assert len(unpacked) == 1
    a.scale.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="freed"):
        fp8gemm.matmul(a, w)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("strided", [False, True])
def test_out(device, w, accumulate, strided):
    for _ in range(2):
        _, a = activations((2, 3), TOKENS, device)
        memory = small(2, 4 if strided else 3, N, device=device)
        expected = memory.double()
        expected[:, :3] = testing.reference(a, w) + accumulate * expected[:, :3]
        out = memory[:, :3]
        assert fp8gemm.matmul(a, w, out=out, accumulate=accumulate) is out
        assert_equal(memory, expected)


@pytest.mark.parametrize("leading", [(), (2, 3)], ids=str)
def test_a_quantized_result(device, w, leading):
    matrix, a = activations(leading, TOKENS, device)
    expected = fp8gemm.matmul(matrix, w, out_dtype=E4M3, out_block=(1, 32))
    data, scale = (torch.zeros(*leading, size, device=device) for size in (N, 2))
    results = [fp8gemm.matmul(a, w, out_dtype=E4M3, out_block=(1, 32)) for _ in range(2)]
    for result in (*results, fp8gemm.matmul(a, w, out=Scaled(data.to(E4M3), scale, (1, 32)))):
        assert torch.equal(bits(result.data), bits(expected.data).view(*leading, N))
        assert torch.equal(result.scale, expected.scale.view(*leading, 2))


@pytest.mark.parametrize(
    "shape", [(N,), (1, 1, N), (2, 3, N), (2, 3, 1), (3, N), (2, 1, N)], ids=str
)
def test_inputs_broadcast_to_the_result(device, w, shape):
    for _ in range(2):
        (_, a), extra = activations((2, 3), TOKENS, device), small(*shape, device=device)
        expected = testing.reference(a, w) + extra
        assert_equal(testing.reference(a, w, bias=extra), expected)
        assert_equal(fp8gemm.matmul(a, w, bias=extra), expected)
        assert_equal(fp8gemm.matmul(a, w, epilogue=extra.add), expected)


def test_a_gated_vector(device, w):
    (matrix, a), bias = activations((), TOKENS, device), small(N, device=device)
    expected = fp8gemm.matmul(matrix, w, bias=bias, epilogue="swiglu")
    assert torch.equal(fp8gemm.matmul(a, w, bias=bias, epilogue="swiglu"), expected[0])


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_all_sizes(device, w, backend):
    def layer(a, residual, out):
        y = fp8gemm.matmul(a, w, epilogue=lambda x: x + residual)
        fp8gemm.matmul(a, w, out=out)
        return y, fp8gemm.matmul(a, w, out_dtype=E4M3).scale * 2

    torch._dynamo.reset()
    counter, counts = CompileCounterWithBackend(backend), set()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=counter)
    for leading in ((3, 5), (4, 7)):
        (_, a), residual = activations(leading, TOKENS, device), small(*leading, N, device=device)
        outs = torch.zeros_like(residual), torch.zeros_like(residual)
        actual, expected = compiled(a, residual, outs[0]), layer(a, residual, outs[1])
        assert all(map(torch.equal, (*actual, outs[0]), (*expected, outs[1])))
        counts.add(counter.frame_count)
    assert len(counts) == 1


STACK = integers((2, 3), K, TOKENS, "cpu")
BAD_CALLS = {
    "scalar": ("one dimension or more", {"a": STACK.data[0, 0, 0]}),
    "tall-blocks": ("scales for each row", {"a": integers((2, 3), K, WEIGHTS, "cpu")}),
    "sparse": ("must have two dimensions", {"a": testing.compress(STACK)}),
    "other-k": ("the same K", {"a": STACK.data[..., :128]}),
    "flat-out": (r"shape \[2, 3, 40\], not \[6, 40\]", {"out": torch.ones(6, N)}),
    "broadcast-out": ("overlaps itself", {"out": torch.ones(3, N).expand(2, 3, N)}),
    "flat-bias": (r"broadcast to \[2, 3, 40\]", {"bias": torch.ones(6, N)}),
    "grouped-vector": (
        "two dimensions or more",
        {"a": STACK.data[0, 0], "groups": Groups.counts([1])},
    ),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_call(name):
    message, change = BAD_CALLS[name]
    with pytest.raises(ValueError, match=message):
        fp8gemm.matmul(**{"a": STACK, "b": integers(N, K, WEIGHTS, "cpu")} | change)
