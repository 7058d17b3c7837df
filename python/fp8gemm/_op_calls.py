"""What the public calls do while PyTorch traces them: flatten their arguments into a custom op.

Dynamo reads this code. The ops, in `_ops`, check all that their schemas do not.
"""

from collections.abc import Sequence
from typing import Any

import torch

from fp8gemm import _checks, _epilogue, _memory, _result
from fp8gemm._compressed import Compressed
from fp8gemm._groups import Groups, check_is_groups
from fp8gemm._layouts import ScaleFormat, ScaleLayout
from fp8gemm._problem import DATA_TYPES, Block
from fp8gemm._scaled import Scaled, checked_block


def matmul(
    a: Scaled | Compressed | torch.Tensor,
    b: Scaled | Compressed | torch.Tensor,
    groups: Groups | None,
    bias: torch.Tensor | None,
    epilogue: _epilogue.Steps,
    out: torch.Tensor | Scaled | None,
    out_dtype: torch.dtype | None,
    out_block: Block | None,
    out_scale_format: ScaleFormat | None,
    accumulate: bool,
    target: str | None,
    fast_accumulation: bool,
    schedule: str | None,
    batch_invariant: bool,
    constant_weights: bool,
) -> torch.Tensor | Scaled:
    _checks.check_flag("accumulate", accumulate)
    _checks.check_flag("fast_accumulation", fast_accumulation)
    _checks.check_flag("batch_invariant", batch_invariant)
    _checks.check_flag("constant_weights", constant_weights)
    form = _result.choose_format(out, out_dtype, out_scale_format, out_block)
    operands = (*_flatten_operand("a", a), *_flatten_operand("b", b))
    flat_groups = _flatten_groups(groups)

    steps = _epilogue.list_steps(epilogue)
    region, inputs, numbers = None, [], []
    if not all(isinstance(step, str) for step in steps):
        a_shape, b_shape = operands[0][0].shape, operands[4][0].shape
        group_count = b_shape[0] if len(b_shape) == 3 else None
        if groups is not None and groups.kind == "along_k":
            group_count = groups.tensor.shape[0]
        product = _epilogue.Product(group_count, a_shape[-2], b_shape[-2])
        fused, views, bits = _epilogue.compose(bias, steps, product)
        steps = ("swiglu",) * fused.gated + ("softmax",) * fused.softmax
        bias, region, inputs, numbers = None, fused.region, list(views), list(bits)

    common = (*operands, *flat_groups, bias, list(steps), region, inputs)
    hints = (fast_accumulation, schedule, batch_invariant, constant_weights)
    options = (_flatten_block(form.block), target, *hints)
    if out is not None:
        outputs = list(_result.tensors_of(out))
        for output in outputs:
            _memory.check_writable_in_graph(output)
        torch.ops.fp8gemm.matmul_out(*common, outputs, accumulate, *options, numbers=numbers)
        return out
    if accumulate:
        raise ValueError("accumulate=True needs out, the tensor to add to")
    results: list[torch.Tensor] = torch.ops.fp8gemm.matmul(
        *common, form.dtype, out_scale_format, *options, numbers=numbers
    )
    return results[0] if form.scale_dtype is None else Scaled(results[0], results[1], form.block)


def quantize(
    x: torch.Tensor | Scaled | Sequence[torch.Tensor],
    block: Block,
    dtype: torch.dtype,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    transpose: bool,
    groups: Groups | None,
    target: str | None,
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
    )
    result = Scaled(results[0], results[1], block, scale_layout)
    return result if groups is None else (result, Groups.along_k(results[2]))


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
    return [x.data, x.scale], _flatten_block(x.block), x.scale_layout


def _flatten_operand(name: str, x: object) -> tuple[Any, ...]:
    if isinstance(x, Scaled):
        return *_flatten_scaled(x), None
    if isinstance(x, Compressed):
        if x.scale is None or x.block is None:
            return [x.data, x.metadata], None, "plain", x.k
        return [x.data, x.metadata, x.scale], _flatten_block(x.block), "plain", x.k
    if not isinstance(x, torch.Tensor):
        raise TypeError(
            f"{name} must be a Scaled or a tensor, or a Compressed, not {type(x).__name__}"
        )
    _checks.check_matrices(name, x, DATA_TYPES)
    return [x], None, "plain", None


def _flatten_groups(groups: Groups | None) -> tuple[Any, ...]:
    if groups is None:
        return None, None, None, None
    check_is_groups(groups)
    if groups.listed is None:
        return groups.kind, groups.tensor, None, groups.expected_m
    return groups.kind, None, list(groups.listed), groups.expected_m
