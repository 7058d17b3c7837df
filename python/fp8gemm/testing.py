"""Test data and a float64 reference, in plain PyTorch and independent of the compiler."""

import math

import torch

from fp8gemm._problem import Block, count_blocks
from fp8gemm._scaled import Scaled

_TOLERANCES = {torch.bfloat16: 2e-3, torch.float16: 4e-4, torch.float32: 2e-4}
_FAST_ACCUMULATION_TOLERANCE = 4e-3
_E8M0_BIAS = 127


def tolerance(result_dtype: torch.dtype, fast_accumulation: bool = False) -> float:
    """The numerical contract's bound on `relative_error`, for thousands of Gaussian outputs."""
    return _FAST_ACCUMULATION_TOLERANCE if fast_accumulation else _TOLERANCES[result_dtype]


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The norm of the error over the norm of `expected`. A NaN makes it infinite."""
    if actual.shape != expected.shape:
        raise ValueError(f"shapes {list(actual.shape)} and {list(expected.shape)} differ")
    error = torch.linalg.vector_norm(actual.double() - expected)
    ratio = float(error / torch.linalg.vector_norm(expected)) if error else 0.0
    return math.inf if math.isnan(ratio) else ratio


def reference(a: Scaled | torch.Tensor, b: Scaled | torch.Tensor) -> torch.Tensor:
    """What `matmul(a, b)` approximates, in float64."""
    return dequantize(a) @ dequantize(b).T


def dequantize(operand: Scaled | torch.Tensor) -> torch.Tensor:
    """The values that `operand` stands for, in float64."""
    if isinstance(operand, torch.Tensor):
        return operand.double()
    rows, k = operand.data.shape
    block_rows, block_k = operand.block
    scale = _decode_scale(operand.scale)
    scale = scale.reshape(count_blocks(rows, block_rows), count_blocks(k, block_k))
    return operand.data.double() * _per_element(scale, operand.block, rows, k)


def quantize(
    values: torch.Tensor,
    block: Block,
    dtype: torch.dtype = torch.float8_e4m3fn,
    scale_dtype: torch.dtype = torch.float32,
) -> Scaled:
    """Scales each block of the float32 matrix `values` to fill the range of `dtype`."""
    rows, k = values.shape
    block_rows, block_k = block[0] or max(rows, 1), block[1] or max(k, 1)
    grid = (count_blocks(rows, block[0]), count_blocks(k, block[1]))
    padded = values.new_zeros(grid[0] * block_rows, grid[1] * block_k)
    padded[:rows, :k] = values.abs()
    peaks = padded.view(grid[0], block_rows, grid[1], block_k).amax(dim=(1, 3))

    limit = torch.finfo(dtype).max
    scale = encode_scale(torch.where(peaks > 0, peaks / limit, 1.0), scale_dtype)
    data = values / _per_element(_decode_scale(scale).float(), block, rows, k)
    return Scaled(data.clamp(-limit, limit).to(dtype), scale, block)


def encode_scale(scale: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Converts positive scales to `dtype`; E8M0 rounds up to a power of two."""
    if dtype.itemsize > 1:
        return scale.to(dtype)
    fraction, exponent = torch.frexp(scale)
    return (exponent - (fraction == 0.5).int() + _E8M0_BIAS).to(torch.uint8).view(dtype)


def _decode_scale(scale: torch.Tensor) -> torch.Tensor:
    if scale.itemsize > 1:
        return scale.double()
    exponent = scale.view(torch.uint8).double()
    return torch.where(exponent == 255, math.nan, torch.exp2(exponent - _E8M0_BIAS))


def _per_element(scale: torch.Tensor, block: Block, rows: int, k: int) -> torch.Tensor:
    """Repeats `scale` until it broadcasts against a [rows, k] matrix."""
    if block[0] is not None:
        scale = scale.repeat_interleave(block[0], dim=0)[:rows]
    if block[1] is not None:
        scale = scale.repeat_interleave(block[1], dim=1)[:, :k]
    return scale
