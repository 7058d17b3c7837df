"""The ways to store scales, and the strides that a matmul reads fastest."""

from collections.abc import Sequence
from typing import Literal

import torch

from fp8gemm._problem import SCALE_TYPES, SCALES_PER_WORD, SWIZZLED_ROWS, Block, count_blocks
from fp8gemm._problem import ScaleLayout as ScaleLayout

ScaleFormat = Literal["f32", "ue8m0"]

LAYOUT_TYPES: dict[ScaleLayout, dict[torch.dtype, str]] = {
    "plain": SCALE_TYPES,
    "packed": {torch.int32: "i32"},
    "swizzled": {torch.float8_e8m0fnu: "f8E8M0FNU", torch.uint8: "f8E8M0FNU"},
}
_ALIGNMENT_BYTES = 16


def check_layout(layout: object) -> None:
    if not isinstance(layout, str) or layout not in LAYOUT_TYPES:
        raise ValueError(f"scale_layout must be one of {tuple(LAYOUT_TYPES)}, not {layout!r}")


def scale_dtype(scale_format: ScaleFormat | None, layout: ScaleLayout) -> torch.dtype:
    """The type of the tensor that holds such scales. The layout implies a format of None."""
    check_layout(layout)
    if scale_format not in (None, "f32", "ue8m0"):
        raise ValueError(f"scale_format must be 'f32' or 'ue8m0', not {scale_format!r}")
    if layout == "plain":
        return torch.float8_e8m0fnu if scale_format == "ue8m0" else torch.float32
    if scale_format == "f32":
        raise ValueError(f"{layout} scales are always 'ue8m0', not 'f32'")
    return torch.int32 if layout == "packed" else torch.float8_e8m0fnu


def scale_shape(data_shape: Sequence[int], block: Block, layout: ScaleLayout) -> tuple[int, ...]:
    *stack, rows, k = data_shape
    columns = count_blocks(k, block[1])
    if layout == "plain":
        return (*stack, count_blocks(rows, block[0]), columns)
    if layout == "packed":
        return (*stack, rows, count_blocks(columns, SCALES_PER_WORD))
    return (*stack, round_up(rows, SWIZZLED_ROWS), round_up(columns, SCALES_PER_WORD))


def as_argument(
    scale: torch.Tensor, data_shape: Sequence[int], block: Block, layout: ScaleLayout
) -> torch.Tensor:
    """The view that a kernel takes: of the data's rank, with swizzled rows joined by the 128."""
    if layout == "swizzled":
        *stack, rows, columns = scale_shape(data_shape, block, layout)
        return scale.view(*stack, rows // SWIZZLED_ROWS, columns * SWIZZLED_ROWS)
    if layout == "packed" or block[1] is not None:
        return scale
    shape = scale_shape(data_shape, block, layout)
    if scale.shape == shape:
        return scale
    return scale.view(()).expand(shape) if scale.numel() == 1 else scale.view(shape)


def allocate_data(shape: Sequence[int], dtype: torch.dtype, location: torch.device) -> torch.Tensor:
    """With rows that start on 16 bytes, so that a matmul need not copy them."""
    pitch = round_up(shape[-1], _ALIGNMENT_BYTES)
    strides = (shape[-2] * pitch, pitch, 1)
    return torch.empty_strided(shape, strides[-len(shape) :], dtype=dtype, device=location)


def with_aligned_rows(data: torch.Tensor) -> torch.Tensor:
    """`data` if its bytes are laid out as by `allocate_data`, and else a copy that is."""
    strides = allocate_data(data.shape, data.dtype, torch.device("meta")).stride()
    if data.stride() == strides and data.data_ptr() % _ALIGNMENT_BYTES == 0:
        return data
    copy = allocate_data(data.shape, torch.uint8, data.device)
    return copy.copy_(data.view(torch.uint8)).view(data.dtype)


def allocate_scale(
    data: torch.Tensor,
    block: Block,
    dtype: torch.dtype,
    layout: ScaleLayout,
    *,
    flattenable: bool = False,
) -> torch.Tensor:
    """Scales of single rows go by columns. `flattenable` runs each column through the stack."""
    shape = scale_shape(data.shape, block, layout)
    if layout == "swizzled" or (layout == "plain" and block[0] != 1):
        scale = torch.empty(shape, dtype=dtype, device=data.device)
    else:
        pitch = round_up(shape[-2], _ALIGNMENT_BYTES // dtype.itemsize)
        strides = (pitch, 1, shape[0] * pitch) if flattenable else (shape[-1] * pitch, 1, pitch)
        scale = torch.empty_strided(shape, strides[-len(shape) :], dtype=dtype, device=data.device)

    if layout != "plain":
        has_padding = count_blocks(data.shape[-1], block[1]) % SCALES_PER_WORD != 0
        if has_padding or shape[-2] != data.shape[-2]:
            (scale if layout == "packed" else scale.view(torch.uint8)).zero_()
    return scale


def round_up(size: int, multiple: int) -> int:
    return count_blocks(size, multiple) * multiple
