"""Checks every element of a matmul with an epilogue, for operands whose product is exact."""

import torch

import fp8gemm
import quantized
from fp8gemm import Scaled, testing
from support import NAN_BYTE, among_nans, bits, live_rows, restrided, scale_shape

# The approximate instructions, and the rounding of their arguments.
RELATIVE_ERROR = 2e-5
# erf's error is absolute, so where 1 + erf cancels, GELU's is relative to its input.
GELU_ERROR_PER_UNIT = 1e-6


def small_integers(*shape, device, dtype=torch.float32):
    return torch.randint(-8, 9, shape).to(dtype).to(device)


def shrink(x):
    """Brings a product of `support.integers` to where activations are not flat. It is exact."""
    return x * 2.0**-6


def assert_close(result, expected, atol=0.0):
    """`result` is the float64 `expected`, but for one rounding and the approximations."""
    info = torch.finfo(result.dtype)
    atol += info.smallest_normal * (info.eps if result.dtype is torch.float16 else 1)
    rtol = RELATIVE_ERROR + info.eps / 2
    torch.testing.assert_close(result.double(), expected, rtol=rtol, atol=atol, equal_nan=True)


class Guarded:
    """A tensor of NaNs, with more around it."""

    def __init__(self, shape, dtype, device, by_columns=False):
        strides = torch.empty(shape, device="meta").stride()
        if by_columns:
            pitch = -(-shape[-2] // 4) * 4
            strides = (pitch * shape[-1], 1, pitch)[-len(shape) :]
        self.tensor, self._memory = among_nans(shape, strides, dtype, device)

    def take(self, live):
        """Gives the live rows, and checks that nothing else was written."""
        rows = bits(self.tensor)[live]
        bits(self.tensor)[live] = -1
        assert bool((self._memory == NAN_BYTE).all()), "the kernel wrote outside its live rows"
        return rows.view(self.tensor.dtype)


def _expect(a, b, groups, bias, epilogue):
    expected = testing.reference(a, b, groups, bias=bias, epilogue=epilogue)
    if groups is None:
        return expected, expected.new_ones(expected.shape[:-1], dtype=torch.bool)
    return expected, live_rows(b, groups, expected)


def assert_fused(
    a,
    b,
    dtype=torch.float32,
    *,
    groups=None,
    bias=None,
    epilogue=None,
    initial=None,
    atol=0.0,
    **options,
):
    """Gives the rows that belong to a group."""
    expected, live = _expect(a, b, groups, bias, epilogue)
    out = Guarded(expected.shape, dtype, expected.device)
    if initial is not None:
        out.tensor[live] = initial.to(dtype)[live]
        # The sum may cancel, but the epilogue's error stays.
        atol += RELATIVE_ERROR * float(initial.abs().max())
        expected = expected + initial
    options |= {"groups": groups, "bias": bias, "epilogue": epilogue}
    fp8gemm.matmul(a, b, out=out.tensor, accumulate=initial is not None, **options)
    result = out.take(live)
    assert_close(result, expected[live], atol)
    return result


def assert_fused_and_quantized(
    a,
    b,
    dtype,
    block=(1, 128),
    scale_dtype=torch.float32,
    *,
    groups=None,
    bias=None,
    epilogue=None,
    scales_by_columns=True,
):
    """The result must have the bits that quantizing the float32 result gives."""
    options = {"groups": groups, "bias": bias, "epilogue": epilogue}
    expected, live = _expect(a, b, **options)
    shape, device = expected.shape, expected.device
    data = Guarded(shape, dtype, device)
    grid = scale_shape(tuple(shape[:-1]), shape[-1], block)
    scale = Guarded(grid, scale_dtype, device, scales_by_columns)
    out = Scaled(data.tensor, scale.tensor, block)
    assert fp8gemm.matmul(a, b, out=out, **options) is out

    result = Scaled(data.take(live), scale.take(live), block)
    scale_format = "f32" if scale_dtype is torch.float32 else "ue8m0"
    values = assert_fused(a, b, **options).cpu()
    quantized.assert_quantized(result, values, block, dtype, scale_format)


def transposed(matrix):
    """A copy that is stored by columns, with NaN between them."""
    *stack, rows, columns = matrix.shape
    return restrided(matrix, [(rows + 1) * columns] * len(stack) + [1, rows + 1])
