"""How a layer's parameters hold weights that are quantized."""

from typing import NamedTuple

import torch
from torch.nn import functional

from fp8gemm._core._types import Block, Element, ScaleLayout
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled
from fp8gemm.nn._weights import as_bytes

# The parameters beside `weight`, in the order of `Frozen`'s tensors.
SCALES = ("weight_scale_inv", "weight_global_scale", "input_scale")
_ROW_ALIGNMENT_BYTES = 16
# FSDP takes only floating-point parameters, and may cast them to 16 bits. Each byte of this type
# survives that, so it holds the pairs of 4 bits.
_PAIRS = torch.float8_e4m3fnuz


class Form(NamedTuple):
    dtype: torch.dtype
    block: Block
    layout: ScaleLayout = "plain"
    element: Element | None = None
    # The scale's own type, if it is held as float32, which every collective takes.
    scale_dtype: torch.dtype | None = None
    # How many of the scale's columns count, if the rest only align its rows.
    columns: int | None = None
    # Whether the scale is held transposed. `columns` then counts those of the transpose.
    is_transposed: bool = False


class Frozen(NamedTuple):
    """All but the data."""

    form: Form
    scale: torch.Tensor
    global_scale: torch.Tensor | None
    input_scale: torch.Tensor | None

    def weights(self, data: torch.Tensor) -> Scaled:
        form, scale, global_scale, _ = self
        dtype, block, layout, element, scale_dtype, columns, is_transposed = form
        # FSDP may have cast it to 16 bits, which hold each of its values.
        if data.dtype is not dtype:
            data = data.to(dtype)
        if element:
            data = data.view(torch.uint8)
        if scale_dtype is not None:
            scale = scale.view(scale_dtype)
        if columns is not None:
            scale = scale[..., :columns]
        if is_transposed:
            scale = scale.mT
        if is_traced():
            return Scaled(data, scale, block, layout, element=element, global_scale=global_scale)
        # An eager call checks its operands, or finds that an earlier one has.
        return unchecked_scaled(data, scale, block, layout, element, global_scale)

    def take_rows(self, start: int, count: int) -> "Frozen":
        """As views, for rows that start where a block does."""
        unit = 1 if self.form.layout == "packed" else self.form.block[0]
        assert unit is not None
        scale = self.scale[start // unit : -(-(start + count) // unit)]
        global_scale = None if self.global_scale is None else self.global_scale[start:][:count]
        return self._replace(scale=scale, global_scale=global_scale)


def freeze(w: Scaled, input_scale: torch.Tensor | None) -> tuple[torch.Tensor, Frozen]:
    """FSDP wants each parameter contiguous, so the padding of a scale's rows becomes part of it."""
    data, scale, global_scale, columns = w.data, w.scale, None, None
    if w.global_scale is not None:
        global_scale = w._arguments[2].contiguous()
    # A single matrix keeps its rows, by which it is joined and divided.
    if is_transposed := data.ndim == 3 and w._format.has_scales_by_columns:
        scale = scale.mT
    padding = -scale.shape[-1] % (_ROW_ALIGNMENT_BYTES // scale.itemsize)
    if w.element and padding:
        columns = scale.shape[-1]
        scale = functional.pad(as_bytes(scale), (0, padding)).view(scale.dtype)
    scale, scale_dtype = scale.contiguous(), None
    if (w.element and scale.itemsize == 1) or scale.dtype is torch.int32:
        scale, scale_dtype = scale.view(torch.float32), scale.dtype
    data = data.view(_PAIRS) if w.element else data
    form = Form(data.dtype, w.block, w.scale_layout, w.element, scale_dtype, columns, is_transposed)
    return data.contiguous(), Frozen(form, scale, global_scale, input_scale)
