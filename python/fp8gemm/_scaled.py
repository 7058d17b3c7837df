"""A quantized matrix with its scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fp8gemm import _layouts
from fp8gemm._checks import check_matrix_rank, check_type
from fp8gemm._problem import DATA_TYPES, Block, Format

BLOCK_ROWS = (1, 32, 64, 128, None)
BLOCK_KS = (32, 64, 128, None)
_DEFAULT_BLOCK = (128, 128)


@dataclass(frozen=True, eq=False, slots=True, init=False)
class Scaled:
    """A quantized [rows, K] matrix: each element of `data` times the scale of its block.

    It may also be a [G, rows, K] stack of matrices, whose scales then have a leading G too.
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
            See docs/quantize.md.
    """

    data: torch.Tensor
    scale: torch.Tensor
    block: Block
    scale_layout: _layouts.ScaleLayout

    def __init__(
        self,
        data: torch.Tensor,
        scale: torch.Tensor,
        block: Block | None = None,
        scale_layout: _layouts.ScaleLayout = "plain",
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
        check_type("data", self.data, DATA_TYPES)
        check_matrix_rank("data", self.data)
        check_scale(self.scale, self.data.shape, self.data.device, self.block, self.scale_layout)

    def _scale_argument(self) -> torch.Tensor:
        """The view of `scale` that a kernel takes."""
        return _layouts.as_argument(self.scale, self.data.shape, self.block, self.scale_layout)


def check_scale(
    scale: torch.Tensor,
    shape: Sequence[int],
    device: torch.device,
    block: Block,
    layout: _layouts.ScaleLayout,
) -> None:
    """Checks `scale` against data of this shape on this device."""
    check_type("scale", scale, _layouts.LAYOUT_TYPES[layout])
    if scale.device != device:
        raise ValueError(f"data is on {device}, but scale is on {scale.device}")
    expected = _layouts.scale_shape(shape, block, layout)
    if layout == "swizzled":
        if scale.numel() != math.prod(expected) or not scale.is_contiguous():
            raise ValueError(
                f"data of shape {list(shape)} in blocks of {block} needs "
                f"{math.prod(expected)} contiguous swizzled scales, but scale has shape "
                f"{list(scale.shape)} and strides {list(scale.stride())}"
            )
    elif scale.shape != expected and not (
        layout == "plain" and _omits_whole_extents(scale, block, expected)
    ):
        raise ValueError(
            f"data of shape {list(shape)} in blocks of {block} needs a scale of "
            f"shape {list(expected)}, not {list(scale.shape)}"
        )


def _omits_whole_extents(scale: torch.Tensor, block: Block, expected: tuple[int, ...]) -> bool:
    if block[1] is not None:
        return False
    is_per_tensor = scale.numel() == 1 or scale.shape == expected[:-2]
    return scale.shape == expected[:-1] or (block[0] is None and is_per_tensor)


class _Unfrozen:
    """Laid out like `Scaled`, whose frozen fields take several times as long to set."""

    __slots__ = ("block", "data", "scale", "scale_layout")


def unchecked_scaled(data: torch.Tensor, scale: torch.Tensor, block: Block) -> Scaled:
    """Quickly, for data and plain scales that are laid out like some that passed the checks."""
    scaled: Any = _Unfrozen()
    scaled.data, scaled.scale, scaled.block, scaled.scale_layout = data, scale, block, "plain"
    scaled.__class__ = Scaled
    return scaled  # type: ignore[no-any-return]


def checked_block(block: object) -> Block:
    if not isinstance(block, (tuple, list)) or len(block) != 2:
        raise TypeError(f"block must be a pair (rows, k), not {block!r}")
    rows, k = block
    if type(rows) is int and type(k) is int and rows in BLOCK_ROWS and k in BLOCK_KS:
        return rows, k
    for name, size, legal in (("rows", rows, BLOCK_ROWS), ("K", k, BLOCK_KS)):
        if size is not None and type(size) is not int:
            raise TypeError(f"a block's {name} must be an int or None, not {size!r}")
        if size not in legal:
            raise ValueError(f"a block's {name} must be one of {legal}, not {size}")
    return rows, k
