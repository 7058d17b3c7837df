"""Test data and a float64 reference, in plain PyTorch and independent of the compiler."""

import functools
import math
from collections.abc import Callable
from types import EllipsisType

import torch
from torch.nn import functional

from fp8gemm._core._types import Block, Element, count_blocks
from fp8gemm._ops._call import Operand
from fp8gemm._ops._epilogue import Step, Steps, is_gate, list_steps
from fp8gemm._tensors import _repacked
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import ALIGNMENT, Groups
from fp8gemm._tensors._layouts import allocate_data
from fp8gemm._tensors._scaled import Scaled

__all__ = [
    "compress",
    "dequantize",
    "encode_scale",
    "group_spans",
    "moe_reference",
    "plain_scale",
    "prune",
    "quantize",
    "quantize_4bit",
    "reference",
    "relative_error",
    "row_groups",
    "tolerance",
]

_TOLERANCES = {
    torch.bfloat16: 2e-3,
    torch.float16: 4e-4,
    torch.float32: 2e-4,
    torch.float8_e4m3fn: 3e-2,
    torch.int32: 0.0,
}
_FAST_ACCUMULATION_TOLERANCE = 4e-3
_E8M0_BIAS = 127
# The value of each code.
_CODES = {
    "e2m1": (0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6),
    "int4": (*range(8), *range(-8, 0)),
}
_NAMED_STEPS: dict[str, Callable[..., torch.Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "geglu": lambda gate, up: functional.gelu(gate) * up,
    "softmax": lambda x: x.softmax(dim=-1),
}


def tolerance(result_dtype: torch.dtype, fast_accumulation: bool = False) -> float:
    """The numerical contract's bound on `relative_error`, for thousands of Gaussian outputs."""
    bound = _TOLERANCES[result_dtype]
    return max(bound, _FAST_ACCUMULATION_TOLERANCE) if fast_accumulation and bound else bound


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The norm of the error over the norm of `expected`. A NaN makes it infinite."""
    if actual.shape != expected.shape:
        raise ValueError(f"shapes {list(actual.shape)} and {list(expected.shape)} differ")
    error = torch.linalg.vector_norm(actual.double() - expected)
    ratio = float(error / torch.linalg.vector_norm(expected)) if error else 0.0
    return math.inf if math.isnan(ratio) else ratio


def reference(
    a: Operand,
    b: Operand,
    groups: Groups | None = None,
    *,
    bias: torch.Tensor | None = None,
    epilogue: Steps = None,
) -> torch.Tensor:
    """What `matmul` approximates with these arguments, in float64. Rows of no group are zero."""
    x = _product(a, b, groups)
    if bias is None and epilogue is None:
        return x
    if bias is not None:
        is_by_group = bias.ndim == 2 and (groups is not None or b.data.ndim == 3)
        x = x + (bias[:, None] if is_by_group else bias)
    for step in list_steps(epilogue):
        x = _apply_step(step, x, is_gate(step))
    if groups is None or groups.kind == "along_k":
        return x

    owners = row_groups(groups, len(b.data), x.shape[-2]).to(x.device)
    if x.ndim > owners.ndim + 1:
        # Broadcasting gave every row the result of each group.
        x = x.expand(len(b.data), -1, -1)[owners, torch.arange(len(owners), device=x.device)]
    return torch.where(owners[..., None] >= 0, x, 0.0)


def moe_reference(
    x: Operand,
    gate_up: Operand,
    down: Operand,
    topk_ids: torch.Tensor,
    topk_weights: torch.Tensor,
    *,
    activation: Step = "swiglu",
    gate_up_bias: torch.Tensor | None = None,
    down_bias: torch.Tensor | None = None,
    expert_map: torch.Tensor | None = None,
) -> torch.Tensor:
    """What `moe` approximates with these arguments, in float64 and with nothing quantized."""
    tokens, ids = dequantize(x), topk_ids.long()
    if expert_map is not None:
        is_mapped = (ids >= 0) & (ids < len(expert_map))
        ids = torch.where(is_mapped, expert_map[ids * is_mapped], -1)
    result = torch.zeros_like(tokens)
    for expert in torch.unique(ids[(ids >= 0) & (ids < len(gate_up.data))]).tolist():
        rows, slots = (ids == expert).nonzero(as_tuple=True)
        hidden = _apply_expert(tokens[rows], gate_up, gate_up_bias, expert)
        y = _apply_expert(_apply_step(activation, hidden, gated=True), down, down_bias, expert)
        result.index_add_(0, rows, y * topk_weights[rows, slots, None])
    return result


def _apply_expert(
    x: torch.Tensor, weights: Operand, bias: torch.Tensor | None, expert: int
) -> torch.Tensor:
    if isinstance(weights, Scaled) and weights.element:
        matrix = _dequantize_packed(weights, expert)
    elif isinstance(weights, Scaled):
        matrix = dequantize(
            Scaled(weights.data[expert], plain_scale(weights)[expert], weights.block)
        )
    else:
        matrix = weights.data[expert].double()
    return x @ matrix.T + (0 if bias is None else bias[expert])


def _apply_step(step: Step, x: torch.Tensor, gated: bool) -> torch.Tensor:
    function = _NAMED_STEPS[step] if isinstance(step, str) else step
    half = x.shape[-1] // 2
    return (function(x[..., :half], x[..., half:]) if gated else function(x)).double()


def _product(a: Operand, b: Operand, groups: Groups | None) -> torch.Tensor:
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
    """Each group's part of `extent`, which is K for `along_k` and else M."""
    if groups.kind == "row_ids":
        raise ValueError("the rows of a group that is given by row ids need not be one span")
    spans, start = [], 0
    for group, value in enumerate(groups.tensor.tolist()):
        end = value if groups.kind == "ends" else start + value
        is_aligned = True
        if groups.kind == "along_k":
            # K may end within the last block.
            is_aligned = value % ALIGNMENT == 0 or end == extent
            end = extent if start < extent < end < extent + ALIGNMENT else end
        if not (is_aligned and start <= end <= extent):
            raise ValueError(f"Groups.{groups.kind} has the invalid value {value} at {group}")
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


def dequantize(operand: Operand) -> torch.Tensor:
    """The values that `operand` stands for, in float64."""
    if isinstance(operand, Compressed):
        operand = operand.decompress()
    if isinstance(operand, torch.Tensor):
        return operand.double()
    if operand.element:
        return _dequantize_packed(operand, ...)
    scale = _decode_scale(plain_scale(operand))
    return operand.data.double() * _per_element(scale, operand.block, operand.data.shape)


def _dequantize_packed(operand: Scaled, index: int | EllipsisType) -> torch.Tensor:
    data, scale, *global_scale = (each[index] for each in operand._arguments)
    if operand.scale_layout == "repacked":
        data, scale = _repacked.restore_data(data), _repacked.restore_scale(scale)
    pairs = data.view(torch.uint8).int()
    codes = torch.stack((pairs & 0xF, pairs >> 4), dim=-1).flatten(-2)
    values = torch.tensor(_CODES[str(operand.element)], dtype=torch.float64, device=data.device)
    values = values[codes] * _per_element(_decode_scale(scale), operand.block, codes.shape)
    return values * global_scale[0] if global_scale else values


def plain_scale(operand: Scaled) -> torch.Tensor:
    """One scale for each block of `operand`, whatever its layout."""
    if operand.scale_layout in ("plain", "bounded"):
        return operand.scale_grid
    if operand.scale_layout == "repacked":
        return _repacked.restore_scale(operand.scale)
    if operand.data.ndim == 1:
        row = Scaled(operand.data[None], operand.scale[None], operand.block, operand.scale_layout)
        return plain_scale(row)[0]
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
    """Scales each block of float32 matrices, or of a vector, to fill `dtype`'s range."""
    if values.ndim == 1:
        row = quantize(values[None], block, dtype, scale_dtype)
        return Scaled(row.data[0], row.scale[0], block)
    *stack, rows, k = values.shape
    block_rows, block_k = block[0] or max(rows, 1), block[1] or max(k, 1)
    grid = (count_blocks(rows, block[0]), count_blocks(k, block[1]))
    padded = values.new_zeros(*stack, grid[0] * block_rows, grid[1] * block_k)
    padded[..., :rows, :k] = values.abs()
    amax = padded.view(*stack, grid[0], block_rows, grid[1], block_k).amax(dim=(-3, -1))

    limit = torch.finfo(dtype).max if dtype.is_floating_point else torch.iinfo(dtype).max
    scale = encode_scale(torch.where(amax > 0, amax / limit, 1.0), scale_dtype)
    data = values / _per_element(_decode_scale(scale).float(), block, values.shape)
    if not dtype.is_floating_point:
        data = data.round()
    return Scaled(data.clamp(-limit, limit).to(dtype), scale, block)


def quantize_4bit(
    values: torch.Tensor, block: Block, element: Element, scale_dtype: torch.dtype = torch.bfloat16
) -> Scaled:
    """Float32 matrices as MXFP4, NVFP4 or INT4, of which only the last takes `scale_dtype`."""
    blocks = torch.unflatten(values, -1, (values.shape[-1] // (block[1] or 1), block[1] or 1))
    table = values.new_tensor(_CODES[element])
    unit, tiny = 1 / table[7], torch.finfo(torch.float32).tiny
    exact, global_scale = blocks.abs().amax(-1) * unit, None
    if element == "int4":
        scale = exact.clamp(min=tiny).to(scale_dtype)
    elif block[1] == 16:
        largest = functional.pad(exact.flatten(-2), (0, 1)).amax(-1)
        global_scale = (largest * (1 / torch.finfo(torch.float8_e4m3fn).max)).clamp(min=tiny)
        inverse = 1 / global_scale[..., None, None]
        scale, blocks = (exact * inverse).to(torch.float8_e4m3fn), blocks * inverse[..., None]
    else:
        scale = encode_scale(exact.clamp(min=tiny), torch.float8_e8m0fnu)
    scaled = (blocks * (1 / _decode_scale(scale).float())[..., None]).flatten(-2).nan_to_num()
    # Of two that are as near, the first wins. So the even codes come first.
    order = torch.tensor([*range(0, 16, 2), *range(1, 16, 2)], device=values.device)
    codes = order[(scaled.clamp(-8, 8).double()[..., None] - table[order]).abs().argmin(-1)]
    data = (codes[..., 0::2] | codes[..., 1::2] << 4).to(torch.uint8)
    return Scaled(data, scale, block, element=element, global_scale=global_scale)


def prune(data: torch.Tensor) -> torch.Tensor:
    """Zeroes all but the two largest magnitudes in each four along K. The earlier wins a tie."""
    fours, is_kept = _choose_two_of_four(data)
    return (fours * is_kept).flatten(-2)[..., : data.shape[-1]].view(data.dtype)


def compress(dense: Scaled | torch.Tensor) -> Compressed:
    """What `fp8gemm.compress` gives with `prune=True`, for plain scales or none."""
    source = dense.data if isinstance(dense, Scaled) else dense
    *stack, rows, k = source.shape
    fours, is_kept = _choose_two_of_four(source)
    first = torch.where(is_kept[..., 0], 0, torch.where(is_kept[..., 1], 1, 2))
    second = torch.where(is_kept[..., 3], 3, torch.where(is_kept[..., 2], 2, 1))
    values = fours.gather(-1, torch.stack((first, second), dim=-1)).flatten(-2)
    data = allocate_data(values.shape, torch.uint8, values.device).copy_(values)

    down, across = count_blocks(rows, 8), count_blocks(k, 128)
    nibbles = fours.new_full((*stack, 8 * down, 32 * across), 0x4)
    nibbles[..., :rows, : fours.shape[-2]] = first | second << 2
    by_row = nibbles[..., 0::2] | nibbles[..., 1::2] << 4
    metadata = by_row.reshape(*stack, down, 8, across, 16).transpose(-3, -2).flatten(-3)
    scales = (dense.scale, dense.block) if isinstance(dense, Scaled) else (None, None)
    return Compressed(data.view(source.dtype), metadata.contiguous(), k, *scales, check=False)


def _choose_two_of_four(data: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The bytes as [..., ceil(K / 4), 4], with no negative zero, and which of them to keep."""
    padded = functional.pad(data.view(torch.uint8), (0, -data.shape[-1] % 4))
    fours = torch.unflatten(padded, -1, (padded.shape[-1] // 4, 4))
    magnitudes = fours & 0x7F if data.is_floating_point() else fours.view(torch.int8).short().abs()
    keys = 4 * magnitudes.short() - torch.arange(4, dtype=torch.int16, device=data.device)
    larger = sum((keys[..., i, None] > keys).byte() for i in range(4))
    return fours * (magnitudes != 0), torch.as_tensor(larger < 2)


def encode_scale(scale: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Converts positive scales to `dtype`; E8M0 rounds up to a power of two."""
    if dtype.itemsize > 1:
        return scale.to(dtype)
    fraction, exponent = torch.frexp(scale)
    return (exponent - (fraction == 0.5).int() + _E8M0_BIAS).to(torch.uint8).view(dtype)


def _decode_scale(scale: torch.Tensor) -> torch.Tensor:
    if scale.itemsize > 1 or scale.dtype is torch.float8_e4m3fn:
        return scale.double()
    exponent = scale.view(torch.uint8).double()
    return torch.where(exponent == 255, math.nan, torch.exp2(exponent - _E8M0_BIAS))


def _per_element(scale: torch.Tensor, block: Block, shape: torch.Size) -> torch.Tensor:
    """Repeats `scale` until it broadcasts against data of this shape."""
    if block[0] is not None and len(shape) > 1:
        scale = scale.repeat_interleave(block[0], dim=-2)[..., : shape[-2], :]
    if block[1] is not None:
        scale = scale.repeat_interleave(block[1], dim=-1)[..., : shape[-1]]
    return scale
