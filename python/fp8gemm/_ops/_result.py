"""Allocates a matmul's result, or checks the caller's."""

import torch

from fp8gemm._core._problem import Format
from fp8gemm._core._types import Block
from fp8gemm._ops._call import Call
from fp8gemm._tensors import _checks, _layouts
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, checked_block

_DEFAULT_BLOCK = (1, 128)


def choose_format(call: Call, a_dtype: torch.dtype) -> Format:
    """The result's format: `out`'s, with which the other arguments must agree, or else theirs."""
    dtype, scale_format = call.out_dtype, call.out_scale_format
    if scale_format not in (None, "f32", "ue8m0"):
        raise ValueError(f"out_scale_format must be 'f32' or 'ue8m0', not {scale_format!r}")
    block = None if call.out_block is None else checked_block(call.out_block)
    if call.out is not None:
        form = _format_of(call.out)
        if dtype is not None and dtype != form.dtype:
            raise ValueError(f"out_dtype is {dtype!r}, but out is {form.dtype}")
    elif dtype is None:
        form = Format(torch.float16 if a_dtype is torch.float16 else torch.bfloat16)
    else:
        _checks.check_dtype("out_dtype", dtype)
        form = format_for(dtype, scale_format, block)

    if form.scale_dtype is not None:
        _check_scales(form, form.scale_dtype, scale_format, block)
    elif scale_format is not None or block is not None:
        raise ValueError(
            f"out_scale_format and out_block need an FP8 or int8 result, not {form.dtype}"
        )
    return form


def is_quantized(dtype: torch.dtype) -> bool:
    """Whether a result of this type is a `Scaled`."""
    return dtype.itemsize == 1


def format_for(
    dtype: torch.dtype, scale_format: ScaleFormat | None = None, block: Block | None = None
) -> Format:
    if not is_quantized(dtype):
        return Format(dtype)
    return Format(dtype, _layouts.scale_dtype(scale_format, "plain"), block or _DEFAULT_BLOCK)


def allocate(
    shape: tuple[int, ...],
    form: Format,
    location: torch.device,
    leading: tuple[int, ...] | None = None,
) -> torch.Tensor | Scaled:
    """With `leading`, the rows of `shape` are divided into those dimensions."""
    if form.scale_dtype is None:
        return torch.empty(_unflattened(shape, leading), dtype=form.dtype, device=location)
    data = _layouts.allocate_data(shape, form.dtype, location)
    scale = _layouts.allocate_scale(data, form.block, form.scale_dtype, "plain")
    if leading is not None:
        data, scale = (each.view(_unflattened(each.shape, leading)) for each in (data, scale))
    return Scaled(data, scale, form.block)


def check_shape(
    out: torch.Tensor | Scaled, shape: tuple[int, ...], leading: tuple[int, ...] | None
) -> None:
    expected, actual = _unflattened(shape, leading), tensors_of(out)[0].shape
    if actual != expected:
        raise ValueError(f"out must have shape {list(expected)}, not {list(actual)}")


def _unflattened(shape: tuple[int, ...], leading: tuple[int, ...] | None) -> tuple[int, ...]:
    return shape if leading is None else (*leading, shape[-1])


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
        out._check_has_8_bits("out")
        return out._format
    _checks.check_tensor("out", out)
    if is_quantized(out.dtype):
        raise TypeError(f"a result of {out.dtype} has scales, so out must be a Scaled")
    return Format(out.dtype)


def _check_scales(
    form: Format, scale_dtype: torch.dtype, scale_format: ScaleFormat | None, block: Block | None
) -> None:
    if block is not None and block != form.block:
        raise ValueError(f"out_block is {block}, but out has blocks of {form.block}")
    if (
        scale_format
        and _layouts.scale_dtype(scale_format, "plain").itemsize != scale_dtype.itemsize
    ):
        raise ValueError(
            f"out_scale_format is {scale_format!r}, but out's scales are {scale_dtype}"
        )
