"""Allocates a matmul's result, or checks the caller's."""

import torch

from fp8gemm import _checks, _layouts
from fp8gemm._layouts import ScaleFormat
from fp8gemm._problem import DATA_TYPES, UNSCALED_RESULT_TYPES, Block, Format
from fp8gemm._scaled import Scaled, checked_block

_DEFAULT_BLOCK = (1, 128)


def choose_format(
    out: torch.Tensor | Scaled | None,
    dtype: torch.dtype | None,
    scale_format: ScaleFormat | None,
    block: Block | None,
) -> Format:
    """The result's format: `out`'s, with which the other arguments must agree, or else theirs."""
    if scale_format not in (None, "f32", "ue8m0"):
        raise ValueError(f"out_scale_format must be 'f32' or 'ue8m0', not {scale_format!r}")
    if block is not None:
        block = checked_block(block)
    if out is not None:
        form = _format_of(out)
        if dtype is not None and dtype != form.dtype:
            raise ValueError(f"out_dtype is {dtype!r}, but out is {form.dtype}")
    elif dtype is None:
        form = Format(torch.bfloat16)
    else:
        _checks.check_dtype("out_dtype", dtype, UNSCALED_RESULT_TYPES | DATA_TYPES)
        form = Format(dtype)
        if dtype in DATA_TYPES:
            scale_dtype = _layouts.scale_dtype(scale_format, "plain")
            form = Format(dtype, scale_dtype, block or _DEFAULT_BLOCK)

    if form.scale_dtype is not None:
        _check_scales(form, form.scale_dtype, scale_format, block)
    elif scale_format is not None or block is not None:
        raise ValueError(
            f"out_scale_format and out_block need an FP8 or int8 result, not {form.dtype}"
        )
    return form


def allocate(shape: tuple[int, ...], form: Format, location: torch.device) -> torch.Tensor | Scaled:
    if form.scale_dtype is None:
        return torch.empty(shape, dtype=form.dtype, device=location)
    data = _layouts.allocate_data(shape, form.dtype, location)
    scale = _layouts.allocate_scale(data, form.block, form.scale_dtype, "plain")
    return Scaled(data, scale, form.block)


def tensors_of(result: torch.Tensor | Scaled) -> tuple[torch.Tensor, ...]:
    return (result.data, result.scale) if isinstance(result, Scaled) else (result,)


def zero(result: torch.Tensor | Scaled) -> None:
    for tensor in tensors_of(result):
        (tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor).zero_()


def _format_of(out: torch.Tensor | Scaled) -> Format:
    if isinstance(out, Scaled):
        if out.scale_layout != "plain":
            raise ValueError(f"out must have plain scales, not {out.scale_layout} ones")
        out._check()
        return out._format
    if isinstance(out, torch.Tensor) and out.dtype in DATA_TYPES:
        raise TypeError(f"a result of {out.dtype} has scales, so out must be a Scaled")
    _checks.check_tensor("out", out, UNSCALED_RESULT_TYPES)
    return Format(out.dtype)


def _check_scales(
    form: Format, scale_dtype: torch.dtype, scale_format: ScaleFormat | None, block: Block | None
) -> None:
    if form.block[0] != 1 or form.block[1] is None:
        raise ValueError(f"a result's block must be (1, 32), (1, 64) or (1, 128), not {form.block}")
    if block is not None and block != form.block:
        raise ValueError(f"out_block is {block}, but out has blocks of {form.block}")
    if scale_dtype is torch.bfloat16:
        raise TypeError("a result's scales must be float32 or E8M0, not bfloat16")
    if (
        scale_format
        and _layouts.scale_dtype(scale_format, "plain").itemsize != scale_dtype.itemsize
    ):
        raise ValueError(
            f"out_scale_format is {scale_format!r}, but out's scales are {scale_dtype}"
        )
