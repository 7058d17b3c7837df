"""Matmuls with a 2:4 sparse operand, on either side."""

import math
from dataclasses import replace

import pytest
import torch

import fp8gemm
from epilogues import (
    GELU_ERROR_PER_UNIT,
    assert_fused,
    assert_fused_and_quantized,
    shrink,
    small_integers,
    transposed,
)
from fp8gemm import Compressed, Groups, testing
from sparse import POSITION_PAIRS, compressed, sparse_integers
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    device_groups,
    gaussian,
    group_values,
    integers,
    restrided,
    stacked_rows,
)

INT8 = torch.int8
RECIPES = {
    "unscaled": (None, None),
    "per-tensor": (PER_TENSOR, PER_TENSOR),
    "rowwise": (PER_ROW, PER_ROW),
    "blockwise": (TOKENS, WEIGHTS),
    "wgrad": (TOKENS, TOKENS),
    "blocks-of-64": ((1, 64), (64, 64)),
    "mixed": ((32, 128), (1, 64)),
    "weights-only": (None, WEIGHTS),
}
either_side = pytest.mark.parametrize("side", ["a", "b"])


def make_pair(side, m, n, k, device, blocks=(TOKENS, WEIGHTS), dtypes=(E4M3, E4M3), **options):
    makers = (sparse_integers, integers) if side == "a" else (integers, sparse_integers)
    return [
        make(rows, k, block, device, dtype, **options)
        for make, rows, block, dtype in zip(makers, (m, n), blocks, dtypes, strict=True)
    ]


def make_grouped(side, kind, n, k, device, **options):
    sizes = (70, 0, 3, 130)
    m = {"row_ids": 400, "masked": 135, "batched": 21}.get(kind, 210)
    pair = make_pair(side, *stacked_rows(kind, len(sizes), m, n), k, device, **options)
    return *pair, device_groups(kind, group_values(kind, sizes, m), device)


@either_side
@pytest.mark.parametrize("dtype", [E4M3, E5M2, INT8])
@pytest.mark.parametrize("recipe", RECIPES)
def test_types_and_recipes(device, side, dtype, recipe):
    assert_exact(*make_pair(side, 70, 136, 388, device, RECIPES[recipe], (dtype, dtype)))


@either_side
@pytest.mark.parametrize("dtypes", [(E4M3, E5M2), (E5M2, E4M3)], ids=str)
@pytest.mark.parametrize("scale_dtype", [torch.bfloat16, E8M0])
def test_mixed_types_and_narrow_scales(device, side, dtypes, scale_dtype):
    assert_exact(*make_pair(side, 40, 72, 256, device, dtypes=dtypes, scale_dtype=scale_dtype))


@either_side
def test_int8_is_exact_in_int32(device, side):
    a, b = (torch.randint(-128, 128, (rows, 516), dtype=INT8).to(device) for rows in (40, 72))
    a, b = (compressed(testing.prune(a)), b) if side == "a" else (a, compressed(testing.prune(b)))
    assert_exact(a, b, torch.int32)


@either_side
@pytest.mark.parametrize("pair", POSITION_PAIRS, ids=str)
def test_each_position_pair_selects_its_columns(device, side, pair):
    values = torch.randint(1, 16, (72, 192)).float()
    values.view(72, -1, 4)[..., [i for i in range(4) if i not in pair]] = 0
    sparse, identity = compressed(values.to(E4M3).to(device)), torch.eye(192).to(E4M3).to(device)
    result = assert_exact(sparse, identity) if side == "a" else assert_exact(identity, sparse).T
    assert torch.equal(result.float().cpu(), values)


@either_side
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        *((1, 1, 4), (1, 576, 128), (5, 7, 12), (9, 63, 60), (83, 65, 68), (129, 9, 132)),
        *((257, 130, 196), (16, 264, 1156), (3, 8, 1), (17, 20, 130), (12, 12, 255)),
        *((0, 8, 8), (8, 0, 8), (5, 9, 0)),
    ],
)
def test_any_sizes(device, side, m, n, k):
    assert_exact(*make_pair(side, m, n, k, device))


