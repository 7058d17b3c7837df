"""The ways to store scales, and the strides that a matmul reads fastest."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import torch

from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block, ScaleLayout, count_blocks
from fp8gemm._tensors._checks import is_fake

ScaleFormat = Literal["f32", "ue8m0"]

_LAYOUTS = get_args(ScaleLayout)
# Swizzled scales are allocated with a row for each of the data's, padded to a multiple of this.
_SWIZZLED_ROWS = 128
_ALIGNMENT_BYTES = 16


def check_layout(layout: object) -> None:
    if not isinstance(layout, str) or layout not in _LAYOUTS:
        raise ValueError(f"scale_layout must be one of {_LAYOUTS}, not {layout!r}")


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


def scale_view(
    scale: torch.Tensor, data_shape: Sequence[int], block: Block, layout: ScaleLayout
) -> torch.Tensor:
    """Plain scales with the dimensions that they may omit, and other scales as they are."""
    if layout != "plain" or block[1] is not None:
        return scale
    rank = len(data_shape)
    if block[0] is None and scale.numel() == 1:
        return scale.view(()).expand((*data_shape[:-2], 1, 1)[-rank:])
    omitted = rank - scale.ndim
    if omitted == 1 or (omitted == 2 and block[0] is None):
        # Unlike `unsqueeze`, this leaves a freed storage for our own check to report.
        return scale.view(*scale.shape, *[1] * omitted)
    return scale


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))


def data_strides(shape: Sequence[int], dtype: torch.dtype) -> tuple[int, ...]:
    """A matrix or a stack has rows that start on 16 bytes, so that a matmul need not copy it."""
    pitch = round_up(shape[-1], _ALIGNMENT_BYTES // dtype.itemsize)
    return (shape[-2] * pitch, pitch, 1)[-len(shape) :]


def scale_strides(
    shape: Sequence[int],
    block: Block,
    dtype: torch.dtype,
    layout: ScaleLayout,
    flattenable: bool = False,
) -> tuple[int, ...]:
    """Scales of single rows go by columns. `flattenable` runs each column through the stack."""
    if layout == "swizzled" or (layout == "plain" and block[0] != 1):
        return contiguous_strides(shape)
    pitch = round_up(shape[-2], _ALIGNMENT_BYTES // dtype.itemsize)
    strides = (pitch, 1, shape[0] * pitch) if flattenable else (shape[-1] * pitch, 1, pitch)
    return strides[-len(shape) :]


def allocate_data(shape: Sequence[int], dtype: torch.dtype, location: torch.device) -> torch.Tensor:
    return torch.empty_strided(shape, data_strides(shape, dtype), dtype=dtype, device=location)


def with_aligned_rows(data: torch.Tensor) -> torch.Tensor:
    """`data` if its bytes are laid out as by `allocate_data`, and else a copy that is."""
    strides = data_strides(data.shape, data.dtype)
    if data.stride() == strides and data.data_ptr() % _ALIGNMENT_BYTES == 0:
        return data
    bits = torch.uint8 if data.itemsize == 1 else data.dtype
    return allocate_data(data.shape, bits, data.device).copy_(data.view(bits)).view(data.dtype)


def allocate_scale(
    data: torch.Tensor,
    block: Block,
    dtype: torch.dtype,
    layout: ScaleLayout,
    *,
    flattenable: bool = False,
) -> torch.Tensor:
    shape = scale_shape(data.shape, data.dtype, dtype, block, layout)
    if layout == "swizzled":
        shape = (*shape[:-2], shape[-2] * _SWIZZLED_ROWS, shape[-1] // _SWIZZLED_ROWS)
    strides = scale_strides(shape, block, dtype, layout, flattenable)
    scale = torch.empty_strided(shape, strides, dtype=dtype, device=data.device)

    # Asking a fake tensor for its padding would put a guard on its sizes.
    if layout != "plain" and not is_fake(scale):
        count = math.prod(data.shape[:-1]) * count_blocks(data.shape[-1], block[1])
        if scale.nbytes > count:
            (scale if layout == "packed" else scale.view(torch.uint8)).zero_()
    return scale


def round_up(size: int, multiple: int) -> int:
    return count_blocks(size, multiple) * multiple
