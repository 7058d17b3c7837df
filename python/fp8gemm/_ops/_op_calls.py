"""What the public calls do while PyTorch traces them: flatten their arguments into a custom op.

Dynamo reads this code. The ops, in `_custom_ops`, check all that their schemas do not.
"""

from collections.abc import Sequence
from typing import Any

import torch

from fp8gemm._core._types import Block, Element, ScaleLayout
from fp8gemm._ops import _epilogue, _moe_call, _result
from fp8gemm._ops._call import Call, Operand, Unquantized, check_kinds, product_of
from fp8gemm._ops._epilogue import Composed
from fp8gemm._ops._moe_call import MoeCall
from fp8gemm._ops._op_text import to_line
from fp8gemm._tensors import _memory, _packed
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups, check_is_groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, checked_block


def matmul(call: Call) -> torch.Tensor | Scaled:
    check_kinds(call)
    operands = (*_flatten_operand(call.a), *_flatten_operand(call.b))
    a, b = operands[0][0], operands[4][0]
    form = _result.choose_format(call, a.dtype)

    assert not isinstance(call.epilogue, Composed)
    bias, steps = call.bias, _epilogue.list_steps(call.epilogue)
    region, inputs, numbers = None, [], []
    if not all(isinstance(step, str) for step in steps):
        product = product_of(a.shape, b.shape, call)
        fused, views, bits = _epilogue.compose(bias, steps, product)
        steps = ("swiglu",) * fused.gated + ("softmax",) * fused.softmax
        bias, region, inputs, numbers = None, to_line(fused.region), list(views), list(bits)

    common = (*operands, *_flatten_groups(call.groups), bias, list(steps), region, inputs)
    schedule = to_line(call.schedule)
    hints = (call.fast_accumulation, schedule, call.batch_invariant, call.constant_weights)
    options = (_flatten_block(form.block), call.target, *hints)
    named = {"numbers": numbers, "gather": call.gather, "scatter": call.scatter}
    if call.out is not None:
        outputs = list(_result.tensors_of(call.out))
        for output in outputs:
            _memory.check_writable_in_graph(output)
        torch.ops.fp8gemm.matmul_out(
            *common, outputs, call.accumulate, *options, **named, zero_padding=call.zero_padding
        )
        return call.out
    results: list[torch.Tensor] = torch.ops.fp8gemm.matmul(
        *common, form.dtype, call.out_scale_format, *options, **named
    )
    return results[0] if form.scale_dtype is None else Scaled(results[0], results[1], form.block)


def moe(call: MoeCall) -> torch.Tensor:
    _moe_call.check_kinds(call)
    given: tuple[Any, ...] = (*call,)  # PyTorch 2.7 cannot trace a slice of a named tuple.
    operands = [part for each in given[:3] for part in _flatten_operand(each)[:3]]
    activation: tuple[Any, ...] = (call.activation, False, [])
    if not isinstance(call.activation, str):
        fused, numbers = _moe_call.trace_activation(call.activation)
        activation = (to_line(fused.region), True, list(numbers))
    options = (*activation, call.quantize_activations, call.target)
    if call.out is None:
        result: torch.Tensor = torch.ops.fp8gemm.moe(*operands, *given[3:8], *options)
        return result
    _memory.check_writable_in_graph(call.out)
    torch.ops.fp8gemm.moe_out(*operands, *given[3:8], *options, call.out)
    return call.out


def quantize(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block,
    dtype: torch.dtype,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    transpose: bool,
    groups: Groups | None,
    target: str | None,
    element: Element | None,
) -> Scaled | tuple[Scaled, Groups]:
    """`x` is known to be one of those."""
    is_list = isinstance(x, (list, tuple))
    if isinstance(x, Scaled):
        source = _flatten_scaled(x)
    else:
        source = ([x] if isinstance(x, torch.Tensor) else list(x)), None, "plain"
    results = torch.ops.fp8gemm.quantize(
        *source,
        is_list,
        *_flatten_groups(groups),
        _flatten_block(block),
        dtype,
        scale_format,
        scale_layout,
        transpose,
        target,
        element,
    )
    if element is not None:
        global_scale = results[2] if len(results) > 2 else None
        return Scaled(results[0], results[1], block, element=element, global_scale=global_scale)
    result = Scaled(results[0], results[1], block, scale_layout)
    return result if groups is None else (result, Groups.along_k(results[2]))


def project(x: torch.Tensor, weight: Scaled, *rest: Any) -> torch.Tensor:
    result: torch.Tensor = torch.ops.fp8gemm.project(x, *_flatten_scaled(weight), *rest)
    return result


def pack_scales(
    x: Scaled,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    block: Block,
    out: torch.Tensor | None,
    check: bool,
    target: str | None,
) -> Scaled:
    arguments = (*_flatten_scaled(x), scale_format, scale_layout, _flatten_block(block))
    if out is not None:
        _memory.check_writable_in_graph(out)
        torch.ops.fp8gemm.pack_scales_out(*arguments, check, target, out)
        return Scaled(x.data, out, block, scale_layout)
    scale = torch.ops.fp8gemm.pack_scales(*arguments, check, target)
    return Scaled(x.data, scale, block, scale_layout)


def _flatten_block(block: Block) -> list[int]:
    rows, k = checked_block(block)
    return [rows or 0, k or 0]


def _flatten_scaled(x: Scaled) -> tuple[list[torch.Tensor], list[int] | None, str]:
    if x.element is None:
        return [x.data, x.scale], _flatten_block(x.block), x.scale_layout
    tensors = [_packed.as_bytes(x.data), x.scale]
    if x.global_scale is not None:
        tensors.append(x.global_scale)
    return tensors, _flatten_block(x.block), f"{x.scale_layout} {x.element}"


def _flatten_operand(x: Operand | Unquantized) -> tuple[Any, ...]:
    if isinstance(x, Unquantized):
        return [x.tensor], None, x.scale_format, None
    if isinstance(x, Scaled):
        return *_flatten_scaled(x), None
    if isinstance(x, Compressed):
        if x.scale is None or x.block is None:
            return [x.data, x.metadata], None, "plain", x.k
        return [x.data, x.metadata, x.scale], _flatten_block(x.block), "plain", x.k
    return [x], None, "plain", None


def _flatten_groups(groups: Groups | None) -> tuple[Any, ...]:
    if groups is None:
        return None, None, None, None
    check_is_groups(groups)
    if groups.listed is None:
        return groups.kind, groups.tensor, None, groups.expected_m
    return groups.kind, None, list(groups.listed), groups.expected_m
