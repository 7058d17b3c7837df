"""The Inductor pass replaces scaled matmuls, fuses what follows, and keeps the results."""

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._inductor.decomposition import select_decomp_table
from torch.nn import functional

from fp8gemm import Groups, inductor, pack_scales, testing
from fp8gemm._ops import _matmul
from fp8gemm._tensors import _checks
from support import E4M3, E8M0, PER_ROW, PER_TENSOR, TOKENS, WEIGHTS, gaussian

M, N, K = 256, 256, 256
VIEWS = {"permute", "reshape", "view", "slice", "unsqueeze", "getitem", "sym_size"}
F32 = torch.float32
RECIPES = [(PER_TENSOR, PER_TENSOR), (PER_ROW, PER_ROW), (TOKENS, WEIGHTS), (WEIGHTS, TOKENS)]


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


def work_in(graph):
    """The name of each op that computes a tensor, but for views."""
    names = [
        getattr(node.target, "overloadpacket", node.target).__name__
        for node in graph.nodes
        if node.op == "call_function" and not isinstance(node.meta.get("val"), torch.SymInt)
    ]
    return [name for name in names if name not in VIEWS]


def run_pass(function, *arguments, dynamic=False):
    """The result and the ops. The graph is Inductor's, but is run without generating code."""
    work = []

    def apply(module, _):
        inductor.ScaledMmPass()(module.graph)
        module.graph.lint()
        module.recompile()
        work[:] = work_in(module.graph)
        return module

    backend = aot_autograd(fw_compiler=apply, decompositions=select_decomp_table())
    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)
    return compiled(*arguments), work


def scaled_mm(a, b, out_dtype=F32, **options):
    return torch._scaled_mm(
        a.data, b.data.t(), a.scale, b.scale.t(), out_dtype=out_dtype, **options
    )


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert testing.relative_error(actual, expected) <= testing.tolerance(actual.dtype)


@pytest.fixture
def pair(device):
    return gaussian(24, K, PER_ROW, device), gaussian(N, K, PER_ROW, device)


@pytest.mark.parametrize("blocks", RECIPES, ids=str)
def test_recipes_are_told_by_shape(device, blocks):
    a, b = gaussian(M, K, blocks[0], device), gaussian(N, K, blocks[1], device)
    bias = torch.randn(N, dtype=torch.bfloat16, device=device)
    result, work = run_pass(lambda: scaled_mm(a, b, torch.bfloat16, bias=bias))
    assert work == ["matmul"]
    assert_close(result, testing.reference(a, b, bias=bias))


def stated_scale(operand, side):
    """Its scales as `functional.scaled_mm` takes them, and their recipe."""
    scale, kinds = operand.scale, functional.ScalingType
    if operand.block == TOKENS:
        return scale.t().contiguous().t(), kinds.BlockWise1x128
    if operand.block == WEIGHTS:
        padded = functional.pad(scale.contiguous(), (0, 2), value=torch.nan)
        return padded.t(), kinds.BlockWise128x128
    kind = kinds.RowWise if operand.block == PER_ROW else kinds.TensorWise
    return scale.t() if side == "b" else scale, kind


@pytest.mark.parametrize("stated", [False, True])
def test_swizzled_mx_scales(device, stated):
    a, b = (
        pack_scales(gaussian(rows, K, (1, 32), device, E4M3, E8M0), scale_layout="swizzled")
        for rows in (24, N)
    )
    data, sa, sb = (a.data, b.data.t()), a.scale.flatten(), b.scale.flatten()
    kind, swizzle = functional.ScalingType.BlockWise1x32, functional.SwizzleType.SWIZZLE_32_4_4

    def linear():
        if stated:
            return functional.scaled_mm(*data, sa, kind, sb, kind, swizzle, swizzle, None, F32)
        return torch._scaled_mm(*data, sa, sb, out_dtype=F32)

    result, work = run_pass(linear)
    assert work == ["matmul"]
    assert_close(result, testing.reference(a, b))


