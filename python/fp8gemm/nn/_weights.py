"""Joins, divides and dequantizes a layer's quantized weights, with PyTorch's own ops."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from fp8gemm import testing
from fp8gemm._core._types import Block
from fp8gemm._ops._prepare import prepare, repack
from fp8gemm._tensors._repacked import WORD_K
from fp8gemm._tensors._scaled import Scaled

# The sizes of a block, from the largest.
_ROWS, _KS = (128, 64, 32, 1), (128, 64, 32)
# Repacked weights can be divided only between their words of scales. This K allows eight parts.
_REPACKED_K = 8 * WORD_K


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """Few of PyTorch's ops take its floats of one byte."""
    return tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor


def concatenate(tensors: Sequence[torch.Tensor], dim: int) -> torch.Tensor:
    return torch.cat([as_bytes(each) for each in tensors], dim).view(tensors[0].dtype)


def dequantize(w: Scaled, dtype: torch.dtype) -> torch.Tensor:
    """A matrix at a time, which bounds the temporaries."""
    if w.data.ndim == 2:
        return testing.dequantize(w).to(dtype)
    return torch.stack([dequantize(_take(w, index), dtype) for index in range(len(w.data))])


def _take(w: Scaled, index: int) -> Scaled:
    data, scale, *rest = (each[index] for each in w._arguments)
    return replace(w, data=data, scale=scale, global_scale=rest[0] if rest else None)


def plain(w: Scaled) -> Scaled:
    if w.scale_layout != "packed":
        return w
    return Scaled(w.data, testing.plain_scale(w), w.block)


def refine(w: Scaled, block: Block) -> Scaled:
    """The same values in a block that divides theirs."""
    if block == w.block:
        return w
    w = plain(w)
    scale = as_bytes(w.scale_grid)
    extents = w.data.shape[-2], w.data.shape[-1] * (2 if w.element else 1)
    for dim, extent, old, new in zip((-2, -1), extents, w.block, block, strict=True):
        if new is not None and new != old:
            starts = torch.arange(0, extent, new, device=scale.device)
            scale = scale.index_select(dim, starts // (old or extent))
    return replace(w, scale=scale.view(w.scale.dtype), block=block)


def _fit(size: int | None, edges: Sequence[int], sizes: Sequence[int]) -> int:
    """The largest size of a block, up to `size`, that ends at each of the edges."""
    for each in sizes:
        if each <= (size or each) and math.gcd(*edges) % each == 0:
            return each
    raise ValueError(f"quantized weights can be divided along K only at multiples of {sizes[-1]}")


def fit_rows(size: int | None, edges: Sequence[int]) -> int:
    return _fit(size, edges, _ROWS)


def can_join(parts: Sequence[Scaled]) -> bool:
    forms = {(w._format, w.data.shape[:-2], w.data.shape[-1], w.data.device) for w in parts}
    return len(forms) == 1


def join(parts: Sequence[Scaled]) -> Scaled:
    """Their rows in one tensor. Where an edge would fall inside a block, the blocks get smaller."""
    rows, k = parts[0].block
    rows = fit_rows(rows, [w.data.shape[-2] for w in parts[:-1]])
    refined = [refine(w, (rows, k)) for w in parts]
    data, scale, *rest = (
        concatenate(each, -2) for each in zip(*(w._arguments for w in refined), strict=True)
    )
    return replace(refined[0], data=data, scale=scale, global_scale=rest[0] if rest else None)


def take_rows(w: Scaled, start: int, count: int) -> Scaled:
    """Of scales that cover all rows, the result has the one that `w` has."""
    rows, k = w.block
    if rows is not None:
        w = refine(w, (rows := fit_rows(rows, [start]), k))
    data, scale, *rest = w._arguments
    if rows is not None:
        unit = 1 if w.scale_layout == "packed" else rows
        scale = scale.narrow(-2, start // unit, -(-count // unit))
    global_scale = rest[0].narrow(-2, start, count) if rest else None
    return replace(w, data=data.narrow(-2, start, count), scale=scale, global_scale=global_scale)


def take_columns(w: Scaled, start: int, count: int) -> Scaled:
    """Counts the columns of `data`."""
    w, per_column = plain(w), 2 if w.element else 1
    rows, k = w.block
    edges = [start * per_column, count * per_column if w.element else 0]
    if w.scale_layout == "repacked":
        k = _fit(WORD_K, edges, [WORD_K])
    elif k is not None:
        w = refine(w, (rows, k := _fit(k, edges, [k] if w.element == "e2m1" else _KS)))
    scale = w._arguments[1]
    if k is not None:
        scale = scale.narrow(-1, start * per_column // k, -(-count * per_column // k))
    return replace(w, data=w.data.narrow(-1, start, count), scale=scale)


class Shift(NamedTuple):
    """What gives back FP8 data whose blocks `prepare` has made share their scales."""

    block: Block
    # Of each old block, the exponent that its data was divided by.
    exponents: torch.Tensor
    # The few elements that lost bits: their places in the flattened data, and their old bytes.
    places: torch.Tensor
    old_bytes: torch.Tensor

    def undo(self, data: torch.Tensor) -> torch.Tensor:
        factors = self.exponents.to(data.device).float().exp2()
        restored = dequantize(Scaled(data, factors, self.block), data.dtype)
        as_bytes(restored).view(-1)[self.places] = self.old_bytes.to(data.device)
        return restored

    def restore(self, prepared: Scaled) -> Scaled:
        """The values that were loaded, of which the smallest may have lost bits since."""
        scale = refine(prepared, self.block).scale_grid
        scale = (scale.view(torch.float8_e8m0fnu) if scale.itemsize == 1 else scale).float()
        factors = self.exponents.to(scale.device).float().exp2()
        return Scaled(self.undo(prepared.data), scale / factors, self.block)


def prepare_reversibly(w: Scaled) -> tuple[Scaled, Shift | None]:
    """`prepare`, with what it takes to get the data back if that has changed."""
    # A layer multiplies NVFP4 by 16-bit activations on every chip.
    if w.block == (1, 16):
        return repack(w, _REPACKED_K), None
    # Such scales need nothing, and a layer has no room for padding in its data.
    if w.data.is_meta or (w.scale.dtype is torch.float32 and w.block[1] in (128, None)):
        return w, None
    prepared = prepare(w)
    if prepared.block == w.block:
        return replace(prepared, data=w.data), None
    old, new = (
        each.scale_grid.view(torch.float8_e8m0fnu) if each.scale.itemsize == 1 else each.scale_grid
        for each in (w, refine(prepared, w.block))
    )
    exponents = (new.float().log2() - old.float().log2()).round().clamp(0, 4).to(torch.uint8)
    nothing = torch.empty(0, dtype=torch.int64)
    shift = Shift(w.block, exponents.cpu(), nothing, nothing.byte())
    old_bytes = as_bytes(w.data).flatten()
    (places,) = (as_bytes(shift.undo(prepared.data)).view(-1) != old_bytes).nonzero(as_tuple=True)
    return prepared, shift._replace(places=places.cpu(), old_bytes=old_bytes[places].cpu())
