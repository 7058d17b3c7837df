"""Test data and a float64 reference, in plain PyTorch and independent of the compiler."""

import math

import torch

from fp8gemm._groups import ALIGNMENT, Groups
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


def reference(
    a: Scaled | torch.Tensor, b: Scaled | torch.Tensor, groups: Groups | None = None
) -> torch.Tensor:
    """What `matmul(a, b, groups=groups)` approximates, in float64. Rows of no group are zero."""
    left, right = dequantize(a), dequantize(b)
    if groups is None:
        return left @ right.mT
    if groups.kind == "along_k":
        result = left.new_zeros(len(groups.tensor), len(left), len(right))
        for group, span in enumerate(group_spans(groups, left.shape[1])):
            result[group] = left[:, span] @ right[:, span].T
        return result

    owners = row_groups(groups, len(right), left.shape[-2]).to(left.device)
    result = left.new_zeros(*left.shape[:-1], right.shape[1])
    for group in torch.unique(owners[owners >= 0]).tolist():
        rows = owners == group
        result[rows] = left[rows] @ right[group].T
    return result


def group_spans(groups: Groups, extent: int) -> list[slice]:
    """Each group's part of `extent`, which is K for `along_k` and else M, clamped as kernels do."""
    if groups.kind == "row_ids":
        raise ValueError("the rows of a group that is given by row ids need not be one span")
    spans, start = [], 0
    for value in groups.tensor.tolist():
        if groups.kind == "along_k":
            value = count_blocks(value, ALIGNMENT) * ALIGNMENT
        end = min(max(value if groups.kind == "ends" else start + value, start), extent)
        spans.append(slice(start, end))
        start = 0 if groups.kind == "masked" else end
    return spans


def row_groups(groups: Groups, group_count: int, m: int) -> torch.Tensor:
    """The group of each row of the result, or -1 for none, on the CPU."""
    if groups.kind == "row_ids":
        ids = groups.tensor.cpu().long()
        return torch.where((ids >= 0) & (ids < group_count), ids, -1)
    if groups.kind == "along_k":
        return torch.arange(group_count)[:, None].expand(group_count, m)
    masked = groups.kind == "masked"
    owners = torch.full((group_count, m) if masked else (m,), -1)
    for group, span in enumerate(group_spans(groups, m)):
        (owners[group] if masked else owners)[span] = group
    return owners


def dequantize(operand: Scaled | torch.Tensor) -> torch.Tensor:
    """The values that `operand` stands for, in float64."""
    if isinstance(operand, torch.Tensor):
        return operand.double()
    scale = _decode_scale(plain_scale(operand))
    return operand.data.double() * _per_element(scale, operand.block, *operand.data.shape[-2:])


def plain_scale(operand: Scaled) -> torch.Tensor:
    """One scale for each block of `operand`, whatever its layout."""
    if operand.scale_layout == "plain":
        return operand.scale_grid
    *stack, rows, k = operand.data.shape
    columns = count_blocks(k, operand.block[1])
    words, tiles = count_blocks(columns, 4), count_blocks(rows, 128)
    if operand.scale_layout == "packed":
        shifts = torch.arange(0, 32, 8, device=operand.scale.device)
        by_row = (operand.scale[..., None] >> shifts).to(torch.uint8).flatten(-2)
    else:
        tiled = operand.scale.view(torch.uint8).view(*stack, tiles, words, 32, 4, 4)
        by_row = tiled.transpose(-4, -2).reshape(*stack, 128 * tiles, 4 * words)
    return by_row[..., : rows : operand.block[0] or max(rows, 1), :columns]


def quantize(
    values: torch.Tensor,
    block: Block,
    dtype: torch.dtype = torch.float8_e4m3fn,
    scale_dtype: torch.dtype = torch.float32,
) -> Scaled:
    """Scales each block of a float32 matrix, or of a stack of them, to fill `dtype`'s range."""
    *stack, rows, k = values.shape
    block_rows, block_k = block[0] or max(rows, 1), block[1] or max(k, 1)
    grid = (count_blocks(rows, block[0]), count_blocks(k, block[1]))
    padded = values.new_zeros(*stack, grid[0] * block_rows, grid[1] * block_k)
    padded[..., :rows, :k] = values.abs()
    peaks = padded.view(*stack, grid[0], block_rows, grid[1], block_k).amax(dim=(-3, -1))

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
        scale = scale.repeat_interleave(block[0], dim=-2)[..., :rows, :]
    if block[1] is not None:
        scale = scale.repeat_interleave(block[1], dim=-1)[..., :k]
    return scale
