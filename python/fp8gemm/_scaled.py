"""A quantized matrix with its scales."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from fp8gemm import _layouts
from fp8gemm._checks import check_matrices, check_tensor
from fp8gemm._problem import DATA_TYPES, Block, Format

BLOCK_ROWS = (1, 32, 64, 128, None)
BLOCK_KS = (32, 64, 128, None)


@dataclass(frozen=True, eq=False, slots=True)
class Scaled:
    """A quantized [rows, K] matrix: each element of `data` times the scale of its block.

    It may also be a [G, rows, K] stack of matrices, whose scales then have a leading G too.
    Nothing is copied, and both tensors may have any strides.

    Attributes:
        data: float8_e4m3fn, float8_e5m2 or int8.
        scale: Multipliers, of shape [ceil(rows / block[0]), ceil(K / block[1])]: float32,
            bfloat16, float8_e8m0fnu, or uint8 that holds E8M0. Scales that cover all of K may omit
            that dimension. One that covers the whole matrix may be any tensor of one element, or a
            vector of one for each group.
        block: The rows (1, 32, 64 or 128) and the K (32, 64 or 128) that one scale covers.
            None is the whole extent.
        scale_layout: "plain" as above, or E8M0 that is "packed" four to an int32 or "swizzled".
            See docs/quantize.md.
    """

    data: torch.Tensor
    scale: torch.Tensor
    block: Block = (128, 128)
    scale_layout: _layouts.ScaleLayout = "plain"
    _format: Format = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_matrices("data", self.data, DATA_TYPES)
        _layouts.check_layout(self.scale_layout)
        check_tensor("scale", self.scale, _layouts.LAYOUT_TYPES[self.scale_layout])
        object.__setattr__(self, "block", checked_block(self.block))
        form = Format(self.data.dtype, self.scale.dtype, self.block, scale_layout=self.scale_layout)
        object.__setattr__(self, "_format", form)
        if self.scale.device != self.data.device:
            raise ValueError(f"data is on {self.data.device}, but scale is on {self.scale.device}")
        self._check_scale_shape()

    @property
    def scale_grid(self) -> torch.Tensor:
        """`scale` with the rank of `data`: a view that has one element for each block."""
        if self.scale_layout != "plain":
            raise ValueError(f"{self.scale_layout} scales are no grid; convert with pack_scales")
        if self.block[1] is not None:
            return self.scale
        shape = self._scale_shape()
        if self.scale.shape == shape:
            return self.scale
        if self.scale.numel() == 1:
            return self.scale.view(()).expand(shape)
        return self.scale.view(shape)

    def _scale_argument(self) -> torch.Tensor:
        """The view of `scale` that a kernel takes."""
        if self.scale_layout == "plain":
            return self.scale_grid
        return _layouts.as_argument(self.scale, self.data.shape, self.block, self.scale_layout)

    def _scale_shape(self) -> tuple[int, ...]:
        return _layouts.scale_shape(self.data.shape, self.block, self.scale_layout)

    def _check_scale_shape(self) -> None:
        expected = self._scale_shape()
        if self.scale_layout == "swizzled":
            if self.scale.numel() != math.prod(expected) or not self.scale.is_contiguous():
                raise ValueError(
                    f"data of shape {list(self.data.shape)} in blocks of {self.block} needs "
                    f"{math.prod(expected)} contiguous swizzled scales, but scale has shape "
                    f"{list(self.scale.shape)} and strides {list(self.scale.stride())}"
                )
        elif self.scale.shape != expected and not self._omits_whole_extents(expected):
            raise ValueError(
                f"data of shape {list(self.data.shape)} in blocks of {self.block} needs a scale of "
                f"shape {list(expected)}, not {list(self.scale.shape)}"
            )

    def _omits_whole_extents(self, expected: tuple[int, ...]) -> bool:
        if self.scale_layout != "plain" or self.block[1] is not None:
            return False
        is_per_tensor = self.scale.numel() == 1 or self.scale.shape == expected[:-2]
        return self.scale.shape == expected[:-1] or (self.block[0] is None and is_per_tensor)


class _Unfrozen:
    """Laid out like `Scaled`, whose frozen fields take several times as long to set."""

    __slots__ = ("_format", "block", "data", "scale", "scale_layout")


def unchecked_scaled(data: torch.Tensor, scale: torch.Tensor, form: Format) -> Scaled:
    """Quickly, for tensors that are laid out like some that passed the checks."""
    scaled: Any = _Unfrozen()
    scaled.data, scaled.scale, scaled._format = data, scale, form
    scaled.block, scaled.scale_layout = form.block, form.scale_layout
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
