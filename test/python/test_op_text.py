"""No argument of a custom op breaks the comment into which Inductor copies it on a GPU."""

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

import fp8gemm
from fp8gemm import inductor
from support import PER_TENSOR, WEIGHTS, gaussian


def list_our_nodes(function, *arguments):
    """As Inductor prints them, for both passes. The results are those of an eager call."""
    printed = []

    def note(module, _):
        inductor.ScaledMmPass()(module.graph)
        module.recompile()
        printed.extend(node.format_node() for node in module.graph.nodes)
        return make_boxed_func(module)

    torch._dynamo.reset()
    backend = aot_autograd(fw_compiler=note, bw_compiler=note)
    result = torch.compile(function, backend=backend, fullgraph=True)(*arguments)
    torch.testing.assert_close(result, function(*arguments))
    if result.requires_grad:
        result.sum().backward()
    return [each for each in printed if "ops.fp8gemm" in each]


def assert_single_lines(nodes):
    assert any("yield" in each for each in nodes)
    assert all(len(each.splitlines()) == 1 for each in nodes)


def test_an_epilogue_and_a_schedule():
    w = gaussian(64, 128, WEIGHTS, "cpu")
    schedule = "#fp8gemm.schedule<\r\n  tile = [64, 8]\r\n>"

    def multiply(x):
        return fp8gemm.matmul(x, w, epilogue=lambda y: y * y, schedule=schedule)

    assert_single_lines(list_our_nodes(multiply, torch.randn(5, 128).bfloat16()))


def test_an_epilogue_that_the_pass_fuses():
    a, b = (gaussian(32, 128, PER_TENSOR, "cpu") for _ in range(2))

    def multiply(x, w, x_scale, w_scale):
        return torch._scaled_mm(x, w.t(), x_scale, w_scale.t(), out_dtype=torch.float32).relu()

    assert_single_lines(list_our_nodes(multiply, a.data, b.data, a.scale, b.scale))


def test_the_activation_of_experts():
    x, ids, shares = torch.randn(3, 128).bfloat16(), torch.tensor([[0], [1], [0]]), torch.ones(3, 1)
    weights = [gaussian((2, n), 128, WEIGHTS, "cpu") for n in (256, 128)]

    def serve(x):
        return fp8gemm.moe(x, *weights, ids, shares, activation=lambda gate, up: gate * up)

    assert_single_lines(list_our_nodes(serve, x))
    layer = fp8gemm.nn.Experts(2, 128, 128, dtype=x.dtype)
    assert_single_lines(list_our_nodes(layer, x, ids, shares))
