"""The arguments of one `matmul`, and what its eager and traced paths both read from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from fp8gemm._core._text import check_schedule, check_text
from fp8gemm._core._types import Block
from fp8gemm._ops._epilogue import Composed, Product, Steps
from fp8gemm._tensors import _checks
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups, check_is_groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled

Operand = Scaled | Compressed | torch.Tensor
WEIGHT_BLOCK = (128, 128)


class Unquantized(NamedTuple):
    """A layer's weights, which the call quantizes to e4m3, inside the matmul if that is faster."""

    tensor: torch.Tensor
    scale_format: ScaleFormat


class Call(NamedTuple):
    """As the caller gave them, unchecked."""

    a: Operand
    b: Operand | Unquantized
    groups: Groups | None
    gather: torch.Tensor | None
    scatter: torch.Tensor | None
    bias: torch.Tensor | None
    epilogue: Steps | Composed
    out: torch.Tensor | Scaled | None
    out_dtype: torch.dtype | None
    out_block: Block | None
    out_scale_format: ScaleFormat | None
    accumulate: bool
    target: str | None
    fast_accumulation: bool
    schedule: str | None
    batch_invariant: bool
    constant_weights: bool
    zero_padding: bool


def check_kinds(call: Call) -> None:
    """Checks that the operands, the groups and the options are the right kinds of object."""
    _checks.check_flag("accumulate", call.accumulate)
    _checks.check_flag("fast_accumulation", call.fast_accumulation)
    _checks.check_flag("batch_invariant", call.batch_invariant)
    _checks.check_flag("constant_weights", call.constant_weights)
    _checks.check_flag("zero_padding", call.zero_padding)
    if call.zero_padding and (call.accumulate or call.scatter is not None):
        raise ValueError("zero_padding cannot be combined with accumulate or scatter")
    check_text("target", call.target)
    check_schedule(call.schedule)
    check_operand("a", call.a)
    check_operand("b", call.b.tensor if isinstance(call.b, Unquantized) else call.b)
    if call.groups is not None:
        check_is_groups(call.groups)
    for name, ids in (("gather", call.gather), ("scatter", call.scatter)):
        if ids is not None:
            _checks.check_vector(name, ids)
    if call.accumulate and call.out is None:
        raise ValueError("accumulate=True needs out, the tensor to add to")


def check_operand(name: str, operand: object) -> None:
    if isinstance(operand, torch.Tensor):
        _checks.check_tensor(name, operand)
        _checks.check_has_k(name, operand)
    elif not isinstance(operand, (Scaled, Compressed)):
        raise TypeError(
            f"{name} must be a Scaled or a tensor, or a Compressed, not {type(operand).__name__}"
        )


def product_of(a: Sequence[int], b: Sequence[int], call: Call) -> Product:
    """The sizes of the product of operands of these shapes, which the verifier may yet refuse."""
    _checks.check_has_rows("b", b)
    groups = call.groups
    if call.gather is not None or call.scatter is not None:
        if len(a) != 2:
            raise ValueError(f"to gather or scatter rows, a must be a matrix, not {list(a)}")
        a = a if call.gather is None else (call.gather.shape[0], a[1])
    if groups is None and len(b) == 2:
        if len(a) == 2:
            return Product(None, a[0], b[0])
        m = 1
        for size in a[:-1]:
            m *= size
        return Product(None, m, b[0], tuple(a[:-1]))
    _checks.check_has_rows("with groups or a stack of weights, a", a)
    group_count = groups.tensor.shape[0] if groups is not None and len(b) == 2 else b[0]
    return Product(group_count, a[-2], b[-2])
