"""The custom ops `torch.ops.fp8gemm.*`, each of which rebuilds its arguments and makes the call.

One function is both the real and the fake implementation, as fake tensors skip only the launch.
So the two cannot disagree on a result's strides, or on an error.
"""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import torch

from fp8gemm._core._types import Block, GroupKind
from fp8gemm._ops import (
    _both_ways,
    _chain,
    _combine,
    _compress,
    _matmul,
    _moe,
    _pack_scales,
    _plans,
    _projection,
    _quantize,
    _result,
)
from fp8gemm._ops._call import Operand, Unquantized
from fp8gemm._ops._epilogue import Composed, hold_numbers
from fp8gemm._ops._op_text import from_line
from fp8gemm._tensors import _checks, _private
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled

_library = torch.library.Library("fp8gemm", "DEF")  # type: ignore[no-untyped-call]

# An operand is its data, its metadata if it has a sparse K, and its scale if it has a block.
# In a block, 0 is the whole extent. With 4 bits, the layout is followed by the element, and the
# scale by any global one. Weights that are yet to be quantized have their scale format as layout.
_SCALED = "Tensor[] {0}, int[]? {0}_block, str {0}_layout"
_OPERAND = _SCALED + ", SymInt? {0}_sparse_k"
_GROUPS = "str? group_kind, Tensor? groups, SymInt[]? listed_groups, SymInt? expected_m"
# With a traced `region`, which reads `inputs` and the float32 values whose bits are `numbers`,
# the names are only "swiglu" and "softmax".
_PRODUCT = (
    f"{_OPERAND.format('a')}, {_OPERAND.format('b')}, {_GROUPS}, "
    "Tensor? bias, str[] epilogue, str? region, Tensor[] inputs"
)
_OPTIONS = (
    "int[] out_block, str? target, bool fast_accumulation, str? schedule, bool batch_invariant, "
    "bool constant_weights, *, int[] numbers=[], Tensor? gather=None, Tensor? scatter=None"
)
# The activation is a name, or the text of a region that reads `numbers`.
_LAYER = (
    f"{_SCALED.format('x')}, {_SCALED.format('gate_up')}, {_SCALED.format('down')}, "
    "Tensor topk_ids, Tensor topk_weights, Tensor? gate_up_bias, Tensor? down_bias, "
    "Tensor? expert_map, str activation, bool is_region, int[] numbers, "
    "bool? quantize_activations, str? target"
)
_PACKING = (
    f"{_SCALED.format('x')}, str? scale_format, str scale_layout, int[] block, bool check, "
    "str? target"
)


_private.hide_from_dynamo(
    _plans.repeat,
    _projection.project,
    _matmul.multiply,
    _moe.run_layer,
    _quantize.quantize_eagerly,
    _both_ways.quantize_eagerly,
    _combine.combine_eagerly,
    _chain._run_and_plan,
    _pack_scales.pack_eagerly,
    _compress.compress_eagerly,
)


