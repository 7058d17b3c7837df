"""The numbers in an epilogue's function are arguments of one kernel."""

import functools
import math

import pytest
import torch
from torch.nn import functional

import fp8gemm
from epilogues import assert_fused, assert_fused_and_quantized, small_integers
from fp8gemm._core import _region
from fp8gemm._ops import _epilogue, _matmul, _tracing
from fp8gemm.inductor._fx_epilogue import MAX_INPUTS
from support import E4M3, bits, device_groups, exact_pair, group_values, grouped_pair
from test_tracing import evaluate, spread

pytestmark = pytest.mark.usefixtures("empty_cache")

FACTORS = [2.0, 1, 0, -0.0, -3.5, 1e-3, 2.0**-130, 1e39, -math.inf, math.nan, 7]


def assert_identical(actual, expected):
    assert torch.equal(actual.isnan(), expected.isnan())
    assert torch.equal(bits(actual.nan_to_num(0)), bits(expected.nan_to_num(0)))


def test_one_kernel_takes_every_factor(device, compilations):
    a, b = exact_pair(8, 16, 128, device)
    multiply = functools.partial(fp8gemm.matmul, a, b, out_dtype=torch.float32)
    product = multiply().cpu()
    compilations.clear()
    for factor in FACTORS:
        result = multiply(epilogue=lambda y, factor=factor: y * factor)
        assert_identical(result.cpu(), product * torch.tensor(factor, dtype=torch.float64).float())
    assert len(compilations) == 1