@either_side
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_results_and_accumulation(device, side, dtype):
    a, b = make_pair(side, 37, 72, 256, device)
    assert_exact(a, b, dtype, strides=(1, 41), offset=1)
    assert_exact(a, b, dtype, initial=torch.randint(-99, 100, (37, 72)).to(device))
    assert fp8gemm.matmul(a, b, out_dtype=dtype).stride() == (72, 1)


@either_side
@pytest.mark.parametrize("name", ["data", "metadata"])
@pytest.mark.parametrize("view", ["padded", "offset", "transposed"])
def test_any_strides(device, side, name, view):
    pair = make_pair(side, 20, 27, 200, device)
    sparse = pair[side == "b"]
    tensor = getattr(sparse, name)
    if view == "transposed":
        tensor = transposed(tensor)
    else:
        tensor = restrided(tensor, (tensor.stride(0) + 16, 1), offset=view == "offset")
    pair[side == "b"] = replace(sparse, **{name: tensor})
    assert_exact(*pair)


@either_side
@pytest.mark.parametrize(
    ("blocks", "fast"),
    [((TOKENS, WEIGHTS), False), (RECIPES["rowwise"], False), (RECIPES["per-tensor"], True)],
    ids=str,
)
def test_the_numerical_contract(device, side, blocks, fast):
    pair = [
        gaussian(rows, 4096, block, device) for rows, block in zip((64, 128), blocks, strict=True)
    ]
    pair[side == "b"] = fp8gemm.compress(pair[side == "b"], prune=True)
    expected = testing.reference(*pair)
    for dtype in (torch.bfloat16, torch.float32):
        result = fp8gemm.matmul(*pair, out_dtype=dtype, fast_accumulation=fast)
        assert testing.relative_error(result, expected) <= testing.tolerance(dtype, fast)


def test_a_nan_reaches_only_the_products_that_read_it(device):
    weights = torch.tensor([[1.0, 1, 0, 0], [0, 0, 1, 1], [math.nan, 0, 0, 0]])
    tokens = torch.tensor([[1.0, 2, 3, math.nan]]).to(E4M3).to(device)
    result = fp8gemm.matmul(tokens, fp8gemm.compress(weights.to(E4M3).to(device)))
    assert result.nan_to_num(-1).tolist() == [[3, -1, -1]]


GROUPED = [
    *(("b", kind) for kind in ("counts", "ends", "row_ids", "masked", "batched")),
    *(("a", kind) for kind in ("row_ids", "masked", "batched")),
]


@pytest.mark.parametrize(("side", "kind"), GROUPED)
@pytest.mark.parametrize(("recipe", "dtype"), [("blockwise", E4M3), ("rowwise", INT8)])
def test_groups(device, side, kind, recipe, dtype):
    options = {"blocks": RECIPES[recipe], "dtypes": (dtype, dtype)}
    a, b, groups = make_grouped(side, kind, 75, 196, device, **options)
    assert_exact(a, b, groups=groups)


@either_side
@pytest.mark.parametrize("step", ["relu", "gelu", "gelu_tanh", "silu", "swiglu", "softmax"])
@pytest.mark.parametrize(("m", "n"), [(5, 48), (70, 272)])
def test_epilogues(device, side, step, m, n):
    a, b = make_pair(side, m, n, 132, device)
    bias = small_integers(n, device=device)
    atol = 8 * GELU_ERROR_PER_UNIT if step == "gelu" else 1e-12
    assert_fused(a, b, bias=bias, epilogue=[shrink, step], atol=atol)


@either_side
def test_a_softmax_that_is_wider_than_a_cluster(device, side):
    assert_fused(*make_pair(side, 9, 4200, 64, device), epilogue=[shrink, "softmax"])


