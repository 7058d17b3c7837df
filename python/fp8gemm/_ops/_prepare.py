"""`fp8gemm.prepare`: weights in the form that a chip multiplies fastest."""

from dataclasses import replace
from typing import overload

import torch
from torch.nn import functional

from fp8gemm._core._devices import compute_capability
from fp8gemm._core._text import check_text
from fp8gemm._ops._pack_scales import pack_scales
from fp8gemm._tensors import _checks, _layouts, _memory, _packed, _repacked
from fp8gemm._tensors._scaled import Scaled

_HOPPER = 90
# From this compute capability on, an MMA applies E8M0 scales itself.
_FIRST_SCALING_CHIP = 100
# The K after which other chips promote anyway.
_STEP = 128
# The numerical contract: how far a block's scale may grow, and the share of its amax that is lost.
_MAX_GROWTH, _MAX_LOSS = 2**4, 2**-13
# Bounded scales lie from 2^-13 to 2^13.
_BOUND, _E8M0_BIAS, _E8M0_NAN = 13, 127, 255
# Bounds the float32 copies, in elements.
_CHUNK = 2**24


@overload
def prepare(w: Scaled, *, target: str | None = ...) -> Scaled: ...


@overload
def prepare(w: torch.Tensor, *, target: str | None = ...) -> torch.Tensor: ...


def prepare(w: Scaled | torch.Tensor, *, target: str | None = None) -> Scaled | torch.Tensor:
    """Gives the same weights in the form that is fastest to multiply. Call it once, on loading.

    It may wait for the device. See docs/reference/quantize.md.

    Args:
        w: [N, K] or [G, N, K], with any strides. It is left as it is, and shared where it can be.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.
    """
    check_text("target", target)
    if isinstance(w, torch.Tensor):
        return _align(w)
    if not isinstance(w, Scaled):
        raise TypeError(f"w must be a Scaled or a tensor, not {type(w).__name__}")
    if w.element is not None:
        return _prepare_packed(w, target)
    aligned = Scaled(_align(w.data), w.scale, w.block, w.scale_layout)
    is_e8m0 = w.scale.dtype not in (torch.float32, torch.bfloat16)
    is_fp8, (rows, k) = w.data.dtype.is_floating_point, w.block
    scales_in_mma = compute_capability(w.data.device, target) >= _FIRST_SCALING_CHIP
    if scales_in_mma and is_e8m0 and is_fp8 and k is not None:
        return pack_scales(aligned, scale_layout="packed", target=target)

    plain = pack_scales(aligned, target=target)
    if not is_fp8 or rows is None or k is None or k == _STEP or not _are_powers_of_two(plain.scale):
        return plain
    for shared_rows in dict.fromkeys((_STEP, rows)):
        if shared := _share_scales(plain, (rows, k), shared_rows):
            return pack_scales(shared, target=target)
    return plain


def _align(data: torch.Tensor) -> torch.Tensor:
    _checks.check_matrices("w", data)
    if data.ndim > 3:
        raise ValueError(f"w must have two or three dimensions, but has shape {list(data.shape)}")
    (readable,) = _memory.to_read(data.device, (data,))
    return _layouts.with_aligned_rows(readable)


def _prepare_packed(w: Scaled, target: str | None) -> Scaled:
    """FP8 activations want bounded scales, and 16-bit ones want NVFP4 repacked."""
    w._check()
    capability = compute_capability(w.data.device, target)
    # A later chip's MMA takes NVFP4 as checkpoints have it.
    if capability < _FIRST_SCALING_CHIP:
        w = repack(w)
    data, scale = _align(_packed.as_bytes(w.data)).view(w.data.dtype), w.scale
    layout, global_scale = w.scale_layout, w.global_scale
    is_mxfp4 = w.element == "e2m1" and w.block == (1, 32)
    if is_mxfp4 and global_scale is None and scale.numel():
        exponents = scale.view(torch.uint8)
        least, most = exponents.aminmax(dim=-1, keepdim=True)
        if ((most - least <= 2 * _BOUND) & (most != _E8M0_NAN)).all():
            scale = (exponents - least + (_E8M0_BIAS + _BOUND - (most - least))).view(scale.dtype)
            layout, global_scale = "bounded", (most.double() - _E8M0_BIAS - _BOUND).exp2().float()
    # A step then reads whole lines of scales, which makes few rows about 5% faster. But plain NVFP4
    # has too many to read them one by one, and other chips need rows for `cp.async` or their MMAs.
    by_columns = (w.block != (1, 16) or layout == "repacked") and capability == _HOPPER
    scale = _align(scale.mT).mT if by_columns else _align(scale)
    return Scaled(data, scale, w.block, layout, element=w.element, global_scale=global_scale)


