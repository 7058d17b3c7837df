"""A matmul that quantizes its own weights gives the bits of a quantizer and a matmul."""

import json
import random

import pytest
import torch

import fp8gemm
from buffers import random_strides
from fp8gemm import Groups
from fp8gemm._core import _compiler
from fp8gemm._ops._call import Unquantized
from functions import Program
from support import (
    E4M3,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    bits,
    device_groups,
    gaussian,
    group_values,
    restrided,
)

pytestmark = pytest.mark.hopper

BF16 = torch.bfloat16
SCHEDULES = [
    "tile = [64, 128]",
    "tile = [128, 128]",
    "tile = [128, 128], cluster = [1, 2]",
    "tile = [128, 128], split_k = 2",
    "tile = [128, 128], hold_stores = true",
    "tile = [256, 128]",
    "tile = [256, 128], cluster = [1, 2]",
    "tile = [256, 128], cluster = [2, 1]",
    "tile = [128, 8], swap = true",
    "tile = [128, 64], swap = true, cluster = [1, 2]",
]
both_ways = pytest.mark.parametrize("by_columns", [False, True], ids=["rows", "columns"])


def weights(shape, device, by_columns=False, dtype=BF16):
    """Each block has another magnitude, so that a wrong scale shows."""
    *stack, n, k = shape
    sizes = 2 ** (6 * torch.rand(*stack, -(-n // 128), -(-k // 128)) - 3)
    sizes = sizes.repeat_interleave(128, -1).repeat_interleave(128, -2)[..., :n, :k]
    w = (torch.randn(shape) * sizes).to(device, dtype)
    return w.mT.contiguous().mT if by_columns else w


def assert_same_bits(a, w, fields, form="f32", repeats=1, **options):
    schedule = f"#fp8gemm.schedule<{fields}>"
    b = fp8gemm.quantize(w, WEIGHTS, scale_format=form)
    expected = fp8gemm.matmul(a, b, schedule=schedule, **options)
    schedule = schedule.replace(">", ", fuse_quantizer = true>")
    for _ in range(repeats):
        result = fp8gemm.matmul(a, Unquantized(w, form), schedule=schedule, **options)
        assert torch.equal(bits(result), bits(expected))
    return result


@both_ways
@pytest.mark.parametrize("fields", SCHEDULES)
def test_ragged_groups_and_partial_blocks(device, fields, by_columns):
    # A tall tile's second math group has no rows, one row, or all of them.
    groups = device_groups("counts", [128, 0, 129, 260, 3], device)
    a, w = gaussian(530, 264, TOKENS, device), weights((5, 136, 264), device, by_columns)
    with fp8gemm.simulator(sm_count=4):
        assert_same_bits(a, w, fields, groups=groups)


@both_ways
@pytest.mark.parametrize("dtype", [BF16, torch.float16], ids=str)
@pytest.mark.parametrize("form", ["f32", "ue8m0"])
def test_types_and_scale_formats(device, form, dtype, by_columns):
    a, w = gaussian(20, 256, TOKENS, device), weights((128, 256), device, by_columns, dtype)
    assert_same_bits(a, w, "tile = [64, 128]", form)


@pytest.mark.parametrize("kind", ["ends", "row_ids", "masked", "batched"])
def test_other_forms_of_groups(device, kind):
    rows = (2, 140) if kind in ("masked", "batched") else 384
    groups = device_groups(kind, group_values(kind, [130, 9], 384), device)
    a, w = gaussian(rows, 128, TOKENS, device), weights((2, 128, 128), device)
    assert_same_bits(a, w, "tile = [128, 128]", groups=groups)


@pytest.mark.parametrize("fields", ["tile = [256, 128]", "tile = [128, 16], swap = true"])
def test_with_ids_and_an_epilogue(device, fields):
    a, w = gaussian(50, 256, TOKENS, device), weights((256, 256), device)
    ids, bias = torch.randperm(50).to(device), torch.randn(256).to(device)
    assert_same_bits(a, w, fields, gather=ids, scatter=ids, bias=bias, epilogue="gelu")


@both_ways
def test_unaligned_weights_among_nans(device, by_columns):
    w = restrided(weights((130, 77), device), (1, 133) if by_columns else (81, 1), offset=3)
    assert_same_bits(gaussian(9, 77, TOKENS, device), w, "tile = [64, 128]")


@both_ways
def test_the_amax_is_found_anywhere_and_with_either_sign(device, by_columns):
    w = weights((8 * 128, 512), device, by_columns)
    draw = random.Random(0)
    for row in range(0, len(w), 128):
        for k in range(0, 512, 128):
            w[row + draw.randrange(128), k + draw.randrange(128)] = draw.choice([-999, 999])
    assert_same_bits(gaussian(8, 512, TOKENS, device), w, "tile = [128, 8], swap = true")


@pytest.mark.parametrize("form", ["f32", "ue8m0"])
def test_special_values_stay_in_their_blocks(device, form):
    w = weights((6 * 128, 128), device)
    w[5, 7], w[255, 127], w[256, 0] = torch.nan, torch.inf, -torch.inf
    w[384:512], w[512:640] = 0, w[512:640] * 1e-39
    result = assert_same_bits(gaussian(8, 128, TOKENS, device), w, "tile = [64, 128]", form)
    assert result[:, :384].isnan().all()
    assert result[:, 384:].isfinite().all()


@pytest.mark.parametrize("seed", range(24))
def test_random_sizes_strides_and_scales(device, seed):
    rng = random.Random(seed)
    n, k = rng.randint(1, 400), rng.randint(1, 700)
    sizes = [rng.choice([0, 1, rng.randint(2, 300)]) for _ in range(rng.randint(1, 4))]
    a = gaussian(sum(sizes) + 7, k, rng.choice([TOKENS, PER_ROW, PER_TENSOR, WEIGHTS]), device)
    w = weights((len(sizes), n, k), device, dtype=rng.choice([BF16, torch.float16]))
    is_tidy, by_columns = rng.choices([False, True], k=2)
    w = restrided(w, *random_strides(rng, w.shape, 2, tidy=is_tidy, by_columns=by_columns))
    fields, form = rng.choice(SCHEDULES), rng.choice(["f32", "ue8m0"])
    with fp8gemm.simulator(sm_count=4, seed=seed):
        assert_same_bits(a, w, fields, form, groups=device_groups("counts", sizes, device))


@pytest.mark.gpu
@both_ways
@pytest.mark.parametrize("fields", SCHEDULES)
def test_many_waves_many_times(fields, by_columns):
    counts = torch.randint(600, (16,), dtype=torch.int32)
    a = gaussian(int(counts.sum()), 1920, TOKENS, "cuda")
    w = weights((16, 1536, 1920), "cuda", by_columns)
    assert_same_bits(a, w, fields, repeats=50, groups=Groups.counts(counts.cuda()))


W, DATA, SCALES = "tensor<256x256xbf16>", "tensor<256x256xf8E4M3FN>", "tensor<2x2xf32>"
ROWS, RESULT = "tensor<8x256xf8E4M3FN>", "tensor<8x256xbf16>"


@pytest.mark.parametrize("clause", ["", "constant_weights"])
def test_a_function_becomes_one_kernel(device, clause):
    source = f"""func.func @f(%a: {ROWS}, %w: {W}) -> {RESULT} {{
  %data = tensor.empty() : {DATA}
  %scales = tensor.empty() : {SCALES}
  %init = tensor.empty() : {RESULT}
  %q:2 = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128]))
     : {W} -> {DATA}, {SCALES}
  %d = fp8gemm.matmul %a, %q#0 scale(%q#1, block = [128, 128]) outs(%init) {clause}
       schedule(#fp8gemm.schedule<tile = [64, 128], fuse_quantizer = true>)
     : {ROWS}, {DATA}, {SCALES} -> {RESULT}
  return %d : {RESULT}
}}"""
    a = torch.randint(-2, 3, (8, 256)).to(device, E4M3)
    w = torch.randint(-3, 4, (256, 256)).to(device, BF16)
    w[::128, ::128] = 7  # This makes each scale a power of two.
    (result,), kernels = Program("f", source).run(a, w)
    assert kernels == ["matmul"]
    assert torch.equal(result, (a.float() @ w.float().T).to(BF16))


def test_a_layer_with_few_rows_fuses_both_passes(device, empty_cache, monkeypatch):
    launched, compile_variant = [], _compiler.compile_variant

    def record(source, options, m):
        artifact = compile_variant(source, options, m)
        if "fp8gemm.quantize %w" in source:
            (variant,) = json.loads(artifact.description)["functions"][0]["variants"]
            launched.append([each["symbol"] for each in variant["launches"]])
        return artifact

    monkeypatch.setattr(_compiler, "compile_variant", record)
    layer = fp8gemm.nn.GroupedLinear(256, 256, 256, False, device, BF16)
    x = torch.randn(24, 256).to(device, BF16).requires_grad_()
    counts = [12, *[0] * 254, 12]

    def run(is_first_microbatch):
        y = layer(x, counts, is_first_microbatch)
        return y, *torch.autograd.grad(y, (x, layer.weight), y)

    with fp8gemm.sm_limit(16):  # Neither schedule then splits K, which would change the last bits.
        assert all(map(torch.equal, run(None), run(True)))
    assert len(launched) == 2
    assert not any("quantize" in symbol for symbols in launched for symbol in symbols)
