"""One kernel quantizes a tensor both ways, and a layer may keep its weight quantized."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import fp8gemm
from fp8gemm import Groups, nn
from fp8gemm._core import _compiler, _devices
from fp8gemm._core._problem import Grouping
from fp8gemm._core._training import BothWays
from fp8gemm._ops._both_ways import Options, Source, quantize_both_ways
from fp8gemm._ops._derivatives import trace_both_passes
from support import E4M3, TOKENS, WEIGHTS, bits

BF16 = torch.bfloat16


def assert_same(actual, expected):
    for name in ("data", "scale"):
        assert torch.equal(bits(getattr(actual, name)), bits(getattr(expected, name))), name


@pytest.mark.parametrize("form", ["f32", "ue8m0"])
@pytest.mark.parametrize(
    ("shape", "block", "counts"),
    [
        ((300, 200), TOKENS, None),
        ((0, 200), TOKENS, None),
        ((2, 130, 260), WEIGHTS, None),
        ((300, 200), TOKENS, [1, 0, 129, 170]),
        # The rows of no group need more windows than the padding leaves.
        ((259, 131), TOKENS, [129]),
        ((300, 200), TOKENS, [0, 0, 0, 0]),
    ],
    ids=str,
)
def test_it_gives_the_bits_of_two_calls(device, shape, block, counts, form):
    groups = counts and Groups.counts(torch.tensor(counts, device=device))
    for _ in range(2):  # The second has a plan.
        x = (torch.randn(shape) * 2.0 ** torch.randint(-9, 9, shape)).to(device, BF16)
        plain, transposed, padded, *_ = quantize_both_ways(
            Source(x), Options(block, E4M3, form), groups and groups.tensor
        )
        expected = fp8gemm.quantize(x, block, scale_format=form, transpose=True, groups=groups)
        if groups:
            expected, spans = expected
            assert torch.equal(padded, spans.tensor)
        assert_same(transposed, expected)
        assert_same(plain, fp8gemm.quantize(x, block, scale_format=form))


@pytest.mark.parametrize("counts", [None, [100, 0, 129, 1]], ids=str)
@pytest.mark.parametrize(
    ("columns", "step", "dtype"), [(200, 1, BF16), (203, 1, BF16), (400, 2, torch.float32)], ids=str
)
def test_it_gathers_and_sums(device, counts, columns, step, dtype):
    x = torch.randn(40, columns, device=device, dtype=dtype)[:, ::step]
    # The first and the last id name no row.
    ids = torch.randint(-1, 41, (300,), device=device)
    rows = torch.cat([x, torch.zeros_like(x[:1])])[ids]
    groups = counts and torch.tensor(counts, device=device)
    options = Options(TOKENS, E4M3, "f32", sums_columns=True)
    actual = quantize_both_ways(Source(x, gather=ids), options, groups)
    expected = quantize_both_ways(Source(rows), options._replace(sums_columns=False), groups)
    assert_same(actual.plain, expected.plain)
    assert_same(actual.transposed, expected.transposed)
    parts = rows[: sum(counts or [300])].split(counts or 300)
    sums = torch.stack([part.double().sum(0) for part in parts])
    torch.testing.assert_close(actual.column_sums, sums.float())


@pytest.mark.skipif(not _compiler.has_assembler("sm_90a"), reason="needs ptxas")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [torch.float32, torch.float8_e8m0fnu], ids=str)
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("source", ["stored", "gathered", "forward", "backward"])
def test_a_layer_of_experts_gets_no_warning_of_spills(source, has_bias, scale):
    share = torch.float32, True
    inputs = {"forward": (share,), "backward": (share, (BF16, False))}.get(source, ())
    function = trace_both_passes("swiglu")._asdict().get(source)
    ids = torch.int64 if source == "gathered" else None
    of_source = BF16, 2, 7168, inputs, ids, Grouping("counts", 32), function
    problem = BothWays(*of_source, E4M3, scale, TOKENS, True, has_bias, source == "backward")
    options = _devices.gpu_options(90, 132, None)
    assert _compiler.compile_variant(problem.to_mlir(), options, 0).image.startswith(b"\x7fELF")


def both_passes(call, layer, x, *arguments, **options):
    y = call(x, *arguments, **options)
    return y, *torch.autograd.grad(y, [x, layer.weight], torch.ones_like(y))


@pytest.mark.parametrize("way", ["eager", "grouped", "checkpointed", "compiled"])
def test_only_the_caller_keeps_a_quantized_weight(device, way):
    layer, arguments = nn.Linear(128, 64, False, device, BF16), ()
    if way == "grouped":
        layer, arguments = nn.GroupedLinear(2, 128, 64, False, device, BF16), ([3, 5],)
    call = {
        "checkpointed": lambda x, **options: checkpoint(layer, x, use_reentrant=False, **options),
        "compiled": torch.compile(layer, fullgraph=True, backend="aot_eager"),
    }.get(way, layer)
    x = torch.randn(8, 128, dtype=BF16, device=device, requires_grad=True)

    def check(factor, **options):
        y, dx, dw = both_passes(call, layer, x, *arguments, **options)
        expected = factor * first[0], factor * first[1], first[2]
        torch.testing.assert_close((y, dx, dw), expected, rtol=0, atol=0)

    first = both_passes(layer, layer, x, *arguments)
    check(1, is_first_microbatch=True)
    layer.weight.data.mul_(2)  # As by an optimizer that leaves the version alone.
    check(1, is_first_microbatch=False)
    check(2, is_first_microbatch=True)
    layer.weight.data.mul_(2)
    check(4)
    check(4, is_first_microbatch=False)
    layer.load_state_dict({"weight": 2 * layer.weight})
    check(8, is_first_microbatch=False)
