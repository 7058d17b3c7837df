"""An FP8 matrix with its scales."""

from dataclasses import dataclass, field

import torch

from fp8gemm._checks import check_matrices, check_tensor
from fp8gemm._problem import OPERAND_TYPES, SCALE_TYPES, Block, Format, count_blocks

BLOCK_ROWS = (1, 32, 64, 128, None)
BLOCK_KS = (32, 64, 128, None)


@dataclass(frozen=True, eq=False, slots=True)
class Scaled:
    """A quantized [rows, K] matrix: each element of `data` times the scale of its block.

    It may also be a [G, rows, K] stack of matrices, whose scales then have a leading G too.
    Nothing is copied, and both tensors may have any strides.

    Attributes:
        data: float8_e4m3fn or float8_e5m2.
        scale: Multipliers, of shape [ceil(rows / block[0]), ceil(K / block[1])]: float32,
            bfloat16, float8_e8m0fnu, or uint8 that holds E8M0. Scales that cover all of K may omit
            that dimension. One that covers the whole matrix may be any tensor of one element, or a
            vector of one for each group.
        block: The rows (1, 32, 64 or 128) and the K (32, 64 or 128) that one scale covers.
            None is the whole extent.
    """

    data: torch.Tensor
    scale: torch.Tensor
    block: Block = (128, 128)
    _format: Format = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_matrices("data", self.data, OPERAND_TYPES)
        check_tensor("scale", self.scale, SCALE_TYPES)
        object.__setattr__(self, "block", _checked_block(self.block))
        object.__setattr__(self, "_format", Format(self.data.dtype, self.scale.dtype, self.block))
        if self.scale.device != self.data.device:
            raise ValueError(f"data is on {self.data.device}, but scale is on {self.scale.device}")
        self._check_scale_shape()

    @property
    def scale_grid(self) -> torch.Tensor:
        """`scale` with the rank of `data`: a view that has one element for each block."""
        if self.block[1] is not None:
            return self.scale
        shape = self._grid_shape()
        if self.scale.shape == shape:
            return self.scale
        if self.scale.numel() == 1:
            return self.scale.view(()).expand(shape)
        return self.scale.view(shape)

    def _grid_shape(self) -> tuple[int, ...]:
        *groups, rows, k = self.data.shape
        return (*groups, count_blocks(rows, self.block[0]), count_blocks(k, self.block[1]))

    def _check_scale_shape(self) -> None:
        expected = self._grid_shape()
        if self.scale.shape == expected:
            return
        if self.block[1] is None and self.scale.shape == expected[:-1]:
            return
        if self.block == (None, None) and (
            self.scale.numel() == 1 or self.scale.shape == expected[:-2]
        ):
            return
        raise ValueError(
            f"data of shape {list(self.data.shape)} in blocks of {self.block} needs a scale of "
            f"shape {list(expected)}, not {list(self.scale.shape)}"
        )


def _checked_block(block: object) -> Block:
    if not isinstance(block, tuple | list) or len(block) != 2:
        raise TypeError(f"block must be a pair (rows, k), not {block!r}")
    rows, k = block
    for name, size, legal in (("rows", rows, BLOCK_ROWS), ("K", k, BLOCK_KS)):
        if size is not None and type(size) is not int:
            raise TypeError(f"a block's {name} must be an int or None, not {size!r}")
        if size not in legal:
            raise ValueError(f"a block's {name} must be one of {legal}, not {size}")
    return rows, k