@pytest.mark.parametrize("blocks", [*RECIPES, (TOKENS, TOKENS)], ids=str)
def test_stated_recipes(device, blocks):
    a, b = gaussian(M, K, blocks[0], device), gaussian(N, K, blocks[1], device)
    scales = *stated_scale(a, "a"), *stated_scale(b, "b")
    bias = torch.randn(N, dtype=torch.bfloat16, device=device)
    result, work = run_pass(lambda: functional.scaled_mm(a.data, b.data.t(), *scales, bias=bias))
    assert work == ["matmul"]
    assert_close(result, testing.reference(a, b, bias=bias))


def test_inductor_replaces_functional_scaled_mm(pair):
    a, b = pair
    kind = functional.ScalingType.RowWise

    def linear(data, scale):
        return functional.scaled_mm(data, b.data.t(), scale, kind, b.scale.t(), kind).relu()

    # Without fullgraph, as a graph break would leave the call to PyTorch and raise nothing.
    compiled = torch.compile(linear, options=inductor.options())
    compiled(a.data, a.scale)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        result = compiled(a.data, a.scale)
    ops = {event.name for event in profile.events()}
    assert "fp8gemm::matmul" in ops
    assert not ops & {"aten::_scaled_mm_v2", "aten::relu"}
    assert_close(result, testing.reference(a, b).relu())


@pytest.mark.parametrize(
    "after",
    [
        functional.gelu,
        lambda y: functional.gelu(y, approximate="tanh"),
        lambda y: 1 - functional.silu(y) / 3,
        lambda y: functional.leaky_relu(y).clamp(max=9) ** 2,
        lambda y: y.masked_fill((y < -5) | ~(y < 5), 0).bfloat16(),
    ],
    ids=["gelu", "gelu_tanh", "silu", "leaky_relu", "masks"],
)
def test_activations_are_fused(pair, after):
    result, work = run_pass(lambda: after(scaled_mm(*pair)))
    assert [name for name in work if name != "scalar_tensor"] == ["matmul"]
    assert_close(result, after(run_pass(lambda: scaled_mm(*pair))[0]).double())


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "fused"),
    [((), True), ((N,), True), ((4, 6, 1), True), ((4, 6, N), True), ((6, N), False)],
    ids=str,
)
def test_other_tensors_are_read_across_a_reshape(pair, device, shape, fused, dynamic):
    def block(other, residual):
        return scaled_mm(*pair).view(residual.shape).relu() * other + residual

    other, residual = torch.randn(shape, device=device), torch.randn(4, 6, N, device=device)
    result, work = run_pass(block, other, residual, dynamic=dynamic)
    assert work == (["matmul"] if fused else ["matmul", "mul", "add"])
    assert_close(result, testing.reference(*pair).view(4, 6, N).relu() * other + residual)


def test_a_value_that_others_read_ends_the_epilogue(pair):
    def normalize():
        y = scaled_mm(*pair).relu()
        return y * 2 / y.sum(-1, keepdim=True)

    result, work = run_pass(normalize)
    assert sorted(work) == ["div", "matmul", "mul", "sum"]
    y = testing.reference(*pair).relu()
    assert_close(result, y * 2 / y.sum(-1, keepdim=True))


def test_one_matmul_feeds_the_epilogue_of_another(pair, device):
    a, gate, up = *pair, gaussian(N, K, PER_ROW, device)
    result, work = run_pass(lambda: functional.silu(scaled_mm(a, gate)) * scaled_mm(a, up))
    assert work == ["matmul", "matmul"]
    expected = functional.silu(testing.reference(a, gate)) * testing.reference(a, up)
    assert testing.relative_error(result, expected) <= 2 * testing.tolerance(F32)


def test_an_fp8_result_is_left_alone(device):
    a, b = (gaussian(32, K, PER_TENSOR, device) for _ in range(2))
    _, work = run_pass(lambda: scaled_mm(a, b, E4M3))
    assert work == ["_scaled_mm"]


