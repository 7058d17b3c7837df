"""`fp8gemm.quantize` against its formula, bit for bit."""

import itertools
import math

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core._quantizers import Quantization, Scales
from fp8gemm._ops import _launch
from quantized import assert_quantized, padded_groups, scale_values, values_of, varied
from support import (
    E4M3,
    E5M2,
    E8M0,
    NAN_BYTE,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    among_nans,
    bits,
    restrided,
)

BLOCKS = list(itertools.product((1, 32, 64, 128, None), (32, 64, 128, None)))
TRANSPOSE = pytest.mark.parametrize("transpose", [False, True], ids=["as-is", "transposed"])


def check(x, block=TOKENS, *, dtype=E4M3, scale_format=None, transpose=False, **options):
    result = fp8gemm.quantize(
        x, block, dtype=dtype, scale_format=scale_format, transpose=transpose, **options
    )
    values = values_of(x).mT if transpose else values_of(x)
    assert_quantized(result, values, block, dtype, scale_format)
    return result


def check_groups(x, groups, block=TOKENS):
    result, padded = fp8gemm.quantize(x, block, transpose=True, groups=groups)
    values, counts = padded_groups(values_of(x), testing.group_spans(groups, len(x.data)))
    assert_quantized(result, values, block)
    assert (padded.kind, padded.tensor.tolist()) == ("along_k", counts)
    return result, padded


@TRANSPOSE
@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_every_block(device, block, transpose):
    check(varied(2, 163, 168, device=device), block, transpose=transpose)


@pytest.mark.parametrize("scale_format", ["f32", "ue8m0"])
@pytest.mark.parametrize("dtype", [E4M3, E5M2, torch.int8], ids=str)
@pytest.mark.parametrize("source", [torch.bfloat16, torch.float16, torch.float32], ids=str)
def test_every_type(device, source, dtype, scale_format):
    x = varied(19, 256, device=device, dtype=source)
    result = check(x, dtype=dtype, scale_format=scale_format)
    assert result.scale.dtype == (torch.float32 if scale_format == "f32" else E8M0)


@pytest.mark.parametrize("k", [1, 7, 127, 129, 384, 512, 1000, 7168, 16384, 16392])
@pytest.mark.parametrize("block", [TOKENS, PER_ROW], ids=str)
def test_any_k(device, block, k):
    check(varied(5, k, device=device), block)


@TRANSPOSE
@pytest.mark.parametrize("block", [TOKENS, WEIGHTS, PER_ROW, PER_TENSOR], ids=str)
def test_any_rows_share_one_kernel(device, empty_cache, compilations, block, transpose):
    for rows in (0, 1, 3, 8, 83, 128, 257):
        check(varied(rows, 136, device=device), block, transpose=transpose)
    assert len(compilations) == 1


@pytest.mark.parametrize("shape", [(3, 0), (0, 0), (0, 5, 64)], ids=str)
@pytest.mark.parametrize("block", [TOKENS, PER_ROW, PER_TENSOR], ids=str)
def test_no_elements(device, block, shape):
    check(varied(*shape, device=device), block)


@TRANSPOSE
@pytest.mark.parametrize(
    ("strides", "offset"),
    [((576, 1), 0), ((137, 1), 0), ((136, 1), 1), ((1, 40), 0), ((1, 41), 0), ((300, 2), 0)],
    ids=["padded", "odd-pitch", "misaligned", "by-columns", "odd-columns", "gaps"],
)
def test_any_strides(device, strides, offset, transpose):
    check(restrided(varied(40, 136, device=device), strides, offset), transpose=transpose)


def test_a_broadcast_source(device):
    check(varied(1, 136, device=device).expand(9, 136))


@pytest.mark.parametrize(("strides", "offset"), [((139, 1), 0), ((136, 1), 3), ((1, 9), 0)])
def test_the_op_writes_any_strides(device, strides, offset):
    x = varied(9, 136, device=device)
    data, memory = among_nans(x.shape, strides, E4M3, device, offset)
    scale = torch.empty(9, 2, device=device)
    problem = Quantization(x.dtype, 2, 136, E4M3, Scales(scale.dtype, TOKENS, "plain"))
    _launch.launch(problem, (x, data, scale), target=None)
    assert_quantized(Scaled(data, scale, TOKENS), values_of(x), TOKENS)
    bits(data).fill_(-1)
    assert bool((memory == NAN_BYTE).all()), "the kernel wrote outside its result"


def test_the_layout_is_the_matmuls_fastest(device):
    tokens = fp8gemm.quantize(varied(83, 136, device=device))
    assert (tokens.data.stride(), tokens.scale.stride()) == ((144, 1), (1, 84))
    weights = fp8gemm.quantize(varied(2, 163, 168, device=device), WEIGHTS)
    assert weights.scale.is_contiguous()


