"""`fp8gemm.matmul`: from the caller's tensors to a launch."""

from typing import TypeGuard

import torch

from fp8gemm import _checks
from fp8gemm._devices import device_for
from fp8gemm._groups import MAX_GROUPS, Groups
from fp8gemm._kernels import launch
from fp8gemm._pack_scales import pack_scales
from fp8gemm._problem import OPERAND_TYPES, RESULT_TYPES, STACKED, Format, Grouping, Problem
from fp8gemm._scaled import Scaled


def matmul(
    a: Scaled | torch.Tensor,
    b: Scaled | torch.Tensor,
    *,
    groups: Groups | None = None,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    accumulate: bool = False,
    target: str | None = None,
    fast_accumulation: bool = False,
    schedule: str | None = None,
) -> torch.Tensor:
    """Multiplies a[M, K] by the transpose of b[N, K].

    With `groups`, or with a[G, M, K] and b[G, N, K], it does one such product for each group.
    CUDA tensors run on their GPU's current stream, and CPU tensors on the simulator. Every tensor
    may have any strides. The first call for an N, a K and a range of M compiles a kernel.

    Args:
        a: A `Scaled`, or an FP8 tensor that has no scale.
        b: Likewise.
        groups: How the rows, or K, are divided among groups. See `Groups` for the shapes.
        out: The tensor to write, in which rows of no group stay as they are. By default one is
            allocated, in which they are zero, or unspecified for masked groups.
        out_dtype: bfloat16, float16 or float32. By default `out`'s, or else bfloat16.
        accumulate: Add the product to `out`.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.
        fast_accumulation: Leave partial sums in the tensor cores' narrow accumulator for as long
            as the scales allow, which is faster and less exact.
        schedule: A `#fp8gemm.schedule<...>` to use in place of the cost model's choice.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The driver or ptxas is missing, or the device failed.
    """
    _checks.check_flag("accumulate", accumulate)
    _checks.check_flag("fast_accumulation", fast_accumulation)
    _checks.check_text("target", target)
    _checks.check_text("schedule", schedule)
    a_format, a_tensors = _unpack_operand("a", a)
    b_format, b_tensors = _unpack_operand("b", b)
    a_shape, b_shape = a_tensors[0].shape, b_tensors[0].shape
    grouping = _find_grouping(a_shape, b_shape, groups)
    shape = _result_shape(a_shape, b_shape, grouping)
    m, n, k = a_shape[-2], b_shape[-2], a_shape[-1]

    location = a_tensors[0].device
    inputs = a_tensors + b_tensors
    if groups is not None:
        inputs += (groups.tensor_for(location),)
    _checks.check_usable_on(location, inputs)
    device_for(location)  # Refuses a device that has no kernels before anything is allocated.

    if out is None:
        if accumulate:
            raise ValueError("accumulate=True needs out, the tensor to add to")
        out = _allocate_result(shape, out_dtype, location)
        if groups is not None and groups.needs_zeros(m):
            out.zero_()
    else:
        _check_destination(out, shape, out_dtype)
        _checks.check_usable_on(location, (out,))
        # Lets autograd notice that a tensor which it saved has been overwritten.
        torch.autograd.graph.increment_version(out)
    if m == 0 or n == 0 or (grouping and grouping.group_count == 0):
        return out

    if _has_packed_scales(a) or _has_packed_scales(b):
        group_values = inputs[len(a_tensors) + len(b_tensors) :]
        a_format, a_tensors = _unpack_operand("a", _with_plain_scales(a, target))
        b_format, b_tensors = _unpack_operand("b", _with_plain_scales(b, target))
        inputs = a_tensors + b_tensors + group_values

    # Groups along K count tokens, so K changes from call to call.
    static_k = None if grouping and grouping.kind == "along_k" else k
    problem = Problem(
        a_format,
        b_format,
        n,
        static_k,
        out.dtype,
        accumulate,
        fast_accumulation,
        schedule,
        grouping,
    )
    launch(problem, (*inputs, out), target, m)
    return out