def test_inductor_runs_the_pass_in_training_with_a_dynamic_m(device, monkeypatch):
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, data, scale):
            return torch._scaled_mm(data, b.data.t(), scale, b.scale.t(), out_dtype=F32)

    def layer(data, scale):
        return Product.apply(data, scale) + bias

    b, bias = gaussian(N, K, PER_ROW, device), torch.randn(N, device=device, requires_grad=True)
    epilogues, multiply = [], _matmul.multiply

    def record(arguments):
        if not _checks.is_fake(arguments[0].data):
            epilogues.append(_matmul.Call(*arguments).epilogue)
        return multiply(arguments)

    monkeypatch.setattr(_matmul, "multiply", record)
    compiled = torch.compile(layer, fullgraph=True, options=inductor.options())
    for m in (5, 83):
        a = gaussian(m, K, PER_ROW, device)
        torch._dynamo.mark_dynamic(a.data, 0)
        torch._dynamo.mark_dynamic(a.scale, 0)
        result = compiled(a.data, a.scale)
        (epilogue,) = epilogues
        assert len(epilogue.inputs) == 1
        epilogues.clear()
        assert result.requires_grad
        assert_close(result.detach(), testing.reference(a, b) + bias.detach())


@pytest.mark.parametrize("ends", [[16, 16, 200], None], ids=["groups", "batch"])
def test_grouped_matmuls(device, ends):
    a = gaussian(M if ends else (3, M), K, PER_ROW, device)
    b = gaussian((3, N), K, PER_ROW, device)
    offsets = ends and torch.tensor(ends, dtype=torch.int32, device=device)

    def multiply(x, w, x_scale, w_scale, offsets):
        return torch._scaled_grouped_mm(
            x, w.mT, x_scale, w_scale, offsets, out_dtype=torch.bfloat16
        )

    y, work = run_pass(multiply, a.data, b.data, a.scale[..., 0], b.scale[..., 0], offsets)
    assert work == ["matmul"]
    expected = testing.reference(a, b, ends and Groups.ends(offsets))
    assert testing.relative_error(y, expected) <= testing.tolerance(y.dtype)


def make_weight_gradient(device, ends, k):
    """The arguments of `multiply_along_k`, and its result."""
    a, b = (torch.randn(rows, k, device=device).to(E4M3) for rows in (48, 32))
    a_scale, b_scale = (torch.rand(len(ends), len(x), device=device) for x in (a, b))
    expected = torch.stack(
        [a[:, i:j].double() @ b[:, i:j].double().T for i, j in zip([0, *ends], ends, strict=False)]
    )
    a[:, ends[-1] :] = b[:, ends[-1] :] = torch.nan
    offsets = torch.tensor(ends, dtype=torch.int32, device=device)
    arguments = a, b, a_scale.flatten(), b_scale.flatten(), offsets
    return arguments, expected * a_scale[..., None] * b_scale[:, None]


def multiply_along_k(a, b, a_scale, b_scale, offsets):
    return torch._scaled_grouped_mm(a, b.mT, a_scale, b_scale, offsets, out_dtype=torch.bfloat16)


def test_inductor_replaces_the_weight_gradient_of_experts(device):
    compiled = torch.compile(multiply_along_k, fullgraph=True, options=inductor.options())
    cases = [([16, 16, 208], 256), ([144, 288, 432], 432), ([0, 0, 128], 160)]
    for index, (ends, k) in enumerate(cases):
        arguments, expected = make_weight_gradient(device, ends, k)
        for operand in arguments[:2]:
            torch._dynamo.mark_dynamic(operand, 1)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert_close(compiled(*arguments), expected)


@pytest.mark.parametrize("ends", [[8, 32, 48], [32, 16, 48], [16, 32, 80]], ids=str)
def test_invalid_groups_along_k_are_reported(ends):
    (*tensors, _), _ = make_weight_gradient("cpu", [16, 32, 48], 64)
    with pytest.raises(ValueError, match="group"):
        run_pass(multiply_along_k, *tensors, torch.tensor(ends, dtype=torch.int32))
