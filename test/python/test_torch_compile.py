"""Under torch.compile, each call gives the bits that it gives eagerly."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils._python_dispatch import TorchDispatchMode

import fp8gemm
from fp8gemm import Compressed, Groups, Scaled
from support import E4M3, PER_ROW, TOKENS, WEIGHTS, bits, device_groups, gaussian
from test_tracing import FUNCTIONS as EAGER_FUNCTIONS

N, K = 64, 256
# Dynamo cannot trace `~` on an object of ours.
FUNCTIONS = EAGER_FUNCTIONS | {
    "logic": lambda x, t: ((t > 0) & (x > 0) | (x < 2).logical_not() ^ (x > t)) * -abs(x)
}


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


def tensors_in(value):
    if isinstance(value, tuple):
        return [tensor for each in value for tensor in tensors_in(each)]
    if isinstance(value, Scaled):
        return [value.data, value.scale]
    if isinstance(value, Compressed):
        return [value.data, value.metadata, value.scale]
    return [value.tensor if isinstance(value, Groups) else value]


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    for one, other in zip(tensors_in(actual), tensors_in(expected), strict=True):
        assert one.dtype == other.dtype
        assert torch.equal(bits(one), bits(other))


def check(function, make_arguments, sizes=(5, 83), backend="aot_eager"):
    """Gives the number of graphs that served those values of M."""
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
    # One compilation may reach the backend several times, if Dynamo restarts.
    counts = set()
    for m in sizes:
        arguments = make_arguments(m)
        assert_same(compiled(*arguments), function(*arguments))
        counts.add(counter.frame_count)
    return len(counts)


def activations(m, device):
    return torch.randn(m, K, dtype=torch.bfloat16, device=device)


def test_inductor_changes_no_bit_with_a_dynamic_m(device):
    w = gaussian(N, K, WEIGHTS, device)

    def linear(x):
        a = fp8gemm.quantize(x)
        return fp8gemm.matmul(a, w), a

    graphs = check(linear, lambda m: [activations(m, device)], (1, 5, 83), "inductor")
    assert graphs == 2  # PyTorch specializes a size of 1.


def test_scales_that_inductor_reads_and_writes(device):
    w = gaussian(N, K, WEIGHTS, device)

    def linear(x):
        a = fp8gemm.quantize(x)
        return fp8gemm.matmul(Scaled(a.data, a.scale * 2, TOKENS), w)

    assert check(linear, lambda m: [activations(m, device)], backend="inductor") == 1


@pytest.mark.parametrize(
    "options",
    [
        {"epilogue": "gelu"},
        {"epilogue": ["relu", "softmax"], "out_dtype": torch.float32},
        {
            "epilogue": "swiglu",
            "out_dtype": E4M3,
            "out_block": (1, 32),
            "out_scale_format": "ue8m0",
        },
    ],
    ids=["gelu", "softmax", "quantized"],
)
def test_bias_and_named_epilogues(device, options):
    w, bias = gaussian(N, K, WEIGHTS, device), torch.randn(N, device=device)

    def linear(a):
        return fp8gemm.matmul(a, w, bias=bias, **options)

    assert check(linear, lambda m: [gaussian(m, K, TOKENS, device)]) == 1


@pytest.mark.parametrize("after", [(), ("swiglu",)])
def test_a_function_as_the_epilogue(device, after):
    w, bias = gaussian(N, K, WEIGHTS, device), torch.randn(N, device=device)

    def linear(a, residual):
        def finish(x):
            y = torch.where(x > 0, torch.tanh(x * 0.1), torch.nn.functional.silu(x))
            return residual * y.clamp(min=-0.25) + residual - 2 / (x * x + 1)

        return fp8gemm.matmul(a, w, bias=bias, epilogue=[finish, *after])

    def arguments(m):
        return gaussian(m, K, TOKENS, device), torch.randn(m, N, device=device)

    assert check(linear, arguments) == 1


@pytest.mark.parametrize(
    "name", ["tensor-first", "comparisons", "logic", "classes", "modules", "in-place"]
)
def test_dynamo_traces_a_function_as_an_eager_call_does(name):
    a, w = gaussian(5, 128, TOKENS, "cpu"), gaussian(8, 128, WEIGHTS, "cpu")

    def linear(t):
        return fp8gemm.matmul(a, w, epilogue=lambda x: FUNCTIONS[name](x, t))

    check(linear, lambda m: [torch.randn(m, 8)], sizes=[5], backend="eager")


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_graph_break_leaves_the_call_to_python(device):
    w = gaussian(N, K, WEIGHTS, device)

    def double(x):
        torch._dynamo.graph_break()
        return x * 2

    def linear(x):
        return fp8gemm.matmul(fp8gemm.quantize(x), w, epilogue=double) + 1

    x = activations(5, device)
    assert_same(torch.compile(linear, backend="eager")(x), linear(x))


def test_a_captured_number_that_changes(device):
    w, slopes = gaussian(N, K, WEIGHTS, device), iter([0.5, 3.0])

    def linear(a, slope):
        return fp8gemm.matmul(a, w, epilogue=lambda x: x * slope)

    check(linear, lambda m: [gaussian(m, K, TOKENS, device), next(slopes)])


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_out_is_written_in_place(device, backend):
    w = gaussian(N, K, WEIGHTS, device)

    def add(a, wide):
        fp8gemm.matmul(a, w, out=wide[:, N:], accumulate=True)

    compiled = torch.compile(add, fullgraph=True, dynamic=True, backend=backend)
    for m in (5, 83):
        a, expected = gaussian(m, K, TOKENS, device), torch.randn(m, 2 * N, device=device)
        actual = expected.clone()
        add(a, expected)
        compiled(a, actual)
        assert_same(actual, expected)


def test_a_scaled_out(device):
    w = gaussian(N, K, WEIGHTS, device)

    def linear(a):
        data = torch.empty(a.data.shape[0], N, dtype=E4M3, device=device)
        scale = torch.empty(a.data.shape[0], 1, device=device)
        return fp8gemm.matmul(a, w, out=Scaled(data, scale, TOKENS))

    assert check(linear, lambda m: [gaussian(m, K, TOKENS, device)]) == 1


@pytest.mark.parametrize("kind", ["counts", "row_ids", "list", "masked"])
def test_groups(device, kind):
    w = gaussian((3, N), K, WEIGHTS, device)

    def experts(a, values):
        if kind == "masked":
            return fp8gemm.matmul(a, w, groups=Groups.masked(values, expected_m=8))[:, :2]
        groups = Groups.row_ids(values) if kind == "row_ids" else Groups.counts(values)
        return fp8gemm.matmul(a, w, groups=groups)

    def arguments(m):
        values = {"row_ids": [1] * m, "masked": [2, 3, m]}.get(kind, [2, 0, m - 3])
        if kind != "list":
            values = torch.tensor(values, dtype=torch.int32, device=device)
        return gaussian((3, m) if kind == "masked" else m, K, TOKENS, device), values

    assert check(experts, arguments) == 1


def test_a_weight_gradient(device):
    def gradient(x, groups):
        a, padded = fp8gemm.quantize(x, transpose=True, groups=groups)
        return fp8gemm.matmul(a, a, groups=padded), padded

    def arguments(m):
        return activations(m, device)[:, :N], device_groups("counts", [2, m - 2], device)

    assert check(gradient, arguments) == 1


def test_compress_and_sparse_operands(device):
    dense = gaussian(N, K, PER_ROW, device)
    outside = fp8gemm.compress(dense, prune=True)

    def linear(a):
        inside = fp8gemm.compress(dense, prune=True)
        return fp8gemm.matmul(a, inside), fp8gemm.matmul(a, outside), inside

    assert check(linear, lambda m: [gaussian(m, K, PER_ROW, device)]) == 1


@pytest.mark.parametrize("layout", ["packed", "swizzled"])
def test_pack_scales_and_stacks(device, layout):
    def convert(x):
        a = fp8gemm.quantize(x, (1, 32), scale_format="ue8m0")
        packed = fp8gemm.pack_scales(a, scale_layout=layout)
        plain = fp8gemm.pack_scales(packed, out=torch.empty(a.scale.shape, device=device))
        return packed, plain, fp8gemm.quantize(packed), fp8gemm.quantize([x, -x])

    assert check(convert, lambda m: [activations(m, device)]) == 1


def test_checks_of_values_run_with_the_graph(device):
    compiled = torch.compile(fp8gemm.compress, fullgraph=True, backend="aot_eager")
    with pytest.raises(ValueError, match="not 2:4 sparse"):
        compiled(torch.ones(8, 128, device=device).to(E4M3))


def test_bad_arguments_keep_their_message(device):
    compiled = torch.compile(fp8gemm.matmul, fullgraph=True, backend="aot_eager")
    with pytest.raises(RuntimeError, match="must have the same K"):
        compiled(gaussian(8, 128, TOKENS, device), gaussian(N, K, WEIGHTS, device))


def test_a_tensor_that_requires_grad_is_refused(device):
    compiled = torch.compile(fp8gemm.quantize, fullgraph=True, backend="aot_eager")
    x = activations(5, device).requires_grad_()
    with pytest.raises(RuntimeError, match="requires grad"):
        compiled(x)
    with torch.no_grad():
        assert_same(compiled(x), fp8gemm.quantize(x))


def test_schemas_and_fake_results_agree_with_the_real_ones(device):
    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "fp8gemm":
                calls.append((op, args))
            return op(*args, **(kwargs or {}))

    # opcheck cannot compare FP8 tensors.
    x = activations(5, device)
    with Recorder():
        a = fp8gemm.quantize(x, dtype=torch.int8)
        fp8gemm.matmul(a, a, out=fp8gemm.matmul(a, a))
        fp8gemm.pack_scales(a, out=fp8gemm.pack_scales(a).scale)
        fp8gemm.compress(a, prune=True)
    assert len({op for op, _ in calls}) == 6
    for op, arguments in calls:
        torch.library.opcheck(op, arguments, test_utils=("test_schema", "test_faketensor"))


@pytest.mark.gpu
def test_inductor_captures_cuda_graphs():
    w = gaussian(N, K, WEIGHTS, "cuda")

    def linear(x):
        return fp8gemm.matmul(fp8gemm.quantize(x), w, epilogue="relu")

    compiled = torch.compile(linear, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = activations(83, "cuda")
        assert_same(compiled(x), linear(x))