@either_side
@pytest.mark.parametrize(
    ("dtype", "block", "scale_dtype"),
    [(E4M3, (1, 128), torch.float32), (E5M2, (1, 32), E8M0), (INT8, (1, 64), torch.float32)],
)
def test_a_quantized_result(device, side, dtype, block, scale_dtype):
    assert_fused_and_quantized(*make_pair(side, 37, 200, 132, device), dtype, block, scale_dtype)


@pytest.mark.parametrize(("side", "kind"), GROUPED)
def test_experts_with_bias_swiglu_and_a_quantized_result(device, side, kind):
    a, b, groups = make_grouped(side, kind, 272, 128, device)
    options = {"bias": small_integers(4, 272, device=device), "epilogue": [shrink, "swiglu"]}
    assert_fused_and_quantized(a, b, E4M3, groups=groups, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("m", [16, 4096])
@pytest.mark.parametrize("recipe", ["blockwise", "per-tensor"])
def test_a_real_layer_gives_the_dense_bits(m, recipe):
    a, b = make_pair("b", m, 4096, 2048, "cuda", RECIPES[recipe])
    dense = bits(fp8gemm.matmul(a, b.decompress()))
    for _ in range(10):
        assert torch.equal(bits(fp8gemm.matmul(a, b)), dense)


def zeros(*shape):
    return torch.zeros(shape).to(E4M3)


def sparse_zeros(*shape):
    return testing.compress(zeros(*shape))


DENSE, SPARSE = zeros(16, 128), sparse_zeros(16, 128)
SCHEDULE = "#fp8gemm.schedule<tile = [128, 64], swap = {}>"
NARROW = integers(16, 128, (1, 32), "cpu")


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "message"),
    [
        (SPARSE, SPARSE, {}, ValueError, "two sparse operands"),
        (NARROW, SPARSE, {}, ValueError, "spans 32 of K, but a sparse MMA spans 64"),
        (SPARSE, NARROW, {}, ValueError, "spans 32 of K, but a sparse MMA spans 64"),
        (DENSE, SPARSE, {"groups": Groups.along_k([128])}, ValueError, "with groups along K"),
        (SPARSE, DENSE[None], {"groups": Groups.counts([3])}, ValueError, "use row_ids or masked"),
        (SPARSE, DENSE[None], {"groups": Groups.ends([3])}, ValueError, "use row_ids or masked"),
        (zeros(16, 64), SPARSE, {}, ValueError, r"same K, but .* \[16, 64\] and \[16, 128\]"),
        (zeros(16, 127), SPARSE, {}, ValueError, "the same K"),
        (DENSE.view(INT8), SPARSE, {}, TypeError, "'i8'.*'f8E4M3FN'"),
        (DENSE, sparse_zeros(24, 128), {"epilogue": "swiglu"}, ValueError, "multiple of 8"),
        (DENSE, SPARSE, {"out": SPARSE}, TypeError, "out must be a tensor"),
        (DENSE, SPARSE, {"target": "sm_70"}, ValueError, "sm_70"),
        (DENSE, SPARSE, {"target": "sm_80"}, ValueError, "sm_80"),
        (
            DENSE,
            SPARSE,
            {"schedule": SCHEDULE.format("false")},
            ValueError,
            "first operand may be sparse",
        ),
        (
            SPARSE,
            DENSE,
            {"schedule": SCHEDULE.format("true")},
            ValueError,
            "first operand may be sparse",
        ),
    ],
)
def test_bad_arguments(a, b, options, error, message):
    with pytest.raises(error, match=message):
        fp8gemm.matmul(a, b, **options)


def test_a_slice_of_whole_tiles_is_a_matrix(device):
    a, b = make_pair("b", 5, 40, 256, device, RECIPES["unscaled"])
    shard = Compressed(b.data[16:, 64:], b.metadata[2:, 128:], 128)
    expected = testing.reference(a[:, 128:], b.decompress()[16:, 128:])
    assert torch.equal(assert_exact(a[:, 128:], shard, torch.float32).double(), expected)