@pytest.mark.parametrize("scale_format", ["f32", "ue8m0"])
@pytest.mark.parametrize("dtype", [E4M3, E5M2, torch.int8], ids=str)
def test_zeros_nan_infinity_and_extremes(device, dtype, scale_format):
    x = varied(8, 256, device=device, dtype=torch.float32)
    x[0, :128], x[1, :128] = 0, -0.0
    x[2, 5], x[3, 127], x[4, 0] = math.nan, math.inf, -math.inf
    x[5, 9] = torch.finfo(torch.float32).max
    x[6] *= 1e-42
    x[7] *= 1e-37
    result = check(x, dtype=dtype, scale_format=scale_format)
    values = testing.dequantize(result)
    assert scale_values(result)[:2, 0].tolist() == [2.0**-126] * 2
    assert not values[:2, :128].any()
    assert values[2:5, :128].isnan().all()
    assert int((~values.isfinite()).sum()) == 3 * 128


@pytest.mark.parametrize("block", [WEIGHTS, PER_TENSOR], ids=str)
def test_nan_stays_in_its_matrix(device, block):
    x = varied(2, 163, 168, device=device)
    x[0, 130, 3] = -math.nan
    is_nan = scale_values(check(x, block)).isnan()
    assert is_nan.sum(dim=(1, 2)).tolist() == [1, 0]


def test_ue8m0_rounds_up(device):
    x = torch.zeros(4, 256)
    x[:, 0] = torch.tensor([448, math.nextafter(448, 0), 448 + 2**-15, 224])
    result = check(x.to(device), scale_format="ue8m0")
    assert bits(result.scale[:, 0]).tolist() == [127, 127, -128, 126]


@TRANSPOSE
@pytest.mark.parametrize("layout", ["packed", "swizzled"])
@pytest.mark.parametrize("block", [(1, 32), WEIGHTS, (None, 128), PER_ROW], ids=str)
def test_layouts_are_written_directly(device, block, layout, transpose):
    x = varied(2, 163, 168, device=device)
    result = check(x, block, scale_format="ue8m0", scale_layout=layout, transpose=transpose)
    repacked = fp8gemm.pack_scales(result, scale_layout=layout)
    assert torch.equal(bits(result.scale), bits(repacked.scale))


@TRANSPOSE
@pytest.mark.parametrize(
    ("block", "options"),
    [
        (TOKENS, {}),
        (WEIGHTS, {"dtype": E5M2, "scale_format": "ue8m0"}),
        ((1, 32), {"scale_layout": "swizzled"}),
        (PER_ROW, {"dtype": torch.int8}),
    ],
    ids=str,
)
def test_a_scaled_source(device, block, options, transpose):
    source = fp8gemm.quantize(varied(2, 163, 168, device=device), block, **options)
    check(source, transpose=transpose)


def test_a_scaled_source_by_columns_with_one_bf16_scale(device):
    data = restrided(varied(40, 136, device=device).clamp(-400, 400).to(E4M3), (1, 40))
    check(Scaled(data, torch.tensor(0.3, dtype=torch.bfloat16, device=device), PER_TENSOR), PER_ROW)


@TRANSPOSE
@pytest.mark.parametrize("strides", [(16, 1), (1, 8)], ids=["by-rows", "by-columns"])
def test_no_row_takes_the_scale_of_the_last(device, strides, transpose):
    data, scale = torch.full((8, 16), 448.0), torch.ones(8)
    data[-1], scale[-1] = 1, 1000
    source = Scaled(restrided(data.to(E4M3).to(device), strides), scale.to(device), PER_ROW)
    check(source, WEIGHTS, transpose=transpose)


@pytest.mark.parametrize("count", [1, 5, 67])
def test_a_list_is_stacked(device, count):
    weights = [varied(40, 24, device=device) for _ in range(count)]
    weights[-1] = restrided(weights[-1], (27, 1), offset=1)
    check(weights, (32, 32), transpose=True)


@pytest.mark.parametrize("block", [TOKENS, PER_TENSOR], ids=str)
def test_a_list_is_stacked_as_it_is(device, block):
    check([varied(9, 136, device=device) for _ in range(64)], block)


def test_stacked_weights_flatten_to_fastdeploys_layouts(device):
    weights = [varied(1024, 128, device=device) for _ in range(2)]
    plain = check(weights, WEIGHTS, transpose=True)
    assert plain.data.view(256, 1024).is_contiguous()
    assert plain.scale.view(2, 8).is_contiguous()
    packed = check(weights, WEIGHTS, transpose=True, scale_format="ue8m0", scale_layout="packed")
    assert packed.scale.view(256, 2).stride() == (1, 256)


@pytest.mark.parametrize("block", [TOKENS, (1, 32), WEIGHTS, (None, 64)], ids=str)
def test_unaligned_groups(device, block):
    x = varied(300, 72, device=device)
    x[290:] = math.nan
    check_groups(x, Groups.counts([1, 0, 33, 127, 129]), block)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("kind", ["counts", "ends"])
def test_any_values_on_the_device_share_one_kernel(device, empty_cache, compilations, kind, dtype):
    x = varied(140, 16, device=device)
    for values in ([0, 0, 0], [0, 5, 135], [0, 0, 140], [7, 9, 124]):
        check_groups(x, getattr(Groups, kind)(torch.tensor(values, dtype=dtype, device=device)))
    assert len(compilations) == 1


