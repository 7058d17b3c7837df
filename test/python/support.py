"""Operands, views and assertions that the tests share."""

import itertools
import math

import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
TOKENS, WEIGHTS, PER_ROW, PER_TENSOR = (1, 128), (128, 128), (1, None), (None, None)
MXFP8 = (1, 32)

# Every bit set is NaN in each type that an operand, a scale or a result may have.
NAN_BYTE = 0xFF
GUARD_BYTES = 4096


def shape_of(rows, k):
    """Wherever an operand is made, `rows` may also be (groups, rows)."""
    return (*rows, k) if isinstance(rows, tuple) else (rows, k)


def scale_shape(rows, k, block):
    *stack, rows, k = shape_of(rows, k)
    grid = [1 if b is None else math.ceil(n / b) for n, b in zip((rows, k), block, strict=True)]
    return stack + grid


def ones(rows, k, block, device, dtype=E4M3, scale_dtype=torch.float32):
    scale = testing.encode_scale(torch.ones(scale_shape(rows, k, block)), scale_dtype)
    return Scaled(torch.ones(shape_of(rows, k)).to(dtype).to(device), scale.to(device), block)


def integers(rows, k, block, device, dtype=E4M3, scale_dtype=torch.float32):
    """Random operands whose product is exact in any order; a block of None gives no scale.

    Sums of products of -2 to 2 fit Hopper's 13-bit accumulator for a K of up to 2048, and with
    scales of 1/4 to 4 they fit float32 for a K of up to 16384.
    """
    data = torch.randint(-2, 3, shape_of(rows, k), dtype=torch.float32).to(dtype).to(device)
    if block is None:
        return data
    exponents = torch.randint(-2, 3, scale_shape(rows, k, block), dtype=torch.float32)
    return Scaled(data, testing.encode_scale(2**exponents, scale_dtype).to(device), block)


def gaussian(rows, k, block, device, dtype=E4M3, scale_dtype=torch.float32):
    """Quantized Gaussian data; a block of None gives no scale."""
    values = torch.randn(shape_of(rows, k)).to(device)
    return (
        values.to(dtype) if block is None else testing.quantize(values, block, dtype, scale_dtype)
    )


def in_layout(x, layout):
    """The same E8M0 scales in this layout, with NaN in every byte of padding."""
    if layout == "plain":
        return x
    *stack, rows, _ = x.data.shape
    grid = bits(x.scale).repeat_interleave(x.block[0] or rows, dim=-2)[..., :rows, :]
    more_rows = -rows % 128 if layout == "swizzled" else 0
    padded = torch.nn.functional.pad(grid, (0, -grid.shape[-1] % 4, 0, more_rows), value=-1)
    words = padded.shape[-1] // 4
    if layout == "packed":
        scale = padded.flatten().view(torch.int32).view(*stack, rows, words)
    else:
        tiles = padded.reshape(*stack, padded.shape[-2] // 128, 4, 32, words, 4)
        scale = tiles.transpose(-4, -2).flatten().view(E8M0)
    return Scaled(x.data, scale, x.block, scale_layout=layout)


def exact_pair(m, n, k, device):
    return integers(m, k, TOKENS, device), integers(n, k, WEIGHTS, device)


def stacked_rows(kind, group_count, m, n):
    """The `rows` of A and of B for a kind of groups, or for "batched"."""
    return (
        (group_count, m) if kind in ("masked", "batched") else m,
        n if kind == "along_k" else (group_count, n),
    )


def grouped_pair(kind, group_count, m, n, k, device, make=integers):
    """Operands with the scales that are usual for this kind of groups."""
    a_rows, b_rows = stacked_rows(kind, group_count, m, n)
    b_block = TOKENS if kind == "along_k" else WEIGHTS
    return make(a_rows, k, TOKENS, device), make(b_rows, k, b_block, device)


def group_values(kind, sizes, m):
    """What gives groups of these sizes. Row ids start each at a multiple of 128, and stop at M."""
    if kind == "ends":
        return list(itertools.accumulate(sizes))
    if kind != "row_ids":
        return list(sizes)
    runs = ([group] * size + [-1] * (-size % 128) for group, size in enumerate(sizes))
    return [*itertools.chain(*runs), *[-1] * m][:m]


def device_groups(kind, values, device, dtype=torch.int32, **options):
    if kind == "batched":
        return None
    return getattr(Groups, kind)(torch.tensor(values, dtype=dtype, device=device), **options)


def result_shape(a, b, groups=None):
    stack = [len(groups.tensor)] if groups and groups.kind == "along_k" else []
    return (*stack, *a.data.shape[:-1], b.data.shape[-2])


def moved(operand, device):
    if isinstance(operand, torch.Tensor):
        return operand.to(device)
    return Scaled(operand.data.to(device), operand.scale.to(device), operand.block)


def among_nans(shape, strides, dtype, device, offset=0):
    """A view of NaNs, `offset` elements past an aligned address, and all the bytes around it."""
    span = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    size = 2 * GUARD_BYTES + (offset + span) * dtype.itemsize
    memory = torch.full((size,), NAN_BYTE, dtype=torch.uint8, device=device)
    start = GUARD_BYTES // dtype.itemsize + offset
    return memory.view(dtype).as_strided(shape, strides, start), memory


def restrided(tensor, strides, offset=0):
    """A copy of `tensor` that has these strides, and NaN in every gap."""
    view, _ = among_nans(tensor.shape, strides, tensor.dtype, tensor.device, offset)
    bits(view).copy_(bits(tensor))
    return view


def bits(tensor):
    return tensor.view(
        {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.itemsize]
    )


def guarded_matmul(a, b, dtype=torch.bfloat16, *, initial=None, strides=None, offset=0, **options):
    """Multiplies into NaNs, or adds to `initial`, and checks that no byte around them changes."""
    shape = result_shape(a, b, options.get("groups"))
    strides = strides or torch.empty(shape, device="meta").stride()
    out, memory = among_nans(shape, strides, dtype, a.data.device, offset)
    if initial is not None:
        out.copy_(initial)
    assert fp8gemm.matmul(a, b, out=out, accumulate=initial is not None, **options) is out
    result = out.clone(memory_format=torch.contiguous_format)
    bits(out).fill_(-1)
    assert bool((memory == NAN_BYTE).all()), "the kernel wrote outside its result"
    return result


def assert_equal(result, expected):
    """`result` is the float64 `expected`, rounded once."""
    torch.testing.assert_close(result, expected.to(result.dtype), rtol=0, atol=0)


def assert_exact(a, b, dtype=torch.bfloat16, *, initial=None, groups=None, **options):
    """Multiplies operands whose product is exact, checks every element and returns them."""
    result = guarded_matmul(a, b, dtype, initial=initial, groups=groups, **options)
    expected = testing.reference(a, b, groups)
    if initial is not None:
        assert_equal(result, expected + initial)
    elif groups is None:
        assert_equal(result, expected)
    else:
        live = live_rows(b, groups, result)
        assert_equal(result[live], expected[live])
        assert bool((bits(result)[~live] == -1).all()), "the kernel wrote a row of no group"
    return result


def live_rows(b, groups, result):
    """Which rows of `result` belong to a group."""
    group_count = len(result if result.ndim == 3 else b.data)
    return (testing.row_groups(groups, group_count, result.shape[-2]) >= 0).to(result.device)
