"""Matmuls and layers with weights of 4 bits."""

import math
import pickle
from dataclasses import replace

import pytest
import torch

import fp8gemm
from cases import CPU
from four_bit import BF16, F16, F32, FORMATS, codes, quantized
from fp8gemm import Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._core._problem import Problem
from fp8gemm._ops._arguments import unpack_operand
from fp8gemm._tensors import _repacked
from randomized import MAIN_TARGETS, OTHER_TARGETS
from support import (
    E4M3,
    E5M2,
    E8M0,
    MXFP8,
    PER_ROW,
    TOKENS,
    assert_equal,
    assert_exact,
    bits,
    device_groups,
    group_values,
    integers,
    restrided,
    stacked_rows,
)

BLACKWELL = [each for each in MAIN_TARGETS + OTHER_TARGETS if each != "sm_89"]
# The format, whether it is prepared, and the type and the block of the activations.
RECIPES = {
    **{f"{form}-bf16": (form, False, BF16, None) for form in FORMATS},
    **{f"{form}-f16": (form, False, F16, None) for form in ("mxfp4", "nvfp4", "int4-64")},
    "repacked-bf16": ("nvfp4", True, BF16, None),
    "repacked-f16": ("nvfp4", True, F16, None),
    "prepared-bf16": ("mxfp4", True, BF16, None),
    "prepared-fp8": ("mxfp4", True, E4M3, TOKENS),
    "prepared-rows": ("mxfp4", True, E5M2, PER_ROW),
    "mxfp4-fp8": ("mxfp4", False, E4M3, TOKENS),
    "int4-fp8": ("int4-128", False, E4M3, TOKENS),
}
MAIN_RECIPES = [
    "mxfp4-bf16",
    "nvfp4-bf16",
    "repacked-bf16",
    "int4-128-bf16",
    "prepared-fp8",
    "mxfp4-fp8",
]


def operands(recipe, a_rows, b_rows, k, device):
    form, is_prepared, dtype, block = RECIPES[recipe]
    b = codes(b_rows, k, form, device)
    return integers(a_rows, k, block, device, dtype), fp8gemm.prepare(b) if is_prepared else b


def schedule(fields):
    return f"#fp8gemm.schedule<{fields}>"


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 200, 1024), (70, 133, 384)])
def test_each_recipe_is_exact(device, recipe, m, n, k):
    assert_exact(*operands(recipe, m, n, k, device), F32)


