"""bfloat16 and float16 activations, multiplied as they are by 8-bit or 16-bit weights."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from randomized import MAIN_TARGETS
from support import (
    E4M3,
    E5M2,
    E8M0,
    MXFP8,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_equal,
    assert_exact,
    device_groups,
    gaussian,
    group_values,
    in_layout,
    integers,
    restrided,
    stacked_rows,
)

BF16, F16 = torch.bfloat16, torch.float16
both_types = pytest.mark.parametrize("dtype", [BF16, F16], ids=["bf16", "f16"])


@pytest.fixture(params=[None, *MAIN_TARGETS], ids=lambda target: target or "default")
def each_target(request, use_target):
    if request.param:
        use_target(request.param)


@both_types
@pytest.mark.parametrize("weights", [E4M3, E5M2, torch.int8], ids=str)
def test_every_code_is_converted_exactly(each_target, dtype, weights):
    """Row n of the weights is code n and then zeros, so NaN and infinity stay in their columns."""
    codes = torch.zeros(256, 64, dtype=torch.uint8)
    codes[torch.arange(256), torch.arange(256) % 64] = torch.arange(256).to(torch.uint8)
    b = codes.view(weights)
    result = fp8gemm.matmul(torch.ones(1, 64, dtype=dtype), b, out_dtype=torch.float32)
    torch.testing.assert_close(result[0], b.float().sum(dim=1), rtol=0, atol=0, equal_nan=True)


@both_types
@pytest.mark.parametrize("weights", [E4M3, E5M2, torch.int8], ids=str)
def test_every_code_on_this_device(device, dtype, weights):
    b = torch.arange(256, dtype=torch.uint8, device=device).view(weights)[:, None]
    result = fp8gemm.matmul(b.new_ones(1, 1, dtype=dtype), b, out_dtype=torch.float32)
    torch.testing.assert_close(result[0], b.float()[:, 0], rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("m", [1, 16, 150])
@pytest.mark.parametrize(
    ("block", "scale_dtype", "layout"),
    [
        (None, None, "plain"),
        (PER_TENSOR, torch.float32, "plain"),
        (PER_ROW, BF16, "plain"),
        (WEIGHTS, torch.float32, "plain"),
        (TOKENS, torch.float32, "plain"),
        (MXFP8, E8M0, "swizzled"),
        ((32, 32), E8M0, "packed"),
    ],
    ids=str,
)
def test_each_recipe(device, m, block, scale_dtype, layout):
    b = in_layout(integers(200, 400, block, device, E4M3, scale_dtype), layout)
    assert_exact(integers(m, 400, None, device, BF16), b, torch.float32)


@both_types
@pytest.mark.parametrize("weights", [E4M3, torch.int8, None], ids=str)
def test_no_activation_is_rounded(device, dtype, weights):
    a = gaussian(16, 1024, None, device, dtype)
    b = gaussian(256, 1024, weights and WEIGHTS, device, weights or dtype)
    expected = testing.reference(a, b)
    result = fp8gemm.matmul(a, b)
    assert result.dtype is dtype
    assert testing.relative_error(result, expected) <= testing.tolerance(dtype)
    assert testing.relative_error(fp8gemm.matmul(a, b, out_dtype=torch.float32), expected) < 1e-5


@pytest.mark.parametrize("tile_k", [64, 128, 256])
@pytest.mark.parametrize(
    ("activations", "weights", "block"),
    [(BF16, E4M3, WEIGHTS), (F16, F16, None), (E4M3, E4M3, WEIGHTS), (E4M3, E4M3, (1, 64))],
    ids=str,
)
def test_each_tile_k(device, activations, weights, block, tile_k):
    a, b = integers(40, 720, None, device, activations), integers(200, 720, block, device, weights)
    schedule = f"#fp8gemm.schedule<tile = [128, 16], swap = true, tile_k = {tile_k}>"
    assert_exact(a, b, torch.float32, schedule=schedule)


@pytest.mark.parametrize(
    "fields", ["cluster = [2, 1]", "cluster = [1, 2]", "split_k = 2", "math_groups = 1"]
)
@pytest.mark.parametrize("target", ["sm_90a", "sm_100a"])
def test_converted_weights_in_clusters(target, fields):
    a, b = integers(70, 1200, None, "cpu", BF16), integers(300, 1200, WEIGHTS, "cpu")
    schedule = f"#fp8gemm.schedule<tile = [128, 32], stages = 2, {fields}>"
    with fp8gemm.simulator(target=target, sm_count=4):
        assert_exact(a, b, schedule=schedule, constant_weights=True)


@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked", "batched", "along_k"])
def test_groups(device, kind):
    sizes, m = ([128, 0, 256], 40) if kind == "along_k" else ([5, 0, 70], 256)
    a_rows, b_rows = stacked_rows(kind, 3, m, 72)
    a, b = integers(a_rows, 384, None, device, BF16), integers(b_rows, 384, TOKENS, device)
    assert_exact(a, b, groups=device_groups(kind, group_values(kind, sizes, m), device))


def test_a_bias_and_an_activation(device):
    a, b = integers(9, 256, None, device, BF16), integers(96, 256, WEIGHTS, device)
    bias = torch.arange(96, dtype=BF16, device=device)
    result = fp8gemm.matmul(a, b, bias=bias, epilogue="relu")
    assert_equal(result, (testing.reference(a, b) + bias).relu())


@pytest.mark.parametrize("strides", [(131, 1), (1, 24), (260, 2)], ids=str)
def test_activations_that_tma_cannot_read(device, strides):
    a = restrided(integers(24, 130, None, device, BF16), strides, offset=1)
    assert_exact(a, integers(40, 130, WEIGHTS, device))


def test_a_token_with_nan_reaches_no_other(device):
    a, b = integers(5, 256, None, device, BF16), integers(64, 256, WEIGHTS, device)
    expected = testing.reference(a, b)
    a[2, 7] = torch.nan
    result = fp8gemm.matmul(a, b)
    assert bool(result[2].isnan().all())
    assert_equal(result[[0, 1, 3, 4]], expected[[0, 1, 3, 4]])


def test_leading_dimensions_when_compiled(device):
    a, b = integers((2, 3), 256, None, device, BF16), integers(64, 256, WEIGHTS, device)
    call = torch.compile(fp8gemm.matmul, backend="aot_eager", fullgraph=True)
    assert_equal(call(a, b), testing.reference(a.flatten(0, 1), b).view(2, 3, 64))


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (BF16, F16, "'bf16' and B holds 'f16'"),
        (E4M3, BF16, "'f8E4M3FN' and B holds 'bf16'"),
        (torch.int8, E5M2, "'i8' and B holds 'f8E5M2'"),
        (torch.float32, E4M3, "'f32' and B holds 'f8E4M3FN'"),
    ],
)
def test_an_unsupported_pair_is_named(a, b, words):
    with pytest.raises(TypeError, match=words):
        fp8gemm.matmul(torch.zeros(4, 64).to(a), torch.zeros(8, 64).to(b))


def test_sparse_weights_are_refused():
    weights = Scaled(torch.zeros(64, 128).to(E4M3), torch.ones(1, 1), PER_TENSOR)
    with pytest.raises(TypeError, match="'bf16' and B holds 'f8E4M3FN', but with a sparse"):
        fp8gemm.matmul(torch.zeros(4, 128, dtype=BF16), testing.compress(weights))