def repack(w: Scaled, k_multiple: int = _repacked.WORD_K) -> Scaled:
    """Leaves anything but plain NVFP4 with such a K as it is."""
    is_plain_nvfp4 = (w.element, w.block, w.scale_layout) == ("e2m1", (1, 16), "plain")
    if not is_plain_nvfp4 or 2 * w.data.shape[-1] % k_multiple or not w.data.numel():
        return w
    data, scale = w.data, w.scale
    if not data.is_meta:
        data, scale = _memory.to_read(data.device, (data, scale))
    data, scale = _repacked.repack(data, scale)
    return replace(w, data=data, scale=scale, scale_layout="repacked")


def _are_powers_of_two(scale: torch.Tensor) -> bool:
    return scale.numel() > 0 and bool((torch.frexp(scale).mantissa == 0.5).all())


def _share_scales(w: Scaled, block: tuple[int, int], shared_rows: int) -> Scaled | None:
    """With one scale for each `shared_rows` x 128, or None if that would break the contract."""
    data = _layouts.allocate_data(w.data.shape, w.data.dtype, w.data.device)
    n, k = data.shape[-2:]
    scale = w.scale.new_empty(*data.shape[:-2], -(-n // shared_rows), -(-k // _STEP))
    height = max(_CHUNK // k // _STEP, 1) * _STEP
    stacks = (each if data.ndim == 3 else each[None] for each in (w.data, w.scale, data, scale))
    spans = (1, block[0], 1, shared_rows)
    for matrices in zip(*stacks, strict=True):
        chunks = (each.split(height // span) for each, span in zip(matrices, spans, strict=True))
        for old, old_scale, new, new_scale in zip(*chunks, strict=True):
            if not _share_chunk(old, old_scale, new, new_scale, block, shared_rows):
                return None
    return Scaled(data, scale, (shared_rows, _STEP))


def _share_chunk(
    old: torch.Tensor,
    old_scale: torch.Tensor,
    new: torch.Tensor,
    new_scale: torch.Tensor,
    block: tuple[int, int],
    shared_rows: int,
) -> bool:
    def split(matrix: torch.Tensor, rows: int, k: int) -> torch.Tensor:
        """Gives each axis three dimensions: the new block, the old one within it, and the rest."""
        down, across = shared_rows // block[0], _STEP // block[1]
        padding = 0, -matrix.shape[1] % (across * k), 0, -matrix.shape[0] % (down * rows)
        padded = functional.pad(matrix.float(), padding)
        return padded.reshape(len(padded) // (down * rows), down, rows, -1, across, k)

    values, scales = split(old, *block), split(old_scale, 1, 1)
    amax = values.abs().amax((2, 5), keepdim=True)
    # A block of zeros is right under any scale, so it has no say.
    is_used = amax != 0
    shared = (scales * is_used).amax((1, 4), keepdim=True)
    shared = torch.where(shared > 0, shared, 1)
    growth = torch.where(is_used, shared / scales, 1)
    shifted = (values / growth).to(new.dtype).float()
    loss = (shifted * growth - values).abs()
    if not ((growth <= _MAX_GROWTH).all() and (loss <= _MAX_LOSS * amax).all()):
        return False
    new.copy_(shifted.flatten(3).flatten(0, 2)[: len(new), : new.shape[1]])
    new_scale.copy_(shared.view(new_scale.shape))
    return True
