"""Kinds of fault that FP8 GEMM libraries have had, each with a small input that shows it.

Ones give a value that can be worked out by hand. They hide a wrong tile, so each case also runs on
random data with random scales.
"""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from support import (
    E4M3,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    gaussian,
    guarded_matmul,
    integers,
    ones,
    restrided,
)


@pytest.fixture(params=[ones, integers])
def make(request):
    return request.param


def check(make, a, b, value_for_ones, **options):
    result = assert_exact(a, b, **options)
    if make is ones:
        assert bool((result == value_for_ones).all())
    return result


@pytest.mark.parametrize("sb_strides", [(5, 1), (8, 1), (1, 2)], ids=str)
@pytest.mark.parametrize("sa_strides", [(5, 1), (1, 128), (1, 132), (1, 131), (11, 2)], ids=str)
def test_scale_strides(device, make, sa_strides, sb_strides):
    a, b = make(128, 640, TOKENS, device), make(256, 640, WEIGHTS, device)
    a = Scaled(a.data, restrided(a.scale, sa_strides), TOKENS)
    b = Scaled(b.data, restrided(b.scale, sb_strides), WEIGHTS)
    check(make, a, b, 640)


@pytest.mark.parametrize("scale_dtype", [torch.uint8, E8M0], ids=str)
def test_e8m0_scales(device, make, scale_dtype):
    a = make(128, 128, TOKENS, device)
    b = make(256, 128, WEIGHTS, device, scale_dtype=scale_dtype)
    b.scale.view(torch.uint8).sub_(7)  # A scale of one becomes the byte 120, which is 1/128.
    check(make, a, b, 1.0)


@pytest.mark.parametrize("n", [576, 2112])
def test_ragged_n(device, make, n):
    a, b = make(83, 1024, TOKENS, device), make(n, 1024, WEIGHTS, device)
    b.scale[-1] *= 2
    check(make, a, b, torch.tensor([1024] * (n - 64) + [2048] * 64, device=device))


@pytest.mark.parametrize(("k", "pitch"), [(10944, 11008), (200, 208), (77, 80), (1, 16)])
def test_ragged_k_with_nan_after_each_row(device, make, k, pitch):
    a, b = make(19, k, TOKENS, device), make(136, k, WEIGHTS, device)
    a, b = (Scaled(restrided(x.data, (pitch, 1)), x.scale, x.block) for x in (a, b))
    check(make, a, b, k)


@pytest.mark.parametrize("k_blocks", range(1, 18))
def test_few_or_odd_k_blocks(device, make, k_blocks):
    k = 128 * k_blocks
    check(make, make(128, k, TOKENS, device), make(256, k, WEIGHTS, device), k)


@pytest.mark.parametrize("m", [0, 1, 2, 3, 5])
def test_tiny_m(device, make, m):
    result = check(make, make(m, 640, TOKENS, device), make(256, 640, WEIGHTS, device), 640)
    assert result.shape == (m, 256)


@pytest.mark.parametrize("n", [0, 1, 3])
def test_tiny_n(device, make, n):
    result = check(make, make(70, 256, TOKENS, device), make(n, 256, WEIGHTS, device), 256)
    assert result.shape == (70, n)


@pytest.mark.parametrize(("m", "n"), [(0, 256), (5, 0)])
def test_empty_result_needs_no_kernel(device, empty_cache, compilations, m, n):
    result = fp8gemm.matmul(ones(m, 128, TOKENS, device), ones(n, 128, WEIGHTS, device))
    assert result.shape == (m, n)
    assert compilations == []


@pytest.mark.parametrize("blocks", [(TOKENS, WEIGHTS), (PER_ROW, PER_TENSOR)], ids=str)
def test_empty_k_gives_zero(device, make, blocks):
    a, b = make(5, 0, blocks[0], device), make(256, 0, blocks[1], device)
    check(make, a, b, 0)
    check(make, a, b, 7, initial=torch.full((5, 256), 7.0, device=device))


def at_end_of_allocation(tensor):
    # PyTorch's CUDA allocator gives this size a cudaMalloc of its own, with nothing to spare.
    memory = torch.empty(20 << 20, dtype=torch.uint8, device=tensor.device)
    return memory[-tensor.nbytes :].view(tensor.dtype).view(tensor.shape).copy_(tensor)


