"""Bias, inputs, the named epilogues, SwiGLU and quantized results."""

import math

import pytest
import torch

import fp8gemm
import quantized
from epilogues import (
    GELU_ERROR_PER_UNIT,
    assert_fused,
    assert_fused_and_quantized,
    shrink,
    small_integers,
    transposed,
)
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core import _runtime
from fp8gemm._ops import _plans
from support import (
    E4M3,
    E5M2,
    E8M0,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    device_groups,
    exact_pair,
    gaussian,
    group_values,
    grouped_pair,
    integers,
    ones,
    restrided,
)

M, N, K = 83, 200, 272


def test_bias_reaches_the_callers_buffer(device):
    a, b = ones(8, 128, TOKENS, device), ones(16, 128, WEIGHTS, device)
    out = torch.full((8, 16), math.nan, dtype=torch.bfloat16, device=device)
    fp8gemm.matmul(a, b, bias=torch.full((16,), 2.0, device=device), out=out, target="sm_90a")
    assert bool((out == 130).all())


@pytest.mark.parametrize("shape", [(), (1,), (N,), (1, N), (M, 1), (M, N)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_bias_broadcasts(device, shape, dtype):
    bias = small_integers(*shape, device=device, dtype=dtype)
    assert_fused(*exact_pair(M, N, K, device), dtype, bias=bias)


STRIDED = {
    "by-columns": transposed,
    "padded": lambda x: restrided(x, (N + 3, 1)),
    "misaligned": lambda x: restrided(x, (N, 1), offset=1),
    "every-other": lambda x: restrided(x, (2 * N, 2)),
    "expanded-row": lambda x: x[:1].expand(M, N),
    "strided-row": lambda x: restrided(x[:1], (1, 3), offset=1),
    "strided-column": lambda x: x[:, 1:2],
}


@pytest.mark.parametrize("layout", STRIDED)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_inputs_may_have_any_strides(device, layout, dtype):
    bias = STRIDED[layout](small_integers(M, N, device=device, dtype=dtype))
    assert_fused(*exact_pair(M, N, K, device), bias=bias)


def test_eight_inputs(device):
    shapes = [(), (N,), (M, 1), (M, N)] * 2
    inputs = [small_integers(*shape, device=device) for shape in shapes]

    def chain(x):
        for sign, each in zip([1, -1] * 4, inputs, strict=True):
            x = x * 2 + each if sign > 0 else each - x
        return x

    assert_fused(*exact_pair(M, N, K, device), epilogue=chain)


@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked", "batched", "along_k"])
def test_inputs_by_group(device, kind):
    m, sizes = (300, (130, 0, 5)) if kind == "row_ids" else (M, (70, 0, 5))
    sizes = (128, 0, 128) if kind == "along_k" else sizes
    groups = device_groups(kind, group_values(kind, sizes, m), device)
    shapes = [(3, N), (3, 1, 1), (3, m, 1), (3, m, N), (m, N)]
    bias, scalar, column, matrix, shared = (small_integers(*s, device=device) for s in shapes)
    assert_fused(
        *grouped_pair(kind, 3, m, N, K, device),
        groups=groups,
        bias=bias,
        epilogue=lambda x: (x * scalar + column - matrix) * 2 + shared,
    )


def test_a_bias_by_group_is_not_taken_for_one_by_row(device):
    a, b = grouped_pair("counts", 2, 2, 16, 128, device)
    bias, groups = small_integers(2, 16, device=device), Groups.counts([0, 2])
    result = fp8gemm.matmul(a, b, groups=groups, bias=bias, out_dtype=torch.float32)
    assert torch.equal(result.double(), testing.reference(a, b, groups) + bias[1])


@pytest.mark.parametrize("name", ["relu", "gelu", "gelu_tanh", "silu"])
def test_named_epilogue(device, name):
    a, b = ones(64, 0, TOKENS, device), ones(256, 0, WEIGHTS, device)
    values = torch.linspace(-8, 8, 64 * 256, device=device).view(64, 256)
    atol = 8 * GELU_ERROR_PER_UNIT if name == "gelu" else 1e-12
    assert_fused(a, b, bias=values, epilogue=name, atol=atol)


@pytest.mark.parametrize("name", ["relu", "gelu", "gelu_tanh", "silu"])
def test_named_epilogue_of_extreme_values(device, name):
    a, b = ones(1, 0, TOKENS, device), ones(8, 0, WEIGHTS, device)
    values = torch.tensor([-1e30, -200, -0.0, 0, 200, 1e30, math.nan, 1e-30], device=device)
    assert_fused(a, b, bias=values, epilogue=name)


@pytest.mark.parametrize("name", ["gelu", "swiglu"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3], ids=str)
def test_numerical_contract(device, name, dtype):
    a, b = gaussian(128, 512, TOKENS, device), gaussian(256, 512, WEIGHTS, device)
    b.scale.mul_(512**-0.5)
    options = {"bias": torch.randn(256).to(device), "epilogue": name}
    result = testing.dequantize(fp8gemm.matmul(a, b, out_dtype=dtype, **options))
    error = testing.relative_error(result, testing.reference(a, b, **options))
    assert error <= testing.tolerance(dtype)


def test_the_epilogue_precedes_accumulation(device):
    initial = small_integers(M, N, device=device)
    assert_fused(*exact_pair(M, N, K, device), epilogue="relu", initial=initial)


@pytest.mark.parametrize("epilogue", [lambda x: x + 3, "swiglu", "softmax"])
def test_an_empty_k_gives_the_epilogue_of_zero(device, epilogue):
    bias = small_integers(N, device=device)
    assert_fused(*exact_pair(M, N, 0, device), bias=bias, epilogue=epilogue)


def test_empty_results(device):
    result = fp8gemm.matmul(*exact_pair(0, N, K, device), epilogue="swiglu", out_dtype=E4M3)
    assert (result.data.shape, result.scale.shape) == ((0, N // 2), (0, 1))
    bias = torch.zeros(0, device=device)
    assert fp8gemm.matmul(*exact_pair(M, 0, K, device), bias=bias, epilogue="softmax").shape == (
        M,
        0,
    )


@pytest.mark.parametrize("columns", [1, 7, 64, 100, 128, 192, 264])
@pytest.mark.parametrize("m", [3, 150])
def test_swiglu_halves_may_meet_inside_a_scale_block(device, m, columns):
    bias = small_integers(2 * columns, device=device)
    assert_fused(*exact_pair(m, 2 * columns, K, device), bias=bias, epilogue=[shrink, "swiglu"])


def test_steps_before_swiglu_see_both_halves_and_those_after_see_one(device):
    before, column = small_integers(M, N, device=device), small_integers(M, 1, device=device)
    after = small_integers(N // 2, device=device)
    steps = [lambda x: shrink(x + before) + column, "swiglu", lambda x: x * after]
    assert_fused(*exact_pair(M, N, K, device), epilogue=steps)


@pytest.mark.parametrize("dtype", [E4M3, E5M2, torch.int8], ids=str)
@pytest.mark.parametrize("block", [(1, 32), (1, 64), (1, 128)], ids=str)
@pytest.mark.parametrize("scale_dtype", [torch.float32, E8M0], ids=str)
def test_quantized_result(device, dtype, block, scale_dtype):
    assert_fused_and_quantized(*exact_pair(M, N, K, device), dtype, block, scale_dtype)


@pytest.mark.parametrize("n", [1, 33, 129, 272])
def test_padding_stays_out_of_a_results_scale(device, n):
    """Past the last column the product is zero, and this epilogue is largest there."""
    a, b = ones(5, 128, TOKENS, device), ones(n, 128, WEIGHTS, device)
    assert_fused_and_quantized(a, b, E4M3, epilogue=lambda x: 129 - x, scales_by_columns=False)


@pytest.mark.parametrize("dtype", [E4M3, torch.int8], ids=str)
@pytest.mark.parametrize("scale_format", ["f32", "ue8m0"])
def test_quantized_zeros_nans_and_infinities(device, dtype, scale_format):
    values = quantized.varied(5, 256, device=device, dtype=torch.float32)
    values[0], values[1, 7], values[2, 200], values[3, :128] = 0, math.nan, -math.inf, 1e-37
    a, b = exact_pair(5, 256, 0, device)
    result = fp8gemm.matmul(a, b, bias=values, out_dtype=dtype, out_scale_format=scale_format)
    quantized.assert_quantized(result, values.cpu(), TOKENS, dtype, scale_format)
    alone = fp8gemm.quantize(values, dtype=dtype, scale_format=scale_format)
    assert torch.equal(bits(result.data), bits(alone.data))
    assert result.scale.stride() == alone.scale.stride()


def test_rows_of_no_group_are_zero_in_a_new_result(device):
    a, b = grouped_pair("counts", 2, M, N, K, device)
    groups = device_groups("counts", [3, 40], device)
    result = fp8gemm.matmul(a, b, groups=groups, epilogue=lambda x: x + 0.5, out_dtype=E4M3)
    values = testing.dequantize(result)
    assert bool(values[:43].any(dim=1).all())
    assert bool((values[43:] == 0).all())


def test_a_feed_forward_block_is_two_launches(device, monkeypatch):
    hidden, inner, groups = 256, 384, device_groups("counts", [33, 0, 1, 66], device)
    x = gaussian(100, hidden, TOKENS, device)
    w_in = gaussian((4, 2 * inner), hidden, WEIGHTS, device)
    w_in.scale.mul_(hidden**-0.5)
    w_out = gaussian((4, hidden), inner, WEIGHTS, device)
    launch, workspaces = _runtime.Function.launch, []

    def record(function, arguments, workspace, stream):
        workspaces.append(workspace)
        launch(function, arguments, workspace, stream)

    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setattr(_runtime.Function, "launch", record)
    h = fp8gemm.matmul(x, w_in, groups=groups, epilogue="swiglu", out_dtype=E4M3)
    y = fp8gemm.matmul(h, w_out, groups=groups)
    # A copy of an operand, or a second pass, would need a workspace.
    assert workspaces == [None, None]
    assert (isinstance(h, Scaled), h.block, h.scale.stride()) == (True, TOKENS, (1, 100))
    exact = testing.reference(testing.reference(x, w_in, groups, epilogue="swiglu"), w_out, groups)
    assert testing.relative_error(y, exact) <= testing.tolerance(E4M3)
    assert testing.relative_error(y, testing.reference(h, w_out, groups)) <= testing.tolerance(
        y.dtype
    )


@pytest.mark.gpu
def test_a_graph_replays_with_new_inputs():
    a, b = exact_pair(M, 2 * N, K, "cuda")
    bias = small_integers(2 * N, device="cuda")
    options = {"bias": bias, "epilogue": [shrink, "swiglu", "softmax"], "out_dtype": torch.float32}
    fp8gemm.matmul(a, b, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fp8gemm.matmul(a, b, **options)
    bias.neg_()
    graph.replay()
    assert torch.equal(result, fp8gemm.matmul(a, b, **options))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_any_function_of_gate_and_up(device, is_compiled):
    a, b = integers(9, 256, TOKENS, device), integers(80, 256, WEIGHTS, device)
    bias, offset = (torch.randint(-4, 5, (n,)).float().to(device) for n in (80, 40))

    def call(a):
        return fp8gemm.matmul(
            a, b, bias=bias, epilogue=[lambda gate, up: gate.abs() - 2 * up + offset, "relu"]
        )

    torch._dynamo.reset()
    result = (torch.compile(call, backend="aot_eager", fullgraph=True) if is_compiled else call)(a)
    gate, up = (testing.reference(a, b) + bias).chunk(2, dim=1)
    assert_equal(result, (gate.abs() - 2 * up + offset).relu())


def test_geglu(device):
    a, b = integers(9, 256, TOKENS, device), integers(80, 256, WEIGHTS, device)
    gate, up = testing.reference(a, b).chunk(2, dim=1)
    result = fp8gemm.matmul(a, b, epilogue="geglu", out_dtype=torch.float32)
    assert testing.relative_error(result, torch.nn.functional.gelu(gate) * up) < 1e-6