def _op(schema: str) -> Callable[[Callable[..., object]], None]:
    def register(function: Callable[..., object]) -> None:
        name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))  # type: ignore[no-untyped-call]
        _private.hide_from_dynamo(function)
        _library.impl(name, function, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
        torch.library.register_fake(f"fp8gemm::{name}", function, lib=_library)

    return register


@_op(f"matmul({_PRODUCT}, ScalarType out_dtype, str? out_scale_format, {_OPTIONS}) -> Tensor[]")
def _matmul_op(*arguments: Any, **named: Any) -> list[torch.Tensor]:
    out_dtype, out_scale_format, block, *options = arguments[16:]
    out_block = _block(block) if _result.is_quantized(out_dtype) else None
    product = _product(*arguments[:16], **named)
    result = _matmul.multiply(
        (*product, None, out_dtype, out_block, out_scale_format, False, *options, False)
    )
    return list(_result.tensors_of(result))


@_op(
    f"matmul_out({_PRODUCT}, Tensor(a!)[] out, bool accumulate, {_OPTIONS}, "
    "bool zero_padding=False) -> ()"
)
def _matmul_out_op(*arguments: Any, zero_padding: bool = False, **named: Any) -> None:
    tensors, accumulate, block, *options = arguments[16:]
    out = _scaled(tensors, block if len(tensors) == 2 else None, "plain")
    product = _product(*arguments[:16], **named)
    _matmul.multiply((*product, out, None, None, None, accumulate, *options, zero_padding))


@_op(f"moe({_LAYER}) -> Tensor")
def _moe_op(*arguments: Any) -> torch.Tensor:
    return _layer(*arguments, out=None)


@_op(f"moe_out({_LAYER}, Tensor(a!) out) -> ()")
def _moe_out_op(*arguments: Any) -> None:
    _layer(*arguments[:-1], out=arguments[-1])


@_op(
    f"quantize({_SCALED.format('x')}, bool stack, {_GROUPS}, int[] block, ScalarType dtype, "
    "str? scale_format, str scale_layout, bool transpose, str? target, str? element=None) "
    "-> Tensor[]"
)
def _quantize_op(*arguments: Any) -> list[torch.Tensor]:
    source = arguments[0] if arguments[3] else _scaled(*arguments[:3])
    groups = _groups(arguments[0][0], *arguments[4:8])
    block, dtype, scale_format, layout, transpose, target, *element = arguments[8:]
    result = _quantize.quantize_eagerly(
        source, _block(block), dtype, scale_format, layout, transpose, groups, target, *element
    )
    if isinstance(result, Scaled):
        tensors = result.data, result.scale, result.global_scale
        return [each for each in tensors if each is not None]
    return [result[0].data, result[0].scale, result[1].tensor]


@_op(
    "quantize_both_ways(Tensor x, Tensor[] inputs, Tensor? gather, str? function, bool sums_rows, "
    "int[] block, ScalarType dtype, str scale_format, bool transposes, bool sums_columns, "
    "Tensor? counts) -> Tensor[]"
)
def _both_ways_op(x: torch.Tensor, inputs: list[torch.Tensor], *rest: Any) -> list[torch.Tensor]:
    source = _both_ways.Source(x, tuple(inputs), rest[0], from_line(rest[1]), rest[2])
    options = _both_ways.Options((rest[3][0], rest[3][1]), *rest[4:8])
    results = _both_ways.quantize_eagerly(source, options, rest[8])
    return [tensor for each in results if each is not None for tensor in _result.tensors_of(each)]


@_op("combine(Tensor source, Tensor rows, ScalarType dtype) -> Tensor")
def _combine_op(source: torch.Tensor, rows: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return _combine.combine_eagerly(source, rows, dtype)


@_op(
    f"project(Tensor x, {_SCALED.format('weight')}, Tensor? bias, Tensor? input_scale, "
    "str scale_format, ScalarType out_dtype) -> Tensor"
)
def _project_op(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    """One op, so that the choice of kernels by the number of rows puts no guard on a graph."""
    weight, (bias, input_scale, scale_format, out_dtype) = _scaled(*arguments[:3]), arguments[3:]
    if _checks.is_fake(x):
        return x.new_empty(x.shape[0], arguments[0][0].shape[0], dtype=out_dtype)
    return _projection.project((x, weight, bias, input_scale, scale_format, out_dtype, x.shape[1]))


@_op(f"pack_scales({_PACKING}) -> Tensor")
def _pack_scales_op(*arguments: Any) -> torch.Tensor:
    return _pack(*arguments)


@_op(f"pack_scales_out({_PACKING}, Tensor(a!) out) -> ()")
def _pack_scales_out_op(*arguments: Any) -> None:
    _pack(*arguments)


@_op("compress(Tensor x, bool check, str? target) -> (Tensor, Tensor)")
def _compress_op(x: torch.Tensor, check: bool, target: str | None) -> tuple[torch.Tensor, ...]:
    return _compress.compress_eagerly(x, check, target)


def _pack(*arguments: Any) -> torch.Tensor:
    (data, scale), x_block, x_layout, scale_format, layout, block, check, target, *out = arguments
    x = Scaled(data, scale, _block(x_block), x_layout)
    return _pack_scales.pack_eagerly(
        x, scale_format, layout, _block(block), out[0] if out else None, check, target
    ).scale


def _layer(*arguments: Any, out: torch.Tensor | None) -> torch.Tensor:
    operands = (_scaled(*arguments[first : first + 3]) for first in (0, 3, 6))
    activation, is_region, numbers, *options = arguments[14:]
    if is_region:
        activation = Composed(from_line(activation), True, False, (), hold_numbers(numbers))
    return _moe.run_layer((*operands, *arguments[9:14], activation, out, *options))


def _product(
    *arguments: Any,
    numbers: Sequence[int] = (),
    gather: torch.Tensor | None = None,
    scatter: torch.Tensor | None = None,
) -> tuple[Any, ...]:
    """The fields of a `Call` up to its epilogue."""
    bias, names, region, inputs = arguments[12:]
    epilogue: object = tuple(names) or None
    if region is not None:
        gated, softmax = "swiglu" in names, "softmax" in names
        epilogue = Composed(from_line(region), gated, softmax, tuple(inputs), hold_numbers(numbers))
    groups = _groups(arguments[0][0], *arguments[8:12])
    a, b = _operand(*arguments[:4]), _operand(*arguments[4:8])
    return a, b, groups, gather, scatter, bias, epilogue


def _block(sizes: Sequence[int]) -> Block:
    rows, k = sizes
    return rows or None, k or None


def _scaled(
    tensors: Sequence[torch.Tensor], block: Sequence[int] | None, storage: Any
) -> Scaled | torch.Tensor:
    if block is None:
        return tensors[0]
    layout, _, element = storage.partition(" ")
    global_scale = tensors[2] if len(tensors) > 2 else None
    data, scale = tensors[:2]
    return Scaled(
        data, scale, _block(block), layout, element=element or None, global_scale=global_scale
    )


def _operand(
    tensors: Sequence[torch.Tensor], block: Sequence[int] | None, layout: Any, k: int | None
) -> Operand | Unquantized:
    if layout in get_args(ScaleFormat):
        return Unquantized(tensors[0], layout)
    if k is None:
        return _scaled(tensors, block, layout)
    if block is None:
        return Compressed(tensors[0], tensors[1], k, check=False)
    return Compressed(tensors[0], tensors[1], k, tensors[2], _block(block), check=False)


def _groups(
    operand: torch.Tensor,
    kind: GroupKind | None,
    tensor: torch.Tensor | None,
    listed: Sequence[int],
    expected_m: int | None,
) -> Groups | None:
    if kind is None:
        return None
    if _checks.is_fake(operand):
        # The list and the hint may be symbolic, and no shape depends on their values.
        if tensor is None:
            tensor = operand.new_empty(len(listed), dtype=torch.int32)
        return Groups(kind, tensor)
    if tensor is not None:
        return Groups(kind, tensor, None, expected_m)
    values = torch.tensor(listed, dtype=torch.int32, device="cpu")
    return Groups(kind, values, tuple(listed), expected_m)