def _unpack_operand(
    name: str, operand: Scaled | torch.Tensor
) -> tuple[Format, tuple[torch.Tensor, ...]]:
    if isinstance(operand, Scaled):
        if operand.data.dtype not in OPERAND_TYPES:
            _checks.check_dtype(f"the dtype of {name}.data", operand.data.dtype, OPERAND_TYPES)
        return operand._format, (operand.data, operand._scale_argument())
    if not isinstance(operand, torch.Tensor):
        raise TypeError(f"{name} must be a Scaled or an FP8 tensor, not {type(operand).__name__}")
    _checks.check_matrices(name, operand, OPERAND_TYPES)
    return Format(operand.dtype), (operand,)


def _has_packed_scales(operand: Scaled | torch.Tensor) -> TypeGuard[Scaled]:
    return isinstance(operand, Scaled) and operand.scale_layout != "plain"


def _with_plain_scales(operand: Scaled | torch.Tensor, target: str | None) -> Scaled | torch.Tensor:
    return pack_scales(operand, target=target) if _has_packed_scales(operand) else operand


def _find_grouping(a: torch.Size, b: torch.Size, groups: Groups | None) -> Grouping | None:
    """Checks the operands' shapes against each other and the groups."""
    if a[-1] != b[-1]:
        raise ValueError(f"a[M, K] and b[N, K] must share K, but have shapes {_both(a, b)}")
    if groups is None:
        if len(a) == len(b) == 2:
            return None
        if len(a) != len(b):
            raise ValueError(
                "without groups, a and b must both have two dimensions or both three, "
                f"but have shapes {_both(a, b)}"
            )
        grouping = Grouping("batched", b[0])
    elif isinstance(groups, Groups):
        a_stacked, b_stacked, _ = STACKED[groups.kind]
        if (len(a), len(b)) != (2 + a_stacked, 2 + b_stacked):
            raise ValueError(
                f"Groups.{groups.kind} needs a[{'G, ' * a_stacked}M, K] and "
                f"b[{'G, ' * b_stacked}N, K], but they have shapes {_both(a, b)}"
            )
        grouping = groups.grouping(b[0] if b_stacked else len(groups.tensor))
        groups.check_fit(grouping.group_count, a[-1 if groups.kind == "along_k" else -2])
    else:
        raise TypeError(
            f"groups must be a Groups, such as Groups.counts(...), not {type(groups).__name__}"
        )
    if len(a) == 3 and a[0] != b[0]:
        raise ValueError(f"a[G, M, K] and b[G, N, K] must share G, but have shapes {_both(a, b)}")
    if grouping.group_count > MAX_GROUPS:
        raise ValueError(f"there may be at most {MAX_GROUPS} groups, not {grouping.group_count}")
    return grouping


def _both(a: torch.Size, b: torch.Size) -> str:
    return f"{list(a)}, {list(b)}"


def _result_shape(a: torch.Size, b: torch.Size, grouping: Grouping | None) -> tuple[int, ...]:
    if grouping and STACKED[grouping.kind][2]:
        return grouping.group_count, a[-2], b[-2]
    return a[-2], b[-2]


def _allocate_result(
    shape: tuple[int, ...], dtype: torch.dtype | None, location: torch.device
) -> torch.Tensor:
    if dtype is None:
        dtype = torch.bfloat16
    _checks.check_dtype("out_dtype", dtype, RESULT_TYPES)
    return torch.empty(shape, dtype=dtype, device=location)


def _check_destination(
    out: torch.Tensor, shape: tuple[int, ...], dtype: torch.dtype | None
) -> None:
    _checks.check_tensor("out", out, RESULT_TYPES)
    if out.shape != shape:
        raise ValueError(f"out must have shape {list(shape)}, not {list(out.shape)}")
    if dtype is not None and dtype != out.dtype:
        raise ValueError(f"out_dtype is {dtype!r}, but out is {out.dtype}")
