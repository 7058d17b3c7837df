"""Reads the operands of PyTorch's scaled matmuls in an FX graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block, ScaleLayout, count_blocks
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm._tensors._layouts import round_up

_OPS = ("aten._scaled_mm.default", "aten._scaled_mm_v2.default")
_FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)
_PER_TENSOR, _PER_ROW, _MX, _TOKENS, _WEIGHTS = (
    (None, None), (1, None), (1, 32), (1, 128), (128, 128),
)  # fmt: skip
# By torch.nn.functional.ScalingType.
_RECIPES: dict[int, Block] = {0: _PER_TENSOR, 1: _PER_ROW, 3: _MX, 4: _TOKENS, 5: _WEIGHTS}
_SWIZZLE_32_4_4 = 1


class Scale(NamedTuple):
    """How a node becomes the scale of a `Scaled`."""

    node: Node
    block: Block
    layout: ScaleLayout = "plain"
    transposed: bool = False
    # How many columns are left, after that, without their padding.
    columns: int | None = None


class ScaledMm(NamedTuple):
    """a[M, K] times b[K, N]."""

    a: Node
    b: Node
    a_scale: Scale
    b_scale: Scale
    bias: Node | None
    fast_accumulation: bool


def value_of(node: Node) -> torch.Tensor:
    value: torch.Tensor = node.meta["val"]
    return value


def recognize(node: Node) -> ScaledMm | None:
    """None unless it is a scaled matmul that fp8gemm can do."""
    if not (given := _name_arguments(node, _OPS)):
        return None
    a, b, result = value_of(given["self"]), value_of(given["mat2"]), value_of(node)
    bias = given.get("bias")
    if (
        a.dtype not in _FP8_TYPES
        or b.dtype not in _FP8_TYPES
        or result.dtype not in FLOAT_TYPES
        or result.device.type not in ("cuda", "cpu")
        or free_unbacked_symbols([a, b])
        or given.get("scale_result") is not None
        or given.get("contraction_dim")
    ):
        return None
    if bias is not None and (
        value_of(bias).dtype not in FLOAT_TYPES or value_of(bias).shape[-1:] != b.shape[1:]
    ):
        return None

    read = _stated_scale if "recipe_a" in given else _inferred_scale
    a_scale, b_scale = read(given, "a", a), read(given, "b", b.t())
    if a_scale is None or b_scale is None:
        return None
    fast = bool(given.get("use_fast_accum"))
    return ScaledMm(given["self"], given["mat2"], a_scale, b_scale, bias, fast)


class GroupedMm(NamedTuple):
    # The operands, their scales and any ends of the groups.
    tensors: list[Node]
    fast_accumulation: bool


def recognize_grouped(node: Node) -> GroupedMm | None:
    """None unless it is a `_scaled_grouped_mm` with row scales, whose groups do not divide N."""
    if not (given := _name_arguments(node, ["aten._scaled_grouped_mm.default"])):
        return None
    names = "self", "mat2", "scale_a", "scale_b", "offs"
    tensors = [given[name] for name in names if given.get(name) is not None]
    a, b, a_scale = map(value_of, tensors[:3])
    if (
        a.ndim > b.ndim
        or a_scale.dtype is not torch.float32
        or not value_of(node).is_contiguous()
        or free_unbacked_symbols([a, b])
        or any(given.get(name) is not None for name in ("bias", "scale_result"))
        or (b.ndim == 2 and a.shape[1] < 16)
    ):
        return None
    return GroupedMm(tensors, bool(given.get("use_fast_accum")))


def _name_arguments(node: Node, ops: Sequence[str]) -> dict[str, Any]:
    """Empty for a node of any other op."""
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or str(op) not in ops:
        return {}
    names = (parameter.name for parameter in op._schema.arguments)
    return dict(zip(names, node.args, strict=False)) | node.kwargs


def _inferred_scale(given: dict[str, Any], side: str, data: torch.Tensor) -> Scale | None:
    """`_scaled_mm` tells a recipe by the scale's shape. Where two fit, they mean the same."""
    for block in _RECIPES.values():
        if scale := _fit(given[f"scale_{side}"], data, block, transposed=side == "b"):
            return scale
    return None


def _stated_scale(given: dict[str, Any], side: str, data: torch.Tensor) -> Scale | None:
    recipes, swizzles = given[f"recipe_{side}"], given[f"swizzle_{side}"]
    block = _RECIPES.get(recipes[0]) if len(recipes) == 1 else None
    if block is None or (block == _MX) != (_SWIZZLE_32_4_4 in swizzles):
        return None
    transposed = block == _WEIGHTS or (block == _PER_ROW and side == "b")
    return _fit(given[f"scale_{side}"][0], data, block, transposed)


def _fit(node: Node, data: torch.Tensor, block: Block, transposed: bool) -> Scale | None:
    scale = value_of(node)
    if scale.device != data.device:
        return None
    if block == _MX:
        rows, columns = scale_shape(data.shape, data.dtype, torch.uint8, block, "swizzled")
        fits = scale.dtype is torch.float8_e8m0fnu and scale.numel() == rows * columns
        return Scale(node, block, "swizzled") if fits and scale.is_contiguous() else None
    if scale.dtype is not torch.float32:
        return None
    if block == _PER_TENSOR:
        return Scale(node, block) if scale.numel() == 1 else None
    if scale.ndim != 2:
        return None
    rows, columns = scale.t().shape if transposed else scale.shape
    if rows != count_blocks(data.shape[0], block[0]):
        return None
    needed = count_blocks(data.shape[1], block[1])
    if columns == needed:
        return Scale(node, block, transposed=transposed)
    if block == _WEIGHTS and isinstance(needed, int) and columns == round_up(needed, 4):
        return Scale(node, block, transposed=transposed, columns=needed)
    return None