@pytest.mark.parametrize("blocks", [(PER_ROW, PER_ROW), (TOKENS, WEIGHTS)], ids=str)
def test_nothing_is_read_past_the_end(device, make, blocks):
    """The simulator checks each access against the tensors' bounds, as compute-sanitizer does."""
    m = 8352 if device.type == "cuda" else 83
    torch.cuda.empty_cache()
    a, b = (
        Scaled(at_end_of_allocation(x.data), at_end_of_allocation(x.scale), x.block)
        for x in (make(m, 384, blocks[0], device), make(200, 384, blocks[1], device))
    )
    check(make, a, b, 384)


VIEWS = {
    "slice": lambda x: restrided(x, (576, 1)),
    "transposed": lambda x: restrided(x, (1, len(x))),
    "unaligned-base": lambda x: restrided(x, (512, 1), offset=3),
    "unaligned-pitch": lambda x: restrided(x, (515, 1)),
    "every-other": lambda x: restrided(x, (1024, 2)),
    "broadcast": lambda x: x[:1].expand_as(x),
}


@pytest.mark.parametrize("make", [ones, integers, gaussian])
@pytest.mark.parametrize("viewed", ["a", "b", "ab"])
@pytest.mark.parametrize("view", VIEWS)
def test_strided_views_equal_contiguous_copies(device, make, view, viewed):
    operands = {"a": make(7, 512, TOKENS, device), "b": make(136, 512, WEIGHTS, device)}
    a, b = (
        Scaled(VIEWS[view](x.data), x.scale, x.block) if name in viewed else x
        for name, x in operands.items()
    )
    copies = [Scaled(x.data.contiguous(), x.scale, x.block) for x in (a, b)]
    expected = guarded_matmul(*copies) if make is gaussian else check(make, *copies, 512)
    assert torch.equal(bits(guarded_matmul(a, b)), bits(expected))


@pytest.mark.parametrize("accumulate", [False, True], ids=["store", "accumulate"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("m", [7, 150])
@pytest.mark.parametrize(
    ("strides", "offset"),
    [((160, 1), 0), ((136, 1), 1), ((137, 1), 0), ((1, 152), 0), ((272, 2), 0)],
    ids=["padded", "unaligned-base", "unaligned-pitch", "transposed", "every-other"],
)
def test_strided_results(device, strides, offset, m, dtype, accumulate):
    a, b = integers(m, 512, TOKENS, device), integers(136, 512, WEIGHTS, device)
    initial = torch.randint(-99, 100, (m, 136)).to(device) if accumulate else None
    assert_exact(a, b, dtype, initial=initial, strides=strides, offset=offset)


@pytest.mark.parametrize("m", [16, 256])
def test_narrow_accumulator(device, m):
    """Left in Hopper's accumulator, the sum stalls once 3/32 is below its last bit."""
    one = torch.ones((), device=device)
    a = Scaled(torch.full((m, 8192), 1 / 32).to(E4M3).to(device), one, PER_TENSOR)
    b = Scaled(torch.full((64, 8192), 3.0).to(E4M3).to(device), one, PER_TENSOR)
    assert bool((guarded_matmul(a, b, torch.float32) == 768).all())


@pytest.mark.gpu
def test_grid_limits(make):
    check(make, make(262141, 128, TOKENS, "cuda"), make(64, 128, WEIGHTS, "cuda"), 128)


@pytest.mark.parametrize("make", [ones, gaussian])
@pytest.mark.parametrize("fault", ["zeros", "dropped-k-block", "one-nan"])
def test_the_comparison_can_fail(device, make, fault):
    a, b = make(128, 2048, TOKENS, device), make(256, 2048, WEIGHTS, device)
    expected = testing.reference(a, b)
    result = fp8gemm.matmul(a, b)
    assert testing.relative_error(result, expected) <= testing.tolerance(result.dtype)

    if fault == "zeros":
        result.zero_()
    elif fault == "one-nan":
        result[-1, -1] = torch.nan
    else:
        a.scale[:, 9] = 0
        result = fp8gemm.matmul(a, b)
    assert testing.relative_error(result, expected) > testing.tolerance(result.dtype, True)