@pytest.mark.parametrize("target", [each for each in MAIN_TARGETS if each != "sm_90a"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_on_other_chips(target, recipe):
    assert_exact(*operands(recipe, 20, 133, 384, CPU), F32, target=target)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("blocks", [0, 1, 3])
def test_k_need_only_be_a_multiple_of_the_block(device, form, blocks):
    k = blocks * FORMATS[form][1]
    assert_exact(integers(3, k, None, device, BF16), codes(70, k, form, device), F32)


@pytest.mark.parametrize("recipe", MAIN_RECIPES)
def test_a_long_k_may_end_within_a_step(device, recipe):
    block = 64 if "repacked" in recipe else FORMATS[RECIPES[recipe][0]][1]
    assert_exact(*operands(recipe, 3, 70, 2048 + block, device), F32)


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", MAIN_RECIPES)
@pytest.mark.parametrize("n", [24576, 28672])
def test_many_short_ctas_repeat_on_a_gpu(recipe, n):
    a, b = operands(recipe, 5, n, 2048, torch.device("cuda", 0))
    first = assert_exact(a, b, F32)
    assert all(torch.equal(fp8gemm.matmul(a, b, out_dtype=F32), first) for _ in range(100))


@pytest.mark.hopper
@pytest.mark.parametrize("recipe", MAIN_RECIPES)
@pytest.mark.parametrize(
    "fields",
    [
        "tile = [64, 8], tile_k = 256, split_k = 3, prefetch = 2",
        "tile = [128, 16], tile_k = 64, ctas_per_sm = 2, stages = 3",
        "tile = [256, 32], mma_n = 16, cluster = [1, 2], overlap = false",
        "tile = [192, 48], math_groups = 3, cluster = [2, 1]",
    ],
)
def test_given_schedules(device, recipe, fields):
    a, b = operands(recipe, 50, 300, 1664, device)
    assert_exact(a, b, F32, schedule=schedule(fields), constant_weights=True)


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", MAIN_RECIPES)
@pytest.mark.parametrize("m", [1, 16, 128, 2000])
def test_the_best_schedules_repeat_on_a_gpu(recipe, m):
    gpu = torch.device("cuda", 0)
    a, b = operands(recipe, m, 4000, 2048, gpu)
    problem = Problem(unpack_operand(a).form, b._format, 4000, 2048, F32)
    for each in kernels_for(problem, device_for(gpu), None).schedules(m)[:3]:
        first = assert_exact(a, b, F32, schedule=each.schedule)
        for _ in range(100):
            assert torch.equal(fp8gemm.matmul(a, b, out_dtype=F32, schedule=each.schedule), first)


@pytest.mark.hopper
@pytest.mark.parametrize("kind", [None, "counts"])
def test_bounded_weights_may_become_fp8_first(device, kind):
    a, b = operands("prepared-fp8", 70, (3, 133) if kind else 133, 1056, device)
    groups = kind and device_groups(kind, [20, 0, 45], device)
    assert_exact(a, b, F32, groups=groups, schedule=schedule("tile = [64, 64], dequantize = true"))


def every_code(scale, form, device):
    """Each row has one scale, and the codes in order."""
    element, span, _ = FORMATS[form]
    pairs = torch.arange(16, dtype=torch.uint8) % 8 * 0x22 + 0x10
    scale = scale[:, None].expand(-1, 32 // span).to(device)
    return Scaled(pairs.expand(len(scale), 16).to(device), scale, (1, span), element=element)


@pytest.mark.parametrize("m", [32, 300])
@pytest.mark.parametrize(
    ("form", "dtype", "prepares"),
    [
        *((form, dtype, False) for form in ("mxfp4", "nvfp4") for dtype in (BF16, F16)),
        ("mxfp4", E4M3, False),
        ("mxfp4", E4M3, True),
    ],
    ids=str,
)
def test_every_code_with_every_scale_byte(device, form, dtype, prepares, m):
    """A token is 1/8 at one k, so that f32 holds even 6 times 2^127."""
    scale = torch.arange(256 - prepares, dtype=torch.uint8).view(FORMATS[form][2])
    b = every_code(scale, form, device)
    a = (torch.eye(32).repeat(10, 1)[:m] / 8).to(device, dtype)
    prepared = fp8gemm.prepare(b) if prepares else b
    assert (prepared.scale_layout == "bounded") == prepares
    result, expected = fp8gemm.matmul(a, prepared, out_dtype=F32), testing.reference(a, b)
    torch.testing.assert_close(result.double(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [BF16, F16], ids=str)
def test_every_repacked_code_in_every_place_with_every_scale_byte(device, dtype):
    row, k = torch.arange(16 * 256)[:, None], torch.arange(64)
    elements = (row // 256 + k) % 16
    data = (elements[:, ::2] | elements[:, 1::2] << 4).to(device, torch.uint8)
    scale = ((row + 37 * k[:4]) % 256).to(device, torch.uint8).view(E4M3)
    a, b = torch.eye(64).to(device, dtype), Scaled(data, scale, (1, 16), element="e2m1")
    prepared = fp8gemm.prepare(b, target="sm_90a")
    assert prepared.scale_layout == "repacked"
    result, expected = fp8gemm.matmul(a, prepared, out_dtype=F32), testing.reference(a, b)
    torch.testing.assert_close(result.double(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("rows", "k", "target", "layout"),
    [
        (1, 64, "sm_90a", "repacked"),
        ((3, 7), 192, "sm_90a", "repacked"),
        (7, 192, "sm_89", "repacked"),
        (7, 80, "sm_90a", "plain"),
        (7, 0, "sm_90a", "plain"),
        (7, 192, "sm_100a", "plain"),
    ],
)
def test_prepared_nvfp4_gives_its_original_back(device, monkeypatch, rows, k, target, layout):
    monkeypatch.setattr(_repacked, "_CHUNK", 200)
    b = codes(rows, k, "nvfp4", device)
    b = replace(b, data=b.data.mT.contiguous().mT)
    prepared = fp8gemm.prepare(fp8gemm.prepare(b, target=target), target=target)
    assert prepared.scale_layout == layout
    assert torch.equal(testing.dequantize(prepared), testing.dequantize(b))
    original = prepared.unprepared()
    assert (original.scale_layout, original.scale.dtype) == ("plain", E4M3)
    assert torch.equal(original.data, b.data)
    assert torch.equal(bits(original.scale), bits(b.scale))


@pytest.mark.parametrize("dtype", [BF16, F16, F32], ids=str)
def test_int4_is_rounded_at_most_once_with_its_scale(device, dtype):
    b = every_code(
        (torch.randn(200) * 2.0 ** torch.randint(-9, 9, [200])).to(dtype), "int4-32", device
    )
    a = torch.eye(32).to(device, BF16)
    expected = testing.reference(a, b).to(BF16 if dtype is BF16 else F32)
    assert torch.equal(fp8gemm.matmul(a, b, out_dtype=F32), expected.float())


@pytest.mark.parametrize(("spread", "layout"), [(26, "bounded"), (27, "plain"), (200, "plain")])
def test_prepare_bounds_only_scales_that_fit(device, spread, layout):
    b = codes(40, 64, "mxfp4", device)
    bits(b.scale).copy_(torch.tensor([20, 20 + spread], dtype=torch.uint8).view(torch.int8))
    prepared = fp8gemm.prepare(b)
    assert prepared.scale_layout == layout
    assert prepared.data.data_ptr() == b.data.data_ptr()
    assert_exact(torch.eye(64).to(device, E4M3), prepared, F32)
    original = prepared.unprepared()
    assert (original.scale_layout, original.global_scale) == ("plain", None)
    assert torch.equal(bits(original.scale), bits(b.scale))


def test_prepared_weights_need_no_copy(device):
    b = codes((2, 40), 2880, "mxfp4", device)
    b = Scaled(b.data.mT.contiguous().mT, b.scale, b.block, element="e2m1")
    for target, strides in (("sm_90a", (1, 48)), ("sm_89", (96, 1)), ("sm_100a", (96, 1))):
        prepared = fp8gemm.prepare(b, target=target)
        assert (prepared.data.stride(1), prepared.scale.stride()[1:]) == (1440, strides)
        assert torch.equal(testing.dequantize(prepared), testing.dequantize(b))


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("dtype", [BF16, F16], ids=str)
@pytest.mark.parametrize(("m", "n"), [(3, 272), (70, 133)])
def test_scales_may_be_stored_by_columns(device, form, dtype, m, n):
    a, b = integers(m, 640, None, device, dtype), codes(n, 640, form, device)
    assert_exact(a, replace(b, scale=restrided(b.scale, (1, n), 0)), F32)


@pytest.mark.parametrize("form", ["mxfp4", "int4-128"])
def test_any_strides_among_nans(device, form):
    a, b = integers(9, 384, None, device, BF16), codes(70, 384, form, device)
    data, scale = restrided(b.data, (1, 71), 3), restrided(b.scale, (13, 1), 1)
    assert_exact(a, Scaled(data.view(torch.int8), scale, b.block, element=b.element), F32)


@pytest.mark.parametrize("recipe", MAIN_RECIPES)
@pytest.mark.parametrize("kind", ["counts", "row_ids", "masked"])
def test_groups(device, recipe, kind):
    m = 300 if kind == "row_ids" else 50
    a, b = operands(recipe, *stacked_rows(kind, 3, m, 70), 256, device)
    groups = device_groups(kind, group_values(kind, [9, 0, 33], m), device)
    assert_exact(a, b, F32, groups=groups)


@pytest.mark.parametrize("recipe", MAIN_RECIPES)
@pytest.mark.parametrize("width", [70, 80])
def test_a_gather_a_bias_and_gating(device, recipe, width):
    a, b = operands(recipe, 20, 2 * width, 256, device)
    ids, bias = torch.randint(20, (33,)).to(device), torch.randint(9, (2 * width,)).to(device, F32)
    options = {"bias": bias, "epilogue": lambda gate, up: gate.relu() - 2 * up}
    result = fp8gemm.matmul(a, b, gather=ids, out_dtype=F32, **options)
    assert_equal(result, testing.reference(a, b, **options)[ids])


@pytest.mark.parametrize("shape", [(), (1,), (3,), (3, 1), (3, 70), (3, 70, 1)], ids=str)
def test_a_global_scale_for_all_or_each_matrix_or_each_row(device, shape):
    a, b = operands("nvfp4-bf16", (3, 5), (3, 70), 64, device)
    plain = Scaled(b.data, b.scale, b.block, element="e2m1")
    scale = torch.randint(1, 9, shape).to(device, F32)
    b = Scaled(b.data, b.scale, b.block, element="e2m1", global_scale=scale)
    factors = scale.view(*shape[:1] or (1,), 1, -1)
    assert_equal(fp8gemm.matmul(a, b, out_dtype=F32), testing.reference(a, plain) * factors)


def test_gate_and_up_each_use_their_own_global_scale(device):
    a, b = operands("nvfp4-bf16", 5, 70, 64, device)
    plain = Scaled(b.data, b.scale, b.block, element="e2m1")
    scales = torch.tensor([1.0, 10.0], device=device).repeat_interleave(70)
    both = [torch.cat([each.view(torch.uint8)] * 2).view(each.dtype) for each in (b.data, b.scale)]
    fused = Scaled(*both, b.block, element="e2m1", global_scale=scales)
    result = fp8gemm.matmul(a, fused, epilogue=lambda gate, up: up - gate, out_dtype=F32)
    assert_equal(result, 9 * testing.reference(a, plain))


def test_a_row_does_not_depend_on_the_batch(device):
    a, b = (
        torch.randn(200, 512).to(device, BF16),
        quantized(torch.randn(70, 512).to(device), "mxfp4"),
    )
    few, many = (fp8gemm.matmul(x, b, out_dtype=F32, batch_invariant=True) for x in (a[:3], a))
    assert torch.equal(few, many[:3])


def test_warm_calls_with_leading_dimensions(device):
    b = codes(70, 64, "nvfp4", device)
    for rows in (3, 3, 4):
        a = integers((2, rows), 64, None, device, BF16)
        b.global_scale.mul_(2)
        assert_equal(fp8gemm.matmul(a, b), testing.reference(a, b))


@pytest.mark.parametrize("target", BLACKWELL)
@pytest.mark.parametrize("form", ["mxfp4", "nvfp4", "mxfp8"])
@pytest.mark.parametrize(("m", "k"), [(5, 96), (270, 416)])
def test_blackwell_multiplies_with_the_scales(target, form, m, k):
    if form == "mxfp8":
        a, b = integers(m, k, MXFP8, CPU, scale_dtype=E8M0), codes(133, k, "mxfp4", CPU)
    else:
        a, b = (codes(rows, k, form, CPU) for rows in (m, 133))
    assert_exact(a, b, F32, target=target)


@pytest.mark.parametrize("target", ["sm_100a", "sm_120a"])
@pytest.mark.parametrize("form", ["mxfp4", "nvfp4"])
def test_4_bit_activations_are_gathered_into_groups_and_gated(target, form):
    a, b = codes(20, 160, form, CPU), codes((2, 2 * 40), 160, form, CPU)
    ids, groups = torch.randint(20, (33,)), device_groups("counts", [13, 20], CPU)
    options = {"epilogue": lambda gate, up: gate - 2 * up, "groups": groups}
    result = fp8gemm.matmul(a, b, gather=ids, out_dtype=F32, target=target, **options)
    assert_equal(result, testing.reference(testing.dequantize(a)[ids], b, **options))


def make_layer(form, tokens, device, hidden=256, width=128):
    shapes = (5, 2 * width, hidden), (5, hidden, width)
    weights = [quantized(torch.randn(s).to(device) / math.sqrt(s[-1]), form) for s in shapes]
    ids, factors = torch.randint(-1, 5, (tokens, 2)), torch.rand(tokens, 2)
    ids[0] = torch.tensor([1, 3])
    x = torch.randn(tokens, hidden).to(device, BF16)
    return x, *map(fp8gemm.prepare, weights), ids.to(device), factors.to(device)


@pytest.mark.parametrize("tokens", [1, 33])
@pytest.mark.parametrize(
    ("form", "quantizes"),
    [("mxfp4", False), ("mxfp4", True), ("nvfp4", None), ("int4-32", None), ("int4-128", True)],
)
def test_layers(device, form, quantizes, tokens):
    layer = make_layer(form, tokens, device)
    result = fp8gemm.moe(*layer, quantize_activations=quantizes)
    bound = 0.05 if quantizes else 5e-3
    assert testing.relative_error(result, testing.moe_reference(*layer)) < bound


@pytest.mark.parametrize("target", [each for each in MAIN_TARGETS if each != "sm_90a"])
@pytest.mark.parametrize("quantizes", [False, True])
def test_layers_on_other_chips(target, quantizes):
    layer = make_layer("mxfp4", 90, CPU, hidden=160, width=96)
    result = fp8gemm.moe(*layer, quantize_activations=quantizes, target=target)
    assert testing.relative_error(result, testing.moe_reference(*layer)) < 0.05


def test_compiled_calls_give_the_same_bits(device):
    x, gate_up, down, ids, factors = make_layer("nvfp4", 3, device, hidden=64, width=32)
    dense = codes(70, 64, "mxfp4", device)

    def run(x):
        y = fp8gemm.moe(x, gate_up, down, ids, factors)
        own = fp8gemm.quantize(y, (1, 16), element="e2m1")
        return fp8gemm.matmul(y, dense), fp8gemm.matmul(x, own)

    compiled = torch.compile(run, fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, compiled(x), run(x)))


def test_pytorchs_own_type_and_pickles():
    b = codes(8, 64, "nvfp4", CPU)
    data = b.data.view(getattr(torch, "float4_e2m1fn_x2", torch.uint8))
    typed = Scaled(data, b.scale, b.block, element="e2m1", global_scale=b.global_scale)
    assert_exact(integers(3, 64, None, CPU, BF16), fp8gemm.prepare(typed), F32)
    state = pickle.loads(pickle.dumps(codes(8, 64, "int4-32", CPU)))
    assert (state.element, state.global_scale) == ("int4", None)


def scaled(columns=32, scales=2, dtype=E8M0, block=(1, 32), data=torch.uint8, **options):
    scale = torch.zeros(8, scales, dtype=dtype)
    options = {"element": "e2m1", **options}
    return Scaled(torch.zeros(8, columns, dtype=data), scale, block, **options)


def repacked():
    return fp8gemm.prepare(codes(8, 64, "nvfp4", CPU))


def multiply(dtype, b, k=64, **options):
    return fp8gemm.matmul(torch.zeros(3, k, dtype=dtype), b, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scaled(element="fp4"), "element must be one of"),
        (lambda: scaled(block=None), "e2m1 data needs a block"),
        (lambda: scaled(data=E4M3), "the dtype of data must be one of torch.uint8"),
        (lambda: scaled(scales=1), r"has a K of 64, .* needs a scale of shape \[8, 2\]"),
        (lambda: scaled(columns=24), "blocks of 32 along K, so it must have a multiple of 16"),
        (lambda: scaled(dtype=F32), r"f8E8M0FNU in blocks of \[1, 32\] \(MXFP4\), or"),
        (lambda: scaled(block=(1, 16), scales=4), r"f8E4M3FN in blocks of \[1, 16\]"),
        (lambda: scaled(element="int4"), "needs plain scales of bf16, f16 or f32"),
        (lambda: scaled(element="int4", dtype=BF16, scale_layout="bounded"), "only MXFP4"),
        (lambda: replace(repacked(), scale_layout="plain"), "needs plain scales"),
        (lambda: scaled(scale_layout="repacked"), "is repacked, so it must hold f4E2M1FN"),
        (lambda: replace(repacked(), data=repacked().data[:, :16]), "a multiple of 32 columns"),
        (lambda: fp8gemm.matmul(codes(8, 64, "nvfp4", CPU), repacked()), "of bf16 or f16"),
        (lambda: fp8gemm.quantize(torch.ones(8, 64), scale_layout="repacked"), "is for 8 bits"),
        (lambda: scaled(global_scale=torch.ones(3)), "for each matrix or for each row"),
        (lambda: scaled(global_scale=torch.ones((), dtype=BF16)), "must be one of torch.float32"),
        (lambda: scaled(element=None, global_scale=torch.ones(())), "only data of 4 bits"),
        (lambda: scaled(element=None, data=E4M3, block=(1, 16)), "nor have blocks that span 16"),
        (lambda: multiply(BF16, scaled(), k=32), "A must have 2 columns for each of its own"),
        (lambda: multiply(BF16, scaled(), k=65), "A must have 2 columns for each of its own"),
        (lambda: multiply(torch.int8, scaled()), "need activations of bf16, f16 or FP8"),
        (lambda: multiply(E4M3, codes(8, 64, "nvfp4", CPU)), "need activations of bf16 or f16"),
        (lambda: multiply(E4M3, codes(8, 64, "int4-32", CPU)), "need activations of bf16 or f16"),
        (lambda: fp8gemm.matmul(scaled(), codes(8, 64, "nvfp4", CPU)), "both to be MXFP4"),
        (lambda: fp8gemm.matmul(scaled(), scaled(), target="sm_90a"), "no MMA for 4-bit"),
        (lambda: multiply(BF16, scaled(), out=scaled()), "out must hold 8 bits"),
        (
            lambda: fp8gemm.matmul(fp8gemm.compress(torch.zeros(8, 64, dtype=E4M3)), scaled()),
            "with a sparse operand both must have 8 bits",
        ),
        (lambda: fp8gemm.compress(scaled()), "x must hold 8 bits"),
        (lambda: fp8gemm.pack_scales(scaled()), "x must hold 8 bits"),
        (lambda: fp8gemm.quantize(scaled()), "x must hold 8 bits"),
    ],
)
def test_bad_input_says_what_to_change(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