FAMILIES = {
    "equal-numbers": lambda x, s: (x * s + 2) * 3 - s,
    "divisor": lambda x, s: x / s + s / (x * x + 1),
    "bounds": lambda x, s: x.clamp(-s, s) + torch.where(x > s, s, x),
    "activations": lambda x, s: functional.leaky_relu(x, s) + functional.elu(x, s) + 99,
    "alpha": lambda x, s: torch.add(x, x * x, alpha=s),
    "powers": lambda x, s: s ** (x / 8) + (x.abs() + 1) ** (s + 0.25),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_new_numbers_compile_nothing(device, compilations, name):
    x = small_integers(8, 16, device=device)
    for s in (2, 3.0, 0.5, 4):
        function = functools.partial(FAMILIES[name], s=s)
        torch.testing.assert_close(
            evaluate(function, x).double(), function(x.double()), rtol=1e-5, atol=1e-5
        )
    assert len(compilations) == 1


def test_whole_exponents_share_a_few_kernels(device, compilations):
    x = spread(0.9, 1.1, device)[:2]
    for exponent in range(64, 128):
        result = evaluate(lambda y, exponent=exponent: y**exponent, x)
        # Each squaring doubles the relative error so far.
        torch.testing.assert_close(result.double(), x.double() ** exponent, rtol=1e-5, atol=0)
    assert len(compilations) == 4  # The three leading bits decide the code.


def polynomial(x, coefficients):
    return functools.reduce(lambda y, c: y * x + c, coefficients, x)


MANY = {
    "polynomial": lambda x: polynomial(x, [1 / (i + 2) for i in range(20)]),
    "more-than-fit": lambda x: polynomial(x, [1 / (i + 2) for i in range(100)]),
    "repeated": lambda x: polynomial(x, [0.1, 0.3] * 50),
    "power": lambda x: x**45 + x**-12,
    "gelu": lambda x: functional.gelu(x * 1.7) / 3 + functional.softplus(x, 0.3),
}


@pytest.mark.parametrize("name", MANY)
def test_the_bits_are_those_of_constants(device, monkeypatch, name):
    x = spread(-1, 1, device)[::8]
    result = evaluate(MANY[name], x)
    monkeypatch.setattr(_region.Region, "number", _region.Region.constant)
    monkeypatch.setattr(_tracing, "_MAX_FIXED_EXPONENT", math.inf)
    assert_identical(result, evaluate(MANY[name], x))


def test_a_number_that_is_used_very_often(device, compilations):
    x = spread(-0.5, 0.5, device)[::8]
    for s in (0.25, 3.0):
        function = functools.partial(polynomial, coefficients=[0.125] * 70 + [s])
        torch.testing.assert_close(evaluate(function, x), function(x))
    assert len(compilations) == 1


def test_numbers_do_not_count_as_tensors(device):
    rows = [small_integers(16, device=device) for _ in range(MAX_INPUTS)]

    def add_all(x):
        return sum(rows, x + polynomial(x * 0, range(_region.MAX_NUMBERS - 1)))

    a, b = exact_pair(8, 16, 128, device)
    assert_fused(a, b, epilogue=add_all)


@pytest.mark.parametrize("m", [3, 130])
@pytest.mark.parametrize(
    ("n", "last"), [(64, ()), (64, ("swiglu",)), (64, ("softmax",)), (2100, ("softmax",))]
)
def test_numbers_before_other_steps(device, compilations, m, n, last):
    a, b = exact_pair(m, n, 128, device)
    for s in (2.0**-9, 2.0**-10):
        assert_fused(a, b, epilogue=[lambda x, s=s: x * s + 0.5, *last], atol=1e-6)
    assert len(compilations) == 1


def test_numbers_with_groups_and_a_quantized_result(device):
    a, b = grouped_pair("counts", 3, 40, 128, 128, device)
    groups = device_groups("counts", group_values("counts", [9, 0, 31], 40), device)
    assert_fused_and_quantized(a, b, E4M3, groups=groups, epilogue=lambda x: x * 0.25 - 3)


@pytest.mark.parametrize(
    "step", ["relu", "gelu", "gelu_tanh", "silu", "swiglu", torch.sigmoid, functional.gelu]
)
def test_an_activations_own_numbers_are_compiled_in(step):
    fused, arguments = _epilogue.prepare(None, step, _epilogue.Product(None, 8, 16))
    assert "arith.constant" in fused.region
    assert arguments == ()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_graphs_share_the_kernel(device, compilations, backend):
    a, b = exact_pair(8, 16, 128, device)

    def scaled(factor):
        return fp8gemm.matmul(a, b, epilogue=lambda y: y * factor, out_dtype=torch.float32)

    torch._dynamo.reset()
    compiled = torch.compile(scaled, fullgraph=True, backend=backend)
    product = scaled(1.0)
    for factor in (2.0, -0.5, 3.0, 2.0, 0.25):
        assert torch.equal(compiled(factor), product * factor)
    assert len(compilations) == 1


@pytest.mark.parametrize("name", ["more-than-fit", "power", "gelu"])
def test_dynamo_finds_the_same_numbers(name):
    x = spread(-1, 1, "cpu")[::8]
    a, b = exact_pair(*x.shape, 0, "cpu")

    def apply():
        return fp8gemm.matmul(a, b, bias=x, epilogue=MANY[name], out_dtype=torch.float32)

    torch._dynamo.reset()
    compiled = torch.compile(apply, fullgraph=True, dynamic=True, backend="eager")
    assert_identical(compiled(), apply())


def test_a_compiled_call_follows_its_plan(device, monkeypatch):
    a, b = exact_pair(8, 16, 128, device)
    out = torch.empty(8, 16, device=device)

    def scale(factor):
        fp8gemm.matmul(a, b, epilogue=lambda y: y * factor, out=out)

    torch._dynamo.reset()
    compiled = torch.compile(scale, fullgraph=True, backend="inductor")
    compiled(1.0)
    product = out.clone()
    monkeypatch.delattr(_matmul, "launch")
    compiled(-3.0)
    assert torch.equal(out, product * -3)


@pytest.mark.gpu
def test_a_cuda_graph_keeps_the_number_of_each_call():
    a, b = exact_pair(8, 16, 128, "cuda")

    def scaled(factor):
        return fp8gemm.matmul(a, b, epilogue=lambda y: y * factor, out_dtype=torch.float32)

    product = scaled(1.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled, halved = scaled(2.0), scaled(0.5)
    scaled(7.0)
    graph.replay()
    assert torch.equal(doubled, product * 2)
    assert torch.equal(halved, product / 2)
