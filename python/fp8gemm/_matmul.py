"""`fp8gemm.matmul`: from the caller's tensors to a launch."""

from typing import Any

import torch
from torch._C import _increment_version

from fp8gemm import _checks, _epilogue, _memory, _op_calls, _plans, _result
from fp8gemm._checks import is_traced
from fp8gemm._compressed import Compressed, check_sparse_block
from fp8gemm._devices import device_for
from fp8gemm._groups import MAX_GROUPS, Groups, check_is_groups
from fp8gemm._kernels import Launched, launch
from fp8gemm._layouts import ScaleFormat
from fp8gemm._problem import (
    DATA_TYPES,
    INDEX_TYPES,
    STACKED,
    Block,
    Epilogue,
    Format,
    Grouping,
    Problem,
)
from fp8gemm._scaled import Scaled

Operand = Scaled | Compressed | torch.Tensor

_NO_EPILOGUE = Epilogue()


def matmul(
    a: Operand,
    b: Operand,
    *,
    groups: Groups | None = None,
    bias: torch.Tensor | None = None,
    epilogue: _epilogue.Steps = None,
    out: torch.Tensor | Scaled | None = None,
    out_dtype: torch.dtype | None = None,
    out_block: Block | None = None,
    out_scale_format: ScaleFormat | None = None,
    accumulate: bool = False,
    target: str | None = None,
    fast_accumulation: bool = False,
    schedule: str | None = None,
    batch_invariant: bool = False,
    constant_weights: bool = False,
) -> torch.Tensor | Scaled:
    """Multiplies a[M, K] by the transpose of b[N, K].

    With `groups`, or with a[G, M, K] and b[G, N, K], it does one such product for each group.
    CUDA tensors run on their GPU's current stream, and CPU tensors on the simulator. Every tensor
    may have any strides. The first call for an N, a K and a range of M compiles a kernel.

    Args:
        a: A `Scaled`, a `Compressed`, or an FP8 or int8 tensor that has no scale.
        b: Likewise. It is int8 if and only if `a` is. At most one is `Compressed`.
        groups: How the rows, or K, are divided among groups. See `Groups` for the shapes.
        bias: Added to the product: [N], or [G, N] with groups. See docs/epilogues.md.
        epilogue: Applied after that: "relu", "gelu", "gelu_tanh", "silu", "swiglu", "softmax", an
            elementwise function, or a sequence of them.
        out: The tensor or `Scaled` to write, in which rows of no group stay as they are. By
            default one is allocated, in which they are zero.
        out_dtype: bfloat16, float16 or float32; int32 for the exact product of int8; FP8 or int8
            for a `Scaled`. By default `out`'s, or else bfloat16.
        out_block: The block of a `Scaled` result: (1, 32), (1, 64) or, by default, (1, 128).
        out_scale_format: Its scales: "f32", by default, or "ue8m0".
        accumulate: Add the epilogue's result to `out`.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.
        fast_accumulation: Leave partial sums in the tensor cores' narrow accumulator for as long
            as the scales allow, which is faster and less exact.
        schedule: A `#fp8gemm.schedule<...>` to use in place of the cost model's choice.
        batch_invariant: Make the bits of a row independent of M and of the other rows.
        constant_weights: Promise that the kernels just before this call do not write `b`, so
            that it may be read while they end.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    # Every line up to the plan counts against a budget of a few microseconds.
    arguments = (
        a, b, groups, bias, epilogue, out, out_dtype, out_block, out_scale_format, accumulate,
        target, fast_accumulation, schedule, batch_invariant, constant_weights,
    )  # fmt: skip
    if is_traced():
        return _op_calls.matmul(*arguments)
    return multiply(arguments)


def multiply(arguments: tuple[Any, ...]) -> torch.Tensor | Scaled:
    """The eager `matmul`. It follows the plan of an earlier call that was like this one."""
    a, b = arguments[0], arguments[1]
    if type(a) is Scaled and type(b) is Scaled:
        key = a.data.numel(), b.data.numel()
    else:
        key = _count_elements(a), _count_elements(b)
    result: torch.Tensor | Scaled | None = _plans.repeat(key, arguments)
    if result is not None:
        return result

    result, launched = _check_and_launch(*arguments)
    groups = arguments[2]
    # No plan uploads or checks the groups' values, and only a list makes the zeros depend on M.
    if groups is None or (groups.listed is None and not groups._has_ids_on_host()):
        zeroed = groups is not None and groups._needs_zeros(0)
        _plans.remember(key, arguments, result, launched, zeroed=zeroed)
    return result


def _count_elements(operand: object) -> int:
    """Of an operand that is as yet unchecked."""
    data = operand.data if isinstance(operand, (Scaled, Compressed)) else operand
    return data.numel() if isinstance(data, torch.Tensor) else 0


def _check_and_launch(
    a: Operand,
    b: Operand,
    groups: Groups | None,
    bias: torch.Tensor | None,
    epilogue: _epilogue.Steps | _epilogue.Composed,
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
) -> tuple[torch.Tensor | Scaled, Launched | None]:
    _checks.check_flag("accumulate", accumulate)
    _checks.check_flag("fast_accumulation", fast_accumulation)
    _checks.check_flag("batch_invariant", batch_invariant)
    _checks.check_flag("constant_weights", constant_weights)
    _checks.check_text("target", target)
    _checks.check_text("schedule", schedule)
    a_format, a_tensors = _unpack_operand("a", a)
    b_format, b_tensors = _unpack_operand("b", b)
    a_shape = a.shape if isinstance(a, Compressed) else a_tensors[0].shape
    b_shape = b.shape if isinstance(b, Compressed) else b_tensors[0].shape
    grouping = _find_grouping(a_shape, b_shape, groups)
    m, n, k = a_shape[-2], b_shape[-2], a_shape[-1]
    fused = _NO_EPILOGUE
    extras: tuple[torch.Tensor, ...] = ()
    if bias is not None or epilogue is not None:
        product = _epilogue.Product(grouping.group_count if grouping else None, m, n)
        fused, extras = _epilogue.prepare(bias, epilogue, product)
    shape = _result_shape(m, n // 2 if fused.gated else n, grouping)
    result_format = _result.choose_format(out, out_dtype, out_scale_format, out_block)
    _check_types(a_format, b_format, result_format, fused, accumulate)
    if a_format.sparse or b_format.sparse:
        _check_sparsity(a_format, b_format, grouping)

    location = a_tensors[0].device
    if groups is not None:
        extras = (groups._tensor_for(location), *extras)
    # The epilogue's numbers come last, and stay on the host.
    end = len(extras) - fused.number_count
    inputs = _memory.to_read(location, a_tensors + b_tensors + extras[:end]) + extras[end:]
    if not _checks.is_fake(inputs[0]):
        device_for(location)  # Refuses a device that has no kernels before anything is allocated.

    if out is None:
        if accumulate:
            raise ValueError("accumulate=True needs out, the tensor to add to")
        out = _result.allocate(shape, result_format, location)
        tensors = _memory.with_results(inputs, _result.tensors_of(out))
        if groups is not None and groups._needs_zeros(m):
            _result.zero(out)
    else:
        outputs = _result.tensors_of(out)
        if outputs[0].shape != shape:
            raise ValueError(f"out must have shape {list(shape)}, not {list(outputs[0].shape)}")
        tensors = _memory.with_results(inputs, outputs)
        # Lets autograd notice that a tensor which it saved has been overwritten.
        _increment_version(outputs)
    if _checks.is_fake(tensors[0]) or m == 0 or n == 0 or (grouping and not grouping.group_count):
        return out, None

    # Groups along K count tokens, so K changes from call to call.
    static_k = None if grouping and grouping.kind == "along_k" else k
    problem = Problem(
        a_format,
        b_format,
        n,
        static_k,
        result_format.dtype,
        accumulate,
        fast_accumulation,
        schedule,
        grouping,
        fused,
        result_format.scale_dtype,
        result_format.block,
        batch_invariant,
        constant_weights,
    )
    return out, launch(problem, tensors, target, m)


def _unpack_operand(name: str, operand: Operand) -> tuple[Format, tuple[torch.Tensor, ...]]:
    if isinstance(operand, Scaled):
        operand._check()
        return operand._format, (operand.data, operand._scale_argument())
    if isinstance(operand, Compressed):
        operand._check()
        return operand._format, operand._arguments
    if not isinstance(operand, torch.Tensor):
        raise TypeError(
            f"{name} must be a Scaled or a tensor, or a Compressed, not {type(operand).__name__}"
        )
    _checks.check_matrices(name, operand, DATA_TYPES)
    return Format(operand.dtype), (operand,)


def _check_types(a: Format, b: Format, result: Format, fused: Epilogue, accumulate: bool) -> None:
    if (a.dtype is torch.int8) != (b.dtype is torch.int8):
        raise TypeError(f"a and b must both be FP8 or both int8, but are {a.dtype} and {b.dtype}")
    if accumulate and result.scale_dtype is not None:
        raise ValueError("accumulate=True cannot add to a quantized result")
    if result.dtype is not torch.int32:
        return
    if a.dtype is not torch.int8:
        raise TypeError("an out_dtype of int32 needs int8 operands; FP8 sums are float32")
    if a.scale_dtype or b.scale_dtype or fused != _NO_EPILOGUE:
        raise ValueError(
            "an int32 result is the exact product, with no scale, bias or epilogue; "
            "for those, use an out_dtype such as float32"
        )


def _check_sparsity(a: Format, b: Format, grouping: Grouping | None) -> None:
    if a.sparse and b.sparse:
        raise ValueError("a and b are both sparse, but tensor cores take one: decompress the other")
    kind = grouping.kind if grouping else None
    if kind == "along_k":
        raise ValueError("Groups.along_k cannot have a sparse operand")
    if a.sparse and kind in ("counts", "ends"):
        raise ValueError("a is sparse, so groups cannot start at any row: use row_ids or masked")
    check_sparse_block(a.block)
    check_sparse_block(b.block)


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
    else:
        check_is_groups(groups)
        _checks.check_vector("groups", groups.tensor, INDEX_TYPES)
        a_stacked, b_stacked, _ = STACKED[groups.kind]
        if (len(a), len(b)) != (2 + a_stacked, 2 + b_stacked):
            raise ValueError(
                f"Groups.{groups.kind} needs a[{'G, ' * a_stacked}M, K] and "
                f"b[{'G, ' * b_stacked}N, K], but they have shapes {_both(a, b)}"
            )
        grouping = groups._grouping(b[0] if b_stacked else len(groups.tensor))
        groups._check_fit(grouping.group_count, a[-1 if groups.kind == "along_k" else -2])
    if len(a) == 3 and a[0] != b[0]:
        raise ValueError(f"a[G, M, K] and b[G, N, K] must share G, but have shapes {_both(a, b)}")
    if grouping.group_count > MAX_GROUPS:
        raise ValueError(f"there may be at most {MAX_GROUPS} groups, not {grouping.group_count}")
    return grouping


def _both(a: torch.Size, b: torch.Size) -> str:
    return f"{list(a)}, {list(b)}"


def _result_shape(m: int, n: int, grouping: Grouping | None) -> tuple[int, ...]:
    if grouping and STACKED[grouping.kind][2]:
        return grouping.group_count, m, n
    return m, n
