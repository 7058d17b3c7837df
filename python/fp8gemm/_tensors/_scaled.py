"""A quantized matrix with its scales."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from fp8gemm._core._problem import Format
from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block, Element, ScaleLayout
from fp8gemm._tensors import _layouts, _packed, _repacked
from fp8gemm._tensors._checks import check_has_k, check_type

_DEFAULT_BLOCK = (128, 128)


@dataclass(frozen=True, eq=False, slots=True, init=False)
class Scaled:
    """A quantized [rows, K] matrix: each element of `data` times the scale of its block.

    It may also be a [G, rows, K] stack of matrices, whose scales then have a leading G too, or
    activations with any leading dimensions.
    Nothing is copied, and both tensors may have any strides. Each call takes them as they then are.

    Attributes:
        data: float8_e4m3fn, float8_e5m2 or int8. With an `element`, [rows, K / 2] of uint8, int8
            or float4_e2m1fn_x2, with each even k in the low bits.
        scale: Multipliers, of shape [ceil(rows / block[0]), ceil(K / block[1])]: float32,
            bfloat16, float8_e8m0fnu, or uint8 that holds E8M0. Scales that cover all of K may omit
            that dimension. One that covers the whole matrix may be any tensor of one element, or a
            vector of one for each group.
        block: The rows (1, 32, 64 or 128) and the K (32, 64 or 128) that one scale covers.
            None is the whole extent. Plain scales have (128, 128) by default; others need a block.
        scale_layout: "plain" as above, or E8M0 that is "packed" four to an int32 or "swizzled".
            See docs/reference/quantize.md.
        element: "e2m1" or "int4" for data of 4 bits. docs/reference/4-bit.md lists the formats.
        global_scale: For data of 4 bits, a float32 multiplier for each matrix or for each row.
    """

    __module__ = "fp8gemm._scaled"  # Where pickles find it.

    data: torch.Tensor
    scale: torch.Tensor
    block: Block
    scale_layout: ScaleLayout
    _: KW_ONLY
    element: Element | None
    global_scale: torch.Tensor | None

    def __init__(
        self,
        data: torch.Tensor,
        scale: torch.Tensor,
        block: Block | None = None,
        scale_layout: ScaleLayout = "plain",
        *,
        element: Element | None = None,
        global_scale: torch.Tensor | None = None,
    ) -> None:
        _layouts.check_layout(scale_layout)
        _packed.check_element(element)
        if element is None and global_scale is not None:
            raise ValueError("only data of 4 bits has a global_scale; multiply it into scale")
        if element is not None and block is None:
            raise ValueError(f"{element} data needs a block, such as (1, 32)")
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
        object.__setattr__(self, "element", element)
        object.__setattr__(self, "global_scale", global_scale)
        self._check()

    @property
    def scale_grid(self) -> torch.Tensor:
        """`scale` with the rank of `data`: a view that has one element for each block."""
        if self.scale_layout == "repacked":
            raise ValueError("repacked scales are no grid; convert with unprepared()")
        if self.scale_layout in ("packed", "swizzled"):
            raise ValueError(f"{self.scale_layout} scales are no grid; convert with pack_scales")
        self._check()
        return self._scale_argument()

    def unprepared(self) -> "Scaled":
        """The 4-bit weights that `fp8gemm.prepare` was given, with the same data and scales."""
        if self.element is None:
            raise ValueError("only prepared weights of 4 bits can give their original back")
        data, scale, global_scale = self.data, self.scale, self.global_scale
        if self.scale_layout == "repacked":
            data, scale = _repacked.restore_data(data), _repacked.restore_scale(scale)
        if self.scale_layout == "bounded" and global_scale is not None:
            mantissa, exponent = torch.frexp(self._arguments[2])
            if (mantissa == 0.5).all():
                moved = scale.view(torch.uint8) + (exponent - 1)
                scale, global_scale = moved.to(torch.uint8).view(scale.dtype), None
        return Scaled(data, scale, self.block, element=self.element, global_scale=global_scale)

    @property
    def _format(self) -> Format:
        storage = self.scale_layout, self.element, self.global_scale is not None
        dtype = self.data.dtype if self.element is None else torch.int8
        by_columns = self.element is not None and _packed.is_by_columns(self.scale)
        return Format(dtype, self.scale.dtype, self.block, False, *storage, by_columns)

    @property
    def _arguments(self) -> tuple[torch.Tensor, ...]:
        """The views that a kernel takes."""
        if self.element is None:
            return self.data, self._scale_argument()
        tensors = _packed.as_bytes(self.data), self.scale
        if self.global_scale is None:
            return tensors
        return *tensors, _packed.view_global_scale(self.global_scale, self.data.shape)

    def _check(self) -> None:
        """Each use repeats this, since `module.half()` or `resize_` changes a tensor in place."""
        data = self.data
        if self.element is None:
            check_type("data", data)
            check_has_k("data", data)
            check_scale(self.scale, data, data.shape, self.block, self.scale_layout)
            return
        _packed.check_data(data, self.element)
        _check_beside("scale", self.scale, data)
        _packed.check_scale(self.scale, data, self._format)
        if self.global_scale is not None:
            _check_beside("global_scale", self.global_scale, data, (torch.float32,))
            _packed.view_global_scale(self.global_scale, data.shape)

    def _check_has_8_bits(self, subject: str) -> None:
        if self.element is not None:
            raise TypeError(f"{subject} must hold 8 bits, but holds {self.element}")

    def _scale_argument(self) -> torch.Tensor:
        """The view of `scale` that a kernel takes."""
        data, scale = self.data, self.scale
        if self.scale_layout != "swizzled":
            return _layouts.scale_view(scale, data.shape, self.block, self.scale_layout)
        return scale.view(scale_shape(data.shape, data.dtype, scale.dtype, self.block, "swizzled"))


def _restore(scaled: Scaled, state: Sequence[object]) -> None:
    if len(state) < len(fields(Scaled)):  # Release 0.1.0 had only the first four of these.
        state = state[:4]
    for field, value in itertools.zip_longest(fields(Scaled), state):
        object.__setattr__(scaled, field.name, value)


# Before Python 3.11.4, `dataclass` would replace a method of this name.
Scaled.__setstate__ = _restore  # type: ignore[attr-defined]


def _check_beside(
    name: str, tensor: torch.Tensor, data: torch.Tensor, dtypes: Sequence[torch.dtype] | None = None
) -> None:
    check_type(name, tensor, dtypes)
    if tensor.device != data.device:
        raise ValueError(f"data is on {data.device}, but {name} is on {tensor.device}")


def check_scale(
    scale: torch.Tensor, data: torch.Tensor, shape: Sequence[int], block: Block, layout: ScaleLayout
) -> None:
    """Checks `scale` against `data`, which stands for matrices of this shape."""
    _check_beside("scale", scale, data)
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

    __slots__ = ("block", "data", "element", "global_scale", "scale", "scale_layout")


def unchecked_scaled(
    data: torch.Tensor,
    scale: torch.Tensor,
    block: Block,
    layout: ScaleLayout = "plain",
    element: Element | None = None,
    global_scale: torch.Tensor | None = None,
) -> Scaled:
    """Quickly, for tensors that have passed the checks or are about to meet them."""
    scaled: Any = _Unfrozen()
    scaled.data, scaled.scale, scaled.block, scaled.scale_layout = data, scale, block, layout
    scaled.element, scaled.global_scale = element, global_scale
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