@pytest.mark.parametrize(("rows", "counts"), [(0, [0, 0]), (130, []), (0, [])], ids=str)
def test_no_tokens_or_no_groups(device, rows, counts):
    check_groups(varied(rows, 16, device=device), Groups.counts(counts))


def test_many_groups(device):
    counts = torch.randint(3, (300,)) * (torch.rand(300) < 0.1)
    check_groups(varied(int(counts.sum()), 8, device=device), Groups.counts(counts.to(device)))


def test_groups_of_a_scaled_source(device):
    tokens = fp8gemm.quantize(varied(300, 136, device=device))
    check_groups(tokens, Groups.ends([1, 1, 34, 161, 290]))


def test_the_weight_gradient_of_unaligned_groups(device):
    counts = [1, 0, 33, 127, 129]
    x, dy = (torch.randn(290, width, device=device) for width in (128, 64))
    a, padded = check_groups(dy, Groups.counts(counts))
    b, _ = check_groups(x, Groups.counts(counts))
    result = fp8gemm.matmul(a, b, groups=padded, out_dtype=torch.float32)
    expected = testing.reference(a, b, padded)
    assert testing.relative_error(result, expected) <= testing.tolerance(torch.float32)
    parts = zip(dy.double().split(counts), x.double().split(counts), strict=True)
    unquantized = torch.stack([left.T @ right for left, right in parts])
    # Each operand is within the contract's 3e-2, and their errors are independent.
    assert testing.relative_error(result, unquantized) <= math.hypot(3e-2, 3e-2)


@pytest.mark.parametrize("block", [WEIGHTS, PER_TENSOR], ids=str)
def test_no_order_of_warps_changes_the_result(block):
    x = varied(2, 163, 168, device="cpu")
    for seed in range(1, 4):
        with fp8gemm.simulator(seed=seed):
            check(x, block, transpose=True)


MATRIX = torch.zeros(4, 128, dtype=torch.bfloat16)
BY_GROUPS = {"transpose": True, "groups": Groups.counts([1, 3])}


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ("x", {}, TypeError, "a tensor, a Scaled or a list, not str"),
        (MATRIX.double(), {}, TypeError, "the dtype of x"),
        (MATRIX.to(E4M3), {}, TypeError, "without a scale must hold"),
        (MATRIX[0], {}, ValueError, "x must have two dimensions"),
        (MATRIX[None, None], {}, ValueError, "x must have two or three dimensions"),
        (MATRIX.to("meta"), {}, ValueError, "not on meta"),
        (MATRIX.clone().requires_grad_(), {}, ValueError, "requires grad"),
        (MATRIX[:1].expand(2**30 + 1, 128)[:, :0], {}, ValueError, "at most 1073741824"),
        ([], {}, ValueError, "empty list"),
        ([MATRIX, None], {}, TypeError, r"x\[1\] must be a tensor"),
        ([MATRIX[None]], {}, ValueError, r"x\[0\] must have two dimensions"),
        ([MATRIX, MATRIX[:2]], {}, ValueError, r"x\[1\] is \[2, 128\]"),
        ([MATRIX, MATRIX.half()], {}, ValueError, "of torch.float16, but"),
        ([MATRIX, MATRIX.to("meta")], {}, ValueError, "on one device"),
        (MATRIX, {"block": (1, 16)}, ValueError, "blocks that span 16 of K"),
        (MATRIX, {"dtype": torch.uint8}, TypeError, "data must hold .* 'ui8'"),
        (MATRIX, {"scale_format": "bf16"}, ValueError, "scale_format must be"),
        (MATRIX, {"scale_layout": []}, ValueError, "scale_layout must be"),
        (MATRIX, {"scale_format": "f32", "scale_layout": "packed"}, ValueError, "always 'ue8m0'"),
        (MATRIX, {"transpose": 1}, TypeError, "transpose must be a bool"),
        (MATRIX, {"target": "sm_1"}, ValueError, "sm_1"),
        (MATRIX, BY_GROUPS | {"groups": [4]}, TypeError, "groups must be a Groups"),
        (MATRIX, BY_GROUPS | {"groups": Groups.masked([4])}, ValueError, "only as counts or ends"),
        (MATRIX, BY_GROUPS | {"groups": Groups.counts([5])}, ValueError, "reaches 5, but M is 4"),
        (MATRIX, BY_GROUPS | {"groups": Groups.counts([0] * 4097)}, ValueError, "at most 4096"),
        (MATRIX, BY_GROUPS | {"transpose": False}, ValueError, "only to transpose"),
        (MATRIX, BY_GROUPS | {"block": PER_ROW}, ValueError, "K of several groups"),
        ([MATRIX], BY_GROUPS, ValueError, "a single matrix"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=message):
        fp8gemm.quantize(x, **options)


def test_int8_feeds_matmul(device):
    x = fp8gemm.quantize(torch.randn(64, 256).to(device), dtype=torch.int8)
    result = fp8gemm.matmul(x, x, out_dtype=torch.float32)
    assert testing.relative_error(result, testing.reference(x, x)) < 1e-6
