"""A quantized matrix with its scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from fp8gemm._core._problem import Format
from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block, ScaleLayout
from fp8gemm._tensors import _layouts
from fp8gemm._tensors._checks import check_has_k, check_type

_DEFAULT_BLOCK = (128, 128)


@dataclass(frozen=True, eq=False, slots=True, init=False)
class Scaled:
    """A quantized [rows, K] matrix: each element of `data` times the scale of its block.

    It may also be a [G, rows, K] stack of matrices, whose scales then have a leading G too, or
    activations with any leading dimensions.
    Nothing is copied, and both tensors may have any strides. Each call takes them as they then are.

    Attributes:
        data: float8_e4m3fn, float8_e5m2 or int8.
        scale: Multipliers, of shape [ceil(rows / block[0]), ceil(K / block[1])]: float32,
            bfloat16, float8_e8m0fnu, or uint8 that holds E8M0. Scales that cover all of K may omit
            that dimension. One that covers the whole matrix may be any tensor of one element, or a
            vector of one for each group.
        block: The rows (1, 32, 64 or 128) and the K (32, 64 or 128) that one scale covers.
            None is the whole extent. Plain scales have (128, 128) by default; others need a block.
        scale_layout: "plain" as above, or E8M0 that is "packed" four to an int32 or "swizzled".
            See docs/reference/quantize.md.
    """

    __module__ = "fp8gemm._scaled"  # Where pickles find it.

    data: torch.Tensor
    scale: torch.Tensor
    block: Block
    scale_layout: ScaleLayout

    def __init__(
        self,
        data: torch.Tensor,
        scale: torch.Tensor,
        block: Block | None = None,
        scale_layout: ScaleLayout = "plain",
    ) -> None:
        _layouts.check_layout(scale_layout)
        # The shape of plain scales refutes a wrong default: blocks that give one shape agree.
        if block is None and scale_layout != "plain":
            raise ValueError(
                f"{scale_layout} scales need a block, such as (1, 128) or (1, 32), "
                "because their shape does not show it"
            )
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "scale", scale)
        object.__setattr__(self, "block", _DEFAULT_BLOCK if block is None else checked_block(block))
        object.__setattr__(self, "scale_layout", scale_layout)
        self._check()

    @property
    def scale_grid(self) -> torch.Tensor:
        """`scale` with the rank of `data`: a view that has one element for each block."""
        if self.scale_layout != "plain":
            raise ValueError(f"{self.scale_layout} scales are no grid; convert with pack_scales")
        self._check()
        return self._scale_argument()

    @property
    def _format(self) -> Format:
        return Format(self.data.dtype, self.scale.dtype, self.block, scale_layout=self.scale_layout)

    def _check(self) -> None:
        """Each use repeats this, since `module.half()` or `resize_` changes a tensor in place."""
        data = self.data
        check_type("data", data)
        check_has_k("data", data)
        check_scale(self.scale, data, data.shape, self.block, self.scale_layout)

    def _scale_argument(self) -> torch.Tensor:
        """The view of `scale` that a kernel takes."""
        data, scale = self.data, self.scale
        if self.scale_layout != "swizzled":
            return _layouts.scale_view(scale, data.shape, self.block, self.scale_layout)
        return scale.view(scale_shape(data.shape, data.dtype, scale.dtype, self.block, "swizzled"))


def check_scale(
    scale: torch.Tensor, data: torch.Tensor, shape: Sequence[int], block: Block, layout: ScaleLayout
) -> None:
    """Checks `scale` against `data`, which stands for matrices of this shape."""
    check_type("scale", scale)
    if scale.device != data.device:
        raise ValueError(f"data is on {data.device}, but scale is on {scale.device}")
    # Dynamo cannot trace a call of the verifier. The custom op that takes these makes it.
    if is_dynamo_compiling():
        return
    expected = scale_shape(shape, data.dtype, scale.dtype, block, layout)
    if layout == "swizzled":
        if scale.numel() != math.prod(expected) or not scale.is_contiguous():
            raise ValueError(
                f"data of shape {list(shape)} in blocks of {block} needs "
                f"{math.prod(expected)} contiguous swizzled scales, but scale has shape "
                f"{list(scale.shape)} and strides {list(scale.stride())}"
            )
    elif not _same(scale.shape, expected) and not (
        layout == "plain" and _omits_whole_extents(scale, block, expected)
    ):
        raise ValueError(
            f"data of shape {list(shape)} in blocks of {block} needs a scale of "
            f"shape {list(expected)}, not {list(scale.shape)}"
        )


def _same(shape: Sequence[int], other: Sequence[int]) -> bool:
    """Tuples compare their items before their lengths, which puts guards on symbolic sizes."""
    return len(shape) == len(other) and shape == other


def _omits_whole_extents(scale: torch.Tensor, block: Block, expected: tuple[int, ...]) -> bool:
    if block[1] is not None:
        return False
    if _same(scale.shape, expected[:-1]):
        return True
    return block[0] is None and (scale.numel() == 1 or _same(scale.shape, expected[:-2]))


class _Unfrozen:
    """Laid out like `Scaled`, whose frozen fields take several times as long to set."""

    __slots__ = ("block", "data", "scale", "scale_layout")


def unchecked_scaled(data: torch.Tensor, scale: torch.Tensor, block: Block) -> Scaled:
    """Quickly, for data and plain scales that have passed the checks or are about to meet them."""
    scaled: Any = _Unfrozen()
    scaled.data, scaled.scale, scaled.block, scaled.scale_layout = data, scale, block, "plain"
    scaled.__class__ = Scaled
    return scaled  # type: ignore[no-any-return]


def checked_block(block: object) -> Block:
    """Checks that it is a pair of sizes. The verifier knows which are legal."""
    if not isinstance(block, (tuple, list)) or len(block) != 2:
        raise TypeError(f"block must be a pair (rows, k), not {block!r}")
    rows, k = block
    if type(rows) is int and type(k) is int and rows > 0 and k > 0:
        return rows, k
    for name, size in (("rows", rows), ("K", k)):
        if size is not None and type(size) is not int:
            raise TypeError(f"a block's {name} must be an int or None, not {size!r}")
        if size is not None and size < 1:
            raise ValueError(f"a block's {name} must be positive or None, not {size}")
    return rows, k
